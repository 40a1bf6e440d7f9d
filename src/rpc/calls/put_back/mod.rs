//! What to apply to a cluster to undo a change, or to bring objects back. reckon itself applies nothing.

mod restore;
mod revert;

use reckon_actors::model::{Key, Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use restore::Restore;
pub use revert::{Conflict, Revert};

use crate::admission::proposed;
use crate::auth::User;
use crate::debugger::manifest;
use crate::k8s::deletion;
use crate::kinds::Kinds;

const HOLDING_DATA: [&str; 4] =
    ["CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim"];

/// The reply to [`Revert`] and [`Restore`].
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PutBack {
    /// For `kubectl apply`, in an order that applies.
    pub items: Vec<Value>,
    /// Objects to delete, because the transaction created them.
    pub deletions: Vec<Deletion>,
    /// Later edits of what is to be undone.
    pub conflicts: Vec<Conflict>,
    pub left_out: Vec<LeftOut>,
    pub warnings: Vec<String>,
}

/// An object to delete.
#[derive(Serialize, Deserialize)]
pub struct Deletion {
    pub object: Key,
    /// For a shell.
    pub command: String,
}

/// An object that is not put back.
#[derive(Serialize, Deserialize)]
pub struct LeftOut {
    pub object: Key,
    pub reason: String,
}

impl PutBack {
    fn leave_out(&mut self, object: &Key, reason: impl Into<String>) {
        self.left_out.push(LeftOut { object: object.clone(), reason: reason.into() });
    }

    /// Whether `user` can be given the object's content. If not, it is listed as left out.
    fn can_show(&mut self, key: &Key, object: &Object, user: &User) -> bool {
        let obstacle = if object.content_is_unknown() {
            "its content was not recorded"
        } else if object.is_redacted() {
            "its values were not recorded"
        } else if user.read_only && object.secret().is_some() {
            "a read-only user may not see its values"
        } else {
            return true;
        };
        self.leave_out(key, obstacle);
        false
    }

    /// Adds what makes the `live` object become `manifest`.
    fn replace(&mut self, key: &Key, live: &Object, manifest: Value, kinds: &Kinds) {
        self.warn_of_refusal(key, live, &manifest, kinds);
        let steps = manifest::replacing(manifest, key, live, kinds);
        if steps.len() > 1 {
            self.warnings.push(format!(
                "{key} is printed twice, first as it is: kubectl removes an annotation or a list's item only after it has applied it"
            ));
        }
        self.items.extend(steps);
    }

    /// A field may be immutable, as after an object was deleted and made again.
    fn warn_of_refusal(&mut self, key: &Key, live: &Object, manifest: &Value, kinds: &Kinds) {
        let Some(resource) = kinds.by_kind(key.kind()) else { return };
        let live = manifest::clean(key, live);
        let refusals = |object, stored| proposed::refusals(resource, object, stored).unwrap_or_default();
        let of_its_own = refusals(manifest, None);
        let mut of_the_edit = refusals(manifest, Some(&live)).into_iter();
        let Some(refusal) = of_the_edit.find(|it| of_its_own.iter().all(|own| own.field != it.field)) else {
            return;
        };
        let advice = if HOLDING_DATA.contains(&key.kind().name) {
            "to delete it would lose its data"
        } else {
            "delete it first"
        };
        self.warnings.push(format!("a cluster refuses to change {} of {key}; {advice}", refusal.field));
    }

    /// Says what applying does not bring back, for an object that is gone.
    fn warn_of_recreation(&mut self, key: &Key) {
        let lack = match key.kind().name {
            "PersistentVolumeClaim" => "its data, unless its volume was retained",
            "Node" => "its machine; a kubelet that still runs registers it when it is restarted",
            _ => return,
        };
        self.warnings.push(format!("{key} comes back without {lack}"));
    }
}

fn is_terminating(object: &Object) -> bool {
    deletion::is_terminating(&object.to_value())
}
