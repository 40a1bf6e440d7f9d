//! `--render`, and a git revision as the base.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::texts;
use crate::support::{Reckon, Run, project};

fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: {value}\n")
}

fn git(reckon: &Reckon, args: &[&str]) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]);
    Run::of(git.args(args).current_dir(&reckon.folder)).ok();
}

#[test]
#[ignore = "needs git, kubectl and helm"]
fn a_repository_is_rendered_on_both_sides_of_a_revision() {
    let reckon = Reckon::new();
    let flux = |name: &str, path: &str| {
        json!({ "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
                "metadata": { "name": name }, "spec": { "path": path, "targetNamespace": name } })
    };
    for (name, content) in [
        ("prod/flux.yaml", format!("{}\n{}", flux("shop", "./apps/shop"), flux("far", "../outside"))),
        ("apps/shop/map.yaml", config_map("followed", "a")),
        ("prod/base/kustomization.yaml", "resources: [map.yaml]".into()),
        ("prod/base/map.yaml", config_map("layered", "a")),
        ("prod/overlay/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-".into()),
        ("prod/fragile/kustomization.yaml", "resources: [map.yaml]".into()),
        ("prod/fragile/map.yaml", config_map("fragile", "a")),
        ("prod/chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0".into()),
        ("prod/chart/values.yaml", "value: a".into()),
        ("prod/chart/templates/map.yaml", config_map("{{ .Release.Name }}", "{{ .Values.value }}")),
    ] {
        reckon.file(name, content);
    }
    git(&reckon, &["init", "-q"]);
    git(&reckon, &["add", "."]);
    git(&reckon, &["commit", "-qm", "Start"]);
    reckon.file("apps/shop/map.yaml", config_map("followed", "b"));
    reckon.file("prod/base/map.yaml", config_map("layered", "b"));
    reckon.file("prod/chart/values.yaml", "value: b");
    reckon.file("prod/fragile/kustomization.yaml", "resources: [typo.yaml]");

    assert!(reckon.run(&["plan", "prod"]).error().contains("--render"));
    let plan = reckon.json(&["plan", "--render", "--base", "HEAD", "prod"]);
    let mut changed = Vec::from_iter(texts(&plan["changes"], "object").lines().map(str::to_owned));
    changed.sort();
    assert_eq!(
        changed,
        ["/ConfigMap/default/prod-layered", "/ConfigMap/default/web", "/ConfigMap/shop/followed"]
    );
    assert_eq!(plan["deletions"], 0);
    assert_eq!(texts(&plan["rejected"], "object"), "./prod/fragile");
    let unknowns = texts(&plan["unknowns"], "reason");
    assert!(
        unknowns.contains("prod/fragile could not be rendered") && unknowns.contains("typo.yaml"),
        "{unknowns}"
    );
    assert!(unknowns.contains("not in this repository"), "{unknowns}");
    assert!(
        reckon.run(&["plan", "--render", "--base", "mian", "prod"]).error().contains("neither a path nor")
    );
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflow_in_the_manual_is_valid() {
    let page = fs::read_to_string(project("docs/plan.md")).unwrap();
    let (_, rest) = page.split_once("```yaml\n").unwrap();
    let reckon = Reckon::new();
    let workflow = reckon.file("plan.yaml", rest.split_once("```").unwrap().0);
    Run::of(Command::new("actionlint").arg(workflow).current_dir(&reckon.folder)).ok();
}
