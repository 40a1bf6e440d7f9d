//! Decides a recorded history again, and compares with what was decided at the time.

mod comparison;

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::thread;

use itertools::Itertools;
use reckon_journal::Order;

pub use comparison::{Divergence, Verdict};

use self::comparison::DeciderReplay;
use crate::decider::Output;
use crate::history::{self, History, Term};
use crate::machine::Machine;
use crate::model::{Fact, Seq, Transaction};

/// Transactions go to the deciders' threads about so many records at a time, which fit in a cache.
const BATCH_RECORDS: usize = 256;
/// How many batches the reader may be ahead of a decider.
const READ_AHEAD: usize = 8;

/// How far to replay, and which deciders.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A moment; by default the journal's head.
    pub until: Option<Seq>,
    /// Compare this decider alone. The others still run, for the digest.
    pub actor: Option<String>,
    /// Also compare what was decided under older rules.
    pub all: bool,
}

/// An input, and what each seat of the machine made of it this time.
pub struct Replayed {
    pub input: Transaction,
    pub outputs: Vec<Option<Output>>,
}

/// A replay in progress.
pub struct Replay {
    history: History,
    machine: Machine,
    transactions: Box<dyn Iterator<Item = history::Result<Transaction>> + Send>,
    after: Seq,
    until: Seq,
    tracks: Vec<DeciderReplay>,
    inputs: u64,
}

impl Replay {
    pub fn start(history: &History, options: &Options) -> history::Result<Self> {
        let extent = history.extent();
        let until = options.until.unwrap_or(extent.head);
        let mut tracks: Vec<DeciderReplay> = (history.roster().iter())
            .map(|decider| {
                let compared = options.actor.as_ref().is_none_or(|actor| actor == decider.name);
                let from = if compared { extent.base.next() } else { Seq::MAX };
                DeciderReplay::new(decider.name, from, until)
            })
            .collect();
        let mut former_rules = BTreeMap::new();
        for entry in
            history.find(Term::Upgrades, Seq::ZERO..=until, Order::OldestFirst).filter(|_| !options.all)
        {
            let entry = entry?;
            let Fact::Upgraded(upgrade) = &entry.record.fact else { continue };
            let Some(at) = tracks.iter().position(|track| track.actor == upgrade.actor) else { continue };
            let decider = &history.roster()[at];
            let former = former_rules.insert(at, upgrade.rules).unwrap_or(1);
            if !(decider.same_decisions_since..=decider.rules).contains(&former) {
                tracks[at].from = tracks[at].from.max(entry.header.last);
            }
        }
        Ok(Self {
            history: history.clone(),
            machine: Machine::restore(&history.snapshot(extent.base)?, history.roster()),
            transactions: Box::new(history.transactions(extent.base, until)?),
            after: extent.base,
            until,
            tracks,
            inputs: 0,
        })
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn after(&self) -> Seq {
        self.after
    }

    pub fn until(&self) -> Seq {
        self.until
    }

    /// How many inputs have been replayed.
    pub fn inputs(&self) -> u64 {
        self.inputs
    }

    pub fn decisions(&self) -> u64 {
        self.tracks.iter().map(|track| track.decisions).sum()
    }

    /// The earliest that has been found.
    pub fn divergence(&self) -> Option<&Divergence> {
        self.tracks.iter().filter_map(|track| track.divergence.as_ref()).min_by_key(|found| found.cause)
    }

    /// Replays up to and including the next input. After the last, the comparison is complete.
    pub fn advance(&mut self) -> history::Result<Option<Replayed>> {
        while let Some(mut transaction) = self.transactions.next().transpose()? {
            let outputs = self.machine.follow(&mut transaction);
            for (track, output) in self.tracks.iter_mut().zip(&outputs) {
                track.take(&transaction, output.clone());
            }
            if transaction.header.source.is_input() {
                self.inputs += 1;
                return Ok(Some(Replayed { input: transaction, outputs }));
            }
        }
        self.compare_late_outputs()?;
        Ok(None)
    }

    /// Replays all that is left. No decider reads another's output, so each runs on a thread of its own.
    pub fn finish(&mut self, mut reached: impl FnMut(Seq)) -> history::Result<()> {
        let Self { machine: Machine { ledger, seats }, tracks, transactions, inputs, .. } = self;
        thread::scope(|scope| -> history::Result<()> {
            let deciders = seats.iter_mut().zip(tracks).map(|(seat, track)| {
                let (sender, batches) = mpsc::sync_channel::<Arc<Vec<Transaction>>>(READ_AHEAD);
                scope.spawn(move || {
                    for batch in batches {
                        batch.iter().for_each(|transaction| {
                            track.take(transaction, seat.run_unpublished(transaction))
                        });
                    }
                });
                sender
            });
            let deciders = deciders.collect_vec();
            loop {
                let mut batch = Vec::new();
                let mut records = 0;
                while records < BATCH_RECORDS
                    && let Some(mut transaction) = transactions.next().transpose()?
                {
                    ledger.fold(&mut transaction);
                    *inputs += u64::from(transaction.header.source.is_input());
                    records += transaction.records.len();
                    batch.push(transaction);
                }
                let batch = Arc::new(batch);
                if batch.is_empty() || deciders.iter().any(|decider| decider.send(batch.clone()).is_err()) {
                    return Ok(());
                }
                reached(ledger.head());
            }
        })?;
        self.compare_late_outputs()
    }

    /// What is still awaited after this was never decided on before the recording ended.
    fn compare_late_outputs(&mut self) -> history::Result<()> {
        for track in &mut self.tracks {
            for output in self.history.outputs(track.actor, self.until) {
                let output = output?;
                track.take(&output, None);
                if output.header.cause() > self.until {
                    break;
                }
            }
            track.from = Seq::MAX;
        }
        Ok(())
    }
}
