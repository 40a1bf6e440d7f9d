//! Finds out where the last run stopped.
//!
//! Only the store is rebuilt here. Each decider starts from the snapshot and catches up as it would
//! after a pause, so recovery has no path of its own into a decider, and delays no write.

use std::sync::Arc;

use jiff::Timestamp;
use reckon_journal::Journal;

use super::tail_cache::TailCache;
use super::{Error, Result};
use crate::RELEASE;
use crate::decider::DeciderDescriptor;
use crate::history::{self, History, Snapshot};
use crate::machine::Machine;
use crate::model::{Fact, Seq, Source, Transaction, Upgrade};
use crate::store::{Ledger, Proposal, Write};

pub(super) struct Recovered {
    pub snapshot: Snapshot,
    pub ledger: Ledger,
    pub tail_cache: TailCache,
    pub deciders: Vec<RecordedState>,
}

/// What the journal says of one decider.
pub(super) struct RecordedState {
    pub descriptor: DeciderDescriptor,
    /// The last input that concerns it.
    pub needed: Seq,
    /// Its outputs for the causes up to here are in the journal, and must not be recorded again.
    pub recorded: Seq,
    rules: Option<u32>,
}

pub(super) fn recover(journal: &dyn Journal, history: &History) -> Result<Recovered> {
    let snapshot = history.snapshot_before(Seq::MAX)?;
    let start = snapshot.ledger.head();
    let recorded_state = |&descriptor: &DeciderDescriptor| {
        let rules = snapshot.memory(descriptor.name).map(|stored| stored.rules);
        RecordedState { descriptor, needed: start, recorded: start, rules }
    };
    let mut recovered = Recovered {
        ledger: snapshot.ledger.clone(),
        tail_cache: TailCache::new(history.clone(), start),
        deciders: history.roster().iter().map(recorded_state).collect(),
        snapshot,
    };
    history.for_each_transaction(start, Seq::MAX, |mut transaction| {
        recovered.ledger.fold(&mut transaction);
        recovered.take_in(transaction);
    })?;
    recovered.upgrade(journal, history)?;
    Ok(recovered)
}

impl Recovered {
    fn take_in(&mut self, transaction: Transaction) {
        for decider in &mut self.deciders {
            decider.take_in(&transaction);
        }
        self.tail_cache.push(Arc::new(transaction));
        self.tail_cache.shrink(Seq::ZERO);
    }

    /// Journals an `Upgraded` record for each decider whose rules the journal does not know yet.
    fn upgrade(&mut self, journal: &dyn Journal, history: &History) -> Result<()> {
        let mut upgrades = Vec::new();
        let mut migrated = None;
        for (index, decider) in self.deciders.iter().enumerate() {
            let DeciderDescriptor { name, rules, .. } = decider.descriptor;
            let memory = match decider.rules {
                Some(stored) if stored == rules => continue,
                Some(stored) if stored > rules => {
                    return Err(Error::NewerRules { actor: name, stored, known: rules });
                }
                Some(_) => {
                    let machine = match &mut migrated {
                        Some(machine) => machine,
                        none => none.insert(Machine::at(history, self.ledger.head())?),
                    };
                    // A decider that cannot migrate fails again in its host; the daemon still starts.
                    let Ok(runner) = machine.seats[index].running() else { continue };
                    Some(runner.memory())
                }
                None => None,
            };
            upgrades.push(Upgrade { actor: name.to_owned(), rules, release: RELEASE.to_owned(), memory });
        }
        let mut records = Vec::new();
        for upgrade in upgrades {
            let source = Source::Daemon { task: "upgrade".into() };
            let proposal = Proposal::now(source, vec![Write::Note(Fact::Upgraded(upgrade))]);
            // The clock stays where it is, so that history from before today can still be imported.
            let proposal = Proposal { time: Timestamp::UNIX_EPOCH, ..proposal };
            let transaction = self.ledger.propose(proposal)?.expect("a note is always a change");
            records.extend(history::encode(&transaction));
            self.take_in(transaction);
        }
        if !records.is_empty() {
            journal.append(&records).map_err(history::Error::from)?;
        }
        Ok(())
    }
}

impl RecordedState {
    fn take_in(&mut self, transaction: &Transaction) {
        let name = self.descriptor.name;
        let header = &transaction.header;
        if let Some((_, cause)) = header.source.decider().filter(|&(actor, _)| actor == name) {
            self.recorded = self.recorded.max(cause);
        } else if self.descriptor.concerned_by(transaction) {
            self.needed = header.last;
            if let Fact::Upgraded(upgrade) = &transaction.records[0].fact {
                self.rules = Some(upgrade.rules);
                if upgrade.memory.is_none() {
                    // A decider that is new to this journal answers for nothing that came before it.
                    self.recorded = header.first.previous();
                }
            }
        }
    }
}
