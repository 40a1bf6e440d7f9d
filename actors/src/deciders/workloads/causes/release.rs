//! A release changes a workload, its Service and its configuration together. To undo one of them alone can break
//! what still works.

use std::rc::Rc;

use itertools::Itertools;
use jiff::SignedDuration;

use super::search::{Search, read, undo};
use crate::decider::Edit;
use crate::deciders::workloads::api::{PodTemplate, Service};
use crate::deciders::workloads::kinds::SERVICE;
use crate::deciders::workloads::memory::after;
use crate::model::{Key, Objects};

/// The writes of one release are no further apart than this.
const RELEASE: SignedDuration = SignedDuration::from_mins(2);

impl Search<'_> {
    /// The other edits of its release that have to be undone with `cause`.
    pub(super) fn companions(&self, cause: &Edit) -> Vec<Rc<Edit>> {
        let today = self.inquiry.objects;
        let Some(template) = &self.template else { return Vec::new() };
        let is_read = self.references.iter().any(|it| it.target == cause.key);
        if cause.is_deletion() || cause.key != *self.subject && !is_read {
            return Vec::new();
        }
        let near = self.edits(&SERVICE.key("", ""), after(cause.time, -RELEASE));
        let near = near.iter().filter(|edit| edit.key.namespace() == self.subject.namespace());
        // One that came with the release never reached the old pods.
        let is_new = |key: &Key| near.clone().any(|edit| edit.key == *key && edit.is_creation());
        let services = near.clone().map(|edit| edit.key.clone()).unique();
        let services =
            services.filter(|key| is_reached_by(today, key, template) && !is_new(key)).collect_vec();

        let old = cause.before.as_ref().and_then(|it| PodTemplate::of(&cause.key, it));
        let old_references = old.iter().flat_map(|it| it.spec.references(self.subject.namespace(), ""));
        let sources = old_references.chain(self.references.iter().cloned()).map(|it| it.target);
        let keys = sources.chain(services.iter().cloned()).chain([self.subject.clone()]).unique();
        let edits =
            keys.map(|key| self.edits_between(&key, after(cause.time, -RELEASE), after(cause.time, RELEASE)));
        let is_other = |edit: &Rc<Edit>| edit.key != cause.key && !edit.is_creation() && !edit.is_deletion();
        let others = edits.kmerge_by(|a, b| a.seq > b.seq).filter(is_other).collect_vec();

        let holds_without = |undone: &[Rc<Edit>]| {
            let mut objects = today.clone();
            undone.iter().map(Rc::as_ref).chain([cause]).for_each(|edit| undo(&mut objects, edit));
            self.holds_together(&objects, &services)
        };
        if holds_without(&[]) || !holds_without(&others) {
            return Vec::new();
        }
        let mut needed = others.clone();
        for place in (0..needed.len()).rev() {
            let edit = needed.remove(place);
            if !holds_without(&needed) {
                needed.insert(place, edit);
            }
        }
        // A later edit of the same fields would be in the way.
        let rewrites = |later: &Edit, edit: &Edit| later.seq >= edit.seq && later.overlaps(edit);
        others.into_iter().filter(|other| needed.iter().any(|edit| rewrites(other, edit))).collect()
    }

    /// Whether the workload finds the keys that it reads, and `services` reach it.
    fn holds_together(&self, objects: &Objects, services: &[Key]) -> bool {
        let Some(template) = objects.get(self.subject).and_then(|it| PodTemplate::of(self.subject, it))
        else {
            return true;
        };
        let mut references = template.spec.references(self.subject.namespace(), "").into_iter();
        references
            .all(|it| it.optional || read(objects, &it.target).is_none_or(|target| it.is_met_by(&target)))
            && services.iter().all(|key| is_reached_by(objects, key, &template))
    }
}

fn is_reached_by(objects: &Objects, service: &Key, template: &PodTemplate) -> bool {
    let reaches = |service: &Service| {
        let declares_none = template.spec.ports().next().is_none();
        service.selects(template.labels())
            && (declares_none || service.ports.iter().all(|port| template.spec.declares(&port.target())))
    };
    read(objects, service).is_some_and(|it| it.service().is_some_and(reaches))
}
