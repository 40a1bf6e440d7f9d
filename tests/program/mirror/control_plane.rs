//! etcd, kube-apiserver and kube-controller-manager on loopback, with a few users.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use parking_lot::MutexGuard;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::cluster::Cluster;
use super::real::ONE_AT_A_TIME;
use crate::ports::free_port;
use crate::support::{Run, eventually};

const USERS: [&str; 4] = ["admin", "alice", "bob", "system:kube-controller-manager"];

/// Dropping it is a `kill -9`.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct ControlPlane {
    controllers: Option<Process>,
    api_server: Option<Process>,
    etcd: Option<Process>,
    /// Of etcd's clients and peers, and of the API server.
    ports: [u16; 3],
    /// Further flags for the API server's next start.
    pub flags: Vec<String>,
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl ControlPlane {
    pub fn start() -> Self {
        let turn = ONE_AT_A_TIME.lock();
        let mut plane = Self {
            controllers: None,
            api_server: None,
            etcd: None,
            ports: std::array::from_fn(|_| free_port()),
            flags: Vec::new(),
            folder: tempfile::tempdir().unwrap(),
            _turn: turn,
        };
        plane.make_credentials();
        plane.start_etcd();
        plane.restart_api_server();
        let flags = "--kubeconfig=system:kube-controller-manager --leader-elect=false --secure-port=0 \
            --root-ca-file=ca.crt --service-account-private-key-file=ca.key";
        plane.controllers = Some(plane.spawn("kube-controller-manager", flags));
        plane
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A kubeconfig for each user, named after it, and `mirror`, with an X.509 v1 certificate as MicroK8s issues.
    fn make_credentials(&self) {
        let key = "-newkey rsa:2048 -nodes";
        for arguments in [
            format!("req -x509 {key} -keyout ca.key -out ca.crt -subj /CN=ca -days 2"),
            format!("req {key} -keyout mirror.key -out mirror.csr -subj /CN=mirror/O=system:masters"),
            "x509 -req -in mirror.csr -CA ca.crt -CAkey ca.key -set_serial 1 -days 2 -out mirror.crt"
                .to_owned(),
        ] {
            Run::of(self.command("openssl", &arguments).stdin(Stdio::null())).ok();
        }
        let tokens = USERS.map(|user| (user, uuid::Uuid::new_v4().to_string()));
        let lines = tokens.iter().map(|(user, token)| format!("{token},{user},{user},system:masters\n"));
        fs::write(self.path("tokens.csv"), String::from_iter(lines)).unwrap();
        let logins = tokens.iter().map(|(user, token)| (*user, json!({ "token": token })));
        let certificate = json!({ "client-certificate": "mirror.crt", "client-key": "mirror.key" });
        for (name, login) in logins.chain([("mirror", certificate)]) {
            let server = format!("https://127.0.0.1:{}", self.ports[2]);
            let kubeconfig = json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "it",
                "contexts": [{ "name": "it", "context": { "cluster": "it", "user": "it" } }],
                "clusters": [{ "name": "it", "cluster": { "server": server, "certificate-authority": "certs/apiserver.crt" } }],
                "users": [{ "name": "it", "user": login }],
            });
            fs::write(self.path(name), kubeconfig.to_string()).unwrap();
        }
    }

    fn start_etcd(&mut self) {
        let [clients, peers, _] = self.ports.map(|port| format!("http://127.0.0.1:{port}"));
        let flags = format!(
            "--data-dir=etcd-data --listen-client-urls={clients} --advertise-client-urls={clients} \
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
        );
        self.etcd = Some(self.spawn("etcd", &flags));
    }

    /// Returns once it is ready again.
    pub fn restart_api_server(&mut self) {
        self.api_server = None;
        let [etcd, _, port] = self.ports;
        let flags = format!(
            "--etcd-servers=http://127.0.0.1:{etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --secure-port={port} --endpoint-reconciler-type=none --cert-dir=certs --client-ca-file=ca.crt \
             --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/16 \
             --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=ca.key \
             --service-account-signing-key-file=ca.key {}",
            self.flags.join(" ")
        );
        self.api_server = Some(self.spawn("kube-apiserver", &flags));
        let cluster = self.cluster();
        eventually("the API server is ready", || {
            let ended = self.api_server.as_mut().unwrap().0.try_wait().unwrap();
            assert!(ended.is_none(), "{}", fs::read_to_string(self.path("kube-apiserver.log")).unwrap());
            cluster.attempt("GET", "/version", &Value::Null).ok()?;
            (self.kubectl("admin", "get --raw /readyz", "").code == 0).then_some(())
        });
    }

    /// Stops the servers, runs a shell command in their folder, and starts them again.
    pub fn while_stopped(&mut self, script: &str) {
        self.api_server = None;
        self.etcd = None;
        Run::of(self.command("sh", "-c").arg(script)).ok();
        self.start_etcd();
        self.restart_api_server();
    }

    pub fn cluster(&self) -> Cluster {
        Cluster::at(&self.path("admin"))
    }

    /// Runs kubectl as `user`, in the namespace `shop`, with `input` on its stdin.
    pub fn kubectl(&self, user: &str, arguments: &str, input: &str) -> Run {
        let mut stdin = tempfile::NamedTempFile::new().unwrap();
        stdin.write_all(input.as_bytes()).unwrap();
        let mut kubectl =
            self.command("kubectl", &format!("--kubeconfig={user} --cache-dir=cache -n shop {arguments}"));
        Run::of(kubectl.stdin(stdin.reopen().unwrap()))
    }

    fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.folder);
        command
    }

    fn spawn(&self, program: &str, flags: &str) -> Process {
        let log = File::create(self.path(&format!("{program}.log"))).unwrap();
        let mut command = self.command(program, flags);
        let child = command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn();
        Process(child.unwrap_or_else(|error| panic!("cannot run {program}: {error}")))
    }
}
