//! A long history over many live objects, and a daemon that was killed on it.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use rand::prelude::*;
use reckon::node::{Node, Role};
use reckon::storage::data_dir::DataDir;
use reckon_actors::decider::Sandbox;
use reckon_actors::deciders::shards::Shards;
use reckon_actors::model::Source;
use reckon_actors::store::Proposal;
use reckon_actors::system::System;
use reckon_journal::{Disk, Log, Query, Seq};
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::gateways::{gateway, route, service, slice_of_pods};
use crate::program::{self, Daemon, MB};
use crate::{Row, quantile};

const INPUTS: usize = 1_000_000;
/// Each service has a route, a Service, an EndpointSlice and an Application.
const SERVICES: usize = 24_500;
const CLUSTERS: usize = 1_000;
const CHARMS: usize = 800;
const GATEWAYS: usize = 100;
const SUBSCRIPTIONS: usize = 100;
const IN_FLIGHT: usize = 256;
const RUNS: usize = 3;
const CONCURRENT_QUESTIONS: u64 = 32;

/// What was written.
struct Written {
    input_bytes: usize,
    live_bytes: usize,
    sealed_bytes: u64,
    snapshot_bytes: u64,
    head: u64,
    seconds: f64,
}

const WHY_AT: &[&str] = &["why", "httproute/app-7", "-n", "team-0", "--at"];

/// What is timed after a restart, in this order: the work, and the command.
const QUESTIONS: [(&str, &[&str]); 5] = [
    ("`get --at`", &["get", "httproute/app-7", "-n", "team-0", "--at"]),
    ("`why`", &["why", "httproute/app-7", "-n", "team-0"]),
    ("`why` after an edit that caused nothing", &["why", "application/app-7", "-n", "argocd"]),
    ("`why --at`", WHY_AT),
    ("`log`", &["log", "httproute/app-7", "-n", "team-0"]),
];

/// One start on what a `kill -9` left, and one replay of it. Times are in seconds.
struct Run {
    ready: f64,
    caught_up: f64,
    answers: [f64; QUESTIONS.len()],
    idle_why_at: f64,
    resident_bytes: f64,
    replay: f64,
}

pub fn rows(scale: usize) -> Vec<Row> {
    let folder = program::scratch();
    let killed = folder.path().join("killed");
    let written = write_history(&folder.path().join("written"), &killed, scale);
    let runs = (0..RUNS.div_ceil(scale)).map(|_| Run::on(&killed, written.head / 2)).collect_vec();
    let median = |figure: &dyn Fn(&Run) -> f64| quantile(runs.iter().map(figure).collect(), 0.5);

    let inputs = INPUTS * scale;
    let row = |work: &str, measured, unit, target| Row {
        work: format!("{work}, {inputs} inputs of {} bytes", written.input_bytes / inputs),
        measured,
        unit,
        target,
    };
    let at_size = |target| (scale == 1).then_some(target);
    // 70% of the rate at ten times the objects.
    let replay_target = if scale == 1 { 100_000.0 } else { 70_000.0 };
    let share = |bytes: u64| bytes as f64 / written.input_bytes as f64;
    let allowed = (3.0 * written.live_bytes as f64 / MB + 100.0).round();
    let mut rows = vec![
        row("Writing and deciding", inputs as f64 / written.seconds, "inputs/s", None),
        row(
            "Scanning alone, on one core",
            median(&|_| records_scanned_per_second(&killed)),
            "records/s",
            None,
        ),
        row("Full `replay`", inputs as f64 / median(&|run| run.replay), "inputs/s", Some(replay_target)),
        row(
            "The same, counting decisions too",
            written.head as f64 / median(&|run| run.replay),
            "records/s",
            None,
        ),
        row(
            "Restart after `kill -9`, to ready",
            median(&|run| run.ready),
            "s",
            Some(if scale == 1 { 2.0 } else { 5.0 }),
        ),
        row("The same, until every decider answers", median(&|run| run.caught_up), "s", None),
        row("Resident memory once they do", median(&|run| run.resident_bytes) / MB, "MB", Some(allowed)),
        row("Sealed history on disk", share(written.sealed_bytes), "of the JSON", Some(0.25)),
        row("Snapshots on disk", share(written.snapshot_bytes), "of the JSON", None),
    ];
    rows.extend(QUESTIONS.iter().enumerate().map(|(number, (work, _))| {
        let target = if *work == "`why --at`" { Some(1.0) } else { at_size(1.0) };
        row(&format!("First {work}"), median(&|run| run.answers[number]), "s", target)
    }));
    rows.push(row("`why --at`, once the daemon is idle", median(&|run| run.idle_why_at), "s", Some(1.0)));
    if scale == 1 {
        let work = format!("Peak memory under {CONCURRENT_QUESTIONS} `why --at` at once");
        rows.push(row(&work, peak_under_questions(&killed, written.head) / MB, "MB", None));
    }
    rows
}

/// Each is about another moment, and about an Application, for which `shards` is rebuilt whole.
fn peak_under_questions(data: &Path, head: u64) -> f64 {
    let daemon = Daemon::start(data, &[]);
    daemon.wait_until_idle();
    std::thread::scope(|scope| {
        for number in 0..CONCURRENT_QUESTIONS {
            let moment = (head / 2 + head / 3 * number / CONCURRENT_QUESTIONS).to_string();
            scope.spawn(move || {
                program::time(data, &["why", "application/app-7", "-n", "argocd", "--at", &moment])
            });
        }
    });
    program::peak_bytes(daemon.pid())
}

impl Run {
    fn on(killed: &Path, moment: u64) -> Self {
        let data = killed.with_file_name("restarted");
        let moment = moment.to_string();
        copy_folder(killed, &data);
        let time = |args: &[&str]| program::time(&data, args);
        let replay = time(&["replay"]);

        let daemon = Daemon::start(&data, &[]);
        let ready = daemon.seconds_to_ready;
        let caught_up = ready + time(&["get", "problems"]);
        let resident_bytes = program::resident_bytes(daemon.pid());
        let ask = |args: &[&str]| match args.ends_with(&["--at"]) {
            true => time(&[args, &[&moment]].concat()),
            false => time(args),
        };
        let answers = QUESTIONS.map(|(_, args)| ask(args));
        daemon.wait_until_idle();
        let idle_why_at = ask(WHY_AT);
        drop(daemon);
        fs::remove_dir_all(data).expect("it was just made");
        Self { ready, caught_up, answers, idle_why_at, resident_bytes, replay }
    }
}

/// What bounds a replay on this machine: the records are unpacked and checked, and not decoded.
fn records_scanned_per_second(data: &Path) -> f64 {
    let journal = Disk::read_only(DataDir::new(data).journal()).expect("a journal");
    let began = Instant::now();
    let records = journal.read(Query::oldest_first(Seq::ZERO..=Seq::MAX)).process_results(|all| all.count());
    records.expect("it is sound") as f64 / began.elapsed().as_secs_f64()
}

/// Segments and snapshots never change, so they are linked.
fn copy_folder(from: &Path, to: &Path) {
    for entry in WalkDir::new(from).into_iter().map(|entry| entry.expect("a file")) {
        let path = entry.path();
        let copy = to.join(entry.path().strip_prefix(from).expect("it lies there"));
        let copied = match path.extension().and_then(OsStr::to_str) {
            _ if entry.file_type().is_dir() => fs::create_dir(copy),
            Some("segment" | "snapshot") => fs::hard_link(path, copy),
            _ => fs::copy(path, copy).map(drop),
        };
        copied.expect("a copy");
    }
}

/// Writes in `live` as a daemon would, and leaves in `killed` what a `kill -9` would.
fn write_history(live: &Path, killed: &Path, scale: usize) -> Written {
    let dir = DataDir::new(live);
    let node =
        Node::own(&dir, dir.own_as_daemon().expect("a new directory"), Role::Daemon).expect("a journal");
    tokio::runtime::Runtime::new().expect("a runtime").block_on(async {
        let began = Instant::now();
        let input_bytes = submit_all(&node.system, manifests(scale)).await;
        let seconds = began.elapsed().as_secs_f64();
        // The files stand still as they are at the end of the burst, with the deciders still behind.
        set_paused(&node.system, true).await;
        let _no_snapshot_while_paused = node.system.tidy().await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        copy_folder(live, killed);
        set_paused(&node.system, false).await;
        node.system.settled().await.expect("the deciders run");
        let ledger = node.system.durable();
        let usage = node.system.journal().usage();
        node.close().await.expect("a clean stop");
        Written {
            input_bytes,
            live_bytes: ledger.objects().iter().map(|(_, object)| object.bytes().len()).sum(),
            sealed_bytes: usage.segment_bytes,
            snapshot_bytes: usage.snapshot_bytes,
            head: ledger.head().0,
            seconds,
        }
    })
}

async fn set_paused(system: &System, is_paused: bool) {
    for decider in system.roster() {
        system.set_paused(decider.name, is_paused).await.expect("it is of the roster");
    }
}

/// One transaction each. Returns the size of their JSON as stored.
async fn submit_all(system: &System, manifests: impl Iterator<Item = Value>) -> usize {
    let mut manifests = manifests.fuse();
    let mut tickets = VecDeque::new();
    let mut bytes = 0;
    loop {
        for manifest in manifests.by_ref().take(IN_FLIGHT - tickets.len()) {
            let source = Source::Api { user: "admin".into(), client: "controller".into() };
            let proposal = Proposal::now(source, vec![Sandbox::<Shards>::put(&manifest)]);
            tickets.push_back((Sandbox::<Shards>::key(&manifest), system.enqueue(proposal).await));
        }
        let Some((key, ticket)) = tickets.pop_front() else { return bytes };
        let receipt = ticket.receipt().await.expect("within limits");
        bytes += receipt.ledger.objects().get(&key).expect("it was just stored").bytes().len();
    }
}

/// The live objects, and then changes: 90% status or endpoints, 9.9% specs, 0.1% Subscriptions.
fn manifests(scale: usize) -> impl Iterator<Item = Value> {
    let (services, gateways) = (SERVICES * scale, GATEWAYS * scale);
    let class = json!({ "controllerName": "example.com/nginx" });
    let settings = [
        manifest("gateway.networking.k8s.io/v1", "GatewayClass", "/nginx", class),
        manifest(OWN, "Catalog", "olm/main", json!({})),
        package(),
    ];
    let of_service =
        move |n| [route(n, gateways, 0), service(n, gateways, 0), slice(n, 0), application(n, 0)];
    let objects = (settings.into_iter().chain((0..gateways).map(gateway)))
        .chain((0..CLUSTERS).map(cluster))
        .chain([manifest(
            OWN,
            "ShardPolicy",
            "/default",
            json!({ "replicas": 10, "algorithm": "round-robin" }),
        )])
        .chain((0..CHARMS * scale).map(|n| charm(n, 0)))
        .chain((0..SUBSCRIPTIONS * scale).map(|n| subscription(n, 0)))
        .chain((0..services).flat_map(of_service));

    let mut rng = StdRng::seed_from_u64(0);
    let changes = (1..).map(move |revision| {
        let n = rng.random_range(0..services);
        match rng.random_range(0..1000) {
            0 => subscription(n % (SUBSCRIPTIONS * scale), revision),
            1..10 => charm(n % (CHARMS * scale), revision),
            10..100 => route(n, gateways, revision),
            100..550 => slice(n, 1 + revision % 240),
            _ => application(n, revision),
        }
    });
    objects.chain(changes).take(INPUTS * scale)
}

const OWN: &str = "reckon.dev/v1";

fn manifest(api_version: &str, kind: &str, path: &str, spec: Value) -> Value {
    let (namespace, name) = path.split_once('/').expect("a namespace and a name");
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "namespace": namespace, "name": name }, "spec": spec })
}

/// With six endpoints, the mean input has about 1 KiB.
fn slice(n: usize, revision: usize) -> Value {
    slice_of_pods(n, revision..revision + 6)
}

fn server(n: usize) -> String {
    format!("https://cluster-{}.example.com", n % CLUSTERS)
}

fn cluster(n: usize) -> Value {
    let mut secret = manifest("v1", "Secret", &format!("argocd/cluster-{n}"), Value::Null);
    secret["metadata"]["labels"] = json!({ "argocd.argoproj.io/secret-type": "cluster" });
    secret["data"] = json!({ "server": BASE64_STANDARD.encode(server(n)) });
    secret
}

fn application(n: usize, revision: usize) -> Value {
    let name = format!("app-{n}");
    let namespace = format!("team-{}", n / 20);
    let source = json!({ "repoURL": format!("https://git.example.com/{namespace}.git"), "path": name });
    let spec = json!({ "project": namespace, "source": source, "destination": { "server": server(n) } });
    let mut application = manifest("argoproj.io/v1alpha1", "Application", &format!("argocd/{name}"), spec);
    let resources = ["Deployment", "Service", "HTTPRoute", "ConfigMap"]
        .map(|kind| json!({ "kind": kind, "namespace": namespace, "name": name, "status": "Synced" }));
    let commit = &blake3::hash(format!("{n}/{revision}").as_bytes()).to_hex()[..40];
    application["status"] = json!({
        "health": { "status": "Healthy" },
        "reconciledAt": jiff::Timestamp::from_second(1_800_000_000 + revision as i64).expect("a time"),
        "resources": resources,
        "sync": { "status": "Synced", "revision": commit },
    });
    application
}

fn charm(n: usize, revision: usize) -> Value {
    let peers = json!({ "name": "peers", "role": "peer", "interface": "peers" });
    let spec = json!({ "replicas": 2, "endpoints": [peers], "config": { "revision": revision } });
    manifest(OWN, "CharmApplication", &format!("model-{}/db-{n}", n / 10), spec)
}

fn package() -> Value {
    let versions = [("stable", "1.0.0"), ("fast", "2.0.0")];
    let bundles = versions.map(|(_, version)| {
        let identity =
            json!({ "type": "olm.package", "value": { "packageName": "queue", "version": version } });
        json!({ "name": format!("queue.v{version}"), "properties": [identity] })
    });
    let channels = versions
        .map(|(name, version)| json!({ "name": name, "entries": [{ "name": format!("queue.v{version}") }] }));
    let spec = json!({ "defaultChannel": "stable", "channels": channels, "bundles": bundles });
    manifest(OWN, "CatalogPackage", "olm/main:queue", spec)
}

fn subscription(n: usize, revision: usize) -> Value {
    let channel = ["stable", "fast"][revision % 2];
    let spec = json!({ "name": "queue", "channel": channel, "source": "main", "sourceNamespace": "olm" });
    let mut subscription =
        manifest("operators.coreos.com/v1alpha1", "Subscription", &format!("team-{n}/queue"), spec);
    subscription["metadata"]["annotations"] = json!({ "example.com/revision": revision.to_string() });
    subscription
}
