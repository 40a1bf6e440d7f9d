//! What the decider knows of an object, whether or not it has a problem.

use itertools::Itertools;

use super::api::{Body, Resource};
use super::index::Index;
use super::kinds::{JOB, POD};
use super::report::name;
use super::{Memory, Workloads};
use crate::decider::{Decider, Problem};
use crate::model::kinds::PROBLEM;
use crate::model::{Key, Objects};
use crate::words::{count, list};

const LISTED: usize = 5;

pub(super) fn notes(Workloads { index, schedule, memory }: &Workloads, key: &Key) -> Vec<String> {
    let has_problem = |key: &Key| memory.episodes.get(key).is_some_and(|it| !it.published.is_empty());
    let state = index.get(key).filter(|_| !has_problem(key)).and_then(|it| state(index, key, it));
    let names_it = |it: &Resource| it.references().iter().any(|reference| reference.target == *key);
    let users = schedule.watchers(key).filter(|user| index.get(user).is_some_and(names_it));
    let users = users.sorted_by_key(|user| !has_problem(user));
    let users = users
        .map(|it| if has_problem(it) { format!("{} (which has a problem)", name(it)) } else { name(it) });
    let users = (users.len() > 0).then(|| format!("{} is needed by {}.", name(key), list(users, LISTED)));
    state.into_iter().chain(users).collect()
}

/// The objects that the [`notes`] of `subjects` read. Only a template names an object outside its namespace.
pub(super) fn relevant(subjects: &[&Key], objects: &Objects) -> Objects {
    let bears_on = |key: &Key, subject: &Key| match subject.namespace() {
        "" => key.kind() != POD,
        namespace => [namespace, ""].contains(&key.namespace()),
    };
    objects
        .of_kinds(Workloads::reads)
        .filtered(|key, _| subjects.iter().any(|subject| bears_on(key, subject)))
}

/// All that [`notes`] read of the memory, which is also published.
pub(super) fn memory_of_problems(objects: &Objects) -> Memory {
    let mut memory = Memory::default();
    for (_, published) in objects.within(PROBLEM.names_from("", Workloads::NAME)) {
        if let Ok(Problem { object, rule, .. }) = Problem::of(published) {
            memory.episodes.entry(object).or_default().published.push(rule);
        }
    }
    memory
}

fn state(index: &Index, key: &Key, resource: &Resource) -> Option<String> {
    let subject = index.subject_of(key);
    let state = match &resource.body {
        _ if subject != *key => format!("belongs to {}", name(&subject)),
        Body::Workload(_) if key.kind() == JOB && resource.conditions.if_true("Complete").is_some() => {
            "is complete".into()
        }
        Body::Workload(it) if it.is_idle() => "is scaled to zero".into(),
        Body::Workload(it) if it.is_observed => {
            format!("has {} of {} ready", it.ready, count(it.desired?, "pod"))
        }
        Body::Service(service) => {
            let selected = index.selected_by(key, service).map(|(key, _)| name(key)).collect_vec();
            (!selected.is_empty()).then(|| format!("selects the pods of {}", list(selected, LISTED)))?
        }
        _ => return None,
    };
    Some(format!("{} {state}.", name(key)))
}
