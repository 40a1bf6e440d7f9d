//! Records a live cluster, and never writes to it.
//!
//! `credentials` lead to a `cluster`, and a `survey` finds what it serves. `selection` and `churn` say what is
//! kept, a `reflector` follows each collection, and the `recorder` turns what they bring into transactions.
//! `audit` adds who made each change, and `coverage` tells what the history lacks.

mod audit;
mod backoff;
mod churn;
mod cluster;
mod coverage;
mod credentials;
mod discovery;
mod heartbeats;
mod listing;
mod plugin;
mod pod;
mod record;
mod recorder;
mod reflector;
mod selection;
mod self_signed;
mod survey;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use reckon_actors::model::Source;
use reckon_actors::store::Proposal;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::node::{Node, Role};
pub(crate) use audit::{Attribution, attribute};
pub(crate) use coverage::{Basis, Coverage};
use credentials::Credentials;
pub(crate) use record::Phase;
pub use record::caveats;
use record::{MirrorErrors, Record};
use recorder::Recorder;
use selection::Selection;

/// How long the daemon's start waits for the first sync, which a large cluster makes slow.
const FIRST_SYNC: Duration = Duration::from_secs(10);

#[derive(Clone, clap::Args)]
#[group(id = "mirroring")]
#[command(next_help_heading = "Mirror")]
pub struct Args {
    /// Record the cluster of this kubeconfig, read-only; `in-cluster` uses the pod's service account
    #[arg(long, value_name = "KUBECONFIG")]
    mirror: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, requires = "mirror")]
    context: Option<String>,
    /// Kinds to record beside those that the deciders read, spelled as for kubectl, or `all`
    #[arg(long, value_name = "KIND,…", value_delimiter = ',', requires = "mirror")]
    kinds: Vec<String>,
    /// Record only these namespaces, and what is cluster-wide
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', value_parser = namespace, requires = "mirror")]
    namespaces: Vec<String>,
    /// Also keep heartbeats, copied CSVs and Helm's release Secrets
    #[arg(long, requires = "mirror")]
    full: bool,
    /// Follow this audit log of the cluster, for the names of those who made the changes. May be repeated
    #[arg(long, value_name = "PATH", requires = "mirror")]
    audit_log: Vec<PathBuf>,
}

fn namespace(name: &str) -> Result<String, &'static str> {
    let valid = !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    valid.then(|| name.to_owned()).ok_or("a namespace's name consists of lower-case letters, digits and '-'")
}

/// A running mirror.
pub struct Mirror {
    stop: DropGuard,
    task: JoinHandle<()>,
}

impl Args {
    /// Closes the recorded kinds to other writers ahead of [`start`](Self::start), if a mirror is asked for.
    pub fn reserve(&self, node: &Node) -> Result<bool> {
        let stored = self.mirror.as_ref().map(|_| Record::stored(node.system.durable().objects()));
        *node.mirrored.write() = stored.transpose()?.flatten().map(|record| record.kinds).unwrap_or_default();
        Ok(self.mirror.is_some())
    }

    /// Starts the mirror, if one is asked for. It fails for another cluster than the recorded one. A
    /// cluster that cannot be reached fails only a first start: its history matters most just then.
    pub async fn start(self, node: &Arc<Node>) -> Result<Option<Mirror>> {
        let Some(path) = self.mirror else { return report_not_recording(node).await.map(|()| None) };
        ensure!(
            node.role == Role::Daemon,
            "--mirror needs a data directory, and an exported file is read-only"
        );
        let credentials = Credentials::new(path, self.context)?;
        let selection = Selection::new(node.system.roster(), self.kinds, self.namespaces, self.full);
        let recorder = Recorder::open(node.clone(), credentials, selection).await?;
        let stop = CancellationToken::new();
        let settled = CancellationToken::new();
        let naming = audit::run(node.clone(), self.audit_log, stop.clone());
        let naming = tokio::spawn(naming);
        let recording = recorder.run(settled.clone(), stop.clone());
        let task = tokio::spawn(async move {
            recording.await;
            if let Err(error) = naming.await {
                tracing::error!("reading the audit events had failed: {error}");
            }
        });
        let mirror = Mirror { stop: stop.drop_guard(), task };
        let _ = tokio::time::timeout(FIRST_SYNC, settled.cancelled()).await;
        Ok(Some(mirror))
    }
}

/// The phase of the mirror whose history `node` holds, if it is one's.
pub(crate) fn phase(node: &Node) -> Option<Phase> {
    let stored = node.system.durable();
    let record = Record::stored(stored.objects()).ok()??;
    Some(if record::is_unattended(stored.objects()) { Phase::Stopped } else { record.phase })
}

/// A mirror's directory that is served without `--mirror` would look like a cluster in which nothing happens.
async fn report_not_recording(node: &Node) -> Result<()> {
    let stored = Record::stored(node.system.durable().objects())?;
    let Some(Record { cluster, .. }) = stored.filter(|_| node.role == Role::Daemon) else { return Ok(()) };
    tracing::warn!(
        cluster = cluster.server,
        "this is a mirror's history, and without --mirror it is not recording"
    );
    let errors = MirrorErrors { not_recording: Some(cluster.server), ..MirrorErrors::default() };
    let source = Source::Daemon { task: "start without --mirror".into() };
    // A full disk must not keep the history from being served.
    if let Err(error) = node.system.submit(Proposal::now(source, errors.writes())).await {
        tracing::error!("the mirror cannot journal its state: {error}");
    }
    Ok(())
}

impl Mirror {
    /// Journals the moment, from which the next start counts its gap.
    pub async fn stop(self) {
        drop(self.stop);
        if let Err(error) = self.task.await {
            tracing::error!("the mirror had failed: {error}");
        }
    }
}
