//! The actor that hosts a decider, whichever it is. It only carries messages.

use std::time::{Duration, Instant};

use actix::{Actor, Context, Handler, Recipient};
use tokio::sync::watch;

use super::messages::{Decide, Decided, Inspect, Report};
use super::recovery::RecordedState;
use super::status::{ActorStatus, Work};
use super::tail_cache::TailCache;
use crate::decider::{Output, Unavailable};
use crate::history::Snapshot;
use crate::machine::DeciderSlot;
use crate::model::Seq;
use crate::store::Ledger;

/// How often a decider reports back.
#[derive(Clone, Copy)]
pub(super) struct Pacing {
    /// It works no longer than this, so that answers flow and admin messages are heard.
    pub time_slice: Duration,
    /// Waking a thread costs more than most steps. So while its inputs lead to nothing it reports no more
    /// often than this, and gets them in batches.
    pub min_interval: Duration,
}

pub(super) const PACING: Pacing =
    Pacing { time_slice: Duration::from_millis(50), min_interval: Duration::from_millis(5) };

pub(super) struct Host {
    index: usize,
    slot: DeciderSlot,
    position: Seq,
    /// Outputs for the causes up to here are in the journal already.
    recorded: Seq,
    pacing: Pacing,
    tail_cache: TailCache,
    durable: watch::Receiver<Ledger>,
    store: Recipient<Decided>,
    work: Work,
    /// When it last reported back with nothing to journal.
    idle_since: Option<Instant>,
}

impl Host {
    pub fn new(
        index: usize,
        &RecordedState { descriptor, recorded, .. }: &RecordedState,
        snapshot: &Snapshot,
        pacing: Pacing,
        tail_cache: TailCache,
        durable: watch::Receiver<Ledger>,
        store: Recipient<Decided>,
    ) -> Self {
        let slot = DeciderSlot::restore(descriptor, snapshot);
        let position = snapshot.ledger.head();
        Self {
            index,
            slot,
            position,
            recorded,
            pacing,
            tail_cache,
            durable,
            store,
            work: Work::default(),
            idle_since: None,
        }
    }

    fn decide(&mut self, after: Seq, until: Seq) -> Vec<(Seq, Output)> {
        let began = Instant::now();
        let mut outputs = Vec::new();
        let mut steps = 0;
        let mut decisions = 0;
        self.position = after;
        let stored = self.durable.borrow().objects().clone();
        let read = self.tail_cache.read(after, until, &stored);
        drop(stored);
        let transactions = read.unwrap_or_else(|error| {
            self.slot.runner = Err(Unavailable::failed(self.slot.blueprint.name, &error));
            Vec::new()
        });
        for transaction in transactions {
            let cause = transaction.header.last;
            let output = if cause > self.recorded {
                self.slot.run(&transaction)
            } else {
                self.slot.run_unpublished(&transaction)
            };
            if self.slot.runner.is_err() {
                break;
            }
            self.position = cause;
            let Some(output) = output else { continue };
            steps += 1;
            decisions += output.decisions.len();
            if cause > self.recorded && !output.is_empty() {
                outputs.push((cause, output));
            }
            if began.elapsed() >= self.pacing.time_slice {
                break;
            }
        }
        self.work.add(steps, decisions, began);
        outputs
    }

    fn report(&self, outputs: Vec<(Seq, Output)>) {
        let failure = self.slot.running().err();
        self.store.do_send(Decided { index: self.index, through: self.position, outputs, failure });
    }
}

impl Actor for Host {
    type Context = Context<Self>;

    fn started(&mut self, _: &mut Context<Self>) {
        if self.slot.runner.is_err() {
            self.report(Vec::new());
        }
    }
}

impl Handler<Decide> for Host {
    type Result = ();

    fn handle(&mut self, Decide { after, until }: Decide, _: &mut Context<Self>) {
        let _span = tracing::debug_span!("decide", actor = self.slot.blueprint.name, %after).entered();
        let outputs = self.decide(after, until);
        tracing::debug!(through = %self.position, outputs = outputs.len(), "decided");
        let is_idle = outputs.is_empty() && self.position >= until;
        if let Some(since) = self.idle_since.filter(|_| is_idle) {
            std::thread::sleep(self.pacing.min_interval.saturating_sub(since.elapsed()));
        }
        self.idle_since = is_idle.then(Instant::now);
        self.report(outputs);
    }
}

impl Handler<Inspect> for Host {
    type Result = ();

    fn handle(&mut self, Inspect(look): Inspect, _: &mut Context<Self>) {
        // A question only reads, so its panic costs that one answer and nothing else.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| look(&self.slot)));
    }
}

impl Handler<Report> for Host {
    type Result = ();

    fn handle(&mut self, Report(reply): Report, _: &mut Context<Self>) {
        let _ = reply.send(ActorStatus::running(self.slot.blueprint.name, self.position, self.work));
    }
}
