//! One search for causes: what it knows, and the candidates so far.

use std::cmp::Reverse;
use std::rc::Rc;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use crate::decider::{Diagnosis, Edit, Inquiry, ProblemStatus, Suspect};
use crate::deciders::workloads::api::{PodTemplate, Reference, Resource};
use crate::deciders::workloads::memory::{Onset, after};
use crate::deciders::workloads::symptom::Symptom;
use crate::model::fields::FieldChange;
use crate::model::{Key, Objects};

/// Objects tell time to the second, and a mirror sees a change a little after it is made.
pub(super) const SLACK: SignedDuration = SignedDuration::from_secs(2);
/// What takes effect at once is no cause if it was done longer than this before the symptom.
pub(super) const RECENT: SignedDuration = SignedDuration::from_hours(1);
const MAX_CAUSES: usize = 5;

/// The strength of the evidence against a change, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// With the change undone, the objects do not have the fault.
    Certain,
    /// The symptom names the object, the field or the new value.
    Named,
    /// The symptom is of the kind that this field decides.
    Related,
    /// It broke a Service that the pods are configured to call.
    Upstream,
    /// It altered a value that the pods read from a ConfigMap or a Secret.
    Config,
    /// It took a permission or a network path from the pods.
    Access,
    /// It altered how the container is run.
    Setting,
    Image,
    /// It only added something, or touched another container.
    Addition,
    /// It created a workload that has never worked.
    Creation,
}

pub(super) struct Search<'a> {
    pub inquiry: Inquiry<'a>,
    pub problem: &'a ProblemStatus,
    pub subject: &'a Key,
    pub symptom: &'a Symptom,
    pub onset: Onset,
    /// The subject's, or for a kind that has none, that of its failing pod.
    pub template: Option<PodTemplate>,
    pub references: Vec<Reference>,
    /// Further objects whose edits are worth listing.
    pub surroundings: Vec<Key>,
    pub depth: u8,
    pub follows: Option<Key>,
    pub candidates: Vec<(Rank, Suspect)>,
}

impl<'a> Search<'a> {
    pub fn new(
        inquiry: Inquiry<'a>,
        problem: &'a ProblemStatus,
        symptom: &'a Symptom,
        onset: Onset,
        depth: u8,
    ) -> Self {
        let subject = &problem.object;
        let template = [subject].into_iter().chain(&problem.related).find_map(|key| {
            PodTemplate::of(key, inquiry.objects.get(key)?)
                .filter(|_| key == subject || onset.first_bad.is_some())
        });
        let references = template
            .iter()
            .flat_map(|it| it.spec.references(subject.namespace(), PodTemplate::path_in(subject)));
        let references = references.collect();
        Self {
            inquiry,
            problem,
            subject,
            symptom,
            onset,
            template,
            references,
            surroundings: Vec::new(),
            depth,
            follows: None,
            candidates: Vec::new(),
        }
    }

    pub fn read(&self, key: &Key) -> Option<Resource> {
        read(self.inquiry.objects, key)
    }

    /// Newest first. See [`crate::decider::Past::edits`].
    pub fn edits(&self, scope: &Key, since: Timestamp) -> Vec<Rc<Edit>> {
        self.inquiry.past.edits(scope, since)
    }

    /// The edits from `since` on that may have been made by `until`.
    pub fn edits_between(&self, scope: &Key, since: Timestamp, until: Timestamp) -> Vec<Rc<Edit>> {
        let mut edits = self.edits(scope, since);
        edits.retain(|edit| edit.follows(since) && edit.may_precede(until));
        edits
    }

    /// The edits between the creation of the last good pod and the symptom.
    pub fn edits_before_onset(&self, scope: &Key) -> Vec<Rc<Edit>> {
        let since = self.onset.last_good.as_ref().map_or(self.shortly_before(), |good| good.created);
        self.edits_between(scope, since, self.onset.seen)
    }

    pub fn shortly_before(&self) -> Timestamp {
        after(self.problem.began_at.unwrap_or(self.onset.seen).min(self.onset.seen), -RECENT)
    }

    /// Undoes the edits of `scopes`, newest first, and returns the first whose undoing makes `is_sound` hold.
    pub fn last_break(
        &self,
        scopes: &[Key],
        mut is_sound: impl FnMut(&Objects, &Edit) -> bool,
    ) -> Option<Rc<Edit>> {
        let all = scopes.iter().map(|scope| self.edits(scope, Timestamp::UNIX_EPOCH));
        let mut objects = self.inquiry.objects.clone();
        all.kmerge_by(|a, b| a.seq > b.seq).filter(|edit| !edit.is_touch()).find(|edit| {
            undo(&mut objects, edit);
            is_sound(&objects, edit)
        })
    }

    /// Makes a candidate of `edit`, for `fields`. One that Kubernetes made stands for what led to it.
    pub fn blame<'f>(
        &mut self,
        rank: Rank,
        edit: &Rc<Edit>,
        fields: impl IntoIterator<Item = &'f FieldChange>,
        reason: impl Into<String>,
    ) {
        let fields = fields.into_iter().map(|field| field.path.clone()).collect();
        let suspect = Suspect {
            edit: edit.clone(),
            fields,
            reason: reason.into(),
            is_certain: rank == Rank::Certain,
            lost: None,
        };
        self.candidates.extend(self.origin(suspect).map(|suspect| (rank, suspect)));
    }

    /// As [`Self::blame`], if `edit` created, deleted or touched its object, or changed it at one of `paths`.
    pub fn blame_at(
        &mut self,
        rank: Rank,
        edit: &Rc<Edit>,
        paths: &[impl AsRef<str>],
        reason: impl Into<String>,
    ) {
        let fields = edit.fields_at(paths).collect_vec();
        if !fields.is_empty() || edit.fields.is_empty() || edit.is_deletion() {
            self.blame(rank, edit, fields, reason);
        }
    }

    /// Whether a candidate is at least as strong as `rank`.
    pub fn has(&self, rank: Rank) -> bool {
        self.candidates.iter().any(|(it, _)| *it <= rank)
    }

    pub fn finish(mut self) -> Diagnosis {
        let mut candidates = std::mem::take(&mut self.candidates);
        candidates.sort_by_key(|(rank, suspect)| (*rank, Reverse(suspect.edit.seq)));
        // Beside proof, a guess would only distract.
        let is_proved = candidates.first().is_some_and(|(rank, _)| *rank == Rank::Certain);
        candidates.retain(|(rank, _)| !is_proved || *rank == Rank::Certain);
        let causes = candidates.into_iter().map(|(_, suspect)| suspect).unique_by(|it| it.edit.seq);
        let causes = causes.take(MAX_CAUSES).collect_vec();

        let last_worked = self.onset.last_good.as_ref().map(|good| good.created);
        let since = last_worked.or(causes.first().map(|it| it.edit.time)).unwrap_or(self.shortly_before());
        let references = self.references.iter().map(|it| &it.target);
        let dependencies = [self.subject].into_iter().chain(references).chain(&self.surroundings).unique();
        let edits = dependencies.map(|key| self.edits(key, after(since, SignedDuration::from_secs(1))));
        let is_bystander = |edit: &Rc<Edit>| {
            !edit.is_by_control_plane
                && !edit.is_creation()
                && causes.iter().all(|it| it.edit.seq != edit.seq)
        };
        let bystanders = edits.kmerge_by(|a, b| a.seq > b.seq).filter(is_bystander).collect();
        Diagnosis {
            companions: causes.first().map(|cause| self.companions(&cause.edit)).unwrap_or_default(),
            awaits_restart: causes.first().is_some_and(|cause| self.awaits_restart(cause)),
            restart: causes.first().and_then(|cause| self.restart(cause)),
            causes,
            bystanders,
            last_worked,
            follows: self.follows,
            unknown: Vec::new(),
        }
    }
}

pub(super) fn undo(objects: &mut Objects, edit: &Edit) {
    match &edit.before {
        Some(before) => objects.insert(edit.key.clone(), before.clone()),
        None => objects.remove(&edit.key),
    };
}

pub(super) fn read(objects: &Objects, key: &Key) -> Option<Resource> {
    objects.get(key).map(|object| Resource::read(key, object))
}

/// Whether `text` has `word`, and not as a part of a longer name.
pub(super) fn mentions(text: &str, word: &str) -> bool {
    let is_of_name = |it: char| it.is_alphanumeric() || it == '-' || it == '_';
    !word.is_empty()
        && text.match_indices(word).any(|(at, _)| {
            !text[..at].ends_with(is_of_name) && !text[at + word.len()..].starts_with(is_of_name)
        })
}

/// The name that follows `lead` in a message, without its quotes.
pub(super) fn name_after<'t>(message: &'t str, lead: &str) -> Option<&'t str> {
    let rest = message.split_once(lead)?.1.trim_start_matches(['"', '\'']);
    rest.split(['"', '\'', ',', ' ']).next().map(|name| name.trim_end_matches(':'))
}
