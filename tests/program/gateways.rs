//! Gateways, from manifests as people write them to the changes that a take returns.

use serde_json::{Value, json};

use crate::support::{Reckon, shared};
use crate::transcript::transcript;

const GATEWAY: &str = "
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: infra}
spec:
  gatewayClassName: nginx
  listeners: [{name: http, port: 80, protocol: HTTP}]
";

const ROUTE: &str = "
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: web, namespace: infra}
spec:
  parentRefs: [{name: edge}]
  rules: [{backendRefs: [{name: web, port: 80}]}]
";

const SERVICE: &str = "
apiVersion: v1
kind: Service
metadata: {name: web, namespace: infra}
spec: {ports: [{port: 80}]}
";

const SLICE: &str = "
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web-1, namespace: infra, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 80}]
endpoints: [{addresses: [10.0.0.1]}]
";

fn installed() -> Reckon {
    let reckon = Reckon::new();
    reckon.import([GATEWAY, ROUTE, SERVICE, SLICE].join("---"));
    reckon
}

/// Each `GatewayChanged` as its type and its chain.
fn changes(outcome: &Value) -> Vec<String> {
    let decisions = outcome["decisions"].as_array().unwrap().iter();
    let line = |decision: &Value| {
        let chain: Vec<String> = serde_json::from_value(decision["chain"].clone()).unwrap();
        format!("{}: {}", decision["change"].as_str().unwrap(), chain.join(" > "))
    };
    decisions.filter(|decision| decision["type"] == "GatewayChanged").map(line).collect()
}

fn items(reckon: &Reckon, kind: &str) -> Vec<Value> {
    serde_json::from_value(reckon.json(&["get", kind, "-A"])["items"].take()).unwrap()
}

#[test]
fn a_take_clears_what_is_pending_and_a_retry_gets_the_same_answer() {
    let reckon = installed();
    let take = ["gateways", "take", "--id", "3f0c1a52-7a54-4c57-9d0e-6d1f4f1c2b77"];
    let config = json!({"changes": [{"gateway": "infra/edge", "change": "Config"}]});
    assert_eq!(reckon.json(&take), config);

    let moved = reckon.import(SLICE.replace("10.0.0.1", "10.0.0.2"));
    let state = &items(&reckon, "gatewaystates")[0]["status"];
    assert_eq!((&state["pending"], &state["lastEndpoints"]), (&json!("Endpoints"), &moved["seq"]));
    assert_eq!(reckon.json(&take), config);
    assert_eq!(
        reckon.text(&take[..2]),
        "GATEWAY     CHANGE\ninfra/edge  Endpoints\n\nPredicted from reckon's model of Gateway API v1.6.1.\n"
    );
    assert_eq!(reckon.text(&take[..2]), "No Gateway has a change pending.\n");
}

#[test]
fn an_invalid_object_evicts_its_predecessor_and_raises_one_warning() {
    let reckon = installed();
    let invalid = ROUTE.replace("port: 80", "port: eighty");
    let outcome = reckon.import(&invalid);
    assert_eq!(changes(&outcome), ["Config: Gateway/infra/edge > HTTPRoute/infra/web"]);
    let message = outcome["rejected"][0]["message"].as_str().unwrap();
    assert!(message.contains("spec.rules[0].backendRefs[0].port"), "{message}");
    assert!(outcome["decisions"][0]["because"][0].as_str().unwrap().contains(message));
    assert_eq!(outcome["problems"]["introduced"][0]["rule"], "rejected");
    assert!(items(&reckon, "httproutes").is_empty());

    assert!(changes(&reckon.import(&invalid)).is_empty());
    let [event] = &items(&reckon, "events")[..] else { panic!("a repeated rejection raises no Event") };
    assert_eq!([&event["type"], &event["reason"], &event["message"]], ["Warning", "Rejected", message]);
    assert_eq!([&event["involvedObject"]["kind"], &event["involvedObject"]["name"]], ["HTTPRoute", "web"]);

    let mended = reckon.import(ROUTE);
    assert_eq!(changes(&mended), ["Config: Gateway/infra/edge > HTTPRoute/infra/web"]);
    assert_eq!(mended["problems"]["fixed"][0]["rule"], "rejected");
    assert!(items(&reckon, "rejections").is_empty());
}

#[test]
fn a_transaction_of_several_objects_gives_each_gateway_one_decision() {
    let reckon = installed();
    reckon.import([GATEWAY.replace("edge", "inner"), GATEWAY.replace("edge", "idle")].join("---"));

    let shared_route = ROUTE.replace("{name: edge}", "{name: edge}, {name: inner}");
    let outcome = reckon.import([shared_route, SLICE.replace("10.0.0.1", "10.0.0.2")].join("---"));
    assert_eq!(
        changes(&outcome),
        [
            "Endpoints: Gateway/infra/edge > HTTPRoute/infra/web > Service/infra/web > EndpointSlice/infra/web-1",
            "Config: Gateway/infra/inner > HTTPRoute/infra/web",
        ]
    );

    let successor = reckon.manifests(SLICE.replace("10.0.0.1", "10.0.0.2").replace("web-1", "web-2"));
    let outcome = reckon.json(&["import", &successor, "--delete", &reckon.manifests(SLICE)]);
    assert_eq!((changes(&outcome).len(), &outcome["objects"]["deleted"]), (0, &json!(1)));
}

#[test]
fn defaults_and_versions_change_nothing_but_an_unknown_field_or_another_uid_does() {
    let reckon = installed();
    let spelt_out = ROUTE
        .replace("/v1", "/v1beta1")
        .replace("{name: edge}", "{name: edge, kind: Gateway}")
        .replace("port: 80}]", "port: 80, weight: 1}], matches: [{path: {value: /}}]");
    assert!(changes(&reckon.import(spelt_out)).is_empty());

    let to_route = ["Config: Gateway/infra/edge > HTTPRoute/infra/web"];
    let retrying = ROUTE.replace("port: 80}]", "port: 80}], retry: {attempts: 2}");
    assert_eq!(changes(&reckon.import(&retrying)), to_route);
    assert_eq!(changes(&reckon.import(retrying.replace("metadata: {", "metadata: {uid: new, "))), to_route);
}

#[test]
#[ignore = "needs ../shared"]
fn the_published_examples_get_the_same_specs_with_and_without_their_definitions() {
    let (bare, defined) = (Reckon::new(), Reckon::new());
    defined.json(&["import", &shared("store/as-published/gateway-api/crds")]);
    let kinds = [
        "gc",
        "gtw",
        "lset",
        "refgrant",
        "btlspolicy",
        "httproute",
        "grpcroute",
        "tlsroute",
        "tcproute",
        "udproute",
    ];
    let [bare, defined] = [bare, defined].map(|reckon| {
        let outcome = reckon.json(&["import", &shared("store/as-published/gateway-api/examples")]);
        assert_eq!(outcome["rejected"], json!([]));
        let objects = kinds.iter().flat_map(|kind| items(&reckon, kind));
        objects.map(|mut object| object["spec"].take()).collect::<Vec<_>>()
    });
    assert!(bare.len() > 50, "{}", bare.len());
    assert_eq!(bare, defined);
}

#[test]
fn vendor_objects_are_listed_as_not_modelled_and_reloads_are_counted_by_type() {
    let reckon = Reckon::new();
    let filtered = ROUTE.replace(
        "rules: [{",
        "rules: [{filters: [{type: ExtensionRef, extensionRef: {group: vendor.example, kind: Snippet, name: cache}}], ",
    );
    let tuned = format!(
        "{GATEWAY}  infrastructure: {{parametersRef: {{group: vendor.example, kind: Proxy, name: tuning}}}}\n"
    );
    let vendor = |kind: &str, name: &str, spec: &str| {
        format!(
            "\n{{apiVersion: vendor.example/v1, kind: {kind}, metadata: {{name: {name}, namespace: infra}}, spec: {{{spec}}}}}\n"
        )
    };
    let vendors = |level: u32| {
        let target = "targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: web}]";
        [
            vendor("Snippet", "cache", &format!("seconds: {level}")),
            vendor("Proxy", "tuning", &format!("workers: {level}")),
            vendor("RatePolicy", "limit", &format!("rate: {level}, {target}")),
            vendor("Snippet", "unused", &format!("seconds: {level}")),
        ]
    };
    reckon.import([&tuned, &filtered, SERVICE, SLICE, &vendors(1).join("---")].join("---"));
    for edit in vendors(2) {
        assert!(changes(&reckon.import(edit)).is_empty());
    }
    for address in ["10.0.0.2", "10.0.0.3"] {
        reckon.import(SLICE.replace("10.0.0.1", address));
    }
    reckon.import(filtered.replace("port: 80", "port: 80, weight: 2"));
    insta::assert_snapshot!(transcript(
        &reckon,
        &["why gateway/edge -n infra", "why ratepolicy/limit -n infra", "log --by-cause",]
    ));
}
