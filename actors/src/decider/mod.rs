//! What a decider is, and the one way in which any of them is run.

mod causes;
mod dependency;
mod descriptor;
mod diagnosis;
mod hooks;
mod problem;
mod runner;
#[cfg(any(test, feature = "test-support"))]
mod sandbox;
mod step;
mod unordered;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use causes::MAX_CAUSES;
pub use dependency::{Dependency, entry_path};
pub use descriptor::DeciderDescriptor;
pub use diagnosis::{Diagnosis, Edit, Inquiry, Past, Suspect};
pub use hooks::{Churn, Measure, PlannedDecision, Uncertainty, UnknownSecret, Unmodelled, remove_field};
pub use problem::{Basis, Problem, ProblemStatus, replace as replace_problems};
pub(crate) use runner::contained;
pub use runner::{AnyRunner, Output, Runner, RunnerError, Unavailable};
#[cfg(any(test, feature = "test-support"))]
pub use sandbox::Sandbox;
pub use step::Step;
pub(crate) use unordered::{MultiMap, Unordered};

use crate::model::{Audited, Json, Key, Kind, Object, Objects, Seq, Source, Unreadable};
use crate::store::Ledger;

// Names of release 0.1.
#[doc(hidden)]
pub use self::DeciderDescriptor as Blueprint;

/// A controller's decisions as a pure function of the journal.
///
/// A decider reads no clock, no random numbers, no I/O and no other decider's output, and iterates
/// in a defined order. Live runs, recovery, replays and plans all go through these methods.
pub trait Decider: Clone + Default + Send + Sync + 'static {
    const NAME: &'static str;
    /// Raised by a release in which the same inputs lead to other decisions.
    const RULES: u32;
    /// The oldest [`Self::RULES`] that made the same decisions as today's, whatever else they published.
    /// A replay compares what was decided under any of those.
    const SAME_DECISIONS_SINCE: u32 = Self::RULES;
    /// The upstream project and version whose behaviour it predicts. Empty if it only reads what has happened.
    const MODELS: &'static str;
    /// CustomResourceDefinitions, as YAML, of the kinds that are served for it from the start.
    /// Those that it publishes carry the annotation `reckon.dev/read-only: "true"`.
    const DEFINITIONS: &'static str;
    /// The kinds that it needs, and that a mirror therefore records. See also [`Self::reads`].
    const READS: &'static [Kind<'static>];
    /// Whether it is also given the touches and refused writes of those kinds, in [`Input::audited`].
    const READS_AUDIT: bool = false;
    /// The kinds that it publishes, beside `Problem`.
    const PUBLISHES: &'static [Kind<'static>];
    /// The rules of those of its problems that can lead to each other, causes first.
    const CAUSAL_ORDER: &'static [&'static str] = &[];
    /// What a mirror leaves out of the objects, unless it is told to record them in full.
    const CHURN: &'static [Churn] = &[];
    /// For a kind of which it needs only some objects, the label selector with which a mirror lists it.
    const LABEL_SELECTORS: &'static [(Kind<'static>, &'static str)] = &[];
    /// The API groups whose invalid objects a feed rejects, as a cluster would. Those of other groups
    /// are stored, with a warning.
    const VALIDATED_GROUPS: &'static [&'static str] = &[];
    /// The objects that may matter although it does not read them. See also [`Self::may_be_affected_by`].
    const UNMODELLED: Option<Unmodelled> = None;
    /// The kinds without which it sees little, so that `problems` says when they are not recorded.
    const EVIDENCE: &'static [Kind<'static>] = &[];
    /// What `plan` counts of its decisions.
    const MEASURES: &'static [Measure] = &[];
    /// Whether a published answer only retells the last decision, and so may be about any other object.
    const RETELLS_LAST_DECISION: bool = false;

    type Decision: Decision;
    /// Journaled as JSON. [`NoCommand`] where there are none.
    type Command: Serialize + DeserializeOwned;
    type Answer: Serialize + DeserializeOwned;
    /// Its canonical state: the standing answers, and all that the objects do not tell. No cache or
    /// index belongs in it. It is stored in snapshots as JSON, and the digest covers it.
    type Memory: Serialize + DeserializeOwned + Default;
    /// The data behind the drawing of one answer.
    type Picture: Serialize;

    /// Whether it is given the changes of `kind`. Only such kinds are in its [`Objects`].
    fn reads(kind: Kind<'_>) -> bool {
        Self::READS.contains(&kind)
    }

    /// Narrows [`Self::reads`] by name, for a busy kind of which it needs only a few objects.
    fn reads_object(key: &Key) -> bool {
        Self::reads(key.kind())
    }

    /// Decides on one transaction, at a cost that follows the change and not the state.
    fn step(&mut self, input: &Input<'_>) -> Step<Self::Decision>;

    /// Judges a command. A refusal changes nothing.
    fn command(
        &mut self,
        command: Self::Command,
        input: &Input<'_>,
    ) -> Result<(Self::Answer, Step<Self::Decision>), Refused>;

    fn memory(&self) -> Self::Memory;

    /// The decider that has `memory` and has seen `objects`. It decides nothing.
    fn restore(objects: &Objects, memory: Self::Memory) -> Self;

    /// Reads the memory that an older version of the rules stored.
    fn migrate(_from_rules: u32, memory: &Json) -> Result<Self::Memory, Unreadable> {
        memory.parse()
    }

    /// After a change of rules: corrects each remembered answer that no longer holds, and publishes
    /// everything anew. Nothing that already happened is repeated.
    fn reconsider(&mut self, input: &Input<'_>) -> Step<Self::Decision>;

    /// Refuses, before it is journaled, the first of the writes to `keys` that leaves `objects` over a
    /// stated limit.
    fn check_limits(_objects: &Objects, _keys: &[&Key]) -> Result<(), (Key, Refused)> {
        Ok(())
    }

    /// Fills in what the manifests of a feed leave out, before they are admitted. `namespace` is that
    /// of a manifest which gives none.
    fn complete_feed(_manifests: &mut [&mut Json], _namespace: &str, _stored: &Objects) {}

    /// The objects that may be affected by `object`, a version of `key` that it does not model.
    fn may_be_affected_by(&self, _objects: &Objects, _key: &Key, _object: &Object) -> Vec<Key> {
        Vec::new()
    }

    /// Which of its answers after a plan depend on `secrets`. With `None`, the plan finds that out by
    /// trying other values for them.
    fn uncertainty(
        &self,
        _objects: &Objects,
        _secrets: &[(&Key, UnknownSecret<'_>)],
        _decisions: &[PlannedDecision<'_>],
    ) -> Option<Uncertainty> {
        None
    }

    /// A command that the daemon is to journal at that time, since a decider learns the time only from its inputs.
    fn timer(&self) -> Option<(Timestamp, Self::Command)> {
        None
    }

    /// The changes that caused one of its problems. With `None` they are found from its `depends_on`.
    fn diagnose(_problem: &ProblemStatus, _inquiry: &Inquiry<'_>) -> Option<Diagnosis> {
        None
    }

    /// What `subject` means to this decider, if anything.
    fn explain(&self, objects: &Objects, subject: &Subject) -> Option<Explanation>;

    /// A decider that explains `subjects`, and their edits, as one would that had followed history up to
    /// `ledger`. Following takes far longer, and `None` says that there is no other way.
    fn restore_to_explain(_ledger: &Ledger, _subjects: &[Subject]) -> Option<Self> {
        None
    }

    /// Whether a decision about one of the answers that [`Self::explain`] gives for `subject` is about
    /// `subject` too. Many objects can share one answer, as all of a Gateway's routes do.
    fn concerns(_subject: &Key, _stored: Option<&Object>, _decision: &Map<String, Value>) -> bool {
        true
    }

    /// Why an edit that led to no decision did not, in sentences; none if it is no concern of this decider.
    fn explain_silence(&self, objects: &Objects, change: &Change) -> Vec<String>;

    /// Whether the edit leaves all that it reads of the object as it was, so that it decides nothing in any state.
    fn overlooks(_change: &Change) -> bool {
        false
    }

    /// The picture around `about`, a key of a kind that it publishes.
    fn picture(&self, objects: &Objects, about: &Key) -> Option<Self::Picture>;
}

/// A decision as data. It serialises as an object with a `type`, and is put into words last.
pub trait Decision: Serialize {
    /// The published object that holds the standing answer.
    fn about(&self) -> Key;

    /// One short line, such as `https://a.example moves from shard 0 to 2`.
    fn summary(&self) -> String;

    /// The reasons, as sentences in the user's terms. Never empty.
    fn because(&self) -> Vec<String>;

    /// What it follows from, the most telling first. As much of this as the transaction changed is
    /// recorded with it, as `causedBy`.
    fn depends_on(&self) -> Vec<Dependency> {
        Vec::new()
    }
}

/// One input transaction, as far as a decider reads it.
pub struct Input<'a> {
    pub cause: Seq,
    pub time: Timestamp,
    /// Who sent it, and through what.
    pub source: &'a Source,
    /// The net change of each object, in key order.
    pub changes: &'a [Change],
    /// What an audit log told of those kinds without changing an object. See [`Decider::READS_AUDIT`].
    pub audited: &'a [&'a Audited],
    /// The objects after all the changes.
    pub objects: &'a Objects,
    /// False in a replay, and where the output is journaled already. The step may then leave out what it
    /// would publish, if that changes neither its decisions nor its state.
    pub is_published: bool,
}

/// An object deleted and created anew in one transaction has both sides, with different uids.
#[derive(Clone, Debug)]
pub struct Change {
    pub key: Key,
    pub before: Option<Object>,
    pub after: Option<Object>,
}

/// The reason for which a decider turns something down, for the user to read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

/// The command of a decider that takes none.
#[derive(Serialize, Deserialize)]
pub enum NoCommand {}

/// What somebody asks about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// A stored object, or one that might be.
    Object(Key),
    /// Something known by a name that is no object's: `cluster/prod-eu`, `unit/db/0`.
    Named { noun: String, namespace: Option<String>, name: String },
}

impl Subject {
    pub fn key(&self) -> Option<&Key> {
        if let Self::Object(key) = self { Some(key) } else { None }
    }
}

/// What a decider has to say about one object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Explanation {
    /// The published objects that hold the answers which concern the subject.
    pub answers: Vec<Key>,
    /// How the subject leads to those answers, or why it leads to none.
    pub notes: Vec<String>,
    /// The problems of other objects that stand in its way too, the lead cause first.
    pub blockers: Vec<Problem>,
    /// Objects that the rule does not read although they may matter, such as a vendor's policies.
    pub unmodelled: Vec<Key>,
}
