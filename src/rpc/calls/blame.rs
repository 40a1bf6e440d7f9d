//! For each field of an object, the transaction that last set it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;
use reckon_actors::history::{History, Term, When};
use reckon_actors::model::{Audited, Key, Object, Seq, Source};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Call, blocking, moment};
use crate::auth::{Access, User};
use crate::debugger::author::{Author, Part, touches_since_last_write};
use crate::debugger::fields::{self, Path};
use crate::debugger::topic::ObjectRef;
use crate::node::Node;

/// Asks who last set each field of an object.
#[derive(Serialize, Deserialize)]
pub struct Blame {
    #[serde(flatten)]
    pub subject: ObjectRef,
    pub at: Option<When>,
}

/// The reply to [`Blame`].
#[derive(Serialize, Deserialize)]
pub struct Blamed {
    pub object: Key,
    pub fields: Vec<Field>,
    /// A field with no `set` has been as it is since before this seq, where the kept history begins.
    pub base: Seq,
    /// Later writes whose result is not in the audit log, oldest first. Any field may have changed with them.
    #[serde(default)]
    pub touches: Vec<Audited>,
}

/// One field, with the write that set it if that is still kept.
#[derive(Serialize, Deserialize)]
pub struct Field {
    pub path: String,
    pub value: Value,
    pub set: Option<Setter>,
}

/// The write that set a field.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setter {
    pub seq: Seq,
    pub time: Timestamp,
    pub source: Source,
    /// The field's owner in `managedFields`, where the source names no user.
    pub manager: Option<String>,
    /// Who set the field, which need not be the sender.
    #[serde(default)]
    pub author: Author,
}

impl Call for Blame {
    const NAME: &'static str = "blame";
    const ACCESS: Access = Access::Read;
    type Reply = Blamed;

    async fn answer(self, node: &Arc<Node>, _: &User) -> Result<Blamed> {
        let (seq, history, ledger) =
            (moment(node, self.at).await?, node.system.history(), node.system.durable());
        let kinds = node.kinds(ledger.objects());
        blocking(move || {
            let key = self.subject.key(ledger.objects(), &kinds, &history)?;
            let touches = touches_since_last_write(&history, &key, seq)?;
            let fields = match history.object_at(&key, seq)? {
                Some(object) if object.content_is_unknown() => Vec::new(),
                Some(object) => blame(&history, &key, &object, seq)?,
                None if !touches.is_empty() => Vec::new(),
                None => bail!("{key} does not exist at seq {seq}; `reckon log {key}` tells when it did"),
            };
            Ok(Blamed { fields, object: key, base: history.extent().base, touches })
        })
        .await
    }
}

fn blame(history: &History, key: &Key, object: &Object, seq: Seq) -> Result<Vec<Field>> {
    let mut later = fields::content(object);
    let all = fields::changes(None, Some(&later));
    let mut fields: Vec<Field> = all
        .into_iter()
        .map(|it| Field { path: it.path, value: it.after.unwrap_or_default(), set: None })
        .collect();
    for entry in history.leading_to(Term::Object(key), seq)? {
        let entry = entry?;
        let Some(version) = entry.record.fact.object() else { break };
        let displaced = history.displaced(&entry.record)?.as_ref().map(fields::content);
        later = aligned(displaced.unwrap_or_default(), &later);
        let before = leaves(&later);
        let mut managers = None;
        let of_status = Author::of(history, &entry.header, &entry.record, Part::Status)?;
        let of_rest = Author::of(history, &entry.header, &entry.record, Part::Rest)?;
        for field in
            fields.iter_mut().filter(|it| it.set.is_none() && before.get(&it.path) != Some(&it.value))
        {
            let (header, mut manager) = (&entry.header, None);
            if header.source.user().is_none() {
                manager = managers.get_or_insert_with(|| managers_in(version)).get(&field.path).cloned();
            }
            field.set = Some(Setter {
                seq: header.cause(),
                time: header.time,
                source: header.source.clone(),
                manager,
                author: if fields::is_of_status(&field.path) { &of_status } else { &of_rest }.clone(),
            });
        }
        if fields.iter().all(|field| field.set.is_some()) {
            break;
        }
    }
    Ok(fields)
}

/// `earlier`, with the unnamed items of its lists where `later` has them. Otherwise whoever inserts a rule
/// would have set all the rules below it.
fn aligned(earlier: Value, later: &Value) -> Value {
    match (earlier, later) {
        (earlier, later) if earlier == *later => earlier,
        (Value::Object(members), _) => {
            members.into_iter().map(|(name, it)| (name.clone(), aligned(it, &later[&name]))).collect()
        }
        (Value::Array(items), Value::Array(places)) if items.iter().all(Value::is_object) => {
            if let Some(named) = fields::by_name(places) {
                let place = |item: &Value| item["name"].as_str().and_then(|name| named.get(name).copied());
                return items
                    .iter()
                    .map(|it| aligned(it.clone(), place(it).unwrap_or(&Value::Null)))
                    .collect();
            }
            let mut edited = items.iter().filter(|item| !places.contains(item));
            let item_at = |place: &Value| match place {
                _ if place.is_null() || items.contains(place) => place.clone(),
                _ => edited.next().map_or(Value::Null, |item| aligned(item.clone(), place)),
            };
            places.iter().map(item_at).collect()
        }
        (earlier, _) => earlier,
    }
}

fn leaves(content: &Value) -> BTreeMap<String, Value> {
    let all = fields::changes(None, Some(content));
    all.into_iter().filter_map(|field| Some((field.path, field.after?))).collect()
}

fn managers_in(object: &Object) -> BTreeMap<String, String> {
    let (managed, mut managers) = (object.to_value()["metadata"]["managedFields"].take(), BTreeMap::new());
    fields::compare(None, Some(&fields::content(object)), &mut |path, _, _| {
        managers
            .extend(fields::managers(&managed, path).map(|manager| (Path(path).to_string(), manager.into())));
    });
    managers
}
