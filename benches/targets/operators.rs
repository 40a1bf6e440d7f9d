//! The `operators` decider on the community catalog, and the loading of catalogs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write as _};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reckon::input::catalog::{CatalogFile, read_catalog};
use reckon_actors::decider::Sandbox;
use reckon_actors::deciders::operators::Operators;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Row;
use crate::program::{self, Cost, MB};

type Olm = Sandbox<Operators>;

const LOADS: usize = 9;

#[derive(Deserialize)]
struct Case {
    objects: Vec<Value>,
}

/// The catalog is a real one, which has one size.
pub fn rows(scale: usize) -> Vec<Row> {
    if scale == 1 {
        resolving().into_iter().chain(loading()).chain(streaming()).collect()
    } else {
        Vec::new()
    }
}

fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/operators").join(path)
}

fn community() -> PathBuf {
    shared("catalog/community.json")
}

fn read_community() -> Vec<reckon::input::Manifest> {
    let catalog = CatalogFile { namespace: "olm".into(), name: "community".into(), path: community() };
    read_catalog(&catalog, &mut |_| {}).unwrap().0
}

fn timed_step(olm: &mut Olm, manifests: &[Value]) -> Duration {
    olm.measure(manifests.iter().map(Olm::put).collect(), |step| {
        let start = Instant::now();
        std::hint::black_box(step());
        start.elapsed()
    })
}

fn percentile(times: &[Duration], percent: usize) -> f64 {
    let mut times = times.to_vec();
    times.sort();
    times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0
}

/// Each step meets its namespace for the first time, and also words its reasons.
fn resolving() -> Vec<Row> {
    let mut loaded = Olm::default();
    loaded.feed(&read_community().iter().map(|it| it.json.to_value()).collect::<Vec<_>>(), &[]).unwrap();
    let mut times: BTreeMap<usize, Vec<Duration>> = BTreeMap::new();
    for line in fs::read_to_string(shared("bench.jsonl")).unwrap().lines() {
        let Case { objects } = serde_json::from_str(line).unwrap();
        times.entry(objects.len()).or_default().push(timed_step(&mut loaded.clone(), &objects));
    }
    let figures =
        [("median", 50, 1, 1.0), ("p99", 99, 1, 20.0), ("median", 50, 10, 10.0), ("median", 50, 50, 50.0)];
    let rows = figures.map(|(name, percent, subscriptions, target)| Row {
        work: format!("Resolve a namespace on the community catalog, Subscriptions: {subscriptions}, {name}"),
        measured: percentile(&times[&subscriptions], percent),
        unit: "ms",
        target: Some(target),
    });
    rows.into()
}

fn loading() -> Vec<Row> {
    let load = || {
        let start = Instant::now();
        let manifests = read_community();
        let reading = start.elapsed();
        let manifests: Vec<_> = manifests.iter().map(|it| it.json.to_value()).collect();
        reading + timed_step(&mut Olm::default(), &manifests)
    };
    let times: Vec<_> = (0..LOADS).map(|_| load()).collect();
    let small = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/catalog");
    let memory = |command, target| Row {
        work: format!("Peak memory of `{command} --catalog` for it, above that for three packages"),
        measured: (run(command, &community()).peak_bytes - run(command, &small).peak_bytes) / MB,
        unit: "MB",
        target,
    };
    let time = Row {
        work: "Read and index the community catalog".into(),
        measured: percentile(&times, 50),
        unit: "ms",
        target: Some(150.0),
    };
    // A plan reads, admits, holds and indexes the catalog. An import also writes it to the journal.
    vec![time, memory("plan", Some(30.0)), memory("import", None)]
}

fn streaming() -> Vec<Row> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rendered.json");
    write_rendered(&path, 1 << 30);
    let Cost { seconds, peak_bytes } = run("import", &path);
    let work = "`import --catalog` of 1 GB from `opm render`";
    vec![
        Row {
            work: format!("{work}, peak memory"),
            measured: peak_bytes / MB,
            unit: "MB",
            target: Some(300.0),
        },
        Row { work: format!("{work}, time"), measured: seconds, unit: "s", target: None },
    ]
}

/// The community catalog, with manifests in each bundle as `opm render` prints them.
fn write_rendered(path: &Path, bytes: usize) {
    const MANIFESTS_PER_BUNDLE: usize = 4;
    let text = fs::read_to_string(community()).unwrap();
    let blobs: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let bundles = blobs.iter().filter(|blob| blob["schema"] == "olm.bundle").count();
    let data = "QUJD".repeat(bytes / bundles / MANIFESTS_PER_BUNDLE / 4);
    let manifest = json!({ "type": "olm.bundle.object", "value": { "data": data } });
    let mut file = BufWriter::new(File::create(path).unwrap());
    for mut blob in blobs {
        if blob["schema"] == "olm.bundle" {
            blob["properties"].as_array_mut().unwrap().extend(vec![manifest.clone(); MANIFESTS_PER_BUNDLE]);
        }
        writeln!(file, "{blob:#}").unwrap();
    }
    file.flush().unwrap();
}

fn run(command: &str, catalog: &Path) -> Cost {
    program::cost(&[command, "--catalog", &format!("olm/community={}", catalog.display())])
}
