//! The actor that takes snapshots and drops old history.
//!
//! A snapshot is written from a fork on the compactor's own thread, so no write waits for it. Writers wait
//! for the compactor only when they would otherwise outrun it across the journal's bound.

mod retention;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use actix::{Actor, ActorFutureExt, Addr, AtomicResponse, Context, Handler, Message, WrapFuture};
use jiff::Timestamp;
use parking_lot::Mutex;
use reckon_journal::{Extent, Journal};
use tokio::sync::{oneshot, watch};

pub use retention::Retention;

use super::cursor::Progress;
use super::store_actor::{StoreActor, fork};
use super::tail_cache::TailCache;
use super::{Error, Result, Shortage};
use crate::history::{self, Questions, Snapshot};
use crate::machine::Machine;
use crate::model::Seq;

/// A start folds in at most this much after its snapshot, or as much as the snapshot holds.
const MIN_STRETCH_BYTES: u64 = 16 << 20;
/// A stretch with fewer records than this, and than there are objects, needs no snapshot of its own.
const SHORT_STRETCH_RECORDS: u64 = 4096;
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// How long an urgent trim, and with it any writer that is out of credit, waits for readers.
const READER_TIMEOUT: Duration = Duration::from_secs(10);

/// What the compactor shares with writers and with `admin status`.
pub(super) struct CompactorState {
    /// With none, the compactor does only what it is asked.
    pub retention: Mutex<Option<Retention>>,
    /// The bytes that may be written before the compactor has to look again.
    pub credit: AtomicI64,
    pub derived: Mutex<DerivedFiles>,
    /// Why the last snapshot or trim failed, until a snapshot succeeds.
    last_error: Mutex<Option<String>>,
    /// What the last check of the whole journal found.
    pub damage: Mutex<Vec<String>>,
    pub questions: Arc<Questions>,
}

/// What the files that are made from the journal took, and the records that they were made from. They count towards
/// its bound, and are cut only some time after a trim.
#[derive(Clone, Copy, Default)]
pub(super) struct DerivedFiles {
    pub bytes: u64,
    pub extent: Extent,
}

/// The part of `bytes` that falls to the records above `after`, if all those of `extent` take the same.
fn share_after(after: Seq, bytes: u64, Extent { base, head }: Extent) -> u64 {
    let share = head.0.saturating_sub(after.0) as f64 / (head.0 - base.0).max(1) as f64;
    (bytes as f64 * share) as u64
}

impl Default for CompactorState {
    fn default() -> Self {
        Self {
            retention: Mutex::default(),
            credit: AtomicI64::new(i64::MAX),
            derived: Mutex::default(),
            last_error: Mutex::default(),
            damage: Mutex::default(),
            questions: Arc::default(),
        }
    }
}

impl CompactorState {
    pub fn warnings(&self) -> Vec<String> {
        self.damage.lock().iter().chain(&*self.last_error.lock()).cloned().collect()
    }
}

pub(super) struct Compactor {
    journal: Arc<dyn Journal>,
    store: Addr<StoreActor>,
    progress: watch::Receiver<Vec<Progress>>,
    tail_cache: TailCache,
    state: Arc<CompactorState>,
    newest: NewestSnapshot,
    failed_at: Option<Timestamp>,
}

/// The newest snapshot that is known to be sound.
#[derive(Clone, Copy)]
struct NewestSnapshot {
    at: Seq,
    objects: u64,
    state_bytes: u64,
    /// What it takes on the medium, and so about what the next will.
    stored_bytes: u64,
    /// [`TailCache::journaled_bytes`] when it was taken.
    journaled_bytes: u64,
}

/// Asks for a round of the compactor's work. The reply is the seq of the newest snapshot.
#[derive(Message)]
#[rtype("()")]
pub(super) struct Compact {
    pub trigger: Trigger,
    pub now: Timestamp,
    pub reply: oneshot::Sender<Result<Seq>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trigger {
    Timer,
    /// A writer waits for credit.
    WriterWaiting,
    Requested,
    /// The process is about to end. The next starts from its exact state, even under other rules.
    Shutdown,
}

impl NewestSnapshot {
    fn of(snapshot: &Snapshot, stored_bytes: u64, journaled_bytes: u64) -> Self {
        let objects = snapshot.ledger.objects();
        let texts = objects.iter().map(|(_, object)| object.bytes());
        let texts = texts.chain(snapshot.memories.iter().map(|stored| stored.memory.bytes()));
        Self {
            at: snapshot.ledger.head(),
            objects: objects.len() as u64,
            state_bytes: texts.map(|text| text.len() as u64).sum(),
            stored_bytes,
            journaled_bytes,
        }
    }
}

impl Compactor {
    /// `snapshot` is the one from which the system was recovered.
    pub fn new(
        journal: Arc<dyn Journal>,
        store: Addr<StoreActor>,
        progress: watch::Receiver<Vec<Progress>>,
        tail_cache: TailCache,
        state: Arc<CompactorState>,
        snapshot: &Snapshot,
    ) -> Self {
        let count = journal.snapshots().map_or(0, |snapshots| snapshots.len() as u64);
        let newest = NewestSnapshot::of(snapshot, journal.usage().snapshot_bytes / count.max(1), 0);
        state.questions.set_live_bytes(newest.state_bytes);
        Self { newest, journal, store, progress, tail_cache, state, failed_at: None }
    }

    fn retention(&self) -> Option<Retention> {
        *self.state.retention.lock()
    }

    /// What the journal will take once the next snapshot is written.
    fn load(&self) -> u64 {
        let DerivedFiles { bytes, extent } = *self.state.derived.lock();
        let derived = share_after(self.journal.extent().base.max(extent.base), bytes, extent);
        self.journal.usage().total() + self.newest.stored_bytes + derived
    }

    /// About what the records above `after` take on the medium.
    fn stored_after(&self, after: Seq) -> u64 {
        let usage = self.journal.usage();
        share_after(after, usage.segment_bytes + usage.tail_bytes, self.journal.extent())
    }

    /// The last record that is older than `age`. What a new journal starts with has no age.
    fn older_than(&self, age: Option<Duration>, now: Timestamp) -> history::Result<Seq> {
        let Some(time) = age.and_then(|age| now.checked_sub(age).ok()) else { return Ok(Seq::ZERO) };
        let undated = self.journal.seq_at(Timestamp::UNIX_EPOCH)?;
        Ok(self.journal.seq_at(time)?.filter(|&seq| Some(seq) > undated).unwrap_or_default())
    }

    fn is_due(&self, trigger: Trigger, now: Timestamp) -> history::Result<bool> {
        let NewestSnapshot { at, state_bytes, journaled_bytes, .. } = self.newest;
        if self.journal.extent().head <= at {
            return Ok(false);
        }
        let failed_lately = |then| now.duration_since(then).unsigned_abs() < RETRY_AFTER;
        let retention = match (trigger, self.retention()) {
            (Trigger::Requested | Trigger::Shutdown, _) => return Ok(true),
            (_, Some(retention)) if !self.failed_at.is_some_and(failed_lately) => retention,
            _ => return Ok(false),
        };
        let for_space =
            self.load() > retention.full_level() || self.stored_after(at) > retention.step_bytes();
        if for_space || trigger == Trigger::WriterWaiting {
            return Ok(for_space);
        }
        Ok(self.tail_cache.journaled_bytes() - journaled_bytes > state_bytes.max(MIN_STRETCH_BYTES)
            || self.older_than(retention.step_age(), now)? > at)
    }

    fn write(&mut self, machine: Machine, journaled_bytes: u64) -> Result<()> {
        let snapshot = machine.snapshot()?;
        drop(machine);
        let at = snapshot.ledger.head();
        let before = self.journal.usage().snapshot_bytes;
        self.journal.write_snapshot(at, &mut |file| snapshot.write(file)).map_err(history::Error::from)?;
        let stored_bytes = self.journal.usage().snapshot_bytes.saturating_sub(before);
        self.newest = NewestSnapshot::of(&snapshot, stored_bytes, journaled_bytes);
        self.state.questions.set_live_bytes(self.newest.state_bytes);
        self.failed_at = None;
        *self.state.last_error.lock() = None;
        tracing::debug!(%at, stored_bytes, "took a snapshot");
        Ok(())
    }

    /// Removes the snapshot before the newest if it divides a short stretch, so that brief runs do not
    /// leave one each.
    fn thin(&self, now: Timestamp) -> history::Result<()> {
        let retention = self.retention().unwrap_or_default();
        let mut snapshots = self.journal.snapshots()?;
        snapshots.insert(0, Seq::ZERO);
        let [.., start, middle, end] = snapshots[..] else { return Ok(()) };
        let is_short = end.0 - start.0 < self.newest.objects.max(SHORT_STRETCH_RECORDS)
            && self.stored_after(start) < retention.step_bytes()
            && self.older_than(retention.step_age(), now)? <= start;
        if is_short && middle > self.journal.extent().base {
            self.journal.remove_snapshot(middle)?;
        }
        Ok(())
    }

    /// Moves the base from snapshot to snapshot while history is too old or too large.
    fn trim(&self, now: Timestamp) -> history::Result<()> {
        let Some(retention) = self.retention() else { return Ok(()) };
        let questions = &self.state.questions;
        let expired = self.older_than(retention.age(), now)?.max(questions.floor());
        if expired <= self.journal.extent().base && self.load() <= retention.trim_level() {
            return Ok(());
        }
        let decided = self.progress.borrow().iter().map(|progress| progress.settled).min();
        let movable = self.journal.extent().base.next()..=self.newest.at.min(decided.unwrap_or(Seq::MAX));
        for at in self.journal.snapshots()?.into_iter().filter(|at| movable.contains(at)) {
            if at > expired && self.load() <= retention.trim_level() {
                break;
            }
            if !questions.raise_floor(at) {
                if self.load() <= retention.urgent_level() {
                    break;
                }
                questions.drain_before(at, READER_TIMEOUT);
            }
            match self.journal.trim(at).inspect_err(|_| questions.clear_floor()) {
                // The newest is sound, and trimming to it will remove this one too.
                Err(error) if at < self.newest.at => tracing::warn!(%error, "passing over a snapshot"),
                trimmed => trimmed.inspect(|()| tracing::info!("history now starts at seq {at}"))?,
            }
        }
        Ok(())
    }

    /// Ends a round: says what went wrong in it, and gives writers their credit.
    fn conclude(&mut self, done: Result<()>, trigger: Trigger, now: Timestamp) -> Result<Seq> {
        if let Err(error) = &done {
            let last_error = Some(format!("snapshots and retention are held up: {error}"));
            if std::mem::replace(&mut *self.state.last_error.lock(), last_error.clone()) != last_error {
                tracing::warn!(%error, "snapshots and retention are held up");
            }
            self.failed_at = Some(now);
        }
        if let Some(retention) = self.retention() {
            let room = retention.full_level().saturating_sub(self.load());
            self.state.credit.store(room.min(retention.step_bytes() / 2) as i64, Ordering::Relaxed);
            if room == 0 && trigger == Trigger::WriterWaiting {
                let cause = self.state.last_error.lock().clone();
                let cause = cause.unwrap_or_else(|| "the live objects need nearly all of it".into());
                return Err(Error::Full(Shortage::Bound { bytes: retention.max_disk_bytes, cause }));
            }
        }
        done.or_else(|error| if trigger == Trigger::WriterWaiting { Ok(()) } else { Err(error) })?;
        Ok(self.newest.at)
    }
}

impl Actor for Compactor {
    type Context = Context<Self>;
}

impl Handler<Compact> for Compactor {
    type Result = AtomicResponse<Self, ()>;

    fn handle(&mut self, Compact { trigger, now, reply }: Compact, _: &mut Context<Self>) -> Self::Result {
        // A base that cannot be moved must not keep a new snapshot from being taken.
        let trimmed = self.trim(now);
        let due = self.is_due(trigger, now);
        let journaled_bytes = self.tail_cache.journaled_bytes();
        let forking = matches!(due, Ok(true)).then(|| fork(self.store.clone()));
        let forked = async { Some(forking?.await) };
        AtomicResponse::new(Box::pin(forked.into_actor(self).map(move |machine, compactor, _| {
            let finish = || {
                let Some(machine) = machine else { return Ok(trimmed.and(due).map(drop)?) };
                compactor.write(machine?, journaled_bytes)?;
                if trigger == Trigger::Shutdown {
                    compactor.thin(now)?;
                }
                Ok(compactor.trim(now)?)
            };
            let done = finish();
            let _ = reply.send(compactor.conclude(done, trigger, now));
        })))
    }
}
