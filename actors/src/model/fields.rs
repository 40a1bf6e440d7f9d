//! Objects compared field by field.

use std::collections::BTreeMap;
use std::fmt;

use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{HIDDEN, LAST_APPLIED, Object};

/// Changes with every write, or repeats the object, and so tells nothing.
const BOOKKEEPING: [&str; 5] = ["resourceVersion", "generation", "managedFields", "uid", "creationTimestamp"];

/// One field's value before and after. `None` is an absent field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    /// Such as `spec.listeners[name=https].port`.
    pub path: String,
    /// Absent for a field that was added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// Absent for a field that was removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

/// Whether two paths are the same, or one lies below the other.
pub fn overlap(one: &str, other: &str) -> bool {
    let is_within = |inner: &str, outer: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    is_within(one, other) || is_within(other, one)
}

/// Whether a path lies in `status`.
pub fn is_of_status(path: &str) -> bool {
    path.split(['.', '[']).next() == Some("status")
}

/// One segment of a [`Path`].
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    Member(&'a str),
    Index(usize),
    /// The item of a list that has this `name`.
    Named(&'a str),
}

/// Where a field lies in an object.
pub struct Path<'a>(pub &'a [Step<'a>]);

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        self.0.iter().enumerate().try_for_each(|(depth, step)| match step {
            Step::Member(name) if plain(name) => write!(f, "{}{name}", if depth == 0 { "" } else { "." }),
            Step::Member(name) => write!(f, "[{name:?}]"),
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Named(name) => write!(f, "[name={name}]"),
        })
    }
}

/// What is worth comparing of an object: neither its name, nor bookkeeping, nor a Secret's values.
pub fn content(object: &Object) -> Value {
    let mut value = object.concealed().to_value();
    if let Some(facts) = object.secret() {
        for (name, digest) in &facts.digests {
            value["data"][name] = format!("{HIDDEN}:{digest}").into();
        }
        shorten_digests(&mut value);
    }
    if let Some(Value::Object(annotations)) = value.pointer_mut("/metadata/annotations") {
        annotations.remove(LAST_APPLIED);
    }
    if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
        metadata.retain(|name, value| {
            let empty = value.as_object().is_some_and(Map::is_empty);
            !(empty || BOOKKEEPING.contains(&name.as_str()) || name == "name" || name == "namespace")
        });
    }
    if let Some(members) = value.as_object_mut() {
        members.retain(|name, value| match name.as_str() {
            "metadata" => value.as_object().is_none_or(|metadata| !metadata.is_empty()),
            name => name != "kind" && name != "apiVersion",
        });
    }
    value
}

fn shorten_digests(value: &mut Value) {
    match value {
        Value::String(text) if text.starts_with("hidden:") => *text = format!("{text:.15}"),
        Value::Object(members) => members.values_mut().for_each(shorten_digests),
        _ => {}
    }
}

/// The innermost fields that differ, where a list item that came or went is one. Against nothing, every field.
pub fn changes(before: Option<&Value>, after: Option<&Value>) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    compare(before, after, &mut |path, before, after| {
        changes.push(FieldChange {
            path: Path(path).to_string(),
            before: before.cloned(),
            after: after.cloned(),
        });
    });
    changes
}

/// Whether two versions differ at one of `paths`, or with no paths, at all.
pub fn differ_at(versions: [Option<&Object>; 2], paths: &[String]) -> bool {
    let [one, other] = versions.map(|version| version.map(content));
    let matters =
        |change: &FieldChange| paths.is_empty() || paths.iter().any(|path| overlap(path, &change.path));
    changes(one.as_ref(), other.as_ref()).iter().any(matters)
}

pub type Visitor<'v> = dyn FnMut(&[Step<'_>], Option<&Value>, Option<&Value>) + 'v;

pub fn compare(before: Option<&Value>, after: Option<&Value>, visit: &mut Visitor<'_>) {
    descend(&mut Vec::new(), before, after, before.and(after).is_some(), visit);
}

type Pair<'a> = (Step<'a>, Option<&'a Value>, Option<&'a Value>);

fn descend<'a>(
    path: &mut Vec<Step<'a>>,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
    whole_items: bool,
    visit: &mut Visitor<'_>,
) {
    // Format 1 made no digest of a Secret's annotations, so nothing tells that such a one has changed.
    let is_digest = |value: &Value| value.as_str().is_some_and(|text| text.starts_with("hidden:"));
    if before == after || before.is_some_and(|it| it == HIDDEN) && after.is_some_and(is_digest) {
        return;
    }
    let is_item = matches!(path.last(), Some(Step::Index(_) | Step::Named(_)));
    let pairs = match (before, after) {
        (None, _) | (_, None) if whole_items && is_item => Vec::new(),
        (Some(Value::Object(_)) | None, Some(Value::Object(_)) | None) => members(before, after),
        (Some(Value::Array(_)) | None, Some(Value::Array(_)) | None) => items(before, after),
        _ => Vec::new(),
    };
    // With nothing different inside, it is a plain value, an empty one, or a list in another order.
    if pairs.iter().all(|(_, before, after)| before == after) && !path.is_empty() {
        return visit(path, before, after);
    }
    for (step, before, after) in pairs {
        path.push(step);
        descend(path, before, after, whole_items, visit);
        path.pop();
    }
}

fn members<'a>(before: Option<&'a Value>, after: Option<&'a Value>) -> Vec<Pair<'a>> {
    let of = |value: Option<&'a Value>| value.and_then(Value::as_object).into_iter().flatten();
    let joined = of(before).merge_join_by(of(after), |a, b| a.0.cmp(b.0));
    let pair = |both: EitherOrBoth<(&'a String, &'a Value)>| {
        let name = both.clone().into_left().0;
        let (before, after) = both.map_any(|it| it.1, |it| it.1).left_and_right();
        (Step::Member(name), before, after)
    };
    joined.map(pair).collect()
}

fn items<'a>(before: Option<&'a Value>, after: Option<&'a Value>) -> Vec<Pair<'a>> {
    let of = |value: Option<&'a Value>| value.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let (before, after) = (of(before), of(after));
    if before.iter().chain(after).all(|item| !item.is_object()) {
        return Vec::new();
    }
    if let (Some(old), Some(new)) = (by_name(before), by_name(after)) {
        let names = old.keys().merge(new.keys()).dedup();
        return names
            .map(|&name| (Step::Named(name), old.get(name).copied(), new.get(name).copied()))
            .collect();
    }
    // Leaving out the common end keeps one inserted item from shifting all that follow.
    let same_end = match before.len() == after.len() {
        true => 0,
        false => before.iter().rev().zip(after.iter().rev()).take_while(|(a, b)| a == b).count(),
    };
    let paired = before[..before.len() - same_end].iter().zip_longest(&after[..after.len() - same_end]);
    paired.map(EitherOrBoth::left_and_right).enumerate().map(|(at, (a, b))| (Step::Index(at), a, b)).collect()
}

/// The items by their `name`, if each has one of its own.
pub fn by_name(items: &[Value]) -> Option<BTreeMap<&str, &Value>> {
    let named = items.iter().map(|item| Some((item.get("name")?.as_str()?, item)));
    named.collect::<Option<BTreeMap<_, _>>>().filter(|named| named.len() == items.len())
}

/// The managers that own the field at `path`, according to an object's `managedFields`. One that is left with only
/// the map around it does not, beside one that lists the field.
pub fn managers<'a>(managed_fields: &'a Value, path: &[Step<'_>]) -> impl Iterator<Item = &'a str> {
    let entries = managed_fields.as_array().into_iter().flatten();
    let owners = entries
        .filter_map(|entry| Some((owned_depth(&entry["fieldsV1"], path)?, entry["manager"].as_str()?)));
    owners.max_set_by_key(|(depth, _)| *depth).into_iter().map(|(_, manager)| manager)
}

/// How many steps of `path` the owned `fields` spell out. `None` if they do not own it.
fn owned_depth(fields: &Value, path: &[Step<'_>]) -> Option<usize> {
    let fields = fields.as_object()?;
    let Some((step, rest)) = path.split_first().filter(|_| !fields.is_empty()) else { return Some(0) };
    let leads_there = |name: &str| match step {
        Step::Member(member) => name.strip_prefix("f:") == Some(member),
        Step::Named(item) => {
            name.starts_with("k:") && (name.contains(&format!("{item:?}")) || !name.contains("\"name\""))
        }
        Step::Index(_) => name != ".",
    };
    let inner = fields.iter().filter(|(name, _)| leads_there(name));
    inner.filter_map(|(_, inner)| Some(1 + owned_depth(inner, rest)?)).max()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths(before: Value, after: Value) -> Vec<String> {
        changes(Some(&before), Some(&after)).into_iter().map(|change| change.path).collect()
    }

    #[test]
    fn named_items_are_followed_wherever_they_move() {
        let (a, b) = (json!({ "name": "a", "port": 1 }), json!({ "name": "b", "port": 2 }));
        assert_eq!(
            paths(json!({ "l": [a, b] }), json!({ "l": [b, { "name": "a", "port": 3 }] })),
            ["l[name=a].port"]
        );
        assert_eq!(paths(json!({ "l": [a, b] }), json!({ "l": [b, a] })), ["l"]);
    }

    #[test]
    fn an_inserted_item_is_one_change() {
        let before = json!({ "l": [{ "x": 1 }, { "x": 2 }] });
        assert_eq!(paths(before, json!({ "l": [{ "x": 0 }, { "x": 1 }, { "x": 2 }] })), ["l[0]"]);
    }

    #[test]
    fn an_empty_value_and_a_dotted_name_show() {
        assert_eq!(paths(json!({}), json!({ "a": { "b.c/d": {} } })), [r#"a["b.c/d"]"#]);
    }

    #[test]
    fn a_field_belongs_to_the_manager_that_lists_it() {
        let managed = json!([
            { "manager": "helm", "fieldsV1": { "f:spec": { "f:ports": { "k:{\"name\":\"web\"}": { "f:port": {} } } } } },
            { "manager": "earlier", "fieldsV1": { "f:spec": { "f:ports": {} } } },
            { "manager": "hpa", "fieldsV1": { "f:spec": { "f:replicas": {} } } },
        ]);
        let port = [Step::Member("spec"), Step::Member("ports"), Step::Named("web"), Step::Member("port")];
        assert_eq!(managers(&managed, &port).collect_vec(), ["helm"]);
        assert_eq!(
            managers(&managed, &[Step::Member("spec"), Step::Member("replicas")]).collect_vec(),
            ["hpa"]
        );
    }
}
