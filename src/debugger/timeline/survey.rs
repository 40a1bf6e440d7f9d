//! One stretch of time: counted into bars, and its newest transactions listed.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use itertools::Itertools;
use jiff::Timestamp;
use reckon_actors::history;
use reckon_actors::model::{Gap, Seq};
use serde::{Deserialize, Serialize};

use super::Search;
use super::chunk::Chunk;
use super::count::{Counts, Filter, LaneSet, Selection};
use super::facets::Facets;
use super::index::Index;
use super::rows::{Expansion, Listing, Row};
use super::scale::{Scale, timestamp};
use super::search::Matcher;

const MAX_ROWS: usize = 1000;
const MAX_LINES: usize = 10_000;
const MAX_GAPS: usize = 1000;
/// Microseconds that are shown around a history of one instant.
const MIN_MARGIN: i64 = 1000;

/// Which part of the timeline is wanted, and in how much detail.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    pub window: Window,
    #[serde(flatten)]
    pub search: Search,
    /// Lanes that are counted, but not listed.
    pub hidden: Vec<String>,
    /// Into how many equal parts the window is cut.
    pub bars: usize,
    /// How many of its transactions are listed, after the newest `skip`.
    pub rows: usize,
    pub skip: usize,
    pub expanded: Vec<Expansion>,
    /// A record whose line is not left out of its row, nor folded.
    pub chosen: Option<Seq>,
    /// Leaves out controllers' churn.
    pub fold: bool,
    /// Leaves out the inputs after this, and only counts them.
    pub seen: Option<Seq>,
    /// Whether [`Survey::facets`] is filled in.
    pub facets: bool,
}

/// The stretch of time that a [`View`] covers.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Window {
    #[default]
    All,
    /// So many seconds, up to the present.
    Last(u32),
    /// Both ends are part of it.
    Between(Timestamp, Timestamp),
}

/// The answer to a [`View`].
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Survey {
    /// Everything up to here was looked at.
    pub seq: Seq,
    /// Nothing up to here is kept.
    pub base: Seq,
    /// The times of the oldest and the newest input; none while there is none.
    pub recorded: Option<(Timestamp, Timestamp)>,
    pub from: Timestamp,
    pub until: Timestamp,
    /// The inputs, and then each decider.
    pub lanes: Vec<Lane>,
    /// Newest first.
    pub gaps: Vec<Gap>,
    pub omitted_gaps: usize,
    /// Newest first.
    pub rows: Vec<Row>,
    /// Whether the window holds older ones.
    pub more: bool,
    /// How many rows it holds in all.
    pub transactions: usize,
    /// Which of those, from 0, has the chosen record.
    pub position: Option<usize>,
    /// How many of its records that pass the search were left out as churn.
    pub folded: usize,
    /// How many writes count as changes of intent only since they have not been looked at yet.
    pub unclassified: usize,
    /// How many transactions after [`View::seen`] pass the search, at whatever time.
    pub newer: usize,
    pub facets: Facets,
}

/// One horizontal track of the timeline.
#[derive(Debug, Serialize, Deserialize)]
pub struct Lane {
    pub name: String,
    /// Only those that hold something.
    pub bars: Vec<Bar>,
    /// How many records it has in all of the history.
    #[serde(default)]
    pub recorded: usize,
}

/// The activity of one lane in one slice of time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bar {
    /// Which part of the window it is, from 0.
    pub at: usize,
    pub records: usize,
    pub transactions: usize,
    /// The first record of its newest transaction.
    pub seq: Seq,
}

impl Default for View {
    fn default() -> Self {
        Self {
            window: Window::All,
            search: Search::default(),
            hidden: Vec::new(),
            bars: 200,
            rows: 50,
            skip: 0,
            expanded: Vec::new(),
            chosen: None,
            fold: false,
            seen: None,
            facets: true,
        }
    }
}

impl Index {
    /// `now` is `None` for a history that has ended, whose present is its last input.
    pub fn survey(&self, view: &View, now: Option<Timestamp>) -> Result<Survey> {
        ensure!(view.rows <= MAX_ROWS, "a timeline lists at most {MAX_ROWS} transactions");
        ensure!(
            view.expanded.iter().all(|it| it.lines <= MAX_LINES),
            "a timeline lists at most {MAX_LINES} lines of one transaction"
        );
        let (from, until) = self.bounds(view.window, now);
        let scale = Scale::new(from, until, view.bars)?;
        let listed = self.lanes.iter().positions(|lane| view.hidden.iter().all(|hidden| hidden != lane));
        let last_search = self.loaded.lock().last_search.take_if(|(search, _)| *search == view.search);
        let mut query = Query {
            index: self,
            view,
            filter: Filter { scale, seen: view.seen, fold: view.fold, chosen: view.chosen },
            matcher: view.search.compile()?,
            listed: listed.map(|lane| 1 << lane).sum(),
            fruitless: last_search.map(|(_, fruitless)| fruitless).unwrap_or_default(),
        };
        let lanes = self.lanes.iter().enumerate().map(|(lane, &name)| Lane {
            name: name.into(),
            bars: Vec::new(),
            recorded: self.summaries.iter().map(|summary| summary.records(lane)).sum(),
        });
        let (from, until) = (timestamp(from), timestamp(until));
        let gaps = self.summaries.iter().flat_map(|summary| &summary.gaps);
        let mut gaps = gaps.rev().filter(|gap| gap.from <= until && from <= gap.until);
        let mut survey = Survey {
            seq: self.head,
            base: self.base,
            recorded: self.times().map(|(first, last)| (timestamp(first), timestamp(last))),
            from,
            until,
            lanes: lanes.collect(),
            gaps: gaps.by_ref().take(MAX_GAPS).cloned().collect(),
            omitted_gaps: gaps.count(),
            unclassified: self.summaries.iter().map(|summary| summary.unclassified).sum(),
            facets: if view.facets { self.facets() } else { Facets::default() },
            ..Survey::default()
        };
        for position in (0..self.summaries.len()).rev() {
            query.add_chunk(position, &mut survey)?;
        }
        if query.matcher.is_some() {
            self.loaded.lock().last_search = Some((view.search.clone(), query.fruitless));
        }
        survey.lanes.iter_mut().for_each(|lane| lane.bars.reverse());
        survey.more = survey.transactions > view.skip.saturating_add(view.rows);
        Ok(survey)
    }

    fn bounds(&self, window: Window, now: Option<Timestamp>) -> (i64, i64) {
        let clock = now.unwrap_or_else(Timestamp::now).as_microsecond();
        let (first, last) = self.times().unwrap_or((clock, clock));
        match window {
            Window::Between(from, until) => (from.as_microsecond(), until.as_microsecond()),
            Window::All => {
                let margin = MIN_MARGIN.max((last - first) / 50);
                (first - margin, last + margin)
            }
            Window::Last(seconds) => {
                let present = now.map_or(last, |_| last.max(clock));
                (present - i64::from(seconds) * 1_000_000, present)
            }
        }
    }

    fn facets(&self) -> Facets {
        let mut facets = self.facets.clone();
        self.unsaved.values().for_each(|unsaved| facets.add(&Facets::of(&unsaved.chunk.texts)));
        facets.sorted()
    }
}

/// One view, on its way through the chunks from the newest to the oldest.
struct Query<'a> {
    index: &'a Index,
    view: &'a View,
    filter: Filter,
    matcher: Option<Matcher<'a>>,
    listed: LaneSet,
    /// The chunks in which the search is known to find nothing.
    fruitless: BTreeSet<usize>,
}

impl Query<'_> {
    fn add_chunk(&mut self, position: usize, survey: &mut Survey) -> history::Result<()> {
        let summary = &self.index.summaries[position];
        if !summary.meets(self.filter.scale) && summary.is_seen(self.filter.seen) {
            return Ok(());
        }
        let counts = self.count(position, &mut survey.newer)?;
        let rows = counts.rows(self.listed);
        let skip = self.view.skip.saturating_sub(survey.transactions);
        let wanted = if skip < rows { self.view.rows - survey.rows.len() } else { 0 };
        if wanted > 0 || rows > 0 && summary.may_have(self.view.chosen) {
            let chunk = self.index.chunk(position)?;
            let listing = self.listing(&chunk);
            survey.rows.extend(listing.inputs().skip(skip).take(wanted).map(|input| listing.row(input)));
            survey.position = survey.position.or(listing.position().map(|row| survey.transactions + row));
        }
        survey.transactions += rows;
        survey.folded += counts.folded;
        for (lane, bars) in survey.lanes.iter_mut().zip(counts.bars) {
            bars.into_iter().rev().for_each(|bar| lane.add_older(bar));
        }
        Ok(())
    }

    /// Reads no more of the chunk than it has to. Adds its unseen transactions to `newer`.
    fn count(&mut self, position: usize, newer: &mut usize) -> history::Result<Counts> {
        let mut count = |selection: Selection<'_>| {
            *newer += selection.newer;
            selection.count(self.filter.scale)
        };
        Ok(match (&self.matcher, self.index.summaries[position].counts(self.filter)) {
            (None, Some(counts)) => counts,
            (None, None) => count(self.index.marks(position)?.select(self.filter, |_| true)),
            (Some(_), _) if self.fruitless.contains(&position) => Counts::default(),
            (Some(matcher), _) => {
                let chunk = self.index.chunk(position)?;
                let search = matcher.resolve(&chunk);
                if !chunk.marks.lanes.iter().flatten().any(|mark| search.passes(mark)) {
                    self.fruitless.insert(position);
                }
                count(chunk.marks.select(self.filter, |mark| search.passes(mark)))
            }
        })
    }

    fn listing<'a>(&'a self, chunk: &'a Chunk) -> Listing<'a> {
        let search = self.matcher.as_ref().map(|matcher| matcher.resolve(chunk));
        let selection =
            chunk.marks.select(self.filter, |mark| search.as_ref().is_none_or(|it| it.passes(mark)));
        let lanes = self.index.lanes.iter().copied().zip(selection.lanes).enumerate();
        let listed = lanes.filter(|(number, _)| self.listed & (1 << number) != 0).map(|(_, lane)| lane);
        Listing { chunk, view: self.view, lanes: listed.collect() }
    }
}

impl Lane {
    /// While a survey is made, the bars are newest first.
    fn add_older(&mut self, bar: Bar) {
        match self.bars.last_mut().filter(|newer| newer.at == bar.at) {
            Some(newer) => {
                newer.records += bar.records;
                newer.transactions += bar.transactions;
            }
            None => self.bars.push(bar),
        }
    }
}
