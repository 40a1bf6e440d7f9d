//! Transactions as journal records.
//!
//! Each record repeats its transaction's header, so that one found by an index can be read alone.
//! Compression takes the repetition out again.

use std::borrow::Cow;

use bincode::config::{self, Config};
use reckon_journal::Tag;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Error, Result};
use crate::model::{Entry, Fact, Header, Key, Kind, Record, Seq, Source, Transaction};

/// Keeps a damaged length from being allocated.
const SIZE_LIMIT: usize = 1 << 30;
/// Room for what a record usually has beside its object.
const ENVELOPE_BYTES: usize = 256;

pub(super) fn bincode_config() -> impl Config {
    config::standard().with_limit::<SIZE_LIMIT>()
}

/// A later format is a further variant.
#[derive(Serialize, Deserialize)]
enum Payload<'a> {
    V1 { id: Uuid, source: Cow<'a, Source>, records_before: u64, records_after: u64, fact: Cow<'a, Fact> },
}

/// What records can be looked up by.
#[derive(Clone, Copy, Debug)]
pub enum Term<'a> {
    /// The puts and deletes of an object.
    Object(&'a Key),
    /// The puts and deletes of a kind.
    Kind(Kind<'a>),
    /// The decisions about a published object.
    About(&'a Key),
    /// The first record of each output of a decider.
    Actor(&'a str),
    /// The first record of each output that an input caused.
    Cause(Seq),
    /// The command that was sent with this id.
    Command(Uuid),
    Upgrades,
    Gaps,
    /// The touches and refused writes of an object, and the refused writes of those that it controls.
    Audited(&'a Key),
    /// Every touch and refused write.
    AllAudited,
    /// The requests that are named for the put or delete at this seq.
    Attributed(Seq),
}

impl Term<'_> {
    pub fn tag(self) -> Tag {
        match self {
            Self::Object(key) => Tag::new(0, key.as_str().as_bytes()),
            Self::Kind(kind) => Tag::new(1, kind.everywhere().as_str().as_bytes()),
            Self::About(key) => Tag::new(2, key.as_str().as_bytes()),
            Self::Actor(actor) => Tag::new(3, actor.as_bytes()),
            Self::Cause(cause) => Tag::new(4, &cause.0.to_be_bytes()),
            Self::Command(id) => Tag::new(5, id.as_bytes()),
            Self::Upgrades => Tag::new(6, &[]),
            Self::Gaps => Tag::new(7, &[]),
            Self::Audited(key) => Tag::new(8, key.as_str().as_bytes()),
            Self::AllAudited => Tag::new(9, &[]),
            Self::Attributed(change) => Tag::new(10, &change.0.to_be_bytes()),
        }
    }
}

pub fn encode(transaction: &Transaction) -> impl Iterator<Item = reckon_journal::Record> {
    let header = &transaction.header;
    transaction.records.iter().map(move |record| {
        let payload = Payload::V1 {
            id: header.id,
            source: Cow::Borrowed(&header.source),
            records_before: record.seq.0 - header.first.0,
            records_after: header.last.0 - record.seq.0,
            fact: Cow::Borrowed(&record.fact),
        };
        let mut bytes =
            Vec::with_capacity(ENVELOPE_BYTES + record.fact.object().map_or(0, |it| it.bytes().len()));
        bincode::serde::encode_into_std_write(payload, &mut bytes, bincode_config())
            .expect("a Vec takes any write");
        assert!(bytes.len() < SIZE_LIMIT, "record {} could never be read back", record.seq);
        reckon_journal::Record {
            seq: record.seq,
            time: header.time,
            ends_transaction: record.seq == header.last,
            tags: tags(header, record),
            payload: bytes.into(),
        }
    })
}

fn tags(header: &Header, record: &Record) -> Vec<Tag> {
    let mut terms = match &record.fact {
        Fact::Put { key, .. } | Fact::Delete { key, .. } => vec![Term::Object(key), Term::Kind(key.kind())],
        Fact::Decision(decision) => vec![Term::About(&decision.about)],
        Fact::Command { .. } => vec![Term::Command(header.id)],
        Fact::Upgraded(_) => vec![Term::Upgrades],
        Fact::Gap(_) => vec![Term::Gaps],
        Fact::Audited(request) => {
            let owner = request.failure.as_ref().and_then(|failure| failure.owner.as_ref());
            let owner = owner.filter(|owner| **owner != request.key).map(Term::Audited);
            [Term::Audited(&request.key), Term::AllAudited].into_iter().chain(owner).collect()
        }
        Fact::Attributed(attributed) => vec![Term::Attributed(attributed.change)],
        Fact::Answer(_) | Fact::Warning(_) => Vec::new(),
    };
    if let Some((actor, cause)) = header.source.decider().filter(|_| record.seq == header.first) {
        terms.extend([Term::Actor(actor), Term::Cause(cause)]);
    }
    terms.into_iter().map(Term::tag).collect()
}

pub(super) fn decode(stored: &reckon_journal::Record) -> Result<Entry> {
    let seq = stored.seq;
    let unreadable = |cause: String| Error::Unreadable { what: format!("record {seq}"), cause };
    let (payload, length) = bincode::serde::borrow_decode_from_slice(&stored.payload, bincode_config())
        .map_err(|cause| unreadable(format!("{cause}; a later release of reckon may have written it")))?;
    if length != stored.payload.len() {
        return Err(unreadable("bytes follow its end".into()));
    }
    let Payload::V1 { id, source, records_before, records_after, fact } = payload;
    let (first, last) = (Seq(seq.0.saturating_sub(records_before)), Seq(seq.0.saturating_add(records_after)));
    Ok(Entry {
        header: Header { id, time: stored.time, source: source.into_owned(), first, last },
        record: Record::new(seq, fact.into_owned()),
    })
}
