//! The files that people already have: manifests, dumps, archives, audit logs and recorded watches.
//!
//! `files` finds the files of a path, `documents` cuts one into JSON texts (converting YAML where it
//! must), and `batch` tells what each text is. `audit` and `watch` read the texts that are `history`,
//! `juju` those that are bundles and charms, and `catalog` the files of an operator catalog.

pub mod audit;
mod batch;
pub mod catalog;
mod documents;
mod dump;
mod files;
mod history;
mod indexignore;
pub(crate) mod juju;
mod limits;
pub(crate) mod render;
pub(crate) mod revision;
#[cfg(test)]
mod tests;
pub mod watch;

use reckon_actors::model::{Json, Kind};
use serde::{Deserialize, Serialize};

pub use batch::{Batch, read_all};
pub use history::{Address, Change, Event};

/// One object as a file gave it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// Where it begins, such as `fleet/gateways.yaml:12`.
    pub origin: String,
    pub json: Json,
}

impl Manifest {
    /// `None` if it does not say, in plain strings.
    pub fn kind(&self) -> Option<Kind<'_>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Head<'a> {
            api_version: &'a str,
            kind: &'a str,
        }
        let Head { api_version, kind } = serde_json::from_slice(self.json.bytes()).ok()?;
        Some(Kind::of_manifest(api_version, kind))
    }
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
