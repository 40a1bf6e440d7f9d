//! Nodes, claims, autoscalers, budgets, Events, and the mirror's own record.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::meta::ObjectReference;
use super::{Body, Conditions, Manifest, Meta, Reference, Resource, parse};
use crate::deciders::workloads::kinds::{STORAGE_CLASS, VOLUME};
use crate::model::{Key, Kind, LabelSelector, Object, Quantity};

const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";

#[derive(Debug, PartialEq)]
pub(crate) struct Node {
    pub cordoned: bool,
    pub taints: Vec<Taint>,
    pub allocatable: BTreeMap<String, Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Node {
    /// The taints that keep pods off. A cordon counts from the edit, not from the taint that follows it.
    pub fn barriers(&self) -> impl Iterator<Item = Cow<'_, Taint>> {
        let cordon = || Taint { key: CORDON_TAINT.into(), value: String::new(), effect: "NoSchedule".into() };
        let taints =
            self.taints.iter().filter(|it| it.effect != "PreferNoSchedule" && it.key != CORDON_TAINT);
        taints.map(Cow::Borrowed).chain(self.cordoned.then(cordon).map(Cow::Owned))
    }

    /// Whether an autoscaler is taking it out of the cluster.
    pub fn is_being_removed(&self) -> bool {
        let removal = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];
        self.taints.iter().any(|taint| removal.contains(&taint.key.as_str()))
    }
}

impl Taint {
    /// Whether Kubernetes sets it from the node's conditions.
    pub fn mirrors_a_condition(&self) -> bool {
        self.key.starts_with("node.kubernetes.io/") && self.key != CORDON_TAINT
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Claim {
    pub phase: ClaimPhase,
    /// Its StorageClass, or the volume that it asks for by name.
    pub source: Option<Reference>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) enum ClaimPhase {
    Pending,
    Bound,
    Lost,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Claim {
    pub fn is_pending(&self) -> bool {
        self.phase == ClaimPhase::Pending
    }

    pub fn is_lost(&self) -> bool {
        self.phase == ClaimPhase::Lost
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Autoscaler {
    pub target: Reference,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Budget {
    /// `None` selects nothing.
    pub selector: Option<LabelSelector>,
    pub status: BudgetStatus,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BudgetStatus {
    pub disruptions_allowed: i64,
    pub current_healthy: i64,
    pub desired_healthy: i64,
    pub expected_pods: i64,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Event {
    /// `None` for the normal Events that no rule reads.
    pub about: Option<Key>,
    /// Tells a pod from an earlier one of the same name.
    pub uid: String,
    /// Such as `spec.containers{web}`.
    pub field_path: String,
    pub reason: String,
    pub message: String,
    /// When it last happened.
    pub time: Option<Timestamp>,
}

impl Event {
    pub fn is_about_container(&self, name: &str) -> bool {
        let named = self.field_path.split_once('{').and_then(|(_, rest)| rest.strip_suffix('}'));
        named.is_none_or(|named| named == name)
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Mirror {
    phase: String,
    kinds: BTreeSet<String>,
    forbidden: BTreeSet<String>,
    failing: BTreeSet<String>,
    /// Empty for all.
    namespaces: BTreeSet<String>,
}

impl Mirror {
    pub fn is_watching(&self) -> bool {
        self.phase == "Watching"
    }

    /// Whether it has all the objects of `kind` in `namespace`.
    pub fn records(&self, kind: Kind<'_>, namespace: &str) -> bool {
        let kind = kind.to_string();
        let is_read = !self.forbidden.contains(&kind) && !self.failing.contains(&kind);
        let is_covered =
            namespace.is_empty() || self.namespaces.is_empty() || self.namespaces.contains(namespace);
        self.kinds.contains(&kind) && is_read && is_covered
    }
}

pub(super) fn read_node(object: &Object) -> Option<Resource> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        unschedulable: bool,
        taints: Vec<Taint>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Status {
        conditions: Conditions,
        allocatable: BTreeMap<String, Quantity>,
    }
    let Manifest::<Spec, Status> { metadata, spec, status } = parse(object)?;
    let node = Node { cordoned: spec.unschedulable, taints: spec.taints, allocatable: status.allocatable };
    Some(Resource { meta: metadata, conditions: status.conditions, body: Body::Node(Box::new(node)) })
}

pub(super) fn read_claim(object: &Object) -> Option<Resource> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        storage_class_name: String,
        volume_name: String,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Status {
        phase: ClaimPhase,
    }
    let Manifest::<Spec, Status> { metadata, spec, status } = parse(object)?;
    let source = match (spec.volume_name.as_str(), spec.storage_class_name.as_str()) {
        ("", "") => None,
        ("", class) => Some(Reference::to(STORAGE_CLASS.key("", class), "spec.storageClassName")),
        (volume, _) => Some(Reference::to(VOLUME.key("", volume), "spec.volumeName")),
    };
    Some(Resource::new(metadata, Body::Claim(Box::new(Claim { phase: status.phase, source }))))
}

pub(super) fn read_autoscaler(key: &Key, object: &Object) -> Option<Resource> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        scale_target_ref: ObjectReference,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Status {
        conditions: Conditions,
    }
    let Manifest::<Spec, Status> { metadata, spec, mut status } = parse(object)?;
    // Version 1 of the kind has no field for them.
    if let Some(text) = object.metadata().ok()?.annotations.get("autoscaling.alpha.kubernetes.io/conditions")
    {
        status.conditions = serde_json::from_str(text).unwrap_or_default();
    }
    let target = Reference::to(spec.scale_target_ref.key(key.namespace()), "spec.scaleTargetRef");
    Some(Resource {
        meta: metadata,
        conditions: status.conditions,
        body: Body::Autoscaler(Autoscaler { target }.into()),
    })
}

pub(super) fn read_budget(object: &Object) -> Option<Resource> {
    #[derive(Default, Deserialize)]
    struct Spec {
        selector: Option<LabelSelector>,
    }
    let Manifest::<Spec, BudgetStatus> { metadata, spec, status } = parse(object)?;
    Some(Resource::new(metadata, Body::Budget(Box::new(Budget { selector: spec.selector, status }))))
}

pub(super) fn read_event(object: &Object) -> Option<Resource> {
    /// The normal Events that tell why something waits or was stopped.
    const TELLING: [&str; 5] =
        ["Killing", "FailedBinding", "ExternalProvisioning", "TriggeredScaleUp", "Nominated"];
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Fields {
        involved_object: Involved,
        #[serde(rename = "type")]
        severity: String,
        reason: String,
        message: String,
        last_timestamp: Option<Timestamp>,
        event_time: Option<Timestamp>,
        series: Option<Series>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Involved {
        api_version: String,
        kind: String,
        namespace: String,
        name: String,
        uid: String,
        field_path: String,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Series {
        last_observed_time: Option<Timestamp>,
    }
    let fields: Fields = parse(object)?;
    let Involved { api_version, kind, namespace, name, uid, field_path } = fields.involved_object;
    let is_read = fields.severity == "Warning" || TELLING.contains(&fields.reason.as_str());
    let event = Event {
        about: is_read.then(|| Kind::of_manifest(&api_version, &kind).key(&namespace, &name)),
        uid,
        field_path,
        message: fields.message.trim_start_matches("(combined from similar events): ").to_owned(),
        reason: fields.reason,
        time: fields
            .series
            .and_then(|it| it.last_observed_time)
            .or(fields.last_timestamp)
            .or(fields.event_time),
    };
    Some(Resource::new(Meta::default(), Body::Event(Box::new(event))))
}

pub(super) fn read_mirror(object: &Object) -> Option<Resource> {
    let Manifest::<IgnoredAny, Mirror> { metadata, status, .. } = parse(object)?;
    Some(Resource::new(metadata, Body::Mirror(status.into())))
}
