//! What deciders may know of a Secret.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ClusterFacts, Digest, DigestKey};

/// The annotation in which `kubectl apply` repeats an object, with any values of a Secret.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Journaled beside each Secret. Deciders and the digest read this and never the values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretFacts {
    pub digests: BTreeMap<String, Digest>,
    /// Present if the Secret is labelled as an Argo CD cluster.
    pub cluster: Option<ClusterFacts>,
}

impl SecretFacts {
    /// Reads a Secret whose `stringData` is already folded into `data`.
    pub fn read(secret: &Value, key: &DigestKey) -> Self {
        let data = secret["data"].as_object().into_iter().flatten();
        let values: BTreeMap<&str, Vec<u8>> =
            data.map(|(name, value)| (name.as_str(), decode(value.as_str().unwrap_or_default()))).collect();
        Self {
            digests: values.iter().map(|(&name, value)| (name.to_owned(), key.digest(value))).collect(),
            cluster: ClusterFacts::read(&secret["metadata"]["labels"], &values),
        }
    }

    /// Puts each value's digest in its place, and drops the annotation that repeats the values.
    pub fn conceal(&self, secret: &mut Value) {
        for (name, value) in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
            let digest = self.digests.get(name).map(Digest::to_string).unwrap_or_default();
            *value = BASE64_STANDARD.encode(format!("hidden:{digest}")).into();
        }
        if let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
            annotations.remove(LAST_APPLIED);
        }
        if let Some(members) = secret.as_object_mut() {
            members.remove("stringData");
        }
    }
}

/// As in Go, line breaks are ignored. A feed may hold text that is not base64; it stands for itself.
fn decode(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).unwrap_or_else(|_| text.into())
}
