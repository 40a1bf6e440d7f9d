//! A PostgreSQL server of one test's own, on loopback. The tests of the program use this file too.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::ports::free_port;

pub const PASSWORD: &str = "correct-horse";

pub struct Server {
    pub port: u16,
    folder: TempDir,
    /// PostgreSQL refuses to run as root.
    owner: Option<(u32, u32)>,
    process: Option<Child>,
    /// What ends it at once.
    quit: Signal,
}

impl Server {
    pub fn start() -> Self {
        Self::start_with("", &[])
    }

    /// `settings` are lines of `postgresql.conf`, and `files` go beside it.
    pub fn start_with(settings: &str, files: &[(&str, &str)]) -> Self {
        let mut server = Self::empty();
        server.write("password", PASSWORD);
        let options = "-D data -U reckon -A scram-sha-256 --pwfile password --no-sync --no-locale -E UTF8";
        output(server.command("initdb").args(options.split(' ')));
        let own = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nshared_buffers = 16MB";
        server.write("data/postgresql.conf", &format!("{own}\nport = {}\n{settings}", server.port));
        files.iter().for_each(|(name, content)| server.write(&format!("data/{name}"), content));
        server.resume();
        server
    }

    fn empty() -> Self {
        let id = |which| output(Command::new("id").args([which, "postgres"])).parse().unwrap();
        let owner = geteuid().is_root().then(|| (id("-u"), id("-g")));
        let server = Self {
            port: free_port(),
            folder: tempfile::tempdir().unwrap(),
            owner,
            process: None,
            quit: Signal::QUIT,
        };
        server.hand_over("");
        server
    }

    /// Starts a standby, for which this server's commits wait from now on.
    pub fn synchronous_standby(&self) -> Self {
        let mut standby = Self::empty();
        let options = ["-D", "data", "-R", "-c", "fast", "--no-sync", "-d", &self.url()];
        output(standby.command("pg_basebackup").args(options));
        let settings = fs::read_to_string(self.folder.path().join("data/postgresql.conf")).unwrap();
        standby.write("data/postgresql.conf", &format!("{settings}\nport = {}", standby.port));
        standby.resume();
        self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
        self.sql("SELECT pg_reload_conf()");
        self.wait_for("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'");
        standby
    }

    /// Starts PgBouncer in front of this server. `mode` is its `pool_mode`.
    #[allow(dead_code, reason = "the tests of the program have no use for it")]
    pub fn pooler(&self, mode: &str) -> Self {
        let mut pooler = Self::empty();
        // It has no handler for SIGQUIT, which a job in the background ignores.
        pooler.quit = Signal::KILL;
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=reckon password={PASSWORD}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_type = any\npool_mode = {mode}",
            self.port, pooler.port
        );
        pooler.write("pgbouncer.ini", &settings);
        pooler.run("/usr/sbin/pgbouncer", &["pgbouncer.ini"]);
        pooler
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    /// What `psql` prints for a query, once that is anything.
    pub fn wait_for(&self, query: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            match self.sql(query) {
                rows if rows.is_empty() => assert!(Instant::now() < deadline, "no row of {query}"),
                rows => return rows,
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Stops the server's processes where they are. The kernel keeps their connections open.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    fn signal(&self, signal: Signal) {
        let Some(process) = &self.process else { return };
        let _ = kill_process(Pid::from_child(process), signal);
        let children = Command::new("pgrep").args(["-P", &process.id().to_string()]).output().unwrap();
        for child in String::from_utf8(children.stdout).unwrap().lines() {
            let _ = kill_process(Pid::from_raw(child.parse().unwrap()).unwrap(), signal);
        }
    }

    /// What `psql` prints for a statement.
    pub fn sql(&self, statement: &str) -> String {
        output(self.command("psql").args(["-XAtc", statement, &self.url()]))
    }

    /// Ends the server with no checkpoint, so that it has to recover as after a crash.
    pub fn crash(&mut self) {
        self.signal(Signal::CONT);
        if let Some(mut process) = self.process.take() {
            let _ = kill_process(Pid::from_child(&process), self.quit);
            let _ = process.wait();
        }
    }

    pub fn resume(&mut self) {
        self.run("postgres", &["-D", "data"]);
    }

    fn run(&mut self, program: &str, args: &[&str]) {
        let path = self.folder.path().join("log");
        let log = File::options().create(true).append(true).open(&path).unwrap();
        self.process = Some(self.command(program).args(args).stderr(log).spawn().unwrap());
        let deadline = Instant::now() + Duration::from_secs(120);
        while !self.command("pg_isready").args(["-qd", &self.url()]).status().unwrap().success() {
            let runs = self.process.as_mut().is_some_and(|process| process.try_wait().unwrap().is_none());
            assert!(runs && Instant::now() < deadline, "{}", fs::read_to_string(&path).unwrap());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(programs().join(program));
        command.current_dir(&self.folder).env_clear();
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.folder.path().join(name), content).unwrap();
        fs::set_permissions(self.folder.path().join(name), fs::Permissions::from_mode(0o600)).unwrap();
        self.hand_over(name);
    }

    fn hand_over(&self, name: &str) {
        let (user, group) = self.owner.unzip();
        chown(self.folder.path().join(name), user, group).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}

pub fn url(port: u16) -> String {
    format!("postgres://reckon:{PASSWORD}@127.0.0.1:{port}/postgres?sslmode=disable")
}

/// Where Debian puts them.
fn programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").expect("the package postgresql is installed");
    versions.map(|version| version.unwrap().path().join("bin")).max().unwrap()
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
