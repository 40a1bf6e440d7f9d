//! Applications that are not being reconciled.

use std::collections::BTreeMap;

use imbl::OrdSet;
use jiff::{SignedDuration, Timestamp};

use super::churn::STALE_AFTER;
use super::cluster::published_key;
use super::fleet::Fleet;
use super::settings::Settings;
use crate::decider::{Basis, Dependency, Input, MAX_CAUSES, Problem, ProblemStatus, Unordered};
use crate::model::{Key, Source};
use crate::words::{count, list};

/// The `status.reconciledAt` of each Application that has one. A mirror records only those that are old.
#[derive(Clone, Default)]
pub struct Heartbeats {
    by_application: Unordered<Key, Timestamp>,
    by_time: OrdSet<(Timestamp, Key)>,
    /// The latest time at which the cluster is known to have been seen.
    pub now: Option<Timestamp>,
}

impl Heartbeats {
    /// Returns whether the Application is or was stale.
    pub fn set(&mut self, key: &Key, time: Option<Timestamp>, settings: &Settings) -> bool {
        let before = self.by_application.set(key, time);
        if let Some(before) = before {
            self.by_time.remove(&(before, key.clone()));
        }
        if let Some(time) = time {
            self.by_time.insert((time, key.clone()));
        }
        before.into_iter().chain(time).any(|time| Some(time) < self.cutoff(settings))
    }

    /// Moves the time on, and returns whether any Application is stale.
    ///
    /// A dump may be of any age, so there an Application is compared with the one that was reconciled last.
    pub fn advance(&mut self, input: &Input<'_>, settings: &Settings) -> bool {
        let is_live = matches!(input.source, Source::Mirror { .. });
        let newest = self
            .by_time
            .get_max()
            .map(|(newest, _)| if is_live { input.time } else { input.time.min(*newest) });
        self.now = self.now.max(newest);
        self.stale(settings).next().is_some()
    }

    fn cutoff(&self, settings: &Settings) -> Option<Timestamp> {
        let limit = limit(settings)?;
        self.now?.checked_sub(limit).ok()
    }

    /// Oldest first.
    fn stale(&self, settings: &Settings) -> impl Iterator<Item = &(Timestamp, Key)> {
        let cutoff = self.cutoff(settings);
        self.by_time.iter().take_while(move |(time, _)| Some(*time) < cutoff)
    }
}

/// `None` if Argo CD does not reconcile unasked.
fn limit(settings: &Settings) -> Option<SignedDuration> {
    settings.resync.is_positive().then(|| settings.resync.saturating_mul(3).max(STALE_AFTER))
}

impl Fleet {
    /// One for each cluster with stale Applications that are not skipped.
    pub fn stale_problems(&self) -> Vec<ProblemStatus> {
        let mut by_cluster: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (time, key) in self.heartbeats.stale(&self.settings) {
            let Some(destination) = self.applications.destination(key).filter(|it| !it.skipped) else {
                continue;
            };
            let seat = destination.address().and_then(|address| self.seat_at(&address));
            if seat.is_none_or(|seat| !seat.cluster.skipped) {
                by_cluster.entry(seat.map(|seat| &seat.cluster.server)).or_default().push((*time, key));
            }
        }
        let problems = by_cluster.into_iter().map(|(server, stale)| {
            let (oldest, first) = stale[0];
            let seat = server.and_then(|server| self.table.seat(server));
            let cluster = seat.map_or("no known cluster".to_owned(), |seat| format!("cluster {}", seat.cluster));
            let problem = Problem {
                rule: "application-not-reconciled".into(),
                object: server.map_or(first.clone(), |server| published_key(server)),
                basis: Basis::Observed,
                message: format!(
                    "Argo CD has stopped reconciling {} of {cluster}, the first at {oldest:.0}: {}.",
                    count(stale.len(), "Application"),
                    list(stale.iter().map(|(_, key)| key.path()), 3)
                ),
                next_step: "See with `reckon shards show` whether a replica owns the cluster. If one does, read its log."
                    .into(),
            };
            let secret = seat.and_then(|seat| seat.cluster.secret.as_ref()).map(Dependency::on);
            let related = stale.iter().take(MAX_CAUSES).map(|&(_, key)| key.clone()).collect();
            let dependencies = secret.into_iter().chain(self.settings.sources.pods.clone());
            ProblemStatus { related, began_at: Some(oldest), ..problem.depending_on(dependencies) }
        });
        problems.collect()
    }
}
