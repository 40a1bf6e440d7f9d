//! Services with nothing behind them.

use itertools::Itertools;

use super::Check;
use crate::deciders::workloads::api::{
    Body, EndpointSlice, PodSpec, Port, Resource, Service, ServicePort, Workload,
};
use crate::deciders::workloads::index::Index;
use crate::deciders::workloads::kinds::{DAEMON_SET, DEPLOYMENT, INGRESS, POD, WEBHOOKS};
use crate::deciders::workloads::symptom::{Finding, Grace, Symptom};
use crate::model::Key;

/// A Service and its workload are applied one after the other.
const APPLYING: Grace = Grace::settle(30);

pub(super) fn examine(
    check: &mut Check<'_>,
    key: &Key,
    resource: &Resource,
    service: &Service,
) -> Option<Finding> {
    if !service.selects_pods() {
        return None;
    }
    let selected = check.index.selected_by(key, service).collect_vec();
    let (live, idle): (Vec<_>, Vec<_>) = selected.into_iter().partition(|(_, it)| it.desired != Some(0));
    // If a live workload's pods are not there or not ready, the problem is the workload's.
    if !live.is_empty() {
        return wrong_target(check, key, service, &live);
    }
    // An operator keeps Services for roles that no pod has at present.
    if resource.meta.controller.is_some() || idle.iter().any(|(it, _)| may_be_idle(check, it, key, service)) {
        return None;
    }
    let slices = slices(check.index, key).collect_vec();
    if slices.iter().any(|slice| slice.has_endpoints) {
        return None;
    }
    let is_observed = !slices.is_empty();
    let are_workloads_known = !idle.is_empty()
        || check.is_recorded(DEPLOYMENT, key.namespace())
        || is_observed && check.list(DEPLOYMENT, key.namespace()).next().is_some();
    let selects_nothing = are_workloads_known && !has_pod(check, key, service);
    if !is_observed && !selects_nothing {
        return None;
    }
    let idle = idle.first().map(|&(idle, _)| idle.clone());
    let related = idle.iter().cloned().chain(webhooks_of(check, key)).collect();
    let symptom = Symptom::NoEndpoints { idle, is_observed, selects_nothing };
    Some(Finding { related, ..Finding::new(symptom, None, APPLYING) })
}

pub(super) fn has_nothing_ready(check: &mut Check<'_>, service: &Key) -> bool {
    check.get(service);
    slices(check.index, service).all(|slice| !slice.has_ready)
}

fn slices<'a>(index: &'a Index, service: &Key) -> impl Iterator<Item = &'a EndpointSlice> + use<'a> {
    index
        .companions(service)
        .filter_map(|(_, it)| if let Body::EndpointSlice(it) = &it.body { Some(&**it) } else { None })
}

/// Whether having no pods is part of how the workload works: it follows the nodes, or KEDA wakes it. A DaemonSet
/// that takes requests through the Service `key` is always needed.
fn may_be_idle(check: &mut Check<'_>, workload: &Key, key: &Key, service: &Service) -> bool {
    check.get(workload);
    if workload.kind() == DAEMON_SET {
        let routes_to_it = |(_, it): (_, &Resource)| it.references().iter().any(|it| it.target == *key);
        let is_routed = check.list(INGRESS, key.namespace()).any(routes_to_it);
        return !is_routed && !service.is_exposed() && webhooks_of(check, key).is_empty();
    }
    let mut autoscalers =
        check.index.companions(workload).filter(|(_, it)| matches!(it.body, Body::Autoscaler(_)));
    autoscalers.any(|(_, it)| it.meta.controller.is_some())
}

/// A pod may have labels that no template gives it.
fn has_pod(check: &mut Check<'_>, key: &Key, service: &Service) -> bool {
    check.list(POD, key.namespace()).any(|(_, pod)| service.selects(&pod.meta.labels))
}

fn webhooks_of(check: &mut Check<'_>, service: &Key) -> Vec<Key> {
    let calls_it = |resource: &Resource| matches!(&resource.body, Body::Webhooks(it) if it.calls(service));
    let all = WEBHOOKS.into_iter().flat_map(|kind| check.list(kind, ""));
    all.filter(|(_, it)| calls_it(it)).map(|(key, _)| key.clone()).collect()
}

/// A port need not be declared to be served, so a number counts only if it was declared before.
fn wrong_target(
    check: &Check<'_>,
    key: &Key,
    service: &Service,
    live: &[(&Key, &Workload)],
) -> Option<Finding> {
    let specs = || live.iter().filter_map(|(_, it)| Some(&it.template.as_ref()?.spec));
    let declared = specs().flat_map(PodSpec::ports).map(|(_, number)| number).sorted().dedup().collect_vec();
    let served = check.memory.served_ports.get(key).map_or(&[][..], Vec::as_slice);
    let is_wrong = |port: &&ServicePort| {
        let was_served = served.iter().any(|earlier| earlier.is_version_of(port));
        let target = port.target();
        let is_evident = match target {
            // An injected sidecar may have the name, and then the slices list the port.
            Port::Name(_) => slices(check.index, key).all(|slice| !slice.ports.contains(&port.name)),
            Port::Number(_) => was_served && !declared.is_empty(),
        };
        is_evident && !specs().any(|spec| spec.declares(&target))
    };
    let port = service.ports.iter().find(is_wrong)?;
    let symptom =
        Symptom::TargetPort { port: port.port, target: port.target(), workload: live[0].0.clone(), declared };
    Some(Finding::new(symptom, None, APPLYING))
}

/// The ports of the Service `key` whose targets its pods declare, or did when they were `earlier`.
pub(crate) fn served_ports(
    index: &Index,
    key: &Key,
    service: &Service,
    earlier: &[ServicePort],
) -> Vec<ServicePort> {
    let specs =
        index.selected_by(key, service).filter_map(|(_, it)| Some(&it.template.as_ref()?.spec)).collect_vec();
    let served = |port: &ServicePort| match specs.iter().any(|spec| spec.declares(&port.target())) {
        true => Some(port.clone()),
        false => earlier.iter().find(|earlier| earlier.is_version_of(port)).cloned(),
    };
    service.ports.iter().filter_map(served).collect()
}
