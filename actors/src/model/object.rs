//! A stored object.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CONTENT_ANNOTATION, Draft, Json, REDACTED_ANNOTATION, SecretFacts, Seq, Unreadable, secret};

/// One version of an object, as the JSON that clients get. A clone is a pointer copy.
///
/// The text always begins `{"apiVersion":"…","kind":"…","metadata":{"resourceVersion":"…",`, which
/// `uid` and `creationTimestamp` follow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object(Arc<Version>);

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Version {
    seq: Seq,
    json: Json,
    #[serde(with = "secret::stored")]
    secret: Option<Box<SecretFacts>>,
}

/// The parts of `metadata` that deciders read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Metadata {
    #[serde(default)]
    pub uid: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub labels: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub annotations: BTreeMap<String, String>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(map: D) -> Result<BTreeMap<String, String>, D::Error> {
    Option::deserialize(map).map(Option::unwrap_or_default)
}

impl Object {
    pub(super) fn new(seq: Seq, json: Json, secret: Option<SecretFacts>) -> Self {
        Self(Arc::new(Version { seq, json, secret: secret.map(Box::new) }))
    }

    /// The seq of the record that stored this version: its `resourceVersion`.
    pub fn seq(&self) -> Seq {
        self.0.seq
    }

    pub fn json(&self) -> &Json {
        &self.0.json
    }

    pub fn bytes(&self) -> &Bytes {
        self.0.json.bytes()
    }

    pub fn secret(&self) -> Option<&SecretFacts> {
        self.0.secret.as_deref()
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Unreadable> {
        self.0.json.parse()
    }

    pub fn to_value(&self) -> Value {
        self.0.json.to_value()
    }

    pub(crate) fn uid(&self) -> String {
        self.leading_member(r#","uid":"#)
    }

    pub(super) fn creation_timestamp(&self) -> String {
        self.leading_member(r#","creationTimestamp":"#)
    }

    /// Reads one of the members that `metadata` begins with, and parses nothing else. Inside a string the
    /// quotes of `key` would be escaped.
    fn leading_member(&self, key: &str) -> String {
        let value = memmem::find(self.bytes(), key.as_bytes()).map(|at| &self.bytes()[at + key.len()..]);
        let text = value
            .and_then(|value| String::deserialize(&mut serde_json::Deserializer::from_slice(value)).ok());
        text.expect("the store sets every object's identity")
    }

    pub fn metadata(&self) -> Result<Metadata, Unreadable> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Metadata,
        }
        self.parse::<Head>().map(|head| head.metadata)
    }

    /// Whether an audit log showed only that the object exists. Nothing follows from what it lacks.
    pub fn content_is_unknown(&self) -> bool {
        // Such an object holds little more than its name, so a large one need not be parsed.
        const MAX_BYTES: usize = 2048;
        self.bytes().len() <= MAX_BYTES
            && memmem::find(self.bytes(), CONTENT_ANNOTATION.as_bytes()).is_some()
            && self.metadata().is_ok_and(|metadata| metadata.annotations.contains_key(CONTENT_ANNOTATION))
    }

    /// Its content as a draft, to be stored again.
    pub fn to_draft(&self) -> Draft {
        self.draft_of(self.to_value())
    }

    /// The object as anybody may see it: a Secret has digests in place of its values.
    pub fn concealed(&self) -> Self {
        let Some(facts) = self.secret() else { return self.clone() };
        let mut secret = self.to_value();
        facts.conceal(&mut secret);
        Draft::new(secret).with_secret(facts.concealed()).numbered(self.seq())
    }

    /// Whether it is a Secret whose values were not recorded.
    pub fn is_redacted(&self) -> bool {
        let Some(facts) = self.secret() else { return false };
        let text = String::from_utf8_lossy(self.bytes());
        text.contains(REDACTED_ANNOTATION)
            || self.content_is_unknown()
            || secret::may_hold_placeholder(&text) && facts.are_hidden_in(&mut self.to_value())
    }

    /// The object as a client gets it. A Secret whose values are hidden from the client, or were not
    /// recorded, carries [`REDACTED_ANNOTATION`].
    pub fn served(&self, read_only: bool) -> Self {
        if self.secret().is_none() || !read_only && !self.is_redacted() {
            return self.clone();
        }
        let concealed = self.concealed();
        if !concealed.is_redacted() {
            return concealed;
        }
        let mut secret = concealed.to_value();
        secret::mark_as_redacted(&mut secret);
        concealed.draft_of(secret).numbered(self.seq())
    }

    fn draft_of(&self, content: Value) -> Draft {
        match self.secret() {
            Some(facts) => Draft::new(content).with_secret(facts.clone()),
            None => Draft::new(content),
        }
    }
}
