//! One step of the `workloads` decider, in a cluster at Kubernetes' stated limit.

use std::time::{Duration, Instant};

use itertools::Itertools;
use rand::prelude::*;
use reckon_actors::decider::Sandbox;
use reckon_actors::deciders::workloads::Workloads;

use crate::manifests::{PODS, PodState, all_but_pods, pod};
use crate::{Row, quantile};

type Cluster = Sandbox<Workloads>;

/// Each figure is the median of this many means, which leaves out the rounds that were preempted.
const ROUNDS: usize = 21;
const STEPS: u32 = 200;

/// It has one size: ten times as many pods would be no Kubernetes cluster.
pub fn rows(scale: usize) -> Vec<Row> {
    if scale != 1 {
        return Vec::new();
    }
    let mut cluster = Cluster::default();
    let all = all_but_pods().chain((0..PODS).map(|number| pod(number, PodState::Ready)));
    for batch in &all.chunks(10_000) {
        cluster.write(batch.map(|manifest| Cluster::put(&manifest)).collect()).unwrap();
    }

    // Each pod becomes unready, and after some others ready again, so that no step finds its data in a cache.
    let mut numbers = (0..PODS).collect_vec();
    numbers.shuffle(&mut StdRng::seed_from_u64(1));
    let mut updates = numbers
        .chunks(100)
        .flat_map(|some| [PodState::Unready, PodState::Ready].into_iter().cartesian_product(some));
    let mut step = || {
        let (state, &number) = updates.next().unwrap();
        cluster.measure(vec![Cluster::put(&pod(number, state))], |step| {
            let start = Instant::now();
            std::hint::black_box(step());
            start.elapsed()
        })
    };
    let means = (0..ROUNDS).map(|_| (0..STEPS).map(|_| step()).sum::<Duration>() / STEPS);
    let bytes = pod(0, PodState::Ready).to_string().len();
    vec![Row {
        work: format!("One status update of a Pod of {bytes} bytes, among {PODS}"),
        measured: quantile(means.map(|mean| mean.as_secs_f64() * 1000.0).collect(), 0.5),
        unit: "ms",
        target: Some(0.05),
    }]
}
