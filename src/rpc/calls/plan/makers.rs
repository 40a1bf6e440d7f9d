//! Objects that are not in the files, because others will make them.

use std::cell::{LazyCell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};

use reckon_actors::decider::Problem;
use reckon_actors::deciders::gateways::kinds::{GATEWAY, LISTENER_SET};
use reckon_actors::deciders::shards::APPLICATION;
use reckon_actors::model::kinds::SECRET;
use reckon_actors::model::{Key, Kind, Object, Objects};
use serde_json::Value;

use super::Unknown;
use super::manifests::Manifests;
use super::standing::Standing;
use super::unknowns::{EXTERNAL_SECRET, SEALED_SECRET};
use crate::admission::variables::holds_variable;
use crate::k8s::tree::Tree;

const CERTIFICATE: Kind<'static> = Kind::new("cert-manager.io", "Certificate");
const HELM_RELEASE: Kind<'static> = Kind::new("helm.toolkit.fluxcd.io", "HelmRelease");
const DEPLOYMENT: Kind<'static> = Kind::new("apps", "Deployment");
const INGRESS: Kind<'static> = Kind::new("networking.k8s.io", "Ingress");
/// With one of these, cert-manager makes the Secrets that an object names for TLS.
const ISSUER_ANNOTATIONS: [&str; 2] = ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer"];

pub struct Makers<'a> {
    before: &'a Objects,
    after: &'a Objects,
    /// The Secrets that some object is known to make.
    secrets: BTreeSet<Key>,
    /// By the namespace that it installs into, a release or an Application whose objects are not known.
    unexpanded: BTreeMap<String, &'a Key>,
    /// The custom objects that have a pod template, with its labels.
    custom_workloads: OnceCell<Vec<(&'a Key, Value)>>,
}

enum Absence<'a> {
    Missing,
    /// This object may make it.
    Unknown(&'a Key),
    Made,
}

impl<'a> Makers<'a> {
    pub fn new(before: &'a Objects, after: &'a Objects) -> Self {
        let installers = [HELM_RELEASE, APPLICATION].into_iter().flat_map(|kind| after.of_kind(kind));
        let unexpanded = installers.filter_map(|(key, object)| {
            let value = object.to_value();
            // What one that has already run has made is in the store.
            if before.get(key) == Some(object) && !value["status"].is_null() {
                return None;
            }
            let targets = [&value["spec"]["targetNamespace"], &value["spec"]["destination"]["namespace"]];
            Some((targets.into_iter().find_map(Value::as_str).unwrap_or(key.namespace()).to_owned(), key))
        });
        Self {
            before,
            after,
            secrets: made_secrets(after),
            unexpanded: unexpanded.collect(),
            custom_workloads: OnceCell::new(),
        }
    }

    /// Whether `key`, which is absent, will or may come to exist.
    pub fn may_make(&self, key: &Key) -> bool {
        !matches!(self.absence(key), Absence::Missing)
    }

    fn absence(&self, key: &Key) -> Absence<'a> {
        if self.secrets.contains(key) {
            return Absence::Made;
        }
        let installer = match key.namespace() {
            "" => self.unexpanded.values().next(),
            namespace => self.unexpanded.get(namespace),
        };
        // What the plan deletes is missed, unless it hands that over to a new installer.
        let installer =
            installer.filter(|it| self.before.get(key).is_none() || self.before.get(it).is_none());
        installer.map_or(Absence::Missing, |installer| Absence::Unknown(installer))
    }

    /// What may bring the pods for a Service which selects none: an installer, if either of them is new, or a
    /// custom workload such as an Argo Rollout.
    fn maker_of_pods(&self, service: &Key) -> Option<&'a Key> {
        let is_changed = |key| self.before.get(key) != self.after.get(key);
        let installer = self.unexpanded.get(service.namespace()).copied();
        installer.filter(|installer| is_changed(service) || is_changed(installer)).or_else(|| {
            let selector = self.after.get(service)?.to_value()["spec"]["selector"].take();
            let is_selected = |(key, labels): &&(&Key, Value)| {
                key.namespace() == service.namespace()
                    && selector.members().all(|(name, value)| labels[name] == *value)
            };
            self.custom_workloads
                .get_or_init(|| custom_workloads(self.after))
                .iter()
                .find(is_selected)
                .map(|(key, _)| *key)
        })
    }

    /// Takes out of `introduced` the problems that only miss what others make, or that hang on a variable.
    /// Returns those of them that may yet come about.
    pub fn excuse(
        &self,
        introduced: &mut Vec<Problem>,
        [before, after]: &[Standing<'_>; 2],
        manifests: &Manifests,
        has_only_files: bool,
    ) -> Vec<Unknown> {
        let used_in_base = BTreeSet::from_iter(before.absent());
        let made_in_base = LazyCell::new(|| made_secrets(self.before));
        let mut unknowns = Vec::new();
        introduced.retain(|problem| {
            let mut dependencies = after.dependencies(problem);
            let lacks_pods =
                dependencies.clone().any(|it| it.object.kind() == DEPLOYMENT && it.object.name().is_empty());
            let maker_of_pods = lacks_pods.then(|| self.maker_of_pods(&problem.object)).flatten();
            let has_variable = holds_variable(&problem.message)
                || lacks_pods && manifests.variables(&problem.object).iter().any(|path| is_deciding(path))
                || dependencies.any(|it| {
                    !it.fields.is_empty()
                        && manifests
                            .variables(&it.object)
                            .iter()
                            .any(|path| is_deciding(path) && it.covers_field(path))
                });
            // With no cluster to look at, what the base did without is taken to be made elsewhere.
            let is_untouched = self.before.get(&problem.object) == self.after.get(&problem.object);
            let is_outside = |key: &Key| {
                has_only_files
                    && self.before.get(key).is_none()
                    && (is_untouched || used_in_base.contains(key))
                    && !made_in_base.contains(key)
            };
            let lacks = after.new_lacks(problem, before);
            let absent = lacks.iter().filter(|lack| lack.key.is_none()).map(|lack| lack.object);
            let absences = Vec::from_iter(absent.map(|key| (key, self.absence(key))));
            let mut missing = absences
                .iter()
                .filter(|(key, it)| matches!(it, Absence::Missing) && !holds_variable(key.name()));
            let outside = missing.clone().next().map(|(key, _)| key);
            let is_missing =
                missing.any(|(key, _)| !is_outside(key)) || !has_variable && absences.len() < lacks.len();
            let installer = absences
                .iter()
                .find_map(|(key, it)| if let Absence::Unknown(by) = it { Some((key, by)) } else { None });
            let reason = match installer {
                _ if is_missing => return true,
                Some((key, installer)) => {
                    format!("{key} is not in the files, but {installer} was not expanded, and may make it.")
                }
                None if let Some(key) = outside => {
                    format!("{key} is not in the files. The base needs it too, so it may be made elsewhere.")
                }
                None if has_variable => format!("What {} comes to depends on a variable.", problem.object),
                None => match maker_of_pods {
                    Some(by) => {
                        format!("{by} was not expanded, and may make the pods of {}.", problem.object)
                    }
                    None => return absences.is_empty(),
                },
            };
            let range = vec![format!("possibly: {}", problem.message)];
            unknowns.push(Unknown {
                objects: vec![problem.object.clone()],
                reason,
                range,
                ..Unknown::default()
            });
            false
        });
        unknowns
    }
}

/// Whether a variable at `path` can break a reference with no trace of it in the problem's message.
fn is_deciding(path: &str) -> bool {
    ["hostname", "elector", "labels"].iter().any(|part| path.contains(part))
}

fn custom_workloads(objects: &Objects) -> Vec<(&Key, Value)> {
    let custom =
        objects.kinds().filter(|kind| kind.group.contains('.')).flat_map(|kind| objects.of_kind(kind));
    let labels =
        |object: &Object| object.to_value().pointer_mut("/spec/template/metadata/labels").map(Value::take);
    custom.filter_map(|(key, object)| Some((key, labels(object)?))).collect()
}

fn made_secrets(objects: &Objects) -> BTreeSet<Key> {
    let makers = [CERTIFICATE, SEALED_SECRET, EXTERNAL_SECRET, GATEWAY, LISTENER_SET, INGRESS];
    let secrets = makers.iter().flat_map(|&kind| objects.of_kind(kind)).flat_map(|(key, object)| {
        let object = object.to_value();
        Vec::from_iter(secrets_of(key, &object).into_iter().map(|name| SECRET.key(key.namespace(), name)))
    });
    secrets.collect()
}

/// The names of the Secrets that a controller makes for `object`.
fn secrets_of<'v>(key: &'v Key, object: &'v Value) -> Vec<&'v str> {
    let spec = &object["spec"];
    let has_issuer =
        ISSUER_ANNOTATIONS.iter().any(|name| object["metadata"]["annotations"][name].is_string());
    match key.kind() {
        CERTIFICATE => vec![spec["secretName"].text()],
        SEALED_SECRET | EXTERNAL_SECRET => vec![spec["target"]["name"].as_str().unwrap_or(key.name())],
        _ if !has_issuer => Vec::new(),
        INGRESS => spec["tls"].items().iter().map(|tls| tls["secretName"].text()).collect(),
        _ => {
            let references =
                spec["listeners"].items().iter().flat_map(|it| it["tls"]["certificateRefs"].items());
            references.map(|reference| reference["name"].text()).collect()
        }
    }
}
