//! The fields of Kubernetes' objects that the rules read, as types.

mod cluster;
mod labels;
mod meta;
mod network;
mod pod;
mod pod_spec;
mod references;
mod workload;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

pub(super) use self::cluster::{Autoscaler, Budget, Claim, Event, Mirror, Node, Taint};
pub(super) use self::labels::{Labels, selects};
pub(super) use self::meta::{Condition, Conditions, Meta};
pub(super) use self::network::{EndpointSlice, Ingress, Port, Service, ServicePort, Webhooks};
pub(super) use self::pod::{Container as PodContainer, Phase, Pod, Terminated};
pub(super) use self::pod_spec::{PodSpec, PodTemplate};
pub(super) use self::references::{Named, Reference, Usage};
pub(super) use self::workload::Workload;
use super::kinds::*;
use crate::model::{Key, Object};

/// Any object, with what its kind adds.
#[derive(Debug, PartialEq)]
pub(super) struct Resource {
    pub meta: Meta,
    pub conditions: Conditions,
    pub body: Body,
}

#[derive(Debug, PartialEq)]
pub(super) enum Body {
    Pod(Box<Pod>),
    Workload(Box<Workload>),
    /// The keys of a ConfigMap or a Secret, sorted. `None` if its content was not recorded.
    Keys(Option<Box<[String]>>),
    Service(Box<Service>),
    EndpointSlice(Box<EndpointSlice>),
    Ingress(Box<Ingress>),
    Webhooks(Webhooks),
    Node(Box<Node>),
    Claim(Box<Claim>),
    Autoscaler(Box<Autoscaler>),
    Budget(Box<Budget>),
    Event(Box<Event>),
    Mirror(Box<Mirror>),
    /// A kind that is known only by the conventions that all kinds share.
    Other(Box<Conventions>),
    /// Its fields lack the types that the API gives them, so only its existence counts.
    Unreadable,
}

/// What kinds of any project say in the same way.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Conventions {
    pub suspended: bool,
    pub observed_generation: Option<i64>,
    /// The Secret that its controller is to make, if that is not to have the object's own name.
    pub secret_name: Option<String>,
}

/// An object's members, for a kind with these types of `spec` and `status`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest<Spec: Default, Status: Default> {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

impl Resource {
    pub fn read(key: &Key, object: &Object) -> Self {
        let read = match key.kind() {
            POD => pod::read(key.name(), object),
            kind if WORKLOADS.contains(&kind) => workload::read(key, object),
            CONFIG_MAP | SECRET => read_keys(object),
            SERVICE => network::read_service(object),
            ENDPOINT_SLICE => network::read_slice(key, object),
            INGRESS => network::read_ingress(key, object),
            MUTATING_WEBHOOKS | VALIDATING_WEBHOOKS => network::read_webhooks(object),
            NODE => cluster::read_node(object),
            CLAIM => cluster::read_claim(object),
            AUTOSCALER => cluster::read_autoscaler(key, object),
            BUDGET => cluster::read_budget(object),
            EVENT => cluster::read_event(object),
            MIRROR => cluster::read_mirror(object),
            _ => read_other(object),
        };
        let mut resource = read.unwrap_or_else(|| {
            let manifest = parse::<Manifest<IgnoredAny, IgnoredAny>>(object).unwrap_or_default();
            Self::new(manifest.metadata, Body::Unreadable)
        });
        resource.meta.resolve_controller(key);
        resource
    }

    fn new(meta: Meta, body: Body) -> Self {
        Self { meta, conditions: Conditions::default(), body }
    }

    pub fn pod(&self) -> Option<&Pod> {
        if let Body::Pod(pod) = &self.body { Some(pod) } else { None }
    }

    pub fn workload(&self) -> Option<&Workload> {
        if let Body::Workload(workload) = &self.body { Some(workload) } else { None }
    }

    pub fn service(&self) -> Option<&Service> {
        if let Body::Service(service) = &self.body { Some(service) } else { None }
    }

    pub fn node(&self) -> Option<&Node> {
        if let Body::Node(node) = &self.body { Some(node) } else { None }
    }

    pub fn claim(&self) -> Option<&Claim> {
        if let Body::Claim(claim) = &self.body { Some(claim) } else { None }
    }

    pub fn event(&self) -> Option<&Event> {
        if let Body::Event(event) = &self.body { Some(event) } else { None }
    }

    pub fn ready_since(&self) -> Option<Timestamp> {
        self.conditions.if_true("Ready").map(|ready| ready.since.unwrap_or(self.meta.created))
    }

    /// The objects that it names.
    pub fn references(&self) -> Vec<&Reference> {
        match &self.body {
            Body::Workload(workload) => workload.references.iter().collect(),
            Body::Ingress(ingress) => ingress.references.iter().collect(),
            Body::Webhooks(Webhooks(all)) => all.iter().flat_map(|it| &it.backend).map(|it| &it.0).collect(),
            Body::Claim(claim) => claim.source.iter().collect(),
            Body::Autoscaler(autoscaler) => vec![&autoscaler.target],
            _ => Vec::new(),
        }
    }

    /// The newest time that a controller wrote into the object.
    pub fn last_report(&self) -> Option<Timestamp> {
        let own = match &self.body {
            Body::Event(event) => event.time,
            Body::Pod(pod) => pod.started(),
            _ => None,
        };
        self.conditions.iter().flat_map(Condition::times).chain(own).max()
    }
}

/// Go writes an absent value as `null`, and so does YAML for a key with nothing after it.
pub(super) fn parse<T: DeserializeOwned>(object: &Object) -> Option<T> {
    object.parse().ok().or_else(|| {
        let mut value = object.to_value();
        drop_nulls(&mut value);
        serde_json::from_value(value).ok()
    })
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

fn read_keys(object: &Object) -> Option<Resource> {
    type Keys = std::collections::BTreeMap<String, IgnoredAny>;
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Data {
        metadata: Meta,
        data: Keys,
        binary_data: Keys,
    }
    let Data { metadata, data, binary_data } = parse(object)?;
    let keys = match object.secret() {
        _ if object.content_is_unknown() => None,
        Some(facts) => Some(facts.digests.keys().cloned().collect()),
        None => Some(data.into_keys().merge(binary_data.into_keys()).collect()),
    };
    Some(Resource::new(metadata, Body::Keys(keys)))
}

fn read_other(object: &Object) -> Option<Resource> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        suspend: Value,
        paused: Value,
        secret_name: Value,
        target: Value,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Status {
        conditions: Conditions,
        observed_generation: Value,
    }
    let Manifest::<Spec, Status> { metadata, spec, status } = parse(object)?;
    let conventions = Conventions {
        suspended: spec.suspend == true || spec.paused == true,
        observed_generation: status.observed_generation.as_i64(),
        secret_name: spec.secret_name.as_str().or(spec.target["name"].as_str()).map(str::to_owned),
    };
    Some(Resource { meta: metadata, conditions: status.conditions, body: Body::Other(conventions.into()) })
}
