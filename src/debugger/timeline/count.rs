//! Which marks of a chunk a view shows, and how many those are.

use std::collections::BTreeMap;

use reckon_actors::model::Seq;
use serde::{Deserialize, Serialize};

use super::chunk::{Mark, Marks};
use super::churn::Class;
use super::scale::Scale;
use super::survey::Bar;

/// Some lanes, as a bit for each.
pub(super) type LaneSet = u64;

/// What a view asks of a mark, beside its search.
#[derive(Clone, Copy)]
pub(super) struct Filter {
    pub scale: Scale,
    pub seen: Option<Seq>,
    pub fold: bool,
    pub chosen: Option<Seq>,
}

/// The marks of one chunk that pass a view.
pub(super) struct Selection<'a> {
    pub marks: &'a Marks,
    /// Oldest first.
    pub lanes: Vec<Vec<&'a Mark>>,
    folded: usize,
    /// How many inputs that are not seen yet have a mark that passes.
    pub newer: usize,
}

/// The numbers of a [`Selection`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    /// Of each lane.
    pub bars: Vec<Vec<Bar>>,
    /// How many inputs have marks in just these lanes.
    rows: BTreeMap<LaneSet, usize>,
    pub folded: usize,
}

impl Marks {
    pub fn select(&self, filter: Filter, is_found: impl Fn(&Mark) -> bool) -> Selection<'_> {
        let mut has_intent = vec![!filter.fold; self.inputs.len()];
        for mark in self.lanes[0].iter().filter(|mark| filter.fold && mark.class != Class::Churn) {
            has_intent[mark.input as usize] = true;
        }
        // A decision that only passes on new endpoints is churn if all of its input is.
        let is_folded = |lane: usize, mark: &Mark| {
            filter.fold
                && mark.class == Class::Churn
                && Some(mark.seq) != filter.chosen
                && (lane == 0 || !has_intent[mark.input as usize])
        };

        let seen = self.inputs_up_to(filter.seen);
        let mut selection = Selection { marks: self, lanes: Vec::new(), folded: 0, newer: 0 };
        let mut is_newer = vec![false; self.inputs.len() - seen as usize];
        for (lane, marks) in self.lanes.iter().enumerate() {
            let mut passing = Vec::new();
            for mark in marks[self.visible(lane, filter.scale, seen)].iter().filter(|mark| is_found(mark)) {
                if is_folded(lane, mark) { selection.folded += 1 } else { passing.push(mark) }
            }
            selection.lanes.push(passing);
            let unseen = &marks[marks.partition_point(|mark| mark.input < seen)..];
            for mark in unseen.iter().filter(|mark| is_found(mark) && !is_folded(lane, mark)) {
                is_newer[(mark.input - seen) as usize] = true;
            }
        }
        selection.newer = is_newer.into_iter().filter(|&it| it).count();
        selection
    }
}

impl Selection<'_> {
    pub fn count(&self, scale: Scale) -> Counts {
        let mut lanes_of_input: Vec<LaneSet> = vec![0; self.marks.inputs.len()];
        for (lane, marks) in self.lanes.iter().enumerate() {
            marks.iter().for_each(|mark| lanes_of_input[mark.input as usize] |= 1 << lane);
        }
        let mut rows = BTreeMap::new();
        for alike in lanes_of_input.chunk_by(|a, b| a == b) {
            *rows.entry(alike[0]).or_default() += alike.len();
        }
        let bars = self.lanes.iter().map(|marks| self.bars(marks, scale)).collect();
        Counts { bars, rows, folded: self.folded }
    }

    fn bars(&self, mut marks: &[&Mark], scale: Scale) -> Vec<Bar> {
        let part_of = |mark: &Mark| scale.part(self.marks.time_of(mark));
        let mut bars = Vec::new();
        while let Some(first) = marks.first() {
            let at = part_of(first);
            let (inside, later) = marks.split_at(marks.partition_point(|mark| part_of(mark) == at));
            let transactions = inside.chunk_by(|a, b| a.input == b.input);
            let seq = transactions.clone().next_back().map_or(first.seq, |newest| newest[0].seq);
            bars.push(Bar { at, records: inside.len(), transactions: transactions.count(), seq });
            marks = later;
        }
        bars
    }
}

impl Counts {
    /// How many inputs have a mark in any of `lanes`.
    pub fn rows(&self, lanes: LaneSet) -> usize {
        self.rows.iter().filter(|&(own, _)| own & lanes != 0).map(|(_, rows)| rows).sum()
    }

    /// The counts of a chunk that lies in one bar, with that bar at `at`.
    pub fn placed_at(&self, at: usize) -> Self {
        let mut placed = self.clone();
        placed.bars.iter_mut().flatten().for_each(|bar| bar.at = at);
        placed
    }
}
