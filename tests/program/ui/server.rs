//! The calls behind the page, and who may make them.

use std::fs;

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Ui, assert_no_password, early_cluster, http, sharded_fleet};
use crate::api_client::{Api, CONFIG_MAPS, config_map};
use crate::support::{Reckon, eventually, project};

/// The seq of the newest line that a search finds.
fn seq_of(ui: &Ui, text: &str) -> Value {
    ui.call("timeline", json!({ "text": text }))["rows"][0]["groups"][0]["lines"][0]["seq"].take()
}

#[test]
fn a_decision_and_its_cause_read_as_on_the_command_line_from_a_directory_and_from_its_export() {
    let reckon = sharded_fleet();
    let outcome = reckon.import(early_cluster("canary"));
    let why = reckon.json(&["why", "cluster/prod-eu"]);
    reckon.run(&["export", "history.reckon"]).ok();

    for data in ["data", "history.reckon"] {
        let ui = Ui::start(&reckon, &["--data", data]);
        let moved = ui.call("record", json!({ "seq": seq_of(&ui, "prod-eu moves"), "limit": 10 }));
        assert_eq!(moved["decision"], why["answers"][0]["decision"]);
        assert_eq!(moved["event"]["changes"][0]["object"], "/Secret/argocd/canary");
        assert!(moved["event"].to_string().contains("data.password"));
        assert_no_password(&moved.to_string());

        let cause = ui.call("record", json!({ "seq": moved["writes"][0], "limit": 10 }));
        let caused =
            cause["outputs"][0]["decisions"].as_array().unwrap().iter().map(|it| it["decision"].clone());
        assert_eq!(caused.collect::<Value>(), outcome["decisions"]);
        let cut = ui.call("record", json!({ "seq": moved["writes"][0], "limit": 2 }));
        assert_eq!(cut["outputs"][0]["omitted"], outcome["decisions"].as_array().unwrap().len() - 2);
    }
}

#[test]
fn a_daemon_stores_the_index_of_the_timeline_unasked_a_reader_uses_it_and_a_trim_takes_it() {
    const OBJECTS: usize = 9000;
    let reckon = Reckon::new();
    reckon.import((0..OBJECTS).map(|number| config_map(&format!("c{number}"), "1")).join("\n"));
    let daemon = reckon.serve(&[]);
    let stored = || {
        fs::read_dir(reckon.data.join("timeline"))
            .ok()?
            .flatten()
            .find(|file| file.path().extension().is_some())
    };
    let file = eventually("a file of the index", stored).path();
    daemon.stop();

    let records = || {
        Ui::start(&reckon, &[]).call("timeline", json!({ "text": "ConfigMap" }))["rows"][0]["groups"][0]["omitted"].take()
    };
    assert_eq!(records(), OBJECTS - 4);
    fs::write(&file, "damaged").unwrap();
    assert_eq!(records(), OBJECTS - 4);

    reckon.json(&["admin", "retention", "--retain", "1s"]);
    assert!(!file.exists());
}

#[test]
fn a_picture_shows_the_chosen_moment_and_also_a_cluster_that_has_just_left() {
    let reckon = sharded_fleet();
    let before = reckon.json(&["shards", "show"]);
    let secret = reckon.manifests(early_cluster("canary"));
    let joined = reckon.json(&["import", &secret]);
    let during = reckon.json(&["shards", "show"]);
    let left = reckon.json(&["import", "--delete", &secret]);
    let leaving = left["decisions"].as_array().unwrap().iter().find(|it| it["to"].is_null()).unwrap();

    let ui = Ui::start(&reckon, &[]);
    let picture = |at: &Value| {
        let request = json!({ "actor": "shards", "about": leaving["about"], "at": at, "perNamespace": true });
        ui.call("picture", request)["picture"].take()
    };
    assert_eq!(picture(&joined["seq"])["shards"], during["shards"]);
    assert_eq!(picture(&Value::Null)["shards"], before["shards"]);
    assert!(picture(&left["seq"])["moved"].to_string().contains("canary"));

    assert!(ui.post("picture", json!({ "actor": "nobody" })).body.contains("nobody"));
    assert_eq!(ui.post("record", json!({ "seq": 99_999, "limit": 1 })).code, 410);
    assert_eq!(ui.post("timeline", json!({ "window": "yesterday" })).code, 400);
}

#[test]
fn only_the_token_opens_the_calls_of_the_page_and_nothing_else() {
    let reckon = sharded_fleet();
    let _daemon = reckon.serve(&[]);
    let mut ui = Ui::start(&reckon, &[]);
    let code = |host: &str, token: &str| {
        let headers = [format!("Host: {host}"), format!("Authorization: Bearer {token}")];
        http(&ui.address, "POST /reckon/v1/timeline", &headers, "{}").code
    };
    assert_eq!(code("localhost:8000", &ui.token), 200);
    assert_eq!(code(&ui.address, ""), 401);
    assert_eq!(code(&ui.address, &ui.token[1..]), 401);
    assert_eq!(code("localhost.example.com", &ui.token), 403);
    for call in ["get", "import", "export", "admin/dump", "gateways/take"] {
        assert_eq!(ui.post(call, json!({})).code, 404, "{call}");
    }

    let port = ui.address.rsplit(':').next().unwrap();
    assert!(reckon.run(&["ui", "--port", port]).error().contains("--port names another"));
    assert!(reckon.run(&["ui", "--data", "nowhere"]).error().contains("there is no data directory"));
    kill_process(Pid::from_child(&ui.process.0), Signal::INT).unwrap();
    assert!(ui.process.0.wait().unwrap().success());
}

#[test]
fn a_daemon_serves_every_file_of_the_page_under_a_strict_policy() {
    let reckon = Reckon::new();
    let daemon = reckon.serve(&[]);
    let mut stranger = Api::at(&daemon.kubeconfig);
    stranger.token.clear();
    let folder = project("src/ui/page");
    let files = walkdir::WalkDir::new(&folder).into_iter().map(|file| file.unwrap().into_path());
    let served =
        files.filter(|file| file.extension().is_some_and(|it| it != "ts" && it != "json")).collect_vec();
    assert!(served.contains(&folder.join("main.js")));
    for file in served {
        let name = file.strip_prefix(&folder).unwrap().to_str().unwrap();
        let reply = stranger.fetch(&format!("/ui/{}", name.trim_end_matches("index.html")));
        assert_eq!(reply.body, fs::read_to_string(&file).unwrap(), "{name}");
        assert!(reply.headers.contains("content-security-policy: default-src 'none'; script-src 'self';"));
    }
    assert_eq!(stranger.send("POST", "/reckon/v1/timeline", &[], "{}").code, 401);
}

#[test]
fn the_timeline_follows_imports_and_a_daemon_that_comes_and_goes() {
    let reckon = sharded_fleet();
    let ui = Ui::start(&reckon, &[]);
    let newest = || {
        let timeline = ui.call("timeline", json!({ "kind": "ConfigMap" }));
        (timeline["rows"][0]["groups"][0]["lines"][0]["text"].clone(), timeline["recording"] == true)
    };
    assert_eq!(newest(), (Value::Null, false));
    reckon.import(config_map("imported", "1"));
    assert_eq!(newest(), (json!("ConfigMap/default/imported"), false));

    let daemon = reckon.serve(&[]);
    Api::at(&daemon.kubeconfig).create(CONFIG_MAPS, config_map("created", "1"));
    assert_eq!(newest(), (json!("ConfigMap/default/created"), true));
    daemon.stop();
    assert_eq!(newest(), (json!("ConfigMap/default/created"), false));
}
