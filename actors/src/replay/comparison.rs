//! Compares what one decider says today with what it said at the time.

use std::collections::VecDeque;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::RELEASE;
use crate::decider::Output;
use crate::model::{Decided, Fact, Json, Seq, Transaction};

/// One thing that a decider said about an input.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Decision(Decided),
    Answer(Json),
    Refusal(String),
}

impl Verdict {
    fn of(fact: &Fact) -> Option<Self> {
        match fact {
            Fact::Decision(decision) => Some(Self::Decision(decision.without_causes())),
            Fact::Answer(answer) => Some(Self::of_answer(answer.clone())),
            _ => None,
        }
    }

    fn of_answer(answer: Result<Json, String>) -> Self {
        answer.map_or_else(Self::Refusal, |answer| Self::Answer(answer.concealed()))
    }

    /// Wording may change between releases; fields may not.
    fn agrees_with(&self, recorded: &Fact) -> bool {
        match (self, recorded) {
            (Self::Decision(one), Fact::Decision(other)) => one.substance() == other.substance(),
            (Self::Answer(one), Fact::Answer(Ok(other))) => *one == other.concealed(),
            (Self::Refusal(_), Fact::Answer(Err(_))) => true,
            _ => false,
        }
    }
}

/// The first place at which the record and the replay differ.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Divergence {
    pub actor: String,
    pub cause: Seq,
    pub index: usize,
    pub recorded: Option<Verdict>,
    pub recomputed: Option<Verdict>,
    /// The release that brought the rules of the time, where history still tells.
    pub recorded_by: Option<String>,
    pub recomputed_by: String,
}

pub(super) struct DeciderReplay {
    pub actor: &'static str,
    /// Only the causes from here up to `until` are compared.
    pub from: Seq,
    until: Seq,
    release: Option<String>,
    /// Recomputed, and not yet met in the record.
    awaited: VecDeque<(Seq, Vec<Verdict>)>,
    pub decisions: u64,
    pub divergence: Option<Divergence>,
}

impl DeciderReplay {
    pub fn new(actor: &'static str, from: Seq, until: Seq) -> Self {
        Self { actor, from, until, release: None, awaited: VecDeque::new(), decisions: 0, divergence: None }
    }

    /// Takes the next transaction of the journal, and what the decider made of it this time.
    pub fn take(&mut self, transaction: &Transaction, recomputed: Option<Output>) {
        match (transaction.header.source.decider(), recomputed) {
            (Some((actor, cause)), _) if actor == self.actor => self.compare(cause, transaction),
            (None, Some(output)) => self.expect(transaction, output),
            _ => {}
        }
    }

    fn expect(&mut self, input: &Transaction, output: Output) {
        if let Fact::Upgraded(upgrade) = &input.records[0].fact {
            self.release = Some(upgrade.release.clone());
        }
        self.decisions += output.decisions.len() as u64;
        let answer = output.answer.map(|answer| Verdict::of_answer(answer.map_err(|refused| refused.0)));
        let verdicts = output.decisions.into_iter().map(Verdict::Decision).chain(answer).collect_vec();
        if input.header.last >= self.from && !verdicts.is_empty() {
            self.awaited.push_back((input.header.last, verdicts));
        }
    }

    fn compare(&mut self, cause: Seq, output: &Transaction) {
        // A decider records in order, so what it passed over it never decided.
        while let Some((skipped, recomputed)) = self.awaited.pop_front_if(|(awaited, _)| *awaited < cause) {
            self.note_difference(skipped, std::iter::empty(), &recomputed);
        }
        if (self.from..=self.until).contains(&cause) {
            let recomputed =
                self.awaited.pop_front_if(|(awaited, _)| *awaited == cause).unwrap_or_default().1;
            let facts = output.records.iter().map(|record| &record.fact);
            let recorded = facts.filter(|fact| matches!(fact, Fact::Decision(_) | Fact::Answer(_)));
            self.note_difference(cause, recorded, &recomputed);
        }
    }

    fn note_difference<'a>(
        &mut self,
        cause: Seq,
        recorded: impl Iterator<Item = &'a Fact>,
        recomputed: &[Verdict],
    ) {
        let mut pairs = recorded.zip_longest(recomputed).map(|pair| pair.left_and_right());
        let differing =
            pairs.find_position(|pair| !matches!(pair, (Some(old), Some(new)) if new.agrees_with(old)));
        if let Some((index, (recorded, recomputed))) = differing {
            self.divergence.get_or_insert_with(|| Divergence {
                actor: self.actor.to_owned(),
                cause,
                index,
                recorded: recorded.and_then(Verdict::of),
                recomputed: recomputed.cloned(),
                recorded_by: self.release.clone(),
                recomputed_by: RELEASE.to_owned(),
            });
        }
    }
}
