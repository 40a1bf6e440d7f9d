//! Writes the audit log of a small cluster, in which the test plays the people and the controllers.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::Reckon;

pub const CONTROLLER: &str = "system:serviceaccount:kube-system:replicaset-controller";
pub const CONTAINER: &str = "spec.template.spec.containers[name=app]";
const CLUSTER_WIDE: [&str; 6] = [
    "Namespace",
    "Node",
    "StorageClass",
    "PriorityClass",
    "ValidatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
];

/// Objects are named `Kind/name`, and are in the namespace `shop`.
pub struct Cluster {
    now: Timestamp,
    events: Vec<Value>,
    objects: BTreeMap<String, Value>,
}

impl Cluster {
    /// The Deployment `web` with one pod that has been ready for an hour. It reads one of two keys of a ConfigMap.
    pub fn healthy() -> Self {
        let mut cluster = Self {
            now: "2026-03-01T02:00:00Z".parse().unwrap(),
            events: Vec::new(),
            objects: BTreeMap::new(),
        };
        let ready = json!([{ "type": "Ready", "status": "True" }]);
        let variable = json!({ "name": "POOL", "valueFrom": { "configMapKeyRef": { "name": "settings", "key": "pool" } } });
        cluster.put("ana", "Namespace/shop", json!({ "spec": { "finalizers": ["kubernetes"] } }));
        cluster.put(
            "ana",
            "Node/one",
            json!({ "status": { "conditions": ready, "allocatable": { "cpu": "4" } } }),
        );
        cluster.put("ana", "ConfigMap/settings", json!({ "data": { "pool": "20", "unread": "1" } }));
        cluster.deploy(
            "web",
            json!({ "env": [variable, { "name": "DB", "value": "postgres://db:5432/shop" }] }),
        );
        cluster.wait(3600);
        cluster
    }

    /// A Deployment with a Service and a ready pod. `container` is merged into its one container.
    pub fn deploy(&mut self, name: &str, container: Value) -> &mut Self {
        let mut app = json!({
            "name": "app",
            "image": format!("example.com/{name}:1"),
            "ports": [{ "name": "http", "containerPort": 8080 }],
            "resources": { "limits": { "memory": "256Mi", "cpu": "1" } },
        });
        json_patch::merge(&mut app, &container);
        let template = json!({ "metadata": { "labels": { "app": name } }, "spec": { "containers": [app] } });
        let status = json!({ "observedGeneration": 1, "replicas": 1, "readyReplicas": 1 });
        let service = json!({ "selector": { "app": name }, "ports": [{ "name": "http", "port": 80, "targetPort": 8080 }] });
        self.put(
            "ana",
            &format!("Deployment/{name}"),
            json!({ "spec": { "replicas": 1, "template": template }, "status": status }),
        );
        self.put("ana", &format!("Service/{name}"), json!({ "spec": service }));
        let pod = self.roll_out(name);
        self.ready(&pod)
    }

    pub fn time(&self) -> String {
        self.now.to_string()
    }

    /// Lets time pass, as a node's heartbeat shows.
    pub fn wait(&mut self, seconds: i64) -> &mut Self {
        self.now += SignedDuration::from_secs(seconds);
        self.put(
            "system:node:clock",
            "Node/clock",
            json!({ "status": { "nodeInfo": { "bootID": self.time() } } }),
        )
    }

    /// Creates the object, or merges `patch` into it. People take some seconds over it.
    pub fn put(&mut self, user: &str, name: &str, patch: Value) -> &mut Self {
        let stored = self.objects.get(name).cloned();
        let verb = if stored.is_some() { "update" } else { "create" };
        let mut object = stored.unwrap_or_else(|| self.blank(name));
        json_patch::merge(&mut object, &patch);
        object["metadata"]["resourceVersion"] = (self.events.len() + 1).to_string().into();
        self.objects.insert(name.into(), object.clone());
        self.log(user, verb, name, json!({ "responseObject": object }))
    }

    /// Merges `patch` into the container of the Deployment `name`.
    pub fn edit_container(&mut self, user: &str, name: &str, patch: Value) -> &mut Self {
        let name = format!("Deployment/{name}");
        let mut container = self.objects[&name]["spec"]["template"]["spec"]["containers"][0].clone();
        json_patch::merge(&mut container, &patch);
        self.put(user, &name, json!({ "spec": { "template": { "spec": { "containers": [container] } } } }))
    }

    /// Sets the image of `web`, and returns its new pod.
    pub fn release(&mut self, user: &str, tag: &str) -> String {
        self.edit_container(user, "web", json!({ "image": format!("example.com/web:{tag}") })).roll_out("web")
    }

    pub fn spec(&self, name: &str) -> Value {
        self.objects[name]["spec"].clone()
    }

    pub fn delete(&mut self, user: &str, name: &str) -> &mut Self {
        self.objects.remove(name);
        self.log(
            user,
            "delete",
            name,
            json!({ "responseObject": { "kind": "Status", "apiVersion": "v1", "status": "Success" } }),
        )
    }

    /// Makes a ReplicaSet and a pod from the template as it is now, and returns the pod.
    pub fn roll_out(&mut self, name: &str) -> String {
        let set = self.replica_set(name);
        let mut pod = self.objects[&format!("Deployment/{name}")]["spec"]["template"].clone();
        pod["metadata"]["ownerReferences"] = owner("ReplicaSet", &set);
        pod["spec"]["nodeName"] = "one".into();
        pod["status"] = json!({ "phase": "Pending", "startTime": self.time() });
        let name = format!("Pod/{set}-a");
        self.put(CONTROLLER, &name, pod);
        name
    }

    fn replica_set(&mut self, deployment: &str) -> String {
        let set = format!("{deployment}-{}", self.events.len());
        let metadata = json!({ "ownerReferences": owner("Deployment", deployment) });
        self.put(
            CONTROLLER,
            &format!("ReplicaSet/{set}"),
            json!({ "metadata": metadata, "spec": { "replicas": 1 } }),
        );
        set
    }

    /// Makes a ReplicaSet whose pods the API server refuses.
    pub fn refuse(&mut self, name: &str, reason: &str) -> &mut Self {
        let set = self.replica_set(name);
        let message = format!("pods \"{set}-a\" is forbidden: {reason}");
        let failure = self.condition("ReplicaFailure", "True", "FailedCreate", &message);
        self.put(CONTROLLER, &format!("ReplicaSet/{set}"), json!({ "status": { "conditions": [failure] } }))
            .wait(40)
    }

    pub fn first_pod(&self, name: &str) -> String {
        self.objects.keys().find(|key| key.starts_with(&format!("Pod/{name}-"))).unwrap().clone()
    }

    pub fn condition(&self, name: &str, status: &str, reason: &str, message: &str) -> Value {
        json!({ "type": name, "status": status, "reason": reason, "message": message, "lastTransitionTime": self.time() })
    }

    pub fn ready(&mut self, pod: &str) -> &mut Self {
        self.status(
            pod,
            "Running",
            json!({ "ready": true, "state": { "running": { "startedAt": self.time() } } }),
        )
    }

    /// Its container starts, and is not ready.
    pub fn starting(&mut self, pod: &str) -> &mut Self {
        self.status(pod, "Running", json!({ "state": { "running": { "startedAt": self.time() } } }))
    }

    /// The container that runs stops being ready.
    pub fn unready(&mut self, pod: &str) -> &mut Self {
        self.status(pod, "Running", json!({ "state": self.container(pod)["state"] }))
    }

    pub fn waiting(&mut self, pod: &str, reason: &str, message: &str) -> &mut Self {
        self.status(
            pod,
            "Pending",
            json!({ "state": { "waiting": { "reason": reason, "message": message } } }),
        )
        .wait(40)
    }

    pub fn unschedulable(&mut self, name: &str, message: &str) -> &mut Self {
        let pod = self.roll_out(name);
        let status = json!({ "startTime": null, "conditions": [self.condition("PodScheduled", "False", "Unschedulable", message)] });
        self.put("system:kube-scheduler", &pod, json!({ "spec": { "nodeName": null }, "status": status }))
            .wait(40)
    }

    /// Its container ends, now if it runs, and then three more times after it has been ready for `seconds`.
    pub fn crash_loop(&mut self, pod: &str, code: i32, reason: &str, seconds: i64) -> &mut Self {
        for restarts in 0..4 {
            if self.container(pod)["state"]["running"].is_null() {
                let state = json!({ "running": { "startedAt": self.time() } });
                let last = self.container(pod)["lastState"].clone();
                self.status(
                    pod,
                    "Running",
                    json!({ "ready": true, "restartCount": restarts, "state": state, "lastState": last }),
                );
                self.wait(seconds);
            }
            let started = &self.container(pod)["state"]["running"]["startedAt"];
            let end = json!({ "exitCode": code, "reason": reason, "startedAt": started, "finishedAt": self.time() });
            let state = json!({ "waiting": { "reason": "CrashLoopBackOff" } });
            self.status(
                pod,
                "Running",
                json!({ "restartCount": restarts, "state": state, "lastState": { "terminated": end } }),
            );
            self.wait(10);
        }
        self
    }

    pub fn crash(&mut self, pod: &str) -> &mut Self {
        self.crash_loop(pod, 1, "Error", 2)
    }

    pub fn event(&mut self, about: &str, reason: &str, message: &str) -> &mut Self {
        let (kind, name) = about.split_once('/').unwrap();
        let involved =
            json!({ "apiVersion": api_version(kind), "kind": kind, "namespace": "shop", "name": name });
        let event = json!({ "involvedObject": involved, "type": "Warning", "reason": reason, "message": message, "lastTimestamp": self.time() });
        self.put("system:node:one", &format!("Event/{name}.{}", self.events.len()), event)
    }

    /// A request that was refused, or whose content is not logged.
    pub fn log(&mut self, user: &str, verb: &str, name: &str, more: Value) -> &mut Self {
        let (kind, name) = name.split_once('/').unwrap();
        let singular = kind.to_lowercase();
        let resource = match singular.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if singular.ends_with('s') => format!("{singular}es"),
            None => format!("{singular}s"),
        };
        let group = api_version(kind).rsplit_once('/').map(|(group, _)| group);
        let namespace = (!CLUSTER_WIDE.contains(&kind)).then_some("shop");
        let mut event = json!({
            "auditID": self.events.len().to_string(),
            "stage": "ResponseComplete",
            "requestURI": "/",
            "verb": verb,
            "user": { "username": user },
            "objectRef": { "apiGroup": group.unwrap_or_default(), "resource": resource, "namespace": namespace.unwrap_or_default(), "name": name },
            "responseStatus": { "code": if verb == "create" { 201 } else { 200 } },
            "stageTimestamp": self.time(),
        });
        json_patch::merge(&mut event, &more);
        self.events.push(event);
        self.now += SignedDuration::from_secs(if user.starts_with("system:") { 0 } else { 5 });
        self
    }

    /// The history, which must replay.
    pub fn import(&self) -> Reckon {
        let reckon = Reckon::new();
        reckon.json(&["import", &reckon.file("audit.log", self.events.iter().join("\n"))]);
        reckon.assert_replays();
        reckon
    }

    /// The objects as they are now, with no history.
    pub fn dump(&self) -> Reckon {
        let reckon = Reckon::new();
        reckon.import(
            json!({ "apiVersion": "v1", "kind": "List", "items": self.objects.values().collect_vec() }),
        );
        reckon
    }

    /// Each problem as `rule Kind/name`, followed by its first cause as `← user Kind/name fields`.
    pub fn problems(&self) -> Vec<String> {
        summaries(&self.import())
    }

    fn container(&self, pod: &str) -> &Value {
        &self.objects[pod]["status"]["containerStatuses"][0]
    }

    fn status(&mut self, pod: &str, phase: &str, mut container: Value) -> &mut Self {
        container["name"] = "app".into();
        let ready =
            self.condition("Ready", if container["ready"] == true { "True" } else { "False" }, "", "");
        let status = json!({ "phase": phase, "conditions": [ready], "containerStatuses": [container] });
        self.put("system:node:one", pod, json!({ "status": status }))
    }

    fn blank(&self, name: &str) -> Value {
        let (kind, name) = name.split_once('/').unwrap();
        let mut metadata = json!({ "name": name, "uid": format!("uid-{}", self.events.len()), "creationTimestamp": self.time() });
        if !CLUSTER_WIDE.contains(&kind) {
            metadata["namespace"] = "shop".into();
        }
        json!({ "apiVersion": api_version(kind), "kind": kind, "metadata": metadata })
    }
}

pub fn summaries(reckon: &Reckon) -> Vec<String> {
    let name = |key: &Value| {
        let parts = key.as_str().unwrap().split('/').collect_vec();
        format!("{}/{}", parts[1], parts[3])
    };
    let summary = |problem: &Value| {
        let cause = problem["causes"].get(0).map(|cause| {
            let fields =
                cause["fields"].as_array().unwrap().iter().map(|it| format!(" {}", it.as_str().unwrap()));
            format!(
                " ← {} {}{}",
                cause["user"].as_str().unwrap_or("?"),
                name(&cause["object"]),
                fields.format("")
            )
        });
        format!(
            "{} {}{}",
            problem["rule"].as_str().unwrap(),
            name(&problem["object"]),
            cause.unwrap_or_default()
        )
    };
    reckon.json(&["problems"])["problems"].as_array().unwrap().iter().map(summary).collect()
}

pub fn owner(kind: &str, name: &str) -> Value {
    json!([{ "apiVersion": api_version(kind), "kind": kind, "name": name, "uid": name, "controller": true }])
}

fn api_version(kind: &str) -> &'static str {
    match kind {
        "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" => "apps/v1",
        "Job" | "CronJob" => "batch/v1",
        "Ingress" | "NetworkPolicy" => "networking.k8s.io/v1",
        "Role" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "PodDisruptionBudget" => "policy/v1",
        "StorageClass" => "storage.k8s.io/v1",
        "PriorityClass" => "scheduling.k8s.io/v1",
        "ValidatingAdmissionPolicyBinding" | "MutatingWebhookConfiguration" => {
            "admissionregistration.k8s.io/v1"
        }
        "Certificate" => "cert-manager.io/v1",
        "Database" => "example.com/v1",
        _ => "v1",
    }
}
