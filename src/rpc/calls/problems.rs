//! Every standing problem, across the deciders.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use reckon_actors::decider::{DeciderDescriptor, ProblemStatus};
use reckon_actors::history::When;
use reckon_actors::model::kinds::{NAMESPACE, OWN_GROUP};
use reckon_actors::model::{Key, Objects};
use reckon_actors::system;
use serde::{Deserialize, Serialize};

use super::caveats::Caveats;
use super::{Call, blocking, state};
use crate::auth::{Access, User};
use crate::debugger::diagnosis;
pub use crate::debugger::diagnosis::{OpenProblem, Since};
use crate::debugger::selection::namespace_of;
use crate::node::Node;

// Names of release 0.1.
#[doc(hidden)]
pub use self::{OpenProblem as Fault, ProblemList as Faults};

/// Lists the problems that stand.
#[derive(Default, Serialize, Deserialize)]
pub struct Problems {
    pub at: Option<When>,
    pub namespace: Option<String>,
    pub actor: Option<String>,
}

/// The problems, and what they rest on.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProblemList {
    /// What is observed first, then by decider, with causes before what they cause.
    pub problems: Vec<OpenProblem>,
    /// Why the list may be out of date or incomplete.
    pub warnings: Vec<String>,
    /// How many objects of each kind the deciders read.
    #[serde(default)]
    pub looked_at: BTreeMap<String, usize>,
    /// Kinds in which problems show, and of which no object is recorded.
    #[serde(default)]
    pub not_recorded: Vec<String>,
}

impl Call for Problems {
    const NAME: &'static str = "problems";
    const ACCESS: Access = Access::Read;
    type Reply = ProblemList;

    async fn answer(self, node: &Arc<Node>, user: &User) -> Result<ProblemList> {
        if let Some(actor) = &self.actor {
            system::lane_of(node.system.roster(), actor)?;
        }
        let mut warnings = node.system.settled().await?.iter().map(|why| why.to_string()).collect_vec();
        let caveats = Caveats {
            actor: self.actor.clone(),
            namespace: self.namespace.clone(),
            at: self.at,
            ..Caveats::default()
        };
        warnings.extend(caveats.answer(node, user).await?);
        let (objects, moment) = state(node, self.at).await?;
        let history = node.system.history();
        blocking(move || {
            let problems =
                diagnosis::standing(&history, &objects, moment, |actor, it| self.wants(actor, it))?;
            let deciders =
                history.roster().iter().filter(|decider| self.wants_actor(decider.name)).collect_vec();
            let absent = deciders
                .iter()
                .flat_map(|it| it.evidence)
                .filter(|&&kind| objects.of_kind(kind).next().is_none());
            let not_recorded = absent.map(|kind| kind.name.to_owned()).collect();
            Ok(ProblemList { problems, warnings, looked_at: self.count(&objects, &deciders), not_recorded })
        })
        .await
    }
}

impl Problems {
    fn wants(&self, actor: &str, problem: &ProblemStatus) -> bool {
        self.wants_actor(actor)
            && [&problem.object].into_iter().chain(&problem.related).any(|key| self.covers(key))
    }

    fn wants_actor(&self, actor: &str) -> bool {
        self.actor.as_ref().is_none_or(|wanted| wanted == actor)
    }

    fn covers(&self, key: &Key) -> bool {
        self.namespace.as_ref().is_none_or(|wanted| wanted == namespace_of(key))
    }

    fn count(&self, objects: &Objects, deciders: &[&DeciderDescriptor]) -> BTreeMap<String, usize> {
        let kinds = objects
            .kinds()
            .filter(|kind| kind.group != OWN_GROUP || deciders.iter().any(|it| it.reads.contains(kind)));
        let read = kinds.filter(|&kind| deciders.iter().any(|decider| (decider.reads_kind)(kind)));
        let mut counts = BTreeMap::new();
        for kind in read {
            let count = match &self.namespace {
                None => objects.count_of(kind),
                Some(name) if kind == NAMESPACE => objects.get(&kind.key("", name)).iter().count(),
                Some(namespace) => objects.within(kind.in_namespace(namespace)).count(),
            };
            if count > 0 {
                *counts.entry(kind.name.to_owned()).or_default() += count;
            }
        }
        counts
    }
}
