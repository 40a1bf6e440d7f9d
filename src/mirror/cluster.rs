//! The connection to the mirrored cluster. It can make no request but a GET.

use std::io;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::stream::{self, BoxStream};
use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use hyper::header::RETRY_AFTER;
use kube::Client;
use kube::client::Body;
use reckon_actors::model::{Json, read_value, without_credentials};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::input::watch::EventType;
use crate::k8s::tree::Tree;

/// How long the server keeps a watch open.
pub const WATCH_TIMEOUT: Duration = Duration::from_secs(120);
/// A connection that is silent for longer is dead.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(130);
/// Just over the time after which kube-apiserver gives a request up, and says why.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(65);
const IDENTIFY_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);
const MAX_MESSAGE_CHARS: usize = 500;

pub type Events = BoxStream<'static, Result<WatchEvent>>;

/// One line of a watch.
#[derive(Deserialize)]
pub struct WatchEvent {
    pub r#type: EventType,
    pub object: Json,
}

/// One page of a list.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Page {
    pub metadata: Value,
    pub items: Option<Vec<Json>>,
}

/// An error that the cluster answered with.
#[derive(Debug, thiserror::Error)]
#[error("{message} ({code})")]
pub struct Status {
    pub code: u16,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl Status {
    pub fn code_of(error: &anyhow::Error) -> Option<u16> {
        error.downcast_ref().map(|status: &Self| status.code)
    }

    pub fn of_event(status: &Json) -> Self {
        let status = &parse::<Value>(status.bytes()).unwrap_or_default();
        let code = status["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
        Self::new(code, status, None)
    }

    fn new(code: u16, status: &Value, retry_after: Option<u64>) -> Self {
        let seconds = retry_after.or(status["details"]["retryAfterSeconds"].as_u64());
        let message =
            Some(status["message"].text()).filter(|it| !it.is_empty()).unwrap_or("the request failed");
        Self {
            code,
            message: message.chars().take(MAX_MESSAGE_CHARS).collect(),
            retry_after: seconds.map(|seconds| Duration::from_secs(seconds).min(MAX_RETRY_AFTER)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub server: String,
    /// The uid of the namespace `kube-system`, if that may be read. It outlives a change of address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    pub server: String,
    /// When its credentials must be read again.
    pub renewal: Option<Instant>,
}

impl Cluster {
    pub fn new(client: Client, server: &str, renewal: Option<Instant>) -> Self {
        Self { client, server: without_credentials(server.trim_end_matches('/')), renewal }
    }

    pub async fn identify(&self) -> Result<Identity> {
        let uid = match self.get_within::<Value>(IDENTIFY_TIMEOUT, "/api/v1/namespaces/kube-system").await {
            Ok(namespace) => namespace["metadata"]["uid"].as_str().map(str::to_owned),
            Err(error) if matches!(Status::code_of(&error), Some(403 | 404)) => None,
            Err(error) => return Err(error.context(format!("cannot reach {}", self.server))),
        };
        Ok(Identity { server: self.server.clone(), uid })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        parse(&self.get_bytes(path).await?)
    }

    pub async fn get_page(&self, path: &str) -> Result<Page> {
        serde_json::from_slice(&self.get_bytes(path).await?).map_err(unexpected)
    }

    pub async fn get_within<T: DeserializeOwned>(&self, limit: Duration, path: &str) -> Result<T> {
        timeout(limit, self.get(path)).await.map_err(|_| no_answer(limit))?
    }

    pub async fn watch(&self, path: &str) -> Result<Events> {
        Ok(self
            .open(path)
            .await?
            .lines()
            .map(|line| serde_json::from_str(&line?).map_err(unexpected))
            .boxed())
    }

    async fn get_bytes(&self, path: &str) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        self.open(path).await?.read_to_end(&mut body).await?;
        Ok(body)
    }

    async fn open(&self, path: &str) -> Result<impl AsyncBufRead + Unpin + use<>> {
        let request = hyper::Request::get(path).header("accept", "application/json");
        let request = request.header("user-agent", concat!("reckon/", env!("CARGO_PKG_VERSION")));
        let response =
            timeout(RESPONSE_TIMEOUT, self.client.send(request.body(Body::from(Vec::new()))?)).await;
        let response = response.map_err(|_| no_answer(RESPONSE_TIMEOUT))?.map_err(|error| match error {
            // The message would quote what an `auth-provider` printed.
            kube::Error::Auth(_) => anyhow!("the credentials cannot be renewed"),
            error => anyhow!("{}", anyhow::Error::from(error).root_cause()),
        })?;
        let (head, body) = response.into_parts();
        let mut body = read(body);
        if head.status.is_success() {
            return Ok(body);
        }
        let mut text = Vec::new();
        body.read_to_end(&mut text).await.with_context(|| head.status)?;
        let retry_after = head.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        Err(Status::new(head.status.as_u16(), &parse(&text).unwrap_or_default(), retry_after).into())
    }
}

fn read(body: Body) -> impl AsyncBufRead + Unpin + Send {
    let chunks = stream::try_unfold(body.into_data_stream(), async |mut chunks| {
        let chunk = timeout(SILENCE_TIMEOUT, chunks.try_next()).await?.map_err(io::Error::other)?;
        io::Result::Ok(chunk.map(|chunk| (chunk, chunks)))
    });
    chunks.boxed().into_async_read()
}

fn no_answer(limit: Duration) -> anyhow::Error {
    anyhow!("no answer came in {limit:?}")
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    read_value(json).and_then(serde_json::from_value).map_err(unexpected)
}

/// serde's own message would quote the text, which may be a Secret's.
fn unexpected(_: serde_json::Error) -> anyhow::Error {
    anyhow!("the answer is not the expected JSON")
}
