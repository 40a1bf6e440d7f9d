//! A route of any kind, as matches, filters and backends.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;

use super::api::{List, Manifest};
use super::filter::{Filter, FilterSpec, Redirect};
use super::matcher::{MatchSpec, Matcher};
use crate::deciders::gateways::kinds::{GATEWAY, GRPC_ROUTE, HTTP_ROUTE, LISTENER_SET};
use crate::deciders::gateways::manifest::Ref;
use crate::model::kinds::SERVICE;
use crate::model::{Key, Object, Unreadable};

/// Parents times hostnames times matches. The Gateway API's own limits allow no more.
const MAX_COMBINATIONS: usize = 32 * 16 * 128;

#[derive(Debug, PartialEq)]
pub struct Route {
    pub key: Key,
    pub created: Option<Timestamp>,
    pub parents: Box<[Parent]>,
    /// Sorted. A route that gives none has the empty pattern.
    pub hostnames: Box<[Arc<str>]>,
    pub rules: Vec<Rule>,
}

/// An entry of `parentRefs`.
#[derive(Debug, PartialEq)]
pub struct Parent {
    pub key: Key,
    pub names_namespace: bool,
    pub section: Option<String>,
    pub port: Option<i64>,
}

#[derive(Debug, PartialEq)]
pub struct Rule {
    pub name: Option<String>,
    /// Never empty.
    pub matchers: Vec<Arc<Matcher>>,
    pub filters: Vec<Filter>,
    pub backends: Vec<Backend>,
}

#[derive(Debug, PartialEq)]
pub struct Backend {
    pub key: Key,
    pub port: Option<i64>,
    pub weight: u32,
    pub filters: Vec<Filter>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RouteSpec {
    parent_refs: List<Ref>,
    hostnames: List<String>,
    rules: List<RuleSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RuleSpec {
    name: Option<String>,
    matches: List<MatchSpec>,
    filters: List<FilterSpec>,
    backend_refs: List<BackendSpec>,
}

#[derive(Deserialize)]
pub struct BackendSpec {
    #[serde(flatten)]
    target: Ref,
    weight: Option<u32>,
    #[serde(default)]
    filters: List<FilterSpec>,
}

impl Route {
    pub fn read(key: &Key, object: &Object) -> Result<Self, Unreadable> {
        let Manifest::<RouteSpec> { created, spec } = Manifest::read(object)?;
        let parents = spec.parent_refs.iter().filter_map(|parent| Parent::read(parent, key.namespace()));
        let hostnames = spec.hostnames.iter().map(|name| name.to_ascii_lowercase().into()).sorted().dedup();
        let mut rules = spec.rules.0;
        if rules.is_empty() && key.kind() == HTTP_ROUTE {
            rules.push(RuleSpec::default());
        }
        let rules = rules.into_iter().enumerate().map(|(index, rule)| {
            rule.read(key).map_err(|cause| Unreadable { path: format!("spec.rules[{index}]"), cause })
        });
        let route = Self {
            key: key.clone(),
            created,
            parents: parents.collect(),
            hostnames: hostnames.pad_using(1, |_| "".into()).collect(),
            rules: exactly(rules)?,
        };
        if route.parents.len() * route.hostnames.len() * route.matchers().count() > MAX_COMBINATIONS {
            let cause =
                format!("its parents, hostnames and matches make over {MAX_COMBINATIONS} combinations");
            return Err(Unreadable { path: "spec".into(), cause });
        }
        Ok(route)
    }

    /// The lesser takes precedence: the older, and then the first by name.
    pub fn seniority(&self) -> impl Ord {
        (self.created, self.key.path(), self.key.kind())
    }

    /// Each match, with the position of its rule.
    pub fn matchers(&self) -> impl Iterator<Item = (usize, &Arc<Matcher>)> {
        self.rules
            .iter()
            .enumerate()
            .flat_map(|(index, rule)| rule.matchers.iter().map(move |it| (index, it)))
    }

    pub fn redirects(&self) -> impl Iterator<Item = &Redirect> {
        self.rules.iter().filter_map(Rule::redirect)
    }

    /// Such as `spec.rules[0] (cart) of HTTPRoute/shop/web`.
    pub fn place(&self, rule: usize) -> String {
        let name = self.rules[rule].name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        format!("spec.rules[{rule}]{name} of {}", self.key)
    }
}

impl Parent {
    pub fn read(parent: &Ref, home: &str) -> Option<Self> {
        Some(Self {
            key: parent.key(GATEWAY, home)?,
            names_namespace: parent.namespace.is_some(),
            section: parent.section_name.clone(),
            port: parent.port,
        })
    }

    pub fn is_modelled(&self) -> bool {
        matches!(self.key.kind(), GATEWAY | LISTENER_SET)
    }
}

impl Rule {
    pub fn redirect(&self) -> Option<&Redirect> {
        self.filters.iter().find_map(|filter| if let Filter::Redirect(it) = filter { Some(it) } else { None })
    }

    /// Its own filters, and those of its backends.
    pub fn all_filters(&self) -> impl Iterator<Item = &Filter> {
        self.filters.iter().chain(self.backends.iter().flat_map(|backend| &backend.filters))
    }
}

impl RuleSpec {
    fn read(self, route: &Key) -> Result<Rule, String> {
        let home = route.namespace();
        let matches = self.matches.0.into_iter().pad_using(1, |_| MatchSpec::default());
        Ok(Rule {
            name: self.name,
            matchers: exactly(matches.map(|it| it.matcher(route.kind() == GRPC_ROUTE).map(Arc::new)))?,
            filters: exactly(self.filters.0.into_iter().map(|filter| filter.read(home)))?,
            backends: exactly(self.backend_refs.0.into_iter().map(|backend| backend.read(home)))?,
        })
    }
}

impl BackendSpec {
    pub fn read(self, home: &str) -> Result<Backend, String> {
        Ok(Backend {
            key: self.target.key(SERVICE, home).ok_or("a backend has no name, or no kind")?,
            port: self.target.port,
            weight: self.weight.unwrap_or(1),
            filters: exactly(self.filters.0.into_iter().map(|filter| filter.read(home)))?,
        })
    }
}

/// `collect` would keep the buffer of the parsed items, which is several times as large as the route.
fn exactly<T, E>(items: impl Iterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
    let mut all = Vec::with_capacity(items.size_hint().0);
    for item in items {
        all.push(item?);
    }
    Ok(all)
}
