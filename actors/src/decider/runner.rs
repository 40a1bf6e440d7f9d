//! Turns journaled transactions into a decider's inputs, and its steps into writes.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::Timestamp;

use super::causes::Causes;
use super::hooks::{PlannedDecision, Uncertainty, UnknownSecret};
use super::{Change, Decider, Decision, Explanation, Input, Refused, Step, Subject, problem};
use crate::model::{Decided, Fact, Json, Key, Object, Objects, Seq, Transaction, Unreadable};
use crate::store::{Ledger, Write};

/// A decider together with the objects that it reads.
#[derive(Clone, Default)]
pub struct Runner<D> {
    pub decider: D,
    pub objects: Objects,
}

/// All that one decider made of one transaction, ready for the store.
#[derive(Clone, Default)]
pub struct Output {
    pub decisions: Vec<Decided>,
    pub warnings: Vec<String>,
    pub answer: Option<Result<Json, Refused>>,
    pub writes: Vec<Write>,
}

/// Why a decider cannot go on. Its state is then unusable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunnerError {
    #[error("it panicked at seq {cause}: {message}")]
    Panicked { cause: Seq, message: String },
    #[error("it panicked while it read its stored state: {0}")]
    PanickedRestoring(String),
    #[error("its stored memory is unreadable: {0}")]
    Memory(#[from] Unreadable),
}

/// Why a decider gives no answers at present.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("the decider `{actor}` is paused; `reckon admin resume {actor}` lets it catch up")]
    Paused { actor: &'static str },
    #[error("the decider `{actor}` has failed: {reason}")]
    Failed { actor: &'static str, reason: String },
}

impl Unavailable {
    pub(crate) fn failed(actor: &'static str, reason: &dyn Display) -> Self {
        Self::Failed { actor, reason: reason.to_string() }
    }
}

/// Runs a decider's code, and returns the message if it panics. Unwinding may leave the decider half
/// changed, which is why it is then retired.
pub(crate) fn contained<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(run)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message").to_owned()
    })
}

/// A [`Runner`] of any decider.
pub trait AnyRunner: Any + Send + Sync {
    fn run(&mut self, transaction: &Transaction) -> Result<Output, RunnerError>;

    /// Like [`Self::run`], but the output may lack its `writes`, and its decisions their causes.
    fn run_unpublished(&mut self, transaction: &Transaction) -> Result<Output, RunnerError> {
        self.run(transaction)
    }

    fn memory(&self) -> Json;
    fn fork(&self) -> Box<dyn AnyRunner>;
    fn explain(&self, subject: &Subject) -> Option<Explanation>;
    /// Also in view of objects that the decider does not read, such as a vendor's policies.
    fn explain_among(&self, all: &Objects, subject: &Subject) -> Option<Explanation>;
    fn explain_silence(&self, change: &Change) -> Vec<String>;
    fn picture(&self, about: &Key) -> Option<Json>;

    /// See [`Decider::timer`].
    fn timer(&self) -> Option<(Timestamp, Json)> {
        None
    }

    /// See [`Decider::may_be_affected_by`]. `all` also holds the objects that the decider does not read.
    fn may_be_affected_by(&self, _all: &Objects, _key: &Key, _object: &Object) -> Vec<Key> {
        Vec::new()
    }

    /// See [`Decider::uncertainty`].
    fn uncertainty(
        &self,
        _secrets: &[(&Key, UnknownSecret<'_>)],
        _decisions: &[PlannedDecision<'_>],
    ) -> Option<Uncertainty> {
        None
    }
}

impl dyn AnyRunner {
    pub fn of<D: Decider>(&self) -> Option<&Runner<D>> {
        (self as &dyn Any).downcast_ref()
    }
}

impl<D: Decider> Runner<D> {
    pub(super) fn restore(all: &Objects, memory: Option<(u32, &Json)>) -> Result<Self, Unreadable> {
        let memory = match memory {
            None => D::Memory::default(),
            Some((rules, memory)) if rules == D::RULES => memory.parse()?,
            Some((rules, memory)) => D::migrate(rules, memory)?,
        };
        let objects = all.of_kinds(D::reads).filtered(|key, _| D::reads_object(key));
        Ok(Self { decider: D::restore(&objects, memory), objects })
    }

    /// See [`Decider::restore_to_explain`].
    pub(super) fn restore_to_explain(ledger: &Ledger, subjects: &[Subject]) -> Option<Self> {
        let decider = D::restore_to_explain(ledger, subjects)?;
        Some(Self { decider, objects: ledger.objects().of_kinds(D::reads) })
    }

    /// Folds in the changes to the kinds that the decider reads, and nets them by key.
    pub(super) fn take_in(&mut self, transaction: &Transaction) -> Vec<Change> {
        let mut changes = BTreeMap::new();
        for fact in transaction.records.iter().map(|record| &record.fact) {
            let Some(key) = fact.key().filter(|key| D::reads_object(key)) else { continue };
            let before = self.objects.fold(fact);
            let change =
                changes.entry(key).or_insert_with(|| Change { key: key.clone(), before, after: None });
            change.after = fact.object().cloned();
        }
        changes.into_values().filter(|change| change.before.is_some() || change.after.is_some()).collect()
    }

    fn decide_contained(
        &mut self,
        transaction: &Transaction,
        is_published: bool,
    ) -> Result<Output, RunnerError> {
        let cause = transaction.header.last;
        let outcome = contained(|| self.decide(transaction, is_published))
            .map_err(|message| RunnerError::Panicked { cause, message })?;
        Ok(outcome?)
    }

    pub(super) fn decide(
        &mut self,
        transaction: &Transaction,
        is_published: bool,
    ) -> Result<Output, Unreadable> {
        let changes = self.take_in(transaction);
        let header = &transaction.header;
        let audited = transaction.records.iter().filter_map(|record| record.fact.audited());
        let audited = Vec::from_iter(audited.filter(|it| D::READS_AUDIT && D::reads(it.key.kind())));
        let input = Input {
            cause: header.last,
            time: header.time,
            source: &header.source,
            changes: &changes,
            audited: &audited,
            objects: &self.objects,
            is_published,
        };
        if !changes.is_empty() || !audited.is_empty() {
            let causes = if is_published { &changes[..] } else { &[] };
            return Ok(Output::of::<D>(self.decider.step(&input), causes));
        }
        for record in &transaction.records {
            match &record.fact {
                Fact::Command { actor, body } if actor == D::NAME => {
                    return Ok(judge(&mut self.decider, body, &input));
                }
                Fact::Upgraded(upgrade) if upgrade.actor == D::NAME => {
                    let memory = upgrade.memory.as_ref().map(|memory| (upgrade.rules, memory));
                    self.decider = Self::restore(&self.objects, memory)?.decider;
                    return Ok(Output::of::<D>(self.decider.reconsider(&input), &[]));
                }
                _ => {}
            }
        }
        Ok(Output::default())
    }
}

fn judge<D: Decider>(decider: &mut D, command: &Json, input: &Input<'_>) -> Output {
    let command = command.parse().map_err(|cause| Refused(format!("unreadable command: {cause}")));
    match command.and_then(|command| decider.command(command, input)) {
        Ok((answer, step)) => Output { answer: Some(Ok(Json::of(&answer))), ..Output::of::<D>(step, &[]) },
        Err(refused) => Output { answer: Some(Err(refused)), ..Output::default() },
    }
}

impl<D: Decider> AnyRunner for Runner<D> {
    fn run(&mut self, transaction: &Transaction) -> Result<Output, RunnerError> {
        self.decide_contained(transaction, true)
    }

    fn run_unpublished(&mut self, transaction: &Transaction) -> Result<Output, RunnerError> {
        self.decide_contained(transaction, false)
    }

    fn memory(&self) -> Json {
        Json::of(&self.decider.memory())
    }

    fn fork(&self) -> Box<dyn AnyRunner> {
        Box::new(self.clone())
    }

    fn explain(&self, subject: &Subject) -> Option<Explanation> {
        self.explain_among(&self.objects, subject)
    }

    fn explain_among(&self, all: &Objects, subject: &Subject) -> Option<Explanation> {
        self.decider.explain(all, subject)
    }

    fn explain_silence(&self, change: &Change) -> Vec<String> {
        self.decider.explain_silence(&self.objects, change)
    }

    fn picture(&self, about: &Key) -> Option<Json> {
        self.decider.picture(&self.objects, about).map(|picture| Json::of(&picture))
    }

    fn timer(&self) -> Option<(Timestamp, Json)> {
        self.decider.timer().map(|(time, command)| (time, Json::of(&command)))
    }

    fn may_be_affected_by(&self, all: &Objects, key: &Key, object: &Object) -> Vec<Key> {
        self.decider.may_be_affected_by(all, key, object)
    }

    fn uncertainty(
        &self,
        secrets: &[(&Key, UnknownSecret<'_>)],
        decisions: &[PlannedDecision<'_>],
    ) -> Option<Uncertainty> {
        self.decider.uncertainty(&self.objects, secrets, decisions)
    }
}

impl Output {
    fn of<D: Decider>(step: Step<D::Decision>, changes: &[Change]) -> Self {
        let Step { decisions, warnings, mut writes, problems } = step;
        for (topic, problems) in problems {
            writes.extend(problem::publish(D::NAME, &topic, problems));
        }
        let mut causes = Causes::among(changes);
        let decisions = decisions.iter().map(|decision| Decided {
            about: decision.about(),
            fields: causes.fields_of(decision),
            summary: decision.summary(),
            because: decision.because(),
        });
        Self { decisions: decisions.collect(), warnings, answer: None, writes }
    }

    pub fn is_empty(&self) -> bool {
        self.decisions.is_empty()
            && self.warnings.is_empty()
            && self.answer.is_none()
            && self.writes.is_empty()
    }
}

impl From<Output> for Vec<Write> {
    fn from(output: Output) -> Self {
        let decisions = output.decisions.into_iter().map(Fact::Decision);
        let warnings = output.warnings.into_iter().map(Fact::Warning);
        let answer = output.answer.map(|answer| Fact::Answer(answer.map_err(|refused| refused.0)));
        decisions.chain(warnings).chain(answer).map(Write::Note).chain(output.writes).collect()
    }
}
