//! The store and all deciders as one plain value: for forks, replays, snapshots and the digest.

use itertools::{Either, Itertools};
use uuid::Uuid;

use crate::decider::{
    AnyRunner, Decider, DeciderDescriptor, Output, Runner, RunnerError, Subject, Unavailable, contained,
};
use crate::history::{self, History, Snapshot, StoredMemory};
use crate::model::kinds::PROBLEM;
use crate::model::{Json, Kind, Objects, Seq, Transaction};
use crate::store::{Ledger, Proposal, Refusal};

// Names of release 0.1.
#[doc(hidden)]
pub use self::DeciderSlot as Seat;

/// A decider that runs, or the reason why it does not.
pub struct DeciderSlot {
    pub blueprint: DeciderDescriptor,
    pub runner: Result<Box<dyn AnyRunner>, Unavailable>,
}

impl DeciderSlot {
    pub(crate) fn restore(blueprint: DeciderDescriptor, snapshot: &Snapshot) -> Self {
        let memory = snapshot.memory(blueprint.name).map(|stored| (stored.rules, &stored.memory));
        let runner = (blueprint.restore)(snapshot.ledger.objects(), memory);
        Self { blueprint, runner: runner.map_err(|error| Unavailable::failed(blueprint.name, &error)) }
    }

    /// The decider's output, if the transaction concerns it. A failure retires the decider.
    pub(crate) fn run(&mut self, transaction: &Transaction) -> Option<Output> {
        self.run_with(transaction, |runner| runner.run(transaction))
    }

    /// Like [`Self::run`], where nothing is going to be published.
    pub(crate) fn run_unpublished(&mut self, transaction: &Transaction) -> Option<Output> {
        self.run_with(transaction, |runner| runner.run_unpublished(transaction))
    }

    fn run_with(
        &mut self,
        transaction: &Transaction,
        run: impl FnOnce(&mut dyn AnyRunner) -> Result<Output, RunnerError>,
    ) -> Option<Output> {
        let runner = self.runner.as_deref_mut().ok().filter(|_| self.blueprint.concerned_by(transaction))?;
        run(runner).map_err(|error| self.runner = Err(Unavailable::failed(self.blueprint.name, &error))).ok()
    }

    pub fn running(&self) -> Result<&dyn AnyRunner, Unavailable> {
        self.runner.as_deref().map_err(Clone::clone)
    }
}

impl Clone for DeciderSlot {
    fn clone(&self) -> Self {
        Self { blueprint: self.blueprint, runner: self.running().map(AnyRunner::fork) }
    }
}

/// Nothing done to a machine reaches the journal.
#[derive(Clone)]
pub struct Machine {
    pub ledger: Ledger,
    pub seats: Vec<DeciderSlot>,
}

impl Machine {
    pub fn restore(snapshot: &Snapshot, roster: &[DeciderDescriptor]) -> Self {
        let seats = roster.iter().map(|&blueprint| DeciderSlot::restore(blueprint, snapshot)).collect();
        Self { ledger: snapshot.ledger.clone(), seats }
    }

    /// The machine after every record up to `seq`, a transaction's end.
    pub fn at(history: &History, seq: Seq) -> history::Result<Self> {
        Self::at_with(history, seq, history.roster())
    }

    /// The machine at `seq`, with only some of the deciders.
    pub fn at_with(history: &History, seq: Seq, deciders: &[DeciderDescriptor]) -> history::Result<Self> {
        let mut machine = Self::restore(&history.snapshot_before(seq)?, deciders);
        history.for_each_transaction(machine.ledger.head(), seq, |mut transaction| {
            machine.ledger.fold(&mut transaction);
            machine.seats.iter_mut().for_each(|seat| drop(seat.run_unpublished(&transaction)));
        })?;
        Ok(machine)
    }

    /// The machine at `moment`, good only for explaining the subjects that `find` picks from its objects.
    /// Each decider restores no more than that takes. The ledger has all that was caused up to the moment.
    pub fn to_explain(
        history: &History,
        moment: Seq,
        deciders: &[DeciderDescriptor],
        find: impl FnOnce(&Objects) -> Vec<Subject>,
    ) -> history::Result<Self> {
        let snapshot = history.snapshot_before(moment)?;
        let ledger = history.with_late_outputs(&history.ledger_from(snapshot.ledger.clone(), moment)?)?;
        let subjects = find(ledger.objects());
        let (mut seats, mut behind): (Vec<_>, Vec<_>) = deciders.iter().partition_map(|&blueprint| {
            match (blueprint.restore_to_explain)(&ledger, &subjects) {
                Some(runner) => Either::Left(DeciderSlot { blueprint, runner: Ok(runner) }),
                None => Either::Right(DeciderSlot::restore(blueprint, &snapshot)),
            }
        });
        if !behind.is_empty() {
            history.for_each_transaction(snapshot.ledger.head(), moment, |transaction| {
                behind.iter_mut().for_each(|seat| drop(seat.run_unpublished(&transaction)));
            })?;
        }
        seats.append(&mut behind);
        seats.sort_by_key(|seat| deciders.iter().position(|decider| decider.name == seat.blueprint.name));
        Ok(Self { ledger, seats })
    }

    /// Takes in a recorded transaction, and returns what each seat makes of it today. Those outputs
    /// are not applied: the recorded ones follow in the journal.
    pub fn follow(&mut self, transaction: &mut Transaction) -> Vec<Option<Output>> {
        self.ledger.fold(transaction);
        self.seats.iter_mut().map(|seat| seat.run(transaction)).collect()
    }

    /// Does what the daemon would: returns the input's transaction followed by the deciders', or
    /// nothing if the proposal changes nothing.
    pub fn propose(&mut self, proposal: Proposal) -> Result<Vec<Transaction>, Refusal> {
        let roster: Vec<DeciderDescriptor> = self.seats.iter().map(|seat| seat.blueprint).collect();
        let Some(input) = self.ledger.propose_within(proposal, &roster)? else { return Ok(Vec::new()) };
        let (id, cause) = (input.header.id, input.header.last);
        let mut transactions = vec![input];
        for (number, seat) in (1..).zip(&mut self.seats) {
            let Some(output) = seat.run(&transactions[0]) else { continue };
            let id = Uuid::from_u128(id.as_u128() ^ number);
            transactions.extend(self.ledger.record_output(id, seat.blueprint.name, cause, output));
        }
        Ok(transactions)
    }

    pub fn seat(&self, actor: &str) -> Option<&DeciderSlot> {
        self.seats.iter().find(|seat| seat.blueprint.name == actor)
    }

    pub fn runner<D: Decider>(&self) -> Result<&Runner<D>, Unavailable> {
        let seat = self.seat(D::NAME).expect("a decider of the roster");
        Ok(seat.running()?.of().expect("a name belongs to one decider"))
    }

    pub fn snapshot(&self) -> Result<Snapshot, Unavailable> {
        let memory = |seat: &DeciderSlot| {
            let DeciderDescriptor { name, rules, .. } = seat.blueprint;
            let runner = seat.running()?;
            let memory = contained(|| runner.memory()).map_err(|panic| Unavailable::failed(name, &panic))?;
            Ok(StoredMemory { actor: name.to_owned(), rules, memory })
        };
        Ok(Snapshot {
            ledger: self.ledger.clone(),
            memories: self.seats.iter().map(memory).collect::<Result<_, _>>()?,
        })
    }

    /// Covers the input objects and each decider's memory, both concealed, so that a history keeps
    /// its digest when confidential values are dropped from it.
    pub fn digest(&self) -> Result<String, Unavailable> {
        let mut hasher = blake3::Hasher::new();
        let mut add = |bytes: &[u8]| {
            hasher.update(&(bytes.len() as u64).to_be_bytes()).update(bytes);
        };
        let objects = self.ledger.objects();
        for kind in objects.kinds().filter(|&kind| !self.publishes(kind)) {
            for (key, object) in objects.of_kind(kind) {
                add(key.as_str().as_bytes());
                let object = object.concealed();
                add(object.bytes());
                if let Some(facts) = object.secret() {
                    add(Json::of(facts).bytes());
                }
            }
        }
        for seat in &self.seats {
            add(seat.blueprint.name.as_bytes());
            add(seat.running()?.memory().concealed().bytes());
        }
        Ok(hasher.finalize().to_hex().to_string())
    }

    /// Whether objects of `kind` are the deciders' output.
    pub fn publishes(&self, kind: Kind<'_>) -> bool {
        kind == PROBLEM || self.seats.iter().any(|seat| seat.blueprint.publishes.contains(&kind))
    }
}
