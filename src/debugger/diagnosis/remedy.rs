//! How to put a problem's cause back.

use std::rc::Rc;

use itertools::Itertools;
use reckon_actors::decider::{self, Edit, Past, Suspect};
use reckon_actors::history;
use reckon_actors::model::kinds::NAMESPACE;
use reckon_actors::model::{Key, Object, Objects};
use reckon_actors::words::shell_word;

use super::past::Journal;
use super::{Cause, Diagnosis, MAX_OTHERS};
use crate::debugger::fields;

/// What is known of the problem of `broken`.
pub(super) struct Remedy<'a> {
    pub broken: &'a Key,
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
            self.found.awaits_restart || !later.is_empty() && suspects.iter().all(|it| self.is_undone(it));
        let undo = self.undo(first, causes, !later.is_empty()).filter(|_| !is_mended);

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
                diagnosis.causes[0].reason +=
                    &format!(" It goes with an edit of {}, so undo both.", edit.key);
            }
        }
        diagnosis.remedy.extend(self.found.restart.clone());
        diagnosis.awaits_restart = is_mended;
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
        let paths = edit.fields.iter().map(|field| &field.path).collect_vec();
        let is_in_the_way = |later: &Edit| match () {
            () if edit.is_deletion() => later.makes_object(),
            () if edit.is_creation() => !later.is_touch() && !later.is_by_control_plane,
            () => later.fields_at(&paths).next().is_some(),
        };
        let mut later = self.past.edits(&edit.key, edit.time);
        later.retain(|it| it.seq > edit.seq && is_in_the_way(it));
        later
    }

    /// Whether the fields that matter are as they were before it.
    fn is_undone(&self, Suspect { edit, fields: paths, .. }: &Suspect) -> bool {
        let [then, now] =
            [edit.before.as_ref(), self.objects.get(&edit.key)].map(|it| it.map(fields::content));
        let matters = |path: &str| paths.is_empty() || paths.iter().any(|it| fields::overlap(it, path));
        !fields::changes(then.as_ref(), now.as_ref()).iter().any(|change| matters(&change.path))
    }

    /// The command that prints how to undo `causes`, which came in one transaction. The first is `first`.
    fn undo(&self, first: &Suspect, causes: &[Cause], force: bool) -> Option<String> {
        let Suspect { edit, fields, lost, .. } = first;
        let Cause { seq, alone, .. } = &causes[0];
        // To undo its creation would be to delete what is to be mended.
        if causes.iter().any(|cause| cause.object == *self.broken && cause.fields.is_empty()) {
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
        if is_in_vain || is_unknown {
            return None;
        }
        let only = causes.iter().filter(|_| !alone).map(|cause| shell_word(&cause.object.to_string()));
        let words =
            [format!("reckon revert {seq}")].into_iter().chain(only).chain(force.then(|| "--force".into()));
        Some(words.format(" ").to_string())
    }
}
