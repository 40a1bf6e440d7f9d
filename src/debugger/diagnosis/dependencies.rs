//! The causes of a problem whose decider names only what it depends on.

use std::cmp::Reverse;
use std::rc::Rc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use reckon_actors::decider::{Dependency, Diagnosis, Edit, Past, ProblemStatus, Suspect};

use super::Since;
use super::past::Journal;
use crate::k8s::tree::Tree;

const MAX_CAUSES: usize = 5;
/// A problem that a controller's status raises comes at most this long after the edit behind it.
const REACTION: SignedDuration = SignedDuration::from_mins(2);

/// Such a problem is raised by the very change that brings it about, or by the status that answers that.
/// `start` is when the history begins.
pub(super) fn diagnose(
    problem: &ProblemStatus,
    since: &Since,
    past: &Journal<'_>,
    start: Timestamp,
) -> Diagnosis {
    let itself = [Dependency::on(&problem.object)];
    let dependencies = if problem.depends_on.is_empty() { &itself[..] } else { &problem.depends_on };
    let from = since.time.checked_sub(REACTION).unwrap_or(since.time);
    let edits = dependencies.iter().flat_map(|dependency| {
        past.edits(&dependency.object, from).into_iter().filter_map(|edit| suspect(edit, dependency))
    });
    let edits = edits.filter(|it| !was_only_found(&it.edit, start)).unique_by(|it| it.edit.seq).collect_vec();
    let transaction = |Suspect { edit, .. }: &Suspect| {
        // The problem may have arisen between the two halves of a replacement.
        let spans_it = (edit.began..edit.time).contains(&since.time);
        if spans_it { since.seq } else { past.header_of(edit).last }
    };
    let last = edits.iter().map(transaction).filter(|&seq| seq <= since.seq).max();

    let mut causes =
        edits.iter().filter(|it| Some(transaction(it)) == last).take(MAX_CAUSES).cloned().collect_vec();
    let has_raised_it = last == Some(since.seq);
    // Of several objects that came together, any may be the one that is wrong. A new one may only lack another.
    let is_certain = has_raised_it && matches!(&causes[..], [only] if !only.edit.makes_object());
    for cause in &mut causes {
        cause.reason = format!("The problem arose {} it.", if has_raised_it { "with" } else { "soon after" });
        cause.is_certain = is_certain;
    }
    let later = edits.iter().filter(|it| transaction(it) > since.seq).map(|it| it.edit.clone());
    Diagnosis {
        causes,
        bystanders: later.sorted_by_key(|edit| Reverse(edit.seq)).collect(),
        ..Diagnosis::default()
    }
}

/// A dump or a first sync shows objects that were made long before. Whoever imported them broke nothing.
fn was_only_found(edit: &Edit, start: Timestamp) -> bool {
    let found = edit.after.as_ref().filter(|_| edit.is_creation());
    let created = found.and_then(|it| it.to_value()["metadata"]["creationTimestamp"].text().parse().ok());
    created.is_some_and(|created| start.duration_since(created) > REACTION)
}

/// `None` if the edit is not known to touch `dependency`.
fn suspect(edit: Rc<Edit>, dependency: &Dependency) -> Option<Suspect> {
    let paths = edit.fields.iter().map(|field| field.path.clone());
    let fields = paths.filter(|path| dependency.covers_field(path)).collect_vec();
    let is_whole = edit.makes_object() || edit.is_deletion();
    (is_whole || !fields.is_empty()).then(|| Suspect {
        edit,
        fields,
        reason: String::new(),
        is_certain: false,
    })
}
