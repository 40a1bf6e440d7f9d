use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{certificate, each, example, fleet, policy};
use crate::api_client::object;
use crate::support::Reckon;

#[test]
fn a_daemon_a_stopped_directory_and_an_export_give_the_same_answers() {
    let reckon = fleet();
    let daemon = reckon.serve(&[]);
    let before = reckon.import(policy(4))["seq"].to_string();
    reckon.run(&["import", &example("change")]).ok();
    let questions: [&[&str]; 8] = [
        &["why", "cluster/prod-us"],
        &["why", "gateway/edge", "--at", &before],
        &["log", "-p"],
        &["log", "--by-cause"],
        &["diff", &before],
        &["blame", "httproute/storefront"],
        &["problems"],
        &["replay", "--without", &before],
    ];
    let ask = |data: &str| questions.map(|question| reckon.json(&[question, &["--data", data]].concat()));
    let live = ask("data");
    reckon.run(&["export", "incident"]).ok();
    assert!(daemon.stop().success());
    assert_eq!(ask("data"), live);
    assert_eq!(ask("incident"), live);
}

#[test]
fn log_filters() {
    let reckon = fleet();
    let scaled = reckon.import(policy(3))["seq"].clone();
    let renewed = reckon.import(certificate("new"))["seq"].clone();
    let since = (scaled.as_u64().unwrap() - 1).to_string();
    let seqs = |filter: &[&str]| {
        let log = reckon.json(&[&["log", "--since", &since], filter].concat());
        json!(each(&log["transactions"], "/seq"))
    };
    assert_eq!(seqs(&[]), json!([scaled, renewed]));
    assert_eq!(seqs(&["--actor", "shards"]), json!([scaled]));
    assert_eq!(seqs(&["--kind", "secrets"]), json!([renewed]));
    assert_eq!(seqs(&["-n", "infra"]), json!([renewed]));
    assert_eq!(seqs(&["gateway/edge"]), json!([renewed]));
    assert_eq!(seqs(&["cluster/staging"]), json!([scaled]));
    assert_eq!(seqs(&["--user", "admin", "--until", &scaled.to_string()]), json!([scaled]));
    assert_eq!(seqs(&["--user", "nobody"]), json!([]));
}

#[test]
fn follow_prints_each_later_transaction_once() {
    let reckon = fleet();
    let _daemon = reckon.serve(&[]);
    let mut follow = reckon.command(&["log", "--follow", "--kind", "shardpolicy", "-o", "json"]);
    let mut follow = follow.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(follow.stdout.take().unwrap()).lines();
    let mut seqs = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["seq"].take());
    seqs.next().unwrap();
    for replicas in 3..6 {
        reckon.import(certificate(&replicas.to_string()));
        assert_eq!(Some(reckon.import(policy(replicas))["seq"].take()), seqs.next());
    }
    follow.kill().unwrap();
    follow.wait().unwrap();
}

#[test]
fn a_moment_outside_history_is_told_what_is_kept() {
    let reckon = fleet();
    for when in ["99999", "2001-01-01T00:00:00Z"] {
        let error = reckon.run(&["why", "gateway/edge", "--at", when]).error();
        assert!(error.contains("outside the history that is kept, which runs from seq 0"), "{error}");
    }
}

#[test]
fn a_policy_that_targets_a_gateway_is_listed_as_not_modelled() {
    let reckon = fleet();
    let policy = |name: &str, target: &str, size: &str| {
        json!({ "apiVersion": "gateway.nginx.org/v1alpha1", "kind": "ClientSettingsPolicy",
                "metadata": { "name": name, "namespace": "infra" },
                "spec": { "body": { "maxSize": size },
                          "targetRef": { "group": "gateway.networking.k8s.io", "kind": "Gateway", "name": target } } })
    };
    for size in ["1m", "2m", "3m"] {
        reckon.import(format!("{}\n{}", policy("limits", "edge", size), policy("stray", "absent", size)));
    }
    let unmodelled = &reckon.json(&["log", "--by-cause"])["unmodelled"];
    assert_eq!(each(unmodelled, "/object"), ["gateway.nginx.org/ClientSettingsPolicy/infra/limits"; 2]);
    assert_eq!(unmodelled[0]["fields"], json!(["spec.body.maxSize"]));
    assert_eq!(unmodelled[0]["transactions"], 2);
    assert!(reckon.text(&["why", "gateway/edge"]).contains("Not modelled, may reload"));
}

#[test]
fn a_paused_decider_holds_up_no_write_and_catches_up() {
    let reckon = fleet();
    let _daemon = reckon.serve(&[]);
    reckon.run(&["admin", "pause", "shards"]).ok();
    let outcome = reckon.import(policy(3));
    assert_eq!(outcome["decisions"], json!([]));
    assert!(outcome["warnings"][0].as_str().unwrap().contains("`shards` is paused"));
    assert!(reckon.run(&["shards", "show"]).error().contains("reckon admin resume shards"));

    reckon.run(&["admin", "resume", "shards"]).ok();
    let why = reckon.json(&["why", "cluster/staging"]);
    assert_eq!(why["answers"][0]["decision"]["cause"], outcome["seq"]);
    reckon.assert_replays();
}

#[test]
fn problems_and_why_both_put_a_cause_before_what_it_causes() {
    let olm = |kind, name, fields| object("operators.coreos.com/v1alpha1", kind, name, fields);
    let failed =
        json!({ "type": "ResolutionFailed", "status": "True", "reason": "ConstraintsNotSatisfiable" });
    let spec = json!({ "name": "queue", "source": "main", "sourceNamespace": "default" });
    let reckon = Reckon::new();
    reckon.import(olm(
        "Subscription",
        "queue",
        json!({ "spec": spec, "status": { "conditions": [failed] } }),
    ));
    reckon.import(olm("ClusterServiceVersion", "queue.v1", json!({ "status": { "phase": "Pending" } })));

    for command in [&["problems"][..], &["why", "subscription/queue"]] {
        let answer = reckon.json(command);
        assert_eq!(
            each(&answer["problems"], "/rule")[..2],
            ["resolution-failed", "csv-pending"],
            "{command:?}"
        );
    }
}
