//! An index in many small files answers as one in a single chunk does, whatever happens to the files.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use reckon_actors::decider::Output;
use reckon_actors::store::Ledger;
use reckon_journal::Log;
use uuid::Uuid;

use super::*;

/// A history whose deciders lag, so that decisions lie far behind their inputs.
struct Lagging {
    machine: Machine,
    ledger: Ledger,
    journal: Arc<Memory>,
    undecided: Vec<(&'static str, Seq, Output)>,
    second: i64,
    rng: StdRng,
}

impl Lagging {
    fn new(seed: u64) -> Self {
        Self {
            machine: Machine::restore(&Snapshot::default(), DECIDERS),
            ledger: Ledger::default(),
            journal: Arc::default(),
            undecided: Vec::new(),
            second: 0,
            rng: StdRng::seed_from_u64(seed),
        }
    }

    fn history(&self) -> History {
        History::new(self.journal.clone(), DECIDERS)
    }

    fn write(&mut self, inputs: usize) {
        for _ in 0..inputs {
            self.second += self.rng.random_range(0..3);
            let user = ["ada", "bo", "system:kube-controller-manager"].choose(&mut self.rng).unwrap();
            let source = Source::Api { user: user.to_string(), client: "kubectl".into() };
            let writes = (0..self.rng.random_range(1..4)).map(|_| self.any_write()).collect();
            let proposal = Proposal { time: at(self.second), ..Proposal::now(source, writes) };
            let Some(mut input) = self.ledger.propose(proposal).unwrap() else { continue };
            self.journal.append(&encode(&input).collect_vec()).unwrap();
            for (decider, output) in DECIDERS.iter().zip(self.machine.follow(&mut input)) {
                self.undecided.extend(output.map(|output| (decider.name, input.header.last, output)));
            }
            if self.rng.random_bool(0.1) {
                self.settle();
            }
        }
    }

    fn settle(&mut self) {
        for (actor, cause, output) in std::mem::take(&mut self.undecided) {
            let recorded = self.ledger.record_output(Uuid::new_v4(), actor, cause, output);
            self.journal.append(&recorded.iter().flat_map(encode).collect_vec()).unwrap();
        }
    }

    fn any_write(&mut self) -> Write {
        let number = self.rng.random_range(0..5);
        let server = BASE64_STANDARD.encode(format!("https://{}.example", self.second));
        match self.rng.random_range(0..6) {
            0 => deployment(number as i64),
            1 => config_map("settings", number),
            2 => Write::delete(Key::parse("/ConfigMap/shop/settings").unwrap()),
            3 => Write::Note(Fact::Gap(Gap {
                from: at(0),
                until: at(self.second),
                kinds: Vec::new(),
                reason: "x".into(),
            })),
            4 => config_map(&format!("c{}", self.second), number),
            _ => put(json!({
                "apiVersion": "v1", "kind": "Secret", "data": { "server": server },
                "metadata": { "name": "far", "namespace": "argocd", "labels": { "argocd.argoproj.io/secret-type": "cluster" } },
            })),
        }
    }

    fn trim(&mut self) {
        self.settle();
        let snapshot = Snapshot { ledger: self.ledger.clone(), memories: Vec::new() };
        self.journal.write_snapshot(self.ledger.head(), &mut |file| snapshot.write(file)).unwrap();
        self.write(40);
        self.journal.trim(snapshot.ledger.head()).unwrap();
    }

    fn any_view(&mut self) -> View {
        let rng = &mut self.rng;
        let from = rng.random_range(-1..=self.second);
        let some_seq = |rng: &mut StdRng| Seq(rng.random_range(0..=self.ledger.head().0));
        let text = ["", "", "", "ada", "joins"].choose(rng).unwrap().to_string();
        View {
            window: *[Window::All, Window::Between(at(from), at(from + 30))].choose(rng).unwrap(),
            search: Search { text, kind: rng.random_bool(0.1).then(|| "Secret".into()), ..Search::default() },
            hidden: ["inputs", "shards"]
                .into_iter()
                .filter(|_| rng.random_bool(0.3))
                .map(Into::into)
                .collect(),
            bars: *[1, 3, 50].choose(rng).unwrap(),
            rows: rng.random_range(0..20),
            skip: rng.random_range(0..30),
            chosen: rng.random_bool(0.5).then(|| some_seq(rng)),
            seen: rng.random_bool(0.3).then(|| some_seq(rng)),
            fold: rng.random(),
            ..View::default()
        }
    }

    fn assert_agrees(&mut self, index: &mut Index) {
        let history = self.history();
        let mut whole = Index::default();
        for index in [&mut whole, index] {
            index.catch_up(&history).unwrap();
            index.classify(&history).unwrap();
        }
        for _ in 0..8 {
            let view = self.any_view();
            let View { bars, fold, seen, .. } = view;
            let band_view =
                BandView { namespace: None, from: at(0), until: at(self.second), bars, fold, seen };
            let [found, expected] = [&*index, &whole].map(|index| {
                let bands = index.bands(&history, &band_view, view.chosen.unwrap_or(Seq::MAX)).unwrap();
                json!([index.survey(&view, None).unwrap(), bands, index.has_workloads()])
            });
            assert_eq!(found, expected, "{view:?}");
        }
    }
}

fn in_small_files(mut index: Index) -> Index {
    index.chunk_records = 12;
    index
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).sorted().collect()
}

#[test]
fn restarts_lost_files_and_trims_change_no_answer() {
    for seed in 0..3 {
        let folder = tempfile::tempdir().unwrap();
        let open = || in_small_files(Index::stored_in(folder.path().into()));
        let mut recording = Lagging::new(seed);
        let mut index = open();
        for round in 0..12 {
            recording.write(10);
            match round % 6 {
                1 | 3 => index = open(),
                2 => {
                    for file in files_in(folder.path()).choose_multiple(&mut recording.rng, 3) {
                        fs::write(file, "torn").unwrap();
                    }
                    index = open();
                }
                5 => recording.trim(),
                _ => {}
            }
            recording.assert_agrees(&mut index);
        }
        assert_eq!(files_in(folder.path()).len(), index.summaries.len() - usize::from(index.is_growing));
    }
}

#[test]
fn a_stored_index_reads_only_the_records_after_its_last_file() {
    let folder = tempfile::tempdir().unwrap();
    let mut recording = Lagging::new(1);
    recording.write(60);
    let mut index = in_small_files(Index::stored_in(folder.path().into()));
    index.catch_up(&recording.history()).unwrap();
    let expected = json!(index.survey(&View::default(), None).unwrap());

    // The same journal, but only its end can be decoded.
    let stored_until = index.summaries[index.summaries.len() - 2].last;
    let records = recording.journal.read(reckon_journal::Query::oldest_first(Seq::ZERO..=Seq::MAX));
    let mut records = records.map(Result::unwrap).collect_vec();
    records.iter_mut().filter(|it| it.seq < stored_until).for_each(|record| record.payload.clear());
    let journal = Memory::default();
    journal.append(&records).unwrap();
    let mut index = Index::read_from(folder.path().into());
    index.catch_up(&History::new(Arc::new(journal), DECIDERS)).unwrap();
    assert_eq!(json!(index.survey(&View::default(), None).unwrap()), expected);
}

#[test]
fn the_files_of_another_history_are_not_believed_and_a_reader_leaves_them() {
    let folder = tempfile::tempdir().unwrap();
    let [mut one, mut other] = [1, 2].map(Lagging::new);
    one.write(30);
    other.write(60);
    one.assert_agrees(&mut in_small_files(Index::stored_in(folder.path().into())));
    let before = files_in(folder.path());
    other.assert_agrees(&mut in_small_files(Index::read_from(folder.path().into())));
    assert_eq!(files_in(folder.path()), before);
    other.assert_agrees(&mut in_small_files(Index::stored_in(folder.path().into())));
}

#[test]
fn a_file_that_is_lost_under_an_open_index_fails_one_look() {
    let folder = tempfile::tempdir().unwrap();
    let mut recording = Lagging::new(1);
    recording.write(30);
    let mut index = in_small_files(Index::stored_in(folder.path().into()));
    index.catch_up(&recording.history()).unwrap();
    index.unload();
    fs::remove_dir_all(folder.path()).unwrap();
    let error = index.survey(&View::default(), None).unwrap_err().to_string();
    assert!(error.contains("made anew at the next look"), "{error}");
    recording.assert_agrees(&mut index);
}
