//! The Services that the pods are configured to call, and the problems of other objects.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use memchr::memmem;
use serde::Deserialize;

use super::search::{Rank, SLACK, Search};
use crate::decider::{ProblemStatus, Suspect};
use crate::deciders::workloads::api::{Body, PodTemplate};
use crate::deciders::workloads::kinds::{CONFIG_MAP, DAEMON_SET, DEPLOYMENT, SERVICE, STATEFUL_SET};
use crate::deciders::workloads::memory::after;
use crate::deciders::workloads::report::{Evidence, name};
use crate::model::{Key, Object};

pub(super) const MAX_DEPTH: u8 = 2;
/// What breaks later than this after a workload did is not its cause.
const MAX_LAG: SignedDuration = SignedDuration::from_secs(60);

impl<'a> Search<'a> {
    /// The Services that the pods' configuration may name. A Secret's values are never read, so a name in one is
    /// not seen.
    pub(super) fn called_services(&self) -> BTreeSet<Key> {
        let containers = self.template.iter().flat_map(|template| template.spec.all_containers());
        let given =
            containers.flat_map(|it| it.env.iter().map(|it| &it.value).chain(&it.command).chain(&it.args));
        let mut texts = given.cloned().collect_vec();
        for reference in self.references.iter().filter(|it| it.target.kind() == CONFIG_MAP) {
            let Some(map) = self.inquiry.objects.get(&reference.target).map(|it| it.to_value()) else {
                continue;
            };
            let entries = map["data"].as_object().into_iter().flatten();
            let read = entries.filter(|(key, _)| reference.key.as_ref().is_none_or(|wanted| wanted == *key));
            texts.extend(read.filter_map(|(_, value)| value.as_str()).map(str::to_owned));
        }
        let words = texts
            .iter()
            .flat_map(|text| text.split(|it: char| !it.is_ascii_alphanumeric() && !".-_".contains(it)));
        words.flat_map(|word| services_behind(word, self.subject.namespace())).collect()
    }

    /// The Services that the pods are configured to call, and the workloads behind those.
    pub(super) fn backends(&self) -> Vec<Key> {
        let objects = self.inquiry.objects;
        let mut backends = Vec::new();
        for key in self.called_services() {
            let Some(Body::Service(service)) = self.read(&key).map(|it| it.body) else { continue };
            let kinds = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET];
            let near = kinds.into_iter().flat_map(|kind| objects.within(kind.in_namespace(key.namespace())));
            // Most lack one of the values anywhere in their text, and need not be parsed.
            let has = |object: &Object, text: &str| memmem::find(object.bytes(), text.as_bytes()).is_some();
            let near = near.filter(|(_, it)| service.selector.iter().all(|(_, value)| has(it, value)));
            let selected = near
                .filter(|(key, it)| PodTemplate::of(key, it).is_some_and(|it| service.selects(it.labels())));
            backends.extend(selected.map(|(key, _)| key.clone()));
            backends.push(key);
        }
        backends
    }

    /// From when on a change that acts on running pods can be the cause.
    pub(super) fn acting_since(&self) -> Timestamp {
        let good = self.onset.last_good.as_ref().map(|good| good.started);
        good.unwrap_or_default().max(self.shortly_before())
    }

    pub(super) fn upstream_services(&mut self) {
        let called = self.called_services();
        let troubled =
            self.inquiry.standing.iter().flat_map(|it| [&it.object].into_iter().chain(&it.related));
        let troubled = troubled.filter(|key| key.kind() == SERVICE && !self.problem.related.contains(key));
        for service in troubled.filter(|key| called.contains(key)).unique().collect_vec() {
            // A pod that started after the Service broke, and worked, does without it.
            let is_needed = |(_, seen): (_, Timestamp)| {
                self.onset.last_good.as_ref().is_none_or(|good| good.started <= after(seen, SLACK))
            };
            if self.earlier_problem(service).is_some_and(is_needed) {
                self.through(service, Rank::Upstream, &format!("Its configuration names {}.", name(service)));
            }
        }
        let edits =
            self.edits_between(&SERVICE.key("", ""), self.acting_since(), after(self.onset.seen, MAX_LAG));
        for edit in edits.iter().filter(|edit| called.contains(&edit.key)) {
            let reason = format!("Its configuration names {}.", name(&edit.key));
            let is_address = |path: &str| {
                path.ends_with(".port") || path.ends_with(']') || !path.starts_with("spec.ports")
            };
            let fields = edit.fields_at(&["spec.ports", "spec.externalName", "spec.selector"]);
            let fields =
                fields.filter(|field| field.before.is_some() && is_address(&field.path)).collect_vec();
            if !fields.is_empty() || edit.is_deletion() && self.read(&edit.key).is_none() {
                self.blame(Rank::Upstream, edit, fields, reason);
            }
        }
    }

    /// The problem that `other` has or shares, and when it showed, unless that was well after this one.
    fn earlier_problem(&self, other: &Key) -> Option<(&'a ProblemStatus, Timestamp)> {
        let is_about = |it: &&ProblemStatus| {
            it.object != *self.subject && (it.object == *other || it.related.contains(other))
        };
        self.inquiry.standing.iter().filter(is_about).find_map(|problem| {
            let Evidence { onset, .. } = Evidence::deserialize(problem.evidence.as_ref()?).ok()?;
            (onset.seen <= after(self.onset.seen, MAX_LAG)).then_some((problem, onset.seen))
        })
    }

    /// Takes over the causes of the problem that `other` has or shares.
    pub(super) fn through(&mut self, other: &Key, rank: Rank, link: &str) {
        let Some((problem, _)) = self.earlier_problem(other) else { return };
        let Some(depth) = self.depth.checked_sub(1) else { return };
        let diagnosis = super::diagnose_within(problem, &self.inquiry, depth).unwrap_or_default();
        self.follows.get_or_insert(diagnosis.follows.unwrap_or_else(|| problem.object.clone()));
        // The others are less likely even for that problem.
        if let Some(cause) = diagnosis.causes.into_iter().next() {
            let reason = format!("{link} This change is behind the problem of {}.", name(&problem.object));
            self.candidates.push((rank, Suspect { reason, is_certain: false, ..cause }));
        }
    }

    /// Notes that the problem is a consequence of one of `other`, which no change explains.
    pub(super) fn follow(&mut self, other: &Key) {
        if self.inquiry.standing.iter().any(|problem| problem.object == *other) {
            self.follows = Some(other.clone());
        }
    }
}

/// The Services to which, or to one of whose pods, `host` may resolve from `namespace`.
fn services_behind(host: &str, namespace: &str) -> Vec<Key> {
    match host.split('.').take_while(|label| *label != "svc").collect_vec()[..] {
        [name] => vec![SERVICE.key(namespace, name)],
        [pod, name] if pod.ends_with(|it: char| it.is_ascii_digit()) => {
            vec![SERVICE.key(namespace, name), SERVICE.key(name, pod)]
        }
        [name, elsewhere] | [_, name, elsewhere] => vec![SERVICE.key(elsewhere, name)],
        _ => Vec::new(),
    }
}
