//! Follows one collection: list, watch, and list again where the watch cannot go on.
//!
//! Each reflector waits, fails and retries by itself, so that no kind holds up another.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::backoff::Backoff;
use super::cluster::{Cluster, Events, Status, WATCH_TIMEOUT, WatchEvent};
use super::listing::{Attempt, Listing, Opened, Position};
use super::record::Record;
use super::selection::{Collection, Received, Selection};
use crate::input::Manifest;
use crate::input::watch::EventType;

/// A watch that ends sooner is opened again less and less eagerly.
const HEALTHY_WATCH: Duration = Duration::from_secs(10);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);
/// The others do not wait for a list that has brought nothing for this long.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(3);
/// A server that is starting refuses much for a moment, so only a longer failure is reported.
pub const REPORT_DELAY: Duration = Duration::from_secs(10);
/// A watch that was resumed after an outage has this long to catch up, and is then checked against a list.
const VERIFY_DELAY: Duration = Duration::from_secs(5);

pub struct Reflector {
    pub collection: Collection,
    state: State,
    position: Position,
    backoff: Backoff,
    failure: Option<Failure>,
    has_watched: bool,
    /// When the cluster last showed that the journal was up to date.
    pub seen: Timestamp,
    /// Why changes since then may be missing or late.
    pub gap_reason: Option<GapReason>,
}

/// The mutexes are never locked. They only let a reflector be shared across an `await`.
enum State {
    /// `is_fresh` if the position comes from a list that was just journaled.
    Waiting {
        until: Instant,
        is_fresh: bool,
    },
    Opening {
        task: JoinSet<Result<Opened, OpenError>>,
        progress: Arc<Mutex<Instant>>,
    },
    /// Waits for the recorder to journal the list.
    Listed {
        listing: Listing,
        since: Instant,
    },
    /// Waits for the recorder to journal the gap, which comes before the changes that were made in it.
    Resumed {
        events: Mutex<Events>,
        since: Instant,
    },
    Watching {
        events: Mutex<Events>,
        since: Instant,
        verify_at: Option<Instant>,
    },
}

enum OpenError {
    Cluster(anyhow::Error),
    Collection(anyhow::Error),
}

/// Why the cluster does not show a collection.
#[derive(Clone)]
pub struct Failure {
    pub code: Option<u16>,
    pub message: String,
    since: Instant,
    /// It came as an event of a watch, so that the next watch opens proves nothing.
    is_in_stream: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GapReason {
    Stopped,
    Disconnected,
    Refused,
    Expired,
    Restored,
    Unverified,
    Unstored,
}

impl GapReason {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Stopped => "the mirror was not running",
            Self::Disconnected => "the cluster could not be reached",
            Self::Refused => "the cluster refused to show these kinds",
            Self::Expired => "the cluster no longer had the changes of this time",
            Self::Restored => "the cluster went back to an earlier version, as after a restore of etcd",
            Self::Unverified => "after an outage, a new list differed from what the watch had brought",
            Self::Unstored => "the journal could not take the changes of this time",
        }
    }

    /// Whether it is no gap if the new list shows no difference. The version of a quiet collection
    /// expires all the time, on a server that sends no bookmarks.
    pub fn needs_difference(self) -> bool {
        matches!(self, Self::Expired | Self::Unverified)
    }
}

/// What a reflector has for the recorder.
pub enum Report {
    Change(WatchedChange),
    /// Not this collection but the cluster as a whole fails, or is another one.
    ClusterFailed(anyhow::Error),
    /// The collection may have been uninstalled, or have moved to another version.
    NotFound,
    StateChanged,
}

pub struct WatchedChange {
    pub manifest: Manifest,
    pub deleted: bool,
    pub version: Option<String>,
}

impl Reflector {
    pub fn new(collection: Collection, seen: Timestamp, gap_reason: Option<GapReason>) -> Self {
        Self {
            collection,
            state: State::Waiting { until: Instant::now(), is_fresh: false },
            position: Position::Unknown,
            backoff: Backoff::up_to(MAX_RETRY_DELAY),
            failure: None,
            has_watched: false,
            seen,
            gap_reason,
        }
    }

    pub fn is_watching(&self) -> bool {
        matches!(self.state, State::Watching { .. })
    }

    /// When it next has something to do unasked.
    pub fn due(&self) -> Option<Instant> {
        match self.state {
            State::Waiting { until, .. } => Some(until),
            State::Watching { verify_at, .. } => verify_at,
            _ => None,
        }
    }

    /// Whether what it tells of itself can change merely because time passes.
    pub fn is_in_flux(&self) -> bool {
        match self.state {
            State::Waiting { .. } => self.failure.is_some() && self.failure().is_none(),
            State::Watching { .. } => self.failure().is_some(),
            _ => true,
        }
    }

    /// When the cluster last answered, while an attempt is under way that others may want to wait for.
    pub fn last_progress(&self) -> Option<Instant> {
        let State::Opening { progress, .. } = &self.state else { return None };
        self.failure.is_none().then(|| *progress.lock())
    }

    /// Since when it has had a list or a gap to journal.
    pub fn ready_since(&self) -> Option<Instant> {
        match self.state {
            State::Listed { since, .. } | State::Resumed { since, .. } => Some(since),
            _ => None,
        }
    }

    /// The failure, once it is worth reporting.
    pub fn failure(&self) -> Option<Failure> {
        let is_plain =
            |it: &Failure| !self.has_watched && it.code.is_some_and(|code| matches!(code, 400..=403));
        let lasting = self.failure.clone().filter(|it| is_plain(it) || it.since.elapsed() >= REPORT_DELAY);
        match &self.state {
            State::Watching { since, .. } if since.elapsed() >= HEALTHY_WATCH => None,
            State::Opening { progress, .. } if lasting.is_none() => {
                let since = *progress.lock();
                // Until its first list is in, a kind looks empty, and that must not go unsaid.
                let looks_empty = !self.has_watched && matches!(self.position, Position::Unknown);
                let limit = if looks_empty { STALL_TIMEOUT } else { REPORT_DELAY };
                let message = "no answer has come yet".into();
                (since.elapsed() >= limit).then_some(Failure {
                    code: None,
                    message,
                    since,
                    is_in_stream: false,
                })
            }
            _ => lasting,
        }
    }

    /// Begins an attempt if one is due. It first checks that the cluster is still the one of `record`.
    pub fn start_if_due(&mut self, cluster: &Cluster, selection: &Arc<Selection>, record: &Record) {
        if self.due().is_none_or(|due| due > Instant::now()) {
            return;
        }
        // A restored cluster that has caught up with the position resumes a watch as if nothing had happened.
        if self.is_watching() {
            self.relist(Some(GapReason::Unverified));
        }
        let is_fresh = matches!(self.state, State::Waiting { is_fresh: true, .. });
        let progress = Arc::new(Mutex::new(Instant::now()));
        let attempt = Attempt {
            cluster: cluster.clone(),
            collection: self.collection.clone(),
            selection: selection.clone(),
            progress: progress.clone(),
        };
        let position = self.position.clone();
        let mut record = record.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            if !is_fresh {
                attempt
                    .cluster
                    .identify()
                    .await
                    .and_then(|it| record.confirm(it))
                    .map_err(OpenError::Cluster)?;
            }
            attempt.open(position, is_fresh).await.map_err(|error| match Status::code_of(&error) {
                Some(401) => OpenError::Cluster(error),
                _ => OpenError::Collection(error),
            })
        });
        self.state = State::Opening { task, progress };
    }

    /// The objects that it has listed and that are not journaled yet.
    pub fn take_listed(&mut self) -> Option<Vec<Manifest>> {
        let State::Listed { listing, .. } = &mut self.state else { return None };
        Some(std::mem::take(&mut listing.manifests))
    }

    /// Goes on, now that its list or its gap is journaled.
    pub fn proceed(&mut self) {
        match std::mem::replace(&mut self.state, State::Waiting { until: Instant::now(), is_fresh: true }) {
            State::Listed { listing, .. } => {
                self.position = listing.position;
                self.seen = listing.time;
                self.gap_reason = None;
            }
            State::Resumed { events, .. } => self.watch(events),
            other => self.state = other,
        }
    }

    /// Gives up the position, so that the next attempt lists.
    pub fn relist(&mut self, gap_reason: Option<GapReason>) {
        self.position = Position::Unknown;
        self.gap_reason = self.gap_reason.or(gap_reason);
        self.wait();
    }

    /// Notes that the cluster is out of reach. Whatever failed meanwhile says nothing about this collection.
    pub fn note_outage(&mut self) {
        if let State::Waiting { .. } = self.state {
            self.gap_reason =
                self.gap_reason.filter(|it| *it != GapReason::Refused).or(Some(GapReason::Disconnected));
            self.failure = None;
            self.backoff.reset();
            self.state = State::Waiting { until: Instant::now(), is_fresh: false };
        }
    }

    pub fn poll(&mut self, context: &mut Context<'_>, selection: &Selection) -> Poll<Report> {
        loop {
            let event = match &mut self.state {
                State::Opening { task, .. } => {
                    let joined = ready!(task.poll_join_next(context)).expect("it holds one task");
                    return Poll::Ready(
                        self.opened(joined.unwrap_or_else(|bug| Err(OpenError::Collection(bug.into())))),
                    );
                }
                State::Watching { events, .. } => ready!(events.get_mut().poll_next_unpin(context)),
                _ => return Poll::Pending,
            };
            let WatchEvent { r#type, object } = match event {
                Some(Ok(event)) if event.r#type == EventType::Error => {
                    return Poll::Ready(self.ended(Some(Status::of_event(&event.object).into())));
                }
                Some(Ok(event)) => event,
                ending => return Poll::Ready(self.ended(ending.and_then(Result::err))),
            };
            let Received { manifest, version } = match selection.receive(&self.collection, &object) {
                Ok(received) => received,
                Err(error) => return Poll::Ready(self.ended(Some(error))),
            };
            self.seen = Timestamp::now();
            self.failure = None;
            if let Some(version) = &version {
                self.position = Position::At(version.clone());
            }
            if let Some(manifest) = manifest.filter(|_| r#type != EventType::Bookmark) {
                let deleted = r#type == EventType::Deleted;
                return Poll::Ready(Report::Change(WatchedChange { manifest, deleted, version }));
            }
        }
    }

    fn opened(&mut self, outcome: Result<Opened, OpenError>) -> Report {
        let since = Instant::now();
        let has_failed_long = self.failure().is_some() && self.has_watched;
        match outcome {
            Ok(Opened::Listed(listing)) => self.state = State::Listed { listing, since },
            Ok(Opened::Watching(events)) => {
                self.gap_reason = self.gap_reason.or(has_failed_long.then_some(GapReason::Refused));
                self.failure.take_if(|failure| !failure.is_in_stream);
                match self.gap_reason {
                    Some(_) => self.state = State::Resumed { events: Mutex::new(events), since },
                    None => self.watch(Mutex::new(events)),
                }
            }
            Ok(Opened::WentBack) => {
                self.gap_reason = None;
                self.relist(Some(GapReason::Restored));
            }
            Err(OpenError::Cluster(error)) => {
                self.wait();
                return Report::ClusterFailed(error);
            }
            Err(OpenError::Collection(error)) => {
                self.fail(&error, false);
                if Status::code_of(&error) == Some(404) {
                    return Report::NotFound;
                }
            }
        }
        Report::StateChanged
    }

    fn watch(&mut self, events: Mutex<Events>) {
        let since = Instant::now();
        let verify_at =
            (self.gap_reason.take() == Some(GapReason::Disconnected)).then(|| since + VERIFY_DELAY);
        self.has_watched = true;
        self.state = State::Watching { events, since, verify_at };
    }

    fn ended(&mut self, error: Option<anyhow::Error>) -> Report {
        let State::Watching { since, verify_at, .. } = self.state else { return Report::StateChanged };
        let lasted = since.elapsed();
        if lasted >= HEALTHY_WATCH {
            self.backoff.reset();
            self.failure = None;
        }
        match error {
            // A server that ends a watch in good order has sent all that there was.
            None => {
                self.seen = if lasted < HEALTHY_WATCH { self.seen } else { Timestamp::now() };
                self.wait();
            }
            Some(error) => {
                // The connection had been dead for a while.
                let was_dead = lasted > WATCH_TIMEOUT && Status::code_of(&error).is_none();
                self.gap_reason = was_dead.then_some(GapReason::Disconnected);
                self.fail(&error, true);
            }
        }
        if verify_at.is_some() && matches!(self.position, Position::At(_)) {
            self.relist(Some(GapReason::Unverified));
        }
        Report::StateChanged
    }

    fn fail(&mut self, error: &anyhow::Error, is_in_stream: bool) {
        tracing::debug!(collection = %self.collection, "a list or a watch failed: {error:#}");
        let status = error.downcast_ref::<Status>();
        let code = status.map(|status| status.code);
        let has_position = matches!(self.position, Position::At(_) | Position::Guessed(_));
        // 504 is the answer of a watch cache that has not reached the version.
        if has_position && matches!(code, Some(410 | 504)) {
            let was_guessed = matches!(self.position, Position::Guessed(_));
            self.relist(Some(GapReason::Expired));
            if was_guessed {
                self.position = Position::Unlistable;
            }
            return;
        }
        // A failure that has been reported as silence goes on as what it turned out to be.
        let since = self.failure().or(self.failure.take()).map_or_else(Instant::now, |earlier| earlier.since);
        let is_in_stream = is_in_stream && code.is_some();
        self.failure = Some(Failure { code, message: format!("{error:#}"), since, is_in_stream });
        if !has_position && self.failure().is_some() {
            self.gap_reason =
                self.gap_reason.filter(|it| !it.needs_difference()).or(Some(GapReason::Refused));
        }
        let asked = Instant::now() + status.and_then(|status| status.retry_after).unwrap_or_default();
        self.state = State::Waiting { until: self.backoff.next().max(asked), is_fresh: false };
    }

    fn wait(&mut self) {
        self.state = State::Waiting { until: self.backoff.next(), is_fresh: false };
    }
}
