//! Pods that the API server refuses to create. Its message names who refused.

use itertools::Itertools;
use serde::Deserialize;

use super::search::{Rank, SLACK, Search, name_after};
use crate::deciders::workloads::api::{Body, Resource, selects};
use crate::deciders::workloads::kinds::*;
use crate::deciders::workloads::memory::after;
use crate::deciders::workloads::report::name;
use crate::model::{Key, LabelSelector, Object};

const OF_LIMIT_RANGES: [&str; 3] = [" usage per ", "limit to request ratio", "must be less than or equal to"];
const OF_SECURITY: [&str; 7] =
    ["securityContext", "hostNetwork", "hostPID", "hostIPC", "volumes", "ports", "metadata.annotations"];

impl Search<'_> {
    pub(super) fn refused(&mut self, message: &str) {
        self.named_references();
        if let Some(quota) = name_after(message, "exceeded quota: ").or(name_after(message, "failed quota: "))
        {
            self.guard(&QUOTA.key(self.subject.namespace(), quota), &["spec"], "The error names this quota.");
            self.resources();
            self.more_replicas("It asked for more pods than the quota allows.");
            self.grown_neighbours(self.subject.namespace(), "It takes more of the same quota.");
            self.limit_ranges(Rank::Related, "It changed the default amounts that the quota counts.");
        } else if OF_LIMIT_RANGES.iter().any(|said| message.contains(said)) {
            self.limit_ranges(Rank::Named, "The pods are refused for the limits that it sets.");
            self.resources();
        } else if message.contains("violates PodSecurity") {
            self.pod_security();
        } else if let Some(webhook) = name_after(message, "failed calling webhook ") {
            self.webhook(webhook, true);
        } else {
            self.denied(message);
        }
        self.spec_edits();
        self.creation();
    }

    /// The edits at `paths` of an object that admits pods. Its deletion refuses nothing.
    fn guard(&mut self, key: &Key, paths: &[&str], reason: &str) {
        for edit in self.edits_before_onset(key).iter().filter(|edit| !edit.is_deletion()) {
            self.blame_at(Rank::Named, edit, paths, reason);
        }
    }

    /// The edit of the namespace's labels since which `guard` applies to it, by the selector at `pointer`.
    fn opted_in(&mut self, guard: &Key, pointer: &str) {
        let guard_object = self.inquiry.objects.get(guard).map(Object::to_value);
        let selector = guard_object.and_then(|it| LabelSelector::deserialize(it.pointer(pointer)?).ok());
        let Some(selector) = selector else { return };
        let namespace = NAMESPACE.key("", self.subject.namespace());
        let is_selected = |version: &Option<Object>| {
            version.as_ref().map(|it| selects(&selector, &Resource::read(&namespace, it).meta.labels))
        };
        for edit in self.edits_before_onset(&namespace) {
            if is_selected(&edit.before) == Some(false) && is_selected(&edit.after) == Some(true) {
                let reason = format!(
                    "It put the namespace under {} {}, which the error names.",
                    guard.kind().name,
                    guard.name()
                );
                self.blame_at(Rank::Named, &edit, &["metadata.labels"], reason);
            }
        }
    }

    fn limit_ranges(&mut self, rank: Rank, reason: &str) {
        for edit in self.edits_before_onset(&LIMIT_RANGE.key(self.subject.namespace(), "")) {
            self.blame_at(rank, &edit, &["spec"], reason);
        }
    }

    fn resources(&mut self) {
        let reason = "The pods are refused for the resources that they ask for.";
        self.template_edits(|field| {
            (field.is_in(&["resources"]) || field.path.is_empty()).then(|| (Rank::Named, reason.into()))
        });
    }

    fn pod_security(&mut self) {
        let labels = ["enforce", "enforce-version"]
            .map(|mode| format!("metadata.labels[\"pod-security.kubernetes.io/{mode}\"]"));
        for edit in self
            .edits_before_onset(&NAMESPACE.key("", self.subject.namespace()))
            .iter()
            .filter(|it| !it.is_creation())
        {
            self.blame_at(Rank::Named, edit, &labels, "It set the Pod Security level that the pods violate.");
        }
        let reason = "Pod Security judges this field.";
        self.template_edits(|field| {
            (field.is_in(&OF_SECURITY) || field.path.is_empty()).then(|| (Rank::Named, reason.into()))
        });
    }

    /// `is_down` if the call failed, and was not answered with a denial.
    fn webhook(&mut self, webhook: &str, is_down: bool) {
        let stored = WEBHOOKS.iter().flat_map(|&kind| self.inquiry.objects.of_kind(kind));
        for (key, resource) in stored.map(|(key, object)| (key, Resource::read(key, object))).collect_vec() {
            let Body::Webhooks(all) = &resource.body else { continue };
            let Some((place, entry)) = all.0.iter().find_position(|it| it.name == webhook) else { continue };
            if let Some((service, port)) = entry.backend.as_ref().filter(|_| is_down) {
                self.broken_reference(key, service, Some(port));
                self.doubt_what_pods_have_passed();
                let link = format!("The webhook that admits its pods is behind {}.", name(&service.target));
                self.through(&service.target, Rank::Named, &link);
            }
            self.guard(key, &[&format!("webhooks[name={webhook}]")], "The error names this webhook.");
            self.opted_in(key, &format!("/webhooks/{place}/namespaceSelector"));
        }
    }

    /// If a pod was admitted after the webhook broke, it did not apply then, and what made it apply comes first.
    fn doubt_what_pods_have_passed(&mut self) {
        let Some(good) = &self.onset.last_good else { return };
        for (rank, suspect) in &mut self.candidates {
            if after(suspect.edit.time, SLACK) < good.created {
                *rank = Rank::Related;
                suspect.is_certain = false;
            }
        }
    }

    /// A webhook or a policy said no, for reasons that only it knows.
    fn denied(&mut self, message: &str) {
        if let Some(webhook) = name_after(message, "admission webhook ") {
            self.webhook(webhook, false);
        }
        for (lead, kind, selector) in [
            ("ValidatingAdmissionPolicy ", ADMISSION_POLICY, "/spec/matchConstraints/namespaceSelector"),
            ("with binding ", ADMISSION_BINDING, "/spec/matchResources/namespaceSelector"),
        ] {
            if let Some(key) = name_after(message, lead).map(|name| kind.key("", name)) {
                self.guard(&key, &["spec"], "The error names it.");
                self.opted_in(&key, selector);
            }
        }
        if self.has(Rank::Certain) {
            return;
        }
        self.template_edits(|field| match field.is_named_in(message) {
            true => Some((Rank::Related, "The error names what it set.".into())),
            false => Some((
                Rank::Image,
                "The pods that are refused differ in this from the last that were admitted.".into(),
            )),
        });
        for edit in self
            .edits_before_onset(&NAMESPACE.key("", self.subject.namespace()))
            .iter()
            .filter(|it| !it.is_creation())
        {
            self.blame_at(
                Rank::Addition,
                edit,
                &["metadata.labels"],
                "A namespace's labels choose the webhooks and policies that apply.",
            );
        }
    }
}
