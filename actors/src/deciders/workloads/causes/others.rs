//! Budgets, finalizers, conditions and fights.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::search::{Rank, SLACK, Search, mentions};
use super::template::is_lowered;
use crate::decider::Suspect;
use crate::deciders::workloads::api::{Body, PodTemplate, selects};
use crate::deciders::workloads::kinds::{CONFIG_MAP, DEPLOYMENT, SECRET, STATEFUL_SET};
use crate::deciders::workloads::memory::after;
use crate::deciders::workloads::report::name;
use crate::model::fields::FieldChange;

/// A controller may try for this long before it reports that an edit failed. Helm waits five minutes.
const REPORTING: SignedDuration = SignedDuration::from_mins(10);

impl Search<'_> {
    /// The later of two changes closed the margin: a stricter budget, or fewer replicas.
    pub(super) fn blocked_eviction(&mut self) {
        let Some(Body::Budget(budget)) = self.read(self.subject).map(|it| it.body) else { return };
        let namespace = self.subject.namespace();
        let stored = [DEPLOYMENT, STATEFUL_SET]
            .into_iter()
            .flat_map(|kind| self.inquiry.objects.within(kind.in_namespace(namespace)));
        let is_covered =
            |template: PodTemplate| budget.selector.as_ref().is_some_and(|it| selects(it, template.labels()));
        let covered = stored
            .filter(|(key, it)| PodTemplate::of(key, it).is_some_and(is_covered))
            .map(|(key, _)| key)
            .collect_vec();
        if budget.status.desired_healthy < budget.status.expected_pods {
            let link = "The budget counts pods that are not healthy.";
            return covered.into_iter().for_each(|workload| self.through(workload, Rank::Named, link));
        }
        for workload in covered {
            let edits = self.edits_between(workload, Timestamp::UNIX_EPOCH, self.onset.seen);
            if let Some(edit) = edits.iter().find(|edit| edit.fields_at(&["spec.replicas"]).next().is_some())
                && let Some(field) = edit.fields_at(&["spec.replicas"]).find(|it| is_lowered(it))
            {
                self.blame(Rank::Named, edit, [field], "It left no more pods than the budget needs.");
            }
        }
        let paths = ["spec.minAvailable", "spec.maxUnavailable", "spec.selector"];
        let edits = self.edits_between(self.subject, Timestamp::UNIX_EPOCH, self.onset.seen);
        if let Some(edit) =
            edits.iter().find(|edit| edit.is_creation() || edit.fields_at(&paths).next().is_some())
        {
            self.blame_at(Rank::Named, edit, &paths, "It made the budget need all of its pods.");
        }
    }

    pub(super) fn held_deletion(&mut self) {
        if let Some(edit) = self.deletion_of(self.subject) {
            self.blame(Rank::Certain, &edit, [], "It began the deletion.");
        }
    }

    pub(super) fn own_condition(&mut self, text: &str) {
        let began = self.problem.began_at.unwrap_or(self.onset.seen);
        let since = after(began, -REPORTING);
        let until = after(began, SLACK).max(self.onset.seen);
        for edit in self.edits_between(self.subject, since, until) {
            // An object that has been well since its creation was not broken by that.
            if !edit.is_creation() || after(edit.time, SLACK * 5) >= began {
                let rank = if edit.is_creation() { Rank::Creation } else { Rank::Setting };
                self.blame_at(rank, &edit, &["spec"], "The condition turned soon after it.");
            }
        }
        for kind in [SECRET, CONFIG_MAP] {
            let edits =
                self.edits_between(&kind.key(self.subject.namespace(), ""), self.shortly_before(), until);
            for edit in edits.iter().filter(|it| {
                !it.is_creation()
                    && text.to_lowercase().contains(&kind.name.to_lowercase())
                    && mentions(text, it.key.name())
            }) {
                self.blame_at(
                    Rank::Named,
                    edit,
                    &["data"],
                    format!("The condition names {}.", name(&edit.key)),
                );
            }
        }
        if text.contains("missing request") {
            self.lost_requests();
        }
    }

    /// An autoscaler measures against the requests of its target's pods.
    fn lost_requests(&mut self) {
        let Some(Body::Autoscaler(autoscaler)) = self.read(self.subject).map(|it| it.body) else { return };
        for edit in self.edits_between(&autoscaler.target.target, self.shortly_before(), self.onset.seen) {
            let is_loss = |it: &&FieldChange| {
                let adds_container = it.before.is_none()
                    && it.path.ends_with(']')
                    && it.path.rsplit('.').next().is_some_and(|last| last.starts_with("containers["));
                adds_container || it.after.is_none() && it.path.contains(".resources")
            };
            let fields = edit.fields.iter().filter(is_loss).collect_vec();
            if !fields.is_empty() {
                self.blame(
                    Rank::Named,
                    &edit,
                    fields,
                    "It left a container without the request that the autoscaler needs.",
                );
            }
        }
    }

    /// The last edit of each side. An autoscaler is a side like any other.
    pub(super) fn fight(&mut self, path: &str) {
        let edits = self.edits(self.subject, self.shortly_before());
        let of_field = edits.into_iter().filter(|edit| edit.fields.iter().any(|field| field.path == path));
        for edit in of_field.unique_by(|edit| edit.writer.clone()).take(2) {
            let reason = "It is one of the two that keep setting the field.".to_owned();
            let suspect =
                Suspect { edit, fields: vec![path.to_owned()], reason, is_certain: true, lost: None };
            self.candidates.push((Rank::Certain, suspect));
        }
    }
}
