//! What a cluster would make of a manifest in a pull request: how it is applied, and why it is refused.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use reckon_actors::model::kinds::{GATEWAY_GROUP, OWN_GROUP, SECRET};
use reckon_actors::model::{LAST_APPLIED, is_made_up_uid};
use serde_json::{Map, Value, json};

use super::built_in::Completeness;
use super::check_built_in;
use super::variables::excuse_variables;
use super::write::normalize;
use crate::k8s::schema::{Cause, Past, Schema};
use crate::k8s::tree::Tree;
use crate::kinds::{Origin, Resource};

/// What identifies an item of a list in a built-in kind: the first of these that all its items have.
const ITEM_KEYS: [&str; 4] = ["mountPath", "containerPort", "port", "name"];
/// Lists whose items have one of several sources, so that merging two of them gives a wrong one.
const UNIONS: [&str; 2] = ["env", "volumes"];

/// The common rules of the Gateway API, by kind, for when its definitions are not stored.
static GATEWAY_RULES: LazyLock<BTreeMap<String, Schema>> = LazyLock::new(|| {
    let mut text: Value =
        serde_saphyr::from_str(include_str!("gateway_rules.yaml")).expect("a test reads it");
    let schemas: BTreeMap<String, Schema> =
        serde_json::from_value(text["kinds"].take()).expect("a test reads it");
    schemas.into_iter().map(|(kind, schema)| (kind, schema.into_resource())).collect()
});

/// The schema that a cluster would hold `object` to, if it is known.
fn schema_of<'a>(resource: &'a Resource, object: &Value) -> Option<&'a Schema> {
    if resource.is_built_in() || resource.origin == Origin::Defined || resource.group == OWN_GROUP {
        let version = object["apiVersion"].text().rsplit('/').next()?;
        return Some(resource.version(version)?.schema());
    }
    GATEWAY_RULES.get(resource.id().name).filter(|_| resource.group == GATEWAY_GROUP)
}

/// The paths of the fields that a cluster does not know.
pub fn unknown_fields(resource: &Resource, manifest: &Value) -> Vec<String> {
    let unknown =
        schema_of(resource, manifest).map(|it| normalize(it, &mut manifest.clone(), Completeness::Whole));
    unknown.and_then(Result::ok).unwrap_or_default()
}

/// Why a cluster would refuse `object` in the place of `stored`. `None` if no schema is known for it.
pub fn refusals(resource: &Resource, object: &Value, stored: Option<&Value>) -> Option<Vec<Cause>> {
    let Some(schema) = schema_of(resource, object) else {
        let served = Vec::from_iter(resource.versions.iter().map(|version| &version.name));
        let is_known = resource.is_built_in() || resource.origin == Origin::Defined;
        return is_known.then(|| vec![Cause::unsupported("apiVersion", &object["apiVersion"], &served)]);
    };
    let stored = stored.filter(|_| !is_made_anew(object)).map(|stored| as_in_cluster(resource, stored));
    let stored = stored.as_deref();
    let mut faults = match resource.is_built_in() {
        true => check_built_in(resource, object, stored),
        false => schema.validate(object, stored.map_or(Past::None, Past::Stored)),
    };
    // The stored values may be digests, and the message may quote a value.
    let is_about_values =
        |fault: &Cause| resource.id() == SECRET && stored.is_some() && fault.field.starts_with("data");
    faults.retain(|fault| !fault.field.starts_with("status") && !is_about_values(fault));
    excuse_variables(&mut faults, object);
    Some(faults)
}

/// Whether the tool that deploys `object` deletes it first, so that nothing in it is immutable.
fn is_made_anew(object: &Value) -> bool {
    let annotation = |name: &str| object["metadata"]["annotations"][name].text();
    !annotation("helm.sh/hook").is_empty()
        || !annotation("argocd.argoproj.io/hook").is_empty()
        || annotation("argocd.argoproj.io/sync-options").contains("Force=true")
        || annotation("kustomize.toolkit.fluxcd.io/force").eq_ignore_ascii_case("enabled")
}

/// A claim from a file has no status. In a cluster it is bound, and so can grow.
fn as_in_cluster<'a>(resource: &Resource, stored: &'a Value) -> Cow<'a, Value> {
    let mut stored = Cow::Borrowed(stored);
    if resource.id().name == "PersistentVolumeClaim" && is_made_up_uid(stored["metadata"]["uid"].text()) {
        stored.to_mut()["status"] = json!({ "phase": "Bound" });
    }
    stored
}

/// `live` after `kubectl apply` of `manifest`. It keeps what the server and other writers set.
pub fn applied(resource: &Resource, live: &Value, manifest: &Value) -> Value {
    let last: Option<Value> = serde_json::from_str(live["metadata"]["annotations"][LAST_APPLIED].text()).ok();
    let mut merged = Merge { by_item: resource.is_built_in() }.value("", live, last.as_ref(), manifest);
    if let Some(schema) = schema_of(resource, manifest).filter(|_| resource.is_built_in()) {
        // The server writes `0.5` as `500m`, and leaves out what is empty. A wrong type is reported later.
        let mut normalized = merged.clone();
        if normalize(schema, &mut normalized, Completeness::Whole).is_ok() {
            let mut unchanged = live.clone();
            let is_same =
                normalize(schema, &mut unchanged, Completeness::Whole).is_ok() && unchanged == normalized;
            merged = if is_same { live.clone() } else { normalized };
        }
    }
    merged
}

/// A three-way merge. `last` is what was applied before, where the live object tells.
struct Merge {
    /// Whether lists are merged item by item. Those of a custom object are replaced.
    by_item: bool,
}

impl Merge {
    fn value(&self, name: &str, live: &Value, last: Option<&Value>, new: &Value) -> Value {
        match (live, new) {
            (Value::Object(_), Value::Object(_)) if name == "strategy" && new["type"] == "Recreate" => {
                new.clone()
            }
            (Value::Object(live), Value::Object(new)) => self.members(live, last, new).into(),
            (Value::Array(live), Value::Array(new)) if self.by_item => {
                self.items(name, live, last, new).into()
            }
            _ => new.clone(),
        }
    }

    fn members(
        &self,
        live: &Map<String, Value>,
        last: Option<&Value>,
        new: &Map<String, Value>,
    ) -> Map<String, Value> {
        let mut merged = Map::new();
        for (name, kept) in live.iter().filter(|(name, _)| !new.contains_key(*name)) {
            let rest = match (last.and_then(|last| last.get(name)), kept) {
                (None | Some(Value::Null), _) => Some(kept.clone()),
                // Others may have added to it, as to the annotations.
                (dropped, Value::Object(kept)) if matches!(name.as_str(), "labels" | "annotations") => {
                    Some(self.members(kept, dropped, &Map::new()).into())
                }
                _ => None,
            };
            merged.extend(rest.map(|rest| (name.clone(), rest)));
        }
        for (name, value) in new.iter().filter(|(_, value)| !value.is_null()) {
            let live = live.get(name).unwrap_or(&Value::Null);
            merged.insert(name.clone(), self.value(name, live, last.and_then(|last| last.get(name)), value));
        }
        merged
    }

    /// With no record of what was applied, the manifest is taken to list all the items.
    fn items(&self, name: &str, live: &[Value], last: Option<&Value>, new: &[Value]) -> Vec<Value> {
        let Some(key) =
            ITEM_KEYS.into_iter().find(|key| live.iter().chain(new).all(|item| !item[key].is_null()))
        else {
            return new.to_vec();
        };
        let id = |item: &Value| format!("{}/{}", item[key], item["protocol"].as_str().unwrap_or("TCP"));
        let by_id = |items| <[Value]>::iter(items).map(|item| (id(item), item)).collect::<HashMap<_, _>>();
        let kept = by_id(live);
        let earlier = last.map(|last| by_id(last.items()));
        let given: HashSet<_> = new.iter().map(id).collect();
        let merged = new.iter().map(|item| match kept.get(&id(item)) {
            Some(live) if earlier.is_some() || !UNIONS.contains(&name) => self.value(
                "",
                live,
                earlier.as_ref().and_then(|earlier| earlier.get(&id(item)).copied()),
                item,
            ),
            _ => item.clone(),
        });
        let is_foreign =
            |id: String| !given.contains(&id) && earlier.as_ref().is_some_and(|it| !it.contains_key(&id));
        merged.chain(live.iter().filter(|item| is_foreign(id(item))).cloned()).collect()
    }
}
