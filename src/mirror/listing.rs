//! The requests with which a reflector begins: reading a collection's state, and opening its watch.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::cluster::{Cluster, Events, Page, Status, WATCH_TIMEOUT, WatchEvent, parse};
use super::selection::{Collection, Selection};
use crate::input::Manifest;
use crate::input::watch::{EventType, highest_version, version_of};

/// How long a watch is read for a state whose end it may never tell.
const STATE_SECONDS: u32 = 5;
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// Where a collection's watch goes on from.
#[derive(Clone)]
pub enum Position {
    Unknown,
    At(String),
    /// The list gave no version, so this is taken from its items.
    Guessed(String),
    /// No guess would do, so the state is read from a watch.
    Unlistable,
}

/// All objects of a collection.
pub struct Listing {
    pub manifests: Vec<Manifest>,
    pub position: Position,
    /// When it was asked for.
    pub time: Timestamp,
}

/// What an attempt on a collection brought.
pub enum Opened {
    Listed(Listing),
    Watching(Events),
    /// The cluster's version is older than the position, as after a restore of etcd.
    WentBack,
}

/// One attempt on a collection, which runs as a task of its own.
pub struct Attempt {
    pub cluster: Cluster,
    pub collection: Collection,
    pub selection: Arc<Selection>,
    /// When the cluster last answered a part of it.
    pub progress: Arc<Mutex<Instant>>,
}

impl Attempt {
    /// Lists, or where there is a `position`, watches from it. `is_fresh` tells that it was just listed.
    pub async fn open(&self, position: Position, is_fresh: bool) -> Result<Opened> {
        let version = match position {
            Position::Unknown => return self.list().await.map(Opened::Listed),
            Position::Unlistable => return self.read_initial_events().await.map(Opened::Listed),
            Position::At(version) if !is_fresh && self.is_in_future(&version).await? => {
                return Ok(Opened::WentBack);
            }
            Position::At(version) | Position::Guessed(version) => version,
        };
        let path = self.collection.watch_path(&version, WATCH_TIMEOUT.as_secs() as u32)?;
        self.cluster.watch(&path).await.map(Opened::Watching)
    }

    /// kube-apiserver accepts a watch from a version that it has not reached, and sends nothing until it has.
    async fn is_in_future(&self, version: &str) -> Result<bool> {
        // A collection that is slow to list can still be watched.
        let page = timeout(PROBE_TIMEOUT, self.cluster.get::<Value>(&self.collection.probe_path()?)).await;
        let present = page.ok().transpose()?.and_then(|page| version_of(&page)?.parse::<u64>().ok());
        Ok(present.zip(version.parse::<u64>().ok()).is_some_and(|(present, version)| present < version))
    }

    async fn list(&self) -> Result<Listing> {
        let time = Timestamp::now();
        let mut manifests = Vec::new();
        let mut versions = Vec::new();
        let mut token = None;
        loop {
            let Page { metadata, items } = self.cluster.get_page(&self.collection.page_path(token)?).await?;
            for item in items.into_iter().flatten() {
                let received = self.selection.receive(&self.collection, &item)?;
                versions.extend(received.version);
                manifests.extend(received.manifest);
            }
            *self.progress.lock() = Instant::now();
            let text =
                |name: &str| metadata[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
            token = text("continue");
            if token.is_none() {
                let position = match text("resourceVersion") {
                    Some(version) => Position::At(version),
                    None => {
                        Position::Guessed(highest_version(versions.iter().map(String::as_str))?.to_string())
                    }
                };
                return Ok(Listing { manifests, position, time });
            }
        }
    }

    /// Reads the state from the start of a watch, together with the event that shows it to be over.
    async fn read_initial_events(&self) -> Result<Listing> {
        let time = Timestamp::now();
        let mut version = "0".to_owned();
        let mut events = self.cluster.watch(&self.collection.watch_path(&version, STATE_SECONDS)?).await?;
        let mut state = BTreeMap::new();
        while let Some(WatchEvent { r#type, object: json }) = events.try_next().await? {
            let object: Value = parse(json.bytes())?;
            version = version_of(&object).map_or(version, str::to_owned);
            let name = format!("{}/{}", object["metadata"]["namespace"], object["metadata"]["name"]);
            match r#type {
                EventType::Added | EventType::Modified => drop(state.insert(name, object)),
                EventType::Deleted => drop(state.remove(&name)),
                EventType::Bookmark => {}
                EventType::Error => return Err(Status::of_event(&json).into()),
            }
            if !r#type.continues_initial_state() {
                break;
            }
        }
        let manifests =
            state.into_values().filter_map(|object| self.selection.manifest(&self.collection, object));
        Ok(Listing { manifests: manifests.collect(), position: Position::Guessed(version), time })
    }
}
