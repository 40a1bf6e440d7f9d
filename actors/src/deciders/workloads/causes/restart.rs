//! An edit reaches a pod only when that is made, or starts. So an edit that was put back can still be the cause.

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::Value;

use super::search::{SLACK, Search};
use crate::decider::Suspect;
use crate::deciders::workloads::api::{PodContainer, PodTemplate, Resource};
use crate::deciders::workloads::kinds::*;
use crate::deciders::workloads::memory::after;
use crate::deciders::workloads::report::kubectl;
use crate::deciders::workloads::symptom::Symptom;
use crate::model::fields::{self, FieldChange};
use crate::model::{Key, Kind};

impl Search<'_> {
    /// How `key` differs from its `good` version: today, or as the pods that fail have it.
    pub(super) fn differences(&self, key: &Key, good: Option<&Value>) -> Vec<FieldChange> {
        let unread = self
            .last_read(key)
            .and_then(|time| self.edits(key, time).into_iter().rfind(|edit| !edit.may_precede(time)));
        let versions = unread.iter().map(|edit| edit.before.as_ref()).chain([self.inquiry.objects.get(key)]);
        versions.flat_map(|version| fields::changes(good, version.map(fields::content).as_ref())).collect()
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
        // A container that crashes reads its configuration again, though only after minutes.
        let is_stuck = matches!(self.symptom, Symptom::NotReady { .. } | Symptom::InitStuck { .. })
            || self.symptom.exit().is_some() && self.awaits_restart(cause);
        let has_ended = |job: &Resource| job.conditions.if_true("Failed").is_some();
        let stuck = match self.subject.kind() {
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
            _ => fields.iter().any(|path| path.starts_with(PodTemplate::path_in(self.subject))),
        };
        self.last_read(&edit.key).filter(|&time| is_read && edit.may_precede(time))
    }

    /// When a pod that fails last took in `key`, which is its workload or its configuration.
    fn last_read(&self, key: &Key) -> Option<Timestamp> {
        let start = |it: &PodContainer| it.running_since().or_else(|| it.last_exit()?.started_at);
        let time = match key.kind() {
            CONFIG_MAP | SECRET => {
                let pods = self.failing(POD);
                pods.iter()
                    .flat_map(|(_, it)| it.pod())
                    .flat_map(|pod| &pod.containers)
                    .filter_map(start)
                    .max()
            }
            _ if key != self.subject => None,
            CRON_JOB => self.failing(JOB).iter().map(|(_, job)| job.meta.created).max(),
            _ => self.failing(POD).iter().map(|(_, pod)| pod.meta.created).max(),
        };
        time.map(|time| after(time, SLACK))
    }

    /// The objects of one kind that show the symptom.
    fn failing(&self, kind: Kind<'_>) -> Vec<(&Key, Resource)> {
        let keys = self.problem.related.iter().filter(|key| key.kind() == kind);
        keys.filter_map(|key| Some((key, self.read(key)?))).collect()
    }
}
