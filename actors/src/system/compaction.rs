//! What the rest of the program can ask of the compactor.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::oneshot;

use super::backpressure::retries;
use super::compactor::{Compact, DerivedFiles, Retention, Trigger};
use super::{Error, Result, Role, System};
use crate::model::{Seq, Source};

const ROUND_INTERVAL: Duration = Duration::from_secs(1);
/// Longer than a trim waits for readers.
const CREDIT_TIMEOUT: Duration = Duration::from_secs(20);
const SCRUB_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

impl System {
    /// From now on writes are held to `retention`, and a stop takes a snapshot and trims.
    pub fn retain(&self, retention: Retention) {
        *self.addresses.compactor_state.retention.lock() = Some(retention);
        self.addresses.compactor_state.credit.store(0, Ordering::Relaxed);
    }

    /// The retention that it was given, if any.
    pub fn retention(&self) -> Option<Retention> {
        *self.addresses.compactor_state.retention.lock()
    }

    /// Counts `bytes` towards the retention's bound, for files that are made from the journal and shrink with it.
    pub fn set_derived_bytes(&self, bytes: u64) {
        *self.addresses.compactor_state.derived.lock() =
            DerivedFiles { bytes, extent: self.journal.extent() };
    }

    /// For a process that stays: until it stops, snapshots and trims happen as they fall due, and the
    /// whole journal is checked for damage, once the deciders have caught up and then daily.
    pub fn keep_watch(&self) {
        let compacting = self.clone();
        let scrubbing = self.clone();
        self.actix.arbiter().spawn(async move {
            let mut logged = Vec::new();
            loop {
                let warnings =
                    Vec::from_iter(compacting.clock_warning().into_iter().chain(compacting.lag_warning()));
                warnings.iter().filter(|it| !logged.contains(*it)).for_each(|it| tracing::warn!("{it}"));
                logged = warnings;
                tokio::time::sleep(ROUND_INTERVAL).await;
                // The compactor reports its own failures.
                let _ = compacting.compact(Trigger::Timer).await;
            }
        });
        self.actix.arbiter().spawn(async move {
            // After a crash they need the processor more.
            let _ = scrubbing.settled().await;
            loop {
                scrubbing.scrub();
                tokio::time::sleep(SCRUB_INTERVAL).await;
            }
        });
    }

    /// Takes a snapshot unless the newest is of the present, applies the retention, and returns the
    /// snapshot's seq.
    pub async fn snapshot(&self) -> Result<Seq> {
        self.settled().await?;
        self.compact(Trigger::Requested).await
    }

    /// Applies the retention now, as a daemon does each second.
    pub async fn tidy(&self) -> Result<()> {
        self.compact(Trigger::Timer).await.map(drop)
    }

    /// Waits while the compactor makes room, if it has to.
    pub(super) async fn wait_for_credit(&self, source: &Source) -> Result<()> {
        if self.addresses.compactor_state.credit.load(Ordering::Relaxed) > 0 {
            return Ok(());
        }
        let timeout = if retries(source) { CREDIT_TIMEOUT } else { Duration::MAX };
        let compacted = tokio::time::timeout(timeout, self.compact(Trigger::WriterWaiting)).await;
        let cause =
            "the journal needs a snapshot first; `reckon admin status` shows if a decider holds that up";
        compacted.map_err(|_| Error::Overloaded(cause.into()))?.map(drop)
    }

    pub(super) fn spend_credit(&self, bytes: u64) {
        self.addresses.compactor_state.credit.fetch_sub(bytes as i64, Ordering::Relaxed);
    }

    pub(super) async fn compact(&self, trigger: Trigger) -> Result<Seq> {
        if self.part() == Role::Follower {
            return Err(Error::NotLeader);
        }
        let (reply, newest) = oneshot::channel();
        self.addresses.compactor.do_send(Compact { trigger, now: self.now(), reply });
        newest.await.map_err(|_| Error::Stopped)?
    }

    /// A start reads only the newest snapshot and what follows it, so older damage would go unseen
    /// until the day on which that history is needed. Nothing waits for this thread, not even a stop.
    fn scrub(&self) {
        let journal = self.journal.clone();
        let compactor_state = self.addresses.compactor_state.clone();
        let usage = self.journal.usage();
        if usage.segment_bytes + usage.snapshot_bytes == 0 {
            return;
        }
        std::thread::spawn(move || {
            let damage: Vec<String> = journal.verify().iter().map(ToString::to_string).collect();
            damage.iter().for_each(|damage| tracing::error!("{damage}; see `reckon journal verify`"));
            *compactor_state.damage.lock() = damage;
        });
    }
}
