//! Disks that lose power or fill up, and the bound that keeps them from filling.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rand::prelude::*;
use serde_json::json;
use walkdir::WalkDir;

use super::fleet;
use super::load::{Load, SMALL, assert_decided_once, noise};
use crate::api_client::{Api, CONFIG_MAPS, JSON, config_map, names};
use crate::support::{Daemon, Reckon, Run};

/// A file system on the test's own data directory.
struct Mount(PathBuf);

impl Mount {
    fn on(reckon: &Reckon, kind: &str, options: &str, device: &Path) -> Self {
        fs::create_dir_all(&reckon.data).unwrap();
        Run::of(Command::new("mount").args(["-t", kind, "-o", options]).arg(device).arg(&reckon.data)).ok();
        Self(reckon.data.clone())
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

/// A mounted image holds only what the file system has written out, so a copy of it is the disk after a
/// power cut. A drive's own cache is not modelled.
#[test]
#[ignore = "needs root, loop devices and mkfs.ext4"]
fn twenty_power_cuts_lose_nothing_acknowledged() {
    let reckon = Reckon::new();
    let load = Load::default();
    let mut rng = StdRng::seed_from_u64(0);
    let image = |round: usize| reckon.folder.path().join(format!("{round}.ext4"));
    // ext4 commits nothing by itself, least of all in the middle of a copy.
    let mount = |round| Mount::on(&reckon, "ext4", "loop,commit=600", &image(round));
    let mkfs = ["-q", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=0"];
    Run::of(Command::new("mkfs.ext4").args(mkfs).arg(image(0)).arg("96M")).ok();
    let mut disk = mount(0);
    let unsynced = reckon.data.join("unsynced");
    reckon.import(fleet());

    for round in 1..=20 {
        let daemon = reckon.serve(SMALL);
        load.assert_nothing_is_lost(&daemon);
        load.until_killed(daemon, |_| load.pass(rng.random_range(1..80)));
        fs::write(&unsynced, "only in the page cache").unwrap();
        Run::of(Command::new("cp").arg("--sparse=always").args([image(round - 1), image(round)])).ok();
        drop(disk);
        fs::remove_file(image(round - 1)).unwrap();
        disk = mount(round);
        assert!(fs::read(&unsynced).unwrap_or_default().is_empty(), "this power cut loses nothing at all");
        if round % 10 == 0 {
            assert_decided_once(&reckon);
        }
    }
    load.assert_nothing_is_lost(&reckon.serve(SMALL));
    reckon.run(&["journal", "verify"]).ok();
    println!("{:?} writes", load.acknowledged);
}

#[test]
#[ignore = "needs root, to mount a tmpfs"]
fn a_full_disk_refuses_writes_serves_reads_and_recovers() {
    let reckon = Reckon::new();
    let _disk = Mount::on(&reckon, "tmpfs", "size=32m", Path::new("tmpfs"));
    let mut ballast = File::create(reckon.data.join("ballast")).unwrap();
    ballast.write_all(&vec![1; 20 << 20]).unwrap();
    let create = |daemon: &Daemon, n: u64| {
        let object = config_map(&format!("n{n}"), &noise(n, 128 << 10));
        Api::at(&daemon.kubeconfig).send("POST", CONFIG_MAPS, &[JSON], object)
    };
    let stored = |daemon: &Daemon| names(&Api::at(&daemon.kubeconfig).get(CONFIG_MAPS)).len() as u64;

    let daemon = reckon.serve(&[]);
    let taken = (0..200).take_while(|&n| create(&daemon, n).code == 201).count() as u64;
    assert!(taken > 0 && create(&daemon, taken).expect(507)["message"].to_string().contains("nearly full"));
    assert_eq!(stored(&daemon), taken);

    // Somebody else takes the very last byte.
    assert_eq!(io::copy(&mut io::repeat(1), &mut ballast).unwrap_err().kind(), io::ErrorKind::StorageFull);
    create(&daemon, taken).expect(507);
    assert!(reckon.run(&["admin", "snapshot"]).error().contains("full"));
    drop(daemon);
    let daemon = reckon.serve(&[]);
    create(&daemon, taken).expect(507);
    assert_eq!(stored(&daemon), taken);

    ballast.set_len(0).unwrap();
    create(&daemon, taken).expect(201);
    let _ = io::copy(&mut io::repeat(1), &mut File::create(reckon.data.join("ballast")).unwrap());
    assert!(daemon.stop().success());
    assert_eq!(names(&reckon.json(&["get", "configmaps"])).len() as u64, taken + 1);
    reckon.run(&["journal", "verify"]).ok();
}

/// As `du` counts.
fn disk_use(folder: &Path) -> u64 {
    WalkDir::new(folder)
        .into_iter()
        .filter_map(|it| it.ok()?.metadata().ok())
        .map(|it| it.blocks() * 512)
        .sum()
}

fn resident_bytes(daemon: &Daemon) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.child.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
}

#[test]
#[ignore = "needs a minute, and Linux"]
fn churn_of_twenty_times_the_bound_stays_under_it_in_flat_memory() {
    const BOUND: u64 = 16 << 20;
    const EACH: u64 = 128 << 10;
    const WRITERS: u64 = 2;
    let reckon = Reckon::new();
    let sent = AtomicU64::new(0);
    // Left to itself, the allocator keeps some tens of megabytes that were freed.
    let daemon = reckon.serve_with(SMALL, &[("MIMALLOC_PURGE_DELAY", "0")]);
    let api = Api::at(&daemon.kubeconfig);
    let churn = |name: String| {
        api.create(CONFIG_MAPS, config_map(&name, ""));
        for _ in 0..20 * BOUND / EACH / WRITERS {
            let value = noise(sent.fetch_add(1, Ordering::SeqCst), EACH as usize);
            api.patch(&format!("{CONFIG_MAPS}/{name}"), json!({ "data": { "k": value } }));
        }
    };

    // By each fifth of the churn.
    let mut disk = 0;
    let mut memory = [const { Vec::new() }; 5];
    std::thread::scope(|scope| {
        let writers = Vec::from_iter((0..WRITERS).map(|n| scope.spawn(move || churn(format!("n{n}")))));
        while !writers.iter().all(|writer| writer.is_finished()) {
            let fifth = (sent.load(Ordering::SeqCst) * EACH / (4 * BOUND)).min(4);
            memory[fifth as usize].push(resident_bytes(&daemon));
            disk = disk.max(disk_use(&reckon.data));
            std::thread::sleep(Duration::from_millis(5));
        }
    });
    let memory = memory.map(|mut samples| {
        samples.sort_unstable();
        samples[samples.len() / 2]
    });
    println!("at most {disk} bytes on disk; median bytes in memory: {memory:?}");
    assert!((BOUND / 2..BOUND).contains(&disk), "{disk}");
    // Between the two, 16 times the bound is written before compression. The slack is for what happens once,
    // such as the journal's cache filling when the timeline is first indexed.
    assert!(memory[4] < memory[1] + 4 * BOUND, "{memory:?}");
    assert!(reckon.json(&["admin", "status"])["journal"]["kept"]["first"].as_u64().unwrap() > 0);
    reckon.assert_replays();
}
