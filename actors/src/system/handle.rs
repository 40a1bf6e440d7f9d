//! The rest of the program's way in to the actors.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use reckon_journal::{Journal, Order};
use tokio::sync::{Semaphore, oneshot};
use uuid::Uuid;

use super::clock::Clock;
use super::compactor::Trigger;
use super::host::PACING;
use super::launch::{Addresses, launch, wire};
use super::messages::{Inspect, Submit, SubmitAll};
use super::recovery::recover;
use super::store_actor::fork;
use super::{Error, Follower, Receipt, Result, Role, unblock};
use crate::decider::{AnyRunner, Decider, DeciderDescriptor, Refused, Runner, Unavailable};
use crate::history::{self, History, Term};
use crate::machine::Machine;
use crate::model::kinds::PROBLEM;
use crate::model::{Fact, Json, Kind, Seq, Source, Transaction};
use crate::store::{Ledger, Proposal, Write};

/// Proposals that may wait for the journal at once. Further writers wait for a place.
const QUEUED_WRITES: usize = 4096;
/// How long a stop waits for lagging deciders. What they leave undone, the next start does.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// A running store, journal and deciders. Clones share them.
#[derive(Clone)]
pub struct System {
    pub(super) addresses: Arc<Addresses>,
    pub(super) journal: Arc<dyn Journal>,
    pub(super) actix: actix::System,
    pub(super) clock: Arc<Clock>,
    history: History,
    slots: Arc<Semaphore>,
    thread: Arc<Mutex<Option<JoinHandle<()>>>>,
}

/// A proposal that has its place in the store's order.
pub struct Ticket(oneshot::Receiver<Result<Receipt>>);

impl Ticket {
    /// Waits until the proposal is durable, or refused.
    pub async fn receipt(self) -> Result<Receipt> {
        self.0.await.map_err(|_| Error::Stopped)?
    }
}

/// All that one input caused.
pub struct Consequences {
    pub cause: Seq,
    /// In the deciders' order.
    pub outputs: Vec<Transaction>,
    /// The deciders that have yet to answer, and will not soon.
    pub unavailable: Vec<Unavailable>,
}

impl System {
    /// Recovers from `journal` and starts the actors. It blocks while it reads the journal.
    pub fn start(journal: Arc<dyn Journal>, deciders: &'static [DeciderDescriptor]) -> Result<Self> {
        Self::start_as(Role::Alone, journal, deciders)
    }

    pub(super) fn start_as(
        role: Role,
        journal: Arc<dyn Journal>,
        deciders: &'static [DeciderDescriptor],
    ) -> Result<Self> {
        let history = History::new(journal.clone(), deciders);
        let recovered = recover(&*journal, &history)?;
        tracing::debug!(snapshot = %recovered.snapshot.ledger.head(), head = %recovered.ledger.head(), "recovered");
        let clock = Arc::new(Clock::starting_at(Timestamp::now().max(recovered.ledger.time())));
        let (addresses, actors) = wire(journal.clone(), deciders, recovered, PACING, role);
        let (actix, thread) = launch(actors);
        let slots = Arc::new(Semaphore::new(QUEUED_WRITES));
        let thread = Arc::new(Mutex::new(Some(thread)));
        Ok(Self { addresses: Arc::new(addresses), journal, actix, clock, history, slots, thread })
    }

    /// The deciders that it hosts.
    pub fn roster(&self) -> &'static [DeciderDescriptor] {
        self.history.roster()
    }

    /// The journal that it writes.
    pub fn journal(&self) -> &Arc<dyn Journal> {
        &self.journal
    }

    /// A reader of the journal. Its methods block.
    pub fn history(&self) -> History {
        match self.current_question() {
            Some(question) => self.history.reader_for(question),
            None => self.history.reader(),
        }
    }

    /// Asks history a question without blocking the caller's runtime.
    pub async fn with_history<T: Send + 'static>(
        &self,
        ask: impl FnOnce(&History) -> history::Result<T> + Send + 'static,
    ) -> Result<T> {
        let history = self.history();
        Ok(unblock(move || ask(&history)).await??)
    }

    /// The store as far as it is durable: what readers see.
    pub fn durable(&self) -> Ledger {
        self.addresses.durable.borrow().clone()
    }

    /// The store with the writes that are not durable yet, for admission to prepare a conditional
    /// write. Nothing read from it may be shown before [`System::reached`] its head.
    pub fn pending(&self) -> Ledger {
        self.addresses.pending.borrow().clone()
    }

    /// The durable store, once it holds `seq`.
    pub async fn reached(&self, seq: Seq) -> Result<Ledger> {
        let mut durable = self.addresses.durable.clone();
        Ok(durable.wait_for(|ledger| ledger.head() >= seq).await.map_err(|_| Error::Stopped)?.clone())
    }

    /// Reads the records above `after` as they become durable.
    pub fn follow(&self, after: Seq) -> Follower {
        Follower {
            position: after,
            tail_cache: self.addresses.tail_cache.clone(),
            durable: self.addresses.durable.clone(),
        }
    }

    /// Journals a proposal, and waits until it is durable.
    pub async fn submit(&self, proposal: Proposal) -> Result<Receipt> {
        self.enqueue(proposal).await.receipt().await
    }

    /// Hands a proposal in without waiting for the disk, so that a run of them keeps its order and
    /// shares commits.
    pub async fn enqueue(&self, proposal: Proposal) -> Ticket {
        let is_deletion = proposal.writes.iter().all(|write| matches!(write, Write::Delete { .. }));
        self.hand_in(proposal, is_deletion).await
    }

    /// Journals a step of a deletion. It passes the journal's bound even if it only marks objects.
    pub async fn submit_deletion(&self, proposal: Proposal) -> Result<Receipt> {
        self.hand_in(proposal, true).await.receipt().await
    }

    /// Journals all of the proposals in one commit, or none. Every receipt has the store after the last.
    pub async fn submit_all(&self, mut proposals: Vec<Proposal>) -> Result<Vec<Receipt>> {
        self.prepare(&mut proposals, false).await?;
        let (reply, receipts) = oneshot::channel();
        self.addresses.store.do_send(SubmitAll { proposals, reply });
        receipts.await.map_err(|_| Error::Stopped)?
    }

    async fn hand_in(&self, mut proposal: Proposal, is_deletion: bool) -> Ticket {
        let slot = self.slots.clone().acquire_owned().await.expect("the semaphore is never closed");
        let (reply, receipt) = oneshot::channel();
        match self.prepare(std::slice::from_mut(&mut proposal), is_deletion).await {
            Ok(()) => self.addresses.store.do_send(Submit { proposal, reply, slot }),
            Err(refusal) => drop(reply.send(Err(refusal))),
        }
        Ticket(receipt)
    }

    /// Waits until the deciders and the journal can take the proposals, and guards their times.
    async fn prepare(&self, proposals: &mut [Proposal], is_deletion: bool) -> Result<()> {
        let Some(Proposal { source, .. }) = proposals.last() else { return Ok(()) };
        self.keep_pace(source).await?;
        // Deletions are the way out of a full journal.
        if !is_deletion {
            self.wait_for_credit(source).await?;
        }
        self.spend_credit(proposals.iter().map(Proposal::size).sum());
        if let Some(now) = self.clock.correction() {
            proposals.iter_mut().for_each(|proposal| proposal.time = proposal.time.min(now));
        }
        Ok(())
    }

    /// The durable store, once objects of `kind` answer every write acknowledged so far.
    pub async fn decided(&self, kind: Kind<'_>) -> Result<Ledger> {
        if kind == PROBLEM {
            self.settled().await?;
        } else if let Some(index) = self.roster().iter().position(|decider| decider.publishes.contains(&kind))
        {
            self.caught_up(index).await??;
        }
        Ok(self.durable())
    }

    /// Waits until the running deciders have answered every write acknowledged so far, and returns
    /// those that do not run.
    pub async fn settled(&self) -> Result<Vec<Unavailable>> {
        let mut unavailable = Vec::new();
        for index in 0..self.roster().len() {
            unavailable.extend(self.caught_up(index).await?.err());
        }
        Ok(unavailable)
    }

    /// Waits for the deciders that `input` concerns, and returns what they made of it.
    pub async fn consequences(&self, input: &Transaction) -> Result<Consequences> {
        let cause = input.header.last;
        let mut unavailable = Vec::new();
        for (index, _) in self.roster().iter().enumerate().filter(|(_, decider)| decider.concerned_by(input))
        {
            unavailable.extend(self.answered(index, cause).await?.err());
        }
        let outputs = self.with_history(move |history| history.caused_by(cause)).await?;
        Ok(Consequences { cause, outputs, unavailable })
    }

    /// Journals a command and waits for the decider's answer. A retry with the same `id` journals
    /// nothing, and gets the recorded answer.
    pub async fn command<D: Decider>(
        &self,
        id: Uuid,
        user: &str,
        command: &D::Command,
    ) -> Result<(D::Answer, Consequences)> {
        let index = self.index_of(D::NAME)?;
        if let Some(unavailable) = self.addresses.progress.borrow()[index].unavailable.clone() {
            return Err(unavailable.into());
        }
        let writes = vec![Write::Note(Fact::Command { actor: D::NAME.into(), body: Json::of(command) })];
        let proposal = Proposal { id, ..Proposal::now(Source::Command { user: user.into() }, writes) };
        let earlier = self.with_history(move |history| {
            let sent = history.find(Term::Command(id), Seq::ZERO..=Seq::MAX, Order::NewestFirst).next();
            sent.map(|entry| history.complete(entry?)).transpose()
        });
        let sent = match earlier.await? {
            Some(sent) => Arc::new(sent),
            None => self.submit(proposal).await?.transaction.expect("a command is always journaled"),
        };
        let mut consequences = self.consequences(&sent).await?;
        if let Some(unavailable) = consequences.unavailable.pop() {
            return Err(unavailable.into());
        }
        let mut records = consequences.outputs.iter().flat_map(|output| &output.records);
        let answer = records.find_map(|record| match &record.fact {
            Fact::Answer(answer) => Some(answer.clone()),
            _ => None,
        });
        let reused = || Refused(format!("the id {id} was used for another command"));
        let answer = answer.ok_or_else(reused)?.map_err(Refused)?.parse().map_err(|_| reused())?;
        Ok((answer, consequences))
    }

    /// Looks at a decider that has taken in every write acknowledged so far. It decides nothing
    /// meanwhile, so a long look belongs on a [`fork`](Self::fork).
    pub async fn inspect<D: Decider, T: Send + 'static>(
        &self,
        look: impl FnOnce(&Runner<D>) -> T + Send + 'static,
    ) -> Result<T> {
        self.inspect_any(D::NAME, |runner| look(runner.of().expect("a name belongs to one decider"))).await
    }

    /// Like [`Self::inspect`], for the decider named `actor`.
    pub async fn inspect_any<T: Send + 'static>(
        &self,
        actor: &str,
        look: impl FnOnce(&dyn AnyRunner) -> T + Send + 'static,
    ) -> Result<T> {
        let index = self.index_of(actor)?;
        self.caught_up(index).await??;
        self.look_at(index, look).await
    }

    /// The store and the deciders at one seq, with all that was decided up to there durable. What
    /// they published may lie beyond that seq; `History::with_late_outputs` adds it.
    pub async fn fork(&self) -> Result<Machine> {
        fork(self.addresses.store.clone()).await
    }

    /// Resolves, with the reason, if the store or the journal gives up. The process must then end.
    pub async fn halted(&self) -> String {
        let mut failure = self.addresses.failure.clone();
        let reason = failure.wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone());
        reason.unwrap_or_else(|| "the store actor ended".into())
    }

    /// Lets queued writes and the deciders finish, takes a snapshot, ends the actors and closes the journal.
    pub async fn stop(&self) -> Result<()> {
        let drained = async {
            self.reached(self.pending().head()).await?;
            self.settled().await
        };
        let drained = tokio::time::timeout(DRAIN_TIMEOUT, drained).await;
        if matches!(drained, Ok(Ok(_))) && self.retention().is_some() {
            // The compactor reports its own failures, and the next start can do without the snapshot.
            let _ = self.compact(Trigger::Shutdown).await;
        }
        self.actix.stop();
        let thread = self.thread.lock().take();
        let journal = self.journal.clone();
        let (Some(thread), Ok(drained)) = (thread, drained) else { return Ok(()) };
        drained?;
        let close = move |_: &History| {
            let _ = thread.join();
            Ok(journal.close()?)
        };
        self.with_history(close).await
    }

    pub(super) fn index_of(&self, actor: &str) -> Result<usize> {
        lane_of(self.roster(), actor)
    }

    pub(super) async fn look_at<T: Send + 'static>(
        &self,
        index: usize,
        look: impl FnOnce(&dyn AnyRunner) -> T + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.addresses.hosts[index]
            .do_send(Inspect(Box::new(|slot| drop(reply.send(slot.running().map(look))))));
        let actor = self.roster()[index].name;
        Ok(answer.await.map_err(|_| Unavailable::failed(actor, &"it could not answer this question"))??)
    }

    /// Fails at once for a paused or failed decider, even if it owes no answer.
    pub(super) async fn caught_up(&self, index: usize) -> Result<Result<(), Unavailable>> {
        let progress = self.addresses.progress.borrow()[index].clone();
        match progress.unavailable {
            Some(unavailable) => Ok(Err(unavailable)),
            None => self.answered(index, progress.needed).await,
        }
    }

    async fn answered(&self, index: usize, cause: Seq) -> Result<Result<(), Unavailable>> {
        let mut progress = self.addresses.progress.clone();
        let done = progress.wait_for(|all| all[index].settled >= cause || all[index].unavailable.is_some());
        let progress = &done.await.map_err(|_| Error::Stopped)?[index];
        Ok(progress.unavailable.clone().filter(|_| progress.settled < cause).map_or(Ok(()), Err))
    }
}

/// The place of a decider among `deciders`.
pub fn lane_of(deciders: &[DeciderDescriptor], actor: &str) -> Result<usize> {
    let names = || deciders.iter().map(|decider| decider.name);
    let unknown = || Error::NoSuchActor { name: actor.into(), known: names().collect::<Vec<_>>().join(", ") };
    names().position(|name| name == actor).ok_or_else(unknown)
}
