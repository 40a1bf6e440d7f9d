//! JSON kept as text.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use bytes::Bytes;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// serde_json takes a map with this key for JSON in a string, so it cannot read the map as it is.
pub const RESERVED_KEY: &str = "$serde_json::private::RawValue";
/// Leaves room below serde_json's limit of 128 for the lists and replies that hold an object.
pub(super) const MAX_DEPTH: usize = 110;

/// One JSON value as shared bytes, which is how bincode, having no self-description, can carry it.
#[derive(Clone, PartialEq, Eq)]
pub struct Json(Bytes);

/// JSON that lacks the expected shape. It shows the field path and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct Unreadable {
    pub path: String,
    pub cause: String,
}

impl Json {
    pub fn of(value: &impl Serialize) -> Self {
        // A buffer that has grown is up to twice too large, and the allocator would not shrink it.
        Self(Bytes::copy_from_slice(&serde_json::to_vec(value).expect("reckon's types have text keys")))
    }

    pub(super) fn written(text: Vec<u8>) -> Self {
        Self(text.into_boxed_slice().into())
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Unreadable> {
        // Checking the text as a whole is far quicker than string by string.
        let text = str::from_utf8(&self.0)
            .map_err(|cause| Unreadable { path: ".".into(), cause: cause.to_string() })?;
        // Tracking the path is slow, so it is done only to describe a failure.
        serde_json::from_str(text).or_else(|_| {
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| {
                let cause = error.inner().to_string();
                let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
                Unreadable { path: error.path().to_string(), cause: cause.to_owned() }
            })
        })
    }

    /// The JSON as a tree. This cannot fail: see [`read_value`].
    pub fn to_value(&self) -> Value {
        read_value(&self.0).expect("only valid JSON is kept")
    }
}

/// Reads any JSON into a tree that can be written and read again, also inside a reply.
///
/// Admission refuses what needs altering for that, but a mirrored cluster or an older directory may hold it.
/// [`RESERVED_KEY`] gets a second `$`, and what nests too deep becomes a string.
pub fn read_value(json: &[u8]) -> serde_json::Result<Value> {
    let escaped = escape_reserved_key(json);
    let json = escaped.as_deref().unwrap_or(json);
    match serde_json::from_slice(json) {
        Ok(value) if !nests_deeper(&value, MAX_DEPTH) => Ok(value),
        _ => read_by_levels(serde_json::from_slice(json)?, MAX_DEPTH),
    }
}

/// `None` if there is none. Inside a string the quotes would be escaped, so only a key matches.
fn escape_reserved_key(json: &[u8]) -> Option<Vec<u8>> {
    static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(RESERVED_KEY));
    FINDER.find(json)?;
    let text = str::from_utf8(json).ok()?;
    Some(text.replace(&format!("\"{RESERVED_KEY}\":"), &format!("\"${RESERVED_KEY}\":")).into())
}

fn nests_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| nests_deeper(item, levels - 1)),
        Value::Object(members) => levels == 0 || members.values().any(|it| nests_deeper(it, levels - 1)),
        _ => false,
    }
}

fn read_by_levels(json: &RawValue, levels: usize) -> serde_json::Result<Value> {
    let text = json.get();
    match text.as_bytes().first() {
        Some(b'[' | b'{') if levels == 0 => Ok(text.into()),
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            items.into_iter().map(|item| read_by_levels(item, levels - 1)).collect()
        }
        Some(b'{') => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
            members.into_iter().map(|(name, it)| Ok((name, read_by_levels(it, levels - 1)?))).collect()
        }
        _ => serde_json::from_str(text),
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The text may hold a Secret's values, which must not reach a trace.
        write!(f, "Json({} bytes)", self.0.len())
    }
}

/// Inside JSON it is the value itself; inside bincode, its bytes.
impl Serialize for Json {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serde_json::from_slice::<&RawValue>(&self.0)
                .map_err(serde::ser::Error::custom)?
                .serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            let text = Box::<str>::from(Box::<RawValue>::deserialize(deserializer)?);
            Ok(Self(text.into_boxed_bytes().into()))
        } else {
            // Format 1 may hold the reserved key.
            Bytes::deserialize(deserializer)
                .map(|json| Self(escape_reserved_key(&json).map_or(json, Bytes::from)))
        }
    }
}
