//! The journal, as the edits that a search for causes reads.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use reckon_actors::decider::{Dependency, Edit, Past};
use reckon_actors::history::{self, History, Term};
use reckon_actors::model::{Audited, Entry, Fact, Header, Key, Object, Record, Seq, Source, Transaction};
use reckon_journal::Order;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::debugger::author::{Author, Part};
use crate::debugger::event::{Change, Detail, Event, writes};
use crate::debugger::intent::{are_control_plane, is_control_plane, is_intended};
use crate::debugger::replacement::deletion_before;

/// How far back one object, or one kind, is read.
pub(super) const MAX_RECORDS: usize = 5000;
/// An object that is older than this at its first record was not created by that.
const MAX_NEW_AGE: SignedDuration = SignedDuration::from_secs(30);
/// Allowed for a watch's delay, and for the cluster's clocks being behind.
const MIRROR_LAG: SignedDuration = SignedDuration::from_secs(5);

/// History up to one moment. What is read is kept, since problems share their dependencies.
pub(super) struct Journal<'a> {
    history: &'a History,
    moment: Seq,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    scopes: BTreeMap<Key, Scope>,
    /// Each edit as if it were all of its transaction.
    transactions: BTreeMap<Seq, Transaction>,
    /// The kinds of which there was more to read, since they were last taken.
    cut_short: BTreeSet<String>,
    error: Option<history::Error>,
}

struct Scope {
    since: Timestamp,
    edits: Vec<Rc<Edit>>,
    is_cut_short: bool,
}

impl Past for Journal<'_> {
    fn edits(&self, scope: &Key, since: Timestamp) -> Vec<Rc<Edit>> {
        let state = &mut *self.state.borrow_mut();
        if state.scopes.get(scope).is_none_or(|known| known.since > since) {
            match self.read(scope, since, &mut state.transactions) {
                Ok(read) => drop(state.scopes.insert(scope.clone(), read)),
                Err(error) => state.error = Some(error),
            }
        }
        let Some(known) = state.scopes.get(scope) else { return Vec::new() };
        state.cut_short.extend(known.is_cut_short.then(|| scope.kind().name.to_owned()));
        known.edits.iter().take_while(|edit| edit.time >= since).cloned().collect()
    }
}

impl<'a> Journal<'a> {
    pub fn new(history: &'a History, moment: Seq) -> Self {
        Self { history, moment, state: RefCell::default() }
    }

    /// That of the transaction which holds `edit`.
    pub fn header_of(&self, edit: &Edit) -> Header {
        self.state.borrow().transactions[&edit.seq].header.clone()
    }

    pub fn event(&self, edit: &Edit) -> history::Result<Event> {
        self.changes(&self.state.borrow().transactions[&edit.seq])
    }

    /// Ends one search. Returns the kinds that were not read to their beginning.
    pub fn finish(&self) -> history::Result<BTreeSet<String>> {
        let state = &mut *self.state.borrow_mut();
        state.error.take().map_or(Ok(std::mem::take(&mut state.cut_short)), Err)
    }

    fn read(
        &self,
        scope: &Key,
        since: Timestamp,
        transactions: &mut BTreeMap<Seq, Transaction>,
    ) -> history::Result<Scope> {
        let terms = match scope.name() {
            "" => [Term::Kind(scope.kind()), Term::AllAudited],
            _ => [Term::Object(scope), Term::Audited(scope)],
        };
        let is_everywhere = scope.path().is_empty();
        let covers =
            |key: &Key| is_everywhere && key.kind() == scope.kind() || Dependency::on(scope).covers(key);
        let mut read = Scope { since, edits: Vec::new(), is_cut_short: false };
        let mut replaced = BTreeSet::new();
        for term in terms {
            for (count, entry) in
                self.history.find(term, Seq::ZERO..=self.moment, Order::NewestFirst).enumerate()
            {
                let entry = entry?;
                if entry.header.time < since || count == MAX_RECORDS {
                    read.is_cut_short |= entry.header.time >= since;
                    break;
                }
                let found = match &entry.record.fact {
                    Fact::Audited(request) if covers(&request.key) => {
                        self.touch(&entry, request)?.map(|edit| (edit, vec![entry.record]))
                    }
                    _ if replaced.remove(&entry.record.seq) => None,
                    fact if fact.key().is_some_and(covers) => self.edit(&entry)?,
                    _ => None,
                };
                if let Some((edit, records)) = found {
                    replaced.extend(records.iter().map(|record| record.seq).filter(|&seq| seq != edit.seq));
                    transactions.insert(edit.seq, Transaction { header: entry.header, records });
                    read.edits.push(Rc::new(edit));
                }
            }
        }
        read.edits.sort_by_key(|edit| std::cmp::Reverse(edit.seq));
        Ok(read)
    }

    /// With its record, which for a replacement follows that of the deletion.
    fn edit(&self, Entry { header, record }: &Entry) -> history::Result<Option<(Edit, Vec<Record>)>> {
        let before = self.history.displaced(record)?;
        let after = record.fact.object().cloned();
        let is_first_sight = match &before {
            None => after.as_ref().is_some_and(|object| age(object, header.time) > MAX_NEW_AGE),
            Some(before) => after.is_some() && before.content_is_unknown(),
        };
        let is_of_status_only = before.as_ref().zip(after.as_ref()).is_some_and(|(a, b)| has_same_spec(a, b));
        if is_first_sight || is_of_status_only || header.time == Timestamp::UNIX_EPOCH {
            return Ok(None);
        }
        let deletion = self.own_deletion_before(header, record)?;
        let began = deletion.as_ref().map_or(header.time, |it| it.header.time);
        let mut records = deletion.map(|it| it.record).into_iter().chain([record.clone()]).collect_vec();
        self.history.recall_displaced(&mut records[0])?;
        let before = self.history.displaced(&records[0])?;
        let alone = Transaction { header: header.clone(), records };
        let Some(Change { object, mut fields, managers, author, .. }) = self.changes(&alone)?.changes.pop()
        else {
            return Ok(None);
        };
        let author = author.unwrap_or_default();
        fields.retain(is_intended);
        if author.first_seen || fields.is_empty() && before.is_some() && after.is_some() {
            return Ok(None);
        }
        let is_by_control_plane = match &author.user {
            Some(user) => is_control_plane(user),
            None => are_control_plane(&managers),
        };
        let edit = Edit {
            seq: record.seq,
            time: header.time,
            began,
            lag: self.lag(header)?,
            key: object,
            before,
            after,
            fields,
            writer: author.user.unwrap_or_else(|| managers.iter().join(", ")),
            is_by_control_plane,
        };
        Ok(Some((edit, alone.records)))
    }

    /// If one user deletes and another brings back, those are two changes.
    fn own_deletion_before(&self, header: &Header, creation: &Record) -> history::Result<Option<Entry>> {
        let Some(deletion) = deletion_before(self.history, header, creation)? else { return Ok(None) };
        let deleter = Author::of(self.history, &deletion.header, &deletion.record, Part::Rest)?.user;
        // Kubernetes only finishes what somebody asked for.
        let deleter = deleter.filter(|user| !is_control_plane(user));
        let creator = Author::of(self.history, header, creation, Part::Rest)?.user;
        Ok(deleter.zip(creator).is_none_or(|(deleter, creator)| deleter == creator).then_some(deletion))
    }

    fn changes(&self, transaction: &Transaction) -> history::Result<Event> {
        Event::of(self.history, transaction, writes(transaction), Detail::Edits)
    }

    fn touch(&self, entry: &Entry, request: &Audited) -> history::Result<Option<Edit>> {
        if request.failure.is_some() || !matches!(request.subresource.as_str(), "" | "scale") {
            return Ok(None);
        }
        let Some(object) = self.history.object_at(&request.key, entry.record.seq)? else { return Ok(None) };
        Ok(Some(Edit {
            seq: entry.record.seq,
            time: request.time,
            began: request.time,
            lag: Some(SignedDuration::ZERO),
            key: request.key.clone(),
            before: Some(object.clone()),
            after: Some(object),
            fields: Vec::new(),
            writer: request.user.clone().unwrap_or_default(),
            is_by_control_plane: request.user.as_deref().is_some_and(is_control_plane),
        }))
    }

    fn lag(&self, header: &Header) -> history::Result<Option<SignedDuration>> {
        Ok(match header.source {
            Source::Import { .. } => None,
            Source::Mirror { .. } => {
                // A relist journals its gap with what it found.
                let mut gaps = self.history.find(Term::Gaps, header.first..=header.last, Order::OldestFirst);
                gaps.next().transpose()?.is_none().then_some(MIRROR_LAG)
            }
            _ => Some(SignedDuration::ZERO),
        })
    }
}

/// Most writes are of a status. This tells them without building either version's tree.
fn has_same_spec(before: &Object, after: &Object) -> bool {
    #[derive(Deserialize)]
    struct Intent<'a> {
        metadata: Metadata,
        #[serde(borrow)]
        spec: &'a RawValue,
    }
    #[derive(PartialEq, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        labels: Option<Value>,
        annotations: Option<Value>,
        deletion_timestamp: Option<Value>,
    }
    let [before, after] = [before, after].map(|it| serde_json::from_slice::<Intent<'_>>(it.bytes()).ok());
    before.zip(after).is_some_and(|(a, b)| a.metadata == b.metadata && a.spec.get() == b.spec.get())
}

fn age(object: &Object, at: Timestamp) -> SignedDuration {
    #[derive(Deserialize)]
    struct Head {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        creation_timestamp: Timestamp,
    }
    object
        .parse::<Head>()
        .map_or(SignedDuration::ZERO, |it| at.duration_since(it.metadata.creation_timestamp))
}
