//! Pods that do not start, and those that start and do not work.

use std::rc::Rc;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;

use super::search::{Rank, Search};
use super::template::TemplateField;
use crate::decider::Edit;
use crate::deciders::workloads::api::{Named, Reference, Usage, parse};
use crate::deciders::workloads::kinds::{AUTOSCALER, CLAIM, LIMIT_RANGE, POD, SECRET, SERVICE_ACCOUNT};
use crate::deciders::workloads::needs;
use crate::deciders::workloads::report::name;
use crate::model::Key;

/// How registries say that the credentials are missing or wrong. Some say so of an unknown repository too.
const DENIALS: [&str; 6] = ["unauthorized", "denied", "authoriz", "authentic", "forbidden", "credentials"];
const ABSENCES: [&str; 5] =
    ["not found", "manifest unknown", "invalid reference", "couldn't parse", "no such host"];
const OF_SETUP: [&str; 5] = ["volumes", "volumeMounts", "securityContext", "runtimeClassName", "command"];

impl Search<'_> {
    pub(super) fn fails_at_run_time(&mut self) {
        self.template_at_run_time();
        self.spec_edits();
        self.config_edits();
        // Nothing outside a container explains that it needs more memory, but a new default limit does.
        if self.symptom.exit().is_some_and(|exit| exit.is_out_of_memory()) {
            self.default_limits();
        } else {
            self.upstream_services();
            self.permissions();
            self.network_policies();
        }
        // That a backend was released is too little to blame it, but is worth knowing where nothing else is.
        if self.candidates.is_empty() {
            self.surroundings = [self.backends(), self.claims(), self.autoscalers()].concat();
        }
        self.creation();
    }

    /// Those of the pods that fail. A StatefulSet's template does not name them.
    fn claims(&self) -> Vec<Key> {
        let pods = self.failing(POD);
        let names = pods.iter().flat_map(|(_, it)| it.pod()).flat_map(|pod| &pod.claims);
        names.map(|name| CLAIM.key(self.subject.namespace(), name)).collect()
    }

    fn autoscalers(&self) -> Vec<Key> {
        let all = self.inquiry.objects.within(AUTOSCALER.in_namespace(self.subject.namespace()));
        all.filter(|(key, it)| needs(key, it).contains(self.subject)).map(|(key, _)| key.clone()).collect()
    }

    fn default_limits(&mut self) {
        let template = self.template.as_ref();
        let failing = template.into_iter().flat_map(|it| it.spec.all_containers());
        if failing
            .filter(|it| Some(it.name.as_str()) == self.symptom.container())
            .any(|it| it.has_limit("memory"))
        {
            return;
        }
        let created = self.onset.first_bad.as_ref().map(|run| run.created);
        for edit in self.edits_before_onset(&LIMIT_RANGE.key(self.subject.namespace(), "")) {
            if !edit.is_deletion()
                && self.stands(&edit)
                && created.is_none_or(|created| edit.time.as_second() <= created.as_second())
            {
                self.blame_at(
                    Rank::Named,
                    &edit,
                    &["spec"],
                    "The container has no memory limit of its own, and gets one from it.",
                );
            }
        }
    }

    pub(super) fn cannot_start(&mut self) {
        self.named_references();
        let message = self.symptom.message();
        self.template_edits(|field| {
            let (rank, reason) = if field.is_named_in(message) {
                (Rank::Named, "The error names what it set.")
            } else if field.is_in(&OF_SETUP) {
                (Rank::Related, "The kubelet sets a pod up from this.")
            } else if field.is_in(&["image"]) && message.contains("image") {
                (Rank::Image, "The error is about the image.")
            } else {
                return None;
            };
            Some((rank, reason.into()))
        });
        self.spec_edits();
        self.creation();
    }

    pub(super) fn cannot_pull(&mut self, image: &str, message: &str) {
        let message = message.to_lowercase();
        let is_denied = DENIALS.iter().any(|it| message.contains(it));
        let is_absent = !is_denied && ABSENCES.iter().any(|it| message.contains(it));
        let first_attempt = self.first_attempt();
        let judge = |field: &TemplateField<'_>| {
            let [before, after] = [&field.change.before, &field.change.after].map(|it| it.as_ref()?.as_str());
            let (rank, reason) = if field.is_in(&["image"]) && after == Some(image) {
                if first_attempt.is_some() {
                    return None;
                }
                let is_same_repository = before.map(repository) == Some(repository(image));
                let rank = if is_denied && is_same_repository { Rank::Image } else { Rank::Named };
                (if is_absent { Rank::Certain } else { rank }, "It set the image that cannot be pulled.")
            } else if field.path.is_empty()
                && field.change.after.as_ref().is_some_and(|it| it["image"] == image)
            {
                (Rank::Named, "It added the container whose image cannot be pulled.")
            } else if field.is_in(&["imagePullSecrets", "serviceAccountName"]) && is_denied {
                (Rank::Named, "The registry refuses the pull, and this decides the credentials.")
            } else if field.is_in(&["imagePullPolicy"]) {
                (Rank::Addition, "It changed when the image is pulled.")
            } else {
                return None;
            };
            Some((rank, reason.to_owned()))
        };
        // The image is in the error, so a later edit than the first bad one can be told apart.
        self.template_edits_between(self.good_revision(), Timestamp::MAX, &judge);
        if let Some((edit, path)) = &first_attempt {
            let rank = if is_denied { Rank::Image } else { Rank::Named };
            self.blame_at(rank, edit, &[path], "No image of this container has been pulled since.");
        }
        if is_denied || message.is_empty() {
            self.pull_secrets();
        }
        self.spec_edits();
        self.creation();
    }

    /// Where the image was changed again while pulls failed, the edit with which they began to, and its field.
    fn first_attempt(&self) -> Option<(Rc<Edit>, String)> {
        let ending = format!("[name={}].image", self.symptom.container()?);
        let edits = self.own_edits(self.good_revision(), Timestamp::MAX);
        let image = |edit: &Rc<Edit>| edit.fields.iter().find(|it| it.path.ends_with(&ending)).cloned();
        let changes = edits.iter().filter_map(|edit| Some((edit, image(edit)?))).collect_vec();
        let good = &changes.last()?.1.before;
        let (attempts, earlier) =
            changes.split_at(changes.iter().position(|(edit, _)| edit.may_precede(self.first_bad_pod()))?);
        let has_stayed_bad = !attempts.is_empty() && attempts.iter().all(|(_, image)| image.after != *good);
        let (edit, image) = earlier.first().filter(|_| has_stayed_bad)?;
        Some((Rc::clone(edit), image.path.clone()))
    }

    /// A node keeps its images, so pods may have started well since the credentials broke.
    fn pull_secrets(&mut self) {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Account {
            image_pull_secrets: Vec<Named>,
        }
        let namespace = self.subject.namespace();
        let own = |it: &&Reference| it.usage == Usage::PullSecret;
        let mut secrets: Vec<Key> = self.references.iter().filter(own).map(|it| it.target.clone()).collect();
        if let Some(template) = self.template.as_ref().filter(|_| secrets.is_empty()) {
            let key = SERVICE_ACCOUNT.key(namespace, template.spec.service_account());
            let account: Account = self.inquiry.objects.get(&key).and_then(parse).unwrap_or_default();
            secrets.extend(account.image_pull_secrets.iter().map(|it| SECRET.key(namespace, &it.name)));
            let mut edits = self.edits_between(&key, self.good_revision(), self.onset.seen);
            edits.retain(|it| !it.is_creation() && self.stands(it));
            for edit in &edits {
                self.blame_at(
                    Rank::Named,
                    edit,
                    &["imagePullSecrets"],
                    "Its pods get their pull secrets from this account.",
                );
            }
        }
        for secret in secrets {
            let reason = format!(
                "The registry refuses the pull, and the pods' credentials come from {}.",
                name(&secret)
            );
            let edits = self.edits_between(&secret, self.good_revision(), self.onset.seen);
            for edit in
                self.deletion_of(&secret).iter().chain(edits.iter().filter(|edit| !edit.is_creation()))
            {
                self.blame_at(Rank::Named, edit, &["data"], &reason);
            }
        }
    }
}

/// An image without its tag or digest.
pub(super) fn repository(image: &str) -> &str {
    let image = image.split('@').next().unwrap_or(image);
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(repository, _)| repository)
}
