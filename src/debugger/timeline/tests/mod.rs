mod files;

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use rand::prelude::*;
use reckon_actors::DECIDERS;
use reckon_actors::decider::Sandbox;
use reckon_actors::deciders::shards::Shards;
use reckon_actors::deciders::workloads::Readiness;
use reckon_actors::history::{History, Snapshot, encode};
use reckon_actors::machine::Machine;
use reckon_actors::model::{Fact, Gap, Key, Seq, Source, Transaction};
use reckon_actors::store::{Proposal, Write};
use reckon_journal::{Journal, Memory};
use serde_json::{Value, json};

use super::{BandView, Bands, Changes, Expansion, Index, Search, Survey, View, Window};

/// A journal that the real deciders answer into, with one index that follows it.
struct Recording {
    machine: Machine,
    journal: Arc<Memory>,
    index: Index,
}

impl Recording {
    fn new() -> Self {
        let machine = Machine::restore(&Snapshot::default(), DECIDERS);
        Self { machine, journal: Arc::default(), index: Index::default() }
    }

    fn write(&mut self, second: i64, user: &str, writes: Vec<Write>) -> Vec<Transaction> {
        let source = Source::Api { user: user.into(), client: "kubectl".into() };
        let proposal = Proposal { time: at(second), ..Proposal::now(source, writes) };
        let transactions = self.machine.propose(proposal).unwrap();
        self.journal.append(&transactions.iter().flat_map(encode).collect_vec()).unwrap();
        transactions
    }

    fn survey(&mut self, view: View) -> anyhow::Result<Survey> {
        self.catch_up();
        self.index.survey(&view, None)
    }

    fn bands(&mut self, from: i64, until: i64, bars: usize) -> Bands {
        let history = self.catch_up();
        let view =
            BandView { namespace: None, from: at(from), until: at(until), bars, fold: true, seen: None };
        self.index.bands(&history, &view, Seq::MAX).unwrap()
    }

    fn catch_up(&mut self) -> History {
        let history = History::new(self.journal.clone(), DECIDERS);
        self.index.catch_up(&history).unwrap();
        self.index.classify(&history).unwrap();
        history
    }

    fn lines(&mut self, view: View) -> Vec<String> {
        let groups = self.survey(view).unwrap().rows.into_iter().flat_map(|row| row.groups);
        groups.flat_map(|group| group.lines).map(|line| line.text).collect()
    }

    fn found(&mut self, search: Search) -> Vec<String> {
        self.lines(View { search, ..View::default() })
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn put(manifest: Value) -> Write {
    Sandbox::<Shards>::put(&manifest)
}

fn config_map(name: &str, value: usize) -> Write {
    put(json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name, "namespace": "shop" },
        "data": { "value": value.to_string() },
    }))
}

/// It is to have four pods, which read the ConfigMap `settings`.
fn deployment(ready: i64) -> Write {
    let container =
        json!({ "name": "web", "image": "web", "envFrom": [{ "configMapRef": { "name": "settings" } }] });
    put(json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web", "namespace": "shop" },
        "spec": { "replicas": 4, "template": { "spec": { "containers": [container] } } },
        "status": { "observedGeneration": 1, "replicas": 4, "readyReplicas": ready },
    }))
}

fn cluster(name: &str) -> Write {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let labels = json!({ "argocd.argoproj.io/secret-type": "cluster" });
    put(json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": { "name": name, "namespace": "argocd", "labels": labels },
        "data": { "server": BASE64_STANDARD.encode("https://far.example") },
    }))
}

#[test]
fn bars_and_rows_agree_with_the_journal_in_any_window_as_it_grows() {
    let mut recording = Recording::new();
    recording.index.chunk_records = 16;
    let mut rng = StdRng::seed_from_u64(11);
    let mut second = 0;
    let mut inputs = Vec::new();
    for round in 0..200 {
        second += rng.random_range(0..4);
        let writes = (0..rng.random_range(1..8)).map(|number| config_map(&format!("c{number}"), round));
        let input = recording.write(second, "ada", writes.collect()).remove(0);
        inputs.push((second, input.header.last, input.records.len()));

        let from = rng.random_range(-2..=second);
        let until = rng.random_range(from..second + 3);
        let bars = rng.random_range(1..40);
        let window = Window::Between(at(from), at(until));
        let survey = recording.survey(View { window, bars, rows: 5, ..View::default() }).unwrap();

        let inside = inputs.iter().filter(|(second, ..)| (from..=until).contains(second)).collect_vec();
        let part = |second: i64| (second - from) * 1_000_000 * bars as i64 / ((until - from) * 1_000_000 + 1);
        let parts = inside.chunk_by(|a, b| part(a.0) == part(b.0));
        let expected =
            parts.map(|all| (part(all[0].0) as usize, all.len(), all.iter().map(|it| it.2).sum::<usize>()));
        let counted = survey.lanes[0].bars.iter().map(|bar| (bar.at, bar.transactions, bar.records));
        assert_eq!(counted.collect_vec(), expected.collect_vec());

        let listed =
            survey.rows.iter().map(|row| (row.seq, row.groups[0].lines.len() + row.groups[0].omitted));
        assert_eq!(listed.collect_vec(), inside.iter().rev().take(5).map(|it| (it.1, it.2)).collect_vec());
        assert_eq!(survey.more, inside.len() > 5);
    }
}

#[test]
fn a_search_finds_objects_decisions_and_senders_and_a_filter_keeps_what_was_caused() {
    const SECRET: &str = "Secret/argocd/prod";
    const JOINS: &str = "https://far.example joins shard 0";
    const SETTINGS: &str = "ConfigMap/shop/settings";
    let mut recording = Recording::new();
    recording.write(0, "ada", vec![cluster("prod")]);
    recording.write(1, "Bo", vec![config_map("settings", 1)]);
    let text = |text: &str| Search { text: text.into(), ..Search::default() };

    assert_eq!(recording.found(text(" ")), [SETTINGS, SECRET, JOINS]);
    assert_eq!(recording.found(text("secret/ARGOCD")), [SECRET]);
    assert_eq!(recording.found(text("ada joins")), [JOINS]);
    assert_eq!(recording.found(text("bo,")), [SETTINGS]);
    assert_eq!(recording.found(text(".*")), [""; 0]);
    assert_eq!(recording.found(Search { kind: Some("Secret".into()), ..text("") }), [SECRET, JOINS]);
    assert_eq!(recording.found(Search { namespace: Some("shop".into()), ..text("") }), [SETTINGS]);
    assert_eq!(recording.found(Search { user: Some("ada".into()), ..text("settings") }), [""; 0]);
    assert_eq!(recording.lines(View { hidden: vec!["inputs".into()], ..View::default() }), [JOINS]);

    let facets = recording.survey(View::default()).unwrap().facets;
    assert_eq!([facets.kinds, facets.users], [["ConfigMap", "Secret"], ["Bo", "ada"]]);
}

#[test]
fn a_search_that_found_nothing_finds_what_is_written_later() {
    let mut recording = Recording::new();
    let search = || Search { text: "later".into(), ..Search::default() };
    recording.write(0, "ada", vec![config_map("first", 1)]);
    assert_eq!(recording.found(search()), [""; 0]);
    recording.write(1, "ada", vec![config_map("later", 1)]);
    assert_eq!(recording.found(search()), ["ConfigMap/shop/later"]);
}

#[test]
fn a_filter_keeps_only_the_decisions_that_its_own_writes_caused() {
    let mut recording = Recording::new();
    recording.write(0, "ada", vec![cluster("prod"), config_map("web", 1), config_map("web-2", 1)]);
    let history_of = |key| Search { object: Key::parse(key), ..Search::default() };
    assert_eq!(recording.found(history_of("/ConfigMap/shop/web")), ["ConfigMap/shop/web"]);
    assert_eq!(
        recording.found(history_of("/Secret/argocd/prod")),
        ["Secret/argocd/prod", "https://far.example joins shard 0"]
    );
}

#[test]
fn a_row_can_be_found_turned_to_and_listed_in_full() {
    let mut recording = Recording::new();
    let maps = (0..10).map(|number| config_map(&format!("c{number}"), 0)).collect();
    let large = recording.write(0, "ada", maps).remove(0);
    (1..=5)
        .for_each(|second| drop(recording.write(second, "ada", vec![config_map("later", second as usize)])));

    let view = View { chosen: Some(large.records[7].seq), rows: 2, ..View::default() };
    let survey = recording.survey(view.clone()).unwrap();
    assert_eq!((survey.position, survey.transactions, survey.more), (Some(5), 6, true));
    let turned = View { skip: 5, ..view };
    assert_eq!(recording.lines(turned.clone()), [0, 1, 2, 3, 7].map(|it| format!("ConfigMap/shop/c{it}")));
    let expanded = vec![Expansion { seq: large.header.last, lane: "inputs".into(), lines: 20 }];
    assert_eq!(recording.lines(View { expanded, ..turned }).len(), 10);

    let paused = recording.survey(View { seen: Some(large.header.last), ..View::default() }).unwrap();
    assert_eq!((paused.transactions, paused.newer), (1, 5));
}

#[test]
fn churn_is_counted_and_left_out_unless_it_is_chosen() {
    let mut recording = Recording::new();
    recording.write(0, "ada", vec![config_map("settings", 1), deployment(3)]);
    let status = recording.write(1, "ada", vec![deployment(4)]).remove(0).header.last;
    recording.write(2, "system:kube-controller-manager", vec![config_map("made", 1)]);

    let view = View { fold: true, ..View::default() };
    let survey = recording.survey(view.clone()).unwrap();
    assert_eq!((survey.transactions, survey.folded, survey.unclassified), (1, 2, 0));
    assert_eq!(recording.survey(View { chosen: Some(status), ..view }).unwrap().position, Some(0));
    assert_eq!(recording.survey(View::default()).unwrap().transactions, 3);
}

#[test]
fn a_band_keeps_the_worst_and_the_last_state_of_each_part_of_its_time() {
    let mut recording = Recording::new();
    let mut rng = StdRng::seed_from_u64(3);
    recording.write(0, "ada", vec![config_map("settings", 0), deployment(4)]);
    let mut ready = vec![4];
    for second in 1..200 {
        ready.push(rng.random_range(1..=4));
        let edits = [config_map("settings", second), config_map("unused", second)];
        let edits = edits.into_iter().filter(|_| second == 105);
        recording.write(second as i64, "ada", edits.chain([deployment(ready[second])]).collect());
    }

    // Ten seconds are a part.
    let Bands { bands, others, .. } = recording.bands(100, 200, 10);
    let [band] = &bands[..] else { panic!("{bands:?}") };
    assert!(band.spans.len() <= 21, "{:?}", band.spans);
    for part in (101..200).step_by(10) {
        let seconds = part..(part + 10).min(200);
        let begun = band.spans.partition_point(|span| span.from < at(part as i64));
        let ended = band.spans.partition_point(|span| span.from < at(seconds.end as i64));
        let drawn = band.spans[begun - 1..ended].iter().map(|span| match span.health.readiness {
            Some(Readiness::Pods { ready, .. }) => ready,
            other => panic!("{other:?}"),
        });
        assert_eq!(drawn.clone().min(), ready[part - 1..seconds.end].iter().copied().min());
        assert_eq!(drawn.clone().next_back(), Some(ready[seconds.end - 1]));
    }
    let marks = |all: &[Changes]| all.iter().map(|it| (it.at, it.line.text.clone())).collect_vec();
    assert_eq!(marks(&band.changes), [(0, "ConfigMap/shop/settings".into())]);
    assert_eq!(marks(&others), [(0, "ConfigMap/shop/unused".into())]);
}

#[test]
fn the_events_of_one_audit_log_share_their_sender() {
    let mut recording = Recording::new();
    for line in 1..=3 {
        let source = Source::Stream { user: None, file: format!("audit.log:{line}"), resource_version: None };
        let transactions = recording.machine.propose(Proposal::now(source, vec![config_map("a", line)]));
        recording.journal.append(&transactions.unwrap().iter().flat_map(encode).collect_vec()).unwrap();
    }
    assert_eq!(
        recording.survey(View::default()).unwrap().rows[2].sender,
        "an unknown user, seen in audit.log"
    );
    assert_eq!(recording.index.chunk(0).unwrap().texts.senders.len(), 1);
}

#[test]
fn a_gap_shows_in_each_window_that_it_touches() {
    let mut recording = Recording::new();
    let gap = Gap { from: at(10), until: at(20), kinds: Vec::new(), reason: "the watch broke".into() };
    recording.write(20, "mirror", vec![Write::Note(Fact::Gap(gap))]);
    for (from, until, gaps) in [(0, 9, 0), (0, 11, 1), (12, 13, 1), (21, 30, 0)] {
        let view = View { window: Window::Between(at(from), at(until)), ..View::default() };
        assert_eq!(recording.survey(view).unwrap().gaps.len(), gaps, "from {from} to {until}");
    }
}

#[test]
fn what_is_trimmed_leaves_the_timeline() {
    let mut recording = Recording::new();
    let old = recording.write(0, "ada", vec![config_map("old", 1)]).pop().unwrap().header.last;
    recording.write(1, "ada", vec![config_map("new", 1)]);
    assert_eq!(recording.found(Search::default()).len(), 2);

    recording.journal.write_snapshot(old, &mut |_| Ok(())).unwrap();
    recording.journal.trim(old).unwrap();
    assert_eq!(recording.found(Search::default()), ["ConfigMap/shop/new"]);
}

#[test]
fn a_view_past_the_limits_is_refused() {
    let mut recording = Recording::new();
    let search = |words| Search { text: "word ".repeat(words), ..Search::default() };
    let mut refusal = |view| recording.survey(view).err().map(|error| error.to_string()).unwrap_or_default();
    assert!(refusal(View { bars: 0, ..View::default() }).contains("from 1 to 2000 bars"));
    assert!(refusal(View { rows: 1001, ..View::default() }).contains("at most 1000"));
    assert!(refusal(View { search: search(16), ..View::default() }).contains("15 words"));
    assert!(
        refusal(View { window: Window::Between(at(1), at(0)), ..View::default() }).contains("ends before")
    );
    assert_eq!(refusal(View { search: search(15), ..View::default() }), "");
    assert_eq!(
        refusal(View { window: Window::Between(Timestamp::MIN, Timestamp::MAX), ..View::default() }),
        ""
    );
}
