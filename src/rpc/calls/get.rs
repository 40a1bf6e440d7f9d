//! Objects, as they are or as they were.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use reckon_actors::history::{History, When};
use reckon_actors::model::{Json, Key, Objects};
use serde::{Deserialize, Serialize};

use super::{Call, blocking, moment};
use crate::api::Table;
use crate::auth::{Access, User};
use crate::k8s::tree::Tree;
use crate::kinds::{Kinds, Resource};
use crate::node::Node;

/// Asks for the objects of a kind, or for one of them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Get {
    /// Spelled as for kubectl.
    pub kind: String,
    pub name: Option<String>,
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    pub at: Option<When>,
}

/// The reply to [`Get`].
#[derive(Serialize, Deserialize)]
pub struct Got {
    pub items: Vec<Json>,
}

impl Call for Get {
    const NAME: &'static str = "get";
    const ACCESS: Access = Access::Read;
    type Reply = Got;

    async fn answer(self, node: &Arc<Node>, user: &User) -> Result<Got> {
        Ok(Got { items: self.find(node, user).await?.items })
    }
}

/// Asks for objects as a read-only user sees them, whoever asks.
#[derive(Serialize, Deserialize)]
pub(crate) struct GetRedacted(pub Get);

impl Call for GetRedacted {
    const NAME: &'static str = "get/redacted";
    const ACCESS: Access = Access::Read;
    type Reply = Got;

    async fn answer(self, node: &Arc<Node>, user: &User) -> Result<Got> {
        self.0.answer(node, &User { read_only: true, ..user.clone() }).await
    }
}

/// Asks for objects as [`Get`] does, in the columns that the API gives kubectl.
#[derive(Serialize, Deserialize)]
pub struct Tabulate {
    #[serde(flatten)]
    pub get: Get,
    #[serde(default)]
    pub wide: bool,
}

/// The reply to [`Tabulate`].
#[derive(Serialize, Deserialize)]
pub struct Rows {
    pub headers: Vec<String>,
    pub rows: Vec<Vec<String>>,
    #[serde(default)]
    pub namespaced: bool,
}

impl Call for Tabulate {
    const NAME: &'static str = "get/table";
    const ACCESS: Access = Access::Read;
    type Reply = Rows;

    async fn answer(self, node: &Arc<Node>, user: &User) -> Result<Rows> {
        let Found { resource, items, time } = self.get.find(node, user).await?;
        let shows_namespace = resource.namespaced && self.get.namespace.is_none();
        blocking(move || {
            let table = Table::of(&resource, resource.preferred());
            let table = if self.wide { table } else { table.narrow() };
            let rows = items.iter().map(|item| {
                let object = item.to_value();
                let namespace = shows_namespace.then(|| object["metadata"]["namespace"].text().to_owned());
                namespace.into_iter().chain(table.texts(&object, time)).collect()
            });
            let headers = shows_namespace.then(|| "NAMESPACE".to_owned()).into_iter().chain(table.headers());
            Ok(Rows { namespaced: resource.namespaced, headers: headers.collect(), rows: rows.collect() })
        })
        .await
    }
}

struct Found {
    resource: Arc<Resource>,
    items: Vec<Json>,
    /// When they were so.
    time: Timestamp,
}

impl Get {
    async fn find(&self, node: &Node, user: &User) -> Result<Found> {
        let (resource, objects, time) = self.state(node).await?;
        let kind = resource.stored_kind();
        let namespace = self.namespace.as_deref().filter(|_| resource.namespaced);
        let scope = namespace.map_or_else(|| kind.everywhere(), |it| kind.in_namespace(it));
        let named =
            objects.within(scope).filter(|(key, _)| self.name.as_ref().is_none_or(|it| it == key.name()));
        let items: Vec<Json> = named.map(|(_, it)| it.served(user.read_only).json().clone()).collect();
        if let (Some(name), []) = (&self.name, &items[..]) {
            let place = namespace.map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
            anyhow::bail!("{} {name:?} not found{place}", resource.qualified_plural());
        }
        Ok(Found { resource, items, time })
    }

    /// The kind, at least those objects that are asked for, and the time at which they were so.
    async fn state(&self, node: &Node) -> Result<(Arc<Resource>, Objects, Timestamp)> {
        let system = &node.system;
        let served = resolve(&node.kinds(system.durable().objects()), &self.kind).cloned();
        let Some(at) = self.at else {
            let resource = served?;
            let state = system.decided(resource.id()).await?;
            return Ok((resource, state.objects().clone(), Timestamp::now()));
        };
        let moment = moment(node, Some(at)).await?;
        // The index finds one object at once, whereas a whole past state has to be rebuilt.
        if let Some((key, resource)) = served.ok().and_then(|it| Some((self.key(&it)?, it))) {
            let look_up = move |history: &History| {
                let time = history.entry(moment)?.map_or_else(Timestamp::now, |last| last.header.time);
                Ok((
                    resource,
                    history.object_at(&key, moment)?.map(|it| (key, it)).into_iter().collect(),
                    time,
                ))
            };
            return Ok(system.with_history(look_up).await?);
        }
        let state = system.with_history(move |history| history.state_at(moment)).await?;
        let resource = resolve(&node.kinds(state.objects()), &self.kind)?.clone();
        Ok((resource, state.objects().clone(), state.time()))
    }

    fn key(&self, resource: &Resource) -> Option<Key> {
        let namespace = if resource.namespaced { self.namespace.as_deref()? } else { "" };
        Some(resource.stored_kind().key(namespace, self.name.as_deref()?))
    }
}

pub fn resolve<'a>(kinds: &'a Kinds, spelling: &str) -> Result<&'a Arc<Resource>> {
    kinds.resolve(spelling).with_context(|| format!("no kind is named {spelling:?}"))
}
