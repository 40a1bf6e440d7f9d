//! Which Gateways must reload, how, and why; and in [`traffic`], what they then do.
//!
//! A Gateway's *view* is all that it reaches along references, and their ready endpoints. It is
//! affected by a transaction that leaves its view other than it was. `docs/gateways.md` has the rule.

mod chain;
mod content;
mod decision;
mod dependencies;
mod endpoints;
mod explain;
mod graph;
mod impact;
mod index;
pub mod kinds;
mod link;
mod listener;
mod manifest;
mod node;
mod picture;
mod problems;
mod relevant;
mod service;
mod state;
#[cfg(test)]
mod tests;
pub mod traffic;
pub mod vendor;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use decision::{ChangeType, GatewayChanged};
pub use picture::Picture;
pub use state::{Memory, Pending};

use self::chain::Chain;
use self::decision::{Finding, Removal, What};
use self::graph::Graph;
use self::impact::{ChangedNode, Comparison};
use self::kinds::{ENDPOINT_SLICE, GATEWAY, GATEWAY_STATE, WITH_STATUS};
use self::traffic::{Tables, Update};
use crate::decider::{Change, Decider, Explanation, Input, Measure, Refused, Step, Subject, Unmodelled};
use crate::model::kinds::{CONFIG_MAP, GATEWAY_GROUP, REJECTION, SECRET};
use crate::model::{Key, Kind, Object, Objects};
use crate::store::{Ledger, Rejection};

/// The decider that says which Gateways must reload.
#[derive(Clone, Default)]
pub struct Gateways {
    graph: Graph,
    tables: Tables,
    memory: Memory,
}

/// What a data plane can ask of the `gateways` decider.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Command {
    /// Returns and clears what is pending.
    Take,
    /// Tells the time, by which a certificate may have expired.
    Tick,
}

/// The pending changes that a [`Command::Take`] has cleared.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Taken {
    /// Sorted by Gateway.
    pub changes: Vec<Pending>,
}

fn state_key(gateway: &Key) -> Key {
    GATEWAY_STATE.key(gateway.namespace(), gateway.name())
}

/// The Gateway that `key` stands for, if it is one or its `GatewayState`.
fn gateway_key(key: &Key) -> Option<Key> {
    matches!(key.kind(), GATEWAY | GATEWAY_STATE).then(|| GATEWAY.key(key.namespace(), key.name()))
}

fn rejection(objects: &Objects, key: &Key) -> Option<Rejection> {
    Rejection::of(objects.get(&Rejection::key(key))?).ok()
}

impl Gateways {
    /// Brings one object up to date in the graph. Returns its two nodes, if they differ.
    fn absorb<'a>(&mut self, change: &'a Change, step: &mut Step<GatewayChanged>) -> Option<ChangedNode<'a>> {
        let Change { key, before, after } = change;
        let stored = self.graph.node(key);
        let node = match after.as_ref().map(|object| manifest::read(key, object)).transpose() {
            Err(cause) => {
                let problem = problems::of_unreadable(key, &cause);
                step.warn(&problem.message);
                step.publish_problems(reading_topic(key), vec![problem]);
                None
            }
            Ok(node) => {
                if before.is_some() && stored.is_none() {
                    step.publish_problems(reading_topic(key), Vec::new());
                }
                node
            }
        };
        (stored != node.as_ref()).then(|| {
            let new = node.map(Arc::new);
            ChangedNode { key, old: self.graph.set(key, new.clone()), new }
        })
    }

    /// Publishes the problems that a transaction may have changed, once the graph has taken it in.
    fn review(
        &mut self,
        input: &Input<'_>,
        before: &Graph,
        slices: &[ChangedNode<'_>],
        step: &mut Step<GatewayChanged>,
    ) {
        let Input { changes, objects, time, .. } = *input;
        let stale =
            self.tables.update(&Update { changes, slices, before, after: &self.graph, objects, time });
        if input.is_published {
            let traffic = self.traffic(objects);
            for key in traffic.with_rivals(stale) {
                step.publish_problems(key.as_str(), traffic.problems(&key, time));
            }
        }
    }
}

/// The objects that are nodes of the graph, if they can be read.
fn modelled(objects: &Objects) -> impl Iterator<Item = (&Key, &Object)> {
    kinds::READ.iter().filter(|&&kind| kind != REJECTION).flat_map(|&kind| objects.of_kind(kind))
}

fn reading_topic(key: &Key) -> String {
    format!("reading {}", key.as_str())
}

fn report_rejection(key: &Key, stored: Option<&Object>, step: &mut Step<GatewayChanged>) {
    let rejection = stored.and_then(|stored| Rejection::of(stored).ok());
    step.publish_problems(key.as_str(), rejection.map(problems::of_rejection).into_iter().collect());
}

impl Decider for Gateways {
    const NAME: &'static str = "gateways";
    const RULES: u32 = 2;
    const SAME_DECISIONS_SINCE: u32 = 1;
    const MODELS: &'static str = "Gateway API v1.6.1";
    const DEFINITIONS: &'static str = include_str!("definitions.yaml");
    const READS: &'static [Kind<'static>] = kinds::READ;
    const PUBLISHES: &'static [Kind<'static>] = &[GATEWAY_STATE];
    const CAUSAL_ORDER: &'static [&'static str] = traffic::RULES;
    const VALIDATED_GROUPS: &'static [&'static str] = &[GATEWAY_GROUP];
    const UNMODELLED: Option<Unmodelled> =
        Some(Unmodelled { named_by: vendor::named_by, is_defined_by: vendor::defines_policy });
    const MEASURES: &'static [Measure] = &[decision::RELOADS];
    const RETELLS_LAST_DECISION: bool = true;

    type Decision = GatewayChanged;
    type Command = Command;
    type Answer = Taken;
    type Memory = Memory;
    type Picture = Picture;

    /// Of a vendor's objects, all that counts is whether they exist.
    fn reads(kind: Kind<'_>) -> bool {
        Self::READS.contains(&kind) || vendor::may_be_named(kind)
    }

    fn step(&mut self, input: &Input<'_>) -> Step<GatewayChanged> {
        let mut step = Step::default();
        let mut slices = Vec::new();
        let mut others = Vec::new();
        let is_alone = input.changes.len() == 1;
        for change in input.changes.iter().filter(|change| !content::is_cosmetic(change)) {
            match change.key.kind() {
                REJECTION => report_rejection(&change.key, change.after.as_ref(), &mut step),
                ENDPOINT_SLICE => slices.extend(self.absorb(change, &mut step)),
                // These refer to nothing, and most have nothing to do with any Gateway.
                CONFIG_MAP | SECRET if is_alone && self.graph.references_to(&change.key).next().is_none() => {
                    self.absorb(change, &mut step);
                }
                kind if Self::READS.contains(&kind) => others.push(change),
                _ => {}
            }
        }
        // What was taken in above changes most often and makes no link, so it need not pay for this copy.
        let before = self.graph.clone();
        let reshaped = others.iter().filter_map(|change| Some(self.absorb(change, &mut step)?.key));
        let reshaped: Vec<&Key> = reshaped.collect();

        let findings = Comparison::new(&before, &self.graph, input.objects).run(&others, &reshaped, &slices);
        for finding in findings.into_values() {
            self.memory.record(finding, input, &mut step);
        }
        self.review(input, &before, &slices, &mut step);
        step
    }

    fn command(
        &mut self,
        command: Command,
        input: &Input<'_>,
    ) -> Result<(Taken, Step<GatewayChanged>), Refused> {
        let mut step = Step::default();
        let changes = match command {
            Command::Take => self.memory.take(&mut step),
            Command::Tick => Vec::new(),
        };
        self.review(input, &self.graph.clone(), &[], &mut step);
        Ok((Taken { changes }, step))
    }

    fn timer(&self) -> Option<(Timestamp, Command)> {
        self.tables.next_deadline(&self.graph).map(|time| (time, Command::Tick))
    }

    fn memory(&self) -> Memory {
        self.memory.clone()
    }

    fn restore(objects: &Objects, memory: Memory) -> Self {
        let mut graph = Graph::default();
        for (key, object) in modelled(objects) {
            graph.set(key, manifest::read(key, object).ok().map(Arc::new));
        }
        Self { tables: Tables::of(&graph, objects), graph, memory }
    }

    fn reconsider(&mut self, input: &Input<'_>) -> Step<GatewayChanged> {
        let mut step = Step::default();
        self.review(input, &self.graph.clone(), &[], &mut step);
        for (key, object) in input.objects.of_kind(REJECTION) {
            report_rejection(key, Some(object), &mut step);
        }
        for (key, object) in modelled(input.objects) {
            let unreadable =
                manifest::read(key, object).err().map(|cause| problems::of_unreadable(key, &cause));
            step.publish_problems(reading_topic(key), unreadable.into_iter().collect());
            if WITH_STATUS.contains(&key.kind()) {
                step.publish_problems(key.as_str(), self.traffic(input.objects).problems(key, input.time));
            }
        }

        let stored = input.objects.of_kind(GATEWAY).map(|(key, _)| key);
        let gateways: BTreeSet<Key> = stored.chain(self.memory.gateways()).cloned().collect();
        for gateway in gateways {
            let what = match (self.memory.last_change(&gateway), self.graph.contains(&gateway)) {
                (None, true) => What::Created,
                (Some(_), false) => What::Removed(Removal::Unreadable),
                _ => {
                    self.memory.publish(&gateway, &mut step);
                    continue;
                }
            };
            self.memory.record(Finding { path: Chain::of(&gateway), through: None, what }, input, &mut step);
        }
        step
    }

    fn may_be_affected_by(&self, objects: &Objects, key: &Key, object: &Object) -> Vec<Key> {
        self.may_reload_for(objects, key, object)
    }

    fn explain(&self, objects: &Objects, subject: &Subject) -> Option<Explanation> {
        let Subject::Object(key) = subject else { return None };
        explain::subject(self.traffic(objects), &gateway_key(key).unwrap_or_else(|| key.clone()))
    }

    fn restore_to_explain(ledger: &Ledger, subjects: &[Subject]) -> Option<Self> {
        let keys = Vec::from_iter(subjects.iter().filter_map(Subject::key));
        let objects = relevant::to(&keys, &ledger.objects().of_kinds(Self::reads));
        let mut restored = Self::restore(&objects, Memory::default());
        restored.tables.pass_time(ledger.time());
        Some(restored)
    }

    fn concerns(subject: &Key, _: Option<&Object>, decision: &Map<String, Value>) -> bool {
        let chain = decision.get("chain").and_then(Value::as_array);
        gateway_key(subject).is_some()
            || chain.is_some_and(|chain| chain.contains(&subject.to_string().into()))
    }

    fn explain_silence(&self, objects: &Objects, change: &Change) -> Vec<String> {
        explain::silence(self.traffic(objects), change)
    }

    fn overlooks(change: &Change) -> bool {
        let node = |side: &Option<Object>| manifest::read(&change.key, side.as_ref()?).ok();
        content::is_cosmetic(change)
            || change.key.kind() == ENDPOINT_SLICE && node(&change.before) == node(&change.after)
    }

    fn picture(&self, objects: &Objects, about: &Key) -> Option<Picture> {
        let gateway = gateway_key(about)?;
        Some(Picture::of(&self.graph, objects, self.memory.last_change(&gateway)?))
    }
}
