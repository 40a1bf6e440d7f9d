//! Which of Argo CD's controller replicas owns which cluster.
//!
//! The [`Fleet`] is an index of the objects, kept up to date change by change. [`Shards`] compares it
//! with the standing answers, and turns the difference into decisions, publications and problems.
//! That table is what a fresh start gives. [`Replicas`] follows what the running replicas make of it.

mod applications;
mod balanced;
mod cause;
mod churn;
mod cluster;
mod controller;
mod decision;
mod explain;
mod fleet;
mod installation;
mod ownership;
mod pod;
mod problems;
mod replicas;
mod report;
mod ring;
mod settings;
mod stale;
mod status;
mod table;
#[cfg(test)]
mod tests;
mod unknown;
mod watched;
mod what_if;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use imbl::OrdMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use decision::{Move, ShardAssigned, ShardDecision, ShardUnknown};
pub use report::{ClusterReport, Picture, Report, ShardReport};
pub use settings::{Algorithm, MAX_REPLICAS};
pub use unknown::{Uncertain, Unknown};
pub use what_if::{Comparison, Forecast, PinPatch, PinPlan, WhatIf};

use self::applications::{Applications, Destination};
pub use self::cluster::published_key;
use self::cluster::{IN_CLUSTER, Server};
use self::controller::Controller;
use self::fleet::{Delta, Fleet};
use self::ownership::Ownership;
use self::problems::Topic;
use self::replicas::Replicas;
use crate::decider::{
    Change, Churn, Decider, Explanation, Input, Measure, PlannedDecision, ProblemStatus, Refused, Step,
    Subject, Uncertainty, UnknownSecret,
};
use crate::model::kinds::{CONFIG_MAP, OWN_GROUP, POD, SECRET};
use crate::model::{Key, Kind, Object, Objects, without_credentials};
use crate::store::Ledger;

pub const APPLICATION: Kind<'static> = Kind::new("argoproj.io", "Application");
pub const CLUSTER_SHARD: Kind<'static> = Kind::new(OWN_GROUP, "ClusterShard");
pub const SHARD_POLICY: Kind<'static> = Kind::new(OWN_GROUP, "ShardPolicy");
const DEPLOYMENT: Kind<'static> = Kind::new("apps", "Deployment");
const STATEFUL_SET: Kind<'static> = Kind::new("apps", "StatefulSet");

/// An entry of the table. A pin can make it negative, and then no replica has that number.
pub type Shard = i64;

/// The decider that predicts Argo CD's sharding.
#[derive(Clone)]
pub struct Shards {
    fleet: Fleet,
    standing: OrdMap<Server, Shard>,
    last_moves: Arc<[Move]>,
    replicas: Replicas,
    /// What is published already, so that only a difference is written.
    raised: OrdMap<Topic, Vec<ProblemStatus>>,
}

/// What a snapshot keeps of the decider: each cluster's shard, the last moves, and what the replicas have heard.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    shards: BTreeMap<Server, Shard>,
    last_moves: Arc<[Move]>,
    #[serde(default, skip_serializing_if = "Replicas::is_empty")]
    replicas: Replicas,
    /// The time against which `reconciledAt` is judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    now: Option<Timestamp>,
}

/// Journaled by the daemon.
#[derive(Serialize, Deserialize)]
pub enum Command {
    /// A replica's periodic resync is due.
    Tick,
}

impl Default for Memory {
    /// The in-cluster entry exists before any object does.
    fn default() -> Self {
        Self {
            shards: [(IN_CLUSTER.into(), 0)].into(),
            last_moves: Arc::default(),
            replicas: Replicas::default(),
            now: None,
        }
    }
}

impl Default for Shards {
    fn default() -> Self {
        Self::restore(&Objects::default(), Memory::default())
    }
}

impl Decider for Shards {
    const NAME: &'static str = "shards";
    const RULES: u32 = 3;
    const MODELS: &'static str = "Argo CD 3.6 (commit 37ee0097cf85)";
    const DEFINITIONS: &'static str = include_str!("definitions.yaml");
    const READS: &'static [Kind<'static>] =
        &[APPLICATION, CONFIG_MAP, DEPLOYMENT, POD, SECRET, SHARD_POLICY, STATEFUL_SET];
    const PUBLISHES: &'static [Kind<'static>] = &[CLUSTER_SHARD];
    const CHURN: &'static [Churn] = churn::CHURN;
    const MEASURES: &'static [Measure] = &[decision::MOVES];

    type Decision = ShardDecision;
    type Command = Command;
    type Answer = ();
    type Memory = Memory;
    type Picture = Picture;

    fn reads_object(key: &Key) -> bool {
        Self::reads(key.kind()) && (key.kind() != POD || pod::may_be_controller(key))
    }

    fn step(&mut self, input: &Input<'_>) -> Step<ShardDecision> {
        let mut step = Step::default();
        // A copy makes the edits that follow dearer, so it is taken only where it is needed.
        let applications =
            if self.replicas.is_empty() { Applications::default() } else { self.fleet.applications.clone() };
        let mut delta = self.fleet.absorb(input.changes, input.objects, &self.standing);
        delta.staleness_changed |= self.fleet.heartbeats.advance(input, &self.fleet.settings);
        let replicas = self.replicas.clone();
        self.replicas.follow(&self.fleet, &applications, &delta, input);
        let may_have_drifted =
            replicas != self.replicas || !delta.affected.is_empty() || delta.settings.is_some();
        if may_have_drifted {
            self.review_ownership(&delta, &mut step);
        }
        step.warnings.clone_from(&delta.warnings);
        self.answer(&delta.affected, &delta, &mut step);

        let mut topics = self.fleet.topics_touched_by(&delta);
        topics.extend(may_have_drifted.then_some(Topic::Running));
        if delta.settings.is_some() {
            topics.extend(self.raised.keys().cloned());
        }
        for topic in topics {
            self.review(topic, &mut step);
        }
        step
    }

    fn command(
        &mut self,
        Command::Tick: Command,
        input: &Input<'_>,
    ) -> Result<((), Step<ShardDecision>), Refused> {
        Ok(((), self.step(input)))
    }

    fn timer(&self) -> Option<(Timestamp, Command)> {
        Some((self.replicas.next_resync()?, Command::Tick))
    }

    fn memory(&self) -> Memory {
        Memory {
            shards: self.standing.clone().into_iter().collect(),
            last_moves: self.last_moves.clone(),
            replicas: self.replicas.clone(),
            now: self.fleet.heartbeats.now,
        }
    }

    fn restore(objects: &Objects, memory: Memory) -> Self {
        let standing = memory.shards.into_iter().collect();
        let mut fleet = Fleet::of(objects, &standing);
        fleet.heartbeats.now = memory.now;
        fleet.ownership = Ownership::of(&fleet, &memory.replicas);
        let judged = fleet.topics().into_iter().map(|topic| (fleet.problems(&topic), topic));
        let raised =
            judged.filter(|(found, _)| !found.is_empty()).map(|(found, topic)| (topic, found)).collect();
        Self { fleet, standing, last_moves: memory.last_moves, replicas: memory.replicas, raised }
    }

    fn reconsider(&mut self, _: &Input<'_>) -> Step<ShardDecision> {
        let mut step = Step::default();
        self.forget_credentials(&mut step);
        let servers = self.standing.keys().chain(self.fleet.table.servers()).cloned().collect();
        let unchanged = Delta { unknown: self.fleet.unknown.clone(), ..Delta::default() };
        self.answer(&servers, &unchanged, &mut step);
        for topic in self.fleet.topics() {
            step.publish_problems(topic.to_string(), self.fleet.problems(&topic));
        }
        step
    }

    fn uncertainty(
        &self,
        objects: &Objects,
        secrets: &[(&Key, UnknownSecret<'_>)],
        decisions: &[PlannedDecision<'_>],
    ) -> Option<Uncertainty> {
        Some(unknown::uncertainty(self, objects, secrets, decisions))
    }

    fn explain(&self, objects: &Objects, subject: &Subject) -> Option<Explanation> {
        self.fleet.explain(objects, subject)
    }

    fn restore_to_explain(ledger: &Ledger, subjects: &[Subject]) -> Option<Self> {
        let is_foreign = |key: &Key| match (key.kind(), ledger.objects().get(key)) {
            (DEPLOYMENT | STATEFUL_SET, Some(workload)) => {
                matches!(Controller::read(key, workload), Ok(None))
            }
            (kind, _) => !Self::reads_object(key) && kind != CLUSTER_SHARD,
        };
        subjects.iter().all(|subject| subject.key().is_some_and(is_foreign)).then(Self::default)
    }

    fn explain_silence(&self, _: &Objects, change: &Change) -> Vec<String> {
        self.fleet.explain_silence(change)
    }

    fn overlooks(Change { key, before, after }: &Change) -> bool {
        let destination = |side: &Option<Object>| side.as_ref().map(Destination::read);
        key.kind() == APPLICATION && destination(before) == destination(after)
    }

    fn picture(&self, _: &Objects, about: &Key) -> Option<Picture> {
        let focus = self.fleet.published_as(about)?.cluster.server.clone();
        Some(Picture { focus, report: self.report(), moved: self.last_moves.to_vec() })
    }
}

impl Shards {
    /// Rules 1 knew a cluster by its address as written, with any password in it.
    fn forget_credentials(&mut self, step: &mut Step<ShardDecision>) {
        for (written, shard) in self.standing.clone() {
            let server: Server = without_credentials(&written).into();
            if server != written {
                step.withdraw(cluster::published_key(&written));
                self.standing.remove(&written);
                self.standing.insert(server, shard);
            }
        }
    }

    /// Publishes anew the clusters that the running replicas treat otherwise, unless `delta` has them anyway.
    fn review_ownership(&mut self, delta: &Delta, step: &mut Step<ShardDecision>) {
        let ownership = Ownership::of(&self.fleet, &self.replicas);
        let before = std::mem::replace(&mut self.fleet.ownership, ownership);
        let changed: BTreeSet<_> =
            self.fleet.ownership.changes_since(&before, &self.fleet).into_iter().collect();
        for seat in changed.difference(&delta.affected).filter_map(|server| self.fleet.table.seat(server)) {
            status::publish(seat, &self.fleet, step);
        }
    }

    /// Brings the standing answers for `servers` in line with the fleet.
    fn answer(&mut self, servers: &BTreeSet<Server>, delta: &Delta, step: &mut Step<ShardDecision>) {
        for server in servers {
            let to = self.fleet.table.seat(server).map(|seat| {
                status::publish(seat, &self.fleet, step);
                seat.placement.shard
            });
            let from = match to {
                Some(shard) => self.standing.insert(server.clone(), shard),
                None => self.standing.remove(server),
            };
            if from.is_some() && to.is_none() {
                step.withdraw(cluster::published_key(server));
            }
            let change = Move { server: server.clone(), from, to };
            step.decisions.extend(ShardDecision::of(change, &self.fleet, delta));
        }
        if !step.decisions.is_empty() {
            self.last_moves = step.decisions.iter().filter_map(ShardDecision::certain).cloned().collect();
        }
    }

    /// Publishes the problems of `topic` if they changed, and warns of those that are new.
    fn review(&mut self, topic: Topic, step: &mut Step<ShardDecision>) {
        let found = self.fleet.problems(&topic);
        let known = self.raised.get(&topic).map_or(&[][..], Vec::as_slice);
        if found == known {
            return;
        }
        let known: BTreeSet<_> = known.iter().map(|problem| (&problem.rule, &problem.object)).collect();
        for problem in found.iter().filter(|problem| !known.contains(&(&problem.rule, &problem.object))) {
            step.warn(&problem.message);
        }
        step.publish_problems(topic.to_string(), found.clone());
        if found.is_empty() {
            self.raised.remove(&topic);
        } else {
            self.raised.insert(topic, found);
        }
    }
}
