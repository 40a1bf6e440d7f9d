//! The kinds that make pods, read as one type.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Body, Conditions, Manifest, PodTemplate, Reference, Resource, parse};
use crate::deciders::workloads::kinds::{CRON_JOB, DAEMON_SET, JOB, REPLICA_SET};
use crate::model::{Key, Object};

#[derive(Debug, PartialEq)]
pub(crate) struct Workload {
    /// `None` for a ReplicaSet or a CronJob's Job, whose owner has the template that people edit.
    pub template: Option<Box<PodTemplate>>,
    pub references: Vec<Reference>,
    /// How many pods it is to have. `None` where no number is given or has been worked out.
    pub desired: Option<i64>,
    /// How many it has.
    pub current: i64,
    pub ready: i64,
    /// Whether a controller has written its status.
    pub is_observed: bool,
    pub suspended: bool,
    /// A Job's pods that ended in either way.
    pub failed: i64,
    pub succeeded: i64,
    /// When a CronJob's last successful run ended.
    pub last_success: Option<Timestamp>,
    /// When a CronJob's last run was due, if that run has ended, did not succeed, and was deleted at once.
    pub discarded_failure: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<i64>,
    paused: bool,
    suspend: bool,
    failed_jobs_history_limit: Option<i64>,
    template: Option<PodTemplate>,
    job_template: Option<Box<Manifest<Spec, IgnoredAny>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Conditions,
    observed_generation: Option<i64>,
    #[serde(alias = "currentNumberScheduled")]
    replicas: i64,
    #[serde(alias = "numberReady")]
    ready_replicas: i64,
    desired_number_scheduled: Option<i64>,
    start_time: Option<Timestamp>,
    active: Active,
    failed: i64,
    succeeded: i64,
    last_schedule_time: Option<Timestamp>,
    last_successful_time: Option<Timestamp>,
}

/// A Job counts its running pods, and a CronJob lists its running Jobs.
#[derive(Default, Deserialize)]
#[serde(untagged)]
enum Active {
    #[default]
    None,
    Pods(i64),
    Jobs(Vec<IgnoredAny>),
}

impl Spec {
    fn into_template(self) -> Option<PodTemplate> {
        self.template.or_else(|| self.job_template?.spec.template)
    }
}

impl Workload {
    /// Whether it neither has pods nor is to have any.
    pub fn is_idle(&self) -> bool {
        self.desired == Some(0) && self.current == 0
    }
}

pub(super) fn template(object: &Object) -> Option<PodTemplate> {
    parse::<Manifest<Spec, IgnoredAny>>(object)?.spec.into_template()
}

pub(super) fn read(key: &Key, object: &Object) -> Option<Resource> {
    let Manifest::<Spec, Status> { mut metadata, spec, status } = parse(object)?;
    let active = match &status.active {
        Active::None => 0,
        Active::Pods(pods) => *pods,
        Active::Jobs(jobs) => jobs.len() as i64,
    };
    let (desired, current) = match key.kind() {
        DAEMON_SET => (status.desired_number_scheduled, status.replicas),
        JOB | CRON_JOB => (None, active),
        _ => (spec.replicas.or(Some(1)), status.replicas),
    };
    let discards_failures = spec.failed_jobs_history_limit == Some(0) && active == 0;
    let discarded_failure =
        status.last_schedule_time.filter(|&due| discards_failures && status.last_successful_time < Some(due));
    let suspended = spec.paused || spec.suspend;
    metadata.resolve_controller(key);
    let is_copy = metadata
        .controller
        .as_ref()
        .is_some_and(|owner| key.kind() == REPLICA_SET || owner.kind() == CRON_JOB);
    let template = spec.into_template().filter(|_| !is_copy);
    let references =
        template.as_ref().map(|it| it.spec.references(key.namespace(), PodTemplate::path_in(key)));
    let mut references = references.unwrap_or_default();
    references.shrink_to_fit();
    let workload = Workload {
        template: template.map(PodTemplate::shrunk),
        references,
        desired,
        current,
        ready: status.ready_replicas,
        is_observed: status.observed_generation.is_some() || status.start_time.is_some(),
        suspended,
        failed: status.failed,
        succeeded: status.succeeded,
        last_success: status.last_successful_time,
        discarded_failure,
    };
    Some(Resource { meta: metadata, conditions: status.conditions, body: Body::Workload(Box::new(workload)) })
}
