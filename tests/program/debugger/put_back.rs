//! `revert` and `restore`. `mirror::incidents` applies what they print to a real cluster.

use serde_json::{Value, json};

use crate::api_client::object;
use crate::support::{Reckon, example};

fn settings(data: Value) -> Value {
    object("v1", "ConfigMap", "settings", json!({ "metadata": { "namespace": "shop" }, "data": data }))
}

fn seq(outcome: Value) -> String {
    outcome["seq"].to_string()
}

#[test]
fn a_revert_undoes_its_own_fields_and_stops_at_a_later_edit_of_them() {
    let reckon = Reckon::new();
    let created = seq(reckon.import(settings(json!({ "port": "80", "old": "x" }))));
    assert_eq!(reckon.text(&["revert", &created]), "kubectl delete configmap/settings --namespace=shop\n");
    let edit = seq(reckon.import(settings(json!({ "port": "81", "added": "y" }))));
    reckon.import(settings(json!({ "port": "81", "added": "y", "other": "z" })));
    let reverted = settings(json!({ "port": "80", "old": "x", "added": null, "other": "z" }));
    assert_eq!(reckon.json(&["revert", &edit])["items"], json!([reverted]));

    let later = seq(reckon.import(settings(json!({ "port": "82", "added": "y", "other": "z" }))));
    let blocked = reckon.run(&["revert", &edit]);
    assert_eq!((blocked.code, &*blocked.stdout), (3, ""));
    assert!(
        blocked.stderr.contains(&format!("seq {later}")) && !blocked.stderr.contains("data.other"),
        "{blocked:?}"
    );
    assert_eq!(reckon.json(&["revert", &edit, "--force"])["items"], json!([reverted]));
}

#[test]
fn the_revert_that_is_suggested_leaves_the_rest_of_a_transaction_alone() {
    let route = |backend: &str| {
        let rules = json!([{ "backendRefs": [{ "name": backend, "port": 80 }] }]);
        let spec = json!({ "spec": { "parentRefs": [{ "name": "edge" }], "rules": rules } });
        object("gateway.networking.k8s.io/v1", "HTTPRoute", "storefront", spec)
    };
    let reckon = Reckon::new();
    reckon.run(&["import", &example("fleet/gateways.yaml")]).ok();
    let mut routes = [route("storefront"), route("storefrond")];
    for route in &mut routes {
        route["metadata"]["namespace"] = "shop".into();
        route["spec"]["parentRefs"][0]["namespace"] = "infra".into();
    }
    reckon.import(format!("{}\n{}", routes[0], settings(json!({ "port": "80" }))));
    let edit = seq(reckon.import(format!("{}\n{}", routes[1], settings(json!({ "port": "81" })))));

    let problems = reckon.text(&["problems"]);
    assert!(
        problems.contains(&format!("next: reckon revert {edit} HTTPRoute/shop/storefront\n")),
        "{problems}"
    );
    let items = reckon.json(&["revert", &edit, "HTTPRoute/shop/storefront"])["items"].take();
    assert_eq!(items.as_array().unwrap().len(), 1);
    assert_eq!(items[0]["spec"]["rules"][0]["backendRefs"][0]["name"], "storefront");
    assert!(reckon.run(&["revert", &edit, "gateway/edge"]).error().contains("did not change"));
}

#[test]
fn an_added_annotation_is_first_handed_to_kubectl() {
    let reckon = Reckon::new();
    let plain = settings(json!({ "port": "80" }));
    let mut annotated = plain.clone();
    annotated["metadata"]["annotations"] = json!({ "note": "x" });
    reckon.import(&plain);
    let items = reckon.json(&["revert", &seq(reckon.import(&annotated))])["items"].take();
    assert_eq!([&items[0], &items[1]["metadata"]["annotations"]], [&annotated, &json!({})]);
}

#[test]
fn a_revert_that_a_cluster_would_refuse_says_how_to_apply_it() {
    let reckon = Reckon::new();
    let fixed = |port: &str| {
        let mut object = settings(json!({ "port": port }));
        object["immutable"] = true.into();
        object
    };
    reckon.import(fixed("80"));
    reckon.json(&["import", "--delete", &reckon.manifests(fixed("80"))]);
    let reply = reckon.json(&["revert", &seq(reckon.import(fixed("81")))]);
    assert_eq!(reply["items"], json!([fixed("80")]));
    assert!(
        reply["warnings"][0].as_str().unwrap().ends_with("data of ConfigMap/shop/settings; delete it first"),
        "{reply}"
    );
}

#[test]
fn a_claim_that_cannot_shrink_is_not_to_be_deleted_for_that() {
    let reckon = Reckon::new();
    let claim = |size: &str| {
        let spec =
            json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": size } } });
        object("v1", "PersistentVolumeClaim", "data", json!({ "spec": spec }))
    };
    reckon.import(claim("1Gi"));
    let reply = reckon.json(&["revert", &seq(reckon.import(claim("2Gi")))]);
    assert!(reply["warnings"][0].as_str().unwrap().ends_with("would lose its data"), "{reply}");
}

#[test]
fn a_deletion_is_undone_and_what_a_dump_only_showed_is_never_deleted() {
    let reckon = Reckon::new();
    let mut dumped = settings(json!({ "port": "80" }));
    dumped["metadata"]["creationTimestamp"] = "2020-02-02T02:02:02Z".into();
    let file = reckon.manifests(dumped);
    let shown = reckon.run(&["revert", &seq(reckon.json(&["import", &file]))]);
    assert!(shown.stdout.is_empty() && shown.stderr.contains("it was there before"), "{shown:?}");

    let deleted = seq(reckon.json(&["import", "--delete", &file]));
    assert_eq!(reckon.json(&["revert", &deleted])["items"], json!([settings(json!({ "port": "80" }))]));
}

#[test]
fn a_namespace_is_restored_in_order_without_what_the_cluster_made() {
    let owners =
        json!([{ "apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "controller": true }]);
    let addresses =
        json!({ "type": "NodePort", "clusterIP": "10.0.0.7", "ports": [{ "port": 80, "nodePort": 31000 }] });
    let done = json!({ "status": { "conditions": [{ "type": "Complete", "status": "True" }] } });
    let objects = [
        object(
            "apps/v1",
            "Deployment",
            "web",
            json!({ "metadata": { "uid": "u" }, "status": { "replicas": 1 } }),
        ),
        object("apps/v1", "ReplicaSet", "web-1", json!({ "metadata": { "ownerReferences": owners } })),
        object("batch/v1", "Job", "migrate", done),
        object("v1", "ConfigMap", "kube-root-ca.crt", json!({})),
        object("v1", "Namespace", "shop", json!({})),
        object("v1", "Secret", "login", json!({ "stringData": { "password": "x" } })),
        object("v1", "Service", "web", json!({ "spec": addresses })),
    ];
    let reckon = Reckon::new();
    let file = reckon.manifests(objects.map(|object| object.to_string()).join("\n"));
    let then = seq(reckon.json(&["import", "--redact", "-n", "shop", &file]));
    reckon.json(&["import", "--delete", &file, "-n", "shop"]);

    let restored = reckon.run(&["restore", "-n", "shop", "--at", &then]);
    let documents: Vec<Value> = serde_saphyr::from_multiple(&restored.stdout).unwrap();
    assert_eq!(
        Vec::from_iter(documents.iter().map(|it| &it["kind"])),
        ["Namespace", "Service", "Deployment"]
    );
    for word in ["uid", "resourceVersion", "status", "10.0.0.7", "31000"] {
        assert!(!restored.stdout.contains(word), "{word}: {}", restored.stdout);
    }
    for reason in ["Secret/shop/login: its values were not recorded", "Job/shop/migrate: it had finished"] {
        assert!(restored.stderr.contains(reason), "{}", restored.stderr);
    }
    assert!(reckon.run(&["restore", "-n", "shup", "--at", &then]).error().contains("did not exist"));
}
