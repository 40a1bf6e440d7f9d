//! Works out the served kinds from the stored objects, and remembers the answer.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use reckon_actors::model::kinds::CRD;
use reckon_actors::model::{Json, Key, Kind, KindsVersion, Object, Objects};
use reckon_actors::{DECIDERS, store};
use serde::Deserialize;
use serde_json::Value;

use super::{Kinds, Origin, Resource};

/// What is served before anything is stored.
static STANDARD: LazyLock<Kinds> = LazyLock::new(|| {
    let texts = DECIDERS.iter().map(|decider| decider.definitions).chain([store::DEFINITIONS]);
    let definitions = texts.flat_map(|text| {
        serde_saphyr::from_multiple::<Value>(text).expect("the tests read every bundled definition")
    });
    let bundled = definitions.map(|definition| {
        Resource::defined_by(&Json::of(&definition), Origin::Bundled)
            .expect("the tests read every bundled definition")
    });
    Kinds::new(Resource::built_in().chain(bundled).map(Arc::new).collect())
});

/// A cache of [`Kinds`]. It may be asked about any state: durable, pending, past or forked.
#[derive(Default)]
pub struct Registry {
    latest: RwLock<Option<Survey>>,
}

/// The kinds of one state, with all that they were derived from.
struct Survey {
    version: KindsVersion,
    definitions: BTreeMap<Key, Definition>,
    declared: Kinds,
    /// Those that have objects and no definition.
    unknown: Vec<(String, String)>,
    kinds: Arc<Kinds>,
}

#[derive(Clone)]
struct Definition {
    object: Object,
    resource: Option<Arc<Resource>>,
}

impl Registry {
    /// What is served. It is cached until a definition changes, or a kind without one gains its first object
    /// or loses its last.
    pub fn kinds(&self, objects: &Objects) -> Arc<Kinds> {
        let version = objects.kinds_version();
        if let Some(survey) = self.latest.read().as_ref().filter(|survey| survey.version == *version) {
            return survey.kinds.clone();
        }
        let mut latest = self.latest.write();
        if let Some(survey) = latest.as_mut().filter(|survey| survey.holds_for(objects)) {
            survey.version = version.clone();
            return survey.kinds.clone();
        }
        let survey = Survey::of(objects, latest.as_ref());
        latest.insert(survey).kinds.clone()
    }
}

impl Survey {
    /// Takes over the unchanged definitions of `earlier`, and so their parsed schemas and compiled rules.
    fn of(objects: &Objects, earlier: Option<&Self>) -> Self {
        let read = |key: &Key, object: &Object| {
            let known = earlier.and_then(|earlier| earlier.definitions.get(key));
            known.filter(|known| known.object == *object).cloned().unwrap_or_else(|| Definition {
                object: object.clone(),
                resource: Resource::defined_by(object.json(), Origin::Defined).map(Arc::new),
            })
        };
        let definitions: BTreeMap<_, _> =
            objects.of_kind(CRD).map(|(key, object)| (key.clone(), read(key, object))).collect();

        let declared = STANDARD.with(definitions.values().filter_map(|known| known.resource.clone()));
        let guessed = undeclared(objects, &declared).filter_map(|kind| guess(kind, objects));
        let kinds = Arc::new(declared.with(guessed.map(Arc::new)));
        let unknown =
            undeclared(objects, &declared).map(|kind| (kind.group.into(), kind.name.into())).collect();
        Self { version: objects.kinds_version().clone(), definitions, declared, unknown, kinds }
    }

    fn holds_for(&self, objects: &Objects) -> bool {
        let definitions = self.definitions.values().map(|known| &known.object);
        let unknown = self.unknown.iter().map(|(group, name)| Kind::new(group, name));
        definitions.eq(objects.of_kind(CRD).map(|(_, object)| object))
            && unknown.eq(undeclared(objects, &self.declared))
    }
}

fn undeclared<'a>(objects: &'a Objects, declared: &'a Kinds) -> impl Iterator<Item = Kind<'a>> {
    objects.kinds().filter(|&kind| declared.by_kind(kind).is_none())
}

fn guess(kind: Kind<'_>, objects: &Objects) -> Option<Resource> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head {
        api_version: String,
    }
    let (key, object) = objects.of_kind(kind).next()?;
    let Head { api_version } = object.parse().ok()?;
    Some(Resource::guessed(kind, api_version.rsplit('/').next()?, !key.namespace().is_empty()))
}
