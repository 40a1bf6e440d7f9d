//! The mirror's loop: it hears the reflectors, and journals what they bring. It never waits for the cluster.

mod connection;
mod journaling;

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use reckon_actors::model::kinds::CRD;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use self::connection::Outage;
use super::backoff::Backoff;
use super::cluster::Cluster;
use super::credentials::Credentials;
use super::discovery::Served;
use super::record::{self, MirrorErrors, Phase, Record};
use super::reflector::{GapReason, Reflector, Report};
use super::selection::Selection;
use super::survey::Survey;
use crate::node::Node;
use crate::runtime::supervise::contained;

/// A later start waits no longer for the cluster, since its history matters most when it is down.
const CONTACT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_SURVEY_INTERVAL: Duration = Duration::from_secs(60);
/// How often reflectors are looked at while they wait for something that sends no wake-up.
const TICK: Duration = Duration::from_millis(100);
/// A watch brings its changes one by one. Those of this long a time share a commit, up to so many.
const BATCH_TIME: Duration = Duration::from_millis(20);
const MAX_BATCH: usize = 1024;
/// How many reports one reflector makes before the next has its turn.
const BURST: usize = 256;

pub struct Recorder {
    node: Arc<Node>,
    credentials: Credentials,
    selection: Arc<Selection>,
    /// `None` from a failure until a survey succeeds.
    cluster: Option<Cluster>,
    outage: Option<Outage>,
    reflectors: Vec<Reflector>,
    /// The survey that is under way, if any.
    survey: JoinSet<Result<Survey>>,
    survey_due: Instant,
    /// Discovery lags behind a definition and behind a server's start, so surveys follow those closely.
    survey_backoff: Backoff,
    /// Every kind that a survey has found, and that is not known to be uninstalled.
    served: BTreeMap<String, Served>,
    silent_groups: BTreeMap<String, String>,
    /// The name of the definition of each kind that has had one recorded.
    definitions: BTreeMap<String, String>,
    /// Kinds whose objects are yet to be deleted.
    uninstalled: BTreeSet<String>,
    inherited: Inherited,
    /// As last journaled, apart from the cluster's identity.
    record: Record,
    errors: Option<MirrorErrors>,
    has_synced: bool,
}

/// The kinds of an earlier run that have no reflector yet.
struct Inherited {
    kinds: BTreeSet<String>,
    last_seen: Timestamp,
}

impl Recorder {
    pub async fn open(node: Arc<Node>, credentials: Credentials, selection: Selection) -> Result<Self> {
        let contact = async {
            let cluster = credentials.connect().await?;
            anyhow::Ok((cluster.identify().await?, cluster))
        };
        let (record, cluster) = match Record::stored(node.system.durable().objects())? {
            None => contact.await.map(|(identity, cluster)| (Record::new(identity), Some(cluster)))?,
            Some(mut record) => match timeout(CONTACT_TIMEOUT, contact).await {
                Ok(Ok((identity, cluster))) => record.confirm(identity).map(|()| (record, Some(cluster)))?,
                _ => (record, None),
            },
        };
        *node.mirrored.write() = record.kinds.clone();
        let stored = node.system.durable();
        let mut recorder = Self {
            inherited: Inherited {
                kinds: record.kinds.clone(),
                last_seen: record.last_seen(&node.system).await?,
            },
            node,
            credentials,
            selection: Arc::new(selection),
            cluster,
            outage: None,
            reflectors: Vec::new(),
            survey: JoinSet::new(),
            survey_due: Instant::now(),
            survey_backoff: Backoff::up_to(MAX_SURVEY_INTERVAL),
            served: BTreeMap::new(),
            silent_groups: BTreeMap::new(),
            definitions: BTreeMap::new(),
            uninstalled: BTreeSet::new(),
            record,
            errors: None,
            has_synced: false,
        };
        stored.objects().iter().for_each(|(key, object)| _ = recorder.learn(key, object));
        Ok(recorder)
    }

    /// Cancels `settled` once the first sync has landed or the cluster counts as cut off.
    pub async fn run(mut self, settled: CancellationToken, stopped: CancellationToken) {
        let work = async {
            loop {
                if contained("mirror", self.step()).await.is_none() {
                    self.relist_all();
                }
                if self.errors.is_some() {
                    settled.cancel();
                }
            }
        };
        stopped.run_until_cancelled(work).await;
        self.node.recording.stop();
        // A mirror that was cut off stays so on record: this moment is none at which it saw the cluster.
        if self.has_synced && self.record.phase == Phase::Watching {
            self.record.phase = Phase::Stopped;
            if let Err(error) = self.node.system.submit(self.proposal(None, vec![self.record.write()])).await
            {
                tracing::error!("the mirror cannot journal its state: {error}");
            }
        }
    }

    async fn step(&mut self) {
        self.publish_lag();
        let mut reports = self.next_reports().await;
        let deadline = Instant::now() + BATCH_TIME;
        while matches!(reports.last(), Some(Report::Change(_)))
            && reports.len() < MAX_BATCH
            && let Ok(more) = timeout_at(deadline, reports_of(&mut self.reflectors, &self.selection)).await
        {
            reports.extend(more);
        }
        let mut changes = Vec::new();
        for report in reports {
            match report {
                Report::Change(change) => changes.push(change),
                Report::ClusterFailed(error) => self.suspect(&error),
                Report::NotFound if self.outage.is_none() => {
                    self.survey_due = self.survey_due.min(Instant::now())
                }
                Report::NotFound | Report::StateChanged => {}
            }
        }
        let journaled = async {
            self.journal(changes).await?;
            self.start_what_is_due();
            self.sync().await
        };
        if let Err(error) = journaled.await {
            tracing::error!("the mirror cannot journal a change, and will list again: {error:#}");
            self.relist_all();
        }
    }

    /// Waits until a reflector has something, a survey ends, or something is due.
    async fn next_reports(&mut self) -> Vec<Report> {
        let is_in_flux = self.reflectors.iter().any(Reflector::is_in_flux);
        let due = self.reflectors.iter().filter_map(Reflector::due).filter(|_| self.cluster.is_some());
        let due = due.chain(is_in_flux.then(|| Instant::now() + TICK));
        let due = due.chain(self.survey.is_empty().then_some(self.survey_due)).min();
        let surveyed = tokio::select! {
            reports = reports_of(&mut self.reflectors, &self.selection) => return reports,
            () = sleep_until(due.unwrap_or_else(|| Instant::now() + MAX_SURVEY_INTERVAL)) => return Vec::new(),
            Some(surveyed) = self.survey.join_next() => surveyed,
        };
        if let Err(error) = surveyed.unwrap_or_else(|bug| Err(bug.into())).and_then(|it| self.adopt(it)) {
            self.disconnect(&error);
        }
        Vec::new()
    }

    fn start_what_is_due(&mut self) {
        if self.survey.is_empty() && Instant::now() >= self.survey_due {
            let stored = self.node.system.pending();
            let mut undefined = self.definitions.clone();
            undefined.retain(|_, name| stored.objects().get(&CRD.key("", name)).is_none());
            self.survey_due = Instant::now();
            let cluster = self.cluster.clone();
            self.survey.spawn(Survey::take(
                self.credentials.clone(),
                cluster,
                self.selection.clone(),
                undefined,
            ));
        }
        let lapsed = self.selection.heartbeats.lock().take_lapsed(Timestamp::now());
        for kind in &lapsed {
            let of_kind = self.reflectors.iter_mut().filter(|it| it.collection.kind() == record::kind(kind));
            of_kind.filter(|it| it.is_watching()).for_each(|it| it.relist(None));
        }
        if let Some(cluster) = &self.cluster {
            self.reflectors.iter_mut().for_each(|it| it.start_if_due(cluster, &self.selection, &self.record));
        }
    }

    fn publish_lag(&self) {
        let Inherited { kinds, last_seen } = &self.inherited;
        let mut behind = BTreeMap::from_iter(kinds.iter().map(|it| (it.clone(), Some(*last_seen))));
        for reflector in &self.reflectors {
            let is_current = reflector.is_watching() && reflector.failure().is_none();
            let since = behind.entry(reflector.collection.kind().to_string()).or_default();
            *since = since.iter().copied().chain((!is_current).then_some(reflector.seen)).min();
        }
        self.node.recording.set_behind(behind);
    }

    fn relist_all(&mut self) {
        self.reflectors.iter_mut().for_each(|reflector| reflector.relist(Some(GapReason::Unstored)));
    }
}

/// Waits until a reflector has something to report.
async fn reports_of(reflectors: &mut [Reflector], selection: &Selection) -> Vec<Report> {
    poll_fn(|context| {
        let mut reports = Vec::new();
        for reflector in reflectors.iter_mut() {
            for _ in 0..BURST {
                let Poll::Ready(report) = reflector.poll(context, selection) else { break };
                reports.push(report);
            }
        }
        if reports.is_empty() { Poll::Pending } else { Poll::Ready(reports) }
    })
    .await
}
