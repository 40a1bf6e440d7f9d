//! How each workload fared over time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use itertools::{Either, Itertools};
use reckon_actors::decider::{Decider, Problem};
use reckon_actors::deciders::workloads::{HealthChanged, Outline, Readiness, Workloads};
use reckon_actors::history::{self, History};
use reckon_actors::model::kinds::PROBLEM;
use reckon_actors::model::{Fact, Key, Objects, Seq};
use serde::{Deserialize, Serialize};

/// How an object is. With neither field it is absent, or is no workload and has no problem.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    pub readiness: Option<Readiness>,
    /// The rule of its latest problem, while it has one.
    pub problem: Option<String>,
}

/// The workloads, and whatever else the `workloads` decider has found fault with.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct HealthLog {
    tracks: BTreeMap<Key, Track>,
    /// How they were where a trimmed history begins. That takes a snapshot, so it is read when first needed.
    #[serde(skip)]
    start: OnceLock<BTreeMap<Key, Start>>,
}

/// What one record tells of one object.
pub(super) struct Update(Key, Track);

#[derive(Default, Serialize, Deserialize)]
struct Track {
    /// Two lists, since a decision may be recorded after later inputs.
    readiness: Vec<Turn<Option<Readiness>>>,
    problems: Vec<Turn<Option<String>>>,
    uses: BTreeSet<Key>,
}

#[derive(Default)]
struct Start {
    health: Health,
    uses: Vec<Key>,
}

/// A value that holds from an input on, and the record that brought it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Turn<T> {
    pub input: Seq,
    /// That of the input, in microseconds since the epoch.
    pub time: i64,
    pub seq: Seq,
    pub value: T,
}

/// One object's health over all of the history.
pub(super) struct Course<'a> {
    pub key: &'a Key,
    start: Option<&'a Start>,
    track: Option<&'a Track>,
}

impl<T> Turn<T> {
    fn with<U>(&self, value: U) -> Turn<U> {
        Turn { input: self.input, time: self.time, seq: self.seq, value }
    }
}

impl Update {
    pub fn of_write(input: Seq, time: i64, seq: Seq, fact: &Fact) -> Option<Self> {
        let key = fact.key().filter(|key| Outline::KINDS.contains(&key.kind()))?;
        let outline = match fact.object() {
            Some(object) => Some(Outline::of(key, object)?),
            None => None,
        };
        let readiness = vec![Turn { input, time, seq, value: outline.as_ref().map(|it| it.readiness) }];
        let uses = outline.into_iter().flat_map(|outline| outline.uses).collect();
        Some(Self(key.clone(), Track { readiness, uses, problems: Vec::new() }))
    }

    pub fn of_decision(input: Seq, time: i64, seq: Seq, decision: HealthChanged) -> Self {
        let (object, value) = match decision {
            HealthChanged::Broke { object, rule, .. } => (object, Some(rule)),
            HealthChanged::Recovered { object, .. } => (object, None),
        };
        Self(object, Track { problems: vec![Turn { input, time, seq, value }], ..Track::default() })
    }
}

impl HealthLog {
    pub fn add(&mut self, Update(key, later): &Update) {
        self.extend_track(key, later);
    }

    pub fn extend(&mut self, later: &Self) {
        later.tracks.iter().for_each(|(key, track)| self.extend_track(key, track));
    }

    fn extend_track(&mut self, key: &Key, later: &Track) {
        let track = self.tracks.entry(key.clone()).or_default();
        let known = track.readiness.last().map(|turn| turn.value);
        track.readiness.extend(later.readiness.iter().skip_while(|turn| Some(turn.value) == known).cloned());
        track.problems.extend_from_slice(&later.problems);
        track.uses.extend(later.uses.iter().cloned());
    }

    /// In the order of their keys. The history begins after `base`.
    pub fn courses(&self, history: &History, base: Seq) -> history::Result<Vec<Course<'_>>> {
        let start = match self.start.get() {
            Some(start) => start,
            None => {
                let ledger = history.state_at(base)?;
                self.start.get_or_init(|| Start::all_among(ledger.objects()))
            }
        };
        let keys = start.keys().merge(self.tracks.keys()).dedup();
        Ok(keys.map(|key| Course { key, start: start.get(key), track: self.tracks.get(key) }).collect())
    }
}

impl Start {
    fn all_among(objects: &Objects) -> BTreeMap<Key, Self> {
        let mut all = BTreeMap::<Key, Self>::new();
        for (key, object) in Outline::KINDS.iter().flat_map(|&kind| objects.of_kind(kind)) {
            if let Some(Outline { readiness, uses }) = Outline::of(key, object) {
                let health = Health { readiness: Some(readiness), problem: None };
                all.insert(key.clone(), Self { health, uses });
            }
        }
        for (_, published) in objects.within(PROBLEM.names_from("", Workloads::NAME)) {
            if let Ok(Problem { object, rule, .. }) = Problem::of(published) {
                all.entry(object).or_default().health.problem = Some(rule);
            }
        }
        all
    }
}

impl<'a> Course<'a> {
    pub fn first(&self) -> Health {
        self.start.map(|start| start.health.clone()).unwrap_or_default()
    }

    /// Each change from [`Self::first`] on, oldest first.
    pub fn turns(&self) -> impl Iterator<Item = Turn<Health>> + use<'a> {
        let readiness = self.track.into_iter().flat_map(|track| &track.readiness);
        let problems = self.track.into_iter().flat_map(|track| &track.problems);
        let readiness = readiness.map(|turn| turn.with(Either::Left(turn.value)));
        let problems = problems.map(|turn| turn.with(Either::Right(&turn.value)));
        let mut health = self.first();
        readiness.merge_by(problems, |a, b| a.input <= b.input).map(move |turn| {
            match turn.value {
                Either::Left(readiness) => health.readiness = readiness,
                Either::Right(problem) => health.problem.clone_from(problem),
            }
            turn.with(health.clone())
        })
    }

    /// What any of its versions has named.
    pub fn uses(&self) -> impl Iterator<Item = &'a Key> + use<'a> {
        let at_first = self.start.into_iter().flat_map(|start| &start.uses);
        at_first.chain(self.track.into_iter().flat_map(|track| &track.uses))
    }
}

impl Health {
    /// Greater for what is worse.
    pub(super) fn severity(&self) -> (bool, i64) {
        let missing = match self.readiness {
            Some(Readiness::Pods { ready, desired }) => (desired - ready).max(0),
            _ => 0,
        };
        (self.problem.is_some(), missing)
    }
}
