//! A Pod's state. There are many, so only a little of each is kept.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Body, Conditions, Manifest, Resource, parse};
use crate::model::Object;

#[derive(Debug, PartialEq)]
pub(crate) struct Pod {
    pub phase: Phase,
    /// Why it failed as a whole, such as `Evicted: The node was low on resource: memory.`
    pub failure: Option<String>,
    pub node: String,
    /// Given if it is not the default one.
    pub scheduler: Option<String>,
    pub claims: Vec<String>,
    /// Its containers are restarted however they end.
    pub runs_forever: bool,
    /// When its node took it on.
    pub accepted: Option<Timestamp>,
    /// A StatefulSet's or a DaemonSet's hash of the template that it was made from.
    pub revision: Option<String>,
    /// The init containers first.
    pub containers: Vec<Container>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub name: String,
    pub ready: bool,
    #[serde(rename = "restartCount")]
    pub restarts: u32,
    pub state: State,
    pub last_state: State,
    started: Option<bool>,
    /// It has to end before the others start. A sidecar is listed with these, and does not.
    #[serde(skip)]
    pub is_init: bool,
    /// Kept only while it waits.
    #[serde(skip)]
    pub image: String,
    #[serde(skip)]
    has_startup_probe: bool,
    /// How long its readiness probe allows before it counts as failed.
    #[serde(skip)]
    pub probe_allowance: SignedDuration,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub waiting: Option<Box<Waiting>>,
    pub running: Option<Running>,
    pub terminated: Option<Box<Terminated>>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Waiting {
    pub reason: String,
    pub message: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Running {
    pub started_at: Option<Timestamp>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Terminated {
    pub exit_code: i32,
    pub reason: String,
    pub message: String,
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

impl Terminated {
    /// How long the container ran. One that could not be started is dated from the Unix epoch.
    pub fn duration(&self) -> SignedDuration {
        let started = self.started_at.filter(|&time| time > Timestamp::UNIX_EPOCH);
        started.zip(self.finished_at).map_or(SignedDuration::ZERO, |(from, to)| to.duration_since(from))
    }
}

impl Container {
    pub fn running_since(&self) -> Option<Timestamp> {
        self.state.running.as_ref()?.started_at
    }

    /// Its latest run that has ended.
    pub fn last_exit(&self) -> Option<&Terminated> {
        self.state.terminated.as_deref().or(self.last_state.terminated.as_deref())
    }

    pub fn awaits_startup_probe(&self) -> bool {
        self.has_startup_probe && self.started != Some(true)
    }
}

impl Pod {
    /// When the last of its containers started, and so read its environment.
    pub fn started(&self) -> Option<Timestamp> {
        let start = |it: &Container| it.running_since().or_else(|| it.state.terminated.as_ref()?.started_at);
        self.containers.iter().filter_map(start).max()
    }

    pub fn has_restarted(&self) -> bool {
        self.containers.iter().any(|container| container.restarts > 0)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    scheduler_name: Option<String>,
    restart_policy: Option<String>,
    containers: Vec<ContainerSpec>,
    init_containers: Vec<ContainerSpec>,
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerSpec {
    name: String,
    image: String,
    restart_policy: Option<IgnoredAny>,
    startup_probe: Option<IgnoredAny>,
    readiness_probe: Option<Probe>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Probe {
    initial_delay_seconds: Option<u16>,
    period_seconds: Option<u16>,
    failure_threshold: Option<u16>,
    success_threshold: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource {
    claim_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Phase,
    reason: Option<String>,
    message: String,
    start_time: Option<Timestamp>,
    conditions: Conditions,
    container_statuses: Vec<Container>,
    init_container_statuses: Vec<Container>,
}

impl Probe {
    fn allowance(&self) -> SignedDuration {
        let tries = self.failure_threshold.unwrap_or(3).max(self.success_threshold.unwrap_or(1));
        let probing = i64::from(self.period_seconds.unwrap_or(10)) * i64::from(tries);
        SignedDuration::from_secs(i64::from(self.initial_delay_seconds.unwrap_or(0)) + probing)
    }
}

pub(super) fn read(name: &str, object: &Object) -> Option<Resource> {
    let Manifest::<Spec, Status> { metadata, spec, status } = parse(object)?;
    let inits =
        status.init_container_statuses.into_iter().map(|it| completed(it, &spec.init_containers, true));
    let others = status.container_statuses.into_iter().map(|it| completed(it, &spec.containers, false));
    let claim = |volume: &Volume| match (&volume.persistent_volume_claim, volume.ephemeral) {
        (Some(source), _) => Some(source.claim_name.clone()),
        (None, ephemeral) => ephemeral.map(|_| format!("{name}-{}", volume.name)),
    };
    let pod = Pod {
        phase: status.phase,
        failure: status.reason.map(|reason| format!("{reason}: {}", status.message)),
        node: spec.node_name,
        scheduler: spec.scheduler_name.filter(|name| name != "default-scheduler"),
        runs_forever: spec.restart_policy.is_none_or(|policy| policy == "Always"),
        accepted: status.start_time,
        revision: metadata.labels.get("controller-revision-hash").map(str::to_owned),
        containers: inits.chain(others).collect(),
        claims: spec.volumes.iter().filter_map(claim).collect(),
    };
    // The other conditions only repeat what the containers' statuses say.
    let mut conditions = status.conditions;
    conditions.0.retain(|it| it.name == "Ready" || it.name == "PodScheduled" && !it.is_true());
    conditions.0.shrink_to_fit();
    Some(Resource { meta: metadata, conditions, body: Body::Pod(Box::new(pod)) })
}

/// A container's status, with what its spec adds.
fn completed(mut container: Container, specs: &[ContainerSpec], is_listed_as_init: bool) -> Container {
    let Some(spec) = specs.iter().find(|spec| spec.name == container.name) else { return container };
    container.is_init = is_listed_as_init && spec.restart_policy.is_none();
    container.has_startup_probe = spec.startup_probe.is_some();
    container.probe_allowance = spec.readiness_probe.as_ref().map(Probe::allowance).unwrap_or_default();
    if container.state.waiting.is_some() {
        container.image.clone_from(&spec.image);
    }
    container
}
