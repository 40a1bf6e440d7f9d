//! Random histories over a small world, where references often meet their targets.

use std::collections::BTreeSet;

use rand::prelude::*;
use serde_json::{Value, json};

use super::oracle::{self, Store};
use super::{GROUP, World, manifest};
use crate::decider::{AnyRunner, Change, Decider, Subject};
use crate::deciders::gateways::Gateways;
use crate::deciders::gateways::kinds::GATEWAY_STATE;
use crate::model::{Fact, Upgrade};
use crate::store::Write;

const ROUTES: [&str; 5] = ["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"];
const GATEKEEPERS: [&str; 3] = ["Namespace", "ReferenceGrant", "EndpointSlice"];

struct Dice(StdRng);

impl Dice {
    fn of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).expect("a choice").clone()
    }

    fn maybe<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        self.0.random_bool(0.3).then(|| self.of(choices))
    }

    fn several(&mut self, mut item: impl FnMut(&mut Self) -> Value) -> Vec<Value> {
        (0..self.of(&[0, 1, 1, 2, 2])).map(|_| item(self)).collect()
    }

    /// `a-` sorts before `a/`, though `a` sorts before `a-`.
    fn namespace(&mut self) -> &'static str {
        self.of(&["a", "a", "a-b"])
    }

    fn name(&mut self) -> &'static str {
        self.of(&["x", "x", "y"])
    }

    fn local(&mut self, kinds: &[&str]) -> Value {
        json!({"group": "", "kind": self.of(kinds), "name": self.name()})
    }

    fn reference(&mut self, kinds: &[&str]) -> Value {
        let mut reference = self.local(kinds);
        reference["namespace"] = json!(self.maybe(&["a", "a-b"]));
        reference
    }

    fn parent(&mut self, kinds: &[&str]) -> Value {
        let mut parent = self.reference(kinds);
        parent["group"] = GROUP.into();
        parent
    }

    fn admission(&mut self) -> Value {
        let term = json!({
            "key": self.of(&["team", "team", "kubernetes.io/metadata.name"]),
            "operator": self.of(&["In", "NotIn", "Exists", "DoesNotExist", "Near"]),
            "values": self.of(&[json!([]), json!(["red", "a"])]),
        });
        let labels = json!({"matchLabels": {"team": "red"}});
        let selector =
            self.of(&[json!(null), json!({}), labels.clone(), labels, json!({"matchExpressions": [term]})]);
        json!({"from": self.of(&["All", "All", "Same", "Selector", "Selector", "None"]), "selector": selector})
    }

    fn hostname(&mut self) -> Option<&'static str> {
        self.maybe(&["*.com", "*.x.com", "x.com", "a.b.x.com"])
    }

    fn listeners(&mut self) -> Vec<Value> {
        let listener = |name| {
            let certificates = self.several(|dice| dice.reference(&["Secret", "Secret", "ConfigMap"]));
            let kinds = self.maybe(&ROUTES[..2]).map(|kind| json!([{"group": GROUP, "kind": kind}]));
            json!({
                "name": name,
                "port": self.of(&[80, 443]),
                "protocol": self.of(&["HTTP", "HTTPS", "HTTPS", "TLS", "TCP", "UDP", "x.com/any", "x.com/any"]),
                "hostname": self.hostname(),
                "tls": {"mode": self.of(&["Terminate", "Passthrough"]), "certificateRefs": certificates},
                "allowedRoutes": {"namespaces": self.admission(), "kinds": kinds},
            })
        };
        ["one", "two"].map(listener).into()
    }

    fn validation(&mut self) -> Value {
        json!({"validation": {"caCertificateRefs": self.several(|dice| dice.reference(&["ConfigMap", "Secret"]))}})
    }

    fn route(&mut self) -> Value {
        let parent = |dice: &mut Self| {
            let mut parent = dice.parent(&["Gateway", "Gateway", "ListenerSet"]);
            parent["sectionName"] = json!(dice.maybe(&["one", "two", "three"]));
            parent["port"] = json!(dice.maybe(&[80, 443]));
            parent
        };
        let mirror = |dice: &mut Self| json!({"requestMirror": {"backendRef": dice.reference(&["Service"])}});
        let backend = |dice: &mut Self| {
            let mut backend = dice.reference(&["Service", "Service", "Secret"]);
            backend["filters"] = dice.several(mirror).into();
            backend
        };
        let rule = json!({"backendRefs": self.several(backend), "filters": self.several(mirror)});
        let hostnames = Vec::from_iter(self.hostname());
        json!({"parentRefs": [parent(self), parent(self)], "hostnames": hostnames, "rules": [rule]})
    }

    fn spec(&mut self, kind: &str) -> Value {
        let data = ["ConfigMap", "Secret"];
        match kind {
            "GatewayClass" => json!({"description": self.name(), "parametersRef": self.reference(&data)}),
            "Gateway" => json!({
                "gatewayClassName": self.name(),
                "listeners": self.listeners(),
                "allowedListeners": {"namespaces": self.admission()},
                "infrastructure": {"parametersRef": self.local(&data)},
                "tls": {
                    "backend": {"clientCertificateRef": self.reference(&data)},
                    "frontend": {"default": self.validation(), "perPort": [{"tls": self.validation()}]},
                },
            }),
            "ListenerSet" => json!({"parentRef": self.parent(&["Gateway"]), "listeners": self.listeners()}),
            "ReferenceGrant" => {
                let kinds = ["Gateway", "ListenerSet", "HTTPRoute", "HTTPRoute", "GRPCRoute"];
                let from = [(); 4].map(|()| json!({"group": GROUP, "kind": self.of(&kinds), "namespace": self.of(&["a", "a-b"])}));
                let to = ["Service", self.of(&data)]
                    .map(|kind| json!({"group": "", "kind": kind, "name": self.maybe(&["x"])}));
                json!({"from": from, "to": to})
            }
            "BackendTLSPolicy" => {
                let mut target = self.local(&["Service"]);
                target["sectionName"] = json!(self.maybe(&["x", "y"]));
                json!({"targetRefs": [target], "validation": {"caCertificateRefs": [self.local(&data)]}})
            }
            "Service" => json!({
                "type": self.of(&["ClusterIP", "ClusterIP", "NodePort", "ExternalName"]),
                "externalName": self.name(),
                "ports": self.several(|dice| json!({"name": dice.name(), "port": 80, "protocol": "TCP", "targetPort": 80})),
            }),
            _ => self.route(),
        }
    }

    fn object(&mut self) -> Value {
        let others =
            ["GatewayClass", "Gateway", "Gateway", "ListenerSet", "BackendTLSPolicy", "Service", "Service"];
        let kind = self.of(&[
            &ROUTES[..],
            &["HTTPRoute", "Secret", "ConfigMap"],
            &others,
            &GATEKEEPERS,
            &GATEKEEPERS,
        ]
        .concat());
        let path = match kind {
            "Namespace" => self.namespace().to_owned(),
            "GatewayClass" => self.name().to_owned(),
            _ => format!("{}/{}", self.namespace(), self.name()),
        };
        let body = match kind {
            "Namespace" => json!({}),
            "Secret" | "ConfigMap" => {
                json!({"data": self.of(&[json!(null), json!({}), json!({"k": "YQ=="})])})
            }
            "EndpointSlice" => json!({
                "addressType": self.of(&["IPv4", "IPv4", "IPv4", "FQDN"]),
                "ports": self.several(|dice| json!({"name": dice.name(), "protocol": "TCP", "port": 80})),
                "endpoints": self.several(|dice| {
                    json!({"addresses": [dice.name()], "conditions": {"ready": dice.maybe(&[true, false])}})
                }),
            }),
            _ => json!({"spec": self.spec(kind)}),
        };
        let mut object = manifest(kind, &path, body);
        object["metadata"]["uid"] = self.of(&["1", "1", "1", "1", "1", "2"]).into();
        object["metadata"]["labels"] =
            json!({"team": self.of(&["red", "blue"]), "kubernetes.io/service-name": self.name()});
        object
    }

    /// Changes `store`, and returns the write that does the same.
    fn write(&mut self, store: &mut Store) -> Write {
        let mut object = self.object();
        let name = oracle::name(&object);
        if self.0.random_bool(0.1) {
            store.remove(&name);
            return Write::delete(World::key(&object));
        }
        // Most edits leave most of an object alone.
        let kept = store.get(&name).and_then(|stored| stored["spec"].as_object());
        for (field, value) in kept.into_iter().flatten().filter(|_| self.0.random_bool(0.6)) {
            object["spec"][field] = value.clone();
        }
        store.insert(name, object.clone());
        World::put(&object)
    }
}

#[test]
fn every_step_agrees_with_views_built_from_scratch() {
    let mut endings = BTreeSet::new();
    for seed in 0..12 {
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let mut world = World::default();
        let mut store = Store::new();
        for round in 0..150 {
            let before = store.clone();
            let size = if round == 0 { 40 } else { dice.of(&[1, 1, 1, 2, 5]) };
            let output = world.write((0..size).map(|_| dice.write(&mut store)).collect()).unwrap();
            let mut decided = Vec::new();
            for decision in &output.decisions {
                let fields = decision.fields.to_value();
                let mut chain: Vec<String> = serde_json::from_value(fields["chain"].clone()).unwrap();
                endings.extend(chain.last().and_then(|end| end.split('/').next()).map(str::to_owned));
                if let Some(end) = chain.pop_if(|end| GATEKEEPERS.iter().any(|kind| end.starts_with(kind))) {
                    assert_ne!(
                        before.get(&end),
                        store.get(&end),
                        "seed {seed}, round {round}: {end} is unchanged"
                    );
                } else {
                    assert_eq!(fields["change"], "Config");
                    let is_changed = |(name, _): &(&String, &Value)| before.get(*name) != store.get(*name);
                    let mut changed = before.iter().chain(&store).filter(is_changed);
                    assert!(
                        changed.any(|(_, object)| !GATEKEEPERS.iter().any(|&kind| object["kind"] == kind))
                    );
                }
                decided.push(json!([fields["gateway"], fields["change"], chain]));
            }
            assert_eq!(json!(decided), json!(oracle::changes(&before, &store)), "seed {seed}, round {round}");
            if round % 50 == 49 {
                world = world.restarted();
            }
        }
    }
    assert_eq!(endings.len(), 15, "some chain ends in each kind, not only {endings:?}");
}

#[test]
fn a_decider_that_is_restored_to_explain_one_object_says_what_the_running_one_does() {
    for seed in 200..206 {
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let mut world = World::default();
        let mut store = Store::new();
        for _ in 0..5 {
            let before = world.objects().clone();
            world.write((0..40).map(|_| dice.write(&mut store)).collect()).unwrap();
            for (key, _) in
                world.objects().iter().chain(before.iter()).filter(|(key, _)| key.kind().group == GROUP)
            {
                let subject = Subject::Object(key.clone());
                let restored = world.restored_to_explain(&subject).unwrap();
                assert_eq!(restored.explain(&subject), world.runner.explain(&subject), "seed {seed}: {key}");
                let [before, after] = [&before, world.objects()].map(|objects| objects.get(key).cloned());
                let change = Change { key: key.clone(), before, after };
                assert_eq!(restored.explain_silence(&change), world.runner.explain_silence(&change), "{key}");
            }
        }
    }
}

#[test]
fn standing_answers_are_those_of_a_fresh_look_and_can_all_be_explained() {
    for seed in 100..106 {
        let mut dice = Dice(StdRng::seed_from_u64(seed));
        let mut world = World::default();
        let mut store = Store::new();
        for _ in 0..150 {
            let before = world.objects().clone();
            let write = dice.write(&mut store);
            let key = write.key().unwrap().clone();
            let output = world.write(vec![write]).unwrap();
            let change =
                Change { before: before.get(&key).cloned(), after: world.objects().get(&key).cloned(), key };
            if output.decisions.is_empty()
                && change.before != change.after
                && change.key.kind().group == GROUP
            {
                assert!(!world.runner.explain_silence(&change).is_empty(), "seed {seed}: {}", change.key);
            }
            for decision in &output.decisions {
                let stands = world.objects().get(&decision.about).is_some();
                assert_eq!(world.runner.picture(&decision.about).is_some(), stands);
                let explanation = world.runner.explain(&Subject::Object(decision.about.clone()));
                assert_eq!(explanation.is_some_and(|found| found.answers.contains(&decision.about)), stands);
            }
        }

        let mut fresh = World::default();
        fresh.feed(&Vec::from_iter(store.into_values()), &[]).unwrap();
        assert_eq!(world.problems(), fresh.problems(), "seed {seed}");
        let states = |world: &World| {
            Vec::from_iter(world.objects().of_kind(GATEWAY_STATE).map(|(key, _)| key.clone()))
        };
        assert_eq!(states(&world), states(&fresh));

        let before = world.objects().clone();
        let memory = Some(world.runner.memory());
        let upgrade =
            Upgrade { actor: Gateways::NAME.into(), rules: Gateways::RULES, release: "next".into(), memory };
        assert!(world.write(vec![Write::Note(Fact::Upgraded(upgrade))]).unwrap().decisions.is_empty());
        assert_eq!(*world.objects(), before, "seed {seed}: the same rules correct nothing");
    }
}
