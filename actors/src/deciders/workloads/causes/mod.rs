//! From a problem to the changes that explain it.
//!
//! Each symptom has its own question. Where the fault shows in the objects, such as a selector that matches
//! nothing, edits are undone until it is gone. Where it shows only at run time, the candidates are what
//! changed between the last good pod and the first bad one, ranked by their evidence.

mod access;
mod admission;
mod config;
mod origin;
mod others;
mod placement;
mod references;
mod release;
mod restart;
mod search;
mod start;
mod template;
mod upstream;

use serde::Deserialize;

use self::search::Search;
use super::kinds::DAEMON_SET;
use super::report::Evidence;
use super::symptom::Symptom;
use crate::decider::{Diagnosis, Inquiry, ProblemStatus};

pub(super) fn diagnose(problem: &ProblemStatus, inquiry: &Inquiry<'_>) -> Option<Diagnosis> {
    diagnose_within(problem, inquiry, upstream::MAX_DEPTH)
}

/// `depth` is through how many other problems the cause may be traced.
fn diagnose_within(problem: &ProblemStatus, inquiry: &Inquiry<'_>, depth: u8) -> Option<Diagnosis> {
    let Evidence { symptom, onset } = Evidence::deserialize(problem.evidence.as_ref()?).ok()?;
    let mut search = Search::new(*inquiry, problem, &symptom, onset, depth);
    match &symptom {
        Symptom::UnhealthyNode { .. } => {}
        Symptom::NodeDown { node } => search.follow(node),
        Symptom::CannotCreate { message } => search.refused(message),
        Symptom::Claim { claim, .. } => search.unbound(claim),
        Symptom::Unschedulable { message } => search.unschedulable(message),
        Symptom::Setup { .. } | Symptom::ContainerConfig { .. } | Symptom::Creating => search.cannot_start(),
        Symptom::ImagePull { image, message, .. } => search.cannot_pull(image, message),
        Symptom::Crash { .. }
        | Symptom::PodFailed { .. }
        | Symptom::InitStuck { .. }
        | Symptom::NotReady { .. }
        | Symptom::JobFailed { .. }
        | Symptom::RolloutStuck
        | Symptom::Unavailable => search.fails_at_run_time(),
        Symptom::Missing { reference, .. } => search.broken_reference(&problem.object, reference, None),
        Symptom::MissingPort { reference, port } => {
            search.broken_reference(&problem.object, reference, Some(port))
        }
        Symptom::NoEndpoints { idle: Some(idle), .. } if idle.kind() == DAEMON_SET => search.last_fit(idle),
        Symptom::NoEndpoints { selects_nothing, .. } => search.no_endpoints(*selects_nothing),
        Symptom::TargetPort { port, workload, .. } => search.wrong_target(*port, workload),
        Symptom::EvictionBlocked { .. } => search.blocked_eviction(),
        Symptom::Finalizer { .. } => search.held_deletion(),
        Symptom::Condition { text } => search.own_condition(text),
        Symptom::Fight { field, .. } => search.fight(field),
    }
    Some(search.finish())
}
