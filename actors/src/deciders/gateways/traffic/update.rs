//! Brings the tables up to date with a transaction, and finds whose problems it may have changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::{Itertools, iproduct};
use jiff::Timestamp;

use super::route::Route;
use super::{Tables, Traffic, expiry, hostname};
use crate::decider::Change;
use crate::deciders::gateways::graph::Graph;
use crate::deciders::gateways::impact::ChangedNode;
use crate::deciders::gateways::kinds::{
    BACKEND_TLS_POLICY, ENDPOINT_SLICE, GATEWAY, GATEWAY_CLASS, LISTENER_SET, READ, ROUTES, WITH_STATUS,
};
use crate::deciders::gateways::manifest::NO_KIND;
use crate::deciders::gateways::node::{Node, Role};
use crate::deciders::gateways::{content, endpoints::Slice};
use crate::model::kinds::{NAMESPACE, SECRET};
use crate::model::{Key, Object, Objects};

/// A transaction, as the graph has taken it in.
pub struct Update<'a> {
    pub changes: &'a [Change],
    /// The EndpointSlices whose nodes changed.
    pub slices: &'a [ChangedNode<'a>],
    pub before: &'a Graph,
    pub after: &'a Graph,
    pub objects: &'a Objects,
    pub time: Timestamp,
}

/// The objects whose problems may be others after an [`Update`].
pub struct Stale {
    objects: BTreeSet<Key>,
    /// The versions of routes that came or went, and so bear on their rivals.
    rerouted: Vec<Arc<Route>>,
}

impl Tables {
    pub fn of(graph: &Graph, objects: &Objects) -> Self {
        let mut tables = Self::default();
        for (key, object) in ROUTES.iter().flat_map(|&kind| objects.of_kind(kind)) {
            tables.set_route(key, read_route(graph, key, Some(object)));
        }
        for (key, _) in WITH_STATUS.iter().flat_map(|&kind| objects.of_kind(kind)) {
            tables.count_names(None, graph.node(key));
        }
        objects.of_kind(SECRET).for_each(|(key, secret)| tables.set_deadlines(key, None, Some(secret)));
        for (key, _) in objects.of_kind(GATEWAY) {
            let gateway = Traffic { tables: &tables, graph, objects }.judge_gateway(key);
            tables.gateways.extend(gateway.map(|gateway| (key.clone(), Arc::new(gateway))));
        }
        tables
    }

    pub fn update(&mut self, update: &Update<'_>) -> Stale {
        let graph = update.after;
        let mut stale = BTreeSet::new();
        let mut rerouted = Vec::new();
        for change @ Change { key, before, after } in
            update.changes.iter().filter(|it| it.key.kind() != ENDPOINT_SLICE)
        {
            if WITH_STATUS.contains(&key.kind()) {
                stale.insert(key.clone());
                self.count_names(update.before.node(key), graph.node(key));
            }
            if ROUTES.contains(&key.kind()) {
                let route = read_route(graph, key, after.as_ref());
                if self.route(key) != route.as_ref() {
                    rerouted.extend(self.set_route(key, route.clone()).into_iter().chain(route));
                }
            } else if !content::is_cosmetic(change) {
                self.set_deadlines(key, before.as_ref(), after.as_ref());
                let dependants = self.dependants(change, update);
                if key.kind() == NAMESPACE {
                    // Its labels may attach a route or detach it, which bears on the route's rivals.
                    rerouted.extend(dependants.iter().filter_map(|route| self.route(route)).cloned());
                }
                stale.extend(dependants);
            }
        }
        let services = update.slices.iter().flat_map(ChangedNode::readiness_changes);
        let expiring = self.pass_time(update.time);
        for target in services.chain(&expiring) {
            stale.extend(graph.references_to(target).map(|(holder, _)| holder.clone()));
        }
        self.judge_gateways(update, &mut stale);
        Stale { objects: stale, rerouted }
    }

    /// When a certificate next comes to be expiring or expired.
    pub fn next_deadline(&self, graph: &Graph) -> Option<Timestamp> {
        let mut ahead = self.deadlines.iter().filter(|(time, _)| Some(*time) > self.clock);
        ahead.find(|(_, secret)| graph.references_to(secret).next().is_some()).map(|(time, _)| *time)
    }

    /// The objects whose judgement reads one that is not a route.
    fn dependants(&self, Change { key, before, after }: &Change, update: &Update<'_>) -> Vec<Key> {
        let graph = update.after;
        let graphs = [update.before, graph];
        let mut targets = Vec::new();
        let came_or_went = before.is_some() != after.is_some();
        match key.kind() {
            // A route is judged by the listeners as the tables have them, and by which parents exist.
            GATEWAY | LISTENER_SET if graphs.iter().map(|graph| graph.contains(key)).all_equal() => {
                let sets = graph.references_to(key).filter(|(_, reference)| reference.role == Role::Extends);
                targets.extend(sets.map(|(set, _)| set).chain((key.kind() == LISTENER_SET).then_some(key)));
                let holders =
                    targets.iter().flat_map(|set| graph.references_to(set)).map(|(holder, _)| holder);
                return holders.chain(targets.iter().copied()).cloned().collect();
            }
            GATEWAY | LISTENER_SET => {
                targets.extend(self.named_of_kind(key.kind()).filter(|named| named.name() == key.name()));
                let sets = graph.references_to(key).filter(|(_, reference)| reference.role == Role::Extends);
                targets.extend(sets.map(|(set, _)| set));
            }
            BACKEND_TLS_POLICY => {
                let references = graphs.iter().flat_map(|graph| graph.references(key));
                let rivals = references.flat_map(|reference| graph.references_to(&reference.target));
                let rivals = rivals.filter(|(holder, _)| holder.kind() == BACKEND_TLS_POLICY);
                return rivals.map(|(holder, _)| holder.clone()).collect();
            }
            // Whether a vendor's object is missed depends on the others of its kind, too.
            kind if !READ.contains(&kind) => {
                let absent = |named: &&Key| *named == key || update.objects.get(named).is_none();
                targets.extend(self.named_of_kind(kind).filter(|_| came_or_went).filter(absent));
            }
            _ => {
                return graphs
                    .iter()
                    .flat_map(|graph| graph.dependants(key))
                    .chain(holders(graph, key))
                    .cloned()
                    .collect();
            }
        }
        targets.into_iter().flat_map(|target| holders(graph, target)).cloned().collect()
    }

    /// Judges anew each Gateway that is stale, or has a stale class or ListenerSet.
    fn judge_gateways(&mut self, update: &Update<'_>, stale: &mut BTreeSet<Key>) {
        let Update { after: graph, objects, .. } = *update;
        let mut gateways = BTreeSet::new();
        for key in stale.iter() {
            match key.kind() {
                GATEWAY => gateways.extend([key]),
                GATEWAY_CLASS => gateways.extend(holders(graph, key)),
                LISTENER_SET => {
                    let references =
                        [update.before, graph].into_iter().flat_map(|graph| graph.references(key));
                    gateways.extend(references.filter(|it| it.role == Role::Extends).map(|it| &it.target));
                }
                _ => {}
            }
        }
        for key in gateways.into_iter().cloned().collect_vec() {
            let gateway = Traffic { tables: self, graph, objects }.judge_gateway(&key).map(Arc::new);
            if self.gateways.get(&key) == gateway.as_ref() {
                continue;
            }
            let former = match &gateway {
                Some(gateway) => self.gateways.insert(key.clone(), gateway.clone()),
                None => self.gateways.remove(&key),
            };
            for owner in former.iter().chain(&gateway).flat_map(|gateway| gateway.owners()).unique() {
                stale.extend(holders(graph, owner).chain([owner]).cloned());
            }
        }
    }

    fn count_names(&mut self, old: Option<&Node>, new: Option<&Node>) {
        let names = |node: Option<&'_ Node>| -> Vec<Key> {
            let references = node.iter().flat_map(|node| node.references());
            let counted = references
                .filter(|it| matches!(it.role, Role::AttachesTo { .. } | Role::Extends | Role::Unmodelled));
            counted.map(|reference| reference.target.clone()).collect()
        };
        let [old, new] = [old, new].map(names);
        if old == new {
            return;
        }
        new.into_iter().for_each(|key| *self.named.entry(key).or_default() += 1);
        for key in old {
            self.named[&key] -= 1;
            if self.named[&key] == 0 {
                self.named.remove(&key);
            }
        }
    }

    fn set_deadlines(&mut self, key: &Key, before: Option<&Object>, after: Option<&Object>) {
        let [before, after] =
            [before, after].map(|secret| secret.and_then(expiry::deadlines).into_iter().flatten());
        before.for_each(|time| drop(self.deadlines.remove(&(time, key.clone()))));
        self.deadlines.extend(after.map(|time| (time, key.clone())));
    }

    /// Returns the Secrets with a deadline since the last step.
    pub fn pass_time(&mut self, now: Timestamp) -> Vec<Key> {
        let then = self.clock.replace(now);
        let since = self.deadlines.range((then.unwrap_or(Timestamp::MIN), SECRET.key("", ""))..);
        let passed = since.take_while(|(time, _)| *time <= now).filter(|(time, _)| Some(*time) > then);
        passed.map(|(_, secret)| secret.clone()).collect()
    }
}

fn holders<'a>(graph: &'a Graph, target: &'a Key) -> impl Iterator<Item = &'a Key> {
    graph.references_to(target).map(|(holder, _)| holder)
}

/// A route that the graph cannot read counts as absent here too.
fn read_route(graph: &Graph, key: &Key, object: Option<&Object>) -> Option<Arc<Route>> {
    Route::read(key, object.filter(|_| graph.contains(key))?).ok().map(Arc::new)
}

impl ChangedNode<'_> {
    /// The Services that may have gained their first ready endpoint through this slice, or lost their last.
    fn readiness_changes(&self) -> impl Iterator<Item = &Key> {
        let [old, new] = [&self.old, &self.new].map(|node| node.as_deref().and_then(Node::slice));
        let differs = old.map(Slice::readiness) != new.map(Slice::readiness);
        old.into_iter().chain(new).filter(move |_| differs).filter_map(|slice| slice.service.as_ref())
    }
}

impl Traffic<'_> {
    pub(in crate::deciders::gateways) fn with_rivals(
        self,
        Stale { mut objects, rerouted }: Stale,
    ) -> BTreeSet<Key> {
        objects.extend(self.twins_of(&rerouted));
        objects.extend(self.redirecting_near(&rerouted));
        objects
    }

    /// The routes with a rule that competes with one of `routes` for the very same requests.
    fn twins_of(self, routes: &[Arc<Route>]) -> BTreeSet<Key> {
        let mut searched = BTreeSet::new();
        let mut twins = BTreeSet::new();
        for route in routes {
            let attachments = self.possible_attachments(route);
            let places = attachments.iter().flat_map(|&it| it.hostnames(route).map(move |host| (it, host)));
            for ((attachment, host), (_, matcher)) in iproduct!(places, route.matchers().collect_vec()) {
                let listener = attachment.listener;
                if searched.insert((&listener.owner, &listener.hostname, host, matcher)) {
                    let rules = self.twins(attachment, host, matcher).into_iter().flatten();
                    twins.extend(rules.map(|rule| rule.route.key.clone()));
                }
            }
        }
        twins
    }

    /// The routes whose redirects may lead through one of `routes`.
    fn redirecting_near(self, routes: &[Arc<Route>]) -> BTreeSet<Key> {
        let redirects = &self.tables.redirects;
        let mut found = BTreeSet::new();
        if redirects.is_empty() {
            return found;
        }
        let gateways =
            |route: &Route| route.parents.iter().filter_map(|it| self.gateway_key(&it.key)).collect_vec();
        let changed: BTreeSet<Key> = routes.iter().flat_map(|route| gateways(route)).collect();
        let mut searched = BTreeSet::new();
        let mut hostnames = routes.iter().flat_map(|route| &route.hostnames).collect_vec();
        while let Some(host) = hostnames.pop() {
            // A wildcard meets too many names to look each up.
            let patterns = if hostname::is_exact(host) {
                hostname::covering(host).map(Some).collect()
            } else {
                vec![None]
            };
            for pattern in patterns.into_iter().filter(|pattern| searched.insert(pattern.clone())) {
                let first = (pattern.as_deref().unwrap_or_default().into(), NO_KIND.key("", ""));
                let listed = redirects
                    .range(first..)
                    .take_while(|(it, _)| pattern.as_ref().is_none_or(|own| **it == **own));
                let listed = listed.filter_map(|(_, key)| self.tables.route(key));
                for route in listed.filter(|route| gateways(route).iter().any(|it| changed.contains(it))) {
                    if found.insert(route.key.clone()) && route.redirects().any(|it| it.hostname.is_some()) {
                        hostnames.extend(&route.hostnames);
                    }
                }
            }
        }
        found
    }
}
