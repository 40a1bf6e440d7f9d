//! Which inputs and decisions a question about history is after.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::Result;
use itertools::Itertools;
use reckon_actors::decider::DeciderDescriptor;
use reckon_actors::history::{self, History, Term, When};
use reckon_actors::model::{
    Audited, Entry, Fact, Header, Key, Kind, Object, Record, Seq, Source, Transaction,
};
use reckon_actors::system;
use reckon_journal::{Order, Query};
use serde::{Deserialize, Serialize};

use crate::debugger::attribution::{Attribution, Behind};
use crate::debugger::author::Author;
use crate::debugger::event::{Change, Detail, writes};
use crate::debugger::intent::Class;
use crate::debugger::outcome::Decision;
use crate::debugger::selection::{Selection, is_named};
use crate::debugger::topic::ObjectRef;
use crate::node::Node;
use crate::rpc::calls::get::resolve;
use crate::rpc::calls::{blocking, fork, moment};

/// The conditions that `reckon log` takes. All must hold.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Its own changes, and the decisions about it.
    pub object: Option<String>,
    pub kind: Option<String>,
    pub namespace: Option<String>,
    /// Only inputs on which this decider decided.
    pub actor: Option<String>,
    /// The sender, the author or a field manager.
    pub user: Option<String>,
    /// Only changes to this field, or to what lies within it.
    pub field: Option<String>,
    /// Only changes to objects with these labels.
    pub selector: Option<String>,
    /// Only what came after this.
    pub since: Option<When>,
    pub until: Option<When>,
}

/// A [`Filter`] with its names and times looked up.
pub struct ResolvedFilter {
    after: Seq,
    pub until: Seq,
    /// The object, and the published objects that hold the answers about it.
    keys: Option<BTreeSet<Key>>,
    /// The object that was asked about, as it is stored.
    subject: Option<(Key, Option<Object>)>,
    /// An object of the kind.
    kind: Option<Key>,
    namespace: Option<String>,
    pub actor: Option<String>,
    user: Option<String>,
    pub(super) selection: Selection,
}

impl Filter {
    pub async fn resolve(self, node: &Node) -> Result<ResolvedFilter> {
        let (history, until) = (node.system.history(), moment(node, self.until).await?);
        let after = match self.since {
            Some(since) => node.system.with_history(move |history| history.start_after(since)).await?,
            None => history.extent().base,
        };
        if let Some(actor) = &self.actor {
            system::lane_of(history.roster(), actor)?;
        }
        let selection = Selection::new(self.field.as_deref(), self.selector.as_deref())?;
        let kinds = node.kinds(node.system.durable().objects());
        let kind = self.kind.map(|kind| anyhow::Ok(resolve(&kinds, &kind)?.id().key("", ""))).transpose()?;
        let (mut keys, mut namespace) = (None, self.namespace);
        let mut subject = None;
        if let Some(object) = self.object {
            let machine = fork(node, None).await?;
            let object_ref = ObjectRef { object, namespace: namespace.take() };
            let objects = machine.ledger.objects().clone();
            let topic = blocking(move || object_ref.topic(&machine, &kinds, &history)).await?;
            keys = Some(topic.keys().cloned().collect());
            subject = topic.key.map(|key| (key.clone(), objects.get(&key).cloned()));
        }
        Ok(ResolvedFilter {
            after,
            until,
            keys,
            subject,
            kind,
            namespace,
            actor: self.actor,
            user: self.user,
            selection,
        })
    }
}

type Causes<'a> = Box<dyn Iterator<Item = history::Result<Seq>> + 'a>;

impl ResolvedFilter {
    /// The inputs that may pass, newest first, found through an index where one helps.
    pub fn candidates<'a>(&'a self, history: &History) -> Result<Causes<'a>> {
        let mut terms: Vec<Term> = match (&self.keys, &self.kind, &self.actor) {
            (Some(keys), _, _) => {
                let published =
                    |key: &Key| history.roster().iter().any(|it| it.publishes.contains(&key.kind()));
                keys.iter()
                    .flat_map(|key| match published(key) {
                        true => vec![Term::About(key)],
                        false => vec![Term::Object(key), Term::Audited(key)],
                    })
                    .collect()
            }
            (_, Some(of_kind), _) => vec![Term::Kind(of_kind.kind()), Term::AllAudited],
            (_, _, Some(actor)) => vec![Term::Actor(actor)],
            _ => {
                let entries = history.entries(Query::newest_first(self.range()));
                let inputs =
                    entries.filter_ok(|entry| entry.header.source.is_input() && self.passes_entry(entry));
                return Ok(Box::new(inputs.map_ok(|entry| entry.header.last).dedup_by(same_cause)));
            }
        };
        // What was not seen may have been about anything.
        terms.extend(self.actor.is_none().then_some(Term::Gaps));
        self.causes_of(history, terms)
    }

    /// The inputs that pass the filter and that some decider answered.
    pub fn answered<'a>(&'a self, history: &History) -> Result<Causes<'a>> {
        if self.keys.is_some() || self.kind.is_some() || self.actor.is_some() {
            return self.candidates(history);
        }
        self.causes_of(history, history.roster().iter().map(|decider| Term::Actor(decider.name)).collect())
    }

    /// The input that ends at `cause`, if it is kept and has something that is asked for.
    pub fn input(&self, history: &History, cause: Seq) -> Result<Option<Transaction>> {
        let Some(input) = history.transaction(cause)? else { return Ok(None) };
        // A name that is learnt later is shown with its change.
        if input.records.iter().all(|record| matches!(record.fact, Fact::Attributed(_))) {
            return Ok(None);
        }
        let mut users = input.records.iter().filter_map(|record| record.fact.audited()?.user.as_deref());
        let is_by_user = self.passes_sender(&input.header) || users.any(|user| self.is_user(user));
        if is_by_user && self.selection.is_everything() {
            return Ok(Some(input));
        }
        let mut picked = writes(&input).map(|record| self.picks(history, &input, record));
        let passes = picked.find(|picked| !matches!(picked, Ok(false))).transpose()?.is_some();
        drop(picked);
        Ok(passes.then_some(input))
    }

    /// Whether a put or a delete is of an object, by a user and to a field that are asked for.
    pub(super) fn picks(&self, history: &History, input: &Transaction, record: &Record) -> Result<bool> {
        let is_sender = self.passes_sender(&input.header);
        if !record.fact.key().is_some_and(|key| self.passes(key)) {
            return Ok(false);
        } else if is_sender && self.selection.is_everything() {
            return Ok(true);
        }
        if !self.selection.has_labels([history.displaced(record)?.as_ref(), record.fact.object()]) {
            return Ok(false);
        }
        let detail = if self.selection.names_field() { Detail::Everything } else { Detail::Edits };
        let Some(mut change) = Change::of(history, input, record, detail)? else { return Ok(false) };
        let users = change.author.iter().flat_map(Author::users);
        let is_author =
            users.chain(change.managers.iter().map(String::as_str)).any(|name| self.is_user(name));
        Ok((is_sender || is_author) && self.selection.narrow(&mut change))
    }

    fn is_user(&self, name: &str) -> bool {
        self.user.as_deref().is_none_or(|wanted| is_named(wanted, name))
    }

    /// Which classes of change are churn to whoever asks this. To name something is to want to see it.
    pub(super) fn churn(&self) -> &'static [Class] {
        if self.user.is_some() || self.actor.is_some() || self.selection.names_field() {
            &[]
        } else if self.keys.is_some() || self.kind.is_some() {
            &[Class::Status]
        } else {
            &[Class::Status, Class::Controller]
        }
    }

    fn causes_of<'a>(&'a self, history: &History, terms: Vec<Term<'_>>) -> Result<Causes<'a>> {
        let streams: Vec<_> =
            terms.into_iter().map(|term| history.leading_to(term, self.until)).try_collect()?;
        let roster = history.roster();
        let causes = streams.into_iter().map(|entries| {
            entries
                .take_while(|entry| entry.as_ref().map_or(true, |it| it.header.cause() > self.after))
                .filter_ok(|entry| !self.is_about_another(roster, entry))
                .map_ok(|entry| entry.header.cause())
        });
        // An error sorts first, so that it is met before anything that it might have hidden.
        let newest_first =
            causes.kmerge_by(|a, b| *a.as_ref().unwrap_or(&Seq::MAX) > *b.as_ref().unwrap_or(&Seq::MAX));
        Ok(Box::new(newest_first.dedup_by(same_cause)))
    }

    /// Whether it is a decision about another of the objects that share the subject's answer, as most of a
    /// Gateway's are to one route. If the subject's own change led to it, that change is found by itself.
    fn is_about_another(&self, roster: &[DeciderDescriptor], entry: &Entry) -> bool {
        let (Some((key, stored)), Fact::Decision(decided), Some((actor, cause))) =
            (&self.subject, &entry.record.fact, entry.header.source.decider())
        else {
            return false;
        };
        let decider = roster.iter().find(|decider| decider.name == actor);
        decider.is_some_and(|it| !Decision::new(actor, cause, decided).concerns(it, key, stored.as_ref()))
    }

    /// The records of the stretch that carry `term` and whose sender passes, newest first.
    pub fn entries(&self, history: &History, term: Term<'_>) -> impl Iterator<Item = history::Result<Entry>> {
        history.find(term, self.range(), Order::NewestFirst).filter_ok(|it| self.passes_sender(&it.header))
    }

    pub fn admits_actor(&self, actor: &str) -> bool {
        self.actor.as_deref().is_none_or(|wanted| wanted == actor)
    }

    fn range(&self) -> RangeInclusive<Seq> {
        self.after.next()..=self.until
    }

    fn passes_entry(&self, entry: &Entry) -> bool {
        entry.record.fact.key().is_none_or(|key| self.passes(key))
    }

    fn passes_sender(&self, header: &Header) -> bool {
        let is_client = matches!(&header.source, Source::Api { client, .. } if self.is_user(client));
        self.user.is_none() || is_client || header.source.user().is_some_and(|user| self.is_user(user))
    }

    pub fn passes(&self, key: &Key) -> bool {
        self.keys.as_ref().is_none_or(|keys| keys.contains(key))
            && self.kind().is_none_or(|kind| kind == key.kind())
            && self.namespace.as_deref().is_none_or(|namespace| namespace == key.namespace())
    }

    /// Whether a request's object passes, or the controller of an object that was refused.
    pub(super) fn passes_request(&self, request: &Audited) -> bool {
        let owner = request.failure.as_ref().and_then(|failure| failure.owner.as_ref());
        self.passes(&request.key) || self.keys.is_some() && owner.is_some_and(|owner| self.passes(owner))
    }

    fn kind(&self) -> Option<Kind<'_>> {
        self.kind.as_ref().map(Key::kind)
    }

    pub fn names_objects(&self) -> bool {
        self.keys.is_some() || self.kind.is_some() || self.namespace.is_some()
    }

    /// The decisions that pass, each with the writes behind it: those about an object that passes,
    /// and those behind which lies a write that does.
    pub fn decisions<'a>(
        &self,
        history: &History,
        input: &'a Transaction,
    ) -> Result<Vec<(Decision, Behind<'a>)>> {
        let mut passing = Vec::new();
        for output in history.caused_by(input.header.last)? {
            let actor = output.header.source.decider().map(|(actor, _)| actor);
            let decider = history.roster().iter().find(|decider| Some(decider.name) == actor);
            let Some(decider) = decider.filter(|it| self.admits_actor(it.name)) else { continue };
            let attribution = Attribution::new(input, decider);
            for mut decision in Decision::all_in(&output) {
                decision.causes_guessed = attribution.is_guess(&decision);
                let behind = attribution.of(&decision);
                let passes = |record: &&Record| record.fact.key().is_some_and(|key| self.passes(key));
                let concerns =
                    |(key, stored): &(Key, Option<Object>)| decision.concerns(decider, key, stored.as_ref());
                if self.passes(&decision.about) && self.subject.as_ref().is_none_or(concerns)
                    || behind.iter().any(passes)
                {
                    passing.push((decision, behind));
                }
            }
        }
        Ok(passing)
    }
}

fn same_cause(a: &history::Result<Seq>, b: &history::Result<Seq>) -> bool {
    matches!((a, b), (Ok(a), Ok(b)) if a == b)
}
