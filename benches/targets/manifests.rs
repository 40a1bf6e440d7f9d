//! The objects of a cluster at Kubernetes' stated limit: 5,000 Nodes, and 150,000 Pods of about 5 KiB.

use itertools::Itertools;
use serde_json::{Map, Value, json};

pub const NODES: usize = 5000;
pub const APPS: usize = 10_000;
pub const REPLICAS: usize = 15;
pub const PODS: usize = APPS * REPLICAS;
const FIRST_ROLLOUT: &str = "2026-03-01T02:00:00Z";

/// One version of one application.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub app: usize,
    pub revision: usize,
    /// When it was rolled out.
    pub time: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PodState {
    Ready,
    Unready,
    CannotPull,
}

/// Everything but the Pods.
pub fn all_but_pods() -> impl Iterator<Item = Value> {
    (0..NODES).map(node).chain((0..APPS).flat_map(|app| Release::first(app).objects()))
}

/// One of the Pods of the first releases.
pub fn pod(number: usize, state: PodState) -> Value {
    Release::first(number / REPLICAS).pod(number % REPLICAS, state)
}

fn node(number: usize) -> Value {
    let status = json!({ "conditions": [{ "type": "Ready", "status": "True" }] });
    let metadata = json!({ "name": format!("node-{number}"), "creationTimestamp": FIRST_ROLLOUT });
    json!({ "apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status })
}

impl Release<'_> {
    pub fn first(app: usize) -> Self {
        Self { app, revision: 1, time: FIRST_ROLLOUT }
    }

    pub fn namespace(self) -> String {
        format!("team-{}", self.app / 20)
    }

    pub fn name(self) -> String {
        format!("app-{}", self.app)
    }

    pub fn pod_name(self, replica: usize) -> String {
        format!("{}-{replica}", self.set_name())
    }

    pub fn deployment(self, ready: usize) -> Value {
        let mut deployment =
            Self::first(self.app).object("apps/v1", "Deployment", &self.name(), self.workload(ready));
        deployment["metadata"]["generation"] = self.revision.into();
        deployment["status"]["observedGeneration"] = self.revision.into();
        deployment
    }

    pub fn replica_set(self, ready: usize) -> Value {
        let mut set = self.workload(ready);
        set["metadata"] = owned_by("Deployment", &self.name());
        self.object("apps/v1", "ReplicaSet", &self.set_name(), set)
    }

    pub fn pod(self, replica: usize, state: PodState) -> Value {
        let name = self.pod_name(replica);
        let node = (self.app * REPLICAS + replica) % NODES;
        let mut spec = self.pod_spec();
        spec["nodeName"] = format!("node-{node}").into();
        let status = self.pod_status(&name, state);
        let mut metadata = owned_by("ReplicaSet", &self.set_name());
        metadata["managedFields"] = json!([
            self.manager("kube-controller-manager", json!({ "f:spec": fields(&spec) })),
            self.manager("kubelet", json!({ "f:status": fields(&status) })),
        ]);
        self.object("v1", "Pod", &name, json!({ "metadata": metadata, "spec": spec, "status": status }))
    }

    fn objects(self) -> [Value; 5] {
        let name = self.name();
        let selector = json!({ "app.kubernetes.io/name": name });
        [
            self.deployment(REPLICAS),
            self.replica_set(REPLICAS),
            self.object(
                "v1",
                "Service",
                &name,
                json!({ "spec": { "selector": selector, "ports": [{ "port": 8080 }] } }),
            ),
            self.object("v1", "ConfigMap", &name, json!({ "data": { "app.yaml": "pool_size: 20" } })),
            self.object("v1", "Secret", &name, json!({ "data": { "password": "c2VjcmV0" } })),
        ]
    }

    fn object(self, api_version: &str, kind: &str, name: &str, mut object: Value) -> Value {
        object["apiVersion"] = api_version.into();
        object["kind"] = kind.into();
        let metadata = json!({
            "name": name, "namespace": self.namespace(), "uid": uid(kind, name), "resourceVersion": "1",
            "creationTimestamp": self.time, "labels": self.labels(),
        });
        json_patch::merge(&mut object["metadata"], &metadata);
        object
    }

    fn set_name(self) -> String {
        format!("{}-{}", self.name(), self.template_hash())
    }

    fn template_hash(self) -> String {
        format!("6b7f9c8d{}", self.revision)
    }

    fn image(self) -> String {
        format!("registry.example.com/{}:4.{}.0", self.name(), self.revision)
    }

    fn labels(self) -> Value {
        json!({
            "app.kubernetes.io/name": self.name(), "app.kubernetes.io/part-of": "shop",
            "pod-template-hash": self.template_hash(),
        })
    }

    fn workload(self, ready: usize) -> Value {
        let template = json!({ "metadata": { "labels": self.labels() }, "spec": self.pod_spec() });
        let status = json!({ "observedGeneration": 1, "replicas": REPLICAS, "readyReplicas": ready });
        json!({ "spec": { "replicas": REPLICAS, "template": template }, "status": status })
    }

    fn manager(self, name: &str, fields: Value) -> Value {
        json!({
            "manager": name, "operation": "Update", "apiVersion": "v1", "time": self.time,
            "fieldsType": "FieldsV1", "fieldsV1": fields,
        })
    }

    fn pod_spec(self) -> Value {
        let name = self.name();
        // Pods of one size would all lose the same to the allocator's rounding, be that much or little.
        let plain = (0..(self.app + 8) % 15)
            .map(|number| json!({ "name": format!("SETTING_{number}"), "value": "some-ordinary-value" }));
        let secret = json!({ "name": "PASSWORD", "valueFrom": { "secretKeyRef": { "name": name, "key": "password" } } });
        let probe = json!({
            "httpGet": { "path": "/ready", "port": 8080, "scheme": "HTTP" },
            "periodSeconds": 10, "failureThreshold": 3, "successThreshold": 1, "timeoutSeconds": 1,
        });
        let toleration = |key| json!({ "key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300 });
        json!({
            "containers": [{
                "name": "app",
                "image": self.image(),
                "env": plain.chain([secret]).collect_vec(),
                "ports": [{ "name": "http", "containerPort": 8080, "protocol": "TCP" }],
                "readinessProbe": probe,
                "livenessProbe": probe,
                "resources": { "requests": { "cpu": "100m", "memory": "128Mi" }, "limits": { "memory": "256Mi" } },
                "volumeMounts": [{ "name": "config", "mountPath": "/etc/app" }],
            }],
            "volumes": [{ "name": "config", "configMap": { "name": name } }],
            "tolerations": [toleration("node.kubernetes.io/not-ready"), toleration("node.kubernetes.io/unreachable")],
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
        })
    }

    fn pod_status(self, name: &str, state: PodState) -> Value {
        let is_ready = state == PodState::Ready;
        let conditions = [
            ("PodReadyToStartContainers", true),
            ("Initialized", true),
            ("Ready", is_ready),
            ("ContainersReady", is_ready),
            ("PodScheduled", true),
        ];
        let conditions = conditions.map(|(name, holds)| {
            json!({ "type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": self.time })
        });
        let (phase, container_state) = match state {
            PodState::CannotPull => {
                let message = format!("Back-off pulling image {:?}: not found", self.image());
                ("Pending", json!({ "waiting": { "reason": "ImagePullBackOff", "message": message } }))
            }
            _ => ("Running", json!({ "running": { "startedAt": self.time } })),
        };
        let container = json!({
            "name": "app",
            "ready": is_ready,
            "started": true,
            "restartCount": 0,
            "state": container_state,
            "image": self.image(),
            "imageID": format!("registry.example.com/{}@sha256:{}", self.name(), blake3::hash(self.image().as_bytes())),
            "containerID": format!("containerd://{}", blake3::hash(name.as_bytes())),
        });
        json!({
            "phase": phase, "startTime": self.time, "podIP": "10.244.1.17", "conditions": conditions,
            "containerStatuses": [container],
        })
    }
}

fn uid(kind: &str, name: &str) -> String {
    let hash = blake3::hash(format!("{kind}/{name}").as_bytes());
    uuid::Uuid::from_slice(&hash.as_bytes()[..16]).unwrap().to_string()
}

fn owned_by(kind: &str, name: &str) -> Value {
    let owner = json!({ "apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid(kind, name), "controller": true });
    json!({ "ownerReferences": [owner] })
}

/// About what `fieldsV1` says of `value`.
fn fields(value: &Value) -> Value {
    let members: Map<String, Value> = match value {
        Value::Object(members) => {
            members.iter().map(|(name, it)| (format!("f:{name}"), fields(it))).collect()
        }
        Value::Array(items) => {
            let named = items.iter().filter_map(|item| Some((item.get("name").or(item.get("type"))?, item)));
            named.map(|(name, item)| (format!(r#"k:{{"name":{name}}}"#), fields(item))).collect()
        }
        _ => Map::new(),
    };
    members.into()
}
