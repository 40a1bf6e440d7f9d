//! A namespace's workloads over one stretch of time: each one's health, and the changes to it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use reckon_actors::history::History;
use reckon_actors::model::{Key, Seq};
use serde::{Deserialize, Serialize};

use super::chunk::{Chunk, Mark};
use super::churn::Class;
use super::health::{Course, Health};
use super::index::Index;
use super::rows::Line;
use super::scale::{Scale, timestamp};
use crate::debugger::selection::namespace_of;

/// Which workloads are wanted, and over what time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BandView {
    /// By default the one with the most problems. Empty for what is in none, such as Nodes.
    pub namespace: Option<String>,
    pub from: Timestamp,
    pub until: Timestamp,
    /// Into how many equal parts that time is cut.
    pub bars: usize,
    /// Leaves out controllers' churn.
    #[serde(default)]
    pub fold: bool,
    /// Leaves out the inputs after this.
    pub seen: Option<Seq>,
}

/// The answer to a [`BandView`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Bands {
    /// `None` if no workload is recorded.
    pub namespace: Option<String>,
    /// Each that has workloads, with how many of its objects have a problem at the moment asked for.
    pub namespaces: BTreeMap<String, usize>,
    /// Those that have a problem at that moment come first, and then those that had one.
    pub bands: Vec<Band>,
    /// The namespace's changes that are on no band.
    pub others: Vec<Changes>,
}

/// One workload, or another object that has had a problem.
#[derive(Debug, Serialize, Deserialize)]
pub struct Band {
    pub object: Key,
    /// At the moment asked for.
    pub health: Health,
    /// Oldest first. Of those that begin in one part of the time, the worst and the last are kept.
    pub spans: Vec<Span>,
    /// To the object, and to what its pods use.
    pub changes: Vec<Changes>,
}

/// A time of one health, which lasts until the next begins.
#[derive(Debug, Serialize, Deserialize)]
pub struct Span {
    pub from: Timestamp,
    /// The record that began it. `None` if that lies before the history that is kept.
    pub seq: Option<Seq>,
    #[serde(flatten)]
    pub health: Health,
}

/// The changes in one part of the time.
#[derive(Debug, Serialize, Deserialize)]
pub struct Changes {
    /// Which part it is, from 0.
    pub at: usize,
    pub records: usize,
    pub transactions: usize,
    /// The first record of the newest transaction, with its time and sender.
    pub line: Line,
    pub time: Timestamp,
    pub sender: String,
}

impl Index {
    pub fn bands(&self, history: &History, view: &BandView, moment: Seq) -> Result<Bands> {
        let scale = Scale::new(view.from.as_microsecond(), view.until.as_microsecond(), view.bars)?;
        let courses = self.health()?.courses(history, self.base)?;
        let health_of = |course: &Course<'_>| {
            let turns = course.turns().take_while(|turn| turn.input <= moment);
            turns.last().map_or_else(|| course.first(), |turn| turn.value)
        };

        let mut namespaces = BTreeMap::<String, usize>::new();
        for course in &courses {
            let problems = namespaces.entry(namespace_of(course.key).to_owned()).or_default();
            *problems += usize::from(health_of(course).problem.is_some());
        }
        let worst = namespaces.iter().min_by_key(|&(_, problems)| Reverse(problems));
        let namespace = view.namespace.clone().or(worst.map(|(name, _)| name.clone()));
        let is_inside = |key: &Key| Some(namespace_of(key)) == namespace.as_deref();

        let mut bands = Vec::new();
        let mut bands_of = HashMap::<&Key, Vec<usize>>::new();
        for course in courses.iter().filter(|course| is_inside(course.key)) {
            let spans = self.spans(course, scale, view.seen.unwrap_or(Seq::MAX));
            let health = health_of(course);
            if spans.iter().map(|span| &span.health).chain([&health]).all(|it| *it == Health::default()) {
                continue;
            }
            for key in course.uses().chain([course.key]).unique() {
                bands_of.entry(key).or_default().push(bands.len());
            }
            bands.push(Band { object: course.key.clone(), health, spans, changes: Vec::new() });
        }

        let mut others = Vec::new();
        for (position, _) in self.summaries.iter().enumerate().filter(|(_, summary)| summary.meets(scale)) {
            let marks = self.marks(position)?;
            let visible = &marks.lanes[0][marks.visible(0, scale, marks.inputs_up_to(view.seen))];
            let shown =
                visible.iter().filter(|mark| !(view.fold && mark.class == Class::Churn)).collect_vec();
            if shown.is_empty() {
                continue;
            }
            let chunk = self.chunk(position)?;
            let mut by_band = BTreeMap::<Option<usize>, Vec<&Mark>>::new();
            for mark in shown {
                let key = chunk.subject(mark).key();
                match key.and_then(|key| bands_of.get(key)) {
                    Some(all) => {
                        all.iter().for_each(|&band| by_band.entry(Some(band)).or_default().push(mark))
                    }
                    None if key.is_some_and(is_inside) => by_band.entry(None).or_default().push(mark),
                    None => {}
                }
            }
            for (band, marks) in by_band {
                chunk.add_changes(&marks, scale, band.map_or(&mut others, |band| &mut bands[band].changes));
            }
        }
        bands.sort_by_key(|band| {
            (band.health.problem.is_none(), band.spans.iter().all(|span| span.health.problem.is_none()))
        });
        Ok(Bands { others, namespace, namespaces, bands })
    }

    fn spans(&self, course: &Course<'_>, scale: Scale, seen: Seq) -> Vec<Span> {
        let beginning = self.times().map_or(scale.from, |(first, _)| first);
        let mut spans = vec![Span { from: timestamp(beginning), seq: None, health: course.first() }];
        for turn in course.turns().take_while(|turn| turn.input <= seen) {
            let time = turn.time;
            if time > scale.until {
                break;
            }
            let is_in_same_part = |span: &Span| {
                let from = span.from.as_microsecond();
                from >= scale.from && scale.part(from) == scale.part(time)
            };
            match &spans[..] {
                _ if time < scale.from => spans.clear(),
                [.., older, newer] if is_in_same_part(older) => {
                    let is_worse = newer.health.severity() > older.health.severity();
                    spans.remove(spans.len() - 1 - usize::from(is_worse));
                }
                _ => {}
            }
            spans.push(Span { from: timestamp(time), seq: Some(turn.seq), health: turn.value });
        }
        spans
    }
}

impl Chunk {
    /// Counts `marks` into `all`, which has the changes of the earlier chunks.
    fn add_changes(&self, marks: &[&Mark], scale: Scale, all: &mut Vec<Changes>) {
        let part_of = |mark: &Mark| scale.part(self.marks.time_of(mark));
        for part in marks.chunk_by(|a, b| part_of(a) == part_of(b)) {
            let transactions = part.chunk_by(|a, b| a.input == b.input).collect_vec();
            let newest = transactions[transactions.len() - 1][0];
            let earlier = all.pop_if(|changes| changes.at == part_of(newest));
            all.push(Changes {
                at: part_of(newest),
                records: part.len() + earlier.as_ref().map_or(0, |it| it.records),
                transactions: transactions.len() + earlier.map_or(0, |it| it.transactions),
                line: self.line(newest),
                time: timestamp(self.marks.time_of(newest)),
                sender: self.sender(newest.input).sentence.clone(),
            });
        }
    }
}
