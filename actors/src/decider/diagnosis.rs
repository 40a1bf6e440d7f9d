//! The search for the change that caused a problem.
//!
//! It is done when somebody asks, and not in a step: only history has the versions to compare, and the
//! name of a change's author may be recorded long after the change.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::ProblemStatus;
use crate::model::fields::{FieldChange, overlap};
use crate::model::{Key, Object, Objects, Seq};

/// History, up to the moment that is asked about.
pub trait Past {
    /// The edits of `scope` from `since` on, newest first. An empty name stands for all of its kind in its
    /// namespace, and with an empty namespace too, everywhere. Writes to a status are left out, and so is the
    /// first sight of an object that is older than its record. To delete an object and make it again is one edit.
    fn edits(&self, scope: &Key, since: Timestamp) -> Vec<Rc<Edit>>;
}

/// What a diagnosis may read.
#[derive(Clone, Copy)]
pub struct Inquiry<'a> {
    /// All objects, at the moment that is asked about.
    pub objects: &'a Objects,
    /// Every problem that stands then.
    pub standing: &'a [ProblemStatus],
    /// What came before.
    pub past: &'a dyn Past,
}

/// One write to one object.
#[derive(Debug)]
pub struct Edit {
    /// Its record.
    pub seq: Seq,
    /// When it was recorded.
    pub time: Timestamp,
    /// When the old object was deleted, for a replacement. Otherwise equal to `time`.
    pub began: Timestamp,
    /// By how much that may be after it was made. `None` if it was found in a dump or after a gap.
    pub lag: Option<SignedDuration>,
    /// The object.
    pub key: Key,
    /// `None` for a creation.
    pub before: Option<Object>,
    /// `None` for a deletion.
    pub after: Option<Object>,
    /// Those of an update, outside `status`. Empty where an audit log does not tell.
    pub fields: Vec<FieldChange>,
    /// The user, or else the field managers. Empty if neither is known.
    pub writer: String,
    /// Kubernetes itself made it, as a consequence of something else.
    pub is_by_control_plane: bool,
}

/// A change that caused a problem, or may have.
#[derive(Clone, Debug)]
pub struct Suspect {
    /// The change.
    pub edit: Rc<Edit>,
    /// The paths of those of its fields that matter.
    pub fields: Vec<String>,
    /// The evidence, as a sentence.
    pub reason: String,
    /// It follows from the objects, and is more than likely.
    pub is_certain: bool,
    /// What is missed, where the change deleted a namespace or an owner and that went with it.
    pub lost: Option<Key>,
}

/// What history says of one problem.
#[derive(Default)]
pub struct Diagnosis {
    /// Best first.
    pub causes: Vec<Suspect>,
    /// The other edits of what it depends on since it last worked, newest first.
    pub bystanders: Vec<Rc<Edit>>,
    /// From when on a change could be the cause. `None` if it is not known ever to have worked.
    pub last_worked: Option<Timestamp>,
    /// The object of another problem, of which this one is a consequence.
    pub follows: Option<Key>,
    /// The edits that came with the first cause, and without whose undoing its own would break something else.
    pub companions: Vec<Rc<Edit>>,
    /// The first cause has been edited again, and nothing that fails has run with that yet.
    pub awaits_restart: bool,
    /// The command that brings an edit of the first cause to what fails, where Kubernetes does not.
    pub restart: Option<String>,
    /// Why a change may have been missed, in sentences.
    pub unknown: Vec<String>,
}

impl Edit {
    /// Whether it may have been made at or before `time`.
    pub fn may_precede(&self, time: Timestamp) -> bool {
        self.lag.is_none_or(|lag| self.began.duration_since(time) <= lag)
    }

    /// Whether it was made at or after `time`, as far as can be told.
    pub fn follows(&self, time: Timestamp) -> bool {
        self.time.duration_since(time) >= self.lag.unwrap_or_default()
    }

    /// Whether it created the object.
    pub fn is_creation(&self) -> bool {
        self.before.is_none()
    }

    /// Whether it created the object, or put a new one in its place.
    pub fn makes_object(&self) -> bool {
        self.is_creation() || self.fields.iter().any(|it| it.path == "metadata.uid")
    }

    /// Whether it deleted the object, or asked for that of one that takes time to go.
    pub fn is_deletion(&self) -> bool {
        self.after.is_none()
            || self.fields.iter().any(|it| it.path == "metadata.deletionTimestamp" && it.before.is_none())
    }

    /// Whether it is known only that the object was written.
    pub fn is_touch(&self) -> bool {
        self.before.is_some() && self.after.is_some() && self.fields.is_empty()
    }

    /// Whether both changed some field of one object.
    pub fn overlaps(&self, other: &Self) -> bool {
        let is_shared = |own: &FieldChange| other.fields.iter().any(|it| overlap(&own.path, &it.path));
        self.key == other.key && self.fields.iter().any(is_shared)
    }

    /// Its fields that lie at, below or above one of `paths`.
    pub fn fields_at<'a>(&'a self, paths: &'a [impl AsRef<str>]) -> impl Iterator<Item = &'a FieldChange> {
        self.fields.iter().filter(|field| paths.iter().any(|path| overlap(&field.path, path.as_ref())))
    }
}
