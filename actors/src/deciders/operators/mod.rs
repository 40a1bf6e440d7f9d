//! Which operator bundles get installed? This decider follows Operator Lifecycle Manager (OLM v0).
//!
//! `world` keeps what `resources` and `catalog` read from the objects. For a namespace that a change
//! reaches, `input` sets out what it sees, `solver` resolves it, and `reasons` says why. `observed` and
//! `predicted` find its problems. `path`, `picture` and `lint` answer further questions.
//! `extensions` does the same for OLM v1.

mod answer;
mod assessment;
mod budget;
mod catalog;
mod catalog_image;
mod dependencies;
mod deprecations;
mod explain;
mod extensions;
mod groups;
mod input;
pub mod kinds;
mod lint;
mod observed;
mod path;
mod picture;
mod predicted;
mod progress;
mod reasons;
mod resources;
mod solver;
#[cfg(test)]
mod tests;
mod upgrade;
mod words;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use imbl::OrdMap;
use serde_json::{Map, Value};

pub use answer::{Answer, ErrorKind, Failure, Install, Memory, OperatorDecision, Resolved};
pub use assessment::PlanStatus;
pub use catalog::{Range, content};
pub use deprecations::Deprecations;
pub use extensions::ExtensionResolved;
pub use lint::{Finding, lint};
pub use path::{End, Move, UpgradePath};
pub use picture::Picture;
pub use reasons::Length;

use self::assessment::Assessment;
use self::catalog::Feature;
use self::input::{Lookups, ResolverInput, VisibleCatalogs};
use self::kinds::*;
use self::reasons::Caveat;
use self::words::titled;
use self::world::{Affected, World};
use crate::decider::{
    Basis, Change, Churn, Decider, Dependency, Explanation, Input, NoCommand, Problem, ProblemStatus,
    Refused, Step, Subject,
};
use crate::model::kinds::NAMESPACE;
use crate::model::{Json, Key, Kind, Object, Objects, Unreadable};
use crate::store::Ledger;

/// The decider that predicts OLM's resolution.
#[derive(Clone, Default)]
pub struct Operators {
    world: World,
    standing: OrdMap<String, Arc<NamespaceState>>,
    extensions: extensions::Bundles,
}

struct NamespaceState {
    answer: Answer,
    /// What the answer and its reasons looked for in the catalogs. After a restore that is not known.
    sought: Lookups,
}

/// The namespaces that a transaction's changes reach.
#[derive(Default)]
struct AffectedNamespaces<'a> {
    everybody: bool,
    extensions: bool,
    /// The APIs of which a provider came, went or changed.
    apis: BTreeSet<Feature>,
    namespaces: BTreeSet<&'a str>,
    /// By the namespace of a catalog, the features that changed in it; `None` for the catalog itself.
    catalogs: BTreeMap<&'a str, Option<BTreeSet<Feature>>>,
}

impl Operators {
    /// A namespace's plan, worked out anew. `None` if it has no Subscription or ClusterServiceVersion.
    pub fn plan(&self, namespace: &str, length: Length) -> Option<PlanStatus> {
        Assessment::of(&self.world, namespace).map(|assessment| assessment.status(namespace, length))
    }

    /// Why `bundle` is not installed next, in sentences. `None` as for [`Self::plan`].
    pub fn why_not(&self, namespace: &str, bundle: &str) -> Option<Vec<String>> {
        self.with_input(namespace, |resolver_input| reasons::why_not(&resolver_input, bundle))
    }

    /// `None` as for [`Self::plan`].
    pub fn path(&self, namespace: &str) -> Option<UpgradePath> {
        self.with_input(namespace, UpgradePath::of)
    }

    fn with_input<T>(&self, namespace: &str, ask: impl FnOnce(ResolverInput<'_>) -> T) -> Option<T> {
        self.world.tenant(namespace)?;
        Some(ask(ResolverInput::stored(&VisibleCatalogs::new(&self.world, namespace))))
    }

    /// An object that cannot be read counts as absent.
    fn take_in(&mut self, key: &Key, object: Option<&Object>) -> (Affected, Option<Unreadable>) {
        match self.world.set(key, object) {
            Ok(reach) => (reach, None),
            Err(unreadable) => {
                (self.world.set(key, None).expect("a deletion reads nothing"), Some(unreadable))
            }
        }
    }

    /// The namespaces with an answer that see the catalogs of `home`, or look in vain for a catalog.
    fn viewers<'a>(&'a self, home: &'a str) -> Vec<(&'a String, &'a Arc<NamespaceState>)> {
        let world = &self.world;
        let misses_a_catalog = |name: &str| {
            let mut subscriptions =
                world.tenant(name).into_iter().flat_map(|it| it.demand.subscriptions.values());
            subscriptions
                .any(|it| !world.sees(name, &it.catalog.namespace) || world.catalog(&it.catalog).is_none())
        };
        self.standing.iter().filter(|(name, _)| world.sees(name, home) || misses_a_catalog(name)).collect()
    }

    fn to_revisit(&self, reached: &AffectedNamespaces<'_>) -> BTreeSet<String> {
        let mut namespaces: BTreeSet<String> =
            reached.namespaces.iter().map(|&name| name.to_owned()).collect();
        if reached.everybody {
            namespaces.extend(self.standing.keys().cloned());
        }
        if !reached.apis.is_empty() {
            let rivals = self.standing.iter().filter(|(_, standing)| standing.sought.meets(&reached.apis));
            namespaces.extend(rivals.map(|(name, _)| name.clone()));
        }
        for (home, changed) in &reached.catalogs {
            let concerned = |standing: &NamespaceState| {
                changed.as_ref().is_none_or(|changed| standing.sought.meets(changed))
            };
            let viewers = self.viewers(home).into_iter().filter(|(_, standing)| concerned(standing));
            namespaces.extend(viewers.map(|(name, _)| name.clone()));
        }
        namespaces
    }

    fn revisit(&mut self, namespace: String, step: &mut Step<OperatorDecision>) {
        let before = self.standing.remove(&namespace);
        let Some(assessment) = Assessment::of(&self.world, &namespace) else {
            let Some(before) = before else { return };
            step.withdraw(plan_key(&namespace));
            step.publish_problems(&namespace, Vec::new());
            if before.answer != Answer::default() {
                let reasons = vec!["It has no Subscription or ClusterServiceVersion any more.".to_owned()];
                let dependencies = dependencies::on_namespace(&namespace).into();
                step.decide(OperatorDecision::Namespace(Resolved {
                    namespace,
                    answer: Answer::default(),
                    reasons,
                    dependencies,
                }));
            }
            return;
        };
        let status = assessment.status(&namespace, Length::Short);
        step.publish(plan_key(&namespace), &[], &status);
        step.publish_problems(&namespace, assessment.problems);
        let PlanStatus { answer, because: reasons, .. } = status;
        if before.is_none_or(|before| before.answer != answer) {
            let dependencies = assessment.dependencies;
            step.decide(OperatorDecision::Namespace(Resolved {
                namespace: namespace.clone(),
                answer: answer.clone(),
                reasons,
                dependencies,
            }));
        }
        self.standing.insert(namespace, Arc::new(NamespaceState { answer, sought: assessment.sought }));
    }

    /// Says once that a CatalogSource has moved on from the image whose content is loaded.
    fn image_warning(&self, change: &Change) -> Option<String> {
        let catalog = self.world.namespaces.get(change.key.namespace())?.catalogs.get(change.key.name())?;
        let loaded = catalog.loaded.as_ref()?.image.clone()?;
        let image = catalog.image()?.to_owned();
        let earlier =
            change.before.as_ref().and_then(|source| resources::CatalogSource::read(source).ok()?.image);
        let catalog = resources::CatalogName::new(change.key.namespace(), change.key.name());
        (loaded != image && earlier.as_ref() != Some(&image))
            .then(|| Caveat::Stale { catalog, loaded, image }.to_string())
    }
}

impl<'a> AffectedNamespaces<'a> {
    fn add(&mut self, namespace: &'a str, reach: Affected) {
        self.extensions |= namespace == CLUSTER_CATALOGS;
        match reach {
            Affected::Nobody => {}
            Affected::Namespace => drop(self.namespaces.insert(namespace)),
            Affected::Viewers => drop(self.catalogs.insert(namespace, None)),
            Affected::Seekers(features) => {
                if let Some(changed) = self.catalogs.entry(namespace).or_insert(Some(BTreeSet::new())) {
                    changed.extend(features);
                }
            }
            Affected::Rivals(apis) => {
                self.namespaces.insert(namespace);
                self.apis.extend(apis);
            }
            Affected::Extensions => self.extensions = true,
            Affected::Everybody => {
                self.namespaces.insert(namespace);
                self.everybody = true;
            }
        }
    }
}

fn unreadable_problem(key: &Key, cause: &Unreadable) -> ProblemStatus {
    Problem {
        rule: "unreadable".to_owned(),
        object: key.clone(),
        basis: Basis::Observed,
        message: format!("{} is left out of operator resolution: {cause}.", titled(key)),
        next_step: "Correct that field, or delete the object.".to_owned(),
    }
    .depending_on([Dependency::on(key)])
}

impl Decider for Operators {
    const NAME: &'static str = "operators";
    const RULES: u32 = 3;
    const MODELS: &'static str = "OLM v0 at commit 992bb09 (August 2026), and v1 as documented";
    const DEFINITIONS: &'static str = include_str!("definitions.yaml");
    const READS: &'static [Kind<'static>] = &[
        SUBSCRIPTION,
        CSV,
        CATALOG_SOURCE,
        INSTALL_PLAN,
        OPERATOR_GROUP,
        OPERATOR_CONDITION,
        CATALOG,
        CATALOG_PACKAGE,
        CATALOG_POLICY,
        CLUSTER_CATALOG,
        CLUSTER_EXTENSION,
        DEPLOYMENT,
    ];
    const PUBLISHES: &'static [Kind<'static>] = &[OPERATOR_PLAN, EXTENSION_PLAN];
    const CAUSAL_ORDER: &'static [&'static str] = observed::RULES;
    const CHURN: &'static [Churn] = &[
        Churn::Field(CATALOG_SOURCE, &["status", "connectionState", "lastConnect"]),
        Churn::Field(CATALOG_SOURCE, &["status", "latestImageRegistryPoll"]),
        Churn::Field(SUBSCRIPTION, &["status", "lastUpdated"]),
        Churn::Field(SUBSCRIPTION, &["status", "catalogHealth", "*", "lastUpdated"]),
        Churn::Field(SUBSCRIPTION, &["status", "catalogHealth", "*", "catalogSourceRef", "resourceVersion"]),
    ];
    // OLM copies a global operator's CSV into every namespace.
    const LABEL_SELECTORS: &'static [(Kind<'static>, &'static str)] = &[(CSV, "!olm.copiedFrom")];

    type Decision = OperatorDecision;
    type Command = NoCommand;
    type Answer = ();
    type Memory = Memory;
    type Picture = Picture;

    fn reads_object(key: &Key) -> bool {
        Self::reads(key.kind()) && (key.kind() != DEPLOYMENT || key.name() == "catalog-operator")
    }

    fn step(&mut self, input: &Input<'_>) -> Step<OperatorDecision> {
        let mut step = Step::default();
        let mut reached = AffectedNamespaces::default();
        for Change { key, after, .. } in input.changes {
            let (reach, unreadable) = self.take_in(key, after.as_ref());
            reached.add(key.namespace(), reach);
            let problem = unreadable.as_ref().map(|cause| unreadable_problem(key, cause));
            step.warnings.extend(problem.iter().map(|problem| problem.message.clone()));
            if self.world.note_unreadable(key, unreadable) {
                step.publish_problems(key.as_str(), problem.into_iter().collect());
            }
        }
        let sources = input.changes.iter().filter(|change| change.key.kind() == CATALOG_SOURCE);
        step.warnings.extend(sources.filter_map(|change| self.image_warning(change)));
        for namespace in self.to_revisit(&reached) {
            self.revisit(namespace, &mut step);
        }
        if reached.extensions {
            extensions::revisit(&self.world, &mut self.extensions, &mut step);
        }
        step
    }

    fn command(
        &mut self,
        command: NoCommand,
        _: &Input<'_>,
    ) -> Result<((), Step<OperatorDecision>), Refused> {
        match command {}
    }

    fn memory(&self) -> Memory {
        let answers = self.standing.iter().map(|(name, standing)| (name.clone(), standing.answer.clone()));
        Memory { answers: answers.collect(), extensions: self.extensions.clone().into_iter().collect() }
    }

    fn restore(objects: &Objects, memory: Memory) -> Self {
        let standing = |answer| Arc::new(NamespaceState { answer, sought: Lookups::Anything });
        let answers = memory.answers.into_iter().map(|(namespace, answer)| (namespace, standing(answer)));
        let mut operators = Self {
            world: World::default(),
            standing: answers.collect(),
            extensions: memory.extensions.into_iter().collect(),
        };
        for (key, object) in objects.iter() {
            let (_, unreadable) = operators.take_in(key, Some(object));
            operators.world.note_unreadable(key, unreadable);
        }
        operators
    }

    fn reconsider(&mut self, _: &Input<'_>) -> Step<OperatorDecision> {
        let mut step = Step::default();
        for (key, cause) in &self.world.unreadable {
            step.publish_problems(key.as_str(), vec![unreadable_problem(key, cause)]);
        }
        let namespaces: BTreeSet<String> =
            self.standing.keys().chain(self.world.namespaces.keys()).cloned().collect();
        for namespace in namespaces {
            self.revisit(namespace, &mut step);
        }
        if !self.world.extensions.is_empty() {
            extensions::revisit(&self.world, &mut self.extensions, &mut step);
        }
        step
    }

    fn complete_feed(manifests: &mut [&mut Json], namespace: &str, stored: &Objects) {
        catalog_image::note_images(manifests, namespace, stored);
    }

    fn explain(&self, objects: &Objects, subject: &Subject) -> Option<Explanation> {
        explain::explain(self, objects, subject)
    }

    fn restore_to_explain(_: &Ledger, subjects: &[Subject]) -> Option<Self> {
        let is_foreign = |key: &Key| {
            !Self::reads(key.kind()) && !Self::PUBLISHES.contains(&key.kind()) && key.kind() != NAMESPACE
        };
        subjects.iter().all(|subject| subject.key().is_some_and(is_foreign)).then(Self::default)
    }

    fn concerns(subject: &Key, stored: Option<&Object>, decision: &Map<String, Value>) -> bool {
        explain::concerns(subject, stored, decision)
    }

    fn explain_silence(&self, _: &Objects, change: &Change) -> Vec<String> {
        explain::silence(self, change)
    }

    fn picture(&self, _: &Objects, about: &Key) -> Option<Picture> {
        self.with_input(about.namespace(), |resolver_input| Picture::of(&resolver_input))
    }
}
