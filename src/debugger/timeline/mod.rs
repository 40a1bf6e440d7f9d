//! History at a glance: how much happened when, for any stretch of time and any search.
//!
//! To decode a million records takes seconds. So the journal is read once into an [`Index`], which lies in
//! files beside it and only grows by what is new. The journal alone is the truth: any file can be made anew.

mod bands;
mod chunk;
mod churn;
mod count;
mod facets;
mod files;
mod health;
mod index;
mod intake;
mod rows;
mod scale;
mod search;
mod summary;
mod survey;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use reckon_actors::history::History;
use reckon_actors::model::Seq;
use reckon_actors::system::System;
use tokio::sync::Mutex;

pub use bands::{Band, BandView, Bands, Changes, Span};
pub use facets::Facets;
pub use health::Health;
pub use index::Index;
pub use rows::{Expansion, Group, Line, Row};
pub use search::Search;
pub use survey::{Bar, Lane, Survey, View, Window};

use crate::runtime::blocking::blocking;

/// How often a daemon brings the index up to date unasked.
const UPDATE_INTERVAL: Duration = Duration::from_secs(10);
/// A daemon at which nobody has looked for this long gives back the memory of what it had read.
const IDLE: Duration = Duration::from_secs(600);

/// The index of one history, shared by those who ask.
#[derive(Clone, Default)]
pub struct Cache(Arc<Mutex<Held>>);

#[derive(Default)]
struct Held {
    index: Index,
    asked: Option<Instant>,
}

impl From<Index> for Cache {
    fn from(index: Index) -> Self {
        Self(Arc::new(Mutex::new(Held { index, asked: None })))
    }
}

impl Cache {
    /// Brings the index up to date, and asks it `question` on a thread that may block.
    pub async fn ask<T: Send + 'static>(
        &self,
        history: History,
        question: impl FnOnce(&Index) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.update(history, |held| {
            held.asked = Some(Instant::now());
            question(&held.index)
        })
        .await
    }

    /// Keeps the index of a daemon up to date, so that the first look has little to read.
    pub(crate) async fn follow(self, system: System) {
        // After a crash the deciders need the processor more.
        let _ = system.settled().await;
        loop {
            tokio::time::sleep(UPDATE_INTERVAL).await;
            let update = async {
                self.update(system.history(), |Held { index, asked }| {
                    if asked.is_none_or(|asked| asked.elapsed() > IDLE) {
                        index.unload();
                    }
                    Ok(index.bytes_on_disk())
                })
                .await
            };
            // As a question, it sees the same start of history as a look does while a trim waits.
            match system.question(update).await {
                Ok(bytes) => system.set_derived_bytes(bytes),
                // Damage is reported by the daily check.
                Err(error) => tracing::debug!("the timeline's index is not up to date: {error:#}"),
            }
        }
    }

    /// Removes the files of what a trim to `base` has taken. Without a daemon, no update would.
    pub(crate) async fn remove_before(&self, base: Seq) {
        self.0.lock().await.index.files.remove_before(base);
    }

    async fn update<T: Send + 'static>(
        &self,
        history: History,
        then: impl FnOnce(&mut Held) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut held = self.0.clone().lock_owned().await;
        blocking(move || {
            held.index.catch_up(&history)?;
            held.index.classify(&history)?;
            then(&mut held)
        })
        .await
    }
}
