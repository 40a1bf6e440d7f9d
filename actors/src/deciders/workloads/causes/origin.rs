//! Sees through controllers, to the change by a person or a pipeline that set them off.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::search::Search;
use crate::decider::{Edit, Suspect};
use crate::deciders::workloads::api::{Body, Resource};
use crate::deciders::workloads::kinds::{AUTOSCALER, NAMESPACE};
use crate::deciders::workloads::memory::after;
use crate::deciders::workloads::report::name;
use crate::model::Key;

/// How long after an edit a controller may still be acting on it.
const REACTION: SignedDuration = SignedDuration::from_mins(2);
/// Owners may form a cycle.
const MAX_OWNERS: usize = 4;

impl Search<'_> {
    /// `None` if Kubernetes made the change of its own accord.
    pub(super) fn origin(&self, mut suspect: Suspect) -> Option<Suspect> {
        for _ in 0..MAX_OWNERS {
            let Some(earlier) = self.behind(&suspect.edit) else { break };
            if earlier.key != suspect.edit.key {
                let verb = if suspect.edit.is_deletion() { "deleted" } else { "changed" };
                suspect.reason += &format!(" {} was {verb} as a result of this.", name(&suspect.edit.key));
                // Only a deletion is sure to have had that effect.
                suspect.is_certain &= earlier.is_deletion();
                suspect.lost = suspect.lost.or(earlier.is_deletion().then(|| suspect.edit.key.clone()));
            }
            suspect.fields = earlier.fields.iter().map(|field| field.path.clone()).collect();
            suspect.edit = earlier;
        }
        if suspect.edit.is_deletion() {
            suspect.fields.clear();
        }
        (!suspect.edit.is_by_control_plane).then_some(suspect)
    }

    /// The edit that led to `edit`.
    fn behind(&self, edit: &Edit) -> Option<Rc<Edit>> {
        let key = &edit.key;
        let resource = Resource::read(key, edit.before.as_ref().or(edit.after.as_ref())?);
        let owner = resource.meta.controller.clone();
        let last = |scope: &Key, since, is_wanted: &dyn Fn(&Edit) -> bool| {
            self.edits(scope, since).into_iter().find(|it| it.seq < edit.seq && is_wanted(it))
        };
        let lately = after(edit.time, -REACTION);
        if edit.is_deletion() {
            let since_creation = |scope: &Key| last(scope, resource.meta.created, &Edit::is_deletion);
            let request = resource.meta.deleted.and_then(|_| since_creation(key));
            let namespace = Some(NAMESPACE.key("", key.namespace())).filter(|it| !it.name().is_empty());
            let mut containers = namespace.iter().chain(&owner);
            if let Some(deletion) = request.or_else(|| containers.find_map(since_creation)) {
                return Some(deletion);
            }
        }
        let changes_spec = |it: &Edit| it.fields_at(&["spec"]).next().is_some();
        if edit.is_by_control_plane && edit.fields_at(&["spec.replicas"]).next().is_some() {
            let scales_it = |it: &Edit| {
                let autoscaler = it.after.as_ref().map(|object| Resource::read(&it.key, object).body);
                matches!(autoscaler, Some(Body::Autoscaler(it)) if it.target.target == *key)
            };
            let is_wanted = |it: &Edit| scales_it(it) && (changes_spec(it) || it.is_creation());
            return last(&AUTOSCALER.key(key.namespace(), ""), lately, &is_wanted);
        }
        // A person who edits what an operator manages answers for it.
        let is_by_person = edit.writer.starts_with("kubectl") || edit.writer.contains('@');
        last(&owner.filter(|_| !is_by_person)?, lately, &|it| changes_spec(it) && it.writer != edit.writer)
    }

    /// The edit that deleted `key`, which is absent or on its way out.
    pub(super) fn deletion_of(&self, key: &Key) -> Option<Rc<Edit>> {
        let is_gone = self.read(key).is_none_or(|it| it.meta.deleted.is_some());
        is_gone.then(|| self.edits(key, Timestamp::UNIX_EPOCH).into_iter().find(|edit| edit.is_deletion()))?
    }
}
