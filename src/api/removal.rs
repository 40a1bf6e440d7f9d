//! What deleting one object comes to: it goes, or it is marked and waits.

use jiff::Timestamp;
use reckon_actors::model::kinds::{CRD, EVENT, NAMESPACE, POD};
use reckon_actors::model::{Draft, Key, Kind, Object};
use reckon_actors::store::{Expect, Write};
use serde_json::Value;

use super::delete::Options;
use crate::k8s::deletion::{self, COLLECTOR_FINALIZERS, is_held, is_terminating};
use crate::k8s::tree::Tree;
use crate::node::Behavior;

/// Marks a container that reckon is emptying. One that a feed brings, terminating, is left alone.
const CASCADE: &str = "reckon.dev/cascade";
/// For the sake of old clients, Kubernetes leaves their dependents unless it is told otherwise.
const ORPHANING: [Kind; 2] = [Kind::new("batch", "Job"), Kind::new("", "ReplicationController")];

/// An object once its deletion is accepted.
pub struct Removal {
    pub object: Value,
    /// Whether something holds it in the store.
    pub waits: bool,
}

impl Removal {
    pub fn of(behavior: Behavior, key: &Key, mut object: Value, options: &Options) -> Self {
        let was_terminating = is_terminating(&object);
        let is_final = was_terminating && key.kind() == NAMESPACE;
        if (behavior.cluster || behavior.collect_garbage) && !is_final {
            set_collector_finalizer(key, &mut object, options);
        }
        let is_emptied_here = is_emptied_here(behavior, key);
        let has_grace = behavior.cluster && key.kind() == POD;
        if !has_grace && !is_container(key) && object["metadata"]["finalizers"].items().is_empty() {
            return Self { object, waits: false };
        }

        let grace = match options.grace_period_seconds {
            _ if !has_grace => Some(0),
            None if was_terminating => object["metadata"]["deletionGracePeriodSeconds"].as_i64(),
            Some(..0) => Some(1),
            given => given,
        };
        if has_grace || !was_terminating {
            deletion::mark(&mut object, Timestamp::now(), grace, None);
        }
        let metadata = &mut object["metadata"];
        if !was_terminating {
            metadata.set("generation", metadata["generation"].as_i64().map(|it| it.saturating_add(1).into()));
        }
        if is_emptied_here {
            metadata
                .child("annotations")
                .into_iter()
                .for_each(|annotations| annotations[CASCADE] = "true".into());
        } else if key.kind() == NAMESPACE {
            metadata.unset("deletionGracePeriodSeconds");
        }
        Self { waits: is_emptied_here || is_held(&object), object }
    }

    /// `None` if `stored` is marked already.
    pub fn into_write(self, key: &Key, stored: &Object) -> Option<Write> {
        let key = key.clone();
        if !self.waits {
            // Watchers expect a Pod's last state to show that it was deleted.
            let is_marked = is_terminating(&self.object) && self.object != stored.to_value();
            let last = is_marked.then(|| draft_of(self.object, stored));
            return Some(Write::Delete { key, last, expect: Expect::Version(stored.seq()) });
        }
        rewrite(key, stored, self.object)
    }
}

/// Stores `object` in the place of `stored`, with whatever is known of its secret values. `None` if they are equal.
pub fn rewrite(key: Key, stored: &Object, object: Value) -> Option<Write> {
    let expect = Expect::Version(stored.seq());
    (object != stored.to_value()).then(|| Write::Put { key, draft: draft_of(object, stored), expect })
}

fn draft_of(object: Value, stored: &Object) -> Box<Draft> {
    Box::new(stored.secret().cloned().into_iter().fold(Draft::new(object), Draft::with_secret))
}

/// Without a policy, a finalizer that the object has already stands for one.
fn set_collector_finalizer(key: &Key, object: &mut Value, options: &Options) {
    let finalizers = object["metadata"]["finalizers"].items();
    let is_collectors = |name: &Value| COLLECTOR_FINALIZERS.iter().any(|(_, finalizer)| name == finalizer);
    let policy = match options.policy() {
        Some(policy) => policy,
        None if ORPHANING.contains(&key.kind()) && !finalizers.iter().any(is_collectors) => "Orphan",
        None => return,
    };
    let wanted =
        COLLECTOR_FINALIZERS.iter().find(|(its_policy, _)| *its_policy == policy).map(|(_, name)| *name);
    let mut kept = Vec::from_iter(finalizers.iter().filter(|name| !is_collectors(name)).cloned());
    kept.extend(wanted.filter(|_| key.kind() != EVENT).map(Value::from));
    object["metadata"].set("finalizers", (!kept.is_empty()).then(|| kept.into()));
}

pub fn is_container(key: &Key) -> bool {
    [NAMESPACE, CRD].contains(&key.kind())
}

/// In a cluster, it is the namespace controller that empties a Namespace.
fn is_emptied_here(behavior: Behavior, key: &Key) -> bool {
    key.kind() == CRD || key.kind() == NAMESPACE && (behavior.collect_garbage || !behavior.cluster)
}

/// Whether this is a container that reckon is to empty and then delete.
pub fn is_emptying(key: &Key, object: &Object) -> bool {
    is_container(key)
        && object.metadata().is_ok_and(|metadata| metadata.annotations.contains_key(CASCADE))
        && is_terminating(&object.to_value())
}
