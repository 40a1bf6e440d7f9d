//! An edit reaches a pod only when that is made, or starts. So an edit that was put back can still be the cause.

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::Value;

use super::search::{SLACK, Search};
use crate::decider::{Edit, Suspect};
use crate::deciders::workloads::api::{PodContainer, PodTemplate, Resource};
use crate::deciders::workloads::kinds::*;
use crate::deciders::workloads::memory::after;
use crate::deciders::workloads::report::kubectl;
use crate::deciders::workloads::symptom::Symptom;
use crate::model::fields::{self, FieldChange};
use crate::model::{Key, Kind, Object};

impl Search<'_> {
    /// `key` as it is today, and as the pods that fail have it if that differs.
    pub(super) fn versions(&self, key: &Key) -> Vec<Option<Object>> {
        let unread = self
            .last_read(key)
            .and_then(|time| self.edits(key, time).into_iter().rfind(|edit| !edit.may_precede(time)));
        unread
            .map(|edit| edit.before.clone())
            .into_iter()
            .chain([self.inquiry.objects.get(key).cloned()])
            .collect()
    }

    /// How those [`Self::versions`] differ from the `good` one.
    pub(super) fn differences(&self, key: &Key, good: Option<&Value>) -> Vec<FieldChange> {
        let versions = self.versions(key).into_iter().map(|version| version.as_ref().map(fields::content));
        versions.flat_map(|version| fields::changes(good, version.as_ref())).collect()
    }

    /// Whether its object has not been put back as it was, in time for the pods that fail.
    pub(super) fn stands(&self, edit: &Edit) -> bool {
        self.versions(&edit.key).iter().any(|it| fields::differ_at([edit.before.as_ref(), it.as_ref()], &[]))
    }

    /// Whether the fields of `cause` were edited again, after the pods that fail had read them.
    pub(super) fn awaits_restart(&self, cause: &Suspect) -> bool {
        self.read_at_start(cause).is_some_and(|read| {
            let later = self.edits(&cause.edit.key, read);
            later.iter().any(|edit| !edit.may_precede(read) && edit.fields_at(&cause.fields).next().is_some())
        })
    }

    /// The command that brings an edit of `cause` to the pods that fail, where Kubernetes does not.
    pub(super) fn restart(&self, cause: &Suspect) -> Option<String> {
        self.read_at_start(cause)?;
        let is_of_template = cause.edit.key == *self.subject;
        // A container that crashes reads its configuration again, though only after minutes. What admission has put
        // into a pod stays.
        let is_stuck = matches!(self.symptom, Symptom::NotReady { .. } | Symptom::InitStuck { .. })
            || self.symptom.exit().is_some() && self.awaits_restart(cause)
            || matches!(cause.edit.key.kind(), LIMIT_RANGE | SERVICE_ACCOUNT);
        let spec = self.inquiry.objects.get(self.subject)?.to_value()["spec"].take();
        let has_ended = |job: &Resource| job.conditions.if_true("Failed").is_some();
        let stuck = match self.subject.kind() {
            DEPLOYMENT if is_of_template && spec["paused"] == true => {
                return Some(kubectl("rollout resume", &[self.subject]));
            }
            DAEMON_SET if spec["updateStrategy"]["type"] == "OnDelete" && (is_of_template || is_stuck) => {
                self.failing(POD)
            }
            DEPLOYMENT | DAEMON_SET if !is_of_template && is_stuck => {
                return Some(kubectl("rollout restart", &[self.subject]));
            }
            // It replaces no pod until that is ready.
            STATEFUL_SET if is_of_template || is_stuck => self.failing(POD),
            CRON_JOB if is_of_template => {
                self.failing(JOB).into_iter().filter(|(_, job)| !has_ended(job)).collect()
            }
            _ => return None,
        };
        (!stuck.is_empty()).then(|| kubectl("delete", &stuck.iter().map(|(key, _)| *key).collect_vec()))
    }

    /// When the pods that fail last read what `cause` changed, if they got that by being made or started.
    fn read_at_start(&self, Suspect { edit, fields, .. }: &Suspect) -> Option<Timestamp> {
        let is_read = match edit.key.kind() {
            CONFIG_MAP | SECRET => self.references.iter().any(|it| it.target == edit.key),
            LIMIT_RANGE => true,
            SERVICE_ACCOUNT => !edit.is_deletion(),
            _ => fields.iter().any(|path| path.starts_with(PodTemplate::path_in(self.subject))),
        };
        self.last_read(&edit.key).filter(|&time| is_read && edit.may_precede(time))
    }

    /// When a pod that fails last took in `key`: by being made, or by starting a container.
    fn last_read(&self, key: &Key) -> Option<Timestamp> {
        let made = |kind| self.failing(kind).iter().map(|(_, it)| it.meta.created).max();
        let start = |it: &PodContainer| it.running_since().or_else(|| it.last_exit()?.started_at);
        let time = match key.kind() {
            CONFIG_MAP | SECRET | ROLE | ROLE_BINDING | CLUSTER_ROLE | CLUSTER_ROLE_BINDING => {
                let pods = self.failing(POD);
                let containers = pods.iter().flat_map(|(_, it)| it.pod()).flat_map(|pod| &pod.containers);
                containers.filter_map(start).max()
            }
            LIMIT_RANGE | SERVICE_ACCOUNT => made(POD),
            _ if key != self.subject => None,
            CRON_JOB => made(JOB),
            _ => made(POD),
        };
        time.map(|time| after(time, SLACK))
    }

    /// The objects of one kind that show the symptom.
    pub(super) fn failing(&self, kind: Kind<'_>) -> Vec<(&Key, Resource)> {
        let keys = self.problem.related.iter().filter(|key| key.kind() == kind);
        keys.filter_map(|key| Some((key, self.read(key)?))).collect()
    }
}
