//! What a change would do, found out on a fork.

mod base;
mod makers;
mod manifests;
mod rollouts;
mod standing;
mod unknowns;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use reckon_actors::deciders::gateways::Gateways;
use reckon_actors::deciders::gateways::traffic::TrafficChanges;
use reckon_actors::history::When;
use reckon_actors::machine::Machine;
use reckon_actors::model::kinds::{NAMESPACE, REJECTION};
use reckon_actors::model::{Key, Kind, Objects, Record, Seq, Source, Transaction};
use reckon_actors::store::{Proposal, Write};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use rollouts::Rollout;
pub use unknowns::Unknown;

use super::import::rehearse;
use super::why::models;
use super::{Call, blocking, fork};
use crate::admission::{Admitted, Feed, admit_feed};
use crate::auth::{Access, User};
use crate::debugger::event::{Action, Change, Detail, displacer, writes};
use crate::debugger::outcome::{Outcome, Rejected};
use crate::mirror;
use crate::node::Node;
use crate::runtime::blocking::join;
use makers::Makers;
use manifests::{Manifests, Verdicts};
use standing::Standing;
use unknowns::UnknownSecrets;

const APPLICATION_SET: Kind<'static> = Kind::new("argoproj.io", "ApplicationSet");
const CHANGES: usize = 1000;

/// Asks what a feed would do, without storing it.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub feed: Feed,
    /// The files as they were before. With these, only the difference is applied.
    pub base: Option<Feed>,
    pub at: Option<When>,
}

/// The reply to [`Plan`].
#[derive(Default, Serialize, Deserialize)]
pub struct Planned {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub changes: Vec<Change>,
    /// Further changes, which are only counted.
    pub omitted: usize,
    /// What cannot be known from the files. No decision that depends on it is in `decisions`.
    pub unknowns: Vec<Unknown>,
    pub assumed: Assumed,
    /// The requests whose fate changes.
    #[serde(default)]
    pub traffic: TrafficChanges,
    #[serde(default)]
    pub rollouts: Vec<Rollout>,
    /// How many objects it deletes, with all that is in the namespaces among them.
    #[serde(default)]
    pub deletions: usize,
    /// The file and line of each object that is rejected, or has a new problem or an unknown. It is keyed
    /// by `Kind/namespace/name`.
    #[serde(default)]
    pub origins: BTreeMap<String, String>,
    /// The upstream version that each decider which had a say models.
    pub models: BTreeMap<String, String>,
}

/// What a plan took for granted about its files.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assumed {
    /// The namespace given to objects that name none, and how many those are.
    pub namespace: String,
    pub objects_without_namespace: usize,
    /// Changed ApplicationSets, whose Applications are not worked out.
    pub unexpanded_application_sets: usize,
    /// The kinds of the changed objects that were taken to be valid, for want of a schema.
    #[serde(default)]
    pub kinds_without_schema: BTreeSet<String>,
}

impl Call for Plan {
    const NAME: &'static str = "plan";
    const ACCESS: Access = Access::Read;
    const BULK: bool = true;
    type Reply = Planned;

    async fn answer(self, node: &Arc<Node>, user: &User) -> Result<Planned> {
        let machine = fork(node, self.at).await?;
        let node = node.clone();
        let user = user.clone();
        blocking(move || self.on(machine, &node, &user)).await
    }
}

impl Plan {
    fn on(mut self, mut machine: Machine, node: &Node, user: &User) -> Result<Planned> {
        let source = Source::Import { user: user.name.clone(), files: String::new() };
        let key = node.trial_key(user);
        let namespace = self.feed.namespace.clone().unwrap_or_else(|| "default".into());
        let mut planned = Planned::default();
        let caveats = mirror::caveats(machine.ledger.objects());
        let has_history = |feed: &Feed| !feed.history.is_empty();
        ensure!(
            !self.base.as_ref().is_some_and(|base| has_history(base) || has_history(&self.feed)),
            "--base compares objects, and cannot compare the events of an audit log or a watch"
        );
        let history = rehearse(&mut self.feed, node, &key, machine.ledger.clone())?;
        for proposal in history.proposals {
            let transactions = machine.propose(proposal)?;
            planned.take_in(&machine, &transactions);
        }
        let objects = machine.ledger.objects().clone();
        let kinds = self.feed.kinds(node.kinds(&objects));
        let none = Objects::default();
        let manifests =
            Manifests::read(&mut self.feed, &kinds, if self.base.is_some() { &none } else { &objects });
        let old_manifests =
            self.base.as_mut().map(|base| Manifests::read(base, &kinds, &none)).unwrap_or_default();
        let admit = |feed| admit_feed(feed, &node.registry, &objects, &key);
        let mut admitted = admit(self.feed)?;
        let mut doubts = UnknownSecrets::default();
        let has_only_files = base::holds_nothing(&machine);
        match self.base {
            Some(base) => admitted = base::difference(admit(base)?, admitted, &mut machine, &source)?,
            None if node.compares_secrets_for(user) => {}
            None => doubts.take_values_as_stored(&mut admitted.writes, &objects),
        }
        let Admitted { writes: mut proposed, rejected, mut warnings, assumed_namespace } = admitted;
        proposed.retain(|write| !restates_secret(write, machine.ledger.objects()));
        // The checks below say these, as rejections.
        warnings
            .retain(|it| !it.contains(" is stored, but is invalid: ") && !it.contains(": unknown field "));

        doubts.note_new_secrets(&proposed, machine.ledger.objects());
        let Planned { outcome, assumed, .. } = &mut planned;
        outcome.seq = machine.ledger.head();
        outcome.warnings.extend([caveats, history.admitted.warnings, warnings].concat());
        outcome.rejected = history.admitted.rejected.iter().chain(&rejected).map(Rejected::from).collect();
        assumed.namespace = namespace;
        assumed.objects_without_namespace = assumed_namespace;
        let before = machine.clone();
        let transactions = propose(&mut machine, &source, proposed)?;
        planned.take_in(&machine, &transactions);
        if let Some(input) = transactions.first() {
            doubts.note_stand_ins(input);
        }
        planned.outcome.group_decisions(node.system.roster());
        planned.unknowns = doubts.weigh(&machine, &source, &mut planned.outcome)?;
        let input = transactions.first();
        let (verdicts, _) = join(
            || manifests.check(&old_manifests, input, &kinds),
            || input.map(|input| planned.compare([&before, &machine], input, &manifests, has_only_files)),
        );
        planned.add_verdicts(verdicts);
        planned.locate(&manifests);
        Ok(planned)
    }
}

impl Planned {
    fn add_verdicts(&mut self, Verdicts { rejected, unchecked }: Verdicts) {
        let known: BTreeSet<String> = self.outcome.rejected.iter().map(|it| it.object.clone()).collect();
        self.outcome.rejected.extend(rejected.into_iter().filter(|it| !known.contains(&it.object)));
        self.assumed.kinds_without_schema = unchecked;
    }

    /// Takes in all that follows from the states on both sides of `input`.
    fn compare(
        &mut self,
        [before, after]: [&Machine; 2],
        input: &Transaction,
        manifests: &Manifests,
        has_only_files: bool,
    ) {
        let [old, new] = [before, after].map(|machine| machine.ledger.objects());
        let makers = Makers::new(old, new);
        self.unknowns.extend(manifests.unknowns(input));
        let standing = [old, new].map(Standing::among);
        let introduced = &mut self.outcome.problems.introduced;
        introduced.extend(standing[1].worsened(&standing[0]));
        self.unknowns.extend(makers.excuse(introduced, &standing, manifests, has_only_files));
        if let [Ok(was), Ok(is)] = [before, after].map(Machine::runner::<Gateways>) {
            let is_made = |key: &Key| makers.may_make(key);
            self.traffic =
                TrafficChanges::assuming(was.decider.traffic(old), is.decider.traffic(new), &is_made);
        }
        let expressions = self.traffic.unknown.iter().cloned();
        self.unknowns.extend(expressions.map(|reason| Unknown { reason, ..Unknown::default() }));

        let changed: BTreeSet<&Key> = writes(input).filter_map(|record| record.fact.key()).collect();
        self.rollouts = rollouts::between(old, new, &changed);
        let is_gone = |key: &Key| new.get(key).is_none();
        let deleted = changed.iter().copied().filter(|key| is_gone(key) && key.kind() != REJECTION);
        let namespaces: BTreeSet<&str> =
            deleted.clone().filter(|key| key.kind() == NAMESPACE).map(Key::name).collect();
        let within = new
            .iter()
            .filter(|(key, _)| namespaces.contains(key.namespace()) && !after.publishes(key.kind()));
        self.deletions = deleted.count() + within.count();
    }

    fn locate(&mut self, manifests: &Manifests) {
        let rejected = self.outcome.rejected.iter().map(|it| it.object.clone());
        let problems = self.outcome.problems.introduced.iter().map(|problem| &problem.object);
        let others = problems.chain(self.unknowns.iter().flat_map(|unknown| &unknown.objects));
        let found: BTreeSet<String> = rejected.chain(others.map(Key::to_string)).collect();
        self.origins = manifests.origins().filter(|(name, _)| found.contains(name)).collect();
    }

    fn take_in(&mut self, machine: &Machine, transactions: &[Transaction]) {
        let Some((input, outputs)) = transactions.split_first() else { return };
        let mut outcome = Outcome::default();
        outcome.count(input);
        outputs.iter().for_each(|output| outcome.add(output));
        self.outcome.absorb(outcome);
        let concerned = || machine.seats.iter().filter(|seat| seat.blueprint.concerned_by(input));
        self.outcome.warn_of(concerned().filter_map(|seat| seat.runner.as_ref().err()));
        self.models.extend(models(concerned().map(|seat| &seat.blueprint)));
        let keys = writes(input).filter_map(|record| record.fact.key());
        self.assumed.unexpanded_application_sets += keys.filter(|key| key.kind() == APPLICATION_SET).count();
        let change = |it: &Record| {
            let before = displacer(input, it).displaced_in_memory();
            Some(Change::between(it.fact.key()?, before, it.fact.object(), Detail::Edits))
        };
        let room = CHANGES - self.changes.len();
        self.changes.extend(writes(input).take(room).filter_map(change));
        self.omitted += writes(input).skip(room).count();
    }
}

/// Whether a write differs from the stored Secret only in that its values are in clear.
fn restates_secret(write: &Write, live: &Objects) -> bool {
    let Write::Put { key, draft, .. } = write else { return false };
    let Some(stored) = live.get(key).filter(|stored| stored.secret().is_some()) else { return false };
    let change = Change::between(key, Some(stored), Some(&draft.numbered(Seq::ZERO)), Detail::Edits);
    change.action == Action::Updated && change.fields.is_empty()
}

fn propose(machine: &mut Machine, source: &Source, writes: Vec<Write>) -> Result<Vec<Transaction>> {
    // The same files must give the same plan. Made-up uids follow from the id, and the age of an object,
    // which settles conflicts, is counted in seconds.
    let proposal = Proposal::now(source.clone(), writes);
    let time = proposal.time.max(machine.ledger.time() + SignedDuration::from_secs(1));
    Ok(machine.propose(Proposal { id: Uuid::nil(), time, ..proposal })?)
}
