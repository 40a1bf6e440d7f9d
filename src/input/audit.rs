//! Tells what one entry of an API server's audit log did: plain, or as GKE and AKS wrap it.

use anyhow::{Context, Result};
use jiff::Timestamp;
use reckon_actors::model::Json;
use serde::Deserialize;
use serde_json::Value;

use super::Manifest;
use super::documents::Document;
use super::history::{Address, Change, Entry, Event, Revision};

/// The subresources that answer with the whole object, and not with a `Scale` or a token.
const WHOLE_OBJECT: [&str; 6] = ["", "status", "finalize", "approval", "ephemeralcontainers", "resize"];

/// What the formats have in common.
struct Request {
    time: Option<Timestamp>,
    user: Option<String>,
    verb: String,
    address: Address,
    subresource: String,
    took_effect: bool,
    /// The answer was a `Status` of success, which a deletion gives only once the object is gone.
    confirmed: bool,
    response: Value,
}

pub fn plain(document: &Document) -> Result<Entry> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Plain {
        stage: String,
        stage_timestamp: Option<Timestamp>,
        timestamp: Option<Timestamp>,
        verb: String,
        #[serde(rename = "requestURI")]
        request_uri: String,
        user: Value,
        impersonated_user: Value,
        object_ref: Option<Target>,
        request_object: Option<Options>,
        response_status: Value,
        response_object: Value,
    }
    #[derive(Default, Deserialize)]
    struct Target {
        #[serde(flatten)]
        address: Address,
        #[serde(default)]
        subresource: String,
    }
    let entry: Plain = document.parse()?;
    let Target { address, subresource } = entry.object_ref.unwrap_or_default();
    let query = entry.request_uri.split_once('?').map_or("", |(_, query)| query);
    let dry_run = query.split('&').any(|pair| pair == "dryRun=All")
        || entry.request_object.is_some_and(|options| options.is_dry_run());
    let succeeded = entry.response_status["code"].as_u64().is_none_or(|code| (200..300).contains(&code));
    let user = match (entry.user["username"].as_str(), entry.impersonated_user["username"].as_str()) {
        (Some(user), Some(other)) => Some(format!("{user} as {other}")),
        (user, _) => user.map(str::to_owned),
    };
    let request = Request {
        time: entry.stage_timestamp.or(entry.timestamp),
        user,
        verb: entry.verb,
        address,
        subresource,
        took_effect: entry.stage == "ResponseComplete" && succeeded && !dry_run,
        confirmed: entry.response_status["status"] == "Success",
        response: entry.response_object,
    };
    request.entry(document)
}

pub fn gke(document: &Document) -> Result<Entry> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Envelope {
        timestamp: Option<Timestamp>,
        proto_payload: Payload,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Payload {
        service_name: String,
        method_name: String,
        resource_name: String,
        authentication_info: Value,
        status: Value,
        request: Option<Options>,
        response: Value,
    }
    let Envelope { timestamp, proto_payload: mut payload } = document.parse()?;
    if let Some(response) = payload.response.as_object_mut() {
        response.remove("@type");
    }
    let (address, subresource) = gke_address(&payload.resource_name);
    let request = Request {
        time: timestamp,
        user: payload.authentication_info["principalEmail"].as_str().map(str::to_owned),
        verb: payload.method_name.rsplit('.').next().unwrap_or_default().to_owned(),
        address,
        subresource,
        took_effect: payload.service_name == "k8s.io"
            && payload.status["code"].as_u64().is_none_or(|code| code == 0)
            && !payload.request.is_some_and(|options| options.is_dry_run()),
        confirmed: false,
        response: payload.response,
    };
    request.entry(document)
}

/// Reads `core/v1/namespaces/shop/pods/cart/status`.
fn gke_address(resource_name: &str) -> (Address, String) {
    let parts: Vec<&str> = resource_name.split('/').collect();
    let (namespace, rest) = match parts.get(2..).unwrap_or_default() {
        rest @ ["namespaces", _, "status" | "finalize"] => ("", rest),
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
        rest => ("", rest),
    };
    let part = |at: usize| rest.get(at).copied().unwrap_or_default().to_owned();
    let api_group = if parts[0] == "core" { "" } else { parts[0] }.to_owned();
    (Address { api_group, resource: part(0), namespace: namespace.to_owned(), name: part(1) }, part(2))
}

pub fn aks(document: &Document) -> Result<Entry> {
    #[derive(Deserialize)]
    struct Envelope {
        category: String,
        properties: Value,
    }
    let Envelope { category, properties } = document.parse()?;
    match properties["log"].as_str().filter(|_| category.starts_with("kube-audit")) {
        Some(text) => plain(&Document { text, ..*document }),
        None => Ok(Entry::NoEffect),
    }
}

/// A request's body: an object, a patch of any shape, or the options of a deletion.
#[derive(Deserialize)]
struct Options(Value);

impl Options {
    fn is_dry_run(&self) -> bool {
        self.0["dryRun"][0] == "All"
    }
}

impl Request {
    fn entry(mut self, document: &Document) -> Result<Entry> {
        let deletes = self.verb.starts_with("delete");
        let writes = deletes || matches!(&*self.verb, "create" | "update" | "patch");
        let is_question =
            matches!(&*self.address.api_group, "authentication.k8s.io" | "authorization.k8s.io");
        if !writes || !self.took_effect || is_question {
            return Ok(Entry::NoEffect);
        }
        if !WHOLE_OBJECT.contains(&&*self.subresource) {
            return Ok(Entry::NoObject);
        }
        let origin = document.origin();
        let metadata = &self.response["metadata"];
        let resource_version = metadata["resourceVersion"].as_str().map(str::to_owned);
        let revision =
            metadata["uid"].as_str().zip(resource_version.as_ref().and_then(|text| text.parse().ok()));
        let revision =
            revision.filter(|_| !deletes).map(|(uid, version)| Revision { uid: uid.into(), version });

        let confirmed = self.confirmed || self.response["kind"] == "Status";
        let mut changes: Vec<Change> = objects(self.response.take())
            .map(|object| {
                let manifest = Manifest { origin: origin.clone(), json: Json::of(&object) };
                if is_gone(&object, deletes) { Change::Delete(manifest) } else { Change::Put(manifest) }
            })
            .collect();
        if changes.is_empty() {
            if !(self.verb == "delete" && confirmed) {
                return Ok(Entry::NoObject);
            }
            changes.push(Change::DeleteAt(self.address));
        }
        let time = self.time.with_context(|| format!("{origin}: this audit event has no time"))?;
        Ok(Entry::Write(Event { origin, time, user: self.user, resource_version, changes }, revision))
    }
}

/// The object that a response is, or the items of the list that the deletion of a collection gives.
fn objects(mut response: Value) -> impl Iterator<Item = Value> {
    let item_kind = response["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(Value::from);
    let objects = match (item_kind, response.get_mut("items")) {
        (Some(kind), Some(Value::Array(items))) => {
            let mut items = std::mem::take(items);
            for item in items.iter_mut().filter_map(Value::as_object_mut) {
                item.entry("apiVersion").or_insert_with(|| response["apiVersion"].clone());
                item.entry("kind").or_insert_with(|| kind.clone());
            }
            items
        }
        _ => vec![response],
    };
    objects.into_iter().filter(|object| object["kind"].is_string() && object["metadata"]["name"].is_string())
}

/// A deletion only marks an object that finalizers or a grace period hold. The write that lifts the
/// last hold removes it.
fn is_gone(object: &Value, deletes: bool) -> bool {
    let metadata = &object["metadata"];
    let held = metadata["finalizers"][0].is_string()
        || object["kind"] == "Namespace" && object["spec"]["finalizers"][0].is_string()
        || metadata["deletionGracePeriodSeconds"].as_u64().is_some_and(|seconds| seconds > 0);
    if metadata["deletionTimestamp"].is_string() { !held } else { deletes }
}
