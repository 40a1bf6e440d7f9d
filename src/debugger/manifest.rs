//! Turns stored objects into what `kubectl apply` takes.

use reckon_actors::model::kinds::{CRD, NAMESPACE};
use reckon_actors::model::{Key, Kind, LAST_APPLIED, Object};
use serde_json::{Value, json};

use super::fields::{self, Step};
use crate::k8s::schema::Schema;
use crate::k8s::tree::Tree;
use crate::kinds::Kinds;

/// Beginnings of the annotations, labels and finalizers that Kubernetes sets, and will set again.
const SET_BY_KUBERNETES: [&str; 13] = [
    LAST_APPLIED,
    "batch.kubernetes.io/",
    "control-plane.alpha.kubernetes.io/",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "endpoints.kubernetes.io/",
    "foregroundDeletion",
    "kubernetes.io/pv-protection",
    "kubernetes.io/pvc-protection",
    "pv.kubernetes.io/",
    "service.kubernetes.io/load-balancer-cleanup",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/",
];

/// What others need comes first. A quota comes late, since it refuses Pods until its usage is counted.
const FIRST: &str = "PriorityClass StorageClass ServiceAccount Secret ConfigMap PersistentVolume \
    PersistentVolumeClaim ClusterRole Role ClusterRoleBinding RoleBinding LimitRange NetworkPolicy Service";
const LAST: &str = "ResourceQuota APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration";

/// Sorts objects into an order in which they can be created.
pub(crate) fn apply_order(key: &Key) -> impl Ord + use<> {
    let place = |kinds: &str| kinds.split(' ').position(|kind| kind == key.kind().name);
    let rank = match (key.kind(), place(FIRST), place(LAST)) {
        (CRD | NAMESPACE, ..) => (0, 0),
        (_, Some(place), _) => (1, place),
        (_, _, Some(place)) => (3, place),
        _ => (2, 0),
    };
    (rank, key.clone())
}

/// The object without its identity, its status, and what the cluster allocated to it.
pub(crate) fn clean(key: &Key, object: &Object) -> Value {
    let mut manifest = object.to_value();
    let metadata = manifest.unset("metadata").unwrap_or_default();
    manifest.unset("status");
    // Owners are left out too: the garbage collector deletes an object whose owner's uid is gone.
    manifest["metadata"] = json!({ "name": key.name() });
    manifest["metadata"].set("namespace", metadata.get("namespace").cloned());
    for name in ["annotations", "finalizers", "labels"] {
        manifest["metadata"].set(name, metadata.get(name).and_then(without_kubernetes_own));
    }
    let Some(spec) = manifest.get_mut("spec") else { return manifest };
    let Kind { group, name } = key.kind();
    match (group, name) {
        ("", "Namespace") => drop(manifest.unset("spec")),
        ("", "Service") => clean_service(spec, &metadata),
        ("", "Pod") => {
            spec.unset("ephemeralContainers");
            unset_unless_chosen(spec, "nodeName", &metadata);
        }
        ("", "PersistentVolumeClaim")
            if metadata["annotations"].get("pv.kubernetes.io/bound-by-controller").is_some() =>
        {
            spec.unset("volumeName");
        }
        ("", "PersistentVolume") => {
            if let Some(claim) = spec.get_mut("claimRef") {
                claim.unset("uid");
                claim.unset("resourceVersion");
            }
        }
        ("batch", "Job") if spec["manualSelector"] != true => {
            spec.unset("selector");
            for path in ["/metadata/labels", "/spec/template/metadata/labels"] {
                if let Some(Value::Object(labels)) = manifest.pointer_mut(path) {
                    labels.retain(|name, _| !name.ends_with("controller-uid") && !name.ends_with("job-name"));
                }
            }
        }
        _ => {}
    }
    manifest
}

/// `None` if nothing is left.
fn without_kubernetes_own(entries: &Value) -> Option<Value> {
    let is_kept = |name: &str| name != "orphan" && !SET_BY_KUBERNETES.iter().any(|own| name.starts_with(own));
    let kept: Value = match entries {
        Value::Array(names) => names.iter().filter(|name| is_kept(name.text())).cloned().collect(),
        map => map.members().filter(|(name, _)| is_kept(name)).map(|(name, it)| (name, it.clone())).collect(),
    };
    (kept.members().next().is_some() || !kept.items().is_empty()).then_some(kept)
}

fn clean_service(spec: &mut Value, metadata: &Value) {
    if spec["clusterIP"] != "None" {
        unset_unless_chosen(spec, "clusterIP", metadata);
    }
    spec.unset("clusterIPs");
    unset_unless_chosen(spec, "healthCheckNodePort", metadata);
    let applied = last_applied(metadata);
    for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
        let entry = format!(r#"k:{{"port":{},"protocol":{}}}"#, port["port"], port["protocol"]);
        let owns = |it: &Value| it["fieldsV1"]["f:spec"]["f:ports"][&entry].get("f:nodePort").is_some();
        let is_chosen = metadata["managedFields"].items().iter().any(owns)
            || applied["spec"]["ports"].items().iter().any(|it| it["nodePort"] == port["nodePort"]);
        if !is_chosen {
            port.unset("nodePort");
        }
    }
}

/// What the cluster allocates has no field manager. What somebody chose has one, and stays.
fn unset_unless_chosen(spec: &mut Value, name: &str, metadata: &Value) {
    let path = [Step::Member("spec"), Step::Member(name)];
    let is_managed = fields::managers(&metadata["managedFields"], &path).next().is_some();
    if !is_managed && last_applied(metadata)["spec"][name].text().is_empty() {
        spec.unset(name);
    }
}

fn last_applied(metadata: &Value) -> Value {
    serde_json::from_str(metadata["annotations"][LAST_APPLIED].text()).unwrap_or_default()
}

/// What to apply so that the `live` object becomes `manifest`, and loses what it has beyond that.
///
/// `kubectl apply` removes only what its own last apply set. Any other field needs a `null`. An item of a merged
/// list cannot be named so, and `$patch: delete` gets lost on the way, so then `live` is applied first.
/// So it is for an annotation, whose `null` kubectl turns into an empty text.
pub(crate) fn replacing(mut manifest: Value, key: &Key, live: &Object, kinds: &Kinds) -> Vec<Value> {
    let built_in = kinds.by_kind(key.kind()).filter(|resource| resource.is_built_in());
    let schema = built_in.map_or(Schema::anything(), |resource| resource.preferred().schema());
    let applied = last_applied(&live.to_value()["metadata"]);
    let live = clean(key, live);
    let mut leaves_items = mark_removals(&mut manifest, &live, &applied, schema);
    if let Some(Value::Object(annotations)) = manifest.pointer_mut("/metadata/annotations") {
        leaves_items |= annotations.values().any(Value::is_null);
        annotations.retain(|_, value| !value.is_null());
    }
    leaves_items.then_some(live).into_iter().chain([manifest]).collect()
}

/// Adds the `null`s. Returns whether some list item would stay that should go.
fn mark_removals(wanted: &mut Value, live: &Value, applied: &Value, schema: &Schema) -> bool {
    let mut leaves_items = false;
    match (wanted, schema.patch_merge_key.as_deref()) {
        (Value::Object(members), _) => {
            for (name, live) in live.members().filter(|(_, live)| !live.is_null()) {
                // Others keep entries in these too, so each is removed by itself.
                if matches!(name.as_str(), "annotations" | "labels") && live.is_object() {
                    members.entry(name).or_insert_with(|| json!({}));
                }
                match members.get_mut(name) {
                    Some(wanted) => {
                        let schema = schema.member(name).unwrap_or(Schema::anything());
                        leaves_items |= mark_removals(wanted, live, &applied[name], schema);
                    }
                    None if applied.get(name).is_none() => drop(members.insert(name.clone(), Value::Null)),
                    None => {}
                }
            }
        }
        (Value::Array(items), Some(id)) => {
            for live in live.items() {
                let applied = applied.items().iter().find(|item| item[id] == live[id]);
                leaves_items |= match items.iter_mut().find(|item| item[id] == live[id]) {
                    Some(wanted) => {
                        mark_removals(wanted, live, applied.unwrap_or(&Value::Null), schema.item())
                    }
                    None => applied.is_none(),
                };
            }
        }
        _ => {}
    }
    leaves_items
}
