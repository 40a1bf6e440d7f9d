//! A Pod as it is recorded, made without its tree. Pods are most of what a cluster sends, and their trees
//! would cost more than all the rest of recording them.

use std::collections::BTreeMap;

use reckon_actors::model::kinds::POD;
use reckon_actors::model::{Draft, Json, Key};
use reckon_actors::store::Write;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::churn::{LEADER_ANNOTATION, MANAGER_ORDER};
use crate::admission::Feed;

/// How a [`Recorded`] begins.
const OPENING: &[u8] = br#"{"apiVersion":"v1","kind":"Pod","metadata":"#;

type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Received<'a> {
    #[serde(rename = "apiVersion")]
    _api_version: Option<IgnoredAny>,
    #[serde(rename = "kind")]
    _kind: Option<IgnoredAny>,
    #[serde(borrow)]
    metadata: Members<'a>,
    spec: &'a RawValue,
    status: Option<&'a RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Recorded<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Metadata<'a>,
    spec: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'a RawValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(flatten)]
    rest: Members<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    managed_fields: Option<Vec<Members<'a>>>,
}

/// The Pod as the way through a tree would leave it, and its `resourceVersion`. `None` for an unusual one.
pub fn recorded(pod: &Json, keeps_churn: bool) -> Option<(Json, String)> {
    let Received { mut metadata, spec, status, .. } = pod.parse().ok()?;
    let version: String = serde_json::from_str(metadata.get("resourceVersion")?.get()).ok()?;
    let holds_a_lease = metadata.get("annotations").is_some_and(|all| all.get().contains(LEADER_ANNOTATION));
    if version.is_empty() || holds_a_lease {
        return None;
    }
    let mut managed_fields = None;
    if !keeps_churn && let Some(managers) = metadata.remove("managedFields") {
        let mut managers: Vec<Members> = serde_json::from_str(managers.get()).ok()?;
        managers.iter_mut().for_each(|manager| _ = manager.remove("time"));
        managers
            .sort_by_key(|manager| MANAGER_ORDER.map(|name| manager.get(name).map_or("null", |it| it.get())));
        managed_fields = Some(managers);
    }
    let metadata = Metadata { rest: metadata, managed_fields };
    Some((Json::of(&Recorded { api_version: "v1", kind: "Pod", metadata, spec, status }), version))
}

/// Takes the Pods out of a mirror's feed. They need no admission: the cluster has given them their defaults.
pub fn take_writes(feed: &mut Feed) -> Vec<Write> {
    let put = |pod: &Json| Some(Write::put(key(pod)?, Draft::of_served(pod)?));
    let mut writes = Vec::new();
    feed.manifests.retain(|it| put(&it.json).map(|write| writes.push(write)).is_none());
    feed.deletions.retain(|it| key(&it.json).map(|key| writes.push(Write::delete(key))).is_none());
    writes
}

/// `None` for an object of another kind, and for a Pod that no cluster would serve.
fn key(object: &Json) -> Option<Key> {
    #[derive(Deserialize)]
    struct Name<'a> {
        namespace: &'a str,
        name: &'a str,
    }
    let metadata = object.bytes().strip_prefix(OPENING)?;
    let Name { namespace, name } =
        Name::deserialize(&mut serde_json::Deserializer::from_slice(metadata)).ok()?;
    let is_plain = !name.is_empty() && !namespace.is_empty() && !namespace.contains('/');
    is_plain.then(|| POD.key(namespace, name))
}

#[cfg(test)]
mod tests {
    use reckon_actors::model::{DigestKey, Objects, Seq};
    use serde_json::Value;

    use super::*;
    use crate::admission::admit_feed;
    use crate::input::Manifest;
    use crate::kinds::Registry;
    use crate::mirror::churn;

    const LISTED: &str = r#"{
        "metadata": {
            "name": "web", "namespace": "shop", "uid": "1", "resourceVersion": "7", "creationTimestamp": "2026-01-01T00:00:00Z",
            "managedFields": [
                {"manager": "kubelet", "subresource": "status", "time": "2026-01-01T00:00:00Z", "fieldsV1": {"f:b": {}, "f:a": {}}},
                {"manager": "kubelet", "time": "2026-01-01T00:00:01Z"},
                {"manager": "helm", "time": "2026-01-01T00:00:02Z"}
            ]
        },
        "spec": {
            "restartPolicy": "Never", "dnsPolicy": "Default", "schedulerName": "s", "securityContext": {},
            "terminationGracePeriodSeconds": 1, "enableServiceLinks": false
        },
        "status": {"phase": "Running", "message": "a \u003c b"}
    }"#;

    fn feed(json: Json) -> Feed {
        Feed { manifests: vec![Manifest { origin: "pods".into(), json }], exact: true, ..Feed::default() }
    }

    fn stored(writes: &[Write]) -> Value {
        let [Write::Put { key, draft, .. }] = writes else { panic!("one write") };
        [key.as_str(), str::from_utf8(draft.numbered(Seq(1)).bytes()).unwrap()].into()
    }

    #[test]
    fn a_pod_is_stored_as_its_tree_would_be() {
        let listed: Json = serde_json::from_str(LISTED).unwrap();
        for keeps_churn in [false, true] {
            let mut tree = listed.to_value();
            tree["apiVersion"] = "v1".into();
            tree["kind"] = "Pod".into();
            if !keeps_churn {
                churn::remove(POD, &mut tree, jiff::Timestamp::UNIX_EPOCH);
            }
            let (pod, version) = recorded(&listed, keeps_churn).unwrap();
            assert_eq!((pod.to_value(), version.as_str()), (tree.clone(), "7"));
            let admitted = admit_feed(
                feed(Json::of(&tree)),
                &Registry::default(),
                &Objects::default(),
                &DigestKey([0; 32]),
            );
            let mut mirrored = feed(pod);
            assert_eq!(stored(&take_writes(&mut mirrored)), stored(&admitted.unwrap().writes));
            assert!(mirrored.manifests.is_empty());
        }
    }
}
