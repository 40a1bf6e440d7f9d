//! Why something is as it is, and why an edit changed nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::{Either, Itertools};
use reckon_actors::decider::{self, DeciderDescriptor, ProblemStatus, Subject};
use reckon_actors::history::{History, Term, When};
use reckon_actors::machine::{DeciderSlot, Machine};
use reckon_actors::model::{Audited, Fact, Gap, Key, Objects, Record, Seq, Transaction};
use reckon_actors::store::Rejection;
use serde::{Deserialize, Serialize};

use super::{Call, blocking, fork_with_moment, moment, state};
use crate::auth::{Access, User};
use crate::debugger::attribution::Attribution;
use crate::debugger::author::touches_since_last_write;
use crate::debugger::diagnosis::{self, OpenProblem};
use crate::debugger::difference::PublishedStatuses;
use crate::debugger::event::{Change, Detail, Event, displacer, writes};
use crate::debugger::intent::Class;
use crate::debugger::outcome::Decision;
use crate::debugger::topic::{ObjectRef, Topic};
use crate::mirror;
use crate::node::Node;

/// Bounds on what one reply looks up in history. What is over them is counted or only named.
const ANSWERS: usize = 20;
const CHANGES: usize = 20;
const GAPS: usize = 5;
/// How many writes to the subject are searched for a change of intent.
const WRITES: usize = 2000;
/// How many decisions about a shared answer are searched for one about the subject.
const DECISIONS: usize = 2000;

/// Asks why an object, or an answer about it, is as it is.
#[derive(Serialize, Deserialize)]
pub struct Why {
    /// An OBJECT, or the seq of a transaction.
    #[serde(flatten)]
    pub subject: ObjectRef,
    pub at: Option<When>,
}

/// The reply to [`Why`].
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reasons {
    pub subject: String,
    /// The moment that was asked about.
    pub seq: Seq,
    /// Observed ones first.
    pub problems: Vec<OpenProblem>,
    /// Why the subject is not stored, if a feed brought an invalid version.
    pub rejection: Option<String>,
    /// How the subject leads to the answers, or why to none.
    pub notes: Vec<String>,
    pub answers: Vec<Answer>,
    pub more_answers: Vec<Key>,
    pub last_edit: Option<Edit>,
    /// Later writes whose result is not in the audit log, oldest first.
    #[serde(default)]
    pub touches: Vec<Audited>,
    /// The last changes of objects that no rule reads although they may matter.
    pub unmodelled: Vec<Event>,
    /// Times since the answers last changed in which a mirror saw nothing.
    pub gaps: Vec<Gap>,
    /// The upstream version that each decider which had a say models.
    pub models: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

/// One decider's answer, with its last decision and the cause of that.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub actor: String,
    pub object: Key,
    /// `None` where the answer has been withdrawn.
    pub standing: Option<PublishedStatuses>,
    /// The last decision about it that concerns the subject. `None` if there is none in the history that is kept.
    pub decision: Option<Decision>,
    /// The transaction that caused that decision, with the writes behind it.
    pub cause: Option<Event>,
}

/// A transaction, with what came of it or why nothing did.
#[derive(Serialize, Deserialize)]
pub struct Edit {
    pub event: Event,
    pub decisions: Vec<Decision>,
    pub silence: Vec<String>,
}

impl Call for Why {
    const NAME: &'static str = "why";
    const ACCESS: Access = Access::Read;
    type Reply = Reasons;

    async fn answer(self, node: &Arc<Node>, _: &User) -> Result<Reasons> {
        let history = node.system.history();
        if let Ok(seq) = self.subject.object.parse() {
            let seq = moment(node, Some(When::Seq(seq))).await?;
            let (objects, now) = state(node, self.at).await?;
            return blocking(move || {
                let reasons = of_transaction(&history, seq)?;
                let mut problems = diagnosis::standing(&history, &objects, now, |_, _| true)?;
                problems
                    .retain(|it| it.diagnosis.causes.first().is_some_and(|cause| cause.seq == reasons.seq));
                Ok(Reasons { problems, ..reasons })
            })
            .await;
        }
        let (machine, seq) = match self.at {
            None => fork_with_moment(node, None).await?,
            Some(when) => explaining(node, self.subject.clone(), when).await?,
        };
        let kinds = node.kinds(machine.ledger.objects());
        let (reasons, state) = blocking(move || {
            let warnings =
                machine.seats.iter().filter_map(|seat| seat.running().err()).map(|why| why.to_string());
            let warnings = warnings.chain(mirror::caveats(machine.ledger.objects())).collect_vec();
            let topic =
                self.subject.topic(&machine, &kinds, &history).map_err(|unknown| match warnings.first() {
                    Some(warning) => anyhow::anyhow!("{unknown}\nnote: {warning}"),
                    None => unknown,
                })?;
            Ok((Reasons { warnings, ..of_topic(&history, &machine, seq, topic)? }, (machine, history)))
        })
        .await?;
        // A large state takes long to free. Until then, `history` holds its share of the memory budget.
        tokio::task::spawn_blocking(move || drop(state));
        Ok(reasons)
    }
}

/// The machine at `when`, with no more of the deciders than `subject` needs, and that moment.
async fn explaining(node: &Arc<Node>, subject: ObjectRef, when: When) -> Result<(Machine, Seq)> {
    let seq = moment(node, Some(when)).await?;
    let history = node.system.history();
    let node = node.clone();
    blocking(move || {
        let subjects = |objects: &Objects| subject.subjects(objects, &node.kinds(objects), &history);
        Ok((Machine::to_explain(&history, seq, history.roster(), subjects)?, seq))
    })
    .await
}

fn of_transaction(history: &History, seq: Seq) -> Result<Reasons> {
    let cause = history.entry(seq)?.with_context(|| format!("seq {seq} is not kept"))?.header.cause();
    let input =
        history.transaction(cause)?.with_context(|| format!("its cause, seq {cause}, is not kept"))?;
    let edit = edit(history, &input, &writes(&input).take(CHANGES).collect_vec(), Focus::Transaction)?;
    let concerned = history.roster().iter().filter(|decider| decider.concerned_by(&input));
    let subject = format!("seq {cause}");
    Ok(Reasons {
        subject,
        seq: cause,
        last_edit: Some(edit),
        models: models(concerned),
        ..Reasons::default()
    })
}

fn of_topic(history: &History, machine: &Machine, seq: Seq, topic: Topic) -> Result<Reasons> {
    let objects = machine.ledger.objects();
    let answers = topic
        .answers()
        .take(ANSWERS)
        .map(|(decider, key)| answer(history, objects, seq, decider, key, topic.key.as_ref()));
    let answers: Vec<Answer> = answers.try_collect()?;
    let explanations = || topic.explanations.iter().map(|(_, explanation)| explanation);

    let mut unmodelled = Vec::new();
    for key in explanations().flat_map(|it| &it.unmodelled).take(CHANGES) {
        if let Some((input, record)) = last_write(history, key, seq)? {
            unmodelled.push(Event::of(history, &input, [&record], Detail::Edits)?);
        }
    }
    let own = topic.key.as_ref().filter(|key| !machine.publishes(key.kind()));
    let last_edit = match own.map(|key| last_edit(history, key, seq)).transpose()?.flatten() {
        Some((input, record)) => Some(edit(history, &input, &[&record], Focus::Object(machine))?),
        None => None,
    };
    let changed =
        answers.iter().filter_map(|it| it.cause.as_ref()).chain(last_edit.as_ref().map(|it| &it.event));
    Ok(Reasons {
        seq,
        problems: problems(history, objects, seq, &topic)?,
        rejection: own.and_then(|key| Some(Rejection::of(objects.get(&Rejection::key(key))?).ok()?.message)),
        notes: explanations().flat_map(|it| it.notes.clone()).collect(),
        gaps: gaps(history, changed.map(|event| event.seq).min().unwrap_or_default(), seq)?,
        more_answers: topic.answers().skip(ANSWERS).map(|(_, key)| key.clone()).collect(),
        models: models(topic.explanations.iter().map(|(decider, _)| decider)),
        touches: own.map(|key| touches_since_last_write(history, key, seq)).transpose()?.unwrap_or_default(),
        answers,
        last_edit,
        unmodelled,
        subject: topic.name,
        warnings: Vec::new(),
    })
}

fn answer(
    history: &History,
    objects: &Objects,
    seq: Seq,
    decider: &DeciderDescriptor,
    key: &Key,
    subject: Option<&Key>,
) -> Result<Answer> {
    let mut standing = objects.get(key).map(PublishedStatuses::of);
    let mut decision = None;
    let mut passed_over = false;
    for entry in history.leading_to(Term::About(key), seq)?.take(DECISIONS) {
        let entry = entry?;
        let Fact::Decision(decided) = &entry.record.fact else { continue };
        let found = Decision::new(decider.name, entry.header.cause(), decided);
        if subject.is_none_or(|subject| found.concerns(decider, subject, objects.get(subject))) {
            decision = Some(found);
            break;
        }
        passed_over = true;
    }
    if let (Some(standing), Some(subject)) = (&mut standing, subject)
        && passed_over
        && decider.retells_last_decision
    {
        let none = || (format!("no recent decision about {key} names {subject}"), Vec::new());
        (standing.summary, standing.because) =
            decision.as_ref().map_or_else(none, |it| (it.summary.clone(), it.because.clone()));
    }
    let mut cause = None;
    if let Some(decision) = &mut decision
        && let Some(input) = history.transaction(decision.cause)?
    {
        let attribution = Attribution::new(&input, decider);
        decision.causes_guessed = attribution.is_guess(decision);
        let behind = attribution.of(decision);
        cause = Some(Event::of(history, &input, behind.iter().copied().take(CHANGES), Detail::Edits)?);
    }
    Ok(Answer { actor: decider.name.into(), object: key.clone(), standing, decision, cause })
}

fn last_write(history: &History, key: &Key, seq: Seq) -> Result<Option<(Transaction, Record)>> {
    let Some(entry) = history.leading_to(Term::Object(key), seq)?.next().transpose()? else {
        return Ok(None);
    };
    Ok(Some((history.complete(entry.clone())?, entry.record)))
}

/// The last change of intent. Of an object that only Kubernetes writes, the last that is of more than its status.
fn last_edit(history: &History, key: &Key, seq: Seq) -> Result<Option<(Transaction, Record)>> {
    let mut found = None;
    for entry in history.leading_to(Term::Object(key), seq)?.take(WRITES) {
        let entry = entry?;
        let alone = Transaction { header: entry.header.clone(), records: vec![entry.record.clone()] };
        match Change::of(history, &alone, &entry.record, Detail::Edits)?.map(|change| change.class) {
            Some(Class::Intent) => return Ok(Some((history.complete(entry.clone())?, entry.record))),
            Some(Class::Controller) => found = found.or(Some(entry)),
            Some(Class::Status) | None => {}
        }
    }
    found.map(|entry| Ok((history.complete(entry.clone())?, entry.record))).transpose()
}

/// What an edit is shown for.
#[derive(Clone, Copy)]
enum Focus<'a> {
    Transaction,
    /// One object, at the moment of this machine. Only the decisions that it lies behind are shown.
    Object(&'a Machine),
}

fn edit(history: &History, input: &Transaction, shown: &[&Record], focus: Focus<'_>) -> Result<Edit> {
    let shows_all = matches!(focus, Focus::Transaction);
    let recorded = history.caused_by(input.header.last)?.iter().flat_map(Decision::all_in).collect_vec();
    let (mut decisions, mut silent) = (Vec::new(), Vec::new());
    for decider in history.roster().iter().filter(|decider| decider.concerned_by(input)) {
        let attribution = Attribution::new(input, decider);
        let is_shown = |record: &&Record| shown.iter().any(|shown| shown.seq == record.seq);
        let made = recorded.iter().filter(|decision| decision.actor == decider.name).collect_vec();
        decisions.extend(
            made.iter()
                .filter(|it| shows_all || attribution.of(it).iter().any(is_shown))
                .map(|&it| Decision { causes_guessed: !shows_all && attribution.is_guess(it), ..it.clone() }),
        );
        if made.is_empty() {
            silent.push(*decider);
        }
    }
    let silence = silence(history, input, shown, &silent, focus)?;
    Ok(Edit { event: Event::of(history, input, shown.iter().copied(), Detail::Edits)?, decisions, silence })
}

/// Asks the deciders as they stood just after the edit: what they would say later may be another reason.
/// That state takes long to rebuild, so it is done without where it cannot matter.
fn silence(
    history: &History,
    input: &Transaction,
    records: &[&Record],
    deciders: &[DeciderDescriptor],
    focus: Focus<'_>,
) -> Result<Vec<String>> {
    let mut changes = Vec::new();
    for record in records.iter().filter(|_| !deciders.is_empty()) {
        let Some(key) = record.fact.key().cloned() else { continue };
        let before = history.displaced(displacer(input, record))?;
        changes.push(decider::Change { key, before, after: record.fact.object().cloned() });
    }
    let reasons = |seat: &DeciderSlot, change| seat.running().map(|runner| runner.explain_silence(change));
    let serves = |later: &&DeciderSlot| {
        let is_timeless = |change| {
            reasons(later, change).is_ok_and(|said| said.is_empty() || (later.blueprint.overlooks)(change))
        };
        changes.iter().all(is_timeless)
    };
    let (mut seats, stale): (Vec<DeciderSlot>, Vec<DeciderDescriptor>) =
        deciders.iter().partition_map(|&decider| {
            let later = if let Focus::Object(machine) = focus { machine.seat(decider.name) } else { None };
            later.filter(serves).cloned().map_or(Either::Right(decider), Either::Left)
        });
    if !stale.is_empty() {
        let subjects =
            |_: &Objects| changes.iter().map(|change| Subject::Object(change.key.clone())).collect();
        seats.extend(Machine::to_explain(history, input.header.last, &stale, subjects)?.seats);
    }
    let asked = changes.iter().cartesian_product(&seats);
    Ok(asked.flat_map(|(change, seat)| reasons(seat, change).unwrap_or_default()).unique().collect())
}

/// Those that stand in the subject's way, its own, and those that it shares.
fn problems(history: &History, objects: &Objects, seq: Seq, topic: &Topic) -> Result<Vec<OpenProblem>> {
    let blockers = topic.explanations.iter().flat_map(|(_, it)| &it.blockers).collect_vec();
    let concerns = |actor: &str, problem: &ProblemStatus| {
        let is_own = actor != "store" && topic.keys().contains(&problem.object);
        is_own
            || topic.key.iter().any(|key| problem.related.contains(key))
            || blockers.contains(&&problem.problem)
    };
    let mut problems = diagnosis::standing(history, objects, seq, concerns)?;
    let unpublished = blockers.iter().filter(|&&it| problems.iter().all(|open| open.problem != *it));
    problems.extend(unpublished.map(|&it| OpenProblem::from(it.clone())).collect_vec());
    problems.sort_by_key(|it| {
        (it.basis, blockers.iter().position(|&blocker| *blocker == it.problem).unwrap_or(usize::MAX))
    });
    Ok(problems)
}

/// A relist journals its gap in the same transaction as what it found, so that one counts too.
fn gaps(history: &History, since: Seq, seq: Seq) -> Result<Vec<Gap>> {
    let mut gaps = Vec::new();
    for entry in history.leading_to(Term::Gaps, seq)?.take(GAPS) {
        let entry = entry?;
        if let (Fact::Gap(gap), true) = (entry.record.fact, entry.header.last >= since) {
            gaps.insert(0, gap);
        }
    }
    Ok(gaps)
}

pub fn models<'a>(deciders: impl Iterator<Item = &'a DeciderDescriptor>) -> BTreeMap<String, String> {
    let predicting = deciders.filter(|decider| !decider.models.is_empty());
    predicting.map(|decider| (decider.name.into(), decider.models.into())).collect()
}
