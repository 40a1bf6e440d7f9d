//! Services, and what leads to and from them.

use std::fmt;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::references::Named;
use super::{Body, Labels, Manifest, Meta, Reference, Resource, parse};
use crate::deciders::workloads::kinds::{INGRESS_CLASS, SECRET, SERVICE};
use crate::model::{Key, Object};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Port {
    Number(i64),
    Name(String),
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => write!(f, "`{name}`"),
        }
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Service {
    pub selector: Labels,
    pub ports: Vec<ServicePort>,
    pub external_name: String,
    r#type: ServiceType,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
enum ServiceType {
    LoadBalancer,
    NodePort,
    #[default]
    #[serde(other)]
    Internal,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ServicePort {
    pub name: String,
    pub port: i64,
    target_port: Option<Port>,
}

impl Service {
    /// Whether Kubernetes finds its endpoints among pods.
    pub fn selects_pods(&self) -> bool {
        !self.selector.is_empty() && self.external_name.is_empty()
    }

    pub fn is_exposed(&self) -> bool {
        self.r#type != ServiceType::Internal
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.selects_pods() && labels.contains_all(&self.selector)
    }

    /// An ExternalName passes any port on.
    pub fn has_port(&self, wanted: &Port) -> bool {
        let is_it = |port: &ServicePort| match wanted {
            Port::Number(number) => port.port == *number,
            Port::Name(name) => port.name == *name,
        };
        !self.external_name.is_empty() || self.ports.iter().any(is_it)
    }
}

impl ServicePort {
    pub fn target(&self) -> Port {
        self.target_port.clone().filter(|it| *it != Port::Number(0)).unwrap_or(Port::Number(self.port))
    }

    /// Whether the two are versions of one port: an edit seldom changes both the name and the number.
    pub fn is_version_of(&self, other: &Self) -> bool {
        self.port == other.port || self.name == other.name
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct EndpointSlice {
    pub service: Option<Key>,
    pub has_endpoints: bool,
    pub has_ready: bool,
    /// The names of the Service's ports for which a target was found.
    pub ports: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Ingress {
    pub references: Vec<Reference>,
    /// Each reference to a Service, with the port.
    pub backends: Vec<(Reference, Port)>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Webhooks(pub Vec<Webhook>);

#[derive(Debug, PartialEq)]
pub(crate) struct Webhook {
    pub name: String,
    /// `None` for one that is called by its URL.
    pub backend: Option<(Reference, Port)>,
    /// Whether a write is refused when the call fails.
    pub fails_closed: bool,
}

impl Webhooks {
    pub fn calls(&self, service: &Key) -> bool {
        self.0.iter().flat_map(|webhook| &webhook.backend).any(|(it, _)| it.target == *service)
    }
}

pub(super) fn read_service(object: &Object) -> Option<Resource> {
    let Manifest::<Service, IgnoredAny> { metadata, spec, .. } = parse(object)?;
    Some(Resource::new(metadata, Body::Service(Box::new(spec))))
}

pub(super) fn read_slice(key: &Key, object: &Object) -> Option<Resource> {
    #[derive(Deserialize)]
    struct Slice {
        metadata: Meta,
        endpoints: Option<Vec<Endpoint>>,
        ports: Option<Vec<Named>>,
    }
    #[derive(Deserialize)]
    struct Endpoint {
        conditions: Option<EndpointConditions>,
    }
    #[derive(Deserialize)]
    struct EndpointConditions {
        ready: Option<bool>,
    }
    let Slice { metadata, endpoints, ports } = parse(object)?;
    let endpoints = endpoints.unwrap_or_default();
    let is_ready = |endpoint: &Endpoint| endpoint.conditions.as_ref().and_then(|it| it.ready) != Some(false);
    let slice = EndpointSlice {
        service: metadata.labels.get("kubernetes.io/service-name").map(|it| SERVICE.key(key.namespace(), it)),
        has_endpoints: !endpoints.is_empty(),
        has_ready: endpoints.iter().any(is_ready),
        ports: ports.into_iter().flatten().map(|port| port.name).collect(),
    };
    // Without its generation, an update that changes none of this reads as no change.
    Some(Resource::new(Meta { generation: None, ..metadata }, Body::EndpointSlice(slice.into())))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct IngressSpec {
    ingress_class_name: String,
    default_backend: Backend,
    rules: Vec<IngressRule>,
    tls: Vec<IngressTls>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IngressRule {
    http: IngressPaths,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IngressPaths {
    paths: Vec<IngressPath>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct IngressPath {
    backend: Backend,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Backend {
    service: Option<ServiceBackend>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServiceBackend {
    name: String,
    port: BackendPort,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BackendPort {
    name: Option<String>,
    number: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct IngressTls {
    secret_name: String,
}

pub(super) fn read_ingress(key: &Key, object: &Object) -> Option<Resource> {
    let Manifest::<IngressSpec, IgnoredAny> { metadata, spec, .. } = parse(object)?;
    let routed = spec.rules.into_iter().flat_map(|rule| rule.http.paths).map(|it| (it.backend, "spec.rules"));
    let backends =
        routed.chain([(spec.default_backend, "spec.defaultBackend")]).filter_map(|(backend, field)| {
            let ServiceBackend { name, port } = backend.service?;
            let port = port.name.map_or(Port::Number(port.number), Port::Name);
            // To AWS's controller this names an action in an annotation, and no Service.
            let is_action = port == Port::Name("use-annotation".into());
            (!is_action).then(|| (Reference::to(SERVICE.key(key.namespace(), &name), field), port))
        });
    let backends: Vec<_> = backends.collect();

    let mut references: Vec<_> = backends.iter().map(|(service, _)| service.clone()).collect();
    if !spec.ingress_class_name.is_empty() {
        references
            .push(Reference::to(INGRESS_CLASS.key("", &spec.ingress_class_name), "spec.ingressClassName"));
    }
    let annotations = object.metadata().ok()?.annotations;
    let is_issued =
        annotations.keys().any(|it| it.starts_with("cert-manager.io/") || it == "kubernetes.io/tls-acme");
    let secrets = spec.tls.iter().filter(|tls| !is_issued && !tls.secret_name.is_empty());
    references
        .extend(secrets.map(|tls| Reference::to(SECRET.key(key.namespace(), &tls.secret_name), "spec.tls")));
    Some(Resource::new(metadata, Body::Ingress(Box::new(Ingress { references, backends }))))
}

pub(super) fn read_webhooks(object: &Object) -> Option<Resource> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Configuration {
        metadata: Meta,
        webhooks: Vec<Entry>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Entry {
        name: String,
        failure_policy: String,
        client_config: ClientConfig,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct ClientConfig {
        service: Option<Target>,
    }
    #[derive(Deserialize)]
    struct Target {
        namespace: String,
        name: String,
        port: Option<i64>,
    }
    let Configuration { metadata, webhooks } = parse(object)?;
    let webhook = |Entry { name, failure_policy, client_config }| {
        let field = format!("webhooks[name={name}].clientConfig");
        let backend = client_config.service.map(|it| {
            (Reference::to(SERVICE.key(&it.namespace, &it.name), field), Port::Number(it.port.unwrap_or(443)))
        });
        Webhook { name, backend, fails_closed: failure_policy != "Ignore" }
    };
    Some(Resource::new(metadata, Body::Webhooks(Webhooks(webhooks.into_iter().map(webhook).collect()))))
}
