//! A set of objects at one moment.

use std::ops::Bound;
use std::sync::Arc;

use imbl::OrdMap;
use itertools::Itertools;

use super::kinds::CRD;
use super::{Fact, Key, Kind, Object, Scope};

/// Objects in key order. A clone is a pointer copy, and shares all that neither side changes.
#[derive(Clone, Debug, Default)]
pub struct Objects {
    /// By `group/Kind/`, so that a set of some kinds shares their maps. None is empty.
    kinds: OrdMap<Arc<str>, OrdMap<Key, Object>>,
    kinds_version: KindsVersion,
}

/// Two sets of objects with the same one have the same definitions, and objects of the same kinds.
#[derive(Clone, Debug, Default)]
pub struct KindsVersion(Arc<()>);

impl PartialEq for KindsVersion {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl PartialEq for Objects {
    fn eq(&self, other: &Self) -> bool {
        self.kinds == other.kinds
    }
}

impl Eq for Objects {}

impl Objects {
    /// Tells at no cost that what was derived from the definitions and the kinds still holds.
    pub fn kinds_version(&self) -> &KindsVersion {
        &self.kinds_version
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.kinds.get(key.kind_prefix())?.get(key)
    }

    pub fn len(&self) -> usize {
        self.kinds.values().map(OrdMap::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Object)> {
        self.kinds.values().flatten()
    }

    pub fn of_kind<'a>(&'a self, kind: Kind<'_>) -> impl Iterator<Item = (&'a Key, &'a Object)> + use<'a> {
        self.within(kind.everywhere())
    }

    pub fn count_of(&self, kind: Kind<'_>) -> usize {
        self.kinds.get(kind.everywhere().as_str()).map_or(0, OrdMap::len)
    }

    pub fn within(&self, scope: Scope) -> impl Iterator<Item = (&Key, &Object)> {
        self.within_after(scope, None)
    }

    /// The rest of `scope` after the key `after`, which need not exist.
    pub fn within_after<'a>(
        &'a self,
        scope: Scope,
        after: Option<&Key>,
    ) -> impl Iterator<Item = (&'a Key, &'a Object)> + use<'a> {
        let from = match after {
            Some(key) if key.as_str() >= scope.as_str() => Bound::Excluded(key.clone()),
            _ => Bound::Included(scope.first_key()),
        };
        let kinds = self.kinds.range::<_, str>((Bound::Included(scope.kind_prefix()), Bound::Unbounded));
        let wanted = scope.clone();
        kinds
            .take_while(move |(prefix, _)| prefix.starts_with(wanted.kind_prefix()))
            .flat_map(move |(_, of_kind)| of_kind.range::<_, Key>((from.clone(), Bound::Unbounded)))
            .take_while(move |(key, _)| scope.contains(key))
    }

    /// Each kind that has an object.
    pub fn kinds(&self) -> impl Iterator<Item = Kind<'_>> {
        self.kinds.keys().map(|prefix| Kind::of_prefix(prefix))
    }

    /// The objects of some kinds, at no cost for each.
    pub fn of_kinds(&self, is_wanted: impl Fn(Kind<'_>) -> bool) -> Self {
        let kinds = self.kinds.iter().filter(|(prefix, _)| is_wanted(Kind::of_prefix(prefix)));
        let kinds = kinds.map(|(prefix, all)| (prefix.clone(), all.clone()));
        Self { kinds: kinds.collect(), kinds_version: KindsVersion::default() }
    }

    /// A kind that is kept whole is shared, not copied.
    pub fn filtered(&self, keeps: impl Fn(&Key, &Object) -> bool) -> Self {
        let kinds = self.kinds.iter().filter_map(|(prefix, all)| {
            let kept = all.iter().filter(|(key, object)| keeps(key, object)).collect_vec();
            let kept: OrdMap<Key, Object> = match kept.len() {
                0 => return None,
                count if count == all.len() => all.clone(),
                _ => kept.into_iter().map(|(key, object)| (key.clone(), object.clone())).collect(),
            };
            Some((prefix.clone(), kept))
        });
        Self { kinds: kinds.collect(), kinds_version: KindsVersion::default() }
    }

    /// Returns the object that was there.
    pub fn insert(&mut self, key: Key, object: Object) -> Option<Object> {
        self.put(&key, object)
    }

    pub fn remove(&mut self, key: &Key) -> Option<Object> {
        let of_kind = self.kinds.get_mut(key.kind_prefix())?;
        let removed = of_kind.remove(key)?;
        let was_last = of_kind.is_empty();
        if was_last {
            self.kinds.remove(key.kind_prefix());
        }
        if was_last || key.kind() == CRD {
            self.kinds_version = KindsVersion::default();
        }
        Some(removed)
    }

    /// Applies one journaled fact, and returns the object that it displaced.
    pub fn fold(&mut self, fact: &Fact) -> Option<Object> {
        match fact {
            Fact::Put { key, object, .. } => self.put(key, object.clone()),
            Fact::Delete { key, .. } => self.remove(key),
            _ => None,
        }
    }

    fn put(&mut self, key: &Key, object: Object) -> Option<Object> {
        let of_kind = self.kinds.get_mut(key.kind_prefix());
        if of_kind.is_none() || key.kind() == CRD {
            self.kinds_version = KindsVersion::default();
        }
        let Some(of_kind) = of_kind else {
            self.kinds.insert(key.kind_prefix().into(), OrdMap::unit(key.clone(), object));
            return None;
        };
        // The stored key stays: other maps hold that same text, and it lies near its neighbours'.
        match of_kind.get_mut(key) {
            Some(stored) => Some(std::mem::replace(stored, object)),
            None => of_kind.insert(key.clone(), object),
        }
    }
}

impl FromIterator<(Key, Object)> for Objects {
    fn from_iter<I: IntoIterator<Item = (Key, Object)>>(objects: I) -> Self {
        let mut objects = objects.into_iter().peekable();
        let mut all = Self::default();
        while let Some((first, _)) = objects.peek() {
            let prefix = Arc::<str>::from(first.kind_prefix());
            let run = objects.peeking_take_while(|(key, _)| key.kind_prefix() == &*prefix);
            all.kinds.entry(prefix.clone()).or_default().extend(run);
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::kinds::SERVICE;
    use crate::model::{Draft, Seq};

    #[test]
    fn objects_lie_in_the_order_of_their_keys_and_a_scope_may_span_kinds() {
        let object = Draft::new(json!({ "apiVersion": "v1", "kind": "Any" })).numbered(Seq(1));
        let texts =
            ["/Pod/a/x", "/Pod/a-b/x", "/PodTemplate/a/x", "apps/Set//x", "apps.io/Set/a/x", "/Pod/a/y"];
        let keys = texts.map(|text| Key::parse(text).unwrap());
        let objects: Objects = keys.iter().map(|key| (key.clone(), object.clone())).collect();
        assert!(objects.iter().map(|(key, _)| key).eq(keys.iter().sorted()));
        for prefix in texts.iter().flat_map(|text| (0..=text.len()).map(|end| &text[..end])) {
            let scope: Scope = serde_json::from_value(prefix.into()).unwrap();
            for after in keys.iter().map(Some).chain([None]) {
                let expected = keys.iter().sorted().filter(|key| scope.contains(key) && Some(*key) > after);
                let found = objects.within_after(scope.clone(), after).map(|(key, _)| key);
                assert_eq!(found.collect_vec(), expected.collect_vec(), "{prefix:?} after {after:?}");
            }
        }
    }

    #[test]
    fn the_kinds_version_changes_with_a_definition_and_with_the_first_and_last_of_a_kind() {
        let object =
            Draft::new(json!({ "apiVersion": "v1", "kind": "Any", "metadata": {} })).numbered(Seq(1));
        let mut objects = Objects::default();
        for (kind, name, is_put, changes) in [
            (SERVICE, "a", true, true),
            (SERVICE, "a", true, false),
            (SERVICE, "b", true, false),
            (CRD, "a", true, true),
            (CRD, "b", true, true),
            (CRD, "b", true, true),
            (CRD, "b", false, true),
            (SERVICE, "a", false, false),
            (SERVICE, "b", false, true),
        ] {
            let before = objects.clone();
            let key = kind.key("", name);
            let _displaced = if is_put { objects.insert(key, object.clone()) } else { objects.remove(&key) };
            assert_eq!(objects.kinds_version() != before.kinds_version(), changes, "{kind} {name} {is_put}");
        }
    }
}
