//! Which of an index's records are only what controllers do all day.
//!
//! To tell takes both versions of an object, and so far longer than to index it. It is done a batch at a
//! time, newest first, and a write counts as one of intent until its turn has come.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reckon_actors::history::{self, History};
use reckon_actors::model::{Entry, Fact, Source, Transaction};
use serde::{Deserialize, Serialize};

use super::chunk::Mark;
use super::index::Index;
use crate::debugger::event::{Change, Detail};
use crate::debugger::intent::{is_control_plane, is_routine};

/// A batch has this many writes, and goes on for as long as it has time.
const MIN_BATCH: usize = 500;
const BATCH_TIME: Duration = Duration::from_millis(50);
/// Each batch writes its chunk's file anew, so the chunk of one huge transaction gets larger batches.
const MAX_BATCHES_PER_CHUNK: usize = 32;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Class {
    Intent,
    Churn,
    /// A write that is yet to be looked at.
    Unknown,
}

impl Class {
    /// What can be told of an input's record alone.
    pub fn at_first_sight(source: &Source, fact: &Fact) -> Self {
        let is_churn = match fact {
            Fact::Put { key, .. } | Fact::Delete { key, .. } => is_routine(key.kind()),
            Fact::Command { .. } => matches!(source, Source::Daemon { .. }),
            Fact::Audited(request) => {
                request.subresource == "status" && request.failure.is_none()
                    || request.user.as_deref().is_some_and(is_control_plane)
            }
            _ => false,
        };
        match (is_churn, fact.key()) {
            (true, _) => Self::Churn,
            (false, Some(_)) => Self::Unknown,
            (false, None) => Self::Intent,
        }
    }
}

impl Index {
    /// Tells churn from intent among the newest of the writes for which that is not known yet.
    pub fn classify(&mut self, history: &History) -> history::Result<()> {
        let began = Instant::now();
        let mut done = 0;
        let has_time = |done: usize| done < MIN_BATCH || began.elapsed() < BATCH_TIME;
        for position in (0..self.summaries.len()).rev() {
            if self.summaries[position].unclassified == 0 || !has_time(done) {
                continue;
            }
            let writes = &mut Arc::make_mut(&mut self.edit(position)?.chunk.marks).lanes[0];
            let at_least = done + writes.len() / MAX_BATCHES_PER_CHUNK;
            for write in writes.iter_mut().rev().filter(|write| write.class == Class::Unknown) {
                if done >= at_least && !has_time(done) {
                    break;
                }
                write.class = if is_churn(history, write)? { Class::Churn } else { Class::Intent };
                done += 1;
            }
        }
        self.save();
        Ok(())
    }
}

fn is_churn(history: &History, write: &Mark) -> history::Result<bool> {
    let Some(Entry { header, record }) = history.entry(write.seq)? else { return Ok(false) };
    let alone = Transaction { header, records: vec![record] };
    let change = Change::of(history, &alone, &alone.records[0], Detail::Edits)?;
    Ok(change.is_some_and(|change| !change.is_intent()))
}
