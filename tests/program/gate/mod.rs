//! `plan` as a check on pull requests: what it catches, and what it is quiet about.

mod published;
mod repositories;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::api_client::{Api, JSON, object};
use crate::support::{Reckon, Run};

const SHOP: &str = "
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  listeners: [{name: http, port: 80, protocol: HTTP, hostname: '*.example.com'}]
  gatewayClassName: class
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web}
spec:
  parentRefs: [{name: edge}]
  hostnames: [shop.example.com]
  rules: [{backendRefs: [{name: web, port: 80}]}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: red}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, tier: front}}
    spec:
      containers:
        - {name: web, image: 'web:1', envFrom: [{configMapRef: {name: settings}}], resources: {limits: {cpu: 0.5}}}
";

const CLASS: &str = "---
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: class}, spec: {controllerName: a.example/b}}
";

/// Plans the shop with each text replaced, and with `more` objects. The files are `1.yaml` and `2.yaml`.
fn run(edits: &[(&str, &str)], more: &str, args: &[&str]) -> Run {
    let reckon = Reckon::new();
    let edited = edits.iter().fold(SHOP.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    let [old, new] =
        [SHOP.to_owned() + CLASS, format!("{edited}{CLASS}---\n{more}")].map(|it| reckon.manifests(it));
    reckon.run(&[&["plan", "--base", &old, &new], args].concat())
}

fn planned(edits: &[(&str, &str)], more: &str) -> Value {
    run(edits, more, &["-o", "json"]).json()
}

fn texts(list: &Value, field: &str) -> String {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).join("\n")
}

#[test]
fn what_a_cluster_would_refuse_is_rejected_with_its_line() {
    for (edit, cause, line) in [
        (
            ("  selector: {matchLabels", "  replicass: 2\n  selector: {matchLabels"),
            "unknown field \"spec.replicass\"",
            27,
        ),
        (("matchLabels: {app: web}", "matchLabels: {tier: front}"), "immutable", 27),
        (("ports: [{port: 80}]", "ports: [{port: 80}, {name: b, port: 70000}]"), "70000", 17),
        (("{name: web, port: 80}", "{name: web}"), "needs a port", 9),
        (("hostnames:", "hostname:"), "unknown field \"spec.hostname\"", 9),
        (("apiVersion: apps/v1", "apiVersion: apps/v1beta1"), "apiVersion", 27),
    ] {
        let plan = planned(&[edit], "");
        assert!(texts(&plan["rejected"], "message").contains(cause), "{cause}: {}", plan["rejected"]);
        let origin = &plan["origins"][plan["rejected"][0]["object"].as_str().unwrap()];
        assert_eq!(*origin, format!("2.yaml:{line}"), "{cause}");
    }
}

#[test]
fn what_something_else_makes_or_fills_in_is_no_problem() {
    let https = (
        "listeners: [",
        "listeners: [{name: s, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: site}]}}, ",
    );
    let annotated =
        ("metadata: {name: edge}", "metadata: {name: edge, annotations: {cert-manager.io/issuer: a}}");
    let certificate =
        "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}, spec: {secretName: site}}";
    let release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {}}";
    let elsewhere = release.replace("spec: {}", "spec: {targetNamespace: other}");
    let sops = "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: 'ENC[x]'}, sops: {version: 3}}";
    let rollout = "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: a}, \
        spec: {template: {metadata: {labels: {app: chart}}}}}";
    let other_backend = ("{name: web, port: 80}", "{name: chart, port: 80}");
    let other_pods = ("{selector: {app: web}", "{selector: {app: chart}");
    for (edits, more, problems, unknown) in [
        (&[https][..], "", 1, ""),
        (&[https], certificate, 0, ""),
        (&[https, annotated], "", 0, ""),
        (&[other_backend], release, 0, "HelmRelease/default/a was not expanded"),
        (&[other_backend], &elsewhere, 1, ""),
        (&[("shop.example.com", "'shop.${DOMAIN}'")], "", 0, "spec.hostnames[0]"),
        (&[other_pods], release, 0, "may make the pods of Service/default/web"),
        (&[other_pods], rollout, 0, "Rollout/default/a was not expanded"),
        (&[], sops, 0, "SOPS"),
    ] {
        let plan = planned(edits, more);
        let reasons = texts(&plan["unknowns"], "reason");
        assert_eq!(
            plan["problems"]["introduced"].as_array().unwrap().len(),
            problems,
            "{}",
            plan["problems"]
        );
        assert_eq!(plan["rejected"], json!([]));
        assert!(reasons.contains(unknown) && reasons.is_empty() == unknown.is_empty(), "{more}: {reasons}");
    }
    assert_eq!(
        planned(&[], certificate)["assumed"]["kindsWithoutSchema"],
        json!(["Certificate.cert-manager.io"])
    );
}

/// Plans the change from the files `old` to `new`.
fn between(old: &str, new: &str) -> Value {
    let reckon = Reckon::new();
    let [old, new] = [old, new].map(|it| reckon.manifests(it));
    reckon.json(&["plan", "--base", &old, &new])
}

#[test]
fn what_the_base_needs_from_outside_the_files_neither_fails_a_change_nor_hides_a_fault() {
    let old = SHOP.replace("envFrom: [", "envFrom: [{configMapRef: {name: outside}}, ");
    let introduced = |old: &str, new: &str| texts(&between(old, new)["problems"]["introduced"], "message");
    assert_eq!(introduced(&old, &old.replace("web:1", "web:2")), "");
    for (edit, lack) in [
        (("metadata: {name: settings}", "metadata: {name: renamed}"), "ConfigMap default/settings"),
        (
            ("image:", "env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: size}}}], image:"),
            "key `size`",
        ),
        (("gatewayClassName: class", "gatewayClassName: clsas"), "GatewayClass/clsas"),
    ] {
        assert!(introduced(&old, &old.replace(edit.0, edit.1)).contains(lack), "{lack}");
    }
    let reading = SHOP.replace("envFrom: [", "envFrom: [{secretRef: {name: db}}, ")
        + "---\n{apiVersion: v1, kind: Secret, metadata: {name: a}}\n";
    let maker = "{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: db}}";
    assert!(introduced(&format!("{reading}---\n{maker}"), &reading).contains("Secret default/db"));
    let second = SHOP.split("---").next().unwrap().replace("edge", "second");
    let plan = between(SHOP, &format!("{SHOP}---{second}"));
    assert_eq!(plan["problems"]["introduced"], json!([]));
    assert!(texts(&plan["unknowns"], "reason").contains("GatewayClass/class is not in the files"), "{plan}");
}

#[test]
fn a_claim_may_grow_and_a_hook_may_change() {
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, \
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: a, annotations: {}}, \
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]}}}}";
    let hook = job.replace("{}", "{helm.sh/hook: pre-upgrade}");
    for (old, edit, rejections) in [
        (claim, ("1Gi", "2Gi"), 0),
        (claim, ("ReadWriteOnce", "ReadWriteMany"), 1),
        (job, ("a:1", "a:2"), 1),
        (&hook, ("a:1", "a:2"), 0),
    ] {
        let plan = between(old, &old.replace(edit.0, edit.1));
        assert_eq!(plan["rejected"].as_array().unwrap().len(), rejections, "{old}: {plan}");
    }
}

#[test]
fn what_would_break_is_a_problem() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}}";
    let key = "env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: size}}}], envFrom:";
    for (edit, rule) in [
        (("configMapRef: {name: settings}", "configMapRef: {name: other}"), "missing-object"),
        (("configMapRef: {name: settings}", "secretRef: {name: other}"), "missing-object"),
        (("metadata: {name: settings}", "metadata: {name: renamed}"), "missing-object"),
        (("envFrom:", key), "missing-object"),
        (("{selector: {app: web}", "{selector: {app: other}"), "no-endpoints"),
        (("ports: [{port: 80}]", "ports: [{port: 81}]"), "backend-port-not-found"),
    ] {
        assert_eq!(texts(&planned(&[edit], secret)["problems"]["introduced"], "rule"), rule, "{edit:?}");
    }
}

#[test]
fn it_says_which_workloads_roll() {
    let text = |edit| run(&[edit], "", &[]).ok();
    assert!(text(("web:1", "web:2")).contains("will roll: Deployment/default/web"));
    assert!(
        text(("red", "blue"))
            .contains("will not roll: Deployment/default/web, as it uses ConfigMap/default/settings")
    );
}

#[test]
fn an_empty_render_fails_on_its_deletions() {
    let reckon = Reckon::new();
    let [old, new] = [SHOP, ""].map(|text| reckon.manifests(text));
    let code = |gate| reckon.run(&["plan", "--base", &old, &new, "--fail-on", gate]).code;
    assert_eq!(["deletions", "deletions=4", "deletions=5"].map(code), [3, 3, 0]);
}

#[test]
fn what_the_server_set_is_kept_and_what_was_dropped_goes() {
    let reckon = Reckon::new();
    let daemon = reckon.serve(&[]);
    let api = Api::at(&daemon.kubeconfig);
    let documents: Vec<Value> = serde_saphyr::from_multiple(SHOP).unwrap();
    let secret = object("v1", "Secret", "db", json!({ "stringData": { "password": "p" } }));
    let mut deployment = documents[4].clone();
    deployment["metadata"]["annotations"] =
        json!({ "kubectl.kubernetes.io/last-applied-configuration": documents[4].to_string() });
    deployment["spec"]["replicas"] = 5.into();
    api.send("POST", "/api/v1/namespaces/default/services", &[JSON], &documents[2]).expect(201);
    api.send("POST", "/api/v1/namespaces/default/secrets", &[JSON], &secret).expect(201);
    api.send("POST", "/apis/apps/v1/namespaces/default/deployments", &[JSON], deployment).expect(201);

    let plan = |objects: &[&Value]| reckon.json(&["plan", &reckon.manifests(objects.iter().join("\n"))]);
    let unchanged = plan(&[&documents[2], &secret, &documents[4]]);
    assert_eq!([&unchanged["changes"], &unchanged["rejected"]], [&json!([]); 2]);
    let mut trimmed = documents[4].clone();
    trimmed["spec"]["template"]["metadata"]["labels"] = json!({ "app": "web" });
    assert_eq!(
        texts(&plan(&[&trimmed])["changes"][0]["fields"], "path"),
        "spec.template.metadata.labels.tier"
    );
}

#[test]
fn a_kind_that_no_cluster_can_serve_is_rejected() {
    let rejections = |api_version: &str, kind: &str| {
        let reckon = Reckon::new();
        let file =
            reckon.manifests(json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": "a" } }));
        reckon.json(&["plan", &file])["rejected"].as_array().unwrap().len()
    };
    assert_eq!(rejections("apps/v1", "Deploymnet"), 1);
    assert_eq!(rejections("v1", "Deployment"), 1);
    assert_eq!(rejections("extensions/v1beta1", "Ingress"), 1);
    assert_eq!(rejections("example.com/v1", "Widget"), 0);
}

#[test]
fn users_text_stays_text_in_an_annotation() {
    let hostile = r#"  "a%0A\n::stop-commands::x ##[error]": 1"#;
    let edit = ("  selector: {matchLabels", format!("{hostile}\n  selector: {{matchLabels"));
    let output = run(&[(edit.0, &edit.1)], "", &["-o", "github"]).ok();
    let [error, _no_data_directory, notice] = output.lines().collect_vec()[..] else { panic!("{output}") };
    assert!(
        error.starts_with("::error file=2.yaml,line=27,title=Rejected::Deployment/default/web: "),
        "{error}"
    );
    assert!(error.contains("a%250A") && !error.contains("##["), "{error}");
    assert!(notice.starts_with("::notice title=reckon plan::"), "{notice}");
}
