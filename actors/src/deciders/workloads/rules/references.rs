//! References to what does not exist.

use super::Check;
use crate::deciders::workloads::api::{Body, Ingress, Port, Reference, Webhooks, Workload};
use crate::deciders::workloads::kinds::{SECRET, SECRET_SOURCES, SERVICE_ACCOUNT};
use crate::deciders::workloads::symptom::{Finding, Grace, Symptom};
use crate::model::Key;

/// The objects of one release are applied one by one, in any order.
const APPLYING: Grace = Grace::settle(30);

pub(super) fn of_template(check: &mut Check<'_>, workload: &Workload) -> Vec<Finding> {
    all_missing(check, &workload.references)
}

pub(super) fn of_ingress(check: &mut Check<'_>, ingress: &Ingress) -> Vec<Finding> {
    let mut findings = all_missing(check, &ingress.references);
    if findings.is_empty() {
        findings
            .extend(ingress.backends.iter().find_map(|(service, port)| missing_port(check, service, port)));
    }
    findings
}

pub(super) fn of_webhooks(check: &mut Check<'_>, Webhooks(all): &Webhooks) -> Option<Finding> {
    let mut backends = all.iter().filter(|it| it.fails_closed).filter_map(|it| it.backend.as_ref());
    backends
        .find_map(|(service, port)| missing(check, service).or_else(|| missing_port(check, service, port)))
}

fn all_missing(check: &mut Check<'_>, references: &[Reference]) -> Vec<Finding> {
    references.iter().filter_map(|it| missing(check, it)).collect()
}

pub(super) fn missing(check: &mut Check<'_>, reference: &Reference) -> Option<Finding> {
    let target = &reference.target;
    // Kubernetes makes that account anew whenever it is missing.
    if reference.optional || target.kind() == SERVICE_ACCOUNT && target.name() == "default" {
        return None;
    }
    let stored = check.get(target);
    let is_missing = match stored {
        Some(stored) => !reference.is_met_by(stored),
        None => check.is_missing(target) && !will_be_made(check, target),
    };
    let symptom = || Symptom::Missing { reference: reference.clone(), target_exists: stored.is_some() };
    is_missing.then(|| Finding::new(symptom(), None, APPLYING))
}

/// Whether a controller is to make the Secret. If it fails to, its own object has the problem.
fn will_be_made(check: &mut Check<'_>, secret: &Key) -> bool {
    secret.kind() == SECRET
        && SECRET_SOURCES.into_iter().any(|kind| {
            check.list(kind, secret.namespace()).any(|(source, resource)| match &resource.body {
                Body::Other(it) => it.secret_name.as_deref().unwrap_or(source.name()) == secret.name(),
                _ => false,
            })
        })
}

fn missing_port(check: &mut Check<'_>, reference: &Reference, port: &Port) -> Option<Finding> {
    let service = check.get(&reference.target)?.service()?;
    let symptom = || Symptom::MissingPort { reference: reference.clone(), port: port.clone() };
    (!service.has_port(port)).then(|| Finding::new(symptom(), None, APPLYING))
}
