//! Reads the journal as transactions, versions of objects and past states. It runs no decider.

mod codec;
mod question;
mod read_ahead;
mod snapshot;
#[cfg(test)]
mod tests;
mod traffic;
mod when;

use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use parking_lot::Mutex;
use reckon_journal::{Extent, Log, Order, Query};

pub use codec::{Term, encode};
pub(crate) use question::{Question, Questions};
use read_ahead::read_ahead;
pub use snapshot::{Snapshot, StoredMemory};
pub use traffic::Traffic;
pub use when::{CLOCK_SKEW, Kept, When};

use crate::decider::DeciderDescriptor;
use crate::model::{Entry, Fact, Key, Object, Objects, Record, Seq, Transaction};
use crate::store::Ledger;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why history cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Journal(reckon_journal::Error),
    #[error("history is kept only after seq {base}")]
    Trimmed { base: Seq },
    #[error("{when} is outside the history that is kept, which runs {kept}")]
    Outside { when: When, kept: Kept },
    #[error("{what} cannot be read: {cause}")]
    Unreadable { what: String, cause: String },
    #[error(
        "the records after seq {last_sound} are dated ahead of the clock, so it is unknown which were made by {when}; \
         name a seq, or set their times right with `reckon journal redate`"
    )]
    Misdated { when: When, last_sound: Seq },
    #[error("too many questions about the past are being answered; ask again later")]
    Busy,
}

impl From<reckon_journal::Error> for Error {
    fn from(error: reckon_journal::Error) -> Self {
        match error {
            reckon_journal::Error::Trimmed { base } => Self::Trimmed { base },
            other => Self::Journal(other),
        }
    }
}

/// Every method blocks on the disk, so async code calls it from a blocking task.
#[derive(Clone)]
pub struct History {
    log: Arc<dyn Log>,
    roster: &'static [DeciderDescriptor],
    /// Read only when a question reaches below the base, and shared by no more than one question.
    base: Arc<Mutex<Option<(Seq, Objects)>>>,
    /// As they were when first needed. One that has gone since still bounds a search.
    snapshots: Arc<OnceLock<Vec<Seq>>>,
    question: Option<Arc<Question>>,
}

impl History {
    pub fn new(log: Arc<dyn Log>, roster: &'static [DeciderDescriptor]) -> Self {
        Self { log, roster, base: Arc::default(), snapshots: Arc::default(), question: None }
    }

    /// A handle for one question, so that what it caches is freed with it.
    pub fn reader(&self) -> Self {
        Self { question: self.question.clone(), ..Self::new(self.log.clone(), self.roster) }
    }

    /// A reader that is held to the bounds of `question`.
    pub(crate) fn reader_for(&self, question: Arc<Question>) -> Self {
        let log = question.view(self.log.clone());
        Self { question: Some(question), ..Self::new(log, self.roster) }
    }

    pub fn log(&self) -> &Arc<dyn Log> {
        &self.log
    }

    pub fn roster(&self) -> &'static [DeciderDescriptor] {
        self.roster
    }

    pub fn extent(&self) -> Extent {
        self.log.extent()
    }

    /// The kept records that match, each with its header.
    pub fn entries(&self, query: Query) -> impl Iterator<Item = Result<Entry>> + Send + use<> {
        self.log.read(query).map(|record| codec::decode(&record?))
    }

    /// The kept records in `range` that carry `term`.
    pub fn find(
        &self,
        term: Term<'_>,
        range: RangeInclusive<Seq>,
        order: Order,
    ) -> impl Iterator<Item = Result<Entry>> + Send + use<> {
        self.entries(Query { range, tag: Some(term.tag()), order })
    }

    pub fn entry(&self, seq: Seq) -> Result<Option<Entry>> {
        self.entries(Query::oldest_first(seq..=seq)).next().transpose()
    }

    /// Every record above `after` up to `until`, grouped. A bound inside a transaction cuts it.
    pub fn transactions(
        &self,
        after: Seq,
        until: Seq,
    ) -> Result<impl Iterator<Item = Result<Transaction>> + Send + use<>> {
        let entries = self.entries(Query::oldest_first(after.next()..=until));
        let base = self.extent().base;
        if after < base { Err(Error::Trimmed { base }) } else { Ok(grouped(entries, Order::OldestFirst)) }
    }

    /// Gives `take` all of [`Self::transactions`], and uses a second core to read them.
    pub(crate) fn for_each_transaction(
        &self,
        after: Seq,
        until: Seq,
        mut take: impl FnMut(Transaction),
    ) -> Result<()> {
        read_ahead(self.transactions(after, until)?, |transactions| {
            transactions.process_results(|transactions| transactions.for_each(&mut take))
        })
    }

    /// The kept transactions in `range`, newest first.
    pub fn transactions_backwards(
        &self,
        range: RangeInclusive<Seq>,
    ) -> impl Iterator<Item = Result<Transaction>> + Send + use<> {
        grouped(self.entries(Query::newest_first(range)), Order::NewestFirst)
    }

    /// The transaction that holds the record `seq`, if it is kept.
    pub fn transaction(&self, seq: Seq) -> Result<Option<Transaction>> {
        self.entry(seq)?.map(|entry| self.complete(entry)).transpose()
    }

    /// The whole transaction of which `entry` is a record.
    pub fn complete(&self, entry: Entry) -> Result<Transaction> {
        let Entry { header, record } = entry;
        if header.first == header.last {
            return Ok(Transaction { header, records: vec![record] });
        }
        let base = self.extent().base;
        self.transactions(header.first.previous(), header.last)?
            .next()
            .unwrap_or(Err(Error::Trimmed { base }))
    }

    /// What the deciders recorded for the input that ends at `cause`, in the roster's order.
    pub fn caused_by(&self, cause: Seq) -> Result<Vec<Transaction>> {
        let firsts = self.find(Term::Cause(cause), self.aftermath(cause), Order::OldestFirst);
        let mut outputs = firsts.map(|first| self.complete(first?)).collect::<Result<Vec<_>>>()?;
        outputs.sort_by_key(|output| {
            let actor = output.header.source.decider().map(|(actor, _)| actor);
            self.roster.iter().position(|decider| Some(decider.name) == actor)
        });
        Ok(outputs)
    }

    /// The outputs of `actor` that were recorded after `after`.
    pub fn outputs(&self, actor: &str, after: Seq) -> impl Iterator<Item = Result<Transaction>> + use<> {
        let history = self.clone();
        self.find(Term::Actor(actor), after.next()..=Seq::MAX, Order::OldestFirst)
            .map(move |first| history.complete(first?))
    }

    /// The object that `record` replaced or deleted.
    pub fn displaced(&self, record: &Record) -> Result<Option<Object>> {
        match (&record.displaced, &record.fact) {
            (Some(object), _) => Ok(Some(object.clone())),
            (_, Fact::Put { key, previous: Some(previous), .. } | Fact::Delete { key, previous, .. }) => {
                match self.entry(*previous)? {
                    Some(Entry { record: Record { fact: Fact::Put { object, .. }, .. }, .. }) => {
                        Ok(Some(object))
                    }
                    _ => self.in_base(key),
                }
            }
            _ => Ok(None),
        }
    }

    /// The writes of unknown result between a put or delete and the version that it replaced, oldest first.
    pub fn touches_before(&self, record: &Record) -> Result<Vec<Entry>> {
        let (Fact::Put { key, previous: Some(previous), .. } | Fact::Delete { key, previous, .. }) =
            &record.fact
        else {
            return Ok(Vec::new());
        };
        let is_touch = |entry: &Entry| {
            // One in the transaction of that version is the request which brought it.
            entry.header.first > *previous
                && entry.record.fact.audited().is_some_and(|it| it.key == *key && it.failure.is_none())
        };
        let entries = self.find(Term::Audited(key), *previous..=record.seq, Order::OldestFirst);
        entries.filter(|entry| entry.as_ref().map_or(true, is_touch)).collect()
    }

    /// Makes [`Record::displaced_in_memory`] hold for a record that was read from the journal.
    pub fn recall_displaced(&self, record: &mut Record) -> Result<()> {
        record.displaced = self.displaced(record)?;
        Ok(())
    }

    /// The records that carry `term` and belong to the state at `moment`, newest first.
    pub fn leading_to(
        &self,
        term: Term<'_>,
        moment: Seq,
    ) -> Result<impl Iterator<Item = Result<Entry>> + use<>> {
        // An input at or before the moment may have been decided on after it.
        let mut late = Vec::new();
        for entry in self.find(term, self.aftermath(moment), Order::OldestFirst) {
            let entry = entry?;
            if entry.header.cause() > moment {
                break;
            }
            late.push(Ok(entry));
        }
        Ok(late.into_iter().rev().chain(self.find(term, Seq::ZERO..=moment, Order::NewestFirst)))
    }

    /// One object as it was at `moment`.
    pub fn object_at(&self, key: &Key, moment: Seq) -> Result<Option<Object>> {
        match self.leading_to(Term::Object(key), moment)?.next().transpose()?.map(|entry| entry.record.fact) {
            Some(Fact::Put { object, .. }) => Ok(Some(object)),
            Some(_) => Ok(None),
            None => self.in_base(key),
        }
    }

    /// The store with every record up to `seq` and none after: what that `resourceVersion` means.
    pub fn ledger_at(&self, seq: Seq) -> Result<Ledger> {
        self.ledger_from(self.snapshot_before(seq)?.ledger, seq)
    }

    /// Like [`Self::ledger_at`], from an earlier `ledger`.
    pub(crate) fn ledger_from(&self, mut ledger: Ledger, seq: Seq) -> Result<Ledger> {
        self.for_each_transaction(ledger.head(), seq, |mut transaction| ledger.fold(&mut transaction))?;
        Ok(Ledger::new(ledger.objects().clone(), seq, ledger.time()))
    }

    /// The store with the inputs up to `moment` and all that they caused: what a WHEN means.
    pub fn state_at(&self, moment: Seq) -> Result<Ledger> {
        self.with_late_outputs(&self.ledger_at(moment)?)
    }

    /// Adds what the inputs in `ledger` caused but was recorded after its head.
    pub fn with_late_outputs(&self, ledger: &Ledger) -> Result<Ledger> {
        let (mut objects, mut head) = (ledger.objects().clone(), ledger.head());
        for decider in self.roster {
            for first in
                self.find(Term::Actor(decider.name), self.aftermath(ledger.head()), Order::OldestFirst)
            {
                let first = first?;
                if first.header.cause() > ledger.head() {
                    break;
                }
                head = head.max(first.header.last);
                for record in self.complete(first)?.records {
                    objects.fold(&record.fact);
                }
            }
        }
        Ok(Ledger::new(objects, head, ledger.time()))
    }

    /// The newest sound snapshot at or before `seq`; with none, the empty start of the journal.
    pub fn snapshot_before(&self, seq: Seq) -> Result<Snapshot> {
        let base = self.extent().base;
        if seq < base {
            return Err(Error::Trimmed { base });
        }
        self.reserve_memory()?;
        let candidates = self.log.snapshots()?.into_iter().rev().filter(|&at| base < at && at <= seq);
        for at in candidates {
            match self.snapshot(at) {
                Ok(snapshot) => return Ok(snapshot),
                Err(error) => tracing::warn!(%error, "passing over a snapshot"),
            }
        }
        self.snapshot(base)
    }

    pub fn snapshot(&self, at: Seq) -> Result<Snapshot> {
        self.reserve_memory()?;
        if at == Seq::ZERO {
            return Ok(Snapshot::default());
        }
        Snapshot::read(self.log.read_snapshot(at)?)
            .map_err(|cause| Error::Unreadable { what: format!("the snapshot at seq {at}"), cause })
    }

    /// Every rebuilt state starts from a snapshot, be that the empty one.
    fn reserve_memory(&self) -> Result<()> {
        self.question.as_ref().map_or(Ok(()), |question| question.reserve_memory())
    }

    /// Where the outputs for the inputs up to `moment` may lie. A snapshot is written only once those
    /// for its own inputs are durable, so they lie before the snapshot that follows it.
    fn aftermath(&self, moment: Seq) -> RangeInclusive<Seq> {
        let snapshots = self.snapshots.get_or_init(|| self.log.snapshots().unwrap_or_default());
        let covering = snapshots.partition_point(|at| *at < moment);
        moment.next()..=snapshots.get(covering + 1).copied().unwrap_or(Seq::MAX)
    }

    fn in_base(&self, key: &Key) -> Result<Option<Object>> {
        let base = self.extent().base;
        if base == Seq::ZERO {
            return Ok(None);
        }
        let mut cached = self.base.lock();
        let objects = match &mut *cached {
            Some((at, objects)) if *at == base => objects,
            stale => &stale.insert((base, self.snapshot(base)?.ledger.objects().clone())).1,
        };
        Ok(objects.get(key).cloned())
    }
}

fn grouped(
    mut entries: impl Iterator<Item = Result<Entry>>,
    order: Order,
) -> impl Iterator<Item = Result<Transaction>> {
    let mut next = move || {
        let Some(Entry { header, record }) = entries.next().transpose()? else { return Ok(None) };
        let end = if order == Order::OldestFirst { header.last } else { header.first };
        let mut records = vec![record];
        while records.last().is_some_and(|record| record.seq != end) {
            let Some(entry) = entries.next().transpose()? else { break };
            records.push(entry.record);
        }
        if order == Order::NewestFirst {
            records.reverse();
        }
        Ok(Some(Transaction { header, records }))
    };
    std::iter::from_fn(move || next().transpose())
}
