//! A symptom as a problem, in words.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::api::{Body, Port, Reference};
use super::index::Index;
use super::kinds::{CRON_JOB, DAEMON_SET, DEPLOYMENT, JOB, NAMESPACE, POD, WEBHOOKS};
use super::memory::{Episode, Onset};
use super::symptom::{Exit, Finding, ProbeFailure, Symptom};
use crate::decider::{Basis, Dependency, Problem, ProblemStatus, entry_path};
use crate::model::Key;
use crate::words::{count, list, shell_word};

const MAX_RELATED: usize = 20;

/// Published with a problem, so that its causes can be found at any later time.
#[derive(Serialize, Deserialize)]
pub(super) struct Evidence {
    pub symptom: Symptom,
    pub onset: Onset,
}

/// The problem of `key`, from its findings of one rule.
pub(super) fn problem(index: &Index, key: &Key, alike: &[Finding], episode: &Episode) -> ProblemStatus {
    let Finding { symptom, run, .. } = &alike[0];
    let pods = alike.iter().filter_map(|finding| Some(&finding.run.as_ref()?.pod));
    let related = alike.iter().flat_map(|finding| &finding.related).chain(pods).filter(|it| *it != key);
    let related = related.unique().take(MAX_RELATED).cloned().collect_vec();
    let lines = [headline(index, key, alike)].into_iter().chain(detail(key, symptom, &related));
    let is_predicted = matches!(
        symptom,
        Symptom::Missing { .. }
            | Symptom::MissingPort { .. }
            | Symptom::TargetPort { .. }
            | Symptom::NoEndpoints { is_observed: false, .. }
    );
    let problem = Problem {
        rule: symptom.rule().into(),
        object: key.clone(),
        basis: if is_predicted { Basis::Predicted } else { Basis::Observed },
        message: lines.map(sentence).join("\n"),
        next_step: next_step(key, symptom, run.as_ref().map_or(key, |run| &run.pod)),
    };
    let evidence = Evidence { symptom: symptom.clone(), onset: episode.onset.clone() };
    let evidence = serde_json::to_value(evidence).expect("its keys are text");
    ProblemStatus {
        related,
        began_at: episode.since,
        evidence: Some(evidence),
        ..problem.depending_on(alike.iter().filter_map(|it| absent(key, &it.symptom)))
    }
}

/// What would end the problem by existing. `plan` asks whether some controller is to make it.
fn absent(key: &Key, symptom: &Symptom) -> Option<Dependency> {
    match symptom {
        Symptom::Missing { reference: Reference { target, key, .. }, target_exists } => {
            let entry = key.iter().filter(|_| *target_exists).map(|key| entry_path("data", key));
            Some(Dependency::on_fields(target, entry))
        }
        Symptom::NoEndpoints { idle: None, .. } => Some(Dependency::on_any(DEPLOYMENT, key.namespace())),
        _ => None,
    }
}

/// Such as `Deployment shop/web`.
pub(super) fn name(key: &Key) -> String {
    format!("{} {}", key.kind().name, key.path())
}

fn sentence(text: String) -> String {
    if text.ends_with(['.', '…', '?', '!']) { text } else { text + "." }
}

/// `lead`, with what Kubernetes said after it if it said anything.
fn quoting(lead: impl Into<String>, message: &str) -> String {
    if message.is_empty() { lead.into() } else { format!("{}: {message}", lead.into()) }
}

fn headline(index: &Index, key: &Key, alike: &[Finding]) -> String {
    let symptom = &alike[0].symptom;
    let state = match symptom {
        Symptom::UnhealthyNode { .. } | Symptom::Condition { .. } => "is not healthy".into(),
        Symptom::Claim { claim, is_lost: true, .. } if claim == key => "has lost its volume".into(),
        Symptom::Claim { claim, .. } if claim == key => "is pending".into(),
        Symptom::Missing { .. } => {
            format!(
                "refers to {}",
                alike.iter().filter_map(|it| lacking(&it.symptom)).unique().join(", and to ")
            )
        }
        Symptom::MissingPort { reference, port } => {
            format!("refers to port {port} of {}, which has no such port", name(&reference.target))
        }
        Symptom::NoEndpoints { .. } => "has no endpoints".into(),
        Symptom::TargetPort { port, target, .. } => format!("sends port {port} to port {target} of its pods"),
        Symptom::EvictionBlocked { .. } => "allows no eviction".into(),
        Symptom::Finalizer { .. } => "is stuck being deleted".into(),
        Symptom::Fight { field, .. } => format!("has two writers fighting over {field}"),
        _ => pods(index, key, symptom),
    };
    format!("{} {state}", name(key))
}

/// How the pods of `key` are doing, as the end of a sentence.
fn pods(index: &Index, key: &Key, symptom: &Symptom) -> String {
    let resource = index.get(key);
    let failure = resource.and_then(|it| it.conditions.if_true("Failed"));
    match (key.kind(), resource.map(|it| &it.body), failure) {
        (JOB, _, Some(failure)) => format!("has failed ({})", failure.reason),
        (JOB, ..) => "is not getting done".into(),
        (CRON_JOB, ..) => "has runs that do not succeed".into(),
        (POD, ..) => "is not working".into(),
        (_, Some(Body::Workload(it)), _) if it.is_observed => {
            let desired = it.desired.unwrap_or_default();
            let ready = format!("has {} of {} ready", it.ready.min(desired), count(desired, "pod"));
            match it.current > desired || it.ready >= desired && index.children(key).nth(1).is_some() {
                true => format!("{ready}, and its rollout cannot finish"),
                false if it.ready >= desired && symptom.exit().is_some() => {
                    format!("{ready}, between crashes")
                }
                false => ready,
            }
        }
        _ => "has pods that are not working".into(),
    }
}

fn lacking(symptom: &Symptom) -> Option<String> {
    let Symptom::Missing { reference: Reference { target, key, .. }, target_exists } = symptom else {
        return None;
    };
    Some(match key.as_ref().filter(|_| *target_exists) {
        Some(key) => format!("the key `{key}` of {}, which has no such key", name(target)),
        None => format!("{}, which does not exist", name(target)),
    })
}

/// The deepest evidence, in sentences.
fn detail(key: &Key, symptom: &Symptom, related: &[Key]) -> Vec<String> {
    let line = match symptom {
        Symptom::UnhealthyNode { text } | Symptom::Condition { text } => text.clone(),
        Symptom::CannotCreate { message } if key.kind() == CRON_JOB => {
            quoting("A run cannot be created", message)
        }
        Symptom::CannotCreate { message } => quoting("Its pods cannot be created", message),
        Symptom::Claim { claim, message, .. } if claim == key => quoting("It is bound to no volume", message),
        Symptom::Claim { claim, message, .. } => quoting(format!("A pod waits for {}", name(claim)), message),
        Symptom::Unschedulable { message } => quoting("A pod cannot be scheduled", message),
        Symptom::NodeDown { node } => format!("A pod is on {}, which is not ready", name(node)),
        Symptom::Setup { message } => quoting("The kubelet cannot set up a pod", message),
        Symptom::ImagePull { container, image, message } => {
            quoting(format!("Container `{container}` cannot pull {image}"), message)
        }
        Symptom::ContainerConfig { container, message } => {
            quoting(format!("Container `{container}` cannot be created"), message)
        }
        Symptom::Crash { container, exit, restarts, probe } => {
            return crash(container, exit, *restarts, probe.as_ref());
        }
        Symptom::PodFailed { message } => quoting("A pod has failed", message),
        Symptom::InitStuck { container } => format!("The init container `{container}` does not finish"),
        Symptom::NotReady { container, message, .. } if container.is_empty() => {
            quoting("A readiness gate is closed", message)
        }
        Symptom::NotReady { container, was_ready, message } => {
            let state = if *was_ready { "is no longer ready" } else { "runs, and has never been ready" };
            quoting(format!("Container `{container}` {state}"), message)
        }
        Symptom::JobFailed { reason, message } => quoting(reason, message),
        Symptom::Missing { reference, .. } | Symptom::MissingPort { reference, .. } => {
            format!("The reference is in {}", reference.field)
        }
        Symptom::Creating => "A pod is on its node, and none of its containers starts".into(),
        Symptom::RolloutStuck => "Its progress deadline has passed".into(),
        Symptom::Unavailable => "Its pods are not recorded, so the reason is unknown".into(),
        Symptom::NoEndpoints { idle, selects_nothing, .. } => {
            let why = match idle {
                Some(idle) if idle.kind() == DAEMON_SET => format!("{} fits no node", name(idle)),
                Some(idle) => format!("{} is scaled to zero", name(idle)),
                None if *selects_nothing => "Its selector matches no pod".into(),
                None => "Its EndpointSlices list no pod, and no workload that it selects is recorded".into(),
            };
            let webhooks = related.iter().filter(|it| WEBHOOKS.contains(&it.kind()));
            return [why].into_iter().chain(webhooks.map(|it| format!("{} calls it", name(it)))).collect();
        }
        Symptom::TargetPort { target: Port::Name(_), workload, .. } => {
            format!("{} has no port of that name", name(workload))
        }
        Symptom::TargetPort { workload, declared, .. } => {
            format!(
                "{} declares only {}, and used to declare the Service's target",
                name(workload),
                list(declared, 5)
            )
        }
        Symptom::EvictionBlocked { healthy, needed, was_refused } => {
            let effect = if *was_refused {
                "evictions keep being refused"
            } else {
                "a cordoned node cannot be drained"
            };
            format!("It needs {} and has {healthy}, so {effect}", count(*needed, "healthy pod"))
        }
        Symptom::Finalizer { finalizers, message, .. } if finalizers.is_empty() => message.clone(),
        Symptom::Finalizer { finalizers, objects, .. } => {
            let plural = if finalizers.len() == 1 { "" } else { "s" };
            let on = if objects.is_empty() { String::new() } else { format!(" on {}", list(objects, 3)) };
            format!("It waits for the finalizer{plural} {}{on}", list(finalizers, 5))
        }
        Symptom::Fight { writers, undone, .. } => {
            let writers = writers.iter().map(|it| if it.is_empty() { "an unknown writer" } else { it });
            format!("{} have undone each other's edit {}", list(writers, 2), count(*undone, "time"))
        }
    };
    vec![line]
}

fn crash(container: &str, exit: &Exit, restarts: u32, probe: Option<&ProbeFailure>) -> Vec<String> {
    let (end, said) = match probe {
        _ if exit.is_out_of_memory() => ("is killed for running out of memory".into(), &exit.message),
        Some(ProbeFailure { probe, message }) => {
            (format!("is stopped for failing its {probe} probe"), message)
        }
        None if exit.reason == "StartError" => ("cannot start".into(), &exit.message),
        None => (format!("exits with {}", exit.code), &exit.message),
    };
    let restarted = (restarts > 0).then(|| format!(", and has restarted {}", count(restarts, "time")));
    let first = format!("Container `{container}` {end}{}", restarted.unwrap_or_default());
    [first].into_iter().chain((!said.is_empty()).then(|| quoting("The last error", said))).collect()
}

/// A command for a shell. The objects are in one namespace.
pub(super) fn kubectl(verb: &str, objects: &[&Key]) -> String {
    let word = |key: &&Key| shell_word(&format!("{}/{}", key.kind().name.to_lowercase(), key.name()));
    let namespace = objects.first().map(|key| key.namespace()).filter(|name| !name.is_empty());
    let namespace = namespace.map(|name| format!(" -n {}", shell_word(name))).unwrap_or_default();
    format!("kubectl {verb} {}{namespace}", objects.iter().map(word).join(" "))
}

/// `shown_by` is the pod that shows the symptom, or else the object itself.
fn next_step(key: &Key, symptom: &Symptom, shown_by: &Key) -> String {
    let kubectl = |verb: &str, key: &Key| kubectl(verb, &[key]);
    match symptom {
        Symptom::Crash { container, restarts, .. } => {
            let previous = if *restarts > 0 { " --previous" } else { "" };
            format!("{} -c {}{previous}", kubectl("logs", shown_by), shell_word(container))
        }
        Symptom::NotReady { container, .. } | Symptom::InitStuck { container } if !container.is_empty() => {
            format!("{} -c {}", kubectl("logs", shown_by), shell_word(container))
        }
        Symptom::NodeDown { node: other } | Symptom::Claim { claim: other, .. } => kubectl("describe", other),
        Symptom::Missing { reference: Reference { target, .. }, .. }
        | Symptom::MissingPort { reference: Reference { target, .. }, .. } => {
            format!("Correct the reference, or add what it names: {}.", name(target))
        }
        Symptom::NoEndpoints { idle: Some(idle), .. } if idle.kind() == DAEMON_SET => {
            "Compare its nodeSelector, affinity and tolerations with the nodes.".into()
        }
        Symptom::NoEndpoints { idle: Some(idle), .. } => {
            format!("Scale {} up, if the Service is still in use.", name(idle))
        }
        Symptom::NoEndpoints { idle: None, .. } => {
            "Compare its spec.selector with the labels of the pods.".into()
        }
        Symptom::TargetPort { .. } => "Make its targetPort and the container's port agree.".into(),
        Symptom::EvictionBlocked { .. } => "Lower the budget, or add a replica.".into(),
        Symptom::Finalizer { finalizers, .. } if finalizers.is_empty() && key.kind() == NAMESPACE => {
            "kubectl get apiservices".into()
        }
        Symptom::Finalizer { finalizers, .. } if *finalizers == ["kubernetes.io/pvc-protection"] => {
            "A claim goes with the last pod that uses it. To keep its data, first set its volume's \
             persistentVolumeReclaimPolicy to Retain."
                .into()
        }
        Symptom::Finalizer { .. } => {
            "Check the controller that owns the finalizer. Removing it by hand skips its clean-up.".into()
        }
        Symptom::Fight { .. } => {
            "Let one of them own the field, and take it out of the other's manifest.".into()
        }
        _ => kubectl("describe", shown_by),
    }
}
