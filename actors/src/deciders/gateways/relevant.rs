//! Which objects the explanation of some others can depend on. The rest need not be parsed for it.

use std::collections::BTreeSet;

use memchr::memmem::Finder;

use super::kinds::{ENDPOINT_SLICE, GATEWAY, LISTENER_SET, READ, ROUTES};
use super::node::Role;
use super::{manifest, vendor};
use crate::model::kinds::{GATEWAY_GROUP, SERVICE};
use crate::model::{Key, Objects};

/// No fewer of `objects` than an explanation of `subjects` reads.
pub fn to(subjects: &[&Key], objects: &Objects) -> Objects {
    let is_route = |key: &Key| ROUTES.contains(&key.kind());
    if !subjects.iter().any(|key| may_concern_gateways(key, objects)) {
        return Objects::default();
    }
    // Any route may lead to a subject of another kind.
    if !subjects.iter().all(|key| is_route(key) && objects.get(key).is_some()) {
        return objects.clone();
    }
    let named = |key: &Key| {
        let node = objects.get(key).and_then(|object| manifest::read(key, object).ok());
        node.map(|node| node.references().to_vec()).unwrap_or_default()
    };
    let targets: BTreeSet<Key> = subjects.iter().flat_map(|key| named(key)).map(|it| it.target).collect();
    let namespaces: BTreeSet<&str> = targets.iter().map(Key::namespace).collect();

    // A route has its rivals on the same Gateway, which they may reach through any of its ListenerSets.
    let extended =
        |set: &Key| named(set).into_iter().filter(|it| it.role == Role::Extends).map(|it| it.target);
    let mut parents: BTreeSet<Key> =
        targets.iter().filter(|key| matches!(key.kind(), GATEWAY | LISTENER_SET)).cloned().collect();
    parents.extend(targets.iter().flat_map(extended));
    for (set, _) in objects.of_kind(LISTENER_SET) {
        if extended(set).any(|gateway| parents.contains(&gateway)) {
            parents.insert(set.clone());
        }
    }
    let names = Vec::from_iter(parents.iter().map(name_in_json));

    objects.filtered(|key, object| match key.kind() {
        SERVICE | ENDPOINT_SLICE => namespaces.contains(key.namespace()),
        _ if is_route(key) => {
            subjects.contains(&key) || names.iter().any(|name| name.find(object.bytes()).is_some())
        }
        _ => true,
    })
}

/// An object of any kind can be named as a backend or a filter.
fn may_concern_gateways(key: &Key, objects: &Objects) -> bool {
    let name = name_in_json(key);
    let naming = objects.of_kinds(|kind| kind.group == GATEWAY_GROUP);
    READ.contains(&key.kind())
        || vendor::may_be_policy(key.kind())
        || naming.iter().any(|(_, object)| name.find(object.bytes()).is_some())
}

/// An object that names `key` has this in its text.
fn name_in_json(key: &Key) -> Finder<'static> {
    Finder::new(&serde_json::Value::from(key.name()).to_string()).into_owned()
}
