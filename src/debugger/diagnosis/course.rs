//! When a problem was raised, and how it has changed since.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reckon_actors::decider::{Dependency, ProblemStatus};
use reckon_actors::history::{self, History};
use reckon_actors::model::{Entry, Fact, Seq};
use serde::{Deserialize, Serialize};

/// The moment at which a problem was raised.
#[derive(Serialize, Deserialize)]
pub struct Since {
    /// The input that gave rise to it.
    pub seq: Seq,
    /// The time of that input.
    pub time: Timestamp,
}

pub(super) struct Course {
    pub since: Since,
    /// What it depended on then.
    pub first_dependencies: Vec<Dependency>,
    /// The inputs that changed it later.
    pub revisions: Vec<Seq>,
}

/// That of each problem, by the seq of its present version. They are read in the journal's order, so that a
/// block of it is unpacked once for all the problems in it.
pub(super) fn of_all(
    history: &History,
    versions: impl Iterator<Item = Seq>,
) -> history::Result<BTreeMap<Seq, Course>> {
    let mut unread = BTreeMap::from_iter(versions.map(|version| (version, (version, Vec::new()))));
    let mut inputs = BTreeMap::new();
    let mut courses = BTreeMap::new();
    while let Some((seq, (present, mut revisions))) = unread.pop_last() {
        let Some(Entry { header, record }) = history.entry(seq)? else { continue };
        let seq = header.cause();
        if let Fact::Put { previous: Some(previous), .. } = record.fact {
            revisions.push(seq);
            unread.insert(previous, (present, revisions));
            continue;
        }
        // A decider may be behind, as during an import, and then its output is dated later.
        let time = match inputs.get(&seq) {
            Some(&time) => time,
            None => history.entry(seq)?.map_or(header.time, |input| input.header.time),
        };
        inputs.insert(seq, time);
        let first = record.fact.object().and_then(|object| ProblemStatus::of(object).ok());
        let first_dependencies = first.map(|status| status.depends_on).unwrap_or_default();
        courses.insert(present, Course { since: Since { seq, time }, first_dependencies, revisions });
    }
    Ok(courses)
}
