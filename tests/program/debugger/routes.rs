//! Several people edit one route. Each answers for their own part.

use serde_json::{Value, json};

use crate::api_client::object;
use crate::support::{Reckon, example};

fn shop() -> Reckon {
    let reckon = Reckon::new();
    reckon.run(&["import", &example("fleet/gateways.yaml")]).ok();
    reckon
}

/// `storefront` in `shop`, with a rule for each path that sends it to that port.
fn route(rules: &[(&str, u16)]) -> Value {
    let rule = |&(path, port): &(&str, u16)| json!({ "matches": [{ "path": { "value": path } }], "backendRefs": [{ "name": "storefront", "port": port }] });
    let parents = json!([{ "name": "edge", "namespace": "infra" }]);
    let spec = json!({ "parentRefs": parents, "rules": Value::from_iter(rules.iter().map(rule)) });
    let rest = json!({ "metadata": { "namespace": "shop" }, "spec": spec });
    object("gateway.networking.k8s.io/v1", "HTTPRoute", "storefront", rest)
}

fn service(port: u16) -> Value {
    let spec = json!({ "ports": [{ "name": "http", "port": port }] });
    object("v1", "Service", "storefront", json!({ "metadata": { "namespace": "shop" }, "spec": spec }))
}

fn problem(reckon: &Reckon) -> Value {
    let list = reckon.json(&["problems", "--actor", "gateways"]);
    list["problems"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["rule"] == "backend-port-not-found")
        .unwrap()
        .clone()
}

fn causes(reckon: &Reckon) -> Value {
    problem(reckon)["causes"].as_array().unwrap().iter().map(|it| json!([it["seq"], it["certain"]])).collect()
}

#[test]
fn a_rule_that_is_inserted_above_a_fault_is_neither_blamed_nor_reverted() {
    let reckon = shop();
    reckon.import(route(&[("/a", 80), ("/b", 80)]));
    let fault = reckon.import(route(&[("/a", 81), ("/b", 80)]))["seq"].take();
    reckon.import(route(&[("/new", 80), ("/a", 81), ("/b", 80)]));

    let blamed = reckon.json(&["blame", "httproute/storefront", "-n", "shop"]);
    let port = blamed["fields"].as_array().unwrap().iter().find(|it| it["value"] == 81).unwrap();
    assert_eq!(port["set"]["seq"], fault);
    let rules = reckon.json(&["revert", &fault.to_string()])["items"][0]["spec"]["rules"].take();
    let rules = rules
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["matches"][0]["path"]["value"], it["backendRefs"][0]["port"]]));
    assert_eq!(Value::from_iter(rules), json!([["/new", 80], ["/a", 80], ["/b", 80]]));
}

#[test]
fn a_fix_that_is_wrong_too_is_a_cause_and_outlasts_the_first() {
    let reckon = shop();
    reckon.import(route(&[("/", 80)]));
    let moved = reckon.import(service(8080))["seq"].take();
    assert_eq!(causes(&reckon), json!([[moved, true]]));
    let mistyped = reckon.import(route(&[("/", 8081)]))["seq"].take();
    assert_eq!(causes(&reckon), json!([[moved, false], [mistyped, false]]));
    reckon.import(service(80));
    assert_eq!(causes(&reckon), json!([[mistyped, false]]));
}

#[test]
fn whoever_makes_a_broken_route_again_as_it_was_is_not_its_cause() {
    let reckon = shop();
    let broken = route(&[("/", 81)]);
    reckon.import(&broken);
    reckon.json(&["import", "--delete", &reckon.manifests(&broken)]);
    reckon.import(&broken);
    assert_eq!(causes(&reckon), json!([]));
    assert!(problem(&reckon)["unknown"][0].as_str().unwrap().contains("the fault may be older"));
}
