//! How to put a problem's cause back.

use std::rc::Rc;

use itertools::Itertools;
use reckon_actors::decider::{Edit, Past, Suspect};
use reckon_actors::model::kinds::NAMESPACE;
use reckon_actors::model::{Key, Objects};
use reckon_actors::words::shell_word;

use super::Cause;

/// The later edits that undoing `edit` would overwrite, newest first.
pub(super) fn edits_in_the_way(edit: &Edit, past: &dyn Past) -> Vec<Rc<Edit>> {
    let paths = edit.fields.iter().map(|field| &field.path).collect_vec();
    let mut later = past.edits(&edit.key, edit.time);
    later.retain(|it| {
        let is_in_the_way = match () {
            () if edit.is_deletion() => it.makes_object(),
            () if edit.is_creation() => !it.fields.is_empty() && !it.is_by_control_plane,
            () => it.fields_at(&paths).next().is_some(),
        };
        it.seq > edit.seq && is_in_the_way
    });
    later
}

/// The command that prints how to undo `causes`, which broke `broken` in one transaction. The first is `first`.
pub(super) fn undo(
    broken: &Key,
    first: &Suspect,
    causes: &[Cause],
    objects: &Objects,
    force: bool,
) -> Option<String> {
    let Suspect { edit, fields, .. } = first;
    let Cause { seq, alone, .. } = causes.first()?;
    // To undo its creation would be to delete what is to be mended.
    if causes.iter().any(|cause| cause.object == *broken && cause.fields.is_empty()) {
        return None;
    }
    if edit.is_deletion() && edit.key.kind() == NAMESPACE {
        return Some(format!("reckon restore -n {} --at {}", shell_word(edit.key.name()), seq.previous()));
    }
    let is_under_way = edit.after.is_some() && objects.get(&edit.key).is_some();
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
