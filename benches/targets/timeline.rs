//! The timeline of `reckon ui` over a long history on disk.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use reckon::debugger::timeline::{Index, Search, View};
use reckon::storage::data_dir::DataDir;
use reckon_actors::DECIDERS;
use reckon_actors::history::{History, encode};
use reckon_actors::model::kinds::CONFIG_MAP;
use reckon_actors::model::{Draft, Source};
use reckon_actors::store::{Ledger, Proposal, Write};
use reckon_journal::{Disk, Journal};
use serde_json::json;
use walkdir::WalkDir;

use crate::{Row, program, quantile};

const RECORDS_PER_OBJECT: usize = 10;
const SEARCH: &str = "team-77 settings-10077";
const RECORDS_PER_COMMIT: usize = 5000;

pub fn rows(scale: usize) -> Vec<Row> {
    let records = 1_000_000 * scale;
    let folder = program::scratch();
    let dir = DataDir::new(folder.path());
    record(&Disk::open(dir.journal()).unwrap(), records);

    let row = |work: &str, measured, target| Row {
        work: format!("Timeline of {records} records of 1 KiB: {work}"),
        measured,
        unit: "ms",
        target,
    };
    let history = || History::new(Arc::new(Disk::read_only(dir.journal()).unwrap()), DECIDERS);
    let building = milliseconds(|| Index::stored_in(dir.timeline()).catch_up(&history()).unwrap());
    let history = history();
    // As the page asks, on a wide screen.
    let look = |index: &mut Index, text: &str| {
        let search = Search { text: text.into(), ..Search::default() };
        let view = View { search, bars: 300, fold: true, ..View::default() };
        milliseconds(|| {
            index.catch_up(&history).unwrap();
            index.classify(&history).unwrap();
            assert!(!index.survey(&view, None).unwrap().rows.is_empty());
        })
    };
    let median = |look: &mut dyn FnMut() -> f64| quantile((0..5).map(|_| look()).collect(), 0.5);
    let first = median(&mut || look(&mut Index::stored_in(dir.timeline()), ""));
    let mut index = Index::stored_in(dir.timeline());
    vec![
        row("making the index from the journal", building, None),
        Row {
            unit: "of the journal",
            ..row("its size", bytes_in(&dir.timeline()) / bytes_in(&dir.journal()), None)
        },
        row("the first view after a start", first, Some(500.0)),
        row("a later view", median(&mut || look(&mut index, "")), None),
        row("a search of all of it", look(&mut index, SEARCH), None),
        row("that search again", median(&mut || look(&mut index, SEARCH)), None),
    ]
}

fn bytes_in(folder: &Path) -> f64 {
    WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().metadata().unwrap().len() as f64).sum()
}

/// One write a transaction, spread over a week.
fn record(journal: &dyn Journal, records: usize) {
    let start = Timestamp::now();
    let interval = SignedDuration::from_hours(7 * 24) / records as i32;
    let mut ledger = Ledger::default();
    for commit in &(0..records).chunks(RECORDS_PER_COMMIT) {
        let transactions = commit.map(|number| {
            let object = number % (records / RECORDS_PER_OBJECT);
            let namespace = format!("team-{}", object % 100);
            let name = format!("settings-{object}");
            let manifest = json!({
                "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name, "namespace": namespace },
                "data": { "revision": format!("{number:010}").repeat(80) },
            });
            let source = Source::Api { user: format!("user-{}", number % 20), client: "kubectl".into() };
            let write = Write::put(CONFIG_MAP.key(&namespace, &name), Draft::new(manifest));
            let proposal =
                Proposal { time: start + interval * number as i32, ..Proposal::now(source, vec![write]) };
            ledger.propose(proposal).unwrap().unwrap()
        });
        journal.append(&transactions.collect_vec().iter().flat_map(encode).collect_vec()).unwrap();
    }
    journal.close().unwrap();
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}
