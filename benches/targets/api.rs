//! The API beside kube-apiserver. The two take turns in one run, because machines drift.
//!
//! Needs `../shared/api`, and kube-apiserver, etcd 3.5, kubectl and wrk on PATH.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use axum::http::Request;
use futures::future::join_all;
use http_body_util::BodyExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::program::{Daemon, MB, resident_bytes, scratch};
use crate::{Row, quantile};

const RUNS: usize = 3;
const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// One run of one server.
struct Figures {
    start_ms: f64,
    idle_mb: f64,
    /// What `load` printed.
    load: Value,
}

/// What is compared, its unit, how it is read from a run, and by what factor reckon must be better.
type Comparison = (&'static str, &'static str, fn(&Figures) -> f64, f64);

const COMPARISONS: [Comparison; 7] = [
    ("Durable 1 KiB creates, 1 connection", "/s", |run| number(&run.load["create_1"]["per_s"]), 3.5),
    ("Durable 1 KiB creates, 64 connections", "/s", |run| number(&run.load["create_64"]["per_s"]), 10.0),
    ("CPU for a create, 64 connections", " µs", |run| number(&run.load["create_64"]["cpu_us"]), 16.0),
    ("p99 of a create, 64 connections", " ms", |run| number(&run.load["create_64"]["p99_ms"]), 5.0),
    ("List of all objects", " ms", |run| number(&run.load["list"]["ms"]), 5.0),
    ("Start to ready, empty", " ms", |run| run.start_ms, 30.0),
    ("Resident memory, idle", " MB", |run| run.idle_mb, 10.0),
];

pub fn rows(scale: usize) -> Vec<Row> {
    let objects = 10_000 * scale;
    let runs = 0..RUNS.div_ceil(scale);
    let (ours, theirs): (Vec<_>, Vec<_>) = runs.map(|_| (of_reckon(objects), of_peer(objects))).unzip();
    let compared = COMPARISONS.map(|(work, unit, figure, target)| {
        let [ours, theirs] = [&ours, &theirs].map(|runs| quantile(runs.iter().map(figure).collect(), 0.5));
        Row {
            work: format!("{work} ({objects} objects): {ours:.1}{unit}, kube-apiserver {theirs:.1}{unit}"),
            measured: if unit == "/s" { ours / theirs } else { theirs / ours },
            unit: "times",
            target: (scale == 1).then_some(target),
        }
    });
    let watchers = 1000 * scale;
    let fan_out = Row {
        work: format!("One write reaching {watchers} watchers, p99"),
        measured: quantile(delays_ms(watchers), 0.99),
        unit: "ms",
        target: (scale == 1).then_some(50.0),
    };
    compared.into_iter().chain([fan_out]).collect()
}

fn of_reckon(objects: usize) -> Figures {
    let data = scratch();
    let daemon = Daemon::start(data.path(), &[]);
    let idle_mb = resident_bytes(daemon.pid()) / MB;
    let load = load(&daemon.kubeconfig, objects, &[daemon.pid()]);
    Figures { start_ms: daemon.seconds_to_ready * 1e3, idle_mb, load }
}

fn of_peer(objects: usize) -> Figures {
    let peer = Peer(scratch());
    let report = output(peer.script("start"));
    assert!(report.contains("watch cache: true"), "put the etcd of ../shared/api/newer-etcd first on PATH");
    let start_ms = report.split(' ').find_map(|word| word.parse().ok()).expect("it says how long it took");
    let pids = ["etcd.pid", "kube-apiserver.pid"].map(|name| {
        let recorded = fs::read_to_string(peer.0.path().join(name)).expect("the script records each pid");
        recorded.trim().parse().expect("a number")
    });
    let idle_mb = pids.map(resident_bytes).iter().sum::<f64>() / MB;
    Figures { start_ms, idle_mb, load: load(&peer.0.path().join("kubeconfig"), objects, &pids) }
}

/// From the sending of each of 20 writes to its arrival at each watcher, who has a connection of their own.
#[tokio::main]
async fn delays_ms(watchers: usize) -> Vec<f64> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).expect("up to the hard limit");
    let data = scratch();
    let daemon = Daemon::start(data.path(), &["--max-connections", "20000"]);
    let client = daemon.client().await;

    let mut streams = Vec::new();
    for _ in 0..watchers {
        let watch = Request::get(format!("{CONFIG_MAPS}?watch=true")).body(Vec::new().into()).unwrap();
        streams.push(client.send(watch).await.unwrap().into_body());
    }
    let mut delays = Vec::new();
    for n in 0..20 {
        let object = json!({ "metadata": { "name": format!("n{n}") }, "data": { "k": "x".repeat(1024) } });
        let create = Request::post(CONFIG_MAPS).body(object.to_string().into_bytes()).unwrap();
        let began = Instant::now();
        let arrivals = streams.iter_mut().map(async |stream| {
            while !stream.frame().await.unwrap().unwrap().into_data().unwrap().ends_with(b"\n") {}
            milliseconds(began)
        });
        let (_, arrivals) =
            tokio::join!(async { client.request_text(create).await.unwrap() }, join_all(arrivals));
        delays.extend(arrivals);
    }
    delays
}

/// The directory of a kube-apiserver and its etcd.
struct Peer(TempDir);

impl Peer {
    fn script(&self, verb: &str) -> Command {
        let mut command = shared("real-apiserver");
        command.arg(verb).arg(self.0.path());
        command
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.script("stop").status();
    }
}

/// What `load` prints. `pids` are the server's processes.
pub fn load(kubeconfig: &Path, objects: usize, pids: &[u32]) -> Value {
    let mut command = shared("load");
    command.args(["--seconds", "5", "--objects", &objects.to_string(), "--kubeconfig"]).arg(kubeconfig);
    command.args(pids.iter().map(|pid| format!("--pid={pid}")));
    serde_json::from_str(&output(command)).expect("it prints one line of JSON")
}

fn shared(script: &str) -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/api").join(script))
}

fn output(mut command: Command) -> String {
    let output =
        command.stderr(Stdio::inherit()).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().expect("a figure")
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}
