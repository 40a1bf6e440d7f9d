//! Notices two writers who keep undoing each other's edits of a field.

use std::collections::BTreeMap;

use imbl::{OrdMap, OrdSet};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::after;
use crate::decider::Change;
use crate::deciders::workloads::kinds::SECRET;
use crate::model::{Key, Object, Source, fields};

/// Edits that are further apart than this have nothing to do with each other. Flux reconciles every ten minutes.
const WINDOW: SignedDuration = SignedDuration::from_mins(15);
/// A mistake and its rollback, and both once more, are not yet a fight.
const MIN_UNDONE: u32 = 3;
/// A fight is over after three times its longest pause, and no sooner than this.
const MIN_PEACE: SignedDuration = SignedDuration::from_secs(60);
/// Of one object.
const MAX_FIELDS: usize = 32;

/// The objects that were edited within the window.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Fights {
    edited: OrdMap<Key, Edited>,
    by_time: OrdSet<(Timestamp, Key)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Edited {
    time: Timestamp,
    /// `None` on a mirror, where only the object tells.
    writer: Option<String>,
    fields: BTreeMap<String, Contest>,
}

/// The recent edits of one field.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Contest {
    /// A digest of the value that the last edit replaced.
    replaced: String,
    /// The last two, the latest first.
    pub writers: [String; 2],
    pub undone: u32,
    pub first: Timestamp,
    last: Timestamp,
    longest_pause: SignedDuration,
}

impl Contest {
    pub fn ends(&self) -> Timestamp {
        after(self.last, self.longest_pause.saturating_mul(3).clamp(MIN_PEACE, WINDOW))
    }
}

impl Fights {
    /// The field of `key` that has been fought over most lately.
    pub fn over(&self, key: &Key) -> Option<(&String, &Contest)> {
        let contests = self.edited.get(key)?.fields.iter().filter(|(_, it)| it.undone >= MIN_UNDONE);
        contests.rev().max_by_key(|(_, contest)| contest.last)
    }

    /// Takes in an edit. Comparing two versions is dear, so it is done only where the writer may be another.
    pub fn observe(&mut self, change: &Change, source: &Source, now: Timestamp) {
        let Change { key, before: Some(before), after: Some(after) } = change else { return };
        let writer = match source {
            Source::Api { user, client } => Some(format!("{user} with {client}")),
            Source::Stream { user, .. } => user.clone(),
            Source::Mirror { .. } => None,
            _ => return,
        };
        let Some(earlier) = self.edited.get_mut(key) else {
            self.by_time.insert((now, key.clone()));
            self.edited.insert(key.clone(), Edited { time: now, writer, fields: BTreeMap::new() });
            return;
        };
        let is_rival = writer.is_none() || earlier.writer != writer;
        let fields = &mut earlier.fields;
        fields.retain(|_, contest| now < contest.ends() || contest.undone < MIN_UNDONE);
        fields.retain(|_, contest| now.duration_since(contest.last) < WINDOW);
        if is_rival || !fields.is_empty() {
            compare(key, [before, after], writer.as_deref(), now, fields);
        }
        self.by_time.remove(&(earlier.time, key.clone()));
        self.by_time.insert((now, key.clone()));
        earlier.time = now;
        earlier.writer = writer;
    }

    pub fn expire(&mut self, now: Timestamp) {
        while let Some((_, key)) = self.by_time.get_min().filter(|(time, _)| after(*time, WINDOW) < now) {
            self.forget(&key.clone());
        }
    }

    pub fn forget(&mut self, key: &Key) {
        if let Some(edited) = self.edited.remove(key) {
            self.by_time.remove(&(edited.time, key.clone()));
        }
    }
}

fn compare(
    key: &Key,
    versions: [&Object; 2],
    writer: Option<&str>,
    now: Timestamp,
    contests: &mut BTreeMap<String, Contest>,
) {
    let [before, after] = versions.map(|version| intent(key, version));
    let managed = writer.is_none().then(|| versions[1].to_value()["metadata"]["managedFields"].take());
    fields::compare(Some(&before), Some(&after), &mut |path, old, new| {
        let managers = managed.iter().flat_map(|managed| fields::managers(managed, path));
        let writer = writer.into_iter().chain(managers).join(", ");
        let path = fields::Path(path).to_string();
        let has_room = contests.len() < MAX_FIELDS;
        match contests.get_mut(&path) {
            Some(contest) => {
                if contest.writers[0] != writer {
                    contest.undone += u32::from(contest.replaced == digest(new));
                    contest.writers.swap(0, 1);
                    contest.writers[0] = writer;
                }
                contest.replaced = digest(old);
                contest.longest_pause = contest.longest_pause.max(now.duration_since(contest.last));
                contest.last = now;
            }
            None if has_room => {
                let contest = Contest {
                    replaced: digest(old),
                    writers: [writer, String::new()],
                    undone: 0,
                    first: now,
                    last: now,
                    longest_pause: SignedDuration::ZERO,
                };
                contests.insert(path, contest);
            }
            None => {}
        }
    });
}

/// What writers ask for. Of a Secret only the digests are read, which are the same in an export.
fn intent(key: &Key, object: &Object) -> Value {
    if key.kind() == SECRET {
        let digests = object.secret().into_iter().flat_map(|facts| &facts.digests);
        let data: Value = digests.map(|(name, digest)| (name.clone(), digest.to_string())).collect();
        return Value::from_iter([("data", data)]);
    }
    let mut content = fields::content(object);
    content.as_object_mut().map(|members| members.remove("status"));
    content
}

fn digest(value: Option<&Value>) -> String {
    blake3::hash(value.unwrap_or(&Value::Null).to_string().as_bytes()).to_hex()[..16].to_owned()
}
