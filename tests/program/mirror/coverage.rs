//! An answer that rests on what the mirror does not see says so.

use std::process::Command;

use super::source;
use crate::api_client::Api;
use crate::support::{Reckon, Run, eventually, project};

#[test]
fn what_is_not_recorded_is_not_said_to_be_absent() {
    let (_home, _source, cluster) = source();
    let reckon = Reckon::new();
    let mirror = reckon.serve(&["--mirror", cluster.path(), "--namespaces", "shop"]);
    eventually("all is current", || reckon.run(&["log"]).stderr.is_empty().then_some(()));
    assert_eq!(reckon.text(&["get", "cm", "-n", "shop"]), "No objects found in namespace shop.\n");

    let drivers = reckon.run(&["get", "csidrivers"]);
    assert!(
        drivers.stdout.contains("is not known") && drivers.stderr.contains("does not record CSIDriver"),
        "{drivers:?}"
    );
    assert!(reckon.run(&["get", "cm", "-n", "other"]).stderr.contains("does not record the namespace other"));
    let served = Api::at(&mirror.kubeconfig).fetch("/apis/storage.k8s.io/v1/csidrivers");
    assert!(served.headers.contains("does not record"), "{served:?}");
}

#[test]
fn a_history_that_nobody_records_says_so() {
    let (_home, _source, cluster) = source();
    let reckon = Reckon::new();
    let mirror = reckon.serve(&["--mirror", cluster.path()]);
    reckon.await_object("namespace/shop");
    drop(mirror);
    for question in [&["shards", "pins"][..], &["log"], &["diff", "0"], &["blame", "namespace/shop"]] {
        assert!(reckon.run(question).stderr.contains("is not recording"), "{question:?}");
    }

    let daemon = reckon.serve(&[]);
    assert!(reckon.mirror_problem("mirror-not-recording").is_some());
    assert!(reckon.run(&["get", "namespaces"]).stderr.contains("is not recording"));
    daemon.stop();
    let _mirror = reckon.serve(&["--mirror", cluster.path()]);
    eventually("it records again", || reckon.mirror_problem("mirror-not-recording").is_none().then_some(()));
}

#[test]
fn metrics_tell_the_phase_the_lag_and_the_problems() {
    let (_home, source, cluster) = source();
    let reckon = Reckon::new();
    let mirror = reckon.serve(&["--mirror", cluster.path()]);
    let api = Api::at(&mirror.kubeconfig);
    let await_metric = |name: &str, is_expected: fn(f64) -> bool| {
        eventually(name, || {
            let metrics = api.fetch("/metrics").body;
            let value = metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
            value.filter(|value| is_expected(*value))
        })
    };
    await_metric(r#"reckon_mirror_phase{phase="watching"}"#, |it| it == 1.0);
    await_metric(r#"reckon_mirror_lag_seconds{kind="ConfigMap"}"#, |it| it == 0.0);
    drop(source);
    await_metric(r#"reckon_mirror_phase{phase="disconnected"}"#, |it| it == 1.0);
    await_metric(r#"reckon_mirror_lag_seconds{kind="ConfigMap"}"#, |it| it > 0.0);
    await_metric(r#"reckon_rule_problems{rule="mirror-disconnected",namespace=""}"#, |it| it == 1.0);
}

#[test]
#[ignore = "needs promtool"]
fn the_alerting_rules_are_valid_and_fire() {
    Run::of(Command::new("promtool").args(["check", "rules"]).arg(project("deploy/alerts.yaml"))).ok();
    Run::of(
        Command::new("promtool").args(["test", "rules"]).arg(project("tests/program/mirror/alerts.yaml")),
    )
    .ok();
}
