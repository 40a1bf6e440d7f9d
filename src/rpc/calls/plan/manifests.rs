//! A plan's manifests as they are written: where each stands, what in it is not yet known, and why a
//! cluster would refuse it.

use std::collections::{BTreeMap, BTreeSet};

use reckon_actors::deciders::operators::kinds::CATALOG_PACKAGE;
use reckon_actors::model::kinds::SECRET;
use reckon_actors::model::{Json, Key, Kind, Object, Objects, Transaction, is_made_up_uid};
use reckon_actors::words::{count, list};
use serde_json::Value;

use super::Unknown;
use crate::admission::variables::variable_paths;
use crate::admission::{Feed, proposed};
use crate::debugger::event::{displacer, writes};
use crate::debugger::outcome::Rejected;
use crate::k8s::schema::Cause;
use crate::k8s::tree::Tree;
use crate::kinds::{Kinds, Resource};

#[derive(Default)]
pub struct Manifests(BTreeMap<Key, Written>);

struct Written {
    origin: String,
    unknown_fields: Vec<String>,
    variables: Vec<String>,
    is_encrypted: bool,
}

/// What the checks of an API write find.
#[derive(Default)]
pub struct Verdicts {
    pub rejected: Vec<Rejected>,
    /// The kinds of the changed objects for which no schema is known.
    pub unchecked: BTreeSet<String>,
}

impl Manifests {
    /// Reads a feed. Each manifest of an object in `live` that came from a cluster is merged with it, as
    /// `kubectl apply` would. One that gives a uid is itself from a cluster, and is whole.
    pub fn read(feed: &mut Feed, kinds: &Kinds, live: &Objects) -> Self {
        let default = feed.namespace.as_deref().unwrap_or("default");
        let mut all = BTreeMap::new();
        // A catalog's packages are large, and never go to a cluster as objects.
        for manifest in feed.manifests.iter_mut().filter(|it| it.kind() != Some(CATALOG_PACKAGE)) {
            let Ok(mut object) = manifest.json.parse::<Value>() else { continue };
            let is_encrypted = object["sops"].is_object() && object.unset("sops").is_some();
            let kind = Kind::of_manifest(object["apiVersion"].text(), object["kind"].text());
            let resource = kinds.by_kind(kind);
            let namespace =
                Some(object["metadata"]["namespace"].text()).filter(|it| !it.is_empty()).unwrap_or(default);
            let is_namespaced = resource.is_none_or(|resource| resource.namespaced);
            let key = kind.key(if is_namespaced { namespace } else { "" }, object["metadata"]["name"].text());
            let written = Written {
                origin: manifest.origin.clone(),
                unknown_fields: resource.map(|it| proposed::unknown_fields(it, &object)).unwrap_or_default(),
                variables: if kind == SECRET { Vec::new() } else { variable_paths(&object) },
                is_encrypted,
            };
            let is_real = |stored: &&Object| stored.metadata().is_ok_and(|it| !is_made_up_uid(&it.uid));
            let stored = live.get(&key).filter(|_| object["metadata"]["uid"].is_null()).filter(is_real);
            if let Some((resource, stored)) = resource.zip(stored) {
                manifest.json = Json::of(&applied(resource, stored, &object));
            }
            all.insert(key, written);
        }
        Self(all)
    }

    /// Each object as `Kind/namespace/name`, with the file and line of its manifest.
    pub fn origins(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().map(|(key, written)| (key.to_string(), written.origin.clone()))
    }

    /// The paths of an object's values that hold a variable.
    pub fn variables(&self, key: &Key) -> &[String] {
        self.0.get(key).map_or(&[], |written| &written.variables)
    }

    /// Checks each object that `input` writes. An unknown field counts even where nothing else changes,
    /// unless `base` has it too.
    pub fn check(&self, base: &Self, input: Option<&Transaction>, kinds: &Kinds) -> Verdicts {
        let mut verdicts = Verdicts::default();
        let mut faults: BTreeMap<&Key, Vec<String>> = BTreeMap::new();
        for (key, written) in &self.0 {
            let is_new =
                |field: &&String| base.0.get(key).is_none_or(|old| !old.unknown_fields.contains(field));
            for field in written.unknown_fields.iter().filter(is_new) {
                faults.entry(key).or_default().push(format!("unknown field {field:?}"));
            }
        }
        for (input, record) in input.into_iter().flat_map(|input| writes(input).map(move |it| (input, it))) {
            let Some((key, object)) = record.fact.key().zip(record.fact.object()) else { continue };
            if self.0.get(key).is_none_or(|written| written.is_encrypted) {
                continue;
            }
            let is_update = displacer(input, record).seq == record.seq;
            let stored = record.displaced_in_memory().filter(|_| is_update).map(Object::to_value);
            match kinds
                .by_kind(key.kind())
                .and_then(|it| proposed::refusals(it, &object.to_value(), stored.as_ref()))
            {
                Some(none) if none.is_empty() => {}
                Some(causes) => faults.entry(key).or_default().extend(causes.iter().map(Cause::to_string)),
                // A definition's group needs a dot, so the other groups have only the kinds that are built in.
                None if !key.kind().group.contains('.') => {
                    let fault =
                        format!("{} has no kind {}", object.to_value()["apiVersion"], key.kind().name);
                    faults.entry(key).or_default().push(fault);
                }
                None => drop(verdicts.unchecked.insert(key.kind().to_string())),
            }
        }
        let rejected = |(key, faults): (&Key, Vec<String>)| Rejected {
            object: key.to_string(),
            message: faults.join("; "),
        };
        verdicts.rejected = faults.into_iter().map(rejected).collect();
        verdicts
    }

    /// One for each changed object with variables or encrypted values.
    pub fn unknowns(&self, input: &Transaction) -> Vec<Unknown> {
        let written = writes(input).filter_map(|record| self.0.get_key_value(record.fact.key()?));
        let unknown = written.filter_map(|(key, written)| {
            let reason = match &written.variables[..] {
                _ if written.is_encrypted => {
                    format!("{key} is encrypted with SOPS, so its values are not known.")
                }
                [] => return None,
                paths => format!(
                    "{key} has {} yet to be filled in: {}.",
                    count(paths.len(), "variable"),
                    list(paths, 3)
                ),
            };
            Some(Unknown { objects: vec![key.clone()], reason, ..Unknown::default() })
        });
        unknown.collect()
    }
}

/// A Secret's values are never merged, since the stored ones may be digests.
fn applied(resource: &Resource, stored: &Object, manifest: &Value) -> Value {
    let mut live = stored.to_value();
    if stored.secret().is_some() {
        live.unset("data");
    }
    proposed::applied(resource, &live, manifest)
}
