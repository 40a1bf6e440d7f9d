//! The sizes above which a model is refused before it is journaled.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::kinds::{CHARM_APPLICATION, RELATION};
use super::names::{End, Name};
use super::spec::{ApplicationSpec, Endpoint, RelationSpec, Role, Scope};
use crate::decider::Refused;
use crate::model::{Key, Objects};

const MAX_UNITS: usize = 50_000;
const MAX_ENDPOINTS: usize = 500;
/// Of one unit that sees another in one relation. Each such pair costs two hooks.
const MAX_PAIRS: usize = 250_000;

pub(super) fn check(objects: &Objects, key: &Key) -> Result<(), Refused> {
    let mut census = Census { objects, model: key.namespace(), specs: BTreeMap::new() };
    if key.kind() == RELATION {
        let spec = objects.get(key).and_then(|object| RelationSpec::read(object).ok());
        return spec.map_or(Ok(()), |spec| census.check_relation(key.name(), &spec, true));
    }
    census.check_application(&key.name().into(), true)
}

/// Counts the units that the objects of one model ask for.
struct Census<'a> {
    objects: &'a Objects,
    model: &'a str,
    specs: BTreeMap<Name, Rc<ApplicationSpec>>,
}

impl Census<'_> {
    /// With `follow`, also the subordinates, whose size depends on it.
    fn check_application(&mut self, name: &Name, follow: bool) -> Result<(), Refused> {
        let (spec, units) = (self.spec(name), self.units(name));
        if units > MAX_UNITS {
            return Err(Refused(format!(
                "application {name} would have {units} units; the limit is {MAX_UNITS}"
            )));
        }
        if spec.endpoints.len() > MAX_ENDPOINTS {
            let count = spec.endpoints.len();
            return Err(Refused(format!(
                "application {name} has {count} endpoints; the limit is {MAX_ENDPOINTS}"
            )));
        }
        for peer in
            spec.endpoints.iter().filter(|peer| peer.role == Role::Peer && peer.scope == Scope::Global)
        {
            check_pairs(&format!("{name}:{}", peer.name), units * units.saturating_sub(1))?;
        }
        let mut relations = self.relations_of(name).into_iter();
        relations.try_for_each(|(relation, spec)| self.check_relation(&relation, &spec, follow))
    }

    fn check_relation(&mut self, name: &str, spec: &RelationSpec, follow: bool) -> Result<(), Refused> {
        let [first, second] = &spec.endpoints;
        if !self.is_container(spec) {
            let units = self.units(&first.application).saturating_mul(self.units(&second.application));
            return check_pairs(name, units.saturating_mul(2));
        }
        for End { application, .. } in [first, second] {
            if follow && self.spec(application).subordinate {
                self.check_application(application, false)?;
            }
        }
        Ok(())
    }

    /// A subordinate has one for each unit of its principals.
    fn units(&mut self, name: &Name) -> usize {
        let spec = self.spec(name);
        if !spec.subordinate {
            return spec.count();
        }
        let mut relations = self.relations_of(name);
        relations.retain(|(_, relation)| self.is_container(relation));
        let ends = relations.iter().flat_map(|(_, relation)| &relation.endpoints);
        let related: BTreeSet<_> = ends.map(|end| &end.application).collect();
        related
            .into_iter()
            .map(|name| self.spec(name))
            .filter(|spec| !spec.subordinate)
            .map(|spec| spec.count())
            .sum()
    }

    fn is_container(&mut self, relation: &RelationSpec) -> bool {
        let [ours, theirs] = relation
            .endpoints
            .each_ref()
            .map(|end| Endpoint::named(&self.spec(&end.application).endpoints, &end.endpoint));
        itertools::iproduct!(&ours, &theirs)
            .any(|(ours, theirs)| ours.fits(theirs) && [ours.scope, theirs.scope].contains(&Scope::Container))
    }

    fn spec(&mut self, name: &Name) -> Rc<ApplicationSpec> {
        let read =
            || ApplicationSpec::read(name, self.objects.get(&CHARM_APPLICATION.key(self.model, name))?).ok();
        self.specs.entry(name.clone()).or_insert_with(|| read().unwrap_or_default().into()).clone()
    }

    fn relations_of(&self, application: &Name) -> Vec<(String, RelationSpec)> {
        // Searching the text spares parsing the relations of all other applications.
        let mention = format!("\"{application}:");
        let relations = self.objects.within(RELATION.in_namespace(self.model));
        relations
            .filter(|(_, object)| str::from_utf8(object.bytes()).is_ok_and(|text| text.contains(&mention)))
            .filter_map(|(key, object)| Some((key.name().to_owned(), RelationSpec::read(object).ok()?)))
            .filter(|(_, spec)| spec.endpoints.iter().any(|end| end.application == *application))
            .collect()
    }
}

fn check_pairs(relation: &str, pairs: usize) -> Result<(), Refused> {
    if pairs <= MAX_PAIRS {
        return Ok(());
    }
    Err(Refused(format!(
        "relation {relation} would have {pairs} pairs of a unit and one that it sees; the limit is {MAX_PAIRS}"
    )))
}
