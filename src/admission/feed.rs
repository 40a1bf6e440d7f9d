//! Admits objects that exist elsewhere, or are proposed in files.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use reckon_actors::DECIDERS;
use reckon_actors::model::kinds::{CRD, OWN_GROUP, SECRET};
use reckon_actors::model::{
    DigestKey, Draft, Key, Kind, Object, Objects, RESERVED_KEY, Scope, SecretFacts, read_value,
};
use reckon_actors::store::{Rejection, Write};
use reckon_actors::words::list;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::built_in;
use super::variables::excuse_variables;
use crate::input::{Event, Manifest};
use crate::k8s::schema::{Cause, Past, Path, Schema};
use crate::k8s::tree::{DEPTH_LIMIT, Tree};
use crate::kinds::{Kinds, Origin, Registry, Resource, events};

/// Further warnings about one feed are only counted.
const WARNINGS_LIMIT: usize = 100;

/// What is to become one transaction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Feed {
    pub manifests: Vec<Manifest>,
    /// These need only a kind and a name. They apply after the manifests.
    pub deletions: Vec<Manifest>,
    /// Stored objects in these scopes are deleted, unless a manifest names them.
    pub prune: Vec<Scope>,
    /// For manifests that give none, in place of `default`.
    pub namespace: Option<String>,
    /// Stores digests in place of Secrets' values.
    pub redact: bool,
    /// The manifests are as a cluster stored them, so one without a status has none.
    pub exact: bool,
    /// Transactions that come before this one. The caller takes them out, and admits each by itself.
    pub history: Vec<Event>,
}

impl Feed {
    /// The `served` kinds, with those that the feed itself defines.
    pub(crate) fn kinds(&self, served: Arc<Kinds>) -> Arc<Kinds> {
        let definitions = self.manifests.iter().filter(|it| it.kind() == Some(CRD));
        let defined =
            definitions.filter_map(|manifest| Resource::defined_by(&manifest.json, Origin::Defined));
        let defined = defined.map(Arc::new).collect_vec();
        if defined.is_empty() { served } else { Arc::new(served.with(defined)) }
    }
}

/// The writes that a feed comes to, and what was wrong with it.
#[derive(Default)]
pub struct Admitted {
    /// A rejection is among these too.
    pub writes: Vec<Write>,
    pub rejected: Vec<Rejection>,
    pub warnings: Vec<String>,
    /// How many objects needed a namespace and gave none.
    pub assumed_namespace: usize,
}

/// A manifest that does not say which object it is.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {fault}")]
pub struct BadManifest {
    pub origin: String,
    pub fault: String,
}

/// Each manifest is freed as its write is made, so a feed is held once and never as a tree.
pub fn admit_feed(
    mut feed: Feed,
    registry: &Registry,
    objects: &Objects,
    digest_key: &DigestKey,
) -> Result<Admitted, BadManifest> {
    let namespace = feed.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or("default");
    let mut manifests = Vec::from_iter(feed.manifests.iter_mut().map(|manifest| &mut manifest.json));
    for decider in DECIDERS {
        (decider.complete_feed)(&mut manifests, namespace, objects);
    }
    let kinds = feed.kinds(registry.kinds(objects));
    let mut admission = Admission {
        kinds: &kinds,
        objects,
        digest_key,
        namespace,
        redact: feed.redact,
        exact: feed.exact,
        admitted: Admitted::default(),
        places: HashMap::new(),
        repeated: Vec::new(),
        unlisted_warnings: 0,
    };
    for manifest in feed.manifests {
        admission.put(&manifest).map_err(|fault| BadManifest { origin: manifest.origin, fault })?;
    }
    for manifest in feed.deletions {
        admission.delete(&manifest).map_err(|fault| BadManifest { origin: manifest.origin, fault })?;
    }

    let Admission { mut admitted, repeated, unlisted_warnings, .. } = admission;
    admitted.warnings.extend(repetition_warning(&repeated));
    if unlisted_warnings > 0 {
        admitted.warnings.push(format!("{unlisted_warnings} more warnings are not shown"));
    }
    admitted.writes.extend(feed.prune.into_iter().map(Write::Prune));
    for write in &admitted.writes {
        if let Write::Reject(rejection) = write {
            admitted.rejected.push(rejection.clone());
        }
    }
    Ok(admitted)
}

/// One line for all, since collectors save many objects twice.
fn repetition_warning(repeated: &[(String, Key)]) -> Option<String> {
    let (origin, first) = repeated.first()?;
    let keys: Vec<_> = repeated.iter().map(|(_, key)| key).unique().collect();
    Some(match keys.len() {
        1 => format!("{origin}: {first} is given more than once; the last one counts"),
        all => {
            format!("{all} objects are given more than once, and the last of each counts: {}", list(keys, 3))
        }
    })
}

/// Whether an invalid object of `group` is rejected, and not stored with a warning.
fn is_validated(group: &str) -> bool {
    DECIDERS.iter().any(|decider| decider.validated_groups.contains(&group))
}

struct Admission<'a> {
    kinds: &'a Kinds,
    objects: &'a Objects,
    digest_key: &'a DigestKey,
    namespace: &'a str,
    redact: bool,
    exact: bool,
    admitted: Admitted,
    /// Where in the writes each object is, so that a repeated one replaces the first.
    places: HashMap<Key, usize>,
    /// The objects that replaced an earlier manifest, each with its origin.
    repeated: Vec<(String, Key)>,
    unlisted_warnings: usize,
}

impl Admission<'_> {
    fn put(&mut self, manifest: &Manifest) -> Result<(), String> {
        let Some((key, mut object)) = self.identify(manifest)? else { return Ok(()) };
        let status = object.unset("status");
        let faults = self.conform(&mut object, &key, &manifest.origin);
        object.set("status", status);

        let is_rejected =
            !faults.is_empty() && is_validated(key.kind().group) && !self.is_held_by_cluster(&key, &object);
        let write = if is_rejected {
            Write::Reject(Rejection { object: key.clone(), message: Cause::summary(&faults) })
        } else {
            if !faults.is_empty() {
                let faults = Cause::summary(&faults);
                self.warn(&manifest.origin, format_args!("{key} is stored, but is invalid: {faults}"));
            }
            let draft = self.draft(object, &key);
            Write::put(key.clone(), if self.exact { draft } else { draft.keeping_status() })
        };
        let place = *self.places.entry(key.clone()).or_insert(self.admitted.writes.len());
        if let Some(earlier) = self.admitted.writes.get_mut(place) {
            *earlier = write;
            self.repeated.push((manifest.origin.clone(), key));
        } else {
            self.admitted.writes.push(write);
        }
        Ok(())
    }

    /// Whether the object stands, valid or not. A cluster keeps what it took under an earlier definition.
    fn is_held_by_cluster(&self, key: &Key, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let was_served = metadata["uid"].is_string() && metadata["resourceVersion"].is_string();
        self.exact
            || self.objects.get(key).map(Object::to_value).map_or(was_served, |stored| {
                // A dump that somebody has edited has another spec under the same generation.
                let is_newer = metadata["generation"].as_i64() > stored["metadata"]["generation"].as_i64();
                stored["spec"] == object["spec"] || was_served && is_newer
            })
    }

    fn delete(&mut self, manifest: &Manifest) -> Result<(), String> {
        let key = self.identify(manifest)?.map(|(key, _)| key);
        self.admitted.writes.extend(key.map(Write::delete));
        Ok(())
    }

    /// Reads a manifest and settles its namespace. `None` for one that is skipped with a warning.
    fn identify(&mut self, manifest: &Manifest) -> Result<Option<(Key, Value)>, String> {
        let mut object = read_value(manifest.json.bytes()).map_err(|error| error.to_string())?;
        // The `managedFields` of an object at the limit nest a few levels deeper.
        if !self.exact && object.depth() > DEPTH_LIMIT + 5 {
            return Err(format!("it is nested deeper than the limit of {DEPTH_LIMIT} levels"));
        }
        if !self.exact && object.has_key(&format!("${RESERVED_KEY}")) {
            return Err(format!("the key {RESERVED_KEY:?} is reserved"));
        }
        if Kind::of_manifest(object["apiVersion"].text(), object["kind"].text()) == events::MODERN_EVENT {
            events::to_core(&mut object);
        }
        let (api_version, kind) = (required(&object, "apiVersion")?, required(&object, "kind")?);
        if api_version.split('/').count() > 2 || api_version.split('/').any(str::is_empty) {
            return Err(format!("apiVersion {api_version:?} is neither GROUP/VERSION nor VERSION"));
        }
        let kind = Kind::of_manifest(api_version, kind);
        let metadata = &object["metadata"];
        if metadata["name"].is_null() && metadata["generateName"].is_string() {
            let prefix = &metadata["generateName"];
            self.warn(
                &manifest.origin,
                format_args!("{kind} {prefix} is skipped: it has only a generateName"),
            );
            return Ok(None);
        }
        let name = required(metadata, "name").map_err(|fault| format!("{kind}: metadata.{fault}"))?;
        let resource = self.kinds.by_kind(kind);
        if resource.is_some_and(|resource| resource.read_only) {
            self.warn(
                &manifest.origin,
                format_args!("{kind} {name:?} is skipped: only reckon writes that kind"),
            );
            return Ok(None);
        }

        let given = match &metadata["namespace"] {
            given @ (Value::Null | Value::String(_)) => given.text(),
            other => {
                return Err(format!("{kind} {name:?}: metadata.namespace must be a string, not {other}"));
            }
        };
        // A cluster gives every namespaced object its namespace, so one that it served without has none.
        let was_served = metadata["uid"].is_string() && metadata["resourceVersion"].is_string();
        let namespaced = match resource {
            Some(resource) => resource.namespaced || resource.origin == Origin::Guessed && !given.is_empty(),
            None => !given.is_empty() || !was_served,
        };
        let namespace = match given {
            _ if !namespaced => "",
            "" => {
                self.admitted.assumed_namespace += 1;
                self.namespace
            }
            given => given,
        };
        if let Some(part) = [kind.name, namespace].into_iter().find(|part| part.contains('/')) {
            return Err(format!("{part:?} cannot be a kind or a namespace: it holds a '/'"));
        }
        let key = kind.key(namespace, name);
        object["metadata"].set("namespace", namespaced.then(|| key.namespace().into()));
        Ok(Some((key, object)))
    }

    /// Prunes and defaults an object, and returns the faults that no decider will report.
    fn conform(&mut self, object: &mut Value, key: &Key, origin: &str) -> Vec<Cause> {
        let Some(resource) = self.kinds.by_kind(key.kind()) else { return Vec::new() };
        let version = object["apiVersion"].text().rsplit('/').next().and_then(|name| resource.version(name));
        if resource.is_built_in() {
            if let Some(version) = version {
                built_in::fill_defaults(version.schema(), object);
            }
            return Vec::new();
        }
        let validated = is_validated(&resource.group);
        let schema = match version {
            Some(version) => version.schema(),
            None if validated => resource.preferred().schema(),
            None => return Vec::new(),
        };
        // A bundled definition of another project's kind knows only the fields that reckon reads.
        let is_defined = resource.origin == Origin::Defined;
        if is_defined && !self.exact || resource.group == OWN_GROUP {
            for field in schema.prune(object) {
                self.warn(origin, format_args!("{key}: unknown field {field:?} is dropped"));
            }
        }
        schema.fill_defaults(object);
        object.unset("status");
        if !is_defined && !validated {
            return Vec::new();
        }
        let mut faults = schema.validate(object, Past::Unknown);
        for name in ["labels", "annotations"] {
            if let Some((value, schema)) =
                object["metadata"].get(name).zip(Schema::object_meta().member(name))
            {
                faults.extend(schema.faults(value, None, &Path::Root.field("metadata").field(name)));
            }
        }
        faults.retain(|fault| fault.field != "status");
        excuse_variables(&mut faults, object);
        faults
    }

    fn draft(&self, mut object: Value, key: &Key) -> Draft {
        // No cluster takes `kind: secret` or `apiVersion: core/v1`, but the values are real.
        let Kind { group, name } = key.kind();
        if !(name.eq_ignore_ascii_case(SECRET.name) && matches!(group, "" | "core")) {
            return Draft::new(object);
        }
        built_in::fold_string_data(&mut object);
        let facts = SecretFacts::read(&object, self.digest_key);
        if self.redact {
            facts.conceal(&mut object);
        }
        Draft::new(object).with_secret(facts)
    }

    fn warn(&mut self, origin: &str, warning: std::fmt::Arguments) {
        if self.admitted.warnings.len() < WARNINGS_LIMIT {
            self.admitted.warnings.push(format!("{origin}: {warning}"));
        } else {
            self.unlisted_warnings += 1;
        }
    }
}

fn required<'a>(object: &'a Value, name: &str) -> Result<&'a str, String> {
    match &object[name] {
        Value::String(text) if !text.is_empty() => Ok(text),
        Value::Null | Value::String(_) => Err(format!("{name} is missing")),
        Value::Array(_) | Value::Object(_) => Err(format!("{name} must be a string")),
        other => Err(format!("{name} must be a string: put quotes around {other}")),
    }
}
