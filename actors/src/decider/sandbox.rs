//! One decider over the real store, without journal or actors.

use jiff::Timestamp;
use serde_json::Value;
use uuid::Uuid;

use super::{
    AnyRunner, Decider, DeciderDescriptor, Input, Output, Problem, ProblemStatus, Runner, Step, Subject,
};
use crate::model::kinds::{PROBLEM, SECRET};
use crate::model::{DigestKey, Draft, Fact, Json, Key, Kind, Objects, SecretFacts, Source, Transaction};
use crate::store::{Ledger, Proposal, Refusal, Write};

/// For a decider's tests and benchmarks. There is no admission: manifests come with their defaults.
#[derive(Clone, Default)]
pub struct Sandbox<D> {
    pub runner: Runner<D>,
    ledger: Ledger,
    time: Timestamp,
    source: Option<Source>,
}

impl<D: Decider> Sandbox<D> {
    pub const DIGEST_KEY: DigestKey = DigestKey([0; 32]);

    /// Stores `manifests` and then deletes `deletions`, as one transaction, and decides on it.
    pub fn feed(&mut self, manifests: &[Value], deletions: &[Key]) -> Result<Output, Refusal> {
        let puts = manifests.iter().map(Self::put);
        self.write(puts.chain(deletions.iter().cloned().map(Write::delete)).collect())
    }

    /// Dates the transactions that follow, and says where they come from.
    pub fn set_origin(&mut self, time: Timestamp, source: Source) {
        self.time = time;
        self.source = Some(source);
    }

    pub fn command(&mut self, command: &D::Command) -> Result<Output, Refusal> {
        self.write(vec![Write::Note(Fact::Command { actor: D::NAME.into(), body: Json::of(command) })])
    }

    pub fn write(&mut self, writes: Vec<Write>) -> Result<Output, Refusal> {
        let Some(transaction) = self.commit(writes)? else { return Ok(Output::default()) };
        let output = self.runner.decide(&transaction, true).expect("a decider reads its own memory");
        self.ledger.record_output(Uuid::nil(), D::NAME, transaction.header.last, output.clone());
        Ok(output)
    }

    /// Stores `writes` and has `measure` take the step, whose effects are dropped.
    pub fn measure<T>(
        &mut self,
        writes: Vec<Write>,
        measure: impl FnOnce(&mut dyn FnMut() -> Step<D::Decision>) -> T,
    ) -> T {
        let transaction = self.commit(writes).expect("within limits").expect("the writes change something");
        let changes = self.runner.take_in(&transaction);
        let (header, Runner { decider, objects }) = (transaction.header, &mut self.runner);
        measure(&mut || {
            decider.step(&Input {
                cause: header.last,
                time: header.time,
                source: &header.source,
                changes: &changes,
                audited: &[],
                objects,
                is_published: true,
            })
        })
    }

    /// The decider as a question about `subject` at this moment of the past would have it.
    pub fn restored_to_explain(&self, subject: &Subject) -> Option<Runner<D>> {
        Runner::restore_to_explain(&self.ledger, std::slice::from_ref(subject))
    }

    /// The sandbox as a restart from a snapshot would leave it.
    pub fn restarted(&self) -> Self {
        let memory = self.runner.memory();
        let runner = Runner::restore(self.objects(), Some((D::RULES, &memory)));
        Self { runner: runner.expect("a decider reads its own memory"), ..self.clone() }
    }

    /// The inputs, and what the decider published.
    pub fn objects(&self) -> &Objects {
        self.ledger.objects()
    }

    pub fn problems(&self) -> Vec<Problem> {
        let problems = self.objects().of_kind(PROBLEM);
        problems.map(|(_, problem)| Problem::of(problem).expect("a published problem")).collect()
    }

    /// The standing problems, with what they depend on.
    pub fn problem_statuses(&self) -> Vec<ProblemStatus> {
        let problems = self.objects().of_kind(PROBLEM);
        problems.map(|(_, problem)| ProblemStatus::of(problem).expect("a published problem")).collect()
    }

    pub fn key(manifest: &Value) -> Key {
        let text = |pointer| manifest.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        Kind::of_manifest(text("/apiVersion"), text("/kind"))
            .key(text("/metadata/namespace"), text("/metadata/name"))
    }

    pub fn put(manifest: &Value) -> Write {
        let (key, mut draft) = (Self::key(manifest), Draft::new(manifest.clone()).keeping_status());
        if key.kind() == SECRET {
            draft = draft.with_secret(SecretFacts::read(manifest, &Self::DIGEST_KEY));
        }
        Write::put(key, draft)
    }

    fn commit(&mut self, writes: Vec<Write>) -> Result<Option<Transaction>, Refusal> {
        let source = self.source.clone().unwrap_or_else(|| Source::Command { user: "sandbox".into() });
        let proposal = Proposal { id: Uuid::nil(), time: self.time, source, writes };
        self.ledger.propose_within(proposal, &[DeciderDescriptor::of::<D>()])
    }
}
