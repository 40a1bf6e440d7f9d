//! What is broken among workloads and all that they depend on, and which change broke it.
//!
//! A step brings the `index` and the `memory` up to date, and has the `rules` look at each object that the
//! changes concern. A symptom that lasts becomes a problem. Its `causes` are looked up in history only when
//! somebody asks. `docs/workloads.md` has the rules.

mod api;
mod causes;
mod decision;
mod explain;
mod index;
mod intake;
mod kinds;
mod memory;
mod picture;
mod report;
mod review;
mod rules;
mod symptom;
#[cfg(test)]
mod tests;
mod triggers;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::decision::HealthChanged;
pub use self::memory::Memory;
pub use self::picture::{Outline, Readiness};

use self::api::{Body, Resource};
use self::index::Index;
use self::review::Pace;
use self::triggers::Schedule;
use crate::decider::{
    Change, Decider, Diagnosis, Explanation, Input, Inquiry, ProblemStatus, Refused, Step, Subject,
};
use crate::model::kinds::{MIRROR, OWN_GROUP};
use crate::model::{Key, Kind, Object, Objects};
use crate::store::Ledger;

/// The decider.
#[derive(Clone, Default)]
pub struct Workloads {
    index: Index,
    schedule: Schedule,
    memory: Memory,
}

/// What the daemon sends it.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Command {
    /// Says that time has passed in which nothing changed.
    Tick,
}

/// The objects without which `object` does not work, such as the ConfigMaps of a Deployment.
pub fn needs(key: &Key, object: &Object) -> BTreeSet<Key> {
    let resource = Resource::read(key, object);
    resource.references().into_iter().filter(|it| !it.optional).map(|it| it.target.clone()).collect()
}

impl Workloads {
    /// Looks at `subjects`, and at those whose time has come.
    fn review_all(
        &mut self,
        mut subjects: BTreeSet<Key>,
        input: &Input<'_>,
        pace: Pace,
    ) -> Step<HealthChanged> {
        let mut step = Step::default();
        subjects.extend(self.schedule.due(self.memory.clock.now).cloned());
        for subject in &subjects {
            self.review(subject, input.objects, pace, &mut step);
        }
        step
    }

    /// Every object that a rule may have something to say of.
    fn subjects(&self, objects: &Objects) -> BTreeSet<Key> {
        let mut subjects: BTreeSet<Key> = self.memory.episodes.keys().cloned().collect();
        for (key, _) in objects.iter() {
            self.index.get(key).into_iter().for_each(|it| self.add_own_subjects(key, it, &mut subjects));
        }
        subjects
    }
}

impl Decider for Workloads {
    const NAME: &'static str = "workloads";
    const RULES: u32 = 1;
    const MODELS: &'static str = "";
    const DEFINITIONS: &'static str = "";
    const READS: &'static [Kind<'static>] = kinds::READ;
    const READS_AUDIT: bool = true;
    const EVIDENCE: &'static [Kind<'static>] = kinds::EVIDENCE;
    const PUBLISHES: &'static [Kind<'static>] = &[];
    const CAUSAL_ORDER: &'static [&'static str] = symptom::RULES;

    type Decision = HealthChanged;
    type Command = Command;
    type Answer = ();
    type Memory = Memory;
    type Picture = ();

    fn reads(kind: Kind<'_>) -> bool {
        kind == MIRROR || kind.group != OWN_GROUP && !kinds::is_ignored(kind)
    }

    fn step(&mut self, input: &Input<'_>) -> Step<HealthChanged> {
        let subjects = self.take_in(input);
        self.review_all(subjects, input, Pace::of(input.source))
    }

    fn command(
        &mut self,
        Command::Tick: Command,
        input: &Input<'_>,
    ) -> Result<((), Step<HealthChanged>), Refused> {
        self.memory.clock.now = self.memory.clock.now.max(input.time);
        Ok(((), self.review_all(BTreeSet::new(), input, Pace::Live)))
    }

    fn timer(&self) -> Option<(Timestamp, Command)> {
        let mirror = self.index.get(&MIRROR.key("", "default")).map(|it| &it.body);
        let is_cut_off = matches!(mirror, Some(Body::Mirror(mirror)) if !mirror.is_watching());
        let time = self.schedule.next_timer().filter(|_| self.memory.clock.is_live && !is_cut_off)?;
        Some((time, Command::Tick))
    }

    fn memory(&self) -> Memory {
        self.memory.clone()
    }

    fn restore(objects: &Objects, memory: Memory) -> Self {
        let mut restored = Self { memory, ..Self::default() };
        for (key, object) in objects.iter() {
            restored.index.set(key, Some(Arc::new(Resource::read(key, object))));
        }
        for subject in restored.subjects(objects) {
            let triggers = restored.assess(&subject, objects, Pace::Live).triggers;
            restored.schedule.set(&subject, triggers);
        }
        restored
    }

    fn reconsider(&mut self, input: &Input<'_>) -> Step<HealthChanged> {
        let subjects = self.subjects(input.objects);
        let stored = input.objects.iter().filter_map(|(key, _)| self.index.get(key));
        let reported = stored.filter_map(Resource::last_report).max().unwrap_or_default();
        self.memory.clock.now = self.memory.clock.now.max(reported.min(input.time));
        self.review_all(subjects, input, Pace::Dump)
    }

    fn diagnose(problem: &ProblemStatus, inquiry: &Inquiry<'_>) -> Option<Diagnosis> {
        causes::diagnose(problem, inquiry)
    }

    fn explain(&self, _: &Objects, subject: &Subject) -> Option<Explanation> {
        let Subject::Object(key) = subject else { return None };
        let notes = explain::notes(self, key);
        (!notes.is_empty()).then(|| Explanation { notes, ..Explanation::default() })
    }

    fn restore_to_explain(ledger: &Ledger, subjects: &[Subject]) -> Option<Self> {
        let objects = ledger.objects();
        let keys = Vec::from_iter(subjects.iter().filter_map(Subject::key));
        Some(Self::restore(&explain::relevant(&keys, objects), explain::memory_of_problems(objects)))
    }

    fn explain_silence(&self, _: &Objects, _: &Change) -> Vec<String> {
        Vec::new()
    }

    fn picture(&self, _: &Objects, _: &Key) -> Option<()> {
        None
    }
}
