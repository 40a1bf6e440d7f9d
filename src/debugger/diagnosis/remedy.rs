//! How to put a problem's cause back.

use std::rc::Rc;

use itertools::Itertools;
use jiff::Timestamp;
use reckon_actors::decider::{self, Basis, Edit, Past, Problem, Suspect};
use reckon_actors::history;
use reckon_actors::model::kinds::NAMESPACE;
use reckon_actors::model::{Object, Objects};
use reckon_actors::words::shell_word;

use super::past::Journal;
use super::{Cause, Diagnosis, MAX_OTHERS};
use crate::debugger::fields;

/// What is known of one problem.
pub(super) struct Remedy<'a> {
    pub problem: &'a Problem,
    pub began: Option<Timestamp>,
    pub found: &'a decider::Diagnosis,
    pub past: &'a Journal<'a>,
    pub objects: &'a Objects,
}

impl Remedy<'_> {
    pub fn add_to(&self, diagnosis: &mut Diagnosis) -> history::Result<()> {
        let causes = diagnosis.leading_causes();
        // Undoing one side of a fight settles nothing.
        if causes.iter().map(|cause| cause.seq).all_equal_value().is_err() {
            return Ok(());
        }
        let suspects = &self.found.causes[..causes.len()];
        let first = &suspects[0];
        let later = suspects.iter().filter(|it| it.lost.is_none()).map(|it| self.edits_in_the_way(&it.edit));
        let later = later.kmerge_by(|a, b| a.seq > b.seq).collect_vec();
        let is_mended =
            self.found.awaits_restart || later.first().is_some_and(|last| self.may_mend(suspects, last));
        let undo = self.undo(first, causes, &later).filter(|_| !is_mended);

        let lacks_values = |it: &Object| it.is_redacted() || it.content_is_unknown();
        if undo.is_some() && first.edit.before.as_ref().is_some_and(lacks_values) {
            let object = &first.edit.key;
            diagnosis.unknown.push(format!(
                "The old values of {object} were not recorded: put them back from their source."
            ));
        } else if let Some(undo) = undo {
            diagnosis.remedy.push(undo);
            for edit in &self.found.companions {
                let seq = self.past.header_of(edit).last;
                diagnosis.remedy.push(format!("reckon revert {seq} {}", shell_word(&edit.key.to_string())));
            }
            for key in self.found.companions.iter().map(|edit| &edit.key).unique() {
                diagnosis.causes[0].reason += &format!(" It goes with an edit of {key}, so undo both.");
            }
        }
        diagnosis.remedy.extend(self.found.restart.clone());
        // What reckon predicts follows every edit at once.
        diagnosis.awaits_restart = is_mended && self.problem.basis == Basis::Observed;
        for edit in later.iter().take(MAX_OTHERS) {
            let mut event = self.past.event(edit)?;
            event
                .changes
                .iter_mut()
                .for_each(|it| it.fields.retain(|field| !fields::is_of_status(&field.path)));
            diagnosis.edited_again.push(event);
        }
        self.past.finish().map(drop)
    }

    /// The later edits that undoing `edit` would overwrite, newest first.
    fn edits_in_the_way(&self, edit: &Edit) -> Vec<Rc<Edit>> {
        let is_in_the_way = |later: &Edit| {
            if edit.is_deletion() {
                later.makes_object()
            } else if edit.is_creation() {
                !later.is_touch() && !later.is_by_control_plane
            } else {
                later.overlaps(edit)
            }
        };
        let mut later = self.past.edits(&edit.key, edit.time);
        later.retain(|it| it.seq > edit.seq && is_in_the_way(it));
        later
    }

    /// Whether all is as it was before `suspects`, or the `last` edit answers the problem that a new object made.
    fn may_mend(&self, suspects: &[Suspect], last: &Edit) -> bool {
        suspects.iter().all(|Suspect { edit, fields: paths, .. }| {
            !fields::differ_at([edit.before.as_ref(), self.objects.get(&edit.key)], paths)
                || edit.is_creation() && self.began.is_some_and(|began| last.follows(began))
        })
    }

    /// The command that prints how to undo `causes`, which came in one transaction. The first is `first`.
    fn undo(&self, first: &Suspect, causes: &[Cause], later: &[Rc<Edit>]) -> Option<String> {
        let Suspect { edit, fields, lost, .. } = first;
        let Cause { seq, alone, .. } = &causes[0];
        // To undo its creation would be to delete what is to be mended.
        if causes.iter().any(|cause| cause.object == self.problem.object && cause.fields.is_empty()) {
            return None;
        }
        let today = self.objects.get(&edit.key).and_then(|it| it.metadata().ok());
        let old = edit.before.as_ref().and_then(|it| it.metadata().ok());
        let is_made_anew = today.as_ref().zip(old).is_some_and(|(today, old)| today.uid != old.uid);
        if edit.is_deletion() && edit.key.kind() == NAMESPACE {
            // What has been deployed into a new one must not be set back.
            let what = match lost.as_ref().filter(|_| is_made_anew) {
                Some(lost) => shell_word(&lost.to_string()),
                None => format!("-n {}", shell_word(edit.key.name())),
            };
            return Some(format!("reckon restore {what} --at {}", seq.previous()));
        }
        let is_under_way = edit.after.is_some() && today.is_some() && !is_made_anew;
        // No manifest brings a machine back.
        let is_in_vain = edit.is_deletion() && (is_under_way || edit.key.kind().name == "Node");
        let is_unknown = fields.is_empty() && !edit.is_creation() && !edit.is_deletion();
        // Somebody has cared for it since, so it is not simply to be deleted.
        let is_kept = edit.is_creation() && !later.is_empty();
        if is_in_vain || is_unknown || is_kept {
            return None;
        }
        // Only failed fixes are overwritten unasked, and not what was done to the edit's other fields.
        let others =
            edit.fields.iter().map(|it| &it.path).filter(|path| !fields.contains(path)).collect_vec();
        let is_failed_fix = |it: &Rc<Edit>| {
            edit.is_deletion() || it.key == edit.key && it.fields_at(&others).next().is_none()
        };
        let force = !later.is_empty() && later.iter().all(is_failed_fix);
        let only = causes.iter().filter(|_| !alone).map(|cause| shell_word(&cause.object.to_string()));
        let words =
            [format!("reckon revert {seq}")].into_iter().chain(only).chain(force.then(|| "--force".into()));
        Some(words.format(" ").to_string())
    }
}
