//! The standing problems, each with the changes that caused it.

mod course;
mod dependencies;
mod past;
mod remedy;

use itertools::Itertools;
use jiff::Timestamp;
use reckon_actors::decider::{self, Inquiry, Problem, ProblemStatus, Suspect};
use reckon_actors::history::{self, History, Term};
use reckon_actors::model::kinds::{PROBLEM, REJECTION};
use reckon_actors::model::{Fact, Gap, Header, Key, Objects, Seq};
use serde::{Deserialize, Serialize};

pub use self::course::Since;
use self::past::{Journal, MAX_RECORDS};
use self::remedy::Remedy;
use super::event::Event;
use super::fields::is_of_status;

/// Bounds on one problem's reply.
const MAX_OTHERS: usize = 10;
const MAX_GAPS: usize = 3;
/// For how many problems one question searches history.
const MAX_SEARCHES: usize = 500;

/// A problem that stands.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenProblem {
    /// The decider that raised it; `store` for a rejected object.
    #[serde(default)]
    pub actor: String,
    /// What is wrong.
    #[serde(flatten)]
    pub problem: Problem,
    /// When it was raised. `None` if that was before the history that is kept.
    pub since: Option<Since>,
    /// When it began, where the objects tell.
    pub began_at: Option<Timestamp>,
    /// Other objects that show the same symptom.
    #[serde(default)]
    pub related: Vec<Key>,
    /// What history says of it.
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

/// The result of the search for a problem's causes.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Diagnosis {
    /// Best first. Empty if no change explains the problem.
    pub causes: Vec<Cause>,
    /// The latest edits of the first cause's fields that came after it, newest first.
    pub edited_again: Vec<Event>,
    /// Nothing that fails has run with the last of those yet, so it may be the fix.
    pub awaits_restart: bool,
    /// The commands that put it right, in order. `reckon revert` and `reckon restore` only print what to apply.
    pub remedy: Vec<String>,
    /// The object of another problem, of which this one is a consequence.
    pub follows: Option<Key>,
    /// When its last good pod was created.
    pub last_worked: Option<Timestamp>,
    /// The latest of the other edits of it and what it depends on since then, and how many there are in all.
    pub also_changed: Vec<Event>,
    /// See [`Self::also_changed`].
    pub also_changed_count: usize,
    /// Why a change may have been missed, in sentences.
    pub unknown: Vec<String>,
}

/// A change that caused a problem, or may have.
#[derive(Serialize, Deserialize)]
pub struct Cause {
    /// Its transaction.
    pub seq: Seq,
    /// What was changed.
    pub object: Key,
    /// `None` where history does not name one.
    pub user: Option<String>,
    /// The paths that matter. Empty for a creation, a deletion, or a write whose content is not known.
    pub fields: Vec<String>,
    /// The evidence.
    pub reason: String,
    /// It follows from the objects. Otherwise it is only likely.
    pub certain: bool,
    /// The change, as `log` has it, with those fields alone.
    pub change: Event,
    /// Its transaction changed no other object.
    #[serde(default)]
    pub alone: bool,
}

impl OpenProblem {
    /// Whether it is of the cluster's objects, so that a change may explain it, and not of the recording.
    pub fn has_history(&self) -> bool {
        reckon_actors::DECIDERS.iter().any(|decider| decider.name == self.actor)
    }
}

impl std::ops::Deref for OpenProblem {
    type Target = Problem;

    fn deref(&self) -> &Problem {
        &self.problem
    }
}

impl From<Problem> for OpenProblem {
    fn from(problem: Problem) -> Self {
        Self {
            actor: String::new(),
            problem,
            since: None,
            began_at: None,
            related: Vec::new(),
            diagnosis: Diagnosis::default(),
        }
    }
}

/// The problems among `objects`, the state at `moment`, that are wanted.
///
/// What is observed comes first, then they go by decider, with causes before what they cause.
pub fn standing(
    history: &History,
    objects: &Objects,
    moment: Seq,
    is_wanted: impl Fn(&str, &ProblemStatus) -> bool,
) -> history::Result<Vec<OpenProblem>> {
    let (stored, all): (Vec<_>, Vec<_>) = published(objects).unzip();
    let past = Journal::new(history, moment);
    let inquiry = Inquiry { objects, standing: &all, past: &past };
    let decider = |actor: &str| history.roster().iter().find(|decider| decider.name == actor);
    let wanted = stored.iter().zip(&all).filter(|((_, actor), status)| is_wanted(actor, status));
    let wanted = wanted.sorted_by_cached_key(|((_, actor), status)| {
        let place =
            decider(actor).and_then(|it| it.causal_order.iter().position(|rule| *rule == status.rule));
        (status.basis, actor, place.unwrap_or(usize::MAX), &status.rule, &status.object)
    });
    let mut courses = course::of_all(history, wanted.as_slice().iter().map(|((version, _), _)| *version))?;
    let first = history.kept()?.times.map(|(first, _)| first);
    let mut problems = Vec::new();
    for ((version, actor), status) in wanted {
        let course = courses.remove(version);
        let since = course.as_ref().map(|course| &course.since);
        let diagnosis = match decider(actor) {
            None => Diagnosis::default(),
            Some(_) if problems.len() >= MAX_SEARCHES => Diagnosis {
                unknown: vec![format!(
                    "History is searched for {MAX_SEARCHES} problems at once; `why` does it for this one."
                )],
                ..Diagnosis::default()
            },
            Some(decider) => {
                let found = (decider.diagnose)(status, &inquiry).or_else(|| {
                    let start = first.unwrap_or_default();
                    let course = course.as_ref()?;
                    Some(
                        dependencies::Search { problem: status, course, past: &past, objects, start }
                            .diagnose(),
                    )
                });
                let began = status.began_at.or(since.map(|since| since.time));
                let found = found.unwrap_or_default();
                let mut diagnosis = Diagnosis::of(history, &past, &found, began, first, moment)?;
                Remedy { problem: status, began, found: &found, past: &past, objects }
                    .add_to(&mut diagnosis)?;
                if diagnosis.causes.is_empty() && was_found_late(history, since)? {
                    diagnosis.unknown.push("A new release of reckon found it, so it may be older.".into());
                }
                diagnosis
            }
        };
        let ProblemStatus { problem, related, began_at, .. } = status.clone();
        let since = course.map(|course| course.since);
        problems.push(OpenProblem { actor: actor.clone(), problem, since, began_at, related, diagnosis });
    }
    Ok(problems)
}

/// Each with the seq of its version, and the actor that raised it.
fn published(objects: &Objects) -> impl Iterator<Item = ((Seq, String), ProblemStatus)> {
    objects.of_kind(PROBLEM).chain(objects.of_kind(REJECTION)).filter_map(|(key, object)| {
        let actor =
            object.metadata().ok()?.labels.remove(Problem::ACTOR_LABEL).unwrap_or_else(|| "store".into());
        let status =
            ProblemStatus::of(object).ok().or_else(|| Problem::behind(key, object).map(Into::into))?;
        Some(((object.seq(), actor), status))
    })
}

fn was_found_late(history: &History, since: Option<&Since>) -> history::Result<bool> {
    let input = since.map(|since| history.entry(since.seq)).transpose()?.flatten();
    Ok(input.is_some_and(|input| matches!(input.record.fact, Fact::Upgraded(_))))
}

impl Diagnosis {
    /// `began` is when the problem did, and `first` is the time at which the history does.
    fn of(
        history: &History,
        past: &Journal<'_>,
        found: &decider::Diagnosis,
        began: Option<Timestamp>,
        first: Option<Timestamp>,
        moment: Seq,
    ) -> history::Result<Self> {
        let decider::Diagnosis { causes, bystanders, last_worked, follows, .. } = found;
        let cut_short = past.finish()?;
        let is_proved = causes.first().is_some_and(|cause| cause.is_certain);
        let mut unknown = found.unknown.clone();
        if !is_proved {
            let from = last_worked.or(began).unwrap_or_default();
            if causes.is_empty()
                && first.is_none_or(|first| from < first || began.is_none_or(|began| began <= first))
            {
                let first = first.map(|first| format!(": it begins at {first:.0}")).unwrap_or_default();
                unknown.push(format!("The history is too short to be sure{first}."));
            }
            unknown.extend(gaps(history, from, moment)?.iter().map(|Gap { from, until, .. }| {
                format!("The history has a gap from {from:.0} to {until:.0}.")
            }));
            unknown.extend(
                cut_short
                    .iter()
                    .map(|kind| format!("Only the last {MAX_RECORDS} writes to a {kind} were searched.")),
            );
        }
        Ok(Self {
            causes: causes
                .iter()
                .map(|it| {
                    let alone = is_alone(history, &past.header_of(&it.edit))?;
                    Ok::<_, history::Error>(Cause::of(it, past.event(&it.edit)?, alone))
                })
                .try_collect()?,
            also_changed: bystanders.iter().take(MAX_OTHERS).map(|edit| past.event(edit)).try_collect()?,
            also_changed_count: bystanders.len(),
            follows: follows.clone(),
            last_worked: *last_worked,
            unknown,
            ..Self::default()
        })
    }

    /// The first cause, with all that came in its transaction. Both sides of a fight are the cause together too.
    pub fn leading_causes(&self) -> &[Cause] {
        let together = |cause: &&Cause| cause.certain || cause.seq == self.causes[0].seq;
        &self.causes[..self.causes.iter().take_while(together).count()]
    }
}

impl Cause {
    fn of(
        Suspect { edit, fields, reason, is_certain, .. }: &Suspect,
        mut change: Event,
        alone: bool,
    ) -> Self {
        for changed in &mut change.changes {
            changed.fields.retain(|field| {
                if fields.is_empty() { !is_of_status(&field.path) } else { fields.contains(&field.path) }
            });
        }
        let user = match change.changes.first() {
            Some(changed) => changed.author.as_ref().and_then(|author| author.user.clone()),
            None => Some(edit.writer.clone()).filter(|user| !user.is_empty()),
        };
        let object = edit.key.clone();
        let fields = fields.clone();
        let reason = reason.clone();
        Self { seq: change.seq, object, user, fields, reason, certain: *is_certain, change, alone }
    }
}

/// Whether the transaction wrote one object at most. It may be huge, so it is read only up to the second.
fn is_alone(history: &History, header: &Header) -> history::Result<bool> {
    let entries = (header.first.0..=header.last.0).map(|seq| history.entry(Seq(seq))).flatten_ok();
    let keys = entries.filter_map_ok(|entry| entry.record.fact.key().cloned());
    keys.process_results(|keys| keys.dedup().nth(1).is_none())
}

/// The latest that end after `from`.
fn gaps(history: &History, from: Timestamp, moment: Seq) -> history::Result<Vec<Gap>> {
    let entries = history.leading_to(Term::Gaps, moment)?.take(MAX_GAPS);
    let gaps =
        entries.filter_map_ok(|entry| if let Fact::Gap(gap) = entry.record.fact { Some(gap) } else { None });
    gaps.filter_ok(|gap| gap.until >= from).collect()
}
