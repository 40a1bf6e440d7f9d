//! What `problems` says to run must mend the fault, and do no harm.

use itertools::Itertools;
use serde_json::{Value, json};

use super::cluster::{CONTAINER, CONTROLLER, Cluster, owner, summaries};
use crate::support::Reckon;

/// Of the first problem, with `SEQ` for the seq of its first cause.
fn remedy(reckon: &Reckon) -> Vec<String> {
    let problem = reckon.json(&["problems"])["problems"][0].take();
    let revert = format!("revert {}", problem["causes"][0]["seq"]);
    let commands = problem["remedy"].as_array().unwrap().iter();
    commands.map(|command| command.as_str().unwrap().replace(&revert, "revert SEQ")).collect()
}

/// The reply to the `revert` that the first problem suggests.
fn revert(reckon: &Reckon) -> Value {
    let command = reckon.json(&["problems"])["problems"][0]["remedy"][0].take();
    reckon.json(&command.as_str().unwrap().split(' ').skip(1).collect_vec())
}

fn container(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]
}

fn pool(value: &str) -> Value {
    json!({ "data": { "pool": value } })
}

#[test]
fn what_was_deleted_and_made_again_gets_its_old_content_back() {
    let mut cluster = Cluster::healthy();
    cluster.delete("ben", "ConfigMap/settings").put("ben", "ConfigMap/settings", pool("2O"));
    let pod = cluster.roll_out("web");
    let reply = revert(&cluster.crash(&pod).import());
    assert_eq!(reply["deletions"], json!([]));
    assert_eq!(reply["items"][0]["data"], json!({ "pool": "20", "unread": "1" }));
}

#[test]
fn a_workload_that_is_made_again_is_compared_with_its_last_version_alone() {
    let mut cluster = Cluster::healthy();
    let good = cluster.edit_container("cho", "web", json!({ "args": ["--fine"] })).roll_out("web");
    let mut spec = cluster.ready(&good).wait(600).spec("Deployment/web");
    spec["template"]["spec"]["containers"][0]["image"] = "example.com/web:0".into();
    cluster.delete("ben", "Deployment/web").delete(CONTROLLER, &good);
    cluster.delete(CONTROLLER, &cluster.first_pod("web"));
    let pod = cluster.put("ben", "Deployment/web", json!({ "spec": spec })).roll_out("web");
    let reckon = cluster.crash(&pod).import();
    assert_eq!(
        summaries(&reckon),
        [format!("container-crash Deployment/web ← ben Deployment/web {CONTAINER}.image")]
    );
    assert_eq!(container(&revert(&reckon)["items"][0])["image"], "example.com/web:1");
}

#[test]
fn a_deletion_that_another_user_fails_to_make_up_for_stays_the_cause() {
    let mut cluster = Cluster::healthy();
    cluster.delete("ben", "ConfigMap/settings").put(
        "cho",
        "ConfigMap/settings",
        json!({ "data": { "poool": "20" } }),
    );
    let reckon = cluster.wait(40).import();
    assert_eq!(summaries(&reckon), ["missing-object Deployment/web ← ben ConfigMap/settings"]);
    assert_eq!(remedy(&reckon), ["reckon revert SEQ --force"]);
    assert_eq!(revert(&reckon)["items"][0]["data"]["pool"], "20");
}

#[test]
fn a_pruned_config_map_comes_back_before_the_workload_that_needs_it() {
    let mut cluster = Cluster::healthy();
    let from = |name: &str| json!({ "env": null, "envFrom": [{ "configMapRef": { "name": name } }] });
    cluster.put("ben", "ConfigMap/settings-2", pool("2O")).edit_container("ben", "web", from("settings-2"));
    let pod = cluster.delete("ben", "ConfigMap/settings").roll_out("web");
    let reckon = cluster.crash(&pod).import();
    let items = revert(&reckon)["items"].take();
    let names = items.as_array().unwrap().iter().map(|item| item["metadata"]["name"].as_str().unwrap());
    assert_eq!(names.dedup().collect_vec(), ["settings", "web"]);

    let creation = reckon.json(&["problems"])["problems"][0]["causes"][1]["seq"].to_string();
    assert_eq!(
        reckon.json(&["revert", &creation])["warnings"],
        json!(["ConfigMap/shop/settings-2 is still needed by Deployment/shop/web"])
    );
}

#[test]
fn after_two_absent_tags_it_goes_back_to_the_one_that_worked() {
    let mut cluster = Cluster::healthy();
    let first = cluster.release("ben", "2.O");
    cluster.waiting(&first, "ErrImagePull", "not found");
    let second = cluster.release("cho", "v2.O");
    let reckon = cluster.waiting(&second, "ErrImagePull", "not found").delete(CONTROLLER, &first).import();
    assert_eq!(
        summaries(&reckon),
        [format!("image-pull Deployment/web ← ben Deployment/web {CONTAINER}.image")]
    );
    assert_eq!(remedy(&reckon), ["reckon revert SEQ --force"]);
    assert_eq!(container(&revert(&reckon)["items"][0])["image"], "example.com/web:1");
    insta::assert_snapshot!(reckon.text(&["problems"]));
}

#[test]
fn pods_that_keep_a_bad_variable_are_restarted_and_a_fix_is_not_reverted() {
    let mut cluster = Cluster::healthy();
    let pod = cluster.put("ben", "ConfigMap/settings", pool("0")).roll_out("web");
    let restart = "kubectl rollout restart deployment/web -n shop";
    assert_eq!(remedy(&cluster.starting(&pod).wait(120).import()), ["reckon revert SEQ", restart]);
    for fix in ["20", "25"] {
        let reckon = cluster.put("cho", "ConfigMap/settings", pool(fix)).import();
        assert_eq!(summaries(&reckon), ["not-ready Deployment/web ← ben ConfigMap/settings data.pool"]);
        assert_eq!(remedy(&reckon), [restart]);
    }
}

#[test]
fn a_pod_or_a_job_that_its_controller_leaves_stuck_is_deleted() {
    let template =
        |tag: &str| json!({ "spec": { "containers": [{ "name": "app", "image": format!("db:{tag}") }] } });
    let pod = |kind: &str, name: &str| {
        let mut pod = template("absent");
        pod["metadata"] = json!({ "ownerReferences": owner(kind, name) });
        pod["spec"]["nodeName"] = "one".into();
        pod
    };

    let mut cluster = Cluster::healthy();
    let set = |tag| json!({ "spec": { "replicas": 1, "template": template(tag) } });
    cluster.put("ana", "StatefulSet/db", set("1")).put("ben", "StatefulSet/db", set("absent"));
    cluster.put(CONTROLLER, "Pod/db-0", pod("StatefulSet", "db")).waiting(
        "Pod/db-0",
        "ErrImagePull",
        "not found",
    );
    assert_eq!(remedy(&cluster.import()), ["reckon revert SEQ", "kubectl delete pod/db-0 -n shop"]);
    let reckon = cluster.put("cho", "StatefulSet/db", set("1")).import();
    assert_eq!(
        summaries(&reckon),
        [format!("image-pull StatefulSet/db ← ben StatefulSet/db {CONTAINER}.image")]
    );
    assert_eq!(remedy(&reckon), ["kubectl delete pod/db-0 -n shop"]);

    let mut cluster = Cluster::healthy();
    let cron = |tag| json!({ "spec": { "jobTemplate": { "spec": { "template": template(tag) } } } });
    cluster.put("ana", "CronJob/dump", cron("1")).put("ben", "CronJob/dump", cron("absent"));
    cluster.put(
        CONTROLLER,
        "Job/dump-1",
        json!({ "metadata": { "ownerReferences": owner("CronJob", "dump") } }),
    );
    cluster.put(CONTROLLER, "Pod/dump-1-a", pod("Job", "dump-1")).waiting(
        "Pod/dump-1-a",
        "ErrImagePull",
        "not found",
    );
    assert_eq!(
        remedy(&cluster.put("cho", "CronJob/dump", cron("2")).import()),
        ["kubectl delete job/dump-1 -n shop"]
    );
}

#[test]
fn what_a_release_changed_to_fit_its_new_pods_is_undone_with_them() {
    let undone_too = |service: Value, data: Value, container: Value| {
        let mut cluster = Cluster::healthy();
        cluster.put("ben", "Service/web", service).put("ben", "ConfigMap/settings", json!({ "data": data }));
        cluster.put("ben", "Deployment/web", json!({ "metadata": { "labels": { "chart": "2" } } }));
        let pod = cluster.edit_container("ben", "web", container).roll_out("web");
        let commands = remedy(&cluster.waiting(&pod, "ErrImagePull", "not found").import());
        commands[1..].iter().map(|it| it.rsplit(' ').next().unwrap().to_owned()).collect_vec()
    };
    let image = "example.com/web:2";
    let relabelled = json!({ "metadata": { "labels": { "chart": "2" } } });
    assert_eq!(undone_too(relabelled.clone(), json!({ "pool": "30" }), json!({ "image": image })), [""; 0]);

    let moved = json!({ "spec": { "ports": [{ "name": "http", "port": 80, "targetPort": 9090 }] } });
    let listening = json!({ "image": image, "ports": [{ "containerPort": 9090 }] });
    assert_eq!(undone_too(moved, json!({ "pool": "30" }), listening), ["Service/shop/web"]);

    let reading = json!({ "image": image, "env": [{ "name": "POOL", "valueFrom": { "configMapKeyRef": { "name": "settings", "key": "size" } } }] });
    assert_eq!(
        undone_too(relabelled, json!({ "pool": null, "size": "20" }), reading),
        ["ConfigMap/shop/settings"]
    );
}

#[test]
fn a_namespace_that_was_made_again_gets_only_what_it_lacks() {
    let mut cluster = Cluster::healthy();
    cluster.put("ben", "Namespace/shop", json!({ "metadata": { "deletionTimestamp": cluster.time() } }));
    cluster.delete(CONTROLLER, "ConfigMap/settings").delete(CONTROLLER, "Namespace/shop");
    let pod = cluster.put("cho", "Namespace/shop", json!({})).roll_out("web");
    cluster.waiting(&pod, "CreateContainerConfigError", "configmap \"settings\" not found");
    let commands = remedy(&cluster.import());
    assert!(commands[0].starts_with("reckon restore ConfigMap/shop/settings --at"), "{commands:?}");
}

#[test]
fn a_default_limit_stays_in_its_pods_after_it_is_put_back() {
    let mut cluster = Cluster::healthy();
    let limit = |memory: &str| json!({ "spec": { "limits": [{ "type": "Container", "default": { "memory": memory } }] } });
    cluster.put("ana", "LimitRange/defaults", limit("1Gi"));
    let good = cluster.edit_container("ana", "web", json!({ "resources": null })).roll_out("web");
    let pod = cluster.ready(&good).wait(600).put("ben", "LimitRange/defaults", limit("8Mi")).roll_out("web");
    let restart = "kubectl rollout restart deployment/web -n shop";
    assert_eq!(
        remedy(&cluster.crash_loop(&pod, 137, "OOMKilled", 2).import()),
        ["reckon revert SEQ", restart]
    );
    assert_eq!(remedy(&cluster.put("cho", "LimitRange/defaults", limit("1Gi")).import()), [restart]);
}

#[test]
fn a_cause_that_is_undone_is_not_reverted_again_while_the_controller_waits() {
    let mut cluster = Cluster::healthy();
    cluster.put("ben", "ResourceQuota/tight", json!({ "spec": { "hard": { "pods": "1" } } }));
    cluster.refuse("web", "exceeded quota: tight, requested: pods=1");
    assert_eq!(remedy(&cluster.import()), ["reckon revert SEQ"]);
    cluster.put("cho", "ResourceQuota/tight", json!({ "spec": { "hard": { "pods": "50" } } }));
    assert_eq!(remedy(&cluster.import()), [""; 0]);
    let reckon = cluster.delete("cho", "ResourceQuota/tight").import();
    assert_eq!(summaries(&reckon), ["pods-refused Deployment/web ← ben ResourceQuota/tight"]);
    assert_eq!(remedy(&reckon), [""; 0]);
}

#[test]
fn what_was_done_since_to_other_fields_or_objects_is_not_overwritten() {
    let mut cluster = Cluster::healthy();
    let mut spec = cluster.spec("Deployment/web");
    spec["replicas"] = 2.into();
    spec["template"]["spec"]["containers"][0]["image"] = "example.com/web:absent".into();
    let pod = cluster.put("ben", "Deployment/web", json!({ "spec": spec })).roll_out("web");
    cluster.waiting(&pod, "ErrImagePull", "not found").delete("cho", "ConfigMap/settings");
    assert_eq!(revert(&cluster.import())["items"].as_array().unwrap().len(), 1);
    cluster.put("cho", "Deployment/web", json!({ "spec": { "replicas": 30 } }));
    assert_eq!(remedy(&cluster.import()), ["reckon revert SEQ"]);
}

#[test]
fn a_service_that_a_release_edits_twice_is_reverted_in_order_and_a_new_one_is_left() {
    let mut cluster = Cluster::healthy();
    let service = |port: u16| json!({ "spec": { "selector": { "app": "web" }, "ports": [{ "name": "http", "port": 80, "targetPort": port }] } });
    cluster.put("ben", "Service/web", service(9000)).put("ben", "Service/web", service(9090));
    cluster.put("ben", "Service/metrics", service(9090));
    let moved = json!({ "image": "example.com/web:2", "ports": [{ "containerPort": 9090 }] });
    let pod = cluster.edit_container("ben", "web", moved).roll_out("web");
    let commands = remedy(&cluster.waiting(&pod, "ErrImagePull", "not found").import());
    let seq =
        |command: &String| command.strip_suffix(" Service/shop/web")?.rsplit(' ').next()?.parse::<u64>().ok();
    let seqs = commands[1..].iter().map(|command| seq(command).unwrap()).collect_vec();
    assert!(matches!(seqs[..], [later, earlier] if later > earlier), "{commands:?}");
}
