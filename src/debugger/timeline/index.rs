//! Every write and decision of a history, in chunks that are read from their files when a view needs them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use lru::LruCache;
use parking_lot::Mutex;
use reckon_actors::history;
use reckon_actors::model::{Header, Seq};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::chunk::{Chunk, Marks, Texts};
use super::facets::Facets;
use super::files::{Files, Section};
use super::health::HealthLog;
use super::search::Search;
use super::summary::Summary;

/// A chunk ends with the transaction that brings it to this many records.
const CHUNK_RECORDS: u64 = 4096;
/// About 100 MB each at most.
const CACHED_MARKS: NonZeroUsize = NonZeroUsize::new(512).unwrap();
const CACHED_TEXTS: NonZeroUsize = NonZeroUsize::new(128).unwrap();

/// The timeline of one history. By default it is kept in memory, compressed.
pub struct Index {
    /// Whether the files have been looked at.
    pub(super) is_open: bool,
    pub(super) base: Seq,
    /// Every record up to here is taken in.
    pub(super) head: Seq,
    /// The newest record that is taken in. It may lie beyond `head` while a chunk is made anew.
    pub(super) newest: Witness,
    /// The inputs, and then each decider.
    pub(super) lanes: Vec<&'static str>,
    /// One for each chunk, oldest first. A chunk is known by its position here.
    pub(super) summaries: Vec<Summary>,
    /// Whether the last chunk takes more inputs. Until it does not, it has no file.
    pub(super) is_growing: bool,
    pub(super) unsaved: BTreeMap<usize, Unsaved>,
    /// Those of the chunks that have a file.
    pub(super) facets: Facets<HashSet<String>>,
    /// That of all chunks together, once it has been asked for.
    pub(super) health: OnceLock<HealthLog>,
    pub(super) files: Files,
    pub(super) chunk_records: u64,
    pub(super) loaded: Mutex<Loaded>,
}

/// A chunk that differs from its file.
pub(super) struct Unsaved {
    pub chunk: Chunk,
    pub health: HealthLog,
    /// Whether its summary is yet to be brought up to date.
    pub is_edited: bool,
}

/// What was read from the files.
pub(super) struct Loaded {
    marks: LruCache<usize, Arc<Marks>>,
    texts: LruCache<usize, Arc<Texts>>,
    /// The last search, and the chunks in which it finds nothing. A page asks the same again and again.
    pub last_search: Option<(Search, BTreeSet<usize>)>,
    /// The chunks whose files have turned out to be unreadable.
    pub damaged: BTreeSet<Seq>,
}

/// A record, by which a journal can be told from one that was repaired, restored or redated since.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Witness {
    pub seq: Seq,
    transaction: Uuid,
    time: i64,
}

/// The first section of a file.
#[derive(Serialize, Deserialize)]
pub(super) struct Heading<'a> {
    pub summary: Summary,
    pub newest: Witness,
    #[serde(borrow)]
    pub lanes: Vec<&'a str>,
    #[serde(borrow)]
    pub facets: Facets<Vec<&'a str>>,
}

impl Witness {
    pub fn of(seq: Seq, header: &Header) -> Self {
        Self { seq, transaction: header.id, time: header.time.as_microsecond() }
    }
}

impl Default for Index {
    fn default() -> Self {
        Self::with_files(Files::default())
    }
}

impl Index {
    /// An index that is kept in `folder`, and so opens quickly the next time.
    pub fn stored_in(folder: PathBuf) -> Self {
        Self::with_files(Files::new(folder, true))
    }

    /// An index that starts from what is in `folder`, and writes nothing there.
    pub fn read_from(folder: PathBuf) -> Self {
        Self::with_files(Files::new(folder, false))
    }

    pub(super) fn with_files(files: Files) -> Self {
        let loaded = Loaded {
            marks: LruCache::new(CACHED_MARKS),
            texts: LruCache::new(CACHED_TEXTS),
            last_search: None,
            damaged: BTreeSet::new(),
        };
        Self {
            is_open: false,
            base: Seq::ZERO,
            head: Seq::ZERO,
            newest: Witness::default(),
            lanes: Vec::new(),
            summaries: Vec::new(),
            is_growing: false,
            unsaved: BTreeMap::new(),
            facets: Facets::default(),
            health: OnceLock::new(),
            files,
            chunk_records: CHUNK_RECORDS,
            loaded: Mutex::new(loaded),
        }
    }

    pub(crate) fn bytes_on_disk(&self) -> u64 {
        self.files.bytes_on_disk()
    }

    /// Whether any workload has been written, or has had a problem.
    pub fn has_workloads(&self) -> bool {
        self.summaries.iter().any(|summary| summary.has_health)
    }

    /// The times of the oldest and the newest input.
    pub(super) fn times(&self) -> Option<(i64, i64)> {
        let mut times = self.summaries.iter().filter_map(|summary| summary.times);
        let (first, last) = times.next()?;
        Some((first, times.next_back().map_or(last, |(_, last)| last)))
    }

    /// The chunk that has the input `seq`.
    pub(super) fn chunk_of(&self, seq: Seq) -> Option<usize> {
        let position = self.summaries.partition_point(|summary| summary.after < seq).checked_sub(1)?;
        (seq <= self.summaries[position].last).then_some(position)
    }

    pub(super) fn marks(&self, position: usize) -> history::Result<Arc<Marks>> {
        match self.unsaved.get(&position) {
            Some(unsaved) => Ok(unsaved.chunk.marks.clone()),
            None => self.cached(position, Section::Marks, |loaded| &mut loaded.marks),
        }
    }

    pub(super) fn chunk(&self, position: usize) -> history::Result<Chunk> {
        if let Some(unsaved) = self.unsaved.get(&position) {
            return Ok(unsaved.chunk.clone());
        }
        let texts = self.cached(position, Section::Texts, |loaded| &mut loaded.texts)?;
        Ok(Chunk { marks: self.marks(position)?, texts })
    }

    pub(super) fn health(&self) -> history::Result<&HealthLog> {
        if let Some(all) = self.health.get() {
            return Ok(all);
        }
        let mut all = HealthLog::default();
        for (position, _) in self.summaries.iter().enumerate().filter(|(_, summary)| summary.has_health) {
            match self.unsaved.get(&position) {
                Some(unsaved) => all.extend(&unsaved.health),
                None => all.extend(&self.stored_health(position)?),
            }
        }
        Ok(self.health.get_or_init(|| all))
    }

    pub(super) fn edit(&mut self, position: usize) -> history::Result<&mut Unsaved> {
        if !self.unsaved.contains_key(&position) {
            let chunk = self.chunk(position)?;
            let health = self.stored_health(position)?;
            self.unsaved.insert(position, Unsaved { chunk, health, is_edited: true });
            self.loaded.get_mut().marks.pop(&position);
            self.loaded.get_mut().texts.pop(&position);
        }
        let unsaved = self.unsaved.get_mut(&position).expect("it was just put there");
        unsaved.is_edited = true;
        if let Some((_, fruitless)) = &mut self.loaded.get_mut().last_search {
            fruitless.remove(&position);
        }
        Ok(unsaved)
    }

    /// Brings the summaries up to date, and saves every chunk that is complete.
    pub(super) fn save(&mut self) {
        self.save_before(self.summaries.len() - usize::from(self.is_growing));
        for (&position, unsaved) in &mut self.unsaved {
            if std::mem::take(&mut unsaved.is_edited) {
                self.summaries[position].update(&unsaved.chunk.marks);
            }
        }
    }

    /// Saves the oldest first. So the earlier files hold every record up to the end of the last one.
    pub(super) fn save_before(&mut self, end: usize) {
        while let Some(entry) = self.unsaved.first_entry().filter(|entry| *entry.key() < end) {
            let (position, Unsaved { chunk, health, .. }) = entry.remove_entry();
            let summary = &mut self.summaries[position];
            summary.update(&chunk.marks);
            let facets = Facets::of(&chunk.texts);
            self.facets.add(&facets);
            let heading =
                Heading { summary: summary.clone(), newest: self.newest, lanes: self.lanes.clone(), facets };
            // A readiness is tagged in a way that only a self-describing format can read.
            let health = serde_json::to_vec(&health).expect("its keys are texts");
            self.files
                .write(summary.after, [encode(&heading), encode(&chunk.marks), encode(&chunk.texts), health]);
        }
    }

    /// Frees all that can be read again.
    pub(super) fn unload(&mut self) {
        self.loaded.get_mut().marks.clear();
        self.loaded.get_mut().texts.clear();
        self.health.take();
    }

    fn cached<T: DeserializeOwned>(
        &self,
        position: usize,
        section: Section,
        cache: fn(&mut Loaded) -> &mut LruCache<usize, Arc<T>>,
    ) -> history::Result<Arc<T>> {
        if let Some(value) = cache(&mut self.loaded.lock()).get(&position) {
            return Ok(value.clone());
        }
        let value = Arc::new(self.load(position, section, |bytes| decode(bytes))?);
        cache(&mut self.loaded.lock()).put(position, Arc::clone(&value));
        Ok(value)
    }

    fn stored_health(&self, position: usize) -> history::Result<HealthLog> {
        self.load(position, Section::Health, |json| Ok(serde_json::from_slice(json)?))
    }

    fn load<T>(
        &self,
        position: usize,
        section: Section,
        parse: fn(&[u8]) -> anyhow::Result<T>,
    ) -> history::Result<T> {
        let after = self.summaries[position].after;
        let loaded = self.files.read(after, section).map_err(Into::into).and_then(|bytes| parse(&bytes));
        loaded.map_err(|cause| {
            self.loaded.lock().damaged.insert(after);
            let what = format!("the timeline's index after seq {after}");
            history::Error::Unreadable { what, cause: format!("{cause}; it is made anew at the next look") }
        })
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).expect("a Vec takes any write")
}

pub(super) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> anyhow::Result<T> {
    Ok(bincode::serde::borrow_decode_from_slice(bytes, bincode::config::standard())?.0)
}
