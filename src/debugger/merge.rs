//! Carries the difference between two versions of an object over to a third.
//!
//! A pull request's change is carried over to the live object in this way, and so is each later write
//! to an object whose history a counterfactual has altered.

use itertools::{Itertools, izip};
use reckon_actors::model::{Draft, Object};
use serde_json::Value;

use super::fields::by_name;

/// A Secret's facts are merged along with it, since its values may be gone.
const FACTS: &str = "$facts";

/// `target` with the fields that differ between `old` and `new` as `new` has them. It keeps its identity.
pub fn carry_over(old: Option<&Object>, new: &Object, target: &Object) -> Draft {
    let old = old.map(document);
    let new = document(new);
    let target = document(target);
    let mut merged = Lists::Replaced.merge(old.as_ref(), Some(&new), Some(&target)).unwrap_or_default();
    for name in ["uid", "creationTimestamp"] {
        merged["metadata"][name] = target["metadata"][name].clone();
    }
    let facts = merged.as_object_mut().and_then(|members| members.remove(FACTS));
    match facts.and_then(|facts| serde_json::from_value(facts).ok()) {
        Some(facts) => Draft::new(merged).with_secret(facts),
        None => Draft::new(merged),
    }
}

fn document(object: &Object) -> Value {
    let mut document = object.to_value();
    if let Some(facts) = object.secret() {
        document[FACTS] = serde_json::to_value(facts).expect("facts are plain data");
    }
    document
}

/// What becomes of a changed list whose items have no names, such as a route's rules.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lists {
    /// As by `kubectl apply`.
    Replaced,
    /// The items that did not change stay as the target has them, where they can be told apart.
    Merged,
}

impl Lists {
    /// `target` with the fields that differ between `old` and `new` as `new` has them.
    pub(crate) fn merge(
        self,
        old: Option<&Value>,
        new: Option<&Value>,
        target: Option<&Value>,
    ) -> Option<Value> {
        if old == new {
            return target.cloned();
        }
        match (new, target) {
            (Some(Value::Object(_)) | None, Some(Value::Object(kept)))
                if old.is_none_or(Value::is_object) =>
            {
                let names =
                    kept.keys().chain(new.and_then(Value::as_object).into_iter().flat_map(|it| it.keys()));
                let merged = names.unique().filter_map(|name| {
                    let merged = self.merge(
                        old.and_then(|it| it.get(name)),
                        new.and_then(|it| it.get(name)),
                        kept.get(name),
                    );
                    Some((name.clone(), merged?))
                });
                let merged: serde_json::Map<_, _> = merged.collect();
                (new.is_some() || !merged.is_empty()).then_some(merged.into())
            }
            (Some(Value::Array(items)), Some(Value::Array(kept))) => {
                let before = old.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
                let merged =
                    self.merge_named(before, items, kept).or_else(|| self.merge_unnamed(before, items, kept));
                Some(merged.unwrap_or_else(|| items.clone()).into())
            }
            _ => new.cloned(),
        }
    }

    /// In the order of `new`, followed by what only `target` has. `None` unless all items have names.
    fn merge_named(self, old: &[Value], new: &[Value], target: &[Value]) -> Option<Vec<Value>> {
        let before = by_name(old)?;
        let after = by_name(new)?;
        let kept = by_name(target)?;
        let names = new.iter().chain(target).filter_map(|item| item["name"].as_str()).unique();
        let merged = names.filter_map(|name| match (before.get(name), after.get(name)) {
            (Some(_), None) => None,
            (old, new) => self.merge(old.copied(), new.copied(), kept.get(name).copied()),
        });
        Some(merged.collect())
    }

    /// Finds the stretch that changed in `target`, and changes it there. A list of plain values, such as a
    /// command's arguments, means something only as a whole.
    fn merge_unnamed(self, old: &[Value], new: &[Value], target: &[Value]) -> Option<Vec<Value>> {
        if self == Self::Replaced
            || old == target
            || new == target
            || !old.iter().chain(new).all(Value::is_object)
        {
            return None;
        }
        let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let end =
            old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let [removed, added] = [old, new].map(|items| &items[start..items.len() - end]);
        let place_of =
            |items: &[Value]| target.windows(items.len()).positions(|it| it == items).exactly_one().ok();
        let place = match (removed, start) {
            ([], 0) => Some(0),
            ([], _) => place_of(&old[start - 1..start]).map(|anchor| anchor + 1),
            _ => place_of(removed),
        };
        if let Some(place) = place {
            let (above, below) = (&target[..place], &target[place + removed.len()..]);
            // Somebody may have put an item back already.
            let lacking = added.iter().filter(|item| !above.contains(item) && !below.contains(item));
            return Some(above.iter().chain(lacking).chain(below).cloned().collect());
        }
        // The same items were edited again. If none has come, gone or moved, they are where they were.
        let has_moved = |(at, item): (usize, &Value)| old[at] != *item && old.contains(item);
        let is_in_place =
            [new, target].iter().all(|it| it.len() == old.len()) && !target.iter().enumerate().any(has_moved);
        let merged =
            izip!(old, new, target).map(|(old, new, kept)| self.merge(Some(old), Some(new), Some(kept)));
        is_in_place.then(|| merged.flatten().collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_difference_is_carried_over() {
        let old = json!({ "same": 1, "changed": 1, "dropped": 1, "labels": { "mine": "x" } });
        let new = json!({ "same": 1, "changed": 2, "added": 1 });
        let live = json!({ "same": 9, "changed": 1, "dropped": 1, "live": 1, "labels": { "mine": "x", "theirs": "y" } });
        let merged = json!({ "same": 9, "changed": 2, "added": 1, "live": 1, "labels": { "theirs": "y" } });
        assert_eq!(Lists::Replaced.merge(Some(&old), Some(&new), Some(&live)), Some(merged));
    }

    #[test]
    fn named_items_merge_and_other_lists_are_replaced() {
        let old = json!({ "named": [{ "name": "a", "x": 1 }, { "name": "b" }], "plain": [1] });
        let new = json!({ "named": [{ "name": "a", "x": 2 }], "plain": [2] });
        let live = json!({ "named": [{ "name": "a", "x": 1, "y": 1 }, { "name": "b", "y": 1 }, { "name": "c" }], "plain": [1, 3] });
        let merged = json!({ "named": [{ "name": "a", "x": 2, "y": 1 }, { "name": "c" }], "plain": [2] });
        assert_eq!(Lists::Replaced.merge(Some(&old), Some(&new), Some(&live)), Some(merged));
    }

    #[test]
    fn unnamed_items_that_others_changed_can_stay() {
        // Each item is a letter, and a digit for its version.
        let list = |text: &str| -> Value {
            text.split(' ').map(|it| json!({ "path": &it[..1], "port": &it[1..] })).collect()
        };
        for (old, new, target, merged) in [
            ("a1 b1", "a0 b1", "a1 b2", "a0 b2"),
            ("a1 b1", "a0 b1", "c1 a1 b1", "c1 a0 b1"),
            ("a1 b1", "a0 b1", "a2 b2", "a0 b2"),
            ("a1 b1", "a1", "c1 b1 a2", "c1 a2"),
            ("a1 c1", "a1 b1 c1", "d1 a1 c2", "d1 a1 b1 c2"),
            ("a1 b1", "a0 b1", "b1 a2", "a0 b1"),
            ("a1", "a1 b1", "a1 b1", "a1 b1"),
            ("a1 c1", "a1 b1 c1", "a1 c1 b1", "a1 c1 b1"),
        ] {
            let found = Lists::Merged.merge(Some(&list(old)), Some(&list(new)), Some(&list(target)));
            assert_eq!(found, Some(list(merged)), "{old} to {new}, on {target}");
        }
    }
}
