//! The objects that a pod template names.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::pod_spec::{Container, PodSpec};
use super::{Body, Resource};
use crate::deciders::workloads::kinds::*;
use crate::model::{Key, Kind};

/// A field of one object that names another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reference {
    pub target: Key,
    /// The one key that is read of a ConfigMap or a Secret. `None` for all of them.
    pub key: Option<String>,
    /// The path of the field that holds the reference.
    pub field: String,
    pub usage: Usage,
    /// Nothing fails for its absence.
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Usage {
    /// Read once, when a container starts.
    Environment,
    /// Files, which the kubelet keeps up to date.
    Volume,
    PullSecret,
    Other,
}

impl Reference {
    pub fn to(target: Key, field: impl Into<String>) -> Self {
        Self { target, key: None, field: field.into(), usage: Usage::Other, optional: false }
    }

    /// Whether `target` has the key that is asked for, as far as that is known.
    pub fn is_met_by(&self, target: &Resource) -> bool {
        match (&self.key, &target.body) {
            (Some(key), Body::Keys(Some(keys))) => keys.binary_search(key).is_ok(),
            _ => true,
        }
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Named {
    pub name: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EnvVar {
    pub name: String,
    pub value: String,
    value_from: EnvSource,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EnvSource {
    config_map_key_ref: Option<Box<Source>>,
    secret_key_ref: Option<Box<Source>>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EnvFrom {
    config_map_ref: Option<Source>,
    secret_ref: Option<Source>,
}

/// Any of the ways to name a ConfigMap or a Secret.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Source {
    #[serde(alias = "secretName")]
    name: String,
    key: Option<String>,
    items: Vec<Item>,
    optional: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Item {
    key: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeMount {
    name: String,
    sub_path: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Volume {
    name: String,
    config_map: Option<Source>,
    secret: Option<Source>,
    projected: Projected,
    persistent_volume_claim: Option<ClaimSource>,
    csi: Csi,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Projected {
    sources: Vec<Projection>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Projection {
    config_map: Option<Source>,
    secret: Option<Source>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource {
    claim_name: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Csi {
    node_publish_secret_ref: Named,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ResourceClaim {
    resource_claim_name: String,
    resource_claim_template_name: String,
}

/// Gathers the references of one pod spec.
struct Collector<'a> {
    namespace: &'a str,
    /// The path of the template.
    prefix: &'a str,
    found: Vec<Reference>,
}

impl PodSpec {
    /// All that it names, for a template at the path `prefix` of an object in `namespace`.
    pub fn references(&self, namespace: &str, prefix: &str) -> Vec<Reference> {
        let mut all = Collector { namespace, prefix, found: Vec::new() };
        all.name(SERVICE_ACCOUNT, self.service_account(), "serviceAccountName");
        all.name(PRIORITY_CLASS, &self.priority_class_name, "priorityClassName");
        all.name(RUNTIME_CLASS, &self.runtime_class_name, "runtimeClassName");
        for claim in &self.resource_claims {
            all.name(RESOURCE_CLAIM, &claim.resource_claim_name, "resourceClaims");
            all.name(RESOURCE_CLAIM_TEMPLATE, &claim.resource_claim_template_name, "resourceClaims");
        }
        for volume in &self.volumes {
            let mounts = self.all_containers().flat_map(|container| &container.volume_mounts);
            let mounts = mounts.filter(|mount| mount.name == volume.name);
            all.volume(volume, &mounts.map(|mount| mount.sub_path.as_str()).collect());
        }
        for (list, containers) in
            [("initContainers", &self.init_containers), ("containers", &self.containers)]
        {
            containers.iter().for_each(|container| all.environment(list, container));
        }
        for Named { name } in &self.image_pull_secrets {
            // The image may be public, or on the node already.
            let secret = Source { name: name.clone(), optional: true, ..Source::default() };
            all.source(SECRET, Some(&secret), "imagePullSecrets", Usage::PullSecret);
        }
        all.found
    }
}

impl Collector<'_> {
    fn name(&mut self, kind: Kind<'_>, name: &str, field: &str) {
        let namespace = if matches!(kind, PRIORITY_CLASS | RUNTIME_CLASS) { "" } else { self.namespace };
        if !name.is_empty() {
            self.found.push(Reference::to(kind.key(namespace, name), format!("{}spec.{field}", self.prefix)));
        }
    }

    fn source(&mut self, kind: Kind<'_>, source: Option<&Source>, field: &str, usage: Usage) {
        let Some(source) = source.filter(|source| !source.name.is_empty()) else { return };
        let whole = Reference {
            target: kind.key(self.namespace, &source.name),
            key: source.key.clone(),
            field: format!("{}spec.{field}", self.prefix),
            usage,
            optional: source.optional,
        };
        let items =
            source.items.iter().map(|item| Reference { key: Some(item.key.clone()), ..whole.clone() });
        self.found.extend(items);
        if source.items.is_empty() {
            self.found.push(whole);
        }
    }

    fn environment(&mut self, list: &str, container: &Container) {
        let path = format!("{list}[name={}]", container.name);
        for EnvFrom { config_map_ref, secret_ref } in &container.env_from {
            let field = format!("{path}.envFrom");
            self.source(CONFIG_MAP, config_map_ref.as_ref(), &field, Usage::Environment);
            self.source(SECRET, secret_ref.as_ref(), &field, Usage::Environment);
        }
        for EnvVar { name, value_from, .. } in container.env.iter().filter(|it| it.value.is_empty()) {
            let field = format!("{path}.env[name={name}]");
            self.source(CONFIG_MAP, value_from.config_map_key_ref.as_deref(), &field, Usage::Environment);
            self.source(SECRET, value_from.secret_key_ref.as_deref(), &field, Usage::Environment);
        }
    }

    /// `sub_paths` are those of the volume's mounts, where an empty one mounts all of it.
    fn volume(&mut self, volume: &Volume, sub_paths: &BTreeSet<&str>) {
        let field = format!("volumes[name={}]", volume.name);
        if let Some(ClaimSource { claim_name }) = &volume.persistent_volume_claim {
            self.name(CLAIM, claim_name, &field);
        }
        // The kubelet does not set up a volume that no container mounts.
        if sub_paths.is_empty() {
            return;
        }
        self.name(SECRET, &volume.csi.node_publish_secret_ref.name, &field);
        let projected = volume.projected.sources.iter().map(|it| (&it.config_map, &it.secret));
        for (config_map, secret) in [(&volume.config_map, &volume.secret)].into_iter().chain(projected) {
            for (kind, source) in [(CONFIG_MAP, config_map), (SECRET, secret)] {
                match source {
                    Some(source) if source.items.is_empty() && !sub_paths.contains("") => {
                        self.single_files(kind, source, &field, sub_paths);
                    }
                    source => self.source(kind, source.as_ref(), &field, Usage::Volume),
                }
            }
        }
    }

    /// With `subPath` the object has to exist, but only those keys are read, once, and they may be absent.
    fn single_files(&mut self, kind: Kind<'_>, source: &Source, field: &str, sub_paths: &BTreeSet<&str>) {
        if !source.optional {
            self.name(kind, &source.name, field);
        }
        for &key in sub_paths {
            let file = Source {
                name: source.name.clone(),
                key: Some(key.into()),
                items: Vec::new(),
                optional: true,
            };
            self.source(kind, Some(&file), field, Usage::Environment);
        }
    }
}
