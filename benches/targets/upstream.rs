//! A cluster for a mirror to record. No kube-apiserver sends 5,000 updates a second on a share of two cores.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedSender};
use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;

const KINDS: [(&str, &str); 7] = [
    ("/api/v1", "ConfigMap"),
    ("/api/v1", "Node"),
    ("/api/v1", "Pod"),
    ("/api/v1", "Secret"),
    ("/api/v1", "Service"),
    ("/apis/apps/v1", "Deployment"),
    ("/apis/apps/v1", "ReplicaSet"),
];

/// Lists what it was given, and sends to its watchers what it is told to.
pub struct Upstream {
    /// JSON, by kind.
    pub objects: BTreeMap<String, Vec<String>>,
    watchers: Mutex<Vec<(&'static str, UnboundedSender<String>)>>,
}

impl Upstream {
    pub async fn serve(objects: BTreeMap<String, Vec<String>>, kubeconfig: &Path) -> Arc<Self> {
        let upstream = Arc::new(Self { objects, watchers: Mutex::default() });
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = json!({
            "clusters": [{ "name": "large", "cluster": { "server": format!("http://{}", socket.local_addr().unwrap()) } }],
            "contexts": [{ "name": "large", "context": { "cluster": "large" } }],
            "current-context": "large",
        });
        std::fs::write(kubeconfig, config.to_string()).unwrap();
        let routes = Router::new().fallback(answer).with_state(upstream.clone());
        tokio::spawn(axum::serve(socket, routes).into_future());
        upstream
    }

    pub fn is_watched(&self) -> bool {
        let watchers = self.watchers.lock();
        KINDS.iter().all(|(_, kind)| watchers.iter().any(|(watched, _)| watched == kind))
    }

    pub fn send(&self, kind: &str, event_type: &str, object: &str) {
        for (_, watcher) in self.watchers.lock().iter().filter(|(watched, _)| *watched == kind) {
            let line = [r#"{"type":""#, event_type, r#"","object":"#, object, "}\n"].concat();
            watcher.unbounded_send(line).expect("the mirror keeps its watches open");
        }
    }

    fn watch(&self, kind: &'static str) -> Response {
        let (sender, lines) = mpsc::unbounded();
        self.watchers.lock().push((kind, sender));
        Body::from_stream(lines.map(Ok::<_, Infallible>)).into_response()
    }

    fn list(&self, kind: &str, query: &HashMap<String, String>) -> Response {
        let number = |name| query.get(name).map(|text: &String| text.parse::<usize>().unwrap());
        let all = &self.objects[kind];
        let first = number("continue").unwrap_or(0);
        let end = number("limit").map_or(all.len(), |limit| all.len().min(first + limit));
        let metadata =
            json!({ "resourceVersion": "1", "continue": (end < all.len()).then(|| end.to_string()) });
        format!(r#"{{"metadata":{metadata},"items":[{}]}}"#, all[first..end].join(",")).into_response()
    }
}

async fn answer(
    State(upstream): State<Arc<Upstream>>,
    Query(query): Query<HashMap<String, String>>,
    uri: Uri,
) -> Response {
    let plural = |kind: &str| format!("{}s", kind.to_lowercase());
    let resources = KINDS.iter().filter(|(root, _)| *root == uri.path()).map(|(_, kind)| {
        json!({ "name": plural(kind), "kind": kind, "namespaced": *kind != "Node", "verbs": ["list", "watch"] })
    });
    let resources = resources.collect_vec();
    match KINDS.iter().find(|(root, kind)| uri.path() == format!("{root}/{}", plural(kind))) {
        Some((_, kind)) if query.contains_key("watch") => upstream.watch(kind),
        Some((_, kind)) => upstream.list(kind, &query),
        None if !resources.is_empty() => json!({ "resources": resources }).to_string().into_response(),
        None if uri.path() == "/apis" => {
            json!({ "groups": [{ "name": "apps", "versions": [{ "version": "v1" }] }] })
                .to_string()
                .into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
