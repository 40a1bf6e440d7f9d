//! Edits of the ConfigMaps and Secrets that the pods read, key by key.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::search::{Rank, SLACK, Search, mentions};
use crate::decider::{Edit, entry_path};
use crate::deciders::workloads::api::{PodTemplate, Reference, Usage};
use crate::deciders::workloads::kinds::JOB;
use crate::deciders::workloads::memory::after;
use crate::deciders::workloads::report::name;
use crate::model::fields::{self, FieldChange};

/// By then the kubelet has put a new file into a running container, and the program has acted on it.
const RELOAD: SignedDuration = SignedDuration::from_mins(5);

impl Search<'_> {
    pub(super) fn config_edits(&mut self) {
        let failing = self.symptom.container().map(|name| format!("ontainers[name={name}]"));
        let is_read = |it: &&Reference| match it.usage {
            Usage::Environment => {
                !it.field.contains("ontainers[") || failing.as_ref().is_none_or(|own| it.field.contains(own))
            }
            Usage::Volume => true,
            Usage::PullSecret | Usage::Other => false,
        };
        let read = self
            .references
            .iter()
            .filter(is_read)
            .cloned()
            .sorted_by_key(|it| it.target.clone())
            .collect_vec();
        let since = self.last_good_start();
        for references in read.chunk_by(|a, b| a.target == b.target) {
            self.edits_of_source(references, since);
        }
    }

    /// When the configuration was last read by a container that worked.
    fn last_good_start(&self) -> Option<Timestamp> {
        let started =
            self.onset.last_good.as_ref().map(|good| good.started).or_else(|| self.earlier_job())?;
        Some(after(started, SignedDuration::from_secs(1)))
    }

    /// When a Job of the same program was last created that succeeded. A Job runs once, so it has no past of its own.
    fn earlier_job(&self) -> Option<Timestamp> {
        let programs = |template: &PodTemplate| {
            let images = template.spec.containers.iter().map(|container| &container.image);
            images.map(|image| super::start::repository(image).to_owned()).collect_vec()
        };
        let own = programs(self.template.as_ref().filter(|_| self.subject.kind() == JOB)?);
        let jobs = self.inquiry.objects.within(JOB.in_namespace(self.subject.namespace()));
        let alike =
            jobs.filter(|(key, job)| PodTemplate::of(key, job).is_some_and(|it| programs(&it) == own));
        let ends = alike
            .filter_map(|(key, _)| self.read(key))
            .filter(|it| it.conditions.if_true("Complete").is_some());
        ends.map(|job| job.meta.created).filter(|&created| created <= self.onset.seen).max()
    }

    /// `references` are all those to one object.
    fn edits_of_source(&mut self, references: &[Reference], since: Option<Timestamp>) {
        let target = &references[0].target;
        let edits = self.edits_between(target, since.unwrap_or(self.shortly_before()), self.onset.seen);
        let good = edits.last().and_then(|edit| edit.before.as_ref()).map(fields::content);
        let mut differences = self.differences(target, good.as_ref());
        differences.retain(|field| references.iter().any(|reference| reads(reference, field)));
        let is_mounted = references.iter().any(|it| it.usage == Usage::Volume);

        for edit in &edits {
            let stands = |field: &&FieldChange| differences.iter().any(|it| it.path == field.path);
            let changed = edit.fields.iter().filter(stands).collect_vec();
            let is_new = edit.is_creation() && good.is_none();
            let alters_it_whole =
                edit.fields.is_empty() && !differences.is_empty() && !(is_new && since.is_none());
            if changed.is_empty() && !alters_it_whole && !edit.is_touch() {
                continue;
            }
            let only_adds = is_new || !changed.is_empty() && changed.iter().all(|it| it.before.is_none());
            let reason = if self.was_read_at_start(edit, since) {
                format!("It has failed ever since its pods started with the new {}.", name(target))
            } else if is_mounted && !only_adds && after(edit.time, RELOAD) >= self.onset.seen {
                format!("Its pods mount {}, and failed soon after this.", name(target))
            } else {
                continue;
            };
            let rank = if changed.iter().any(|field| is_named(field, self.symptom.message())) {
                Rank::Named
            } else if only_adds {
                Rank::Addition
            } else if since.is_none() && self.subject.kind() != JOB {
                // Nothing shows that the value before it was any better.
                Rank::Creation
            } else {
                Rank::Config
            };
            self.blame(rank, edit, changed, reason);
        }
    }

    /// Whether the first bad container started after `edit`. It may be the good one itself, which failed later.
    fn was_read_at_start(&self, edit: &Edit, good_start: Option<Timestamp>) -> bool {
        match self.onset.first_bad.as_ref().and_then(|run| run.started) {
            Some(bad_start) => Some(bad_start) >= good_start && edit.may_precede(after(bad_start, SLACK)),
            None => true,
        }
    }
}

fn reads(reference: &Reference, field: &FieldChange) -> bool {
    ["data", "binaryData"].into_iter().any(|map| {
        let path = reference.key.as_ref().map_or(map.into(), |key| entry_path(map, key));
        fields::overlap(&field.path, &path)
    })
}

/// Whether `message` has the key of `field`. A short one would be found by chance.
fn is_named(field: &FieldChange, message: &str) -> bool {
    let key = field.path.trim_start_matches(char::is_alphabetic).trim_matches(['.', '[', '"', ']']);
    key.len() >= 4 && mentions(message, key)
}
