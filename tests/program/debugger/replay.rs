use std::fs::File;
use std::sync::Arc;

use reckon_actors::DECIDERS;
use reckon_actors::history::{History, encode};
use reckon_actors::model::{Fact, Seq};
use reckon_journal::{Archive, ArchiveWriter};
use serde_json::{Value, json};

use super::{certificate, each, fleet, policy};
use crate::support::{Reckon, Run};

/// Exports history as a release with other rules would have recorded it: no cluster goes to shard 2.
fn export_falsified(reckon: &Reckon, name: &str) {
    reckon.run(&["export", "true"]).ok();
    let history = History::new(Arc::new(Archive::open(reckon.folder.path().join("true")).unwrap()), DECIDERS);
    let mut archive = ArchiveWriter::new(File::create(reckon.folder.path().join(name)).unwrap()).unwrap();
    for mut transaction in history.transactions(Seq::ZERO, Seq::MAX).unwrap().map(Result::unwrap) {
        for record in &mut transaction.records {
            if let Fact::Decision(decision) = &mut record.fact {
                let fields =
                    str::from_utf8(decision.fields.bytes()).unwrap().replace(r#""to":2"#, r#""to":7"#);
                decision.fields = serde_json::from_str(&fields).unwrap();
            }
        }
        archive.append(&encode(&transaction).collect::<Vec<_>>()).unwrap();
    }
    archive.finish().unwrap();
}

#[test]
fn a_divergence_shows_the_first_differing_decision_from_both_sides() {
    let reckon = fleet();
    let cause = reckon.import(policy(3))["seq"].as_u64().unwrap();
    reckon.import(policy(4));
    export_falsified(&reckon, "other");
    let replay = |flags: &[&str]| reckon.run(&[&["replay", "--data", "other"], flags].concat());

    let run = replay(&["-o", "json"]);
    let divergence = &serde_json::from_str::<Value>(&run.stdout).unwrap()["divergence"];
    assert_eq!((run.code, &divergence["actor"], &divergence["cause"]), (3, &"shards".into(), &cause.into()));
    let [mut recorded, mut recomputed] =
        ["recorded", "recomputed"].map(|side| divergence[side]["decision"]["fields"].clone());
    assert_eq!([recorded["to"].take(), recomputed["to"].take()], [7, 2]);
    assert_eq!(recorded, recomputed);
    assert!(replay(&[]).stdout.contains(concat!("recorded by ", env!("CARGO_PKG_VERSION"))));
    assert_eq!(replay(&["--actor", "gateways"]).code, 0);
    assert_eq!(replay(&["--until", &(cause - 1).to_string()]).code, 0);
}

#[test]
fn without_keeps_a_field_reverted_until_a_later_write_changes_it() {
    let reckon = fleet();
    let scaled = reckon.import(policy(3))["seq"].to_string();
    let mut labelled = policy(3);
    labelled["metadata"]["labels"] = json!({ "team": "platform" });
    reckon.import(labelled);
    let digest = reckon.digest();
    let without = || reckon.json(&["replay", "--without", &scaled]);

    let reverted = without();
    assert_eq!(
        each(&reverted["end"]["objects"], "/fields"),
        [&json!([{ "path": "spec.replicas", "before": 3, "after": 2 }])]
    );
    assert_eq!(reverted["decisions"]["ShardAssigned"]["avoided"], 3);
    assert_eq!(reckon.digest(), digest);

    reckon.import(policy(4));
    assert_eq!(without()["end"]["objects"], json!([]));
}

#[test]
fn with_pins_its_objects_and_counts_commands_that_no_longer_apply() {
    let reckon = fleet();
    reckon.import(policy(3));
    reckon.run(&["relations", "set", "-n", "shop", "inventory-database", "postgresql/1", "a=b"]).ok();
    let database = json!({ "apiVersion": "reckon.dev/v1", "kind": "CharmApplication",
        "metadata": { "name": "postgresql", "namespace": "shop" },
        "spec": { "replicas": 1, "endpoints": [{ "name": "database", "role": "provider", "interface": "postgresql_client" }] } });
    let pinned = reckon.json(&["replay", "--with", &reckon.manifests(format!("{}\n{database}", policy(1)))]);
    assert_eq!(pinned["skippedCommands"], 1);
    let shards = pinned["end"]["answers"].as_array().unwrap().iter().filter(|it| it["actor"] == "shards");
    let shards: Vec<_> = shards.map(|it| it["after"].as_str().unwrap()).collect();
    assert!(!shards.is_empty() && shards.iter().all(|it| it.ends_with("shard 0")), "{shards:?}");
}

#[test]
fn step_breaks_on_an_object_and_on_a_decision_beside_a_running_daemon() {
    let reckon = fleet();
    let _daemon = reckon.serve(&[]);
    let scaled = reckon.import(policy(3))["seq"].take();
    let renewed = reckon.import(certificate("new"))["seq"].take();
    let orders = "break decision moves\ncontinue\nprint shards\nclear\nb gateway/edge\nc\nnonsense\nc\n";
    let orders = File::open(reckon.folder.path().join(reckon.file("orders", orders))).unwrap();
    let printed = Run::of(reckon.command(&["replay", "--step"]).stdin(orders)).ok();

    let stops: Vec<_> =
        printed.lines().filter_map(|line| line.strip_prefix("seq ")?.split(' ').next()).collect();
    assert_eq!(stops, [scaled.to_string(), renewed.to_string()]);
    assert!(
        printed.contains("\"https://staging.example.com\"") && printed.contains("no divergence"),
        "{printed}"
    );
}
