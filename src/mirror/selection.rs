//! Which objects of the cluster are recorded, and how much of each.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use kube::api::{ListParams, WatchParams};
use kube::core::Request;
use parking_lot::Mutex;
use reckon_actors::decider::{DeciderDescriptor, Unmodelled};
use reckon_actors::model::kinds::{CRD, NAMESPACE, OWN_GROUP, POD, SECRET};
use reckon_actors::model::{Json, Key, Kind, Object, Objects, Scope};
use serde::Deserialize;
use serde_json::Value;

use super::cluster::parse;
use super::discovery::{Names, Served, root};
use super::heartbeats::Heartbeats;
use super::{churn, pod};
use crate::input::Manifest;
use crate::input::watch::version_of;
use crate::kinds::events::MODERN_EVENT;

const PAGE_SIZE: u32 = 500;

/// One object of a list or a watch.
pub struct Received {
    /// `None` if it is not recorded.
    pub manifest: Option<Manifest>,
    pub version: Option<String>,
}

#[derive(Clone)]
pub struct Selection {
    /// What the deciders read or speak of, as [`Kind`] shows it.
    kinds: BTreeSet<String>,
    /// Further kinds, as the user spelled them.
    spellings: Vec<String>,
    all: bool,
    namespaces: BTreeSet<String>,
    full: bool,
    label_selectors: Vec<(Kind<'static>, &'static str)>,
    unmodelled: Vec<Unmodelled>,
    pub heartbeats: Arc<Mutex<Heartbeats>>,
}

impl Selection {
    pub fn new(
        deciders: &[DeciderDescriptor],
        mut spellings: Vec<String>,
        namespaces: Vec<String>,
        full: bool,
    ) -> Self {
        let read = deciders.iter().flat_map(|decider| decider.reads).chain([&CRD, &NAMESPACE]);
        let all = spellings.extract_if(.., |spelling| spelling == "all").count() > 0;
        let kinds = read.filter(|kind| kind.group != OWN_GROUP).map(Kind::to_string).collect();
        Self {
            kinds,
            spellings,
            all,
            namespaces: namespaces.into_iter().collect(),
            full,
            heartbeats: Arc::default(),
            label_selectors: deciders.iter().flat_map(|decider| decider.label_selectors).copied().collect(),
            unmodelled: deciders.iter().filter_map(|decider| decider.unmodelled).collect(),
        }
    }

    /// Takes in the vendors' kinds that a recorded object names or defines. Returns whether any is new.
    pub fn learn(&mut self, key: &Key, object: &Object) -> bool {
        let before = self.kinds.len();
        let named = self.unmodelled.iter().flat_map(|unmodelled| (unmodelled.named_by)(key, object));
        self.kinds.extend(named.map(|named| named.kind().to_string()));
        let definition = (key.kind() == CRD).then(|| object.to_value());
        let definition = definition.filter(|it| self.defines_unmodelled(it));
        self.kinds.extend(definition.map(|definition| defined_by(&definition).id().to_string()));
        self.kinds.len() > before
    }

    fn defines_unmodelled(&self, definition: &Value) -> bool {
        self.unmodelled.iter().any(|unmodelled| (unmodelled.is_defined_by)(definition))
    }

    /// Empty for all.
    pub fn namespaces(&self) -> &BTreeSet<String> {
        &self.namespaces
    }

    /// A spelling need not name its group, so it may be in any.
    pub fn may_want_of(&self, group: &str) -> bool {
        !self.spellings.is_empty() || self.surely_wants_of(group)
    }

    pub fn surely_wants_of(&self, group: &str) -> bool {
        let mut named = self.kinds.iter().chain(&self.spellings).filter_map(|kind| kind.split_once('.'));
        self.all || named.any(|(_, of)| of == group)
    }

    /// The modern Events are the core group's over again.
    pub fn wants(&self, names: &Names) -> bool {
        let asked_for = self.all || self.spellings.iter().any(|spelling| spells(spelling, names));
        names.group != OWN_GROUP
            && (asked_for && names.id() != MODERN_EVENT || self.kinds.contains(&names.id().to_string()))
    }

    /// What the user asked for and the cluster lacks.
    pub fn unserved<'a>(&self, served: impl Iterator<Item = &'a Served> + Clone) -> Vec<String> {
        let is_served = |spelling: &str| served.clone().any(|served| spells(spelling, &served.names));
        self.spellings.iter().filter(|spelling| !is_served(spelling)).cloned().collect()
    }

    pub fn collections(&self, served: &Served) -> Vec<Collection> {
        let kind = served.names.id();
        let labels = if kind == NAMESPACE && !self.namespaces.is_empty() {
            Some(format!("kubernetes.io/metadata.name in ({})", self.namespaces.iter().join(",")))
        } else {
            let selector = self.label_selectors.iter().find(|(of, _)| *of == kind && !self.full);
            selector.map(|(_, selector)| selector.to_string())
        };
        let fields = (kind == SECRET && !self.full).then(|| "type!=helm.sh/release.v1".to_owned());
        let everywhere = Collection { served: served.clone(), namespace: None, labels, fields };
        if !served.namespaced || self.namespaces.is_empty() {
            return vec![everywhere];
        }
        let within = |name: &String| Collection { namespace: Some(name.clone()), ..everywhere.clone() };
        self.namespaces.iter().map(within).collect()
    }

    /// Where objects of `kind` are stored that a wider selection left behind, and nothing keeps current.
    pub fn leftovers(&self, kind: Kind<'_>, objects: &Objects) -> Vec<Scope> {
        if self.namespaces.is_empty() {
            return Vec::new();
        }
        let stored = objects.of_kind(kind).map(|(key, _)| key.namespace()).dedup();
        let unselected = stored.filter(|name| !name.is_empty() && !self.namespaces.contains(*name));
        unselected.map(|name| kind.in_namespace(name)).collect()
    }

    /// Reads an object that the cluster has sent.
    pub fn receive(&self, of: &Collection, object: &Json) -> anyhow::Result<Received> {
        if of.kind() == POD
            && let Some((json, version)) = pod::recorded(object, self.full)
        {
            return Ok(Received {
                manifest: Some(Manifest { origin: of.to_string(), json }),
                version: Some(version),
            });
        }
        let object = parse(object.bytes())?;
        Ok(Received { version: version_of(&object).map(str::to_owned), manifest: self.manifest(of, object) })
    }

    /// The object as it is recorded, if it is.
    pub fn manifest(&self, of: &Collection, mut object: Value) -> Option<Manifest> {
        // The items of a list of a built-in kind do not say what they are.
        let members = object.as_object_mut()?;
        members.insert("apiVersion".into(), of.served.api_version.as_str().into());
        members.insert("kind".into(), of.kind().name.into());
        if of.kind() == CRD && !self.wants(&defined_by(&object)) && !self.defines_unmodelled(&object) {
            return None;
        }
        if !self.full
            && let Some(deadline) = churn::remove(of.kind(), &mut object, Timestamp::now())
        {
            let [namespace, name] =
                ["namespace", "name"].map(|it| object["metadata"][it].as_str().unwrap_or_default());
            self.heartbeats.lock().expect(of.kind().key(namespace, name), deadline);
        }
        Some(Manifest { origin: of.to_string(), json: Json::of(&object) })
    }
}

pub fn defined_by(definition: &Value) -> Names {
    let names = Names::deserialize(&definition["spec"]["names"]).unwrap_or_default();
    Names { group: definition["spec"]["group"].as_str().unwrap_or_default().to_owned(), ..names }
}

/// A plural, kind or short name in any case, which may be followed by `.group`.
fn spells(spelling: &str, names: &Names) -> bool {
    let (name, group) = spelling.split_once('.').unwrap_or((spelling, &names.group));
    let mut known = [&names.plural, &names.kind].into_iter().chain(names.short_names.iter().flatten());
    group == names.group && known.any(|known| known.eq_ignore_ascii_case(name))
}

/// What one list and one watch cover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collection {
    served: Served,
    namespace: Option<String>,
    labels: Option<String>,
    fields: Option<String>,
}

impl Collection {
    pub fn kind(&self) -> Kind<'_> {
        self.served.names.id()
    }

    pub fn scope(&self) -> Scope {
        self.namespace.as_ref().map_or(self.kind().everywhere(), |name| self.kind().in_namespace(name))
    }

    pub fn page_path(&self, continue_token: Option<String>) -> anyhow::Result<String> {
        let label_selector = self.labels.clone();
        let field_selector = self.fields.clone();
        let limit = Some(PAGE_SIZE);
        let params =
            ListParams { label_selector, field_selector, limit, continue_token, ..Default::default() };
        Ok(self.request().list(&params)?.uri().to_string())
    }

    /// The cheapest request that tells the collection's present version.
    pub fn probe_path(&self) -> anyhow::Result<String> {
        Ok(self.request().list(&ListParams::default().limit(1))?.uri().to_string())
    }

    pub fn watch_path(&self, version: &str, seconds: u32) -> anyhow::Result<String> {
        let label_selector = self.labels.clone();
        let field_selector = self.fields.clone();
        let params = WatchParams { label_selector, field_selector, ..Default::default() }.timeout(seconds);
        Ok(self.request().watch(&params, version)?.uri().to_string())
    }

    fn request(&self) -> Request {
        let within = self.namespace.as_ref().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        Request::new(format!("{}{within}/{}", root(&self.served.api_version), self.served.names.plural))
    }
}

impl std::fmt::Display for Collection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} in {namespace}", self.kind()),
            None => write!(f, "{}", self.kind()),
        }
    }
}
