//! One transaction undone, on the objects of today.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use reckon_actors::deciders::workloads::needs;
use reckon_actors::history::{History, Term};
use reckon_actors::model::kinds::{NAMESPACE, OWN_GROUP, POD, PROBLEM};
use reckon_actors::model::{Fact, Key, Object, Objects, Record, Seq, Source, Transaction, Verb};
use reckon_actors::words::{list, shell_word};
use reckon_journal::Order;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Deletion, PutBack, is_terminating};
use crate::auth::{Access, User};
use crate::debugger::event::{Action, Change, Detail, Event, displacer, writes};
use crate::debugger::fields::{self, overlap};
use crate::debugger::intent::{self, Class};
use crate::debugger::manifest;
use crate::debugger::merge::Lists;
use crate::debugger::replacement::deletion_before;
use crate::debugger::topic::ObjectRef;
use crate::k8s::tree::Tree;
use crate::kinds::Kinds;
use crate::node::Node;
use crate::rpc::calls::{Call, blocking, state};

/// An object that is older than this when it first shows was not created by that transaction.
const CREATION_LAG: SignedDuration = SignedDuration::from_mins(5);

/// Asks for what undoes the transaction that holds `seq`.
#[derive(Serialize, Deserialize)]
pub struct Revert {
    pub seq: Seq,
    /// Undoes only what it did to these. Empty for all.
    #[serde(default)]
    pub objects: Vec<ObjectRef>,
    /// Undoes an object's fields even where they were edited since.
    #[serde(default)]
    pub force: bool,
}

/// An object whose fields were edited again.
#[derive(Serialize, Deserialize)]
pub struct Conflict {
    pub object: Key,
    /// The transactions that did so, oldest first, each with only those fields.
    pub edits: Vec<Event>,
}

impl Call for Revert {
    const NAME: &'static str = "revert";
    const ACCESS: Access = Access::Read;
    const VERBATIM: bool = true;
    type Reply = PutBack;

    async fn answer(self, node: &Arc<Node>, user: &User) -> Result<PutBack> {
        let (today, _) = state(node, None).await?;
        let kinds = node.kinds(&today);
        let history = node.system.history();
        let user = user.clone();
        blocking(move || {
            let Self { seq, objects, force } = self;
            let input = history.transaction(seq)?;
            let input = input.with_context(|| format!("seq {seq} is not in the history that is kept"))?;
            if let Some((actor, cause)) = input.header.source.decider() {
                bail!("seq {seq} is what `{actor}` made of seq {cause}; `reckon revert {cause}` undoes that");
            }
            let only: Vec<Key> = objects.iter().map(|it| it.key(&today, &kinds, &history)).try_collect()?;
            for key in &only {
                ensure!(
                    writes(&input).any(|it| it.fact.key() == Some(key)),
                    "seq {seq} did not change {key}"
                );
            }
            let mut reversal = Reversal {
                history: &history,
                input: &input,
                today,
                kinds,
                user,
                force,
                needs: BTreeMap::new(),
                reply: PutBack::default(),
            };
            for record in reversal.intended(&only)? {
                reversal.undo(record)?;
            }
            reversal.bring_back_what_is_needed()?;
            reversal.warn_of_what_is_in_use();
            Ok(reversal.reply)
        })
        .await
    }
}

struct Reversal<'a> {
    history: &'a History,
    input: &'a Transaction,
    today: Objects,
    kinds: Arc<Kinds>,
    user: User,
    force: bool,
    /// Of each object that is put back.
    needs: BTreeMap<Key, Needs>,
    reply: PutBack,
}

/// What an object needs once it is put back.
#[derive(Clone, Default)]
struct Needs {
    /// The transaction took the references to these away.
    again: BTreeSet<Key>,
    still: BTreeSet<Key>,
}

impl<'a> Reversal<'a> {
    /// The changes of intent, or where there are none, what a controller did. They are in the order to apply.
    fn intended(&self, only: &[Key]) -> Result<Vec<&'a Record>> {
        let is_mirrors = matches!(self.input.header.source, Source::Mirror { .. });
        let mut classed = Vec::new();
        let is_wanted =
            |record: &&Record| only.is_empty() || only.iter().any(|key| record.fact.key() == Some(key));
        for record in writes(self.input).filter(is_wanted) {
            let Some(change) = Change::of(self.history, self.input, record, Detail::Edits)? else { continue };
            let kind = change.object.kind();
            if kind != PROBLEM && !(is_mirrors && kind.group == OWN_GROUP) {
                classed.push((change.class, record));
            }
        }
        let wanted = if classed.iter().any(|(class, _)| *class == Class::Intent) {
            Class::Intent
        } else {
            Class::Controller
        };
        let records = classed.into_iter().filter(|(class, _)| *class == wanted).map(|(_, record)| record);
        let records =
            records.sorted_by_key(|record| record.fact.key().map(manifest::apply_order)).collect_vec();
        ensure!(
            !records.is_empty(),
            "seq {} has nothing to undo: it changed no object, or only a status, or what it changed was not logged",
            self.input.header.last
        );
        Ok(records)
    }

    fn undo(&mut self, record: &Record) -> Result<()> {
        let Some(key) = record.fact.key() else { return Ok(()) };
        let deletion = deletion_before(self.history, &self.input.header, record)?;
        let displacer = deletion.as_ref().map_or(displacer(self.input, record), |it| &it.record);
        let before = self.history.displaced(displacer)?;
        match (before, record.fact.object()) {
            (None, Some(created)) => self.undo_creation(key, created)?,
            (Some(before), Some(after)) if is_terminating(&before) || !is_terminating(after) => {
                self.undo_edit(key, &before, after)?;
            }
            (Some(before), _) => self.undo_deletion(key, &before)?,
            (None, None) => {}
        }
        Ok(())
    }

    fn undo_creation(&mut self, key: &Key, created: &Object) -> Result<()> {
        if self.was_there_before(key, created) {
            self.reply.leave_out(key, "it was there before, and this is only the first record of it");
        } else if self.today.get(key).is_none() {
            self.reply.leave_out(key, "it has been deleted already");
        } else if self.is_clear(key, |_| true)? {
            let kind = key.kind().to_string().to_lowercase();
            let namespace = (!key.namespace().is_empty()).then(|| format!("--namespace={}", key.namespace()));
            let words = ["kubectl".into(), "delete".into(), format!("{kind}/{}", key.name())]
                .into_iter()
                .chain(namespace);
            let command = words.map(|word| shell_word(&word)).join(" ");
            self.reply.deletions.insert(0, Deletion { object: key.clone(), command });
        }
        Ok(())
    }

    /// A first sync, a dump and the start of an audit log show objects that they did not create.
    fn was_there_before(&self, key: &Key, object: &Object) -> bool {
        let Transaction { header, records } = self.input;
        let gaps = records.iter().filter_map(|record| match &record.fact {
            Fact::Gap(gap) => Some(gap.from),
            _ => None,
        });
        let since = match (gaps.min(), &header.source) {
            (Some(unseen_from), _) => unseen_from - SignedDuration::from_secs(1),
            (None, Source::Mirror { resource_version: None, .. }) => return true,
            (None, _) => header.time - CREATION_LAG,
        };
        let mut requests = records.iter().filter_map(|record| record.fact.audited());
        let created = object.to_value()["metadata"]["creationTimestamp"].text().parse::<Timestamp>();
        created.is_ok_and(|created| created < since)
            || requests.any(|request| request.key == *key && request.verb != Verb::Create)
    }

    fn undo_deletion(&mut self, key: &Key, before: &Object) -> Result<()> {
        if key.kind() == NAMESPACE {
            let began = self.start_of_deletion(key)?.previous();
            let name = shell_word(key.name());
            self.reply
                .warnings
                .push(format!("`reckon restore -n {name} --at {began}` brings back what was in it too"));
        }
        let live = self.today.get(key).cloned();
        let is_leaving = live.as_ref().is_some_and(is_terminating);
        if is_leaving {
            self.reply.warnings.push(format!("{key} is still being deleted; apply this once it is gone"));
        }
        if (live.is_none() || is_leaving || self.is_clear(key, |_| true)?)
            && self.reply.can_show(key, before, &self.user)
        {
            self.reply.warn_of_recreation(key);
            self.reply.items.push(manifest::clean(key, before));
            self.needs.insert(key.clone(), Needs { still: needs(key, before), ..Needs::default() });
        }
        Ok(())
    }

    /// The first seq of the transaction that marked the object for deletion, or deleted it outright.
    fn start_of_deletion(&self, key: &Key) -> Result<Seq> {
        let mut began = self.input.header.first;
        for entry in self.history.find(Term::Object(key), Seq::ZERO..=began.previous(), Order::NewestFirst) {
            let entry = entry?;
            if !entry.record.fact.object().is_some_and(is_terminating) {
                break;
            }
            began = entry.header.first;
        }
        Ok(began)
    }

    fn undo_edit(&mut self, key: &Key, before: &Object, after: &Object) -> Result<()> {
        let Some(live) = self.today.get(key).cloned() else {
            let moment = self.input.header.first.previous();
            let reason =
                format!("it has been deleted since; `reckon restore {key} --at {moment}` brings it back");
            self.reply.leave_out(key, reason);
            return Ok(());
        };
        if ![before, &live].into_iter().all(|object| self.reply.can_show(key, object, &self.user)) {
            return Ok(());
        }
        let [old, new, present] = [before, after, &live].map(|object| manifest::clean(key, object));
        let manifest = Lists::Merged.merge(Some(&new), Some(&old), Some(&present)).unwrap_or_default();
        if manifest == present {
            self.reply.leave_out(key, "what can be applied of it is as it was before already");
            return Ok(());
        }
        let paths = |a: &Value, b: &Value| -> BTreeSet<String> {
            fields::changes(Some(a), Some(b)).into_iter().map(|field| field.path).collect()
        };
        // What undoing would overwrite, of all that has changed since.
        let undone = paths(&present, &manifest);
        let contested =
            paths(&new, &present).into_iter().filter(|it| undone.iter().any(|path| overlap(path, it)));
        let contested = contested.collect_vec();
        if contested.is_empty() || self.is_clear(key, |path| contested.iter().any(|it| overlap(path, it)))? {
            self.reply.replace(key, &live, manifest, &self.kinds);
            let [before, after, live] = [before, after, &live].map(|object| needs(key, object));
            self.needs
                .insert(key.clone(), Needs { again: &before - &after, still: &live - &(&after - &before) });
        }
        Ok(())
    }

    /// Kustomize and Helm prune the old ConfigMap once nothing names it. Without it, no pod would start.
    fn bring_back_what_is_needed(&mut self) -> Result<()> {
        let reverted = std::mem::take(&mut self.reply.items);
        for (holder, needs) in self.needs.clone() {
            for target in needs.again {
                if self.today.get(&target).is_some() || self.needs.contains_key(&target) {
                    continue;
                }
                if let Some(then) = self.history.object_at(&target, self.input.header.first.previous())? {
                    self.reply
                        .warnings
                        .push(format!("{holder} needs {target} back too, which has been deleted since"));
                    self.needs.insert(target.clone(), Needs::default());
                    self.undo_deletion(&target, &then)?;
                }
            }
        }
        self.reply.items.extend(reverted);
        Ok(())
    }

    fn warn_of_what_is_in_use(&mut self) {
        let deleted = BTreeSet::from_iter(self.reply.deletions.iter().map(|it| &it.object));
        let namespaces = BTreeSet::from_iter(deleted.iter().map(|key| key.namespace()));
        let may_use = |key: &Key| namespaces.contains("") || namespaces.contains(key.namespace());
        let staying =
            self.today.iter().filter(|(key, _)| key.kind() != POD && may_use(key) && !deleted.contains(key));
        let mut users = BTreeMap::<Key, Vec<&Key>>::new();
        for (key, object) in staying {
            let needed = self.needs.get(key).map_or_else(|| needs(key, object), |it| &it.again | &it.still);
            for target in needed.into_iter().filter(|target| deleted.contains(target)) {
                users.entry(target).or_default().push(key);
            }
        }
        let warn = |(target, users)| format!("{target} is still needed by {}", list(users, 3));
        self.reply.warnings.extend(users.into_iter().map(warn));
    }

    /// Notes the later edits of the fields that `is_contested` picks. Returns whether to go ahead.
    fn is_clear(&mut self, key: &Key, is_contested: impl Fn(&str) -> bool) -> Result<bool> {
        let mut edits = Vec::new();
        let later = self.input.header.last.next()..=Seq::MAX;
        for entry in self.history.find(Term::Object(key), later, Order::OldestFirst) {
            let entry = entry?;
            let seq = entry.record.seq;
            let transaction = self.history.complete(entry)?;
            let record = writes(&transaction).find(|record| record.seq == seq);
            let mut event = Event::of(self.history, &transaction, record, Detail::Edits)?;
            event.changes.retain_mut(|change| {
                change.fields.retain(|field| intent::is_intended(field) && is_contested(&field.path));
                !change.fields.is_empty() || change.action != Action::Updated
            });
            if !event.changes.is_empty() {
                edits.push(Event { omitted: 0, notes: Vec::new(), ..event });
            }
        }
        let is_clear = edits.is_empty();
        if !is_clear {
            self.reply.conflicts.push(Conflict { object: key.clone(), edits });
        }
        Ok(is_clear || self.force)
    }
}
