//! Brings an index up to date with its journal. Whatever its files lack is read from there.

use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::Timestamp;
use reckon_actors::decider::Decider;
use reckon_actors::deciders::workloads::Workloads;
use reckon_actors::history::{History, Result};
use reckon_actors::model::{Decided, Entry, Fact, Header, Seq};
use reckon_journal::Query;

use super::chunk::Chunk;
use super::churn::Class;
use super::files::Section;
use super::health::{HealthLog, Update};
use super::index::{Heading, Index, Unsaved, Witness, decode};
use super::summary::Summary;

/// The name of the first lane. The others are named for their deciders.
const INPUTS: &str = "inputs";

impl Index {
    /// Takes in the records that are new. After a trim it starts over from its files.
    pub fn catch_up(&mut self, history: &History) -> Result<()> {
        let is_damaged = !self.loaded.get_mut().damaged.is_empty();
        if !self.is_open || history.extent().base != self.base || is_damaged {
            self.open(history)?;
        }
        self.take_in(history, self.head.next()..=Seq::MAX)?;
        self.is_growing &= !self.is_full();
        self.save();
        Ok(())
    }

    fn open(&mut self, history: &History) -> Result<()> {
        let base = history.extent().base;
        let damaged = std::mem::take(&mut self.loaded.get_mut().damaged);
        *self = Self {
            base,
            head: base,
            lanes: [INPUTS].into_iter().chain(history.roster().iter().map(|decider| decider.name)).collect(),
            chunk_records: self.chunk_records,
            ..Self::with_files(std::mem::take(&mut self.files))
        };
        let mut stored: Vec<Summary> = Vec::new();
        for after in self.files.list() {
            let is_next = after >= stored.last().map_or(base, |summary| summary.last);
            match (is_next && !damaged.contains(&after)).then(|| self.read_heading(after)).flatten() {
                Some(summary) => stored.push(summary),
                None => self.files.remove(after),
            }
        }
        let found = history.entry(self.newest.seq)?.map(|entry| Witness::of(entry.record.seq, &entry.header));
        if found != Some(self.newest) {
            stored.drain(..).for_each(|summary| self.files.remove(summary.after));
            self.newest = Witness::default();
            self.facets = Default::default();
        }
        for summary in stored {
            if self.head < summary.after {
                self.fill_up_to(history, summary.after)?;
            }
            self.head = summary.last;
            self.summaries.push(summary);
        }
        self.is_open = true;
        Ok(())
    }

    fn read_heading(&mut self, after: Seq) -> Option<Summary> {
        let bytes = self.files.read(after, Section::Summary).ok()?;
        let Heading { summary, newest, lanes, facets } = decode(&bytes).ok()?;
        if summary.after != after || lanes != self.lanes {
            return None;
        }
        self.facets.add(&facets);
        self.newest = std::cmp::max_by_key(self.newest, newest, |witness| witness.seq);
        Some(summary)
    }

    /// Makes the chunks up to `last` anew. Later ones have files, so the decisions in those are not read again.
    fn fill_up_to(&mut self, history: &History, last: Seq) -> Result<()> {
        self.take_in(history, self.head.next()..=last)?;
        self.is_growing = false;
        for decider in history.roster() {
            for output in history.outputs(decider.name, last) {
                let output = output?;
                if output.header.cause() > last {
                    break;
                }
                for record in output.records {
                    self.add(&output.header, record.seq, record.fact)?;
                }
            }
        }
        Ok(())
    }

    fn take_in(&mut self, history: &History, range: RangeInclusive<Seq>) -> Result<()> {
        for entry in history.entries(Query::oldest_first(range)) {
            let Entry { header, record } = entry?;
            if !self.is_growing || record.seq == header.first && self.is_full() {
                self.begin_chunk();
            }
            self.summaries.last_mut().expect("a chunk is growing").last = record.seq;
            self.add(&header, record.seq, record.fact)?;
            self.head = record.seq;
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.summaries.last().is_some_and(|summary| summary.last.0 - summary.after.0 >= self.chunk_records)
    }

    fn begin_chunk(&mut self) {
        // The one that has just ended is likely to get more decisions.
        self.save_before(self.summaries.len().saturating_sub(1));
        let unsaved =
            Unsaved { chunk: Chunk::new(self.lanes.len()), health: HealthLog::default(), is_edited: true };
        self.unsaved.insert(self.summaries.len(), unsaved);
        self.summaries.push(Summary::empty(self.head));
        self.is_growing = true;
    }

    fn add(&mut self, header: &Header, seq: Seq, fact: Fact) -> Result<()> {
        if seq > self.newest.seq {
            self.newest = Witness::of(seq, header);
        }
        match (header.source.decider(), fact) {
            // What a new data directory starts with has no time, and did not happen.
            _ if header.time == Timestamp::UNIX_EPOCH => Ok(()),
            (Some((actor, cause)), Fact::Decision(decided)) => self.add_decision(actor, cause, seq, decided),
            (Some(_), _) => Ok(()),
            (None, Fact::Attributed(named)) => self.reconsider(named.change),
            (None, fact) => self.add_input_record(header, seq, fact),
        }
    }

    fn add_input_record(&mut self, header: &Header, seq: Seq, fact: Fact) -> Result<()> {
        let position = self.summaries.len() - 1;
        self.edit(position)?.chunk.add_input_record(header, seq, &fact);
        if let Some(update) = Update::of_write(header.last, header.time.as_microsecond(), seq, &fact) {
            self.add_health(position, &update)?;
        }
        if let Fact::Gap(gap) = fact {
            self.summaries[position].gaps.push(gap);
        }
        Ok(())
    }

    fn add_decision(&mut self, actor: &str, cause: Seq, seq: Seq, decided: Decided) -> Result<()> {
        let Some(lane) = self.lanes.iter().position(|lane| *lane == actor) else { return Ok(()) };
        let Some(position) = self.chunk_of(cause) else { return Ok(()) };
        let marks = self.marks(position)?;
        let Ok(input) = marks.inputs.binary_search_by_key(&cause, |input| input.seq) else { return Ok(()) };
        // A file may have been saved with decisions from beyond its chunk's end.
        if marks.lanes[lane].last().is_some_and(|last| last.seq >= seq) {
            return Ok(());
        }
        let time = marks.inputs[input].time;
        // Otherwise the edit would copy them.
        drop(marks);
        if actor == Workloads::NAME
            && let Ok(decision) = decided.fields.parse()
        {
            self.add_health(position, &Update::of_decision(cause, time, seq, decision))?;
        }
        self.edit(position)?.chunk.add_decision(lane, actor, input as u32, seq, decided);
        Ok(())
    }

    fn add_health(&mut self, position: usize, update: &Update) -> Result<()> {
        self.edit(position)?.health.add(update);
        self.summaries[position].has_health = true;
        self.health.get_mut().into_iter().for_each(|all| all.add(update));
        Ok(())
    }

    /// Who made a change bears on whether it is churn.
    fn reconsider(&mut self, change: Seq) -> Result<()> {
        let Some(position) = self.chunk_of(change) else { return Ok(()) };
        let writes = &mut Arc::make_mut(&mut self.edit(position)?.chunk.marks).lanes[0];
        if let Ok(found) = writes.binary_search_by_key(&change, |mark| mark.seq) {
            writes[found].class = Class::Unknown;
        }
        Ok(())
    }
}
