//! A cluster at Kubernetes' stated limit: imported, mirrored through a storm of rollouts, and then broken.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use axum::http::Request;
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use crate::manifests::{APPS, PODS, PodState, REPLICAS, Release, all_but_pods, pod};
use crate::program::{self, Daemon};
use crate::upstream::Upstream;
use crate::{Row, quantile};

const POD_UPDATES_PER_SECOND: usize = 5000;
/// Each new Pod is added and becomes ready, and an old one is deleted.
const POD_UPDATES_PER_ROLLOUT: usize = 3 * REPLICAS;
/// They take a minute, and are as many updates as a day brings at 3.5 a second.
const ROLLOUTS: usize = 6700;
/// The lag is measured at every so many rollouts.
const SAMPLE_EVERY: usize = 25;
const BROKEN: usize = 100;
/// Stands for the time at which an event is sent.
const NOW: &str = "$NOW";

/// A kind, the type of a watch event, and its object.
type Event = (String, &'static str, String);

/// It has one size: ten times as many Pods would be no Kubernetes cluster.
#[tokio::main]
pub async fn rows(scale: usize) -> Vec<Row> {
    if scale != 1 {
        return Vec::new();
    }
    let folder = program::scratch();
    let [data, dump, kubeconfig] = ["data", "dump.json", "upstream"].map(|name| folder.path().join(name));
    let upstream = Upstream::serve(objects(), &kubeconfig).await;
    let json_bytes = upstream.objects.values().flatten().map(String::len).sum::<usize>() as f64;
    let pod_bytes = upstream.objects["Pod"].iter().map(String::len).sum::<usize>() / PODS;
    let row = |work: &str, measured, unit, target| Row {
        work: format!("{PODS} Pods of {pod_bytes} bytes: {work}"),
        measured,
        unit,
        target,
    };

    write_list(&dump, upstream.objects.values().flatten());
    let import = program::cost(&["import", dump.to_str().unwrap()]);
    let mut rows = vec![
        row("import them as one List", import.seconds, "s", None),
        row("the import's peak memory", import.peak_bytes / json_bytes, "of the JSON", Some(2.5)),
    ];

    let storm = (0..ROLLOUTS).map(|app| rollout(Release { app, revision: 2, time: NOW })).collect_vec();
    let began = Instant::now();
    let daemon = Daemon::start(&data, &["--mirror", kubeconfig.to_str().unwrap()]);
    while !upstream.is_watched() {
        sleep(Duration::from_millis(50)).await;
    }
    program::time(&data, &["problems"]);
    rows.push(row("the first sync, until every decider answers", began.elapsed().as_secs_f64(), "s", None));
    let memory = async || {
        // Long enough for a snapshot that is due, and for the allocator to give back what is free.
        sleep(Duration::from_secs(8)).await;
        program::resident_bytes(daemon.pid()) / json_bytes
    };
    rows.push(row("the mirror's memory", memory().await, "of the JSON", Some(1.5)));

    set_cores(&daemon, "0");
    let cpu_before = daemon.cpu_seconds();
    let lags = play(&upstream, &daemon, storm).await;
    let decided = program::time(&data, &["get", "problems"]);
    let capacity = (ROLLOUTS * POD_UPDATES_PER_ROLLOUT) as f64 / (daemon.cpu_seconds() - cpu_before);
    set_cores(&daemon, "0-1023");
    rows.extend([
        row("Pod updates for each second of CPU", capacity, "updates/s", Some(POD_UPDATES_PER_SECOND as f64)),
        row("the median lag at 5,000 a second, on one core", quantile(lags.clone(), 0.5), "s", None),
        row("the longest lag", lags.into_iter().fold(0.0, f64::max), "s", Some(1.0)),
        row("the deciders' lag at the end", decided, "s", Some(1.0)),
        row("the mirror's memory afterwards", memory().await, "of the JSON", Some(1.5)),
    ]);

    break_some(&upstream, &data).await;
    let median = |args: &[&str]| quantile((0..3).map(|_| program::time(&data, args)).collect(), 0.5);
    let broken = Release::first(APPS - 1);
    let why = ["why", &format!("deployment/{}", broken.name()), "-n", &broken.namespace(), "--at", "1s ago"];
    rows.push(row("`problems` with causes, for 100 broken workloads", median(&["problems"]), "s", Some(0.5)));
    rows.push(row("`why --at` of one of them", median(&why), "s", None));
    drop(daemon);
    rows.push(row(
        "restart after `kill -9`, to ready",
        Daemon::start(&data, &[]).seconds_to_ready,
        "s",
        None,
    ));
    rows
}

fn objects() -> BTreeMap<String, Vec<String>> {
    let pods = (0..PODS).map(|number| pod(number, PodState::Ready));
    let events = all_but_pods().chain(pods).map(|object| event("ADDED", &object));
    events.map(|(kind, _, json)| (kind, json)).into_group_map().into_iter().collect()
}

fn event(event_type: &'static str, object: &Value) -> Event {
    (object["kind"].as_str().unwrap().to_owned(), event_type, object.to_string())
}

fn write_list<'a>(path: &Path, items: impl Iterator<Item = &'a String>) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    write!(file, r#"{{"apiVersion":"v1","kind":"List","items":[{}]}}"#, items.format(",\n")).unwrap();
    file.flush().unwrap();
}

fn rollout(new: Release<'_>) -> Vec<Event> {
    let old = Release::first(new.app);
    let mut events =
        vec![event("MODIFIED", &new.deployment(REPLICAS)), event("ADDED", &new.replica_set(REPLICAS))];
    for replica in 0..REPLICAS {
        events.push(event("ADDED", &new.pod(replica, PodState::Unready)));
        events.push(event("MODIFIED", &new.pod(replica, PodState::Ready)));
        events.push(event("DELETED", &old.pod(replica, PodState::Ready)));
    }
    events.push(event("DELETED", &old.replica_set(0)));
    events
}

fn send(upstream: &Upstream, events: &[Event]) {
    let now = format!("{:.0}", Timestamp::now());
    events
        .iter()
        .for_each(|(kind, event_type, object)| upstream.send(kind, event_type, &object.replace(NOW, &now)));
}

/// Sends the rollouts at their pace. Returns how many seconds after it was due the last Pod of some was served.
async fn play(upstream: &Upstream, daemon: &Daemon, storm: Vec<Vec<Event>>) -> Vec<f64> {
    let client = daemon.client().await;
    let began = Instant::now();
    let interval = Duration::from_secs_f64(POD_UPDATES_PER_ROLLOUT as f64 / POD_UPDATES_PER_SECOND as f64);
    let due = |app: usize| began + interval * app as u32;
    let sending = async {
        for (app, events) in storm.into_iter().enumerate() {
            sleep_until(due(app)).await;
            send(upstream, &events);
        }
    };
    let measure = async {
        let mut lags = Vec::new();
        for app in (SAMPLE_EVERY - 1..ROLLOUTS).step_by(SAMPLE_EVERY) {
            let new = Release { revision: 2, ..Release::first(app) };
            let path = format!("/api/v1/namespaces/{}/pods/{}", new.namespace(), new.pod_name(REPLICAS - 1));
            sleep_until(due(app)).await;
            while client.request_text(Request::get(&path).body(Vec::new()).unwrap()).await.is_err() {
                sleep(Duration::from_millis(20)).await;
            }
            lags.push(due(app).elapsed().as_secs_f64());
        }
        lags
    };
    tokio::join!(sending, measure).1
}

/// Rolls out images that cannot be pulled, and waits until `problems` names the cause of each.
async fn break_some(upstream: &Upstream, data: &Path) {
    for app in APPS - BROKEN..APPS {
        let new = Release { app, revision: 2, time: NOW };
        let events = [
            event("MODIFIED", &new.deployment(REPLICAS)),
            event("ADDED", &new.replica_set(0)),
            event("ADDED", &new.pod(0, PodState::CannotPull)),
        ];
        send(upstream, &events);
    }
    for _ in 0..100 {
        sleep(Duration::from_secs(1)).await;
        let output =
            program::reckon(data, &["problems", "-o", "json"]).stdout(Stdio::piped()).output().unwrap();
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        let problems = answer["problems"].as_array().unwrap();
        if problems.iter().filter(|problem| problem["causes"][0].is_object()).count() == BROKEN {
            return;
        }
    }
    panic!("`problems` does not explain all {BROKEN} broken workloads");
}

fn set_cores(daemon: &Daemon, cores: &str) {
    let mut taskset = Command::new("taskset");
    taskset.args(["--all-tasks", "--pid", "--cpu-list", cores, &daemon.pid().to_string()]);
    assert!(taskset.stdout(Stdio::null()).status().expect("util-linux has taskset").success());
}
