//! The list of transactions.

use itertools::Itertools;
use jiff::Timestamp;
use reckon_actors::model::Seq;
use serde::{Deserialize, Serialize};

use super::View;
use super::chunk::{Chunk, Mark};
use super::scale::timestamp;
use crate::debugger::event::Action;

const LINES_PER_GROUP: usize = 4;

/// Asks for more lines of one [`Group`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expansion {
    /// The seq of its row.
    pub seq: Seq,
    pub lane: String,
    pub lines: usize,
}

/// An input, with its records and decisions that pass the search.
#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    pub seq: Seq,
    pub time: Timestamp,
    pub sender: String,
    pub groups: Vec<Group>,
}

/// A row's lines in one lane.
#[derive(Debug, Serialize, Deserialize)]
pub struct Group {
    pub lane: String,
    pub lines: Vec<Line>,
    pub omitted: usize,
}

/// One record, in a few words.
#[derive(Debug, Serialize, Deserialize)]
pub struct Line {
    pub seq: Seq,
    /// The object that was written, or else a sentence.
    pub text: String,
    pub action: Option<Action>,
}

/// The marks of one chunk that can be listed.
pub(super) struct Listing<'a> {
    pub chunk: &'a Chunk,
    pub view: &'a View,
    /// Each lane's name, and its marks that pass, oldest first.
    pub lanes: Vec<(&'a str, Vec<&'a Mark>)>,
}

impl Listing<'_> {
    /// The input of each row, newest first.
    pub fn inputs(&self) -> impl Iterator<Item = u32> {
        let by_lane = self.lanes.iter().map(|(_, marks)| marks.iter().rev().map(|mark| mark.input).dedup());
        by_lane.kmerge_by(|a, b| a > b).dedup()
    }

    /// Which row, from 0, has the chosen record.
    pub fn position(&self) -> Option<usize> {
        let chosen = self.view.chosen?;
        let mark = self.lanes.iter().find_map(|(_, marks)| {
            marks.binary_search_by_key(&chosen, |mark| mark.seq).ok().map(|at| marks[at])
        })?;
        self.inputs().position(|input| input == mark.input)
    }

    pub fn row(&self, position: u32) -> Row {
        let input = &self.chunk.marks.inputs[position as usize];
        let groups = self.lanes.iter().filter_map(|(lane, marks)| {
            let own = &marks[marks.partition_point(|mark| mark.input < position)..];
            let own = &own[..own.partition_point(|mark| mark.input == position)];
            (!own.is_empty()).then(|| self.group(input.seq, lane, own))
        });
        Row {
            seq: input.seq,
            time: timestamp(input.time),
            sender: self.chunk.sender(position).sentence.clone(),
            groups: groups.collect(),
        }
    }

    /// The first lines, and the chosen one wherever it stands.
    fn group(&self, row: Seq, lane: &str, marks: &[&Mark]) -> Group {
        let expansion = self.view.expanded.iter().find(|it| it.seq == row && it.lane == lane);
        let (first, rest) = marks.split_at(expansion.map_or(LINES_PER_GROUP, |it| it.lines).min(marks.len()));
        let chosen = rest.iter().find(|mark| Some(mark.seq) == self.view.chosen);
        let lines = first.iter().chain(chosen).map(|mark| self.chunk.line(mark)).collect_vec();
        Group { lane: lane.into(), omitted: marks.len() - lines.len(), lines }
    }
}

impl Chunk {
    pub fn line(&self, mark: &Mark) -> Line {
        let subject = self.subject(mark);
        Line { seq: mark.seq, text: subject.to_string(), action: subject.action() }
    }
}
