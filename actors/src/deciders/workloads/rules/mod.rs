//! The rules: from an object and its surroundings to the symptoms that it shows.

mod budgets;
mod check;
mod claims;
mod conditions;
mod deletion;
mod jobs;
mod pods;
mod references;
mod services;
mod workloads;

pub(super) use self::check::Check;
pub(super) use self::services::served_ports;
use super::api::Body;
use super::kinds::{CRON_JOB, JOB, NAMESPACE};
use super::symptom::{Finding, Grace, Symptom};
use crate::model::Key;

/// All that `key` shows, deepest first. Of one rule, the oldest comes first.
pub(super) fn examine(check: &mut Check<'_>, key: &Key) -> Vec<Finding> {
    let mut findings = symptoms(check, key);
    // A namespace takes its objects with it in any order, and answers for those that stay.
    if !findings.is_empty() && is_terminating(check, key.namespace()) {
        return Vec::new();
    }
    findings.extend(fight(check, key));
    findings.sort_by_key(|it| (it.symptom.depth(), it.since));
    findings
}

fn symptoms(check: &mut Check<'_>, key: &Key) -> Vec<Finding> {
    // Pods may be recorded without their controller.
    let Some(resource) = check.index.get(key) else { return workloads::pods_of(check, key, None) };
    if resource.meta.deleted.is_some() {
        return deletion::examine(check, key, resource).into_iter().collect();
    }
    if check.index.subject_of_version(key, resource) != *key {
        return Vec::new();
    }
    let one = |finding: Option<Finding>| Vec::from_iter(finding);
    match &resource.body {
        Body::Workload(job) if key.kind() == JOB => jobs::of_job(check, key, resource, job),
        Body::Workload(cron) if key.kind() == CRON_JOB => jobs::of_cron_job(check, key, resource, cron),
        Body::Workload(workload) => workloads::examine(check, key, resource, workload),
        Body::Pod(_) => workloads::of_bare_pod(check, key),
        Body::Service(service) => one(services::examine(check, key, resource, service)),
        Body::Ingress(ingress) => references::of_ingress(check, ingress),
        Body::Webhooks(webhooks) => one(references::of_webhooks(check, webhooks)),
        Body::Claim(_) => one(claims::of_unused(check, key)),
        Body::Node(node) => one(conditions::of_node(resource, node)),
        Body::Autoscaler(autoscaler) => one(conditions::of_autoscaler(check, resource, autoscaler)),
        Body::Budget(budget) => one(budgets::examine(check, key, budget)),
        Body::Other(conventions) => {
            let mut findings = workloads::pods_of(check, key, None);
            findings.extend(conditions::by_convention(resource, conventions));
            findings
        }
        Body::Keys(_) | Body::EndpointSlice(_) | Body::Event(_) | Body::Mirror(_) | Body::Unreadable => {
            Vec::new()
        }
    }
}

fn is_terminating(check: &mut Check<'_>, namespace: &str) -> bool {
    !namespace.is_empty()
        && check.get(&NAMESPACE.key("", namespace)).is_some_and(|it| it.meta.deleted.is_some())
}

fn fight(check: &mut Check<'_>, key: &Key) -> Option<Finding> {
    let (field, contest) = check.memory.fights.over(key)?;
    let mut writers = contest.writers.clone();
    writers.sort();
    let symptom = Symptom::Fight { field: field.clone(), writers, undone: contest.undone };
    (!check.has_passed(contest.ends())).then(|| Finding::new(symptom, Some(contest.first), Grace::NONE))
}
