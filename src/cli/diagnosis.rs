//! A problem with its cause, for people.

use itertools::Itertools;
use reckon_actors::decider::Problem;

use super::event::{self, Fields};
use super::outcome::basis;
use super::page::{Page, accent, bad, caution, count, dim, say, time};
use crate::debugger::diagnosis::{Cause, Diagnosis, OpenProblem, Since};

/// Of each sort of edit other than the cause.
const LISTED: usize = 2;

/// What is wrong, and since when.
pub(super) fn symptom(page: &mut Page, problem: &OpenProblem) {
    let mut lines = problem.message.lines();
    say!(page, bad(format_args!("{} problem: ", basis(problem))), lines.next().unwrap_or_default());
    page.indented(|page| {
        lines.for_each(|line| say!(page, line));
        say!(page, accent("next: "), &problem.next_step);
        if !problem.actor.is_empty() {
            let OpenProblem { actor, problem: Problem { object, rule, .. }, .. } = problem;
            say!(page, dim(format_args!("{object}, since {} ({actor}: {rule})", since(problem))));
        }
    });
}

fn since(problem: &OpenProblem) -> String {
    match (problem.began_at, &problem.since) {
        (Some(began), _) => time(began).to_string(),
        (None, Some(Since { seq, time: then })) => format!("seq {seq}, {}", time(*then)),
        (None, None) => "before the history that is kept".into(),
    }
}

/// The change to undo, or that there is none.
pub(super) fn cause(page: &mut Page, problem: &OpenProblem) {
    let diagnosis @ Diagnosis { causes, follows, unknown, remedy, .. } = &problem.diagnosis;
    let (first, others) = causes.split_at(diagnosis.leading_causes().len());
    for together in first.chunk_by(|a, b| a.seq == b.seq) {
        changes(page, if together[0].certain { "Cause: " } else { "Likely cause: " }, together);
    }
    edited_again(page, diagnosis);
    page.some(others.chunks(1), LISTED, |page, cause| match page.full {
        true => changes(page, "Also possible: ", cause),
        false => event::event(page, "Also possible: ", &cause[0].change, Fields::Named),
    });
    match follows {
        Some(other) if causes.is_empty() => {
            say!(page, format_args!("It follows from the problem of {other}."))
        }
        None if causes.is_empty() => say!(page, unexplained(diagnosis)),
        _ => {}
    }
    unknown.iter().for_each(|sentence| say!(page, caution(sentence)));
    also_changed(page, diagnosis);
    for (place, command) in remedy.iter().enumerate() {
        say!(page, accent(if place == 0 { "next: " } else { "then: " }), command);
    }
}

fn edited_again(page: &mut Page, Diagnosis { edited_again, awaits_restart, .. }: &Diagnosis) {
    page.some(edited_again, LISTED, |page, it| event::event(page, "Edited again: ", it, Fields::Compared));
    if !edited_again.is_empty() {
        let verdict = match awaits_restart {
            true => "That may be the fix: what fails has not caught up with it yet.",
            false => "The problem still stands.",
        };
        page.indented(|page| say!(page, verdict));
    }
}

/// Listed where there is no cause, since the reader then has nothing else to go by.
fn also_changed(page: &mut Page, diagnosis: &Diagnosis) {
    let Diagnosis { causes, follows, edited_again, also_changed, also_changed_count, last_worked, .. } =
        diagnosis;
    let lead = if last_worked.is_some() { "Also changed since it last worked" } else { "Also changed" };
    let unseen =
        also_changed.iter().filter(|it| edited_again.iter().all(|shown| shown.seq != it.seq)).collect_vec();
    let number = also_changed_count - (also_changed.len() - unseen.len());
    if number == 0 {
        return;
    }
    if page.full || causes.is_empty() && follows.is_none() {
        say!(page, format_args!("{lead}:"));
        page.indented(|page| page.some(unseen, LISTED, |page, it| event::event(page, "", it, Fields::Named)));
    } else {
        say!(page, dim(format_args!("{lead}: {} (--full)", count(number, "edit"))));
    }
}

/// The causes in one transaction, under one heading.
fn changes(page: &mut Page, lead: &str, causes: &[Cause]) {
    let mut event = causes[0].change.clone();
    event.changes.extend(causes[1..].iter().flat_map(|cause| cause.change.changes.iter().cloned()));
    event::event(page, lead, &event, Fields::Compared);
    page.indented(|page| causes.iter().map(|cause| &cause.reason).unique().for_each(|it| say!(page, it)));
}

fn unexplained(Diagnosis { unknown, also_changed_count, last_worked, .. }: &Diagnosis) -> String {
    match last_worked {
        _ if !unknown.is_empty() => "No recorded change explains it.".into(),
        _ if *also_changed_count > 0 => "No change explains it, as far as the objects show.".into(),
        Some(then) => {
            format!("No change explains it: nothing that it depends on has changed since {}.", time(*then))
        }
        None => "No change explains it: nothing that it depends on has changed.".into(),
    }
}
