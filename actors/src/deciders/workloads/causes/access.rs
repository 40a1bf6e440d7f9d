//! Permissions and network paths that were taken from the pods.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::search::{Rank, Search};
use crate::deciders::workloads::api::{Labels, Resource, parse, selects};
use crate::deciders::workloads::kinds::*;
use crate::deciders::workloads::report::name;
use crate::model::{Key, LabelSelector, Object};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Binding {
    subjects: Vec<BindingSubject>,
    role_ref: BindingSubject,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BindingSubject {
    kind: String,
    name: String,
    namespace: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Role {
    rules: Vec<PolicyRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PolicyRule {
    api_groups: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
    verbs: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NetworkPolicy {
    pod_selector: LabelSelector,
    policy_types: Vec<String>,
    ingress: Vec<NetworkRule>,
    egress: Vec<NetworkRule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NetworkRule {
    #[serde(alias = "from", alias = "to")]
    peers: Vec<Peer>,
    ports: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Peer {
    pod_selector: Option<LabelSelector>,
    namespace_selector: Option<LabelSelector>,
}

/// One end of a connection.
struct Pods<'a> {
    namespace: &'a str,
    namespace_labels: Labels,
    labels: &'a Labels,
}

impl Binding {
    /// The role that the binding `key` gives to `account`.
    fn role_of(key: &Key, object: &Object, account: &Key) -> Option<Key> {
        let Self { subjects, role_ref } = parse(object)?;
        let is_it = |it: &BindingSubject| {
            SERVICE_ACCOUNT.key(it.namespace.as_deref().unwrap_or(key.namespace()), &it.name) == *account
                || it.name == format!("system:serviceaccounts:{}", account.namespace())
        };
        let role = if role_ref.kind == ROLE.name {
            ROLE.key(key.namespace(), &role_ref.name)
        } else {
            CLUSTER_ROLE.key("", &role_ref.name)
        };
        subjects.iter().any(is_it).then_some(role)
    }
}

impl Role {
    /// Whether it allows all that `other` does.
    fn covers(&self, other: &Self) -> bool {
        let has = |list: &[String], item: &String| list.iter().any(|it| it == item || it == "*");
        other.rules.iter().all(|wanted| {
            let mut grants = itertools::iproduct!(&wanted.api_groups, &wanted.resources, &wanted.verbs);
            grants.all(|(group, resource, verb)| {
                self.rules.iter().any(|it| {
                    let names = &it.resource_names;
                    let has_names = names.is_empty()
                        || !wanted.resource_names.is_empty()
                            && wanted.resource_names.iter().all(|it| names.contains(it));
                    has(&it.api_groups, group)
                        && has(&it.resources, resource)
                        && has(&it.verbs, verb)
                        && has_names
                })
            })
        })
    }
}

impl NetworkPolicy {
    fn of(object: &Object) -> Option<Self> {
        #[derive(Deserialize)]
        struct Manifest {
            spec: NetworkPolicy,
        }
        parse::<Manifest>(object).map(|it| it.spec)
    }

    /// Its rules for the traffic out of `pods` or into them. `None` if it does not restrict that.
    fn rules(&self, pods: &Pods<'_>, is_egress: bool) -> Option<&[NetworkRule]> {
        let (direction, rules) =
            if is_egress { ("Egress", &self.egress) } else { ("Ingress", &self.ingress) };
        let applies = match self.policy_types.as_slice() {
            [] => !is_egress || !rules.is_empty(),
            types => types.iter().any(|it| it == direction),
        };
        (applies && selects(&self.pod_selector, pods.labels)).then_some(rules)
    }
}

impl NetworkRule {
    /// `ports` are the numbers and names by which the server's ports are known.
    fn allows(&self, own_namespace: &str, other: &Pods<'_>, ports: &[Value]) -> bool {
        let is_it = |peer: &Peer| {
            let is_in_namespace = match &peer.namespace_selector {
                Some(selector) => selects(selector, &other.namespace_labels),
                None => peer.pod_selector.is_some() && other.namespace == own_namespace,
            };
            is_in_namespace && peer.pod_selector.as_ref().is_none_or(|it| selects(it, other.labels))
        };
        let is_open =
            |it: &Value| !it["port"].is_number() || !it["endPort"].is_null() || ports.contains(&it["port"]);
        (self.peers.is_empty() || self.peers.iter().any(is_it))
            && (self.ports.is_empty() || self.ports.iter().any(is_open))
    }
}

impl Search<'_> {
    /// Only what takes a permission away can break a pod.
    pub(super) fn permissions(&mut self) {
        let Some(template) = &self.template else { return };
        let account = SERVICE_ACCOUNT.key(self.subject.namespace(), template.spec.service_account());
        let since = self.acting_since();
        let until = self.onset.seen;
        let reason = format!("It took a permission from {}, which the pods run as.", name(&account));
        let kinds = [ROLE_BINDING, CLUSTER_ROLE_BINDING];
        for edit in
            kinds.iter().flat_map(|kind| self.edits_between(&kind.key("", ""), since, until)).collect_vec()
        {
            let role = |object: Option<&Object>| Binding::role_of(&edit.key, object?, &account);
            let had = role(edit.before.as_ref());
            if had.is_some()
                && had != role(edit.after.as_ref())
                && self.versions(&edit.key).iter().any(|it| had != role(it.as_ref()))
            {
                self.blame_at(Rank::Access, &edit, &["subjects", "roleRef"], &reason);
            }
        }
        let role_edits =
            [ROLE, CLUSTER_ROLE].map(|kind| self.edits_between(&kind.key("", ""), since, until)).concat();
        for edit in role_edits {
            let role = |object: Option<&Object>| object.and_then(parse::<Role>).unwrap_or_default();
            let had = role(edit.before.as_ref());
            let mut bindings = kinds.iter().flat_map(|&kind| self.inquiry.objects.of_kind(kind));
            if !role(edit.after.as_ref()).covers(&had)
                && self.versions(&edit.key).iter().any(|it| !role(it.as_ref()).covers(&had))
                && bindings.any(|(key, it)| Binding::role_of(key, it, &account).as_ref() == Some(&edit.key))
            {
                self.blame_at(Rank::Access, &edit, &["rules"], &reason);
            }
        }
        if let Some(edit) = self.deletion_of(&account).filter(|edit| edit.time >= since) {
            self.blame(
                Rank::Access,
                &edit,
                [],
                "The pods run as this account, and their tokens ended with it.",
            );
        }
    }

    pub(super) fn network_policies(&mut self) {
        let edits = self.edits_between(&NETWORK_POLICY.key("", ""), self.acting_since(), self.onset.seen);
        let Some(labels) = self.template.as_ref().filter(|_| !edits.is_empty()).map(|it| it.labels().clone())
        else {
            return;
        };
        let services = self.called_services();
        let client = self.pods(self.subject.namespace(), &labels);
        let called = services.iter().filter_map(|key| Some((key, self.read(key)?))).collect_vec();
        for edit in edits {
            let is_cut = |(key, resource): &&(&Key, Resource)| {
                let Some(service) = resource.service() else { return false };
                let server = self.pods(key.namespace(), &service.selector);
                let ports = service
                    .ports
                    .iter()
                    .flat_map(|it| [it.port.into(), serde_json::json!(it.target())])
                    .collect_vec();
                let allows = |version| self.allows(&client, &server, &ports, (&edit.key, version));
                allows(edit.before.as_ref())
                    && !allows(edit.after.as_ref())
                    && !allows(self.inquiry.objects.get(&edit.key))
            };
            let restricts =
                |it: &Object| NetworkPolicy::of(it).is_some_and(|it| it.rules(&client, true).is_some());
            if let Some((service, _)) = called.iter().find(is_cut) {
                let reason =
                    format!("It cut the pods off from {}, which their configuration names.", name(service));
                self.blame_at(Rank::Upstream, &edit, &["spec"], reason);
            } else if edit.key.namespace() == client.namespace
                && edit.before.iter().chain(&edit.after).any(restricts)
            {
                self.blame_at(Rank::Setting, &edit, &["spec"], "It changed where the pods may connect to.");
            }
        }
    }

    fn pods<'p>(&self, namespace: &'p str, labels: &'p Labels) -> Pods<'p> {
        let stored = self.read(&NAMESPACE.key("", namespace)).map(|it| it.meta.labels);
        let mut namespace_labels = stored.unwrap_or_default().to_map();
        namespace_labels.insert("kubernetes.io/metadata.name".into(), namespace.into());
        Pods { namespace, namespace_labels: namespace_labels.into(), labels }
    }

    /// Whether `client` reaches `server` under today's policies, with one of them in another version.
    fn allows(
        &self,
        client: &Pods<'_>,
        server: &Pods<'_>,
        ports: &[Value],
        (key, version): (&Key, Option<&Object>),
    ) -> bool {
        [(client, server, true), (server, client, false)].into_iter().all(|(own, other, is_egress)| {
            let stored = self.inquiry.objects.within(NETWORK_POLICY.in_namespace(own.namespace));
            let others = stored.filter(|(it, _)| *it != key).map(|(_, object)| object);
            let all = others.chain(version.filter(|_| key.namespace() == own.namespace));
            let policies = all.filter_map(NetworkPolicy::of).collect_vec();
            let rules = policies.iter().filter_map(|policy| policy.rules(own, is_egress)).collect_vec();
            rules.is_empty()
                || rules.into_iter().flatten().any(|rule| rule.allows(own.namespace, other, ports))
        })
    }
}
