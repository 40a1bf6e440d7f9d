//! What differs between the last good pod template and the first bad one.

use std::rc::Rc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::search::{Rank, SLACK, Search, mentions};
use crate::decider::Edit;
use crate::deciders::workloads::api::PodTemplate;
use crate::deciders::workloads::kinds::{JOB, POD, WORKLOADS};
use crate::deciders::workloads::memory::after;
use crate::deciders::workloads::symptom::Symptom;
use crate::model::Quantity;
use crate::model::fields::{self, FieldChange};

/// Fields of a pod's spec that decide where it runs, or how it ends, and not whether it works.
const OF_PLACEMENT: [&str; 9] = [
    "nodeName",
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "priorityClassName",
    "schedulerName",
    "imagePullSecrets",
    "terminationGracePeriodSeconds",
];

/// For how long a pod may run before it needs memory that was taken from it.
const MEMORY_GROWTH: SignedDuration = SignedDuration::from_hours(24);

/// A changed field of a pod template.
pub(super) struct TemplateField<'a> {
    pub change: &'a FieldChange,
    /// The container in which it lies.
    pub container: Option<&'a str>,
    /// Its path within that container, or else within the pod's spec. Those of the metadata begin `metadata`.
    pub path: &'a str,
}

impl<'a> TemplateField<'a> {
    fn of(prefix: &str, change: &'a FieldChange) -> Option<Self> {
        let path = change.path.strip_prefix(prefix)?;
        let path = path.strip_prefix("spec.").unwrap_or(path);
        let within = path.strip_prefix("containers[name=").or(path.strip_prefix("initContainers[name="));
        Some(match within.and_then(|rest| rest.split_once(']')) {
            Some((container, rest)) => {
                Self { change, container: Some(container), path: rest.trim_start_matches('.') }
            }
            None => Self { change, container: None, path },
        })
    }

    /// Whether it lies in one of `members`.
    pub fn is_in(&self, members: &[&str]) -> bool {
        !self.path.is_empty() && members.iter().any(|member| fields::overlap(self.path, member))
    }

    /// Whether it only makes the pods start anew, as `kubectl rollout restart` and charts' checksums do.
    fn is_restart(&self) -> bool {
        let marks = ["restartedAt", "checksum", "hash", "Hash", "reloader"];
        self.path.starts_with("metadata.annotations") && marks.iter().any(|mark| self.path.contains(mark))
    }

    /// Whether `message` quotes its new value, or its name.
    pub fn is_named_in(&self, message: &str) -> bool {
        let leaf = self.path.rsplit('.').next().filter(|leaf| leaf.contains(char::is_uppercase));
        let variable = self.path.strip_prefix("env[name=").and_then(|rest| rest.split(']').next());
        let new = texts(self.change.after.as_ref()).into_iter().filter(|text| text.len() >= 4);
        let old = texts(self.change.before.as_ref());
        let values = new.filter(|text| !old.contains(text) && Some(*text) != self.container);
        leaf.into_iter().chain(variable).chain(values).any(|word| mentions(message, word))
    }
}

/// Whether a count or a quantity is now smaller, or is a limit that is new.
pub(super) fn is_lowered(change: &FieldChange) -> bool {
    let [before, after] = amounts(change);
    after.is_some_and(|after| before.is_none_or(|before| after < before))
}

pub(super) fn is_raised(change: &FieldChange) -> bool {
    let [before, after] = amounts(change);
    after > before
}

fn amounts(change: &FieldChange) -> [Option<Quantity>; 2] {
    [&change.before, &change.after].map(|value| value.as_ref().and_then(Quantity::of))
}

fn texts(value: Option<&Value>) -> Vec<&str> {
    match value {
        Some(Value::String(text)) => vec![text],
        Some(Value::Array(items)) => items.iter().flat_map(|item| texts(Some(item))).collect(),
        Some(Value::Object(members)) => members.values().flat_map(|member| texts(Some(member))).collect(),
        _ => Vec::new(),
    }
}

impl Search<'_> {
    /// When the last good template was first used. Without one, every edit counts.
    pub(super) fn good_revision(&self) -> Timestamp {
        self.onset.last_good.as_ref().map_or(Timestamp::UNIX_EPOCH, |good| after(good.revision, SLACK))
    }

    /// When the first bad pod took its template.
    pub(super) fn first_bad_pod(&self) -> Timestamp {
        self.onset
            .first_bad
            .as_ref()
            .map_or(self.onset.seen, |run| after(run.created, SLACK).min(self.onset.seen))
    }

    /// Makes candidates of the edits that led from the last good template to the first bad one.
    pub(super) fn template_edits(&mut self, judge: impl Fn(&TemplateField<'_>) -> Option<(Rank, String)>) {
        let since = self.good_revision();
        // Where all of those were undone and it still fails, a later edit has taken their place.
        if self.template_edits_between(since, self.first_bad_pod(), &judge) == Outcome::Undone {
            self.template_edits_between(since, Timestamp::MAX, &judge);
        }
    }

    /// Makes candidates of the edits in that time, for those of their fields that have not been put back.
    pub(super) fn template_edits_between(
        &mut self,
        since: Timestamp,
        until: Timestamp,
        judge: &impl Fn(&TemplateField<'_>) -> Option<(Rank, String)>,
    ) -> Outcome {
        let prefix = PodTemplate::path_in(self.subject);
        let edits = self.own_edits(since, until);
        let good = edits.iter().rev().find_map(|edit| edit.before.as_ref()).map(fields::content);
        let differences = self.differences(self.subject, good.as_ref());
        let mut outcome = Outcome::Untouched;
        for edit in &edits {
            let changed = edit.fields.iter().filter_map(|change| TemplateField::of(prefix, change));
            let judged =
                changed.filter(|it| !it.is_restart()).filter_map(|it| Some((judge(&it)?, it.change)));
            let (standing, undone): (Vec<_>, Vec<_>) = judged.partition(|(_, change)| {
                differences.iter().any(|it| fields::overlap(&it.path, &change.path))
            });
            outcome = outcome.max(if undone.is_empty() { Outcome::Untouched } else { Outcome::Undone });
            let standing = standing.into_iter().sorted_by_key(|((rank, _), _)| *rank).collect_vec();
            if let Some(((rank, reason), _)) = standing.first() {
                self.blame(*rank, edit, standing.iter().map(|(_, change)| *change), reason);
                outcome = Outcome::Found;
            }
        }
        outcome
    }

    /// The subject's edits in that time. Those of an earlier object of its name count only if they are recent, and
    /// its template was taken over as it was.
    pub(super) fn own_edits(&self, since: Timestamp, until: Timestamp) -> Vec<Rc<Edit>> {
        let mut edits = self.edits_between(self.subject, since, until);
        if let Some(place) = edits.iter().position(|edit| edit.makes_object()) {
            let prefix = PodTemplate::path_in(self.subject);
            let is_taken_over = !edits[place].fields.iter().any(|field| field.path.starts_with(prefix));
            let recent = edits[place + 1..].iter().take_while(|edit| edit.time >= self.shortly_before());
            edits.truncate(place + 1 + if is_taken_over { recent.count() } else { 0 });
        }
        edits
    }

    /// The template's part in a failure at run time.
    pub(super) fn template_at_run_time(&mut self) {
        let symptom = self.symptom;
        self.template_edits(|field| at_run_time(field, symptom));
        if symptom.exit().is_some_and(|exit| exit.is_out_of_memory()) {
            let since = after(self.onset.seen, -MEMORY_GROWTH);
            let limit =
                |it: &TemplateField<'_>| at_run_time(it, symptom).filter(|(rank, _)| *rank == Rank::Named);
            self.template_edits_between(since, self.first_bad_pod(), &limit);
        }
        if let Symptom::JobFailed { reason, .. } = symptom
            && reason == "DeadlineExceeded"
        {
            for edit in self.edits_between(self.subject, self.good_revision(), self.onset.seen) {
                if let Some(field) = edit.fields.iter().find(|it| it.path.ends_with(".activeDeadlineSeconds"))
                {
                    self.blame(Rank::Named, &edit, [field], "The Job runs past this deadline.");
                }
            }
        }
    }

    /// What there is to go by where the subject has no template that is known, as with an operator's pods.
    pub(super) fn spec_edits(&mut self) {
        if WORKLOADS.contains(&self.subject.kind()) || self.subject.kind() == POD {
            return;
        }
        for edit in self.edits_between(
            self.subject,
            self.good_revision().max(self.shortly_before()),
            self.first_bad_pod(),
        ) {
            if !edit.is_creation() {
                self.blame_at(Rank::Setting, &edit, &["spec"], "The pods that fail were made after it.");
            }
        }
    }

    /// A workload that has never worked was broken by its creation, if nothing else explains it.
    pub(super) fn creation(&mut self) {
        let is_new = |edit: &Rc<Edit>| edit.makes_object() && edit.time >= self.shortly_before();
        let creation = self.edits(self.subject, self.shortly_before()).into_iter().find(is_new);
        if let Some(edit) = creation.filter(|_| self.onset.last_good.is_none()) {
            let reason = if self.subject.kind() == JOB {
                "It created the Job."
            } else {
                "It is new, and none of its pods has worked for long."
            };
            self.blame(Rank::Creation, &edit, [], reason);
        }
    }
}

/// What became of the edits to fields that matter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    Untouched,
    Undone,
    Found,
}

fn at_run_time(field: &TemplateField<'_>, symptom: &Symptom) -> Option<(Rank, String)> {
    const DIFFERS: &str = "The pods that fail differ in this from the last that worked.";
    let probe = match symptom {
        Symptom::NotReady { .. } => Some("readiness"),
        Symptom::Crash { probe: Some(failure), .. } => Some(failure.probe.as_str()),
        _ => None,
    };
    // Without Events, only the exit code tells that the kubelet may have stopped the container.
    let may_be_probed =
        probe.is_none() && symptom.exit().is_none_or(|exit| matches!(exit.code, 0 | 137 | 143));
    let is_other = field.container.zip(symptom.container()).is_some_and(|(its, failing)| its != failing);
    let is_out_of_memory = symptom.exit().is_some_and(|exit| exit.is_out_of_memory());
    let rank = match field.path.split(['.', '[']).next().unwrap_or_default() {
        _ if field.container.is_none() && field.is_in(&OF_PLACEMENT) => return None,
        "imagePullPolicy" | "terminationMessagePath" | "terminationMessagePolicy" => return None,
        "metadata" => Rank::Addition,
        _ if is_other => Rank::Addition,
        "" => return Some((Rank::Named, "It added the container that fails.".into())),
        "resources" if field.is_in(&["resources.limits.memory"]) && is_out_of_memory => {
            return is_lowered(field.change)
                .then(|| (Rank::Named, "It lowered the limit that the container runs into.".into()));
        }
        "resources" => {
            (field.is_in(&["resources.limits"]) && is_lowered(field.change)).then_some(Rank::Addition)?
        }
        member if member.strip_suffix("Probe").is_some_and(|it| Some(it) == probe) => {
            return Some((Rank::Named, "It changed the probe that fails.".into()));
        }
        // A startup probe holds the others off.
        "startupProbe" | "ports" if probe.is_some() => Rank::Related,
        "readinessProbe" if symptom.container().is_some() => return None,
        "livenessProbe" | "startupProbe" | "ports" => {
            (may_be_probed && !is_out_of_memory).then_some(Rank::Setting)?
        }
        _ if field.is_named_in(symptom.message()) => {
            return Some((Rank::Named, "The error names what it set.".into()));
        }
        "image" => Rank::Image,
        "env" if field.change.before.is_none() => Rank::Addition,
        _ => Rank::Setting,
    };
    Some((rank, DIFFERS.into()))
}
