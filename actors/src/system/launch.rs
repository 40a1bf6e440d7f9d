//! Wires the actors together, and gives each a thread.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use actix::dev::channel::{AddressReceiver, channel};
use actix::{Actor, Addr, Arbiter, Context};
use reckon_journal::Journal;
use tokio::runtime::Builder;
use tokio::sync::watch;
use uuid::Uuid;

use super::Role;
use super::compactor::{Compactor, CompactorState};
use super::cursor::{DeciderCursor, Progress};
use super::host::{Host, Pacing};
use super::journal_actor::JournalActor;
use super::recovery::Recovered;
use super::sequencer::Sequencer;
use super::status::Work;
use super::store_actor::{Published, Replication, StoreActor};
use super::tail_cache::TailCache;
use crate::decider::DeciderDescriptor;
use crate::store::Ledger;

/// The ways to reach a running system.
pub(super) struct Addresses {
    pub store: Addr<StoreActor>,
    pub committer: Addr<JournalActor>,
    pub compactor: Addr<Compactor>,
    pub hosts: Vec<Addr<Host>>,
    pub tail_cache: TailCache,
    pub compactor_state: Arc<CompactorState>,
    pub pending: watch::Receiver<Ledger>,
    pub durable: watch::Receiver<Ledger>,
    pub progress: watch::Receiver<Vec<Progress>>,
    pub failure: watch::Receiver<Option<String>>,
    pub role: watch::Receiver<Role>,
}

/// An actor that has an address and no thread yet. Polling its future handles its messages.
pub(super) type Unstarted = Box<dyn FnOnce() -> Pin<Box<dyn Future<Output = ()>>> + Send>;

/// The actors are the store, the journal, the compactor and the hosts, which keep to `pacing`.
pub(super) fn wire(
    journal: Arc<dyn Journal>,
    descriptors: &'static [DeciderDescriptor],
    recovered: Recovered,
    pacing: Pacing,
    role: Role,
) -> (Addresses, Vec<Unstarted>) {
    let Recovered { snapshot, ledger, tail_cache, deciders } = recovered;
    let cursors: Vec<DeciderCursor<_>> = deciders
        .iter()
        .map(|it| DeciderCursor::new(snapshot.ledger.head(), it.needed, ledger.head()))
        .collect();
    let published = Published {
        pending: watch::Sender::new(ledger.clone()),
        durable: watch::Sender::new(ledger.clone()),
        progress: watch::Sender::new(cursors.iter().map(|cursor| cursor.progress.clone()).collect()),
        failure: watch::Sender::new(None),
        role: watch::Sender::new(role),
    };
    let (store, for_store) = mailbox::<StoreActor>();
    let (committer, for_committer) = mailbox();
    let (compactor, for_compactor) = mailbox();
    let (hosts, for_hosts): (Vec<_>, Vec<_>) = descriptors.iter().map(|_| mailbox()).unzip();
    let addresses = Addresses {
        store: store.clone(),
        committer: committer.clone(),
        compactor,
        hosts: hosts.clone(),
        tail_cache: tail_cache.clone(),
        compactor_state: Arc::default(),
        pending: published.pending.subscribe(),
        durable: published.durable.subscribe(),
        progress: published.progress.subscribe(),
        failure: published.failure.subscribe(),
        role: published.role.subscribe(),
    };

    let compactor = Compactor::new(
        journal.clone(),
        store.clone(),
        addresses.progress.clone(),
        tail_cache.clone(),
        addresses.compactor_state.clone(),
        &snapshot,
    );
    let journal_actor = JournalActor {
        journal: journal.clone(),
        store: store.clone().recipient(),
        work: Work::default(),
        observer: None,
    };
    let store_actor = StoreActor {
        deciders: descriptors,
        sequencer: Sequencer::new(ledger),
        cursors,
        hosts,
        committer,
        journal,
        tail_cache: tail_cache.clone(),
        published,
        replication: Replication::new(descriptors.len()),
        commands: VecDeque::new(),
        unwritten: 0,
        output_id: Uuid::new_v4(),
        work: Work::default(),
    };
    let mut actors = vec![
        unstarted(for_store, || store_actor),
        unstarted(for_committer, || journal_actor),
        unstarted(for_compactor, || compactor),
    ];
    actors.extend(deciders.into_iter().zip(for_hosts).enumerate().map(
        |(index, (recorded_state, mailbox))| {
            let snapshot = snapshot.clone();
            let tail_cache = tail_cache.clone();
            let durable = addresses.durable.clone();
            let store = store.clone().recipient();
            unstarted(mailbox, move || {
                Host::new(index, &recorded_state, &snapshot, pacing, tail_cache, durable, store)
            })
        },
    ));
    (addresses, actors)
}

/// The returned thread ends after all the actors' own, once the actix system is stopped.
pub(super) fn launch(actors: Vec<Unstarted>) -> (actix::System, JoinHandle<()>) {
    let (started, actix) = mpsc::channel();
    let run = move || {
        let system = actix::System::new();
        let arbiters: Vec<Arbiter> = system.block_on(async { actors.into_iter().map(start).collect() });
        started.send(actix::System::current()).expect("launch waits for this");
        let _ = system.run();
        for arbiter in arbiters {
            let _ = arbiter.join();
        }
    };
    let thread = std::thread::Builder::new().name("actors".into()).spawn(run).expect("a thread");
    (actix.recv().expect("the actors start"), thread)
}

fn start(actor: Unstarted) -> Arbiter {
    // No actor has a timer or a socket, and without their drivers a thread wakes sooner.
    let arbiter = Arbiter::with_tokio_rt(|| Builder::new_current_thread().build().expect("a runtime"));
    arbiter.spawn_fn(|| drop(actix::spawn(actor())));
    arbiter
}

/// `do_send` takes no notice of a capacity, so none is set. Each sender bounds itself.
fn mailbox<A: Actor>() -> (Addr<A>, AddressReceiver<A>) {
    let (sender, receiver) = channel(0);
    (Addr::new(sender), receiver)
}

fn unstarted<A: Actor<Context = Context<A>>>(
    mailbox: AddressReceiver<A>,
    make: impl FnOnce() -> A + Send + 'static,
) -> Unstarted {
    Box::new(|| Box::pin(Context::with_receiver(mailbox).into_future(make())))
}
