//! A pod template, and the nodes that it fits.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::references::{EnvFrom, EnvVar, Named, ResourceClaim, Volume, VolumeMount};
use super::{Labels, Node, Port, Taint, parse};
use crate::deciders::workloads::kinds::{CRON_JOB, POD, WORKLOADS};
use crate::model::{Key, LabelOperator, Object, Quantity};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct PodTemplate {
    metadata: TemplateMeta,
    pub spec: PodSpec,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct TemplateMeta {
    labels: Labels,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub volumes: Vec<Volume>,
    pub image_pull_secrets: Vec<Named>,
    service_account_name: String,
    pub priority_class_name: String,
    pub runtime_class_name: String,
    pub resource_claims: Vec<ResourceClaim>,
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub name: String,
    pub image: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub env: Vec<EnvVar>,
    pub env_from: Vec<EnvFrom>,
    pub volume_mounts: Vec<VolumeMount>,
    ports: Vec<ContainerPort>,
    resources: Resources,
    readiness_probe: Probe,
    liveness_probe: Probe,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerPort {
    name: String,
    container_port: i64,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Resources {
    requests: BTreeMap<String, Quantity>,
    limits: BTreeMap<String, Quantity>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Probe {
    http_get: Option<ProbeAction>,
    tcp_socket: Option<ProbeAction>,
    grpc: Option<ProbeAction>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct ProbeAction {
    port: Option<Port>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: NodeSelector,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelector {
    node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelectorTerm {
    match_expressions: Vec<NodeRequirement>,
    match_fields: Vec<NodeRequirement>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct NodeRequirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

impl PodTemplate {
    /// A list is parsed into room for four items at least, and these are large and mostly alone.
    pub(super) fn shrunk(mut self) -> Box<Self> {
        let PodSpec { containers, init_containers, volumes, tolerations, .. } = &mut self.spec;
        for container in containers.iter_mut().chain(&mut *init_containers) {
            container.env_from.shrink_to_fit();
            container.ports.shrink_to_fit();
            container.volume_mounts.shrink_to_fit();
        }
        containers.shrink_to_fit();
        init_containers.shrink_to_fit();
        volumes.shrink_to_fit();
        tolerations.shrink_to_fit();
        Box::new(self)
    }

    /// The template of a workload. A Pod is its own.
    pub fn of(key: &Key, object: &Object) -> Option<Self> {
        match key.kind() {
            POD => parse(object),
            kind if WORKLOADS.contains(&kind) => super::workload::template(object),
            _ => None,
        }
    }

    /// The path of the template in the object `key`, with a dot after it.
    pub fn path_in(key: &Key) -> &'static str {
        match key.kind() {
            POD => "",
            CRON_JOB => "spec.jobTemplate.spec.template.",
            _ => "spec.template.",
        }
    }

    pub fn labels(&self) -> &Labels {
        &self.metadata.labels
    }
}

impl PodSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    pub fn service_account(&self) -> &str {
        if self.service_account_name.is_empty() { "default" } else { &self.service_account_name }
    }

    /// Each declared port's name and number.
    pub fn ports(&self) -> impl Iterator<Item = (&str, i64)> {
        self.all_containers().flat_map(|it| &it.ports).map(|port| (port.name.as_str(), port.container_port))
    }

    /// Whether a container declares `port`. A probe of it shows as well that it is served.
    pub fn declares(&self, port: &Port) -> bool {
        let probes = self.all_containers().flat_map(|it| [&it.readiness_probe, &it.liveness_probe]);
        let mut probed = probes.flat_map(|it| [&it.http_get, &it.tcp_socket, &it.grpc]).flatten();
        match port {
            Port::Name(wanted) => self.ports().any(|(name, _)| name == wanted),
            Port::Number(wanted) => {
                self.ports().any(|(_, number)| number == *wanted)
                    || probed.any(|action| action.port.as_ref() == Some(port))
            }
        }
    }

    /// Whether the scheduler would take `node` if it were empty. Other pods' rules are not considered.
    pub fn fits(&self, name: &str, labels: &Labels, node: &Node) -> bool {
        let terms = &self.affinity.node_affinity.required.node_selector_terms;
        let has_room = |(resource, room): (&String, &Quantity)| self.request(resource) <= *room;
        labels.contains_all(&self.node_selector)
            && (terms.is_empty() || terms.iter().any(|term| term.matches(name, labels)))
            && node.barriers().all(|taint| self.tolerations.iter().any(|it| it.tolerates(&taint)))
            && node.allocatable.iter().all(has_room)
    }

    /// A limit stands for the request that is not given.
    fn request(&self, resource: &str) -> Quantity {
        let of = |container: &Container| {
            let Resources { requests, limits } = &container.resources;
            requests.get(resource).or(limits.get(resource)).copied().unwrap_or_default()
        };
        let running: Quantity = self.containers.iter().map(of).sum();
        self.init_containers.iter().map(of).fold(running, Quantity::max)
    }
}

impl Container {
    pub fn has_limit(&self, resource: &str) -> bool {
        self.resources.limits.contains_key(resource)
    }
}

impl NodeSelectorTerm {
    fn matches(&self, name: &str, labels: &Labels) -> bool {
        self.match_expressions.iter().all(|it| it.holds_for(labels.get(&it.key)))
            && self.match_fields.iter().all(|it| it.holds_for(Some(name)))
    }
}

impl NodeRequirement {
    fn holds_for(&self, value: Option<&str>) -> bool {
        let bound = || self.values.first()?.parse().ok();
        let operator = match self.operator.as_str() {
            "In" => Some(LabelOperator::In(self.values.clone())),
            "NotIn" => Some(LabelOperator::NotIn(self.values.clone())),
            "Exists" => Some(LabelOperator::Exists),
            "DoesNotExist" => Some(LabelOperator::DoesNotExist),
            "Gt" => bound().map(LabelOperator::GreaterThan),
            "Lt" => bound().map(LabelOperator::LessThan),
            _ => None,
        };
        operator.is_some_and(|operator| operator.holds_for(value))
    }
}

impl Toleration {
    fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}
