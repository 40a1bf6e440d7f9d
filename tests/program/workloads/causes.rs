//! The first cause of each kind of fault, among harmless edits by others.

use serde_json::{Value, json};

use super::cluster::{CONTAINER, CONTROLLER, Cluster, owner};

#[test]
fn a_value_that_the_pods_read_outranks_the_release_that_exposed_it() {
    let mut cluster = Cluster::healthy();
    cluster.put("ben", "ConfigMap/settings", json!({ "data": { "pool": "2O" } }));
    cluster.put("cho", "ConfigMap/settings", json!({ "data": { "unread": "2" } }));
    let pod = cluster.release("dev", "2");
    cluster.crash(&pod).put("eli", "Deployment/web", json!({ "metadata": { "labels": { "team": "a" } } }));

    let reckon = cluster.import();
    let problem = &reckon.json(&["problems"])["problems"][0];
    let users: Vec<_> = problem["causes"].as_array().unwrap().iter().map(|it| &it["user"]).collect();
    assert_eq!(users, ["ben", "dev"]);
    assert_eq!(problem["related"], json!([format!("/{}", pod.replace('/', "/shop/"))]));
    let blamed = reckon.json(&["why", &problem["causes"][0]["seq"].to_string()]);
    assert_eq!(blamed["problems"][0]["object"], problem["object"]);
    insta::assert_snapshot!(reckon.run(&["why", "deploy/web", "-n", "shop"]).ok());
}

#[test]
fn a_value_with_which_a_pod_has_worked_is_no_cause() {
    let mut cluster = Cluster::healthy();
    cluster.put("ben", "ConfigMap/settings", json!({ "data": { "pool": "30" } }));
    let good = cluster.release("cho", "2");
    cluster.ready(&good).wait(60);
    let bad = cluster.release("dev", "3");
    assert_eq!(
        cluster.crash(&bad).problems(),
        [format!("container-crash Deployment/web ← dev Deployment/web {CONTAINER}.image")]
    );
}

#[test]
fn a_value_with_which_a_restarted_container_has_worked_is_no_cause() {
    let mut cluster = Cluster::healthy();
    cluster.put("ben", "ConfigMap/settings", json!({ "data": { "pool": "30" } }));
    cluster.ready(&cluster.first_pod("web")).wait(900);
    let bad = cluster.release("dev", "2");
    assert_eq!(
        cluster.crash(&bad).problems(),
        [format!("container-crash Deployment/web ← dev Deployment/web {CONTAINER}.image")]
    );
}

#[test]
fn an_edit_that_was_put_back_is_no_cause() {
    let mut cluster = Cluster::healthy();
    cluster.put("ben", "ConfigMap/settings", json!({ "data": { "pool": "0" } }));
    cluster.put("ben", "ConfigMap/settings", json!({ "data": { "pool": "20" } }));
    let pod = cluster.release("dev", "2");
    assert_eq!(
        cluster.crash(&pod).problems(),
        [format!("container-crash Deployment/web ← dev Deployment/web {CONTAINER}.image")]
    );
}

#[test]
fn a_config_map_that_is_made_anew_is_a_cause_only_with_another_value() {
    let recreated = |pool: &str| {
        let mut cluster = Cluster::healthy();
        cluster.delete("ben", "ConfigMap/settings").put(
            "ben",
            "ConfigMap/settings",
            json!({ "data": { "pool": pool } }),
        );
        let pod = cluster.release("dev", "2");
        cluster.crash(&pod).problems().concat()
    };
    assert_eq!(recreated("0"), "container-crash Deployment/web ← ben ConfigMap/settings data.pool");
    assert_eq!(
        recreated("20"),
        format!("container-crash Deployment/web ← dev Deployment/web {CONTAINER}.image")
    );
}

#[test]
fn a_pod_that_is_ready_for_a_while_before_each_crash_was_never_good() {
    let mut cluster = Cluster::healthy();
    let pod = cluster.edit_container("ben", "web", json!({ "args": ["--slow-death"] })).roll_out("web");
    assert_eq!(
        cluster.crash_loop(&pod, 1, "Error", 90).problems(),
        [format!("container-crash Deployment/web ← ben Deployment/web {CONTAINER}.args")]
    );
}

#[test]
fn a_container_that_fails_where_it_stands_never_read_a_later_variable() {
    let mut cluster = Cluster::healthy();
    cluster.put("ben", "ConfigMap/settings", json!({ "data": { "pool": "30" } }));
    let pod = cluster.first_pod("web");
    assert_eq!(cluster.crash(&pod).problems(), ["container-crash Deployment/web"]);
    assert!(cluster.import().text(&["problems"]).contains("No change explains it"));
}

#[test]
fn a_lowered_limit_explains_running_out_of_memory_hours_later() {
    let mut cluster = Cluster::healthy();
    let pod = cluster
        .edit_container("ben", "web", json!({ "resources": { "limits": { "memory": "200Mi" } } }))
        .roll_out("web");
    cluster.ready(&pod).wait(7200).crash_loop(&pod, 137, "OOMKilled", 30);
    assert_eq!(
        cluster.problems(),
        [format!("out-of-memory Deployment/web ← ben Deployment/web {CONTAINER}.resources.limits.memory")]
    );
}

#[test]
fn the_probe_that_stops_a_container_outranks_the_image_beside_it() {
    let mut cluster = Cluster::healthy();
    let probe = |path: &str| json!({ "livenessProbe": { "httpGet": { "path": path, "port": 8080 } } });
    let good = cluster.edit_container("ana", "web", probe("/live")).roll_out("web");
    cluster.ready(&good).wait(600).edit_container("ben", "web", probe("/gone"));
    let pod = cluster.release("cho", "2");
    cluster
        .event(&pod, "Killing", "Container app failed liveness probe, will be restarted")
        .crash_loop(&pod, 143, "Error", 30);
    assert_eq!(
        cluster.problems(),
        [format!(
            "probe-restarts Deployment/web ← ben Deployment/web {CONTAINER}.livenessProbe.httpGet.path"
        )]
    );
}

#[test]
fn a_refused_pull_is_of_the_credentials_and_a_missing_image_of_the_tag() {
    let pull = |error: &str| {
        let mut cluster = Cluster::healthy();
        cluster.put("ana", "Secret/registry", json!({ "stringData": { "a": "b" } }));
        cluster.put(
            "ana",
            "Deployment/web",
            json!({ "spec": { "template": { "spec": { "imagePullSecrets": [{ "name": "registry" }] } } } }),
        );
        let good = cluster.roll_out("web");
        cluster.ready(&good).wait(60).delete("ben", "Secret/registry");
        let pod = cluster.release("cho", "2");
        cluster.waiting(&pod, "ErrImagePull", error).problems()
    };
    assert_eq!(pull("401 Unauthorized"), ["image-pull Deployment/web ← ben Secret/registry"]);
    assert_eq!(
        pull("manifest unknown"),
        [format!("image-pull Deployment/web ← cho Deployment/web {CONTAINER}.image")]
    );
}

#[test]
fn a_broken_reference_is_of_whichever_end_changed_last() {
    let mut removed = Cluster::healthy();
    removed.put("ben", "ConfigMap/settings", json!({ "data": { "pool": null } })).wait(40);
    assert_eq!(removed.problems(), ["missing-object Deployment/web ← ben ConfigMap/settings data.pool"]);

    let mut misspelt = Cluster::healthy();
    misspelt
        .edit_container("cho", "web", json!({ "envFrom": [{ "configMapRef": { "name": "setings" } }] }))
        .wait(40);
    assert_eq!(
        misspelt.problems(),
        [format!("missing-object Deployment/web ← cho Deployment/web {CONTAINER}.envFrom[0]")]
    );
}

#[test]
fn a_write_whose_content_is_not_logged_is_a_cause() {
    let mut cluster = Cluster::healthy();
    cluster.log("ana", "create", "Secret/db", json!({}));
    let good = cluster
        .edit_container("ana", "web", json!({ "envFrom": [{ "secretRef": { "name": "db" } }] }))
        .roll_out("web");
    cluster.ready(&good).wait(60).log("ben", "patch", "Secret/db", json!({}));
    let bad = cluster.roll_out("web");
    assert_eq!(cluster.crash(&bad).problems(), ["container-crash Deployment/web ← ben Secret/db"]);
}

#[test]
fn an_unschedulable_pod_is_of_the_edit_until_which_it_fitted_a_node() {
    const MESSAGE: &str = "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) were unschedulable.";
    let cordon = json!({ "spec": { "unschedulable": true } });
    let mut cordoned = Cluster::healthy();
    cordoned.put("ana", "Node/clock", cordon.clone()).put("ben", "Node/one", cordon.clone());
    cordoned.edit_container("cho", "web", json!({ "resources": { "limits": { "cpu": "2" } } }));
    assert_eq!(
        cordoned.unschedulable("web", MESSAGE).problems(),
        ["unschedulable Deployment/web ← ben Node/one spec.unschedulable"]
    );

    let mut greedy = Cluster::healthy();
    greedy.put("ana", "Node/clock", cordon).edit_container(
        "cho",
        "web",
        json!({ "resources": { "limits": { "cpu": "5" } } }),
    );
    assert_eq!(
        greedy.unschedulable("web", MESSAGE).problems(),
        [format!("unschedulable Deployment/web ← cho Deployment/web {CONTAINER}.resources.limits.cpu")]
    );
}

#[test]
fn refused_pods_are_of_what_the_refusal_names() {
    let refused = |name: &str, object, reason: &str| {
        let mut cluster = Cluster::healthy();
        cluster.put("ben", name, object).put("cho", "Deployment/web", json!({ "spec": { "replicas": 2 } }));
        cluster.refuse("web", reason).problems().concat()
    };
    let level = "pod-security.kubernetes.io/enforce";
    assert_eq!(
        refused(
            "ResourceQuota/small",
            json!({ "spec": { "hard": { "pods": "1" } } }),
            "exceeded quota: small, requested: pods=1"
        ),
        "pods-refused Deployment/web ← ben ResourceQuota/small"
    );
    assert_eq!(
        refused(
            "LimitRange/caps",
            json!({ "spec": { "limits": [] } }),
            "maximum memory usage per Container is 1Mi"
        ),
        "pods-refused Deployment/web ← ben LimitRange/caps"
    );
    assert_eq!(
        refused(
            "Namespace/shop",
            json!({ "metadata": { "labels": { level: "restricted" } } }),
            "violates PodSecurity \"restricted:latest\""
        ),
        format!("pods-refused Deployment/web ← ben Namespace/shop metadata.labels[\"{level}\"]")
    );
}

#[test]
fn a_service_is_broken_by_its_selector_its_port_or_its_workload() {
    let broken = |name: &str, patch| {
        let mut cluster = Cluster::healthy();
        cluster.put("ben", name, patch);
        cluster.delete(CONTROLLER, &cluster.first_pod("web"));
        cluster
            .put("cho", "Service/web", json!({ "metadata": { "labels": { "a": "b" } } }))
            .wait(40)
            .problems()
            .concat()
    };
    assert_eq!(
        broken("Service/web", json!({ "spec": { "selector": { "app": "wep" } } })),
        "no-endpoints Service/web ← ben Service/web spec.selector.app"
    );
    assert_eq!(
        broken("Deployment/web", json!({ "spec": { "replicas": 0 } })),
        "no-endpoints Service/web ← ben Deployment/web spec.replicas"
    );
    assert_eq!(
        broken(
            "Service/web",
            json!({ "spec": { "ports": [{ "name": "http", "port": 80, "targetPort": 8000 }] } })
        ),
        "target-port Service/web ← ben Service/web spec.ports[name=http].targetPort"
    );
}

#[test]
fn a_workload_that_calls_a_broken_service_has_that_one_s_cause() {
    let mut cluster = Cluster::healthy();
    cluster.deploy("db", json!({})).wait(60);
    cluster.put("ben", "Deployment/db", json!({ "spec": { "replicas": 0 } }));
    cluster.delete(CONTROLLER, &cluster.first_pod("db"));
    cluster.unready(&cluster.first_pod("web")).wait(40);
    let cause = "← ben Deployment/db spec.replicas";
    assert_eq!(
        cluster.problems(),
        [format!("not-ready Deployment/web {cause}"), format!("no-endpoints Service/db {cause}")]
    );
    assert_eq!(cluster.import().text(&["problems"]).matches("reckon revert").count(), 1);
}

#[test]
fn a_broken_service_without_which_a_pod_has_worked_is_no_cause() {
    let mut cluster = Cluster::healthy();
    cluster.deploy("db", json!({})).wait(60);
    cluster.put("ben", "Deployment/db", json!({ "spec": { "replicas": 0 } }));
    cluster.delete(CONTROLLER, &cluster.first_pod("db")).wait(60);
    let good = cluster.release("cho", "2");
    cluster.ready(&good).wait(60);
    let bad = cluster.release("dev", "3");
    assert_eq!(
        cluster.crash(&bad).problems()[0],
        format!("container-crash Deployment/web ← dev Deployment/web {CONTAINER}.image")
    );
}

#[test]
fn a_backend_s_release_is_no_cause_but_is_shown_where_there_is_none() {
    let mut cluster = Cluster::healthy();
    cluster.deploy("db", json!({})).wait(60).edit_container(
        "ben",
        "db",
        json!({ "image": "example.com/db:2" }),
    );
    cluster.unready(&cluster.first_pod("web")).wait(40);
    assert_eq!(cluster.problems(), ["not-ready Deployment/web"]);
    let text = cluster.import().text(&["problems"]);
    assert!(text.contains("Deployment/shop/db") && !text.contains("nothing that it depends on"), "{text}");
}

#[test]
fn a_label_that_puts_a_namespace_under_a_policy_outranks_that_policy() {
    let refused = |label: &str| {
        let mut cluster = Cluster::healthy();
        let selector = json!({ "namespaceSelector": { "matchLabels": { "pci": "yes" } } });
        cluster.put(
            "ben",
            "ValidatingAdmissionPolicyBinding/owners",
            json!({ "spec": { "matchResources": selector } }),
        );
        cluster.put("cho", "Namespace/shop", json!({ "metadata": { "labels": { label: "yes" } } }));
        cluster
            .refuse("web", "ValidatingAdmissionPolicy 'owners' with binding 'owners' denied request")
            .problems()
    };
    assert_eq!(refused("pci"), ["pods-refused Deployment/web ← cho Namespace/shop metadata.labels.pci"]);
    assert_eq!(
        refused("other"),
        ["pods-refused Deployment/web ← ben ValidatingAdmissionPolicyBinding/owners"]
    );
}

#[test]
fn a_dead_webhook_refuses_pods_only_once_it_applies_and_must_answer() {
    let refused = |first: Value, second: Value| {
        let mut cluster = Cluster::healthy();
        let configuration = |mut webhook: Value| {
            webhook["name"] = "inject".into();
            webhook["clientConfig"] = json!({ "service": { "namespace": "shop", "name": "absent" } });
            json!({ "webhooks": [webhook] })
        };
        let good =
            cluster.put("ben", "MutatingWebhookConfiguration/inject", configuration(first)).roll_out("web");
        cluster.ready(&good).wait(60).put(
            "cho",
            "MutatingWebhookConfiguration/inject",
            configuration(second),
        );
        cluster.refuse("web", "failed calling webhook \"inject\": not found").problems().remove(0)
    };
    let cause = "pods-refused Deployment/web ← cho MutatingWebhookConfiguration/inject webhooks[name=inject]";
    let [lenient, strict] = ["Ignore", "Fail"].map(|policy| json!({ "failurePolicy": policy }));
    assert_eq!(refused(lenient, strict), format!("{cause}.failurePolicy"));
    let narrow = json!({ "objectSelector": { "matchLabels": { "a": "b" } } });
    assert_eq!(refused(narrow, json!({})), format!("{cause}.objectSelector.matchLabels.a"));
}

#[test]
fn a_daemon_set_that_takes_requests_must_fit_some_node() {
    let misplaced = |service_type: &str| {
        let mut cluster = Cluster::healthy();
        let template = json!({ "metadata": { "labels": { "app": "edge" } }, "spec": { "containers": [] } });
        let status =
            |pods: u8| json!({ "status": { "observedGeneration": 1, "desiredNumberScheduled": pods } });
        cluster.put("ana", "DaemonSet/edge", json!({ "spec": { "template": template } }));
        cluster.put(CONTROLLER, "DaemonSet/edge", status(1));
        cluster.put(
            "ana",
            "Service/edge",
            json!({ "spec": { "selector": { "app": "edge" }, "type": service_type } }),
        );
        cluster.put(
            "ben",
            "DaemonSet/edge",
            json!({ "spec": { "template": { "spec": { "nodeSelector": { "a": "b" } } } } }),
        );
        cluster.put(CONTROLLER, "DaemonSet/edge", status(0)).wait(40).problems()
    };
    assert_eq!(
        misplaced("LoadBalancer"),
        ["no-endpoints Service/edge ← ben DaemonSet/edge spec.template.spec.nodeSelector.a"]
    );
    assert_eq!(misplaced("ClusterIP"), [""; 0]);
}

#[test]
fn a_lost_zone_outranks_the_scaling_that_runs_into_it() {
    let mut cluster = Cluster::healthy();
    let first = cluster.first_pod("web");
    cluster.put("ana", "Node/two", json!({ "status": { "allocatable": { "cpu": "4" } } }));
    cluster.put("ben", "Node/two", json!({ "spec": { "unschedulable": true } })).wait(600);
    cluster.put("cho", "Deployment/web", json!({ "spec": { "replicas": 3 } }));
    let set = first.trim_start_matches("Pod/").trim_end_matches("-a");
    let second =
        json!({ "metadata": { "ownerReferences": owner("ReplicaSet", set) }, "spec": cluster.spec(&first) });
    cluster.put(CONTROLLER, "Pod/second", second).ready("Pod/second");
    assert_eq!(
        cluster.unschedulable("web", "1 node(s) didn't match pod topology spread constraints").problems(),
        ["unschedulable Deployment/web ← ben Node/two spec.unschedulable"]
    );
}

#[test]
fn only_a_policy_that_cuts_a_path_and_a_role_that_loses_a_rule_are_causes() {
    let unready = |name: &str, patch| {
        let mut cluster = Cluster::healthy();
        let rule = json!({ "apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"] });
        let binding = json!({ "subjects": [{ "kind": "ServiceAccount", "name": "default" }], "roleRef": { "kind": "Role", "name": "web" } });
        cluster.put("ana", "Role/web", json!({ "rules": [rule] })).put("ana", "RoleBinding/web", binding);
        cluster.deploy("db", json!({})).wait(60).put("ben", name, patch);
        cluster.unready(&cluster.first_pod("web")).wait(40).problems().concat()
    };
    let policy = |app: &str| {
        let from = json!([{ "from": [{ "podSelector": { "matchLabels": { "app": app } } }] }]);
        json!({ "spec": { "podSelector": { "matchLabels": { "app": "db" } }, "ingress": from } })
    };
    let role =
        |verb: &str| json!({ "rules": [{ "apiGroups": [""], "resources": ["pods"], "verbs": [verb] }] });
    assert_eq!(unready("NetworkPolicy/db", policy("api")), "not-ready Deployment/web ← ben NetworkPolicy/db");
    assert_eq!(unready("NetworkPolicy/db", policy("web")), "not-ready Deployment/web");
    assert_eq!(unready("Role/web", role("get")), "not-ready Deployment/web ← ben Role/web rules[0].verbs");
    assert_eq!(unready("Role/web", role("*")), "not-ready Deployment/web");
}

#[test]
fn an_operator_s_edit_stands_for_the_edit_of_its_resource() {
    let mut cluster = Cluster::healthy();
    cluster.put("ana", "Database/main", json!({ "spec": { "version": 1 } }));
    cluster
        .put("ana", "Deployment/web", json!({ "metadata": { "ownerReferences": owner("Database", "main") } }))
        .wait(600);
    cluster.put("ben", "Database/main", json!({ "spec": { "version": 2 } }));
    let pod = cluster.release("system:serviceaccount:operators:database", "2");
    assert_eq!(
        cluster.crash(&pod).problems(),
        ["container-crash Deployment/web ← ben Database/main spec.version"]
    );
}

#[test]
fn a_dead_node_has_no_cause_and_takes_its_workloads_with_it() {
    let mut cluster = Cluster::healthy();
    cluster.put("ben", "Node/one", json!({ "metadata": { "labels": { "rack": "4" } } }));
    let lost =
        cluster.condition("Ready", "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.");
    cluster.put(CONTROLLER, "Node/one", json!({ "status": { "conditions": [lost] } }));
    cluster.unready(&cluster.first_pod("web")).wait(40);
    assert_eq!(cluster.problems(), ["unhealthy-node Node/one", "node-down Deployment/web"]);
    insta::assert_snapshot!(cluster.import().run(&["problems"]).ok());
}

#[test]
fn the_past_has_the_problems_and_causes_of_its_time() {
    let mut cluster = Cluster::healthy();
    cluster.delete("ben", "ConfigMap/settings").wait(40);
    let then = cluster.time();
    cluster.wait(10).put("cho", "ConfigMap/settings", json!({ "data": { "pool": "20" } }));
    let reckon = cluster.import();
    assert_eq!(reckon.json(&["problems"])["problems"], json!([]));
    assert_eq!(reckon.json(&["problems", "--at", &then])["problems"][0]["causes"][0]["user"], "ben");
}

#[test]
fn another_decider_s_problem_has_its_cause() {
    let reckon = crate::support::Reckon::new();
    reckon.run(&["import", &crate::support::example("fleet/gateways.yaml")]).ok();
    let backend = json!({ "name": "storfront", "port": 80 });
    let spec = json!({ "parentRefs": [{ "name": "edge", "namespace": "infra" }], "rules": [{ "backendRefs": [backend] }] });
    let metadata = json!({ "name": "typo", "namespace": "shop" });
    let outcome = reckon.import(json!({ "apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": metadata, "spec": spec }));
    let problems = reckon.json(&["problems"]);
    let route = "gateway.networking.k8s.io/HTTPRoute/shop/typo";
    let problem = problems["problems"].as_array().unwrap().iter().find(|it| it["object"] == route).unwrap();
    assert_eq!(
        (&problem["causes"][0]["seq"], &problem["causes"][0]["object"]),
        (&outcome["seq"], &json!(route))
    );
}
