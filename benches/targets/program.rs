//! Runs the built program, and reads from `/proc` what it uses.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use kube::config::{KubeConfigOptions, Kubeconfig};
use tempfile::TempDir;

pub const MB: f64 = 1e6;

/// Under `target`, because `/tmp` may be in memory, where a sync costs nothing.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder")
}

pub fn reckon(data: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_reckon"));
    command.args(args).env("RECKON_DATA", data).env("RUST_LOG", "error").stdout(Stdio::null());
    command
}

/// How long a command takes, in seconds.
pub fn time(data: &Path, args: &[&str]) -> f64 {
    let began = Instant::now();
    assert!(reckon(data, args).status().expect("the program runs").success(), "{args:?}");
    began.elapsed().as_secs_f64()
}

pub struct Cost {
    pub seconds: f64,
    pub peak_bytes: f64,
}

/// Runs a command on a new data directory, and reads the kernel's high-water mark until it ends.
pub fn cost(args: &[&str]) -> Cost {
    let folder = scratch();
    let began = Instant::now();
    let mut child = reckon(&folder.path().join("data"), args).spawn().expect("the program runs");
    let marks = std::iter::from_fn(|| status_bytes(child.id(), "VmHWM:"));
    let marks = marks.inspect(|_| std::thread::sleep(Duration::from_millis(1)));
    let peak_bytes = marks.last().expect("the program ran long enough to be measured");
    assert!(child.wait().expect("a child").success(), "{args:?}");
    Cost { seconds: began.elapsed().as_secs_f64(), peak_bytes }
}

pub fn resident_bytes(pid: u32) -> f64 {
    status_bytes(pid, "VmRSS:").expect("the process runs")
}

pub fn peak_bytes(pid: u32) -> f64 {
    status_bytes(pid, "VmHWM:").expect("the process runs")
}

fn status_bytes(pid: u32, name: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(name))?;
    Some(kibibytes.trim_end_matches("kB").trim().parse::<f64>().ok()? * 1024.0)
}

/// A running `reckon serve`. Dropping it is a `kill -9`.
pub struct Daemon {
    child: Child,
    pub kubeconfig: PathBuf,
    pub seconds_to_ready: f64,
}

impl Daemon {
    pub fn start(data: &Path, args: &[&str]) -> Self {
        let kubeconfig = data.join("kubeconfig");
        let _of_an_earlier_daemon = fs::remove_file(&kubeconfig);
        let began = Instant::now();
        let mut command = reckon(data, &["serve", "--listen", "127.0.0.1:0"]);
        let child = command.args(args).spawn().expect("the program runs");
        let mut daemon = Self { child, kubeconfig, seconds_to_ready: 0.0 };
        while !daemon.kubeconfig.exists() {
            assert!(daemon.child.try_wait().expect("a child").is_none(), "the daemon ended");
            std::thread::sleep(Duration::from_millis(1));
        }
        daemon.seconds_to_ready = began.elapsed().as_secs_f64();
        daemon
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// User and system time together.
    pub fn cpu_seconds(&self) -> f64 {
        const TICKS_PER_SECOND: f64 = 100.0;
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid())).expect("the process runs");
        let (_, after_name) = stat.rsplit_once(") ").expect("a name in parentheses");
        let ticks = after_name.split(' ').skip(11).take(2).map(|it| it.parse::<f64>().expect("a number"));
        ticks.sum::<f64>() / TICKS_PER_SECOND
    }

    /// Waits for the work that follows a start: the check of the journal, and the timeline's index.
    pub fn wait_until_idle(&self) {
        /// Longer than the pause between two updates of the index.
        const WINDOW: Duration = Duration::from_secs(12);
        const IDLE_CPU_SECONDS: f64 = 0.5;
        loop {
            let before = self.cpu_seconds();
            std::thread::sleep(WINDOW);
            if self.cpu_seconds() - before < IDLE_CPU_SECONDS {
                return;
            }
        }
    }

    pub async fn client(&self) -> kube::Client {
        let stored = Kubeconfig::read_from(&self.kubeconfig).expect("the daemon wrote it");
        let config = kube::Config::from_custom_kubeconfig(stored, &KubeConfigOptions::default()).await;
        let mut config = config.unwrap();
        config.proxy_url = None;
        kube::Client::try_from(config).unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
