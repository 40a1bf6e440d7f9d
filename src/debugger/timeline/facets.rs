//! What there is to filter by.

use std::collections::HashSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::chunk::{Subject, Texts};
use crate::debugger::selection::namespace_of;

/// What there is to filter by, in some part of the history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facets<Names = Vec<String>> {
    pub kinds: Names,
    pub namespaces: Names,
    pub users: Names,
}

impl<'a> Facets<Vec<&'a str>> {
    pub(super) fn of(Texts { senders, subjects }: &'a Texts) -> Self {
        let written =
            subjects.iter().filter(|it| !matches!(it, Subject::Decision { .. })).filter_map(Subject::key);
        Self {
            kinds: written.clone().map(|key| key.kind().name).unique().collect(),
            namespaces: written.map(namespace_of).filter(|name| !name.is_empty()).unique().collect(),
            users: senders.iter().filter_map(|sender| sender.user.as_deref()).unique().collect(),
        }
    }
}

impl Facets<HashSet<String>> {
    pub(super) fn add(&mut self, more: &Facets<Vec<&str>>) {
        add_new(&mut self.kinds, &more.kinds);
        add_new(&mut self.namespaces, &more.namespaces);
        add_new(&mut self.users, &more.users);
    }

    pub(super) fn sorted(self) -> Facets {
        let sorted = |names: HashSet<String>| names.into_iter().sorted().collect();
        Facets { kinds: sorted(self.kinds), namespaces: sorted(self.namespaces), users: sorted(self.users) }
    }
}

/// Thousands of chunks have mostly the same names, so those are not copied.
fn add_new(known: &mut HashSet<String>, names: &[&str]) {
    for &name in names {
        if !known.contains(name) {
            known.insert(name.to_owned());
        }
    }
}
