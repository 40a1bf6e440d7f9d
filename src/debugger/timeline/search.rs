//! Which marks somebody is looking for. Each distinct text of a chunk is judged once, not once for each record.

use std::fmt::Write;

use anyhow::{Result, ensure};
use itertools::Itertools;
use reckon_actors::model::Key;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::chunk::{Chunk, Mark, Sender, Subject};
use crate::debugger::selection::namespace_of;

const MAX_WORDS: usize = 15;
const MAX_TEXT_LEN: usize = 1000;

/// The timeline's text search and filters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    /// Each word must occur, in any case, in a record's object or summary, or in who sent its input.
    pub text: String,
    /// Such as `Secret`. With `namespace`, it passes the writes to such objects, what they
    /// caused, and the decisions about such objects.
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub user: Option<String>,
    /// As `kind` and `namespace`, for this one object.
    pub object: Option<Key>,
    /// Published objects whose decisions are all about `object`, as a `ClusterShard`'s are about its Secret.
    #[serde(skip)]
    pub answers: Vec<Key>,
}

/// The conditions of a search that something meets: a bit for each word, and one for the filters.
type Met = u16;
const FILTERS: Met = 1 << MAX_WORDS;

/// A [`Search`] with its words compiled.
pub(super) struct Matcher<'a> {
    search: &'a Search,
    words: Vec<Regex>,
}

/// A [`Search`] worked out for one chunk.
pub(super) struct ResolvedSearch<'a> {
    chunk: &'a Chunk,
    wanted: Met,
    by_subject: Vec<Met>,
    /// `None` for a sender who is not the user.
    by_sender: Vec<Option<Met>>,
    /// The decisions that pass the filters if a write of their input does.
    inherits: Vec<bool>,
    /// The inputs with a write that passes the filters.
    passing_inputs: Vec<bool>,
}

impl Matcher<'_> {
    pub fn resolve<'a>(&self, chunk: &'a Chunk) -> ResolvedSearch<'a> {
        let Self { search, words } = self;
        let found_in = |text: &str| -> Met {
            words.iter().positions(|word| word.is_match(text)).map(|bit| 1 << bit).sum()
        };
        let mut text = String::new();
        let of_subject = |subject: &Subject| {
            text.clear();
            let _ = match subject {
                _ if words.is_empty() => Ok(()),
                Subject::Decision { about, summary, .. } => write!(text, "{about} {summary}"),
                other => write!(text, "{other}"),
            };
            found_in(&text) | if search.passes(subject) { FILTERS } else { 0 }
        };
        let of_sender =
            |it: &Sender| (search.user.is_none() || search.user == it.user).then(|| found_in(&it.sentence));

        let inherits = |subject: &Subject| match subject {
            Subject::Decision { causes, .. } => {
                causes.is_empty() || causes.iter().any(|key| search.covers(key))
            }
            _ => false,
        };

        let by_subject = chunk.texts.subjects.iter().map(of_subject).collect_vec();
        let mut passing_inputs = vec![false; chunk.marks.inputs.len()];
        for mark in &chunk.marks.lanes[0] {
            let passes = by_subject[mark.subject as usize] & FILTERS != 0;
            passing_inputs[mark.input as usize] |= passes && chunk.subject(mark).key().is_some();
        }
        ResolvedSearch {
            chunk,
            wanted: FILTERS | ((1 << words.len()) - 1),
            by_subject,
            by_sender: chunk.texts.senders.iter().map(of_sender).collect(),
            inherits: chunk.texts.subjects.iter().map(inherits).collect(),
            passing_inputs,
        }
    }
}

impl Search {
    /// `None` if everything passes.
    pub(super) fn compile(&self) -> Result<Option<Matcher<'_>>> {
        if *self == Self::default() {
            return Ok(None);
        }
        ensure!(
            self.text.len() <= MAX_TEXT_LEN && self.text.split_whitespace().count() <= MAX_WORDS,
            "a search is limited to {MAX_WORDS} words and {MAX_TEXT_LEN} bytes"
        );
        let literal = |word| RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build();
        Ok(Some(Matcher { search: self, words: self.text.split_whitespace().map(literal).try_collect()? }))
    }

    fn passes(&self, subject: &Subject) -> bool {
        match subject.key() {
            Some(key) => self.covers(key) || self.answers.contains(key),
            // What was not seen may have been about anything.
            None if matches!(subject, Subject::Gap(_)) => true,
            None => self.kind.is_none() && self.namespace.is_none() && self.object.is_none(),
        }
    }

    fn covers(&self, key: &Key) -> bool {
        self.kind.as_deref().is_none_or(|kind| kind == key.kind().name)
            && self.namespace.as_deref().is_none_or(|namespace| namespace == namespace_of(key))
            && self.object.as_ref().is_none_or(|object| object == key)
    }
}

impl ResolvedSearch<'_> {
    pub fn passes(&self, mark: &Mark) -> bool {
        let input = mark.input as usize;
        let subject = mark.subject as usize;
        let inherited = if self.inherits[subject] && self.passing_inputs[input] { FILTERS } else { 0 };
        self.by_sender[self.chunk.marks.inputs[input].sender as usize]
            .is_some_and(|met| met | inherited | self.by_subject[subject] == self.wanted)
    }
}
