//! The daemon: a [`Node`] behind TLS and tokens.

mod audit_webhook;
mod forward;
mod gate;
mod leader_tasks;
mod listener;
mod metrics;
mod replicated;
mod timers;
mod tls;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustls::sign::CertifiedKey;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

pub use leader_tasks::LeaderTasks;

use crate::api::Api;
use crate::auth::{ADMIN, Credentials, DEFAULT_ADDRESS, Endpoint, Identity, OWN_NAME};
use crate::node::Node;
use crate::rpc::calls;
use crate::runtime::supervise::supervised;
use crate::storage::retention;
use listener::Listener;
use metrics::Metrics;
use replicated::Replicated;

// Names of release 0.1.
#[doc(hidden)]
pub use self::LeaderTasks as Duties;

#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    pub listen: String,
    /// Another host name or address for the daemon's own certificate
    #[arg(long, value_name = "NAME")]
    pub tls_name: Vec<String>,
    /// A certificate chain to present instead, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The key of that certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Further connections are answered with 429
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub max_connections: u32,
    /// Further API writes are answered with 429; a write counts once more for each 128 KiB
    #[arg(long, value_name = "N", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub max_queued_writes: u32,
    /// How long an Event is kept after its last change; 0s keeps it for good
    #[arg(long, value_name = "SPAN", default_value = "1h", value_parser = retention::span)]
    pub event_ttl: Duration,
}

/// A daemon that has its address, and does not answer yet.
pub struct Daemon {
    settings: Settings,
    socket: TcpListener,
    given_certificate: Option<CertifiedKey>,
}

impl Daemon {
    /// Fails early for all that can be wrong with the settings.
    pub async fn bind(mut settings: Settings) -> Result<Self> {
        let files = settings.tls_cert.as_deref().zip(settings.tls_key.as_deref());
        let given_certificate = files.map(|(chain, key)| tls::read_certificate(chain, key)).transpose()?;
        let socket = listener::bind(&settings.listen).await.with_context(|| {
            format!("cannot listen on {}; --listen names another address", settings.listen)
        })?;
        allow_more_open_files();
        settings.max_connections = within_file_limit(settings.max_connections);
        Ok(Self { settings, socket, given_certificate })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    /// Serves `node` until `stop` resolves or its journal fails. `ready` gets the admin's kubeconfig.
    pub async fn serve(
        self,
        node: &Arc<Node>,
        credentials: impl Into<Arc<Credentials>>,
        ready: impl FnOnce(&Value) -> Result<()>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let Self { settings, socket, given_certificate } = self;
        let credentials = credentials.into();
        let address = reachable(socket.local_addr()?);
        let names = [settings.tls_name, vec![address.ip().to_string()]].concat();
        let endpoint = Endpoint {
            server: format!("https://{address}"),
            tls_name: given_certificate.as_ref().map(|_| OWN_NAME),
        };
        let tls = tls::server_config(credentials.authority().certify(&names)?, given_certificate)?;
        let identity = node.identity.get_or_init(|| Identity { credentials, endpoint });

        let running = CancellationToken::new().drop_guard();
        let api = Api::new(node.clone(), settings.max_queued_writes, running.token().clone());
        let app = routes(node, &api, &identity.credentials)?;
        let listener = Listener { socket, tls, max_connections: settings.max_connections };
        let serving = tokio::spawn(listener.serve(app, running.token().clone()));
        if node.dir.is_some() {
            let indexing = node.timeline.clone().follow(node.system.clone());
            tokio::spawn(running.token().clone().run_until_cancelled_owned(indexing));
        }

        ready(&identity.kubeconfig(ADMIN, &identity.credentials.admin_token()))?;
        let end = tokio::select! {
            reason = node.system.halted() => Err(anyhow!("stopped, because the journal failed: {reason}")),
            never = supervised("housekeeping", || api.keep_house(settings.event_ttl)) => match never {},
            () = stop => Ok(()),
        };
        // Also after a failure, so that the writes in flight are told of it.
        info!("stopping");
        drop(running);
        serving.await?;
        end
    }
}

fn routes(node: &Arc<Node>, api: &Arc<Api>, credentials: &Arc<Credentials>) -> Result<Router> {
    let calls::Routes { reads, writes } = calls::routes();
    let writes =
        writes.merge(audit_webhook::route()).with_state(node.clone()).fallback_service(api.service());
    let guarded = |writes| {
        let metrics = Metrics::new(node.clone(), api.clone());
        gate::guard(
            reads.with_state(node.clone()).merge(writes),
            node.system.clone(),
            credentials.clone(),
            metrics,
        )
    };
    let Some(replica) = &node.replica else { return Ok(guarded(writes)) };
    let replicated = Replicated::new(node.system.clone(), replica.clone())?;
    Ok(replicated.up_to_date(guarded(replicated.on_leader(writes))))
}

/// Where a client on this machine finds a socket that is bound to `address`.
fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

/// The usual soft limit of 1,024 would let connections take the descriptors that the journal needs.
fn allow_more_open_files() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        warn!(%error, "cannot raise the limit on open files");
    }
}

/// Lowers the limit on connections if they could take the files that the journal, questions and a mirror need.
fn within_file_limit(max_connections: u32) -> u32 {
    const RESERVED_FILES: u64 = 1024;
    let Some(files) = getrlimit(Resource::Nofile).current else { return max_connections };
    let spare = files - RESERVED_FILES.min(files / 2);
    let allowed = u32::try_from(listener::max_connections_in(spare)).unwrap_or(u32::MAX);
    if allowed < max_connections {
        warn!("only {files} files may be open (`ulimit -Hn`), so at most {allowed} connections are served");
    }
    allowed.min(max_connections)
}
