//! What is kept in memory of each chunk. A view of much history needs little else.

use reckon_actors::model::{Gap, Seq};
use serde::{Deserialize, Serialize};

use super::chunk::Marks;
use super::churn::Class;
use super::count::{Counts, Filter};
use super::scale::Scale;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Summary {
    /// The chunk has the inputs above this seq, up to `last`.
    pub after: Seq,
    pub last: Seq,
    pub gaps: Vec<Gap>,
    pub has_health: bool,
    /// Of the oldest and the newest input.
    pub times: Option<(i64, i64)>,
    /// A decision may lie beyond `last`.
    newest_mark: Seq,
    pub unclassified: usize,
    /// The whole chunk as one bar.
    with_churn: Counts,
    without_churn: Counts,
}

impl Summary {
    pub fn empty(after: Seq) -> Self {
        Self { after, last: after, ..Self::default() }
    }

    /// Works out all that follows from the marks.
    pub fn update(&mut self, marks: &Marks) {
        self.times =
            marks.inputs.first().zip(marks.inputs.last()).map(|(first, last)| (first.time, last.time));
        self.newest_mark =
            marks.lanes.iter().filter_map(|lane| Some(lane.last()?.seq)).fold(self.last, Seq::max);
        self.unclassified = marks.lanes[0].iter().filter(|mark| mark.class == Class::Unknown).count();
        let scale = Scale::spanning(self.times.unwrap_or_default());
        let count =
            |fold| marks.select(Filter { scale, seen: None, fold, chosen: None }, |_| true).count(scale);
        self.with_churn = count(false);
        self.without_churn = count(true);
    }

    pub fn records(&self, lane: usize) -> usize {
        self.with_churn.bars[lane].iter().map(|bar| bar.records).sum()
    }

    pub fn meets(&self, scale: Scale) -> bool {
        self.times.is_some_and(|(first, last)| first <= scale.until && scale.from <= last)
    }

    pub fn is_seen(&self, seen: Option<Seq>) -> bool {
        seen.is_none_or(|seen| self.last <= seen)
    }

    pub fn may_have(&self, record: Option<Seq>) -> bool {
        record.is_some_and(|seq| self.after < seq && seq <= self.newest_mark)
    }

    /// What `filter` counts with no search, unless that takes the marks themselves.
    pub fn counts(&self, Filter { scale, seen, fold, chosen }: Filter) -> Option<Counts> {
        let (first, last) = self.times?;
        let is_in_one_bar =
            scale.from <= first && last <= scale.until && scale.part(first) == scale.part(last);
        let counts = if fold { &self.without_churn } else { &self.with_churn };
        (is_in_one_bar && self.is_seen(seen) && !self.may_have(chosen))
            .then(|| counts.placed_at(scale.part(first)))
    }
}
