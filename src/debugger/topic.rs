//! Finds what somebody means by `gateway/edge`, `cluster/prod-eu` or `unit/db/0`.

use anyhow::{Result, bail};
use itertools::Itertools;
use reckon_actors::decider::{DeciderDescriptor, Explanation, Subject};
use reckon_actors::history::{History, Term};
use reckon_actors::machine::{DeciderSlot, Machine};
use reckon_actors::model::kinds::REJECTION;
use reckon_actors::model::{Key, Objects, Seq};
use reckon_actors::store::Rejection;
use reckon_journal::Order;
use serde::{Deserialize, Serialize};

use crate::kinds::{Kinds, guess_kind};

// Names of release 0.1.
#[doc(hidden)]
pub use self::ObjectRef as Spelling;

/// An OBJECT as it was typed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectRef {
    pub object: String,
    pub namespace: Option<String>,
}

/// Something to ask about, with what each decider says of it.
pub struct Topic {
    pub name: String,
    /// `None` for what is no object, such as a unit.
    pub key: Option<Key>,
    pub explanations: Vec<(DeciderDescriptor, Explanation)>,
}

impl Topic {
    /// The object itself, and those that hold the answers about it.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.key.iter().chain(self.answers().map(|(_, key)| key))
    }

    /// The published objects that hold the answers about it.
    pub fn answers(&self) -> impl Iterator<Item = (&DeciderDescriptor, &Key)> {
        self.explanations.iter().flat_map(|(decider, it)| it.answers.iter().map(move |key| (decider, key)))
    }
}

impl ObjectRef {
    pub fn topic(&self, machine: &Machine, kinds: &Kinds, history: &History) -> Result<Topic> {
        let about = |key: Key| Topic {
            name: key.to_string(),
            explanations: explanations(machine, &Subject::Object(key.clone())),
            key: Some(key),
        };
        let known = self.find(machine.ledger.objects(), kinds, history);
        if let (Ok(Some(key)), Some(_)) = (&known, self.parts()) {
            return Ok(about(key.clone()));
        }
        let named = Topic {
            name: self.object.clone(),
            key: None,
            explanations: explanations(machine, &self.named()),
        };
        if !named.explanations.is_empty() {
            return Ok(named);
        }
        // A decider may have something to say of an object that is missing.
        let missing = || self.candidate(kinds).map(about).filter(|topic| topic.answers().next().is_some());
        known?.map(about).or_else(missing).ok_or_else(|| self.unknown(kinds))
    }

    /// All that [`Self::topic`] may ask the deciders about.
    pub(crate) fn subjects(&self, objects: &Objects, kinds: &Kinds, history: &History) -> Vec<Subject> {
        match (self.find(objects, kinds, history).ok().flatten(), self.parts()) {
            (Some(key), Some(_)) => vec![Subject::Object(key)],
            (known, _) => known
                .or_else(|| self.candidate(kinds))
                .map(Subject::Object)
                .into_iter()
                .chain([self.named()])
                .collect(),
        }
    }

    /// The object, which exists or once did.
    pub fn key(&self, objects: &Objects, kinds: &Kinds, history: &History) -> Result<Key> {
        self.find(objects, kinds, history)?.ok_or_else(|| self.unknown(kinds))
    }

    fn find(&self, objects: &Objects, kinds: &Kinds, history: &History) -> Result<Option<Key>> {
        let candidate = self.candidate(kinds);
        if let Some(key) = candidate.as_ref().filter(|key| objects.get(key).is_some()) {
            return Ok(Some(key.clone()));
        }
        let rejected = objects.of_kind(REJECTION);
        let rejected = rejected.filter_map(|(_, it)| Some(Rejection::of(it).ok()?.object)).collect_vec();
        let matches = |key: &&Key| match &candidate {
            Some(wanted) => key.kind() == wanted.kind() && key.name() == wanted.name(),
            None => key.name() == self.object,
        };
        let namespace = self.namespace.as_deref().or(self.parts().and_then(|(_, namespace, _)| namespace));
        let anywhere = objects.iter().map(|(key, _)| key).chain(&rejected).filter(matches);
        match anywhere.filter(|key| namespace.is_none_or(|it| it == key.namespace())).take(6).collect_vec()[..]
        {
            [] => {}
            [key] => return Ok(Some(key.clone())),
            ref several => bail!("{:?} may be {}; name one of these", self.object, several.iter().join(", ")),
        }
        if let Some(key) = &candidate
            && history
                .find(Term::Object(key), Seq::ZERO..=Seq::MAX, Order::NewestFirst)
                .next()
                .transpose()?
                .is_some()
        {
            return Ok(candidate);
        }
        // An audit log may have named the object without ever showing it, or its kind.
        let Some((kind, _, name)) = self.parts() else { return Ok(None) };
        let guessed = guess_kind(kind.split('.').next().unwrap_or(kind));
        let is_meant = |key: &Key| {
            let is_of_kind = match &candidate {
                Some(candidate) => candidate.kind() == key.kind(),
                None => key.kind().name.eq_ignore_ascii_case(&guessed),
            };
            is_of_kind && key.name() == name && namespace.is_none_or(|it| it == key.namespace())
        };
        for entry in history.find(Term::AllAudited, Seq::ZERO..=Seq::MAX, Order::NewestFirst) {
            if let Some(request) = entry?.record.fact.audited().filter(|request| is_meant(&request.key)) {
                return Ok(Some(request.key.clone()));
            }
        }
        Ok(None)
    }

    /// `kind/name`, or `Kind/namespace/name` as reckon prints it.
    fn parts(&self) -> Option<(&str, Option<&str>, &str)> {
        let (kind, rest) = self.object.split_once('/')?;
        Some(
            rest.split_once('/')
                .map_or((kind, None, rest), |(namespace, name)| (kind, Some(namespace), name)),
        )
    }

    fn candidate(&self, kinds: &Kinds) -> Option<Key> {
        let (kind, namespace, name) = self.parts()?;
        let resource = kinds.resolve(kind)?;
        let namespace = namespace.or(self.namespace.as_deref()).unwrap_or("default");
        Some(resource.id().key(if resource.namespaced { namespace } else { "" }, name))
    }

    /// A server's address, or a bare name, is a cluster's.
    fn named(&self) -> Subject {
        let spelled = self.object.split_once('/').filter(|(noun, _)| !noun.ends_with(':'));
        let (noun, name) = spelled.unwrap_or(("cluster", &self.object));
        Subject::Named { noun: noun.to_lowercase(), namespace: self.namespace.clone(), name: name.into() }
    }

    fn unknown(&self, kinds: &Kinds) -> anyhow::Error {
        let place = self.namespace.as_ref().map(|it| format!(" in namespace {it}")).unwrap_or_default();
        let hint = match self.candidate(kinds) {
            Some(_) if self.namespace.is_none() => "; if it was deleted, give its namespace with -n",
            Some(_) => "",
            None => {
                "; name an object as KIND/NAME, a cluster as cluster/NAME, or a unit as unit/APP/NUMBER -n MODEL"
            }
        };
        anyhow::anyhow!("nothing is known as {:?}{place}{hint}", self.object)
    }
}

fn explanations(machine: &Machine, subject: &Subject) -> Vec<(DeciderDescriptor, Explanation)> {
    let explain = |slot: &DeciderSlot| {
        let mut explanation =
            slot.running().ok().and_then(|runner| runner.explain_among(machine.ledger.objects(), subject));
        if let Subject::Object(key) = subject
            && slot.blueprint.publishes.contains(&key.kind())
        {
            explanation.get_or_insert_default().answers = vec![key.clone()];
        }
        Some((slot.blueprint, explanation?))
    };
    machine.seats.iter().filter_map(explain).collect()
}
