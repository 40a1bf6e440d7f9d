//! Turns what the reflectors bring into transactions.
//!
//! Lists that arrive together are one transaction, so that no decider sees half of them. Each change that
//! a watch brings is a transaction of its own.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use reckon_actors::model::{Fact, Gap, Source};
use reckon_actors::store::{Proposal, Write};

use super::Recorder;
use crate::admission::{Feed, admit_feed};
use crate::mirror::pod;
use crate::mirror::record::{self, MirrorErrors, Phase, Record};
use crate::mirror::reflector::{GapReason, REPORT_DELAY, Reflector, STALL_TIMEOUT, WatchedChange};
use crate::node::Node;
use crate::runtime::blocking::blocking;

/// How long a finished list waits for others that are still coming in: in the first sync, and later.
const FIRST_SYNC_WAIT: Duration = Duration::from_secs(30);
const RELIST_WAIT: Duration = Duration::from_secs(2);

impl Recorder {
    /// Journals the lists and gaps that are ready, and the mirror's own state if that has changed.
    pub(super) async fn sync(&mut self) -> Result<()> {
        let (record, errors) = self.status();
        let is_ready = self.reflectors.iter().any(|reflector| reflector.ready_since().is_some());
        let has_news =
            record != self.record || self.errors.as_ref() != Some(&errors) || !self.uninstalled.is_empty();
        if !(is_ready || has_news) || self.expects_more() {
            return Ok(());
        }
        let mut writes = self.differences().await?;
        writes.splice(0..0, self.gaps(&writes));
        writes.extend(errors.writes().into_iter().chain([record.write()]));
        *self.node.mirrored.write() = record.kinds.clone();
        let receipt = self.node.system.submit(self.proposal(None, writes)).await?;

        if record.phase == Phase::Watching && (self.record.phase != Phase::Watching || !self.has_synced) {
            tracing::info!(
                cluster = record.cluster.server,
                kinds = record.kinds.len(),
                "the mirror is in step"
            );
        }
        let known = self.errors.take().unwrap_or_default().problems();
        for problem in errors.problems().iter().filter(|problem| !known.contains(problem)) {
            tracing::warn!("{}. {}", problem.message, problem.next_step);
        }
        self.has_synced |= is_ready;
        self.record = record;
        self.errors = Some(errors);
        self.uninstalled.clear();
        self.reflectors.iter_mut().for_each(Reflector::proceed);
        self.learn_from(&receipt);
        Ok(())
    }

    /// Whether more is likely to come soon that belongs in the same transaction.
    fn expects_more(&self) -> bool {
        let progress = self.reflectors.iter().filter_map(Reflector::last_progress).max();
        let ready = self.reflectors.iter().filter_map(Reflector::ready_since).minmax();
        let max_wait = if self.has_synced { RELIST_WAIT } else { FIRST_SYNC_WAIT };
        match ready.into_option() {
            Some((first, last)) => {
                first.elapsed() < max_wait
                    && progress.is_some_and(|it| it.max(last).elapsed() < STALL_TIMEOUT)
            }
            None if self.outage.as_ref().is_some_and(|outage| outage.cause.is_some()) => false,
            None => {
                self.cluster.is_none()
                    || self.served.is_empty()
                    || progress.is_some_and(|it| it.elapsed() < REPORT_DELAY)
            }
        }
    }

    /// The `Mirror` object and its problems, as they should be now.
    fn status(&self) -> (Record, MirrorErrors) {
        if let Some(cause) = self.outage.as_ref().and_then(|outage| outage.cause.clone()) {
            let errors =
                MirrorErrors { disconnection: Some(cause), ..self.errors.clone().unwrap_or_default() };
            return (Record { phase: Phase::Disconnected, ..self.record.clone() }, errors);
        }
        let mut record = Record { phase: Phase::Watching, ..Record::new(self.record.cluster.clone()) };
        record.namespaces.clone_from(self.selection.namespaces());
        let unserved = self.selection.unserved(self.served.values());
        let mut errors = MirrorErrors { unserved, ..MirrorErrors::default() };
        for reflector in &self.reflectors {
            let collection = &reflector.collection;
            record.kinds.insert(collection.kind().to_string());
            let Some(failure) = reflector.failure() else { continue };
            if failure.code == Some(403) {
                errors.forbidden.push(collection.to_string());
                record.forbidden.insert(collection.kind().to_string());
            } else {
                errors.failing.push(format!("{collection}: {}", failure.message));
                record.failing.insert(collection.kind().to_string());
            }
        }
        record.kinds.extend(self.inherited.kinds.iter().cloned());
        record.failing.extend(self.inherited.kinds.iter().cloned());
        let silent = self.silent_groups.iter().filter(|(group, _)| self.selection.surely_wants_of(group));
        errors.failing.extend(silent.map(|(group, cause)| format!("{group}: {cause}")));
        (record, errors)
    }

    /// The writes that make the store equal to what was listed. The store drops those that change nothing.
    async fn differences(&mut self) -> Result<Vec<Write>> {
        let prune = self.uninstalled.iter().map(|shown| record::kind(shown).everywhere()).collect();
        let mut feed = Feed { prune, ..Feed::default() };
        let stored = self.node.system.pending();
        for reflector in &mut self.reflectors {
            if let Some(manifests) = reflector.take_listed() {
                feed.manifests.extend(manifests);
                feed.prune.push(reflector.collection.scope());
                feed.prune.extend(self.selection.leftovers(reflector.collection.kind(), stored.objects()));
            }
        }
        let node = self.node.clone();
        blocking(move || admit(&node, feed)).await
    }

    fn gaps(&self, differences: &[Write]) -> Vec<Write> {
        let ready = self.reflectors.iter().filter(|reflector| reflector.ready_since().is_some());
        let mut unseen =
            BTreeMap::from_iter(ready.filter_map(|it| Some((it.gap_reason?, it))).into_group_map());
        if unseen.keys().any(|reason| reason.needs_difference())
            && matches!(
                self.node.system.pending().propose(self.proposal(None, differences.to_vec())),
                Ok(None)
            )
        {
            unseen.retain(|reason, _| !reason.needs_difference());
        }
        let gap = |(reason, reflectors): (GapReason, Vec<&Reflector>)| {
            let until = Timestamp::now();
            let from = reflectors.iter().map(|reflector| reflector.seen).fold(until, Timestamp::min);
            let some = reflectors.iter().filter(|_| reflectors.len() < self.reflectors.len());
            let kinds = some.map(|reflector| reflector.collection.kind().to_string()).unique().collect();
            Write::Note(Fact::Gap(Gap { from, until, kinds, reason: reason.reason().to_owned() }))
        };
        unseen.into_iter().map(gap).collect()
    }

    pub(super) async fn journal(&mut self, mut changes: Vec<WatchedChange>) -> Result<()> {
        // Where versions are numbers, they give the order in which the cluster committed across kinds.
        changes.sort_by_cached_key(|change| change.version.as_ref().and_then(|it| it.parse::<u64>().ok()));
        let mut tickets = Vec::new();
        for WatchedChange { manifest, deleted, version } in changes {
            let mut feed = Feed::default();
            if deleted { &mut feed.deletions } else { &mut feed.manifests }.push(manifest);
            tickets.push(self.node.system.enqueue(self.proposal(version, admit(&self.node, feed)?)).await);
        }
        for ticket in tickets {
            self.learn_from(&ticket.receipt().await?);
        }
        Ok(())
    }

    pub(super) fn proposal(&self, resource_version: Option<String>, writes: Vec<Write>) -> Proposal {
        Proposal::now(
            Source::Mirror { cluster: self.record.cluster.server.clone(), resource_version },
            writes,
        )
    }
}

/// The only way from the cluster to the journal, so that no Secret's value takes it.
fn admit(node: &Node, feed: Feed) -> Result<Vec<Write>> {
    let mut feed = Feed { redact: true, exact: true, ..feed };
    let pods = pod::take_writes(&mut feed);
    let admitted = admit_feed(feed, &node.registry, node.system.pending().objects(), &node.digest_key)?;
    admitted.warnings.iter().for_each(|warning| tracing::debug!("{warning}"));
    Ok(admitted.writes.into_iter().chain(pods).collect())
}
