//! JSON kept as text.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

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
        Self::written(serde_json::to_vec(value).expect("reckon's types have text keys"))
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

    pub fn to_value(&self) -> serde_json::Value {
        serde_json::from_slice(&self.0).expect("only valid JSON is kept")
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
            Bytes::deserialize(deserializer).map(Self)
        }
    }
}
