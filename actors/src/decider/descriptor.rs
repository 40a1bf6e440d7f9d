//! A decider's description, apart from its type.

use serde_json::{Map, Value};

use super::runner::contained;
use super::{
    AnyRunner, Change, Churn, Decider, Diagnosis, Inquiry, Measure, ProblemStatus, Refused, Runner,
    RunnerError, Subject, Unmodelled,
};
use crate::model::{Fact, Json, Key, Kind, Object, Objects, Transaction};
use crate::store::{Ledger, Limits, Refusal};

type CheckLimits = fn(&Objects, &[&Key]) -> Result<(), (Key, Refused)>;
type Restore = fn(&Objects, Option<(u32, &Json)>) -> Result<Box<dyn AnyRunner>, RunnerError>;
type RestoreToExplain = fn(&Ledger, &[Subject]) -> Option<Box<dyn AnyRunner>>;

/// What the system needs to know in order to host a decider. The fields are those of [`Decider`].
#[derive(Clone, Copy)]
pub struct DeciderDescriptor {
    pub name: &'static str,
    pub rules: u32,
    pub same_decisions_since: u32,
    pub models: &'static str,
    pub definitions: &'static str,
    pub reads: &'static [Kind<'static>],
    pub reads_kind: fn(Kind<'_>) -> bool,
    pub reads_audit: bool,
    pub evidence: &'static [Kind<'static>],
    pub publishes: &'static [Kind<'static>],
    pub causal_order: &'static [&'static str],
    pub churn: &'static [Churn],
    pub label_selectors: &'static [(Kind<'static>, &'static str)],
    pub validated_groups: &'static [&'static str],
    pub unmodelled: Option<Unmodelled>,
    pub measures: &'static [Measure],
    pub retells_last_decision: bool,
    pub complete_feed: fn(&mut [&mut Json], &str, &Objects),
    pub diagnose: fn(&ProblemStatus, &Inquiry<'_>) -> Option<Diagnosis>,
    pub reads_object: fn(&Key) -> bool,
    pub overlooks: fn(&Change) -> bool,
    pub concerns: fn(&Key, Option<&Object>, &Map<String, Value>) -> bool,
    pub(crate) check_limits: CheckLimits,
    /// Takes the memory together with the version of the rules that stored it.
    pub(crate) restore: Restore,
    pub(crate) restore_to_explain: RestoreToExplain,
}

impl DeciderDescriptor {
    pub const fn of<D: Decider>() -> Self {
        Self {
            name: D::NAME,
            rules: D::RULES,
            same_decisions_since: D::SAME_DECISIONS_SINCE,
            models: D::MODELS,
            definitions: D::DEFINITIONS,
            reads: D::READS,
            reads_kind: D::reads,
            reads_audit: D::READS_AUDIT,
            evidence: D::EVIDENCE,
            publishes: D::PUBLISHES,
            causal_order: D::CAUSAL_ORDER,
            churn: D::CHURN,
            label_selectors: D::LABEL_SELECTORS,
            validated_groups: D::VALIDATED_GROUPS,
            unmodelled: D::UNMODELLED,
            measures: D::MEASURES,
            retells_last_decision: D::RETELLS_LAST_DECISION,
            complete_feed: D::complete_feed,
            diagnose: D::diagnose,
            reads_object: D::reads_object,
            overlooks: D::overlooks,
            concerns: D::concerns,
            check_limits: D::check_limits,
            restore: |objects, memory| {
                let restored = contained(|| Runner::<D>::restore(objects, memory));
                Ok(Box::new(restored.map_err(RunnerError::PanickedRestoring)??))
            },
            // A panic is reported by the longer way, which meets the same objects.
            restore_to_explain: |ledger, subjects| {
                Some(Box::new(contained(|| Runner::<D>::restore_to_explain(ledger, subjects)).ok()??))
            },
        }
    }

    /// Whether the decider has to see `transaction`.
    pub fn concerned_by(&self, transaction: &Transaction) -> bool {
        transaction.header.source.is_input()
            && transaction.records.iter().any(|record| match &record.fact {
                Fact::Command { actor, .. } => actor == self.name,
                Fact::Upgraded(upgrade) => upgrade.actor == self.name,
                Fact::Audited(request) => self.reads_audit && (self.reads_kind)(request.key.kind()),
                fact => fact.key().is_some_and(self.reads_object),
            })
    }
}

impl Limits for DeciderDescriptor {
    fn check(&self, objects: &Objects, keys: &[&Key]) -> Result<(), Refusal> {
        let read = Vec::from_iter(keys.iter().copied().filter(|key| self.reads.contains(&key.kind())));
        (self.check_limits)(objects, &read)
            .map_err(|(key, Refused(reason))| Refusal::OverLimit { key, reason })
    }
}
