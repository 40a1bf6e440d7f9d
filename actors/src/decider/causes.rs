//! The causes of a decision: those of its dependencies that its transaction changed.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Change, Decision, Dependency};
use crate::model::{Decided, Json, Key, Object};

/// How many objects one decision names. A first import would otherwise repeat itself in each decision.
pub const MAX_CAUSES: usize = 20;
/// It ends a decision's fields. The decisions of release 0.1, and those on a command, lack it.
const MEMBER: &str = r#","causedBy":"#;

/// The changes of one transaction. Each field is compared once at most, however many decisions ask about it.
pub(super) struct Causes<'a> {
    changes: &'a [Change],
    /// Whether a path of an object differs between its two versions.
    compared: BTreeMap<(&'a Key, String), bool>,
}

impl<'a> Causes<'a> {
    pub(super) fn among(changes: &'a [Change]) -> Self {
        Self { changes, compared: BTreeMap::new() }
    }

    /// The fields of `decision`, as they are recorded.
    pub(super) fn fields_of(&mut self, decision: &impl Decision) -> Json {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields<'a, D> {
            #[serde(flatten)]
            decision: &'a D,
            caused_by: Vec<Dependency>,
        }
        if self.changes.is_empty() {
            return Json::of(decision);
        }
        let changes = self.changes;
        let dependencies = decision.depends_on();
        let touched = dependencies.iter().flat_map(|dependency| {
            let first = changes.partition_point(|change| change.key < dependency.object);
            let covered = changes[first..].iter().take_while(|change| dependency.covers(&change.key));
            covered.map(move |change| (change, &dependency.fields))
        });
        let changed = touched.filter_map(|(change, fields)| self.narrow(change, fields));
        Json::of(&Fields { decision, caused_by: Dependency::merged(changed.take(MAX_CAUSES)) })
    }

    /// Those of `fields` that `change` touched; the whole object if it came or went.
    fn narrow(&mut self, change: &'a Change, fields: &[String]) -> Option<Dependency> {
        let (Some(before), Some(after), [_, ..]) = (&change.before, &change.after, fields) else {
            return Some(Dependency::on(&change.key));
        };
        if before.uid() != after.uid() {
            return Some(Dependency::on(&change.key));
        }
        let texts = LazyCell::new(|| [before, after].map(comparable));
        let sides =
            LazyCell::new(|| texts.each_ref().map(|json| json.parse::<Members>().unwrap_or_default()));
        let changed = fields.iter().filter(|path| {
            let compare = || !sides.iter().map(|members| field(members, path)).all_equal();
            *self.compared.entry((&change.key, (*path).clone())).or_insert_with(compare)
        });
        Some(Dependency::on_fields(&change.key, changed)).filter(|cause| !cause.fields.is_empty())
    }
}

/// Stored JSON is canonical, so equal values have equal texts, and no tree has to be built.
type Members<'a> = BTreeMap<String, &'a RawValue>;

/// A Secret has digests in place of its values, as no decision may depend on those.
fn comparable(object: &Object) -> Cow<'_, Json> {
    let Some(facts) = object.secret() else { return Cow::Borrowed(object.json()) };
    let mut value = object.to_value();
    value["data"] = facts.digests.iter().map(|(name, digest)| (name.clone(), digest.to_string())).collect();
    Cow::Owned(Json::of(&value))
}

/// The text at a path such as `spec.listeners[name=https].port` or `data["tls.crt"]`.
fn field<'a>(members: &Members<'a>, path: &str) -> Option<&'a str> {
    let (name, rest) = match path.strip_prefix("[\"") {
        Some(quoted) => quoted.split_once("\"]")?,
        None => path.split_at(path.find(['.', '[']).unwrap_or(path.len())),
    };
    inside(members.get(name)?.get(), rest)
}

fn inside<'a>(json: &'a str, path: &str) -> Option<&'a str> {
    #[derive(Deserialize)]
    struct Item {
        name: String,
    }
    if path.is_empty() {
        return Some(json);
    }
    let Some(named) = path.strip_prefix("[name=") else {
        return field(&serde_json::from_str(json).ok()?, path.strip_prefix('.').unwrap_or(path));
    };
    let (name, rest) = named.split_once(']')?;
    let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    let is_named = |item: &&str| serde_json::from_str::<Item>(item).is_ok_and(|item| item.name == name);
    inside(items.into_iter().map(RawValue::get).find(is_named)?, rest)
}

impl Decided {
    /// The text of its fields up to its causes. Two decisions in which this is equal decide the same.
    pub fn substance(&self) -> &str {
        let text = str::from_utf8(self.fields.bytes()).unwrap_or_default();
        text.rsplit_once(MEMBER).map_or(text.strip_suffix('}').unwrap_or(text), |(substance, _)| substance)
    }

    /// As a step makes it whose output is not published.
    pub(crate) fn without_causes(&self) -> Self {
        let fields = serde_json::from_str(&[self.substance(), "}"].concat());
        Self { fields: fields.unwrap_or_else(|_| self.fields.clone()), ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_leads_through_members_quoted_names_and_named_items() {
        let json = Json::of(&json!({ "spec": { "list": [7, { "name": "a.b", "map": { "x.y/z": 1 } }] } }));
        let members = json.parse().unwrap();
        assert_eq!(field(&members, r#"spec.list[name=a.b].map["x.y/z"]"#), Some("1"));
        assert_eq!(field(&members, "spec.list[name=c]"), None);
    }
}
