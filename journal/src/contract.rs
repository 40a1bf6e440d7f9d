//! What every journal promises.

use std::io::{self, Read, Write};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::IoContext;
use crate::{Error, Record, Result, Seq, Tag};

/// The reading side of a journal.
///
/// It shows only durable records, and only whole transactions. Any thread may read at any time,
/// and a slow reader delays no append. Damage is an error, never a shorter answer.
pub trait Log: Send + Sync {
    fn extent(&self) -> Extent;

    /// The records that match, decoded as the iterator is advanced. It stops at the head as it
    /// stood at this call.
    ///
    /// A range that starts at or below the base is cut to what is kept, so a caller that needs
    /// every record checks [`Log::extent`] after this call. Records trimmed later are either
    /// still delivered or [`Error::Trimmed`].
    fn read(&self, query: Query) -> Records;

    /// The last kept record whose time is not after `time`.
    fn seq_at(&self, time: Timestamp) -> Result<Option<Seq>>;

    /// The positions of the stored snapshots, ascending.
    fn snapshots(&self) -> Result<Vec<Seq>>;

    /// A snapshot's content. Reading it to the end fails if any of it is damaged.
    fn read_snapshot(&self, at: Seq) -> Result<Box<dyn Read + Send>>;

    fn usage(&self) -> Usage;

    /// Reads everything that is kept, and returns what is wrong with it.
    fn verify(&self) -> Vec<Error> {
        let read_snapshot = |at: Seq| {
            let copied = io::copy(&mut self.read_snapshot(at)?, &mut io::sink());
            copied.doing("read", format!("the snapshot at seq {at}"))
        };
        let mut errors: Vec<Error> = match self.snapshots() {
            Ok(snapshots) => snapshots.into_iter().filter_map(|at| read_snapshot(at).err()).collect(),
            Err(error) => vec![error],
        };
        errors.extend(self.read(Query::oldest_first(Seq::ZERO..=Seq::MAX)).find_map(Result::err));
        errors.retain(|error| !matches!(error, Error::Trimmed { .. } | Error::NoSnapshot(_)));
        errors
    }
}

/// The writing side. One thread appends; another may write snapshots and trim meanwhile.
pub trait Journal: Log {
    /// Stores whole transactions whose seqs rise from above the head (gaps are allowed).
    ///
    /// On `Ok` they survive a power cut. After an error it is unknown how many of the transactions
    /// were stored, and every later append fails: only reopening settles it.
    fn append(&self, records: &[Record]) -> Result<()>;

    /// Like [`Self::append`], for records that may be too many to hold at once. One that `append` would
    /// refuse may be met after writing has begun, and then counts as a failure to write.
    fn append_from(&self, records: &mut dyn Iterator<Item = Record>) -> Result<()> {
        self.append(&Vec::from_iter(records))
    }

    /// Stores the state at `at`, a transaction's end not above the head: wholly or not at all.
    ///
    /// An empty journal takes one at any seq, and a trim to that makes it the head too.
    fn write_snapshot(
        &self,
        at: Seq,
        content: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()>;

    /// Forgets the snapshot at `at`, if there is one. The base's cannot be removed.
    fn remove_snapshot(&self, at: Seq) -> Result<()>;

    /// Makes the snapshot at `base` the start of history, and gives back the space of what is older.
    fn trim(&self, base: Seq) -> Result<()>;

    /// How many more bytes the medium can take. Cheap enough to ask before each write.
    fn room(&self) -> u64;

    /// Makes the next open quick. Nothing that was acknowledged depends on it.
    fn close(&self) -> Result<()>;
}

/// The records above `base`, up to `head`, are kept. A base above zero has a snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub base: Seq,
    pub head: Seq,
}

/// Bytes on the medium.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub tail_bytes: u64,
    pub segment_bytes: u64,
    pub snapshot_bytes: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.tail_bytes + self.segment_bytes + self.snapshot_bytes
    }
}

pub type Records = Box<dyn Iterator<Item = Result<Record>> + Send>;

/// Ends with the first error, so that a reader cannot go on across a hole.
pub(crate) fn until_error(mut records: impl Iterator<Item = Result<Record>> + Send + 'static) -> Records {
    let mut failed = false;
    Box::new(std::iter::from_fn(move || {
        if failed { None } else { records.next().inspect(|record| failed = record.is_err()) }
    }))
}

/// Which records to read, and in what order.
#[derive(Clone, Debug)]
pub struct Query {
    pub range: RangeInclusive<Seq>,
    /// Only records that carry this tag. The cost follows their number, not the range's length.
    pub tag: Option<Tag>,
    pub order: Order,
}

/// The direction of a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    OldestFirst,
    NewestFirst,
}

impl Order {
    /// The next in this order of some ascending items.
    pub(crate) fn next<I: DoubleEndedIterator>(self, ascending: &mut I) -> Option<I::Item> {
        match self {
            Self::OldestFirst => ascending.next(),
            Self::NewestFirst => ascending.next_back(),
        }
    }
}

impl Query {
    pub fn oldest_first(range: RangeInclusive<Seq>) -> Self {
        Self { range, tag: None, order: Order::OldestFirst }
    }

    pub fn newest_first(range: RangeInclusive<Seq>) -> Self {
        Self { range, tag: None, order: Order::NewestFirst }
    }

    pub fn tagged(self, tag: Tag) -> Self {
        Self { tag: Some(tag), ..self }
    }

    /// The query without the part of its range that lies outside `extent`.
    pub fn within(&self, extent: Extent) -> Self {
        let range = extent.base.next().max(*self.range.start())..=extent.head.min(*self.range.end());
        Self { range, ..*self }
    }

    pub fn matches(&self, record: &Record) -> bool {
        self.range.contains(&record.seq) && self.tag.is_none_or(|tag| record.tags.contains(&tag))
    }

    /// Drops `seq` and all that comes before it in the query's order.
    pub fn resume_after(&mut self, seq: Seq) {
        self.range = match self.order {
            Order::OldestFirst => seq.next()..=*self.range.end(),
            Order::NewestFirst => *self.range.start()..=seq.previous(),
        };
    }
}

/// Refuses what [`Journal::append`] does not take.
pub fn check_append(head: Seq, records: &[Record]) -> Result<()> {
    records.iter().try_fold(head, |previous, record| check_record(previous, record).map(|()| record.seq))?;
    records.last().map_or(Ok(()), check_last)
}

pub(crate) fn check_record(previous: Seq, Record { seq, payload, .. }: &Record) -> Result<()> {
    if payload.len() > Record::MAX_PAYLOAD {
        return Err(Error::Refused(format!("the record at seq {seq} is larger than 1 GiB")));
    }
    if *seq <= previous {
        return Err(Error::Refused(format!("seq {seq} cannot follow seq {previous}")));
    }
    Ok(())
}

pub(crate) fn check_last(last: &Record) -> Result<()> {
    if !last.ends_transaction {
        return Err(Error::Refused(format!("seq {} does not end a transaction", last.seq)));
    }
    Ok(())
}

/// Refuses a position that [`Journal::write_snapshot`] does not take.
pub fn check_snapshot(Extent { base, head }: Extent, at: Seq) -> Result<()> {
    if at < base {
        return Err(Error::Trimmed { base });
    }
    if at > head && head > Seq::ZERO {
        return Err(Error::Refused(format!("a snapshot at seq {at} would lie beyond the head, seq {head}")));
    }
    Ok(())
}

/// Refuses a position that [`Journal::remove_snapshot`] does not take.
pub fn check_removal(extent: Extent, at: Seq) -> Result<()> {
    if at == extent.base && at > Seq::ZERO {
        return Err(Error::Refused(format!("history starts from the snapshot at seq {at}")));
    }
    Ok(())
}
