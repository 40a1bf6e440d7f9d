//! What changes all day and means nothing.

use jiff::Timestamp;
use reckon_actors::DECIDERS;
use reckon_actors::decider::{Churn, remove_field};
use reckon_actors::model::Kind;
use serde_json::Value;

pub const LEADER_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";
/// What the entries of `managedFields` are sorted by. The server sorts them by their times.
pub const MANAGER_ORDER: [&str; 4] = ["manager", "operation", "subresource", "apiVersion"];

/// Fields of every kind. `*` stands for each item of a list. `pod` removes the same without a tree.
const COMMON: &[&[&str]] = &[
    // Who owns which field stays, for it is all that a watch tells of a change's author.
    &["metadata", "managedFields", "*", "time"],
    &["metadata", "annotations", LEADER_ANNOTATION],
];

/// Heartbeats of built-in kinds. Each decider declares those of the other kinds that it reads.
const BUILT_IN: &[Churn] = &[
    Churn::Field(Kind::new("coordination.k8s.io", "Lease"), &["spec", "renewTime"]),
    Churn::Field(Kind::new("", "Node"), &["status", "conditions", "*", "lastHeartbeatTime"]),
];

/// Keeps a heartbeat that has lapsed by `now`. Returns when one that was removed will lapse.
pub fn remove(kind: Kind<'_>, object: &mut Value, now: Timestamp) -> Option<Timestamp> {
    let mut pending = None;
    for path in COMMON {
        remove_field(object, path);
    }
    for churn in DECIDERS.iter().flat_map(|decider| decider.churn).chain(BUILT_IN) {
        let deadline = churn.deadline(kind, object);
        if deadline.is_none_or(|deadline| deadline > now) {
            churn.remove(kind, object);
            pending = pending.or(deadline);
        }
    }
    if let Some(Value::Array(managers)) = object.pointer_mut("/metadata/managedFields") {
        managers.sort_by_cached_key(|it| MANAGER_ORDER.map(|name| it[name].to_string()));
    }
    pending
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn recorded(kind: Kind<'_>, mut object: Value) -> Value {
        remove(kind, &mut object, "2026-01-01T00:04:00Z".parse().unwrap());
        object
    }

    #[test]
    fn a_heartbeat_that_reorders_the_managers_changes_nothing() {
        let application = |time: &str, managers: [&str; 2]| {
            let managers = managers.map(|name| json!({ "manager": name, "time": time }));
            let object =
                json!({ "metadata": { "managedFields": managers }, "status": { "reconciledAt": time } });
            recorded(Kind::new("argoproj.io", "Application"), object)
        };
        let first = application("2026-01-01T00:00:00Z", ["controller", "helm"]);
        assert_eq!(first, application("2026-01-01T00:03:00Z", ["helm", "controller"]));
        assert_eq!(first["metadata"]["managedFields"][1], json!({ "manager": "helm" }));
        assert_eq!(
            application("2025-12-31T23:00:00Z", ["a", "b"])["status"]["reconciledAt"],
            "2025-12-31T23:00:00Z"
        );
    }
}
