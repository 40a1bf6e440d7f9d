//! How objects are named.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A group and a kind. The version is no part of an object's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind<'a> {
    pub group: &'a str,
    pub name: &'a str,
}

impl<'a> Kind<'a> {
    pub const fn new(group: &'a str, name: &'a str) -> Self {
        Self { group, name }
    }

    /// The kind that a manifest's `apiVersion` and `kind` name.
    pub fn of_manifest(api_version: &'a str, name: &'a str) -> Self {
        Self::new(api_version.split_once('/').map_or("", |(group, _)| group), name)
    }

    /// The inverse of [`Key::kind_prefix`].
    pub(super) fn of_prefix(prefix: &'a str) -> Self {
        let (group, name) = prefix[..prefix.len() - 1].split_once('/').expect("it is the start of a key");
        Self::new(group, name)
    }

    /// `namespace` is empty for a cluster-wide object. Only `name` may hold a `/`.
    pub fn key(self, namespace: &str, name: &str) -> Key {
        let kind_at = self.group.len() + 1;
        let namespace_at = kind_at + self.name.len() + 1;
        let name_at = namespace_at + namespace.len() + 1;
        let text = [self.group, self.name, namespace, name].join("/").into();
        Key { text, kind_at: kind_at as u32, namespace_at: namespace_at as u32, name_at: name_at as u32 }
    }

    pub fn everywhere(self) -> Scope {
        Scope(format!("{}/{}/", self.group, self.name))
    }

    pub fn in_namespace(self, namespace: &str) -> Scope {
        self.names_from(namespace, "")
    }

    pub fn names_from(self, namespace: &str, prefix: &str) -> Scope {
        Scope([self.group, self.name, namespace, prefix].join("/"))
    }
}

impl fmt::Display for Kind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group {
            "" => f.write_str(self.name),
            group => write!(f, "{}.{group}", self.name),
        }
    }
}

/// An object's identity, cheap to clone.
///
/// It is stored as `group/Kind/namespace/name`, so the objects of a kind lie together, in the order
/// in which Kubernetes lists them. It is shown as `Kind/namespace/name`, or `Kind/name`.
#[derive(Clone)]
pub struct Key {
    text: Arc<str>,
    kind_at: u32,
    namespace_at: u32,
    name_at: u32,
}

impl Key {
    pub fn parse(text: &str) -> Option<Self> {
        let mut starts = text.match_indices('/').map(|(at, _)| at as u32 + 1);
        let kind_at = starts.next()?;
        let namespace_at = starts.next()?;
        let name_at = starts.next()?;
        Some(Self { text: text.into(), kind_at, namespace_at, name_at })
    }

    pub fn kind(&self) -> Kind<'_> {
        Kind::new(self.part(0, self.kind_at), self.part(self.kind_at, self.namespace_at))
    }

    /// Empty for a cluster-wide object.
    pub fn namespace(&self) -> &str {
        self.part(self.namespace_at, self.name_at)
    }

    pub fn name(&self) -> &str {
        &self.text[self.name_at as usize..]
    }

    /// `namespace/name`, or the name alone for a cluster-wide object.
    pub fn path(&self) -> &str {
        let from = if self.namespace().is_empty() { self.name_at } else { self.namespace_at };
        &self.text[from as usize..]
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// `group/Kind/`.
    pub(super) fn kind_prefix(&self) -> &str {
        &self.text[..self.namespace_at as usize]
    }

    fn part(&self, from: u32, next: u32) -> &str {
        &self.text[from as usize..next as usize - 1]
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            "" => write!(f, "{}/{}", self.kind().name, self.name()),
            _ => f.write_str(&self.text[self.kind_at as usize..]),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.text, &other.text) || self.text == other.text
    }
}

impl Eq for Key {}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        self.text.cmp(&other.text)
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(KeyVisitor)
    }
}

struct KeyVisitor;

impl de::Visitor<'_> for KeyVisitor {
    type Value = Key;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("group/Kind/namespace/name")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Key, E> {
        Key::parse(text).ok_or_else(|| E::custom("expected group/Kind/namespace/name"))
    }
}

/// A run of neighbouring keys: a kind, a kind in one namespace, or names with one prefix there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Scope(String);

impl Scope {
    pub fn contains(&self, key: &Key) -> bool {
        key.as_str().starts_with(&self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// As much of `group/Kind/` as it gives.
    pub(super) fn kind_prefix(&self) -> &str {
        self.0.match_indices('/').nth(1).map_or(&self.0, |(at, _)| &self.0[..=at])
    }

    /// A bound for searches. Only its order means anything.
    pub(super) fn first_key(&self) -> Key {
        Key { text: self.0.as_str().into(), kind_at: 1, namespace_at: 1, name_at: 1 }
    }
}
