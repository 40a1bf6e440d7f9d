//! The causes of a problem whose decider names only what it depends on.

use std::cmp::Reverse;
use std::rc::Rc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use reckon_actors::decider::{Dependency, Diagnosis, Edit, Past, ProblemStatus, Suspect};
use reckon_actors::model::kinds::NAMESPACE;
use reckon_actors::model::{Objects, Seq};

use super::course::Course;
use super::past::Journal;
use crate::debugger::fields;
use crate::k8s::tree::Tree;

const MAX_CAUSES: usize = 5;
/// A problem that a controller's status raises comes at most this long after the edit behind it.
const REACTION: SignedDuration = SignedDuration::from_mins(2);

/// Such a problem is raised by the very change that brings it about, or by the status that answers that.
pub(super) struct Search<'a> {
    pub problem: &'a ProblemStatus,
    pub course: &'a Course,
    pub past: &'a Journal<'a>,
    pub objects: &'a Objects,
    /// When the history begins.
    pub start: Timestamp,
}

impl Search<'_> {
    pub fn diagnose(&self) -> Diagnosis {
        let mut causes = self.raising();
        let mut later = self.edits_of(&self.problem.depends_on);
        later.retain(|it| self.transaction(it) > self.course.since.seq);
        later.sort_by_key(|it| Reverse(it.edit.seq));

        // An attempt to mend it may have put another fault in its place, or beside it.
        let first = causes.iter().map(|it| it.edit.seq).min().unwrap_or(self.course.since.seq);
        let is_attempt = |it: &&Suspect| {
            let is_of_cause = |cause: &Suspect| {
                cause.edit.key == it.edit.key
                    && (cause.edit.is_creation() || it.edit.fields_at(&cause.fields).next().is_some())
            };
            self.course.revisions.contains(&self.transaction(it))
                && self.stands(it, first)
                && !causes.iter().any(is_of_cause)
        };
        if let Some(attempt) = later.iter().find(is_attempt) {
            let attempt = Suspect { reason: "The problem changed with it.".into(), ..attempt.clone() };
            causes.retain(|cause| self.stands(cause, first));
            causes.iter_mut().for_each(|cause| cause.is_certain = false);
            let still_matters =
                |cause: &Suspect| self.problem.depends_on.iter().any(|it| it.covers(&cause.edit.key));
            let place = if causes.iter().any(still_matters) { causes.len() } else { 0 };
            causes.insert(place, attempt);
        }

        let unchanged = causes.extract_if(.., |it| {
            it.edit.key == self.problem.object
                && matches!(&it.edit.fields[..], [only] if only.path == "metadata.uid")
        });
        let unknown = unchanged.map(|it| {
            let before = it.edit.began - SignedDuration::from_secs(1);
            format!("It was deleted and made again as it was, so the fault may be older: ask with --at {before:.0}.")
        });
        let unknown = unknown.collect();
        later.retain(|it| causes.iter().all(|cause| cause.edit.seq != it.edit.seq));
        Diagnosis {
            causes: causes.into_iter().map(|it| self.origin(it)).unique_by(|it| it.edit.seq).collect(),
            bystanders: later.into_iter().map(|it| it.edit).collect(),
            unknown,
            ..Diagnosis::default()
        }
    }

    /// The edits of the transaction that raised the problem, or else of the last one before that.
    fn raising(&self) -> Vec<Suspect> {
        let Course { since, first_dependencies, .. } = self.course;
        let mut causes = self.edits_of(&[&first_dependencies[..], &self.problem.depends_on].concat());
        let last = causes.iter().map(|it| self.transaction(it)).filter(|&seq| seq <= since.seq).max();
        causes.retain(|it| Some(self.transaction(it)) == last);
        causes.truncate(MAX_CAUSES);
        let has_raised_it = last == Some(since.seq);
        // Of several objects that came together, any may be the one that is wrong. A new one may only lack another.
        let is_certain = has_raised_it && matches!(&causes[..], [only] if !only.edit.makes_object());
        for cause in &mut causes {
            cause.reason =
                format!("The problem arose {} it.", if has_raised_it { "with" } else { "soon after" });
            cause.is_certain = is_certain;
        }
        causes
    }

    /// From shortly before the problem on. With no dependencies, those of its own object.
    fn edits_of(&self, dependencies: &[Dependency]) -> Vec<Suspect> {
        let itself = [Dependency::on(&self.problem.object)];
        let dependencies = if dependencies.is_empty() { &itself[..] } else { dependencies };
        let edits = dependencies.iter().unique().flat_map(|dependency| {
            let edits = self.past.edits(&dependency.object, self.shortly_before());
            edits.into_iter().filter_map(|edit| suspect(edit, dependency))
        });
        edits.unique_by(|it| it.edit.seq).filter(|it| !was_only_found(&it.edit, self.start)).collect()
    }

    fn shortly_before(&self) -> Timestamp {
        self.course.since.time.checked_sub(REACTION).unwrap_or(Timestamp::MIN)
    }

    fn transaction(&self, Suspect { edit, .. }: &Suspect) -> Seq {
        // The problem may have arisen between the two halves of a replacement.
        let spans_it = (edit.began..edit.time).contains(&self.course.since.time);
        if spans_it { self.course.since.seq } else { self.past.header_of(edit).last }
    }

    /// Whether its fields differ today from what they were before the record `first`.
    fn stands(&self, Suspect { edit, fields: paths, .. }: &Suspect, first: Seq) -> bool {
        let edits = self.past.edits(&edit.key, self.shortly_before());
        let then = edits.iter().rfind(|it| it.seq >= first).and_then(|it| it.before.as_ref());
        fields::differ_at([then, self.objects.get(&edit.key)], paths)
    }

    /// A deletion stands for that of the namespace, with which the object went.
    fn origin(&self, cause: Suspect) -> Suspect {
        let Suspect { edit, .. } = &cause;
        if !edit.is_deletion() || edit.key.namespace().is_empty() {
            return cause;
        }
        let edits = self.past.edits(&NAMESPACE.key("", edit.key.namespace()), self.shortly_before());
        let came_first = |it: &Edit| self.past.header_of(it).first <= edit.seq;
        let latest = edits.into_iter().filter(|it| came_first(it)).take_while(|it| !it.makes_object());
        match latest.filter(|it| it.is_deletion()).last() {
            Some(deletion) => {
                let reason = format!("{} was deleted as a result of this.", edit.key);
                Suspect { lost: Some(edit.key.clone()), edit: deletion, fields: Vec::new(), reason, ..cause }
            }
            None => cause,
        }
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
        lost: None,
    })
}
