//! The real actors on one thread, over a faulty log. A seed picks the inputs, which actor runs next, and
//! every fault, so it reproduces a run exactly.
//!
//! `RECKON_SEEDS=0..100000` runs more seeds than the few that every build gets, and `RECKON_SEEDS=7` one.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use rand::prelude::*;
use reckon_journal::{Log, Memory};
use serde_json::Value;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::{Semaphore, oneshot};
use uuid::Uuid;

use super::faulty::{Faults, FaultyLog};
use super::script::{script, time_of};
use crate::DECIDERS;
use crate::history::History;
use crate::machine::Machine;
use crate::model::{Fact, Key, Seq, Source, Transaction};
use crate::replay::{Options, Replay};
use crate::store::{Ledger, Proposal};
use crate::system::compactor::{Compact, Trigger};
use crate::system::launch::{Addresses, wire};
use crate::system::messages::{Follow, SetPaused, SetRole, Submit};
use crate::system::recovery::{Recovered, recover};
use crate::system::store_actor::fork;
use crate::system::{Error, Receipt, Result, Retention, Role};

const INPUTS: usize = 60;
/// Ends a run that has stopped getting anywhere.
const MAX_STEPS: usize = 100_000;
const STORE: usize = 0;

struct Simulation {
    rng: StdRng,
    log: Arc<FaultyLog>,
    script: Vec<Proposal>,
    retention: Retention,
    /// The next input to send.
    next: usize,
    crashes: u32,
    /// In such a run, a second process follows the journal, and takes over.
    is_replicated: bool,
    follower: Option<Process>,
    /// How often a leader that was still alive has been replaced.
    depositions: u32,
}

type Task = Pin<Box<dyn Future<Output = ()>>>;

/// What a crash takes with it.
struct Process {
    addresses: Addresses,
    /// Each with the odds of its being run next; a decider with poor ones lags.
    actors: Vec<(Task, u32)>,
    unanswered: VecDeque<(Expected, oneshot::Receiver<Result<Receipt>>)>,
    has_halted: bool,
}

#[derive(Clone, Copy, Debug)]
enum Expected {
    Receipt,
    Full,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let retention = Retention {
            retain_seconds: rng.random::<bool>().then_some(600),
            max_disk_bytes: *[300 << 10, 1 << 30].choose(&mut rng).unwrap(),
        };
        let log = Arc::new(FaultyLog::new(StdRng::from_rng(&mut rng)));
        Self {
            script: script(&mut rng, INPUTS),
            rng,
            log,
            retention,
            next: 0,
            crashes: 0,
            is_replicated: seed % 3 == 2,
            follower: None,
            depositions: 0,
        }
    }

    /// Goes on until all inputs are stored and decided on, and returns the state of the last process.
    fn run(&mut self) -> Machine {
        let mut process = self.start();
        for _ in 0..MAX_STEPS {
            if self.is_replicated {
                self.run_follower();
            }
            match self.rng.random_range(0..200) {
                _ if process.has_halted => process = self.restart(process),
                _ if self.next == INPUTS && process.is_idle() => return process.fork(),
                0 => process = self.restart(process),
                1..5 => self.damage_a_snapshot(),
                5 | 6 => self.send_to_a_full_disk(&mut process),
                7 | 8 if self.is_replicated => process = self.depose(process),
                7..14 if !self.is_replicated => {
                    process.set_paused(self.rng.random_range(0..DECIDERS.len()), self.rng.random_ratio(1, 10))
                }
                14..19 => self.compact(&mut process),
                19..45 => self.send(&mut process),
                _ => {
                    let actors = Vec::from_iter(0..process.actors.len());
                    process.poll(*actors.choose_weighted(&mut self.rng, |&it| process.actors[it].1).unwrap());
                }
            }
            self.take_answers(&mut process);
        }
        panic!("stuck at input {}: {:?}", self.next, process.addresses.progress.borrow());
    }

    fn start(&mut self) -> Process {
        let history = History::new(self.log.clone(), DECIDERS);
        let recovered = loop {
            self.log.faults.lock().is_broken = false;
            match recover(&*self.log, &history) {
                Ok(recovered) => break recovered,
                Err(error) => assert!(self.log.faults.lock().is_broken, "it does not start: {error}"),
            }
        };
        self.resume_script();
        self.launch(recovered, if self.is_replicated { Role::Leader } else { Role::Alone })
    }

    /// A client that got no answer looks what became of its writes.
    fn resume_script(&mut self) {
        let stored = transactions(&self.log.ever).into_iter().filter_map(|it| place_in_script(&it));
        self.next = stored.max().map_or(0, |last| last + 1);
    }

    fn launch(&mut self, recovered: Recovered, role: Role) -> Process {
        let time_slice = *[Duration::ZERO, Duration::MAX].choose(&mut self.rng).unwrap();
        let pacing = crate::system::host::Pacing { time_slice, min_interval: Duration::ZERO };
        let (addresses, actors) = wire(self.log.clone(), DECIDERS, recovered, pacing, role);
        *addresses.compactor_state.retention.lock() = Some(self.retention);
        let actors = actors.into_iter().map(|actor| (actor(), *[1, 10, 10].choose(&mut self.rng).unwrap()));
        Process { addresses, actors: actors.collect(), unanswered: VecDeque::new(), has_halted: false }
    }

    fn restart(&mut self, process: Process) -> Process {
        assert!(!process.has_halted || self.log.faults.lock().is_broken, "an actor ended for no reason");
        // actix gives an actor a last turn when it is dropped, which must reach no disk.
        self.log.faults.lock().is_broken = true;
        drop(process);
        self.crashes += 1;
        if !self.is_replicated {
            return self.start();
        }
        self.log.faults.lock().is_broken = false;
        self.promote_follower()
    }

    /// Replaces a leader that is alive, whatever it has under way. It goes on as the follower.
    fn depose(&mut self, mut leader: Process) -> Process {
        if self.log.faults.lock().is_broken {
            return leader;
        }
        self.fenced(|_| leader.step_down());
        leader.unanswered.retain_mut(|(_, reply)| {
            let answer = reply.try_recv().expect("a leader that has stepped down owes no answer");
            let head = answer.map(|receipt| receipt.ledger.head());
            assert!(match head {
                Ok(head) => head <= self.log.ever.extent().head,
                Err(error) => matches!(error, Error::NotLeader | Error::Full(_)),
            });
            false
        });
        let successor = self.promote_follower();
        self.follower = Some(leader);
        self.depositions += 1;
        successor
    }

    fn promote_follower(&mut self) -> Process {
        let mut follower = self.fenced(Self::caught_up_follower);
        follower.addresses.store.do_send(SetRole(Role::Leader, oneshot::channel().0));
        follower.poll(STORE);
        self.resume_script();
        follower
    }

    fn run_follower(&mut self) {
        self.fenced(|this| {
            if this.rng.random_ratio(1, 20) {
                this.follower = Some(this.caught_up_follower());
            } else if let Some(follower) = &mut this.follower {
                let actor = this.rng.random_range(0..follower.actors.len());
                follower.poll(actor);
                assert!(!follower.has_halted);
            }
        });
    }

    /// Takes the follower. One that a trim has overtaken starts anew, as its process would.
    fn caught_up_follower(&mut self) -> Process {
        let history = History::new(self.log.clone(), DECIDERS);
        let is_in_reach = |it: &Process| it.addresses.durable.borrow().head() >= history.extent().base;
        let Some(mut follower) = self.follower.take().filter(is_in_reach) else {
            return self.launch(recover(&*self.log, &history).unwrap(), Role::Follower);
        };
        let after = follower.addresses.durable.borrow().head();
        let missed = history.transactions(after, Seq::MAX).unwrap().map(Result::unwrap).collect();
        follower.addresses.store.do_send(Follow(missed, oneshot::channel().0));
        follower.poll(STORE);
        follower
    }

    /// Runs a process that does not lead.
    fn fenced<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.log.faults.lock().is_fenced = true;
        let result = run(self);
        self.log.faults.lock().is_fenced = false;
        result
    }

    fn send(&mut self, process: &mut Process) {
        if let Some(proposal) = self.script.get(self.next) {
            process.submit(proposal, Expected::Receipt);
            self.next += 1;
        }
    }

    fn send_to_a_full_disk(&mut self, process: &mut Process) {
        let Some(proposal) = self.script.get(self.next) else { return };
        process.poll(STORE);
        self.log.faults.lock().is_full = true;
        process.submit(proposal, Expected::Full);
        process.poll(STORE);
        self.log.faults.lock().is_full = false;
    }

    fn compact(&mut self, process: &mut Process) {
        let occasions = [Trigger::Timer, Trigger::WriterWaiting, Trigger::Requested, Trigger::Shutdown];
        let trigger = *occasions.choose(&mut self.rng).unwrap();
        let reply = oneshot::channel().0;
        process.addresses.compactor.do_send(Compact { trigger, now: time_of(self.next), reply });
        // A snapshot needs every actor in turn, so without such lulls a crash would nearly always come first.
        if self.rng.random() {
            (0..process.actors.len()).cycle().take(100).for_each(|actor| process.poll(actor));
        }
    }

    fn damage_a_snapshot(&mut self) {
        let spare = self.log.snapshots().unwrap().into_iter().filter(|&at| at > self.log.extent().base);
        self.log.faults.lock().damaged_snapshots.extend(spare.choose(&mut self.rng));
    }

    /// Nobody hears of a record before it is durable, nor before the deciders are known to owe an answer.
    fn take_answers(&self, process: &mut Process) {
        let durable = self.log.ever.extent().head;
        assert!(process.addresses.durable.borrow().head() <= durable);
        process.unanswered.retain_mut(|(expected, reply)| {
            match (*expected, reply.try_recv()) {
                (_, Err(TryRecvError::Empty)) => return true,
                (_, Err(TryRecvError::Closed)) => assert!(process.has_halted),
                (Expected::Full, Ok(Err(Error::Full(_)))) => {}
                (Expected::Receipt, Ok(Ok(Receipt { transaction, ledger }))) => {
                    assert!(ledger.head() <= durable);
                    for (decider, progress) in DECIDERS.iter().zip(&*process.addresses.progress.borrow()) {
                        let concerning = transaction.as_ref().filter(|it| decider.concerned_by(it));
                        assert!(concerning.is_none_or(|it| progress.needed >= it.header.last));
                    }
                }
                (expected, Ok(answer)) => panic!("expected {expected:?}, and got {answer:?}"),
            }
            false
        });
    }
}

impl Process {
    fn poll(&mut self, actor: usize) {
        self.has_halted = self.has_halted || poll(self.actors[actor].0.as_mut()).is_some();
    }

    fn submit(&mut self, proposal: &Proposal, expected: Expected) {
        let (reply, answer) = oneshot::channel();
        let slot = Arc::new(Semaphore::new(1)).try_acquire_owned();
        self.addresses.store.do_send(Submit { proposal: proposal.clone(), reply, slot: slot.unwrap() });
        self.unanswered.push_back((expected, answer));
    }

    fn set_paused(&mut self, index: usize, paused: bool) {
        self.addresses.store.do_send(SetPaused { index, paused, reply: oneshot::channel().0 });
        self.poll(STORE);
    }

    fn step_down(&mut self) {
        let (reply, mut idle) = oneshot::channel();
        self.addresses.store.do_send(SetRole(Role::Follower, reply));
        let has_stepped_down = (0..self.actors.len()).cycle().take(MAX_STEPS).any(|actor| {
            self.poll(actor);
            idle.try_recv().is_ok()
        });
        assert!(has_stepped_down);
    }

    fn is_idle(&self) -> bool {
        let progress = self.addresses.progress.borrow();
        self.unanswered.is_empty()
            && progress.iter().all(|it| it.unavailable.is_none() && it.settled >= it.needed)
    }

    fn fork(mut self) -> Machine {
        let mut forking = std::pin::pin!(fork(self.addresses.store.clone()));
        let forked = (0..self.actors.len()).cycle().take(MAX_STEPS).find_map(|actor| {
            self.poll(actor);
            poll(forking.as_mut())
        });
        forked.expect("an idle system forks").unwrap()
    }
}

fn poll<T>(future: Pin<&mut (impl Future<Output = T> + ?Sized)>) -> Option<T> {
    match future.poll(&mut Context::from_waker(Waker::noop())) {
        std::task::Poll::Ready(output) => Some(output),
        std::task::Poll::Pending => None,
    }
}

fn transactions(log: &Arc<Memory>) -> Vec<Transaction> {
    History::new(log.clone(), DECIDERS)
        .transactions(Seq::ZERO, Seq::MAX)
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

fn place_in_script(transaction: &Transaction) -> Option<usize> {
    matches!(transaction.header.source, Source::Command { .. })
        .then(|| transaction.header.id.as_u128() as usize)
}

/// What was stored and decided for each input, by whom, without the seqs. Anything said twice shows.
fn story(transactions: &[Transaction]) -> BTreeMap<(usize, &str), Vec<String>> {
    let places: BTreeMap<Seq, usize> =
        transactions.iter().filter_map(|it| Some((it.header.last, place_in_script(it)?))).collect();
    let mut story = BTreeMap::<_, Vec<_>>::new();
    for Transaction { header, records } in transactions {
        let Some(&place) = places.get(&header.cause()) else { continue };
        let author = header.source.decider().map_or("store", |(actor, _)| actor);
        for record in records {
            let told = match &record.fact {
                Fact::Put { key, .. } if header.source.is_input() => format!("put {key}"),
                Fact::Delete { key, .. } if header.source.is_input() => format!("delete {key}"),
                Fact::Decision(decision) => decision.fields.to_value().to_string(),
                Fact::Answer(answer) => format!("{:?}", answer.as_ref().map(|answer| answer.to_value())),
                Fact::Warning(warning) => warning.clone(),
                _ => continue,
            };
            story.entry((place, author)).or_default().push(told);
        }
    }
    story
}

/// The script on a plain machine: no actor, no journal, no fault.
fn unbroken(script: &[Proposal]) -> Vec<Transaction> {
    let journal = Arc::new(Memory::default());
    let history = History::new(journal.clone(), DECIDERS);
    recover(&*journal, &history).unwrap();
    let mut machine = Machine::at(&history, Seq::MAX).unwrap();
    script.iter().flat_map(|proposal| machine.propose(proposal.clone()).unwrap()).collect()
}

/// Deciders that never restart reach the same state, and publish the same objects.
fn assert_replays(log: &Arc<Memory>, survivor: &Machine) {
    let mut replay = Replay::start(&History::new(log.clone(), DECIDERS), &Options::default()).unwrap();
    let mut published = Ledger::default();
    while let Some(replayed) = replay.advance().unwrap() {
        for output in replayed.outputs.into_iter().flatten() {
            published.record_output(Uuid::nil(), "any", Seq::ZERO, output);
        }
    }
    assert!(replay.divergence().is_none(), "{:?}", replay.divergence());
    assert_eq!(survivor.digest().unwrap(), replay.machine().digest().unwrap());
    let statuses = |ledger: &Ledger| -> BTreeMap<Key, Value> {
        let objects = ledger.objects().iter().filter(|(key, _)| survivor.publishes(key.kind()));
        objects.map(|(key, object)| (key.clone(), object.to_value()["status"].take())).collect()
    };
    assert_eq!(statuses(&survivor.ledger), statuses(&published));
}

fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("RECKON_SEEDS") else { return 0..12 };
    let number =
        |text: &str| text.parse::<u64>().expect("RECKON_SEEDS is a number or a range, such as 0..100");
    seeds
        .split_once("..")
        .map_or_else(|| number(&seeds)..number(&seeds) + 1, |(from, to)| number(from)..number(to))
}

#[test]
fn runs_with_faults_equal_the_unbroken_one() {
    assert_equal_the_unbroken_run(seeds());
}

#[test]
#[ignore = "needs a minute"]
fn two_hundred_more_runs_do_too() {
    assert_equal_the_unbroken_run(12..212);
}

fn assert_equal_the_unbroken_run(seeds: Range<u64>) {
    for seed in seeds {
        println!("RECKON_SEEDS={seed}");
        let mut simulation = Simulation::new(seed);
        let survivor = simulation.run();
        let recorded = transactions(&simulation.log.ever);
        let expected = unbroken(&simulation.script);
        let (recorded, expected) = (story(&recorded), story(&expected));
        for key in recorded.keys().chain(expected.keys()) {
            assert_eq!(recorded.get(key), expected.get(key), "seed {seed}, input and author {key:?}");
        }
        assert_replays(&simulation.log.ever, &survivor);
    }
}

fn finished(seed: u64) -> Simulation {
    let mut simulation = Simulation::new(seed);
    simulation.run();
    simulation
}

#[test]
fn a_seed_gives_one_run() {
    let order =
        || transactions(&finished(0).log.ever).into_iter().map(|it| (it.header.last, it.header.source));
    assert!(order().eq(order()));
}

#[test]
fn a_few_runs_meet_every_decider_and_fault() {
    let runs = Vec::from_iter((0..5).map(finished));
    let recorded = Vec::from_iter(runs.iter().flat_map(|run| transactions(&run.log.ever)));
    for decider in DECIDERS {
        let outputs =
            recorded.iter().filter(|it| it.header.source.decider().is_some_and(|(by, _)| by == decider.name));
        let decisions =
            outputs.flat_map(|it| &it.records).filter(|it| matches!(it.fact, Fact::Decision(_))).count();
        assert!(decisions > 10, "{} decides {decisions} times", decider.name);
    }
    let any =
        |holds: fn(&Simulation, &Faults) -> bool| runs.iter().any(|run| holds(run, &run.log.faults.lock()));
    assert!(any(|run, faults| faults.failed_appends > 0 && run.crashes > faults.failed_appends));
    assert!(any(|run, _| run.depositions > 0 && run.crashes > 0));
    assert!(any(|_, faults| faults.trims > 0) && any(|_, faults| !faults.damaged_snapshots.is_empty()));
}
