//! What there is to filter by.

use std::collections::HashSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::chunk::{Subject, Texts};
use crate::debugger::selection::namespace_of;

/// What there is to filter by, in all of the history.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facets {
    pub kinds: Vec<String>,
    pub namespaces: Vec<String>,
    pub users: Vec<String>,
}

/// The kinds, namespaces and users of one chunk.
#[derive(Serialize, Deserialize)]
pub(super) struct FacetNames<'a>(#[serde(borrow)] [Vec<&'a str>; 3]);

/// The kinds, namespaces and users of several chunks.
#[derive(Clone, Default)]
pub(super) struct FacetSets([HashSet<String>; 3]);

impl<'a> FacetNames<'a> {
    pub fn of(Texts { senders, subjects }: &'a Texts) -> Self {
        let written =
            subjects.iter().filter(|it| !matches!(it, Subject::Decision { .. })).filter_map(Subject::key);
        Self([
            written.clone().map(|key| key.kind().name).unique().collect(),
            written.map(namespace_of).filter(|name| !name.is_empty()).unique().collect(),
            senders.iter().filter_map(|sender| sender.user.as_deref()).unique().collect(),
        ])
    }
}

impl FacetSets {
    pub fn add(&mut self, FacetNames(lists): &FacetNames<'_>) {
        for (set, names) in self.0.iter_mut().zip(lists) {
            for &name in names {
                if !set.contains(name) {
                    set.insert(name.to_owned());
                }
            }
        }
    }

    pub fn sorted(self) -> Facets {
        let [kinds, namespaces, users] = self.0.map(|set| set.into_iter().sorted().collect());
        Facets { kinds, namespaces, users }
    }
}
