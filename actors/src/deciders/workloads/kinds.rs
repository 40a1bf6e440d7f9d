//! The kinds that decide whether a workload is admitted, placed, started and reached.

use crate::model::Kind;
pub(super) use crate::model::kinds::{CONFIG_MAP, EVENT, MIRROR, NAMESPACE, POD, SECRET, SERVICE};
use crate::model::kinds::{CRD, GATEWAY_GROUP};

const ADMISSION: &str = "admissionregistration.k8s.io";
const NETWORKING: &str = "networking.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io";

pub(super) const DEPLOYMENT: Kind<'static> = Kind::new("apps", "Deployment");
pub(super) const REPLICA_SET: Kind<'static> = Kind::new("apps", "ReplicaSet");
pub(super) const REPLICATION_CONTROLLER: Kind<'static> = Kind::new("", "ReplicationController");
pub(super) const STATEFUL_SET: Kind<'static> = Kind::new("apps", "StatefulSet");
pub(super) const DAEMON_SET: Kind<'static> = Kind::new("apps", "DaemonSet");
const CONTROLLER_REVISION: Kind<'static> = Kind::new("apps", "ControllerRevision");
pub(super) const JOB: Kind<'static> = Kind::new("batch", "Job");
pub(super) const CRON_JOB: Kind<'static> = Kind::new("batch", "CronJob");
pub(super) const AUTOSCALER: Kind<'static> = Kind::new("autoscaling", "HorizontalPodAutoscaler");
pub(super) const BUDGET: Kind<'static> = Kind::new("policy", "PodDisruptionBudget");

pub(super) const NODE: Kind<'static> = Kind::new("", "Node");
pub(super) const PRIORITY_CLASS: Kind<'static> = Kind::new("scheduling.k8s.io", "PriorityClass");
pub(super) const RUNTIME_CLASS: Kind<'static> = Kind::new("node.k8s.io", "RuntimeClass");
pub(super) const RESOURCE_CLAIM: Kind<'static> = Kind::new("resource.k8s.io", "ResourceClaim");
pub(super) const RESOURCE_CLAIM_TEMPLATE: Kind<'static> =
    Kind::new("resource.k8s.io", "ResourceClaimTemplate");

pub(super) const CLAIM: Kind<'static> = Kind::new("", "PersistentVolumeClaim");
pub(super) const VOLUME: Kind<'static> = Kind::new("", "PersistentVolume");
pub(super) const STORAGE_CLASS: Kind<'static> = Kind::new("storage.k8s.io", "StorageClass");

const ENDPOINTS: Kind<'static> = Kind::new("", "Endpoints");
pub(super) const ENDPOINT_SLICE: Kind<'static> = Kind::new("discovery.k8s.io", "EndpointSlice");
pub(super) const INGRESS: Kind<'static> = Kind::new(NETWORKING, "Ingress");
pub(super) const INGRESS_CLASS: Kind<'static> = Kind::new(NETWORKING, "IngressClass");
pub(super) const NETWORK_POLICY: Kind<'static> = Kind::new(NETWORKING, "NetworkPolicy");
pub(super) const API_SERVICE: Kind<'static> = Kind::new("apiregistration.k8s.io", "APIService");

pub(super) const QUOTA: Kind<'static> = Kind::new("", "ResourceQuota");
pub(super) const LIMIT_RANGE: Kind<'static> = Kind::new("", "LimitRange");
pub(super) const MUTATING_WEBHOOKS: Kind<'static> = Kind::new(ADMISSION, "MutatingWebhookConfiguration");
pub(super) const VALIDATING_WEBHOOKS: Kind<'static> = Kind::new(ADMISSION, "ValidatingWebhookConfiguration");
pub(super) const ADMISSION_POLICY: Kind<'static> = Kind::new(ADMISSION, "ValidatingAdmissionPolicy");
pub(super) const ADMISSION_BINDING: Kind<'static> = Kind::new(ADMISSION, "ValidatingAdmissionPolicyBinding");

pub(super) const SERVICE_ACCOUNT: Kind<'static> = Kind::new("", "ServiceAccount");
pub(super) const ROLE: Kind<'static> = Kind::new(RBAC, "Role");
pub(super) const ROLE_BINDING: Kind<'static> = Kind::new(RBAC, "RoleBinding");
pub(super) const CLUSTER_ROLE: Kind<'static> = Kind::new(RBAC, "ClusterRole");
pub(super) const CLUSTER_ROLE_BINDING: Kind<'static> = Kind::new(RBAC, "ClusterRoleBinding");

/// The kinds that make pods from a template.
pub(super) const WORKLOADS: [Kind<'static>; 7] =
    [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICA_SET, REPLICATION_CONTROLLER, CRON_JOB, JOB];
pub(super) const WEBHOOKS: [Kind<'static>; 2] = [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS];

/// The kinds whose controllers create Secrets, which are therefore in no manifest.
pub(super) const SECRET_SOURCES: [Kind<'static>; 3] = [
    Kind::new("cert-manager.io", "Certificate"),
    Kind::new("external-secrets.io", "ExternalSecret"),
    Kind::new("bitnami.com", "SealedSecret"),
];

/// Where symptoms show.
pub(super) const EVIDENCE: &[Kind<'static>] = &[DEPLOYMENT, POD, SERVICE, NODE, EVENT];

/// What a mirror records for this decider, where the cluster serves it.
pub(super) const READ: &[Kind<'static>] = &[
    POD,
    DEPLOYMENT,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    STATEFUL_SET,
    DAEMON_SET,
    JOB,
    CRON_JOB,
    AUTOSCALER,
    BUDGET,
    EVENT,
    NAMESPACE,
    CONFIG_MAP,
    SECRET,
    NODE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    RESOURCE_CLAIM,
    RESOURCE_CLAIM_TEMPLATE,
    CLAIM,
    VOLUME,
    STORAGE_CLASS,
    SERVICE,
    ENDPOINT_SLICE,
    INGRESS,
    INGRESS_CLASS,
    NETWORK_POLICY,
    API_SERVICE,
    QUOTA,
    LIMIT_RANGE,
    MUTATING_WEBHOOKS,
    VALIDATING_WEBHOOKS,
    ADMISSION_POLICY,
    ADMISSION_BINDING,
    SERVICE_ACCOUNT,
    ROLE,
    ROLE_BINDING,
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    MIRROR,
    // Widely installed kinds that report through conditions. Any other is judged too, once it is recorded.
    SECRET_SOURCES[0],
    SECRET_SOURCES[1],
    SECRET_SOURCES[2],
    Kind::new("cert-manager.io", "Issuer"),
    Kind::new("cert-manager.io", "ClusterIssuer"),
    Kind::new("external-secrets.io", "SecretStore"),
    Kind::new("external-secrets.io", "ClusterSecretStore"),
    Kind::new("helm.toolkit.fluxcd.io", "HelmRelease"),
    Kind::new("kustomize.toolkit.fluxcd.io", "Kustomization"),
    Kind::new("source.toolkit.fluxcd.io", "GitRepository"),
    Kind::new("source.toolkit.fluxcd.io", "HelmRepository"),
    Kind::new("source.toolkit.fluxcd.io", "OCIRepository"),
    Kind::new("keda.sh", "ScaledObject"),
];

/// Kinds that only churn, and those whose conditions another decider reports.
pub(super) fn is_ignored(kind: Kind<'_>) -> bool {
    matches!(
        kind.group,
        "coordination.k8s.io"
            | "metrics.k8s.io"
            | "operators.coreos.com"
            | "olm.operatorframework.io"
            | GATEWAY_GROUP
    ) || matches!(kind, CRD | ENDPOINTS | CONTROLLER_REVISION)
}
