//! An object on its way into the store.

use std::collections::BTreeMap;
use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::canonical::Canonical;
use super::kinds::OWN_API_VERSION;
use super::{Json, Key, Object, RESERVED_KEY, SecretFacts, Seq};

/// An admitted object that has no `resourceVersion` yet.
///
/// It is canonical text with holes where the store fills in, so that the store can number an object
/// and tell whether it changed without building a tree. Members are sorted, except that `apiVersion`,
/// `kind` and `metadata` lead and `status` ends.
#[derive(Clone)]
pub struct Draft {
    text: Vec<u8>,
    metadata_at: usize,
    uid: Option<String>,
    created: Option<String>,
    status: Option<Vec<u8>>,
    keeps_status: bool,
    secret: Option<SecretFacts>,
}

#[derive(Deserialize)]
struct WithStatus<'a> {
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

impl Draft {
    /// Where `object` gives no `uid` or `creationTimestamp` the stored ones stay, or the store sets them.
    pub fn new(object: Value) -> Self {
        let mut body = members(Some(object));
        let mut metadata = members(body.remove("metadata"));
        metadata.remove("resourceVersion");
        let uid = text(metadata.remove("uid"));
        let created = text(metadata.remove("creationTimestamp"));
        let status = body.remove("status").filter(|status| !status.is_null());

        let [api_version, kind] = ["apiVersion", "kind"].map(|name| body.remove(name).unwrap_or_default());
        let mut text = opening(&api_version, &kind);
        let metadata_at = text.len();
        write_members(&mut text, &metadata);
        text.push(b'}');
        write_members(&mut text, &body);

        let status = status.map(|status| without_spare_room(&to_json(&status)));
        Self {
            text: without_spare_room(&text),
            metadata_at,
            uid,
            created,
            status,
            keeps_status: false,
            secret: None,
        }
    }

    /// What [`Self::new`] makes of the tree of `object`, without building that. `None` for anything but an
    /// object with a `spec` and an identity, as a cluster serves one.
    pub fn of_served(object: &Json) -> Option<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        struct Served {
            api_version: String,
            kind: String,
            metadata: BTreeMap<String, Canonical>,
            spec: Canonical,
            status: Option<Canonical>,
        }
        let Served { api_version, kind, mut metadata, spec, status } = object.parse().ok()?;
        metadata.remove("resourceVersion");
        let mut identity = |name| text(serde_json::from_slice(&metadata.remove(name)?.0).ok());
        let uid = Some(identity("uid")?);
        let created = Some(identity("creationTimestamp")?);
        if metadata.contains_key(RESERVED_KEY) {
            return None;
        }

        let mut text = opening(&api_version, &kind);
        let metadata_at = text.len();
        for (name, value) in &metadata {
            write_name(&mut text, name);
            text.extend(&value.0);
        }
        let text = [&text[..], br#"},"spec":"#, &spec.0].concat();
        let status = status.map(|status| without_spare_room(&status.0));
        Some(Self { text, metadata_at, uid, created, status, keeps_status: false, secret: None })
    }

    /// One of the read-only objects that deciders publish. The members of `status` keep their order.
    pub(crate) fn published(key: &Key, labels: &[(&str, &str)], status: &impl Serialize) -> Self {
        let mut text = opening(&OWN_API_VERSION, &key.kind().name);
        let metadata_at = text.len();
        if !labels.is_empty() {
            write_member(&mut text, "labels", &BTreeMap::from_iter(labels.iter().copied()));
        }
        write_member(&mut text, "name", &key.name());
        if !key.namespace().is_empty() {
            write_member(&mut text, "namespace", &key.namespace());
        }
        text.push(b'}');
        let status = Some(to_json(status));
        Self { text, metadata_at, uid: None, created: None, status, keeps_status: false, secret: None }
    }

    /// As in a feed: if the draft gives no status, the stored one stays.
    pub fn keeping_status(self) -> Self {
        Self { keeps_status: true, ..self }
    }

    /// Every Secret needs this.
    pub fn with_secret(self, facts: SecretFacts) -> Self {
        Self { secret: Some(facts), ..self }
    }

    pub fn gives_uid(&self) -> bool {
        self.uid.is_some()
    }

    pub fn size(&self) -> usize {
        self.text.len() + self.status.as_ref().map_or(0, Vec::len)
    }

    /// Fills the holes from `stored`. Returns false, and takes nothing, if that has another uid.
    pub(crate) fn inherit(&mut self, stored: &Object) -> bool {
        let uid = stored.uid();
        if *self.uid.get_or_insert_with(|| uid.clone()) != uid {
            return false;
        }
        self.created.get_or_insert_with(|| stored.creation_timestamp());
        if self.keeps_status && self.status.is_none() {
            let WithStatus { status } = stored.parse().expect("a stored object is a map");
            self.status = status.map(|status| status.get().into());
        }
        true
    }

    /// Fills the holes that are left in a new object.
    pub(crate) fn set_identity(&mut self, uid: impl FnOnce() -> String, created: impl FnOnce() -> String) {
        self.uid.get_or_insert_with(uid);
        self.created.get_or_insert_with(created);
    }

    /// The object as the record `seq` holds it. Outside the store, the draft must give its identity.
    pub fn numbered(&self, seq: Seq) -> Object {
        let (head, rest) = self.text.split_at(self.metadata_at);
        let mut json = Vec::with_capacity(self.size() + 160);
        json.extend(head);
        write!(json, r#""resourceVersion":"{seq}""#).expect("a Vec takes any write");
        write_member(&mut json, "uid", &self.uid);
        write_member(&mut json, "creationTimestamp", &self.created);
        json.extend(rest);
        if let Some(status) = &self.status {
            json.extend(br#","status":"#);
            json.extend(status);
        }
        json.push(b'}');
        Object::new(seq, Json::written(json), self.secret.clone())
    }
}

fn members(value: Option<Value>) -> Map<String, Value> {
    match value {
        Some(Value::Object(members)) => members,
        _ => Map::new(),
    }
}

fn text(value: Option<Value>) -> Option<String> {
    match value {
        Some(Value::String(text)) if !text.is_empty() => Some(text),
        _ => None,
    }
}

/// The text up to the first member of `metadata`.
fn opening(api_version: &impl Serialize, kind: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(256);
    json.extend(br#"{"apiVersion":"#);
    write_value(&mut json, api_version);
    write_member(&mut json, "kind", kind);
    json.extend(br#","metadata":{"#);
    json
}

/// A large import holds all its drafts at once, and the allocator would not shrink a buffer in place.
fn without_spare_room(text: &[u8]) -> Vec<u8> {
    text.to_vec()
}

fn write_members(json: &mut Vec<u8>, members: &Map<String, Value>) {
    members.iter().for_each(|(name, value)| write_member(json, name, value));
}

/// A member that follows another.
fn write_member(json: &mut Vec<u8>, name: &str, value: &impl Serialize) {
    write_name(json, name);
    write_value(json, value);
}

fn write_name(json: &mut Vec<u8>, name: &str) {
    json.push(b',');
    write_value(json, &name);
    json.push(b':');
}

fn write_value(json: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(json, value).expect("reckon's types have text keys");
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("reckon's types have text keys")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn served(rest: &str) -> Json {
        let metadata = r#"{"uid": "u\"1", "name": "a", "resourceVersion": "9", "creationTimestamp": "t"}"#;
        serde_json::from_str(&format!(
            r#"{{"kind": "Pod", "apiVersion": "v1", "metadata": {metadata}, {rest}}}"#
        ))
        .unwrap()
    }

    #[test]
    fn a_served_object_is_stored_as_its_tree_would_be() {
        for rest in [r#""spec": {}, "status": null"#, r#""status": {"b": 1, "a": [2]}, "spec": {"uid": 3}"#] {
            let json = served(rest);
            let stored = Draft::of_served(&json).unwrap().numbered(Seq(1));
            assert_eq!(stored.bytes(), Draft::new(json.to_value()).numbered(Seq(1)).bytes());
            assert_eq!(stored.uid(), "u\"1");
        }
        assert!(Draft::of_served(&served(r#""spec": {}, "data": {}"#)).is_none());
    }
}
