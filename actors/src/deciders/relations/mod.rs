//! The relation resolver: which hook does each unit run next? It follows Juju.
//!
//! A change puts what it touches on the agenda of a [`Turn`], which reconciles applications and
//! relations with their objects, moves units in and out of scopes, and then asks the `resolver` for
//! the hooks of the units that were woken. Each unit keeps only a `backlog` of what it has yet to
//! hear, so a step costs what its hooks cost.

mod backlog;
mod command;
mod decision;
mod error;
mod explain;
mod hook;
mod kinds;
mod life;
mod limits;
mod model;
mod names;
mod numbers;
mod overview;
mod reconcile;
mod relation;
mod requests;
mod resolver;
mod secrets;
mod spec;
#[cfg(test)]
mod tests;
mod turn;
mod unit_state;

use imbl::OrdMap;
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

pub use command::{Action, Command, Effects, Report};
pub use decision::{UnitDecision, UnitEvent};
pub use hook::{ActionName, Hook, HookKind};
pub use kinds::{CHARM_APPLICATION, RELATION, UNIT_STATE};
pub use life::Life;
pub use model::{Ports, Status};
pub use names::{
    End, Name, Owner, RelationId, SecretId, Ticket, UnitName, is_application_name, is_endpoint_name,
};
pub use overview::{
    ApplicationOverview, BagOverview, HookContext, Overview, Picture, RelationContext, RelationOverview,
};
pub use relation::BagWrites;
pub use requests::{ActionOutcome, ActionRun};
pub use secrets::{Author, Content, Reader, Secret, SecretChange, SecretDetails};
pub use spec::{
    ApplicationSpec, Config, Endpoint, Hooks, JUJU_INFO, ObservedUnit, RelationSpec, Role, Scope,
};
pub use unit_state::{Phase, UnitStatus};

use self::model::Model;
use self::turn::Turn;
use crate::decider::{Change, Decider, Explanation, Input, Refused, Step, Subject};
use crate::model::{Key, Kind, Object, Objects};
use crate::store::Ledger;

/// Every model, by its namespace. One is kept even when empty, since its ids are never reused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Relations {
    models: OrdMap<Name, Model>,
}

impl Relations {
    /// The models that have applications.
    pub fn models(&self) -> Vec<&str> {
        self.models
            .iter()
            .filter(|(_, model)| !model.applications.is_empty())
            .map(|(name, _)| &**name)
            .collect()
    }

    pub fn overview(&self, model: &str, with_values: bool) -> Overview {
        self.models.get(model).map(|model| model.overview(with_values)).unwrap_or_default()
    }

    pub fn application(&self, model: &str, name: &str) -> Option<ApplicationOverview> {
        self.models.get(model)?.application_overview(name)
    }

    /// None if no hook stands for `unit`.
    pub fn hook_context(&self, model: &str, unit: &UnitName) -> Option<HookContext> {
        self.models.get(model)?.hook_context(unit)
    }

    /// None if the unit is gone, or has had many actions since.
    pub fn action(&self, model: &str, unit: &UnitName, id: Uuid) -> Option<&ActionRun> {
        self.models.get(model)?.action(unit, id)
    }

    fn turn<'a>(
        &'a mut self,
        model: &str,
        objects: &'a Objects,
        step: &'a mut Step<UnitDecision>,
    ) -> Turn<'a> {
        Turn::new(model.into(), self.models.entry(model.into()).or_default(), objects, step)
    }
}

impl Decider for Relations {
    const NAME: &'static str = "relations";
    const RULES: u32 = 3;
    const SAME_DECISIONS_SINCE: u32 = 1;
    const MODELS: &'static str = "Juju 3.6";
    const DEFINITIONS: &'static str = include_str!("definitions.yaml");
    const READS: &'static [Kind<'static>] = &[CHARM_APPLICATION, RELATION];
    const PUBLISHES: &'static [Kind<'static>] = &[UNIT_STATE];

    type Decision = UnitDecision;
    type Command = Command;
    type Answer = ();
    type Memory = Self;
    type Picture = Picture;

    fn step(&mut self, input: &Input<'_>) -> Step<UnitDecision> {
        let mut step = Step::default();
        let by_model = input.changes.iter().sorted_by_key(|change| change.key.namespace());
        for (model, changes) in &by_model.chunk_by(|change| change.key.namespace()) {
            let mut turn = self.turn(model, input.objects, &mut step);
            changes.for_each(|change| turn.notice(change));
            turn.settle();
        }
        step
    }

    fn command(&mut self, command: Command, input: &Input<'_>) -> Result<((), Step<UnitDecision>), Refused> {
        if !self.models.contains_key(&command.model) {
            return Err(Refused(format!("there is no model {:?}", command.model)));
        }
        let mut step = Step::default();
        let mut turn = self.turn(&command.model, input.objects, &mut step);
        turn.judge(command.action, input.time)?;
        turn.settle();
        Ok(((), step))
    }

    fn timer(&self) -> Option<(Timestamp, Command)> {
        let expiries = self.models.iter().filter_map(|(name, model)| Some((model.next_expiry()?, name)));
        let ((time, secret), model) = expiries.min()?;
        Some((
            time,
            Command { model: model.clone(), action: Action::ExpireSecret { secret: secret.clone() } },
        ))
    }

    fn memory(&self) -> Self {
        self.clone()
    }

    fn restore(objects: &Objects, mut memory: Self) -> Self {
        for name in memory.models.keys().cloned().collect_vec() {
            let model = &mut memory.models[&name];
            model.reindex();
            for (key, object) in objects.within(RELATION.in_namespace(&name)) {
                model.index_mentions(&key.name().into(), None, Some(object));
            }
        }
        memory
    }

    fn reconsider(&mut self, input: &Input<'_>) -> Step<UnitDecision> {
        let mut step = Step::default();
        let stored = input.objects.iter().map(|(key, _)| Name::from(key.namespace()));
        for name in stored.chain(self.models.keys().cloned()).sorted().dedup().collect_vec() {
            let mut turn = self.turn(&name, input.objects, &mut step);
            for (key, object) in
                Self::READS.iter().flat_map(|kind| input.objects.within(kind.in_namespace(&name)))
            {
                turn.notice(&Change { key: key.clone(), before: None, after: Some(object.clone()) });
            }
            turn.model.faults.clear();
            for (name, unit) in &turn.model.units.clone() {
                turn.agenda.troubled.extend(unit.task.is_some().then(|| name.clone()));
                turn.mark_dirty(name.clone());
            }
            turn.settle();
        }
        step
    }

    fn check_limits(objects: &Objects, keys: &[&Key]) -> Result<(), (Key, Refused)> {
        limits::check(objects, keys)
    }

    fn explain(&self, _: &Objects, subject: &Subject) -> Option<Explanation> {
        match subject {
            Subject::Object(key) => self.models.get(key.namespace())?.explain(key),
            Subject::Named { noun, namespace, name } if matches!(noun.as_str(), "unit" | "units") => {
                let unit = name.parse().ok()?;
                let wanted = |model: &str| namespace.as_deref().is_none_or(|given| given == model);
                let mut models = self.models.iter().filter(|(model, _)| wanted(model));
                models.find_map(|(name, model)| model.explain_unit(name, &unit))
            }
            Subject::Named { .. } => None,
        }
    }

    fn restore_to_explain(_: &Ledger, subjects: &[Subject]) -> Option<Self> {
        let is_foreign = |key: &Key| !Self::reads(key.kind()) && !Self::PUBLISHES.contains(&key.kind());
        subjects.iter().all(|subject| subject.key().is_some_and(is_foreign)).then(Self::default)
    }

    fn concerns(subject: &Key, _: Option<&Object>, decision: &Map<String, Value>) -> bool {
        subject.kind() != RELATION || decision.get("relation").is_some_and(|name| name == subject.name())
    }

    fn explain_silence(&self, _: &Objects, change: &Change) -> Vec<String> {
        let model =
            self.models.get(change.key.namespace()).filter(|_| Self::READS.contains(&change.key.kind()));
        model.map(|model| model.explain_silence(change)).unwrap_or_default()
    }

    fn picture(&self, _: &Objects, about: &Key) -> Option<Picture> {
        let model = self.models.get(about.namespace())?;
        Some(model.picture(about.namespace(), UnitName::from_hyphenated(about.name())))
    }
}
