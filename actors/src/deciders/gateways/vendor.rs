//! Objects that the rule does not model, although a data plane may reload for them.
//!
//! They are of two sorts: what a reached object names (`parametersRef`, `extensionRef`, a backend or
//! certificate of a vendor's kind), and policies, which pick a reached object in `targetRef`,
//! `targetRefs` or `targetSelectors`. Nothing here has any part in a decision.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::Value;

use super::Gateways;
use super::chain::{Chain, Paths};
use super::graph::Graph;
use super::kinds::{GATEWAY_CLASS, READ};
use super::manifest::{self, Ref};
use super::node::Role;
use crate::model::kinds::{CRD, GATEWAY_GROUP, OWN_GROUP};
use crate::model::{Key, Kind, LabelSelector, Object, Objects};

/// What is said of a change to any such object.
pub const VERDICT: &str = "not modelled, may reload";

/// The label by which a CustomResourceDefinition declares a policy (GEP-713).
const POLICY_LABEL: &str = "gateway.networking.k8s.io/policy";

/// The vendor objects that `object` names. A recording needs their kinds.
pub fn named_by(key: &Key, object: &Object) -> Vec<Key> {
    let node = (key.kind().group == GATEWAY_GROUP).then(|| manifest::read(key, object).ok()).flatten();
    let references = node.iter().flat_map(|node| node.references());
    references
        .filter(|reference| reference.role == Role::Unmodelled)
        .map(|reference| reference.target.clone())
        .collect()
}

/// Whether a CustomResourceDefinition defines a kind of policy. A recording needs that kind.
///
/// Not every vendor sets the label, so a schema with a policy's `targetRefs` counts too. Autoscalers
/// have a `targetRef` of their own, but one without a `group`.
pub fn defines_policy(definition: &Value) -> bool {
    let targets_by_group = |version: &Value| {
        let spec = &version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
        [&spec["targetRef"], &spec["targetRefs"]["items"]]
            .iter()
            .any(|target| target["properties"]["group"].is_object())
    };
    definition["metadata"]["labels"][POLICY_LABEL].is_string()
        || definition["spec"]["versions"]
            .as_array()
            .is_some_and(|versions| versions.iter().any(targets_by_group))
}

impl Gateways {
    /// The Gateways that may reload for `object`, a version of `key`, though no decision will say so.
    pub fn may_reload_for(&self, objects: &Objects, key: &Key, object: &Object) -> Vec<Key> {
        let chains = anchors(&self.graph, objects, key, Some(object));
        let gateways: BTreeSet<&Key> = chains.iter().map(Chain::gateway).collect();
        gateways.into_iter().cloned().collect()
    }
}

/// The chains to the reached objects that name `key`, or that it targets.
pub(super) fn anchors(graph: &Graph, objects: &Objects, key: &Key, object: Option<&Object>) -> Vec<Chain> {
    let naming = graph.references_to(key).filter(|(_, reference)| reference.role == Role::Unmodelled);
    let targets = object.map(|object| targets(objects, key, object)).unwrap_or_default();
    let mut paths = Paths::new(graph);
    let mut chains = Vec::new();
    for anchor in naming.map(|(holder, _)| holder).chain(&targets) {
        chains.extend(paths.to(anchor).iter().cloned());
    }
    chains
}

/// Each vendor object that bears on one of `reached`, after the object on which it bears.
pub(super) fn around(graph: &Graph, objects: &Objects, reached: &[Key]) -> BTreeSet<(Key, Key)> {
    let mut found = BTreeSet::new();
    for holder in reached {
        let named = graph.references(holder).iter().filter(|reference| reference.role == Role::Unmodelled);
        found.extend(named.map(|reference| (holder.clone(), reference.target.clone())));
    }
    found.extend(policies_on(objects, reached));
    found
}

/// Each vendor's policy that targets one of `reached`, after its target.
pub(super) fn policies_on(objects: &Objects, reached: &[Key]) -> BTreeSet<(Key, Key)> {
    let reached: BTreeSet<&Key> = reached.iter().collect();
    let mut found = BTreeSet::new();
    for (key, object) in
        objects.kinds().filter(|&kind| may_be_policy(kind)).flat_map(|kind| objects.of_kind(kind))
    {
        let targets = targets(objects, key, object).into_iter().filter(|target| reached.contains(target));
        found.extend(targets.map(|target| (target, key.clone())));
    }
    found
}

/// Whether a reference may name an object of `kind` as a filter, a backend or parameters.
pub(super) fn may_be_named(kind: Kind<'_>) -> bool {
    const OTHERS: [&str; 3] = [OWN_GROUP, "argoproj.io", "operators.coreos.com"];
    let is_built_in = kind.group.ends_with(".k8s.io") && !kind.group.ends_with(".networking.k8s.io");
    may_be_policy(kind) && !is_built_in && !OTHERS.contains(&kind.group)
}

/// Only a custom kind can be a policy, and the group of each has a dot.
pub(super) fn may_be_policy(kind: Kind<'_>) -> bool {
    kind.group.contains('.') && kind != CRD && !READ.contains(&kind)
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicySpec {
    target_ref: Option<Ref>,
    target_refs: Option<Vec<Ref>>,
    target_selectors: Option<Vec<TargetSelector>>,
}

/// Envoy Gateway's way to target objects of the policy's namespace by their labels.
#[derive(Deserialize)]
struct TargetSelector {
    group: Option<String>,
    kind: String,
    #[serde(flatten)]
    labels: LabelSelector,
}

impl TargetSelector {
    fn select(&self, objects: &Objects, namespace: &str) -> Vec<Key> {
        let kind = Kind::new(self.group.as_deref().unwrap_or(GATEWAY_GROUP), &self.kind);
        let matches = |object: &Object| {
            let labels = object.metadata().unwrap_or_default().labels;
            self.labels.matches(|key| labels.get(key).map(String::as_str))
        };
        let candidates = objects.within(kind.in_namespace(namespace));
        candidates.filter(|(_, object)| matches(object)).map(|(key, _)| key.clone()).collect()
    }
}

/// What `object` targets, if it is a policy.
fn targets(objects: &Objects, key: &Key, object: &Object) -> Vec<Key> {
    // Most custom objects are no policies, and need not be parsed to tell.
    static FIELD: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(r#""target"#));
    let may_have_targets = may_be_policy(key.kind()) && FIELD.find(object.bytes()).is_some();
    let spec = may_have_targets.then(|| manifest::spec::<PolicySpec>(object).ok()).flatten();
    let PolicySpec { target_ref, target_refs, target_selectors } = spec.unwrap_or_default();
    let named = (target_refs.into_iter().flatten().chain(target_ref))
        .filter_map(|target| target.key(manifest::NO_KIND, key.namespace()))
        .map(|key| if key.kind() == GATEWAY_CLASS { GATEWAY_CLASS.key("", key.name()) } else { key });
    let selected = target_selectors.iter().flatten().flat_map(|it| it.select(objects, key.namespace()));
    named.chain(selected).collect()
}
