//! Reaches a history: through the daemon that owns it, or else by opening it in this process.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use axum::http::{Request, StatusCode, header};
use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::auth::{Access, User};
use crate::node::{Node, Role};
use crate::rpc::calls::export::Export;
use crate::rpc::calls::{self, Call, Ping};
use crate::storage::data_dir::DataDir;

const BROKE_OFF: &str = "the daemon's answer broke off";
const POLL: Duration = Duration::from_millis(10);
/// A command that has waited this long for the directory says so.
const QUIET_WAIT: Duration = Duration::from_secs(2);
/// An answer may take any time, so meanwhile the daemon is asked whether it is alive.
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// One is not enough: this process may be the one that was suspended.
const MISSED_PROBES: u32 = 2;

#[derive(Debug, thiserror::Error)]
#[error(
    "the daemon has not answered for {:?}, not even /livez; it may be suspended or hung, and if it was sent a \
     write, that may yet be stored",
    PROBE_TIMEOUT * MISSED_PROBES
)]
struct Unresponsive;

/// Where a history is.
#[derive(Clone, Debug)]
pub enum Target {
    /// A data directory, or an exported file.
    Data(PathBuf),
    /// The kubeconfig of a daemon.
    Daemon(PathBuf),
}

/// Makes calls, in this process or on a daemon.
#[derive(Clone)]
pub enum Client {
    Local(Arc<Node>),
    Remote(kube::Client),
}

impl Target {
    pub fn exists(&self) -> bool {
        match self {
            Self::Data(path) => path.is_file() || DataDir::new(path).exists(),
            Self::Daemon(_) => true,
        }
    }
}

impl Client {
    pub async fn connect(target: &Target, access: Access) -> Result<Self> {
        match target {
            Target::Daemon(kubeconfig) => Self::remote(kubeconfig).await,
            Target::Data(file) if file.is_file() => Ok(Node::exported(file)?.into()),
            Target::Data(dir) => Self::at(&DataDir::new(dir), access).await,
        }
    }

    pub async fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        match self {
            Self::Local(node) => calls::answer(call, node, &User::admin()).await,
            Self::Remote(daemon) => {
                let body = serde_json::to_vec(&call)?;
                drop(call);
                let exchange = async {
                    post(daemon, &calls::path::<C>(), body).await?.collect_bytes().await.context(BROKE_OFF)
                };
                let reply = while_alive(daemon, exchange).await?;
                serde_json::from_slice(&reply).context("the daemon's answer is unreadable")
            }
        }
    }

    pub async fn export(&self, export: Export, file: &mut impl Write) -> Result<()> {
        let copy = self.copy_export(export, file);
        match self {
            Self::Local(_) => copy.await,
            Self::Remote(daemon) => while_alive(daemon, copy).await,
        }
    }

    async fn copy_export(&self, export: Export, file: &mut impl Write) -> Result<()> {
        let mut chunks = match self {
            Self::Local(node) => export.stream(node, &User::admin()).await?.boxed(),
            Self::Remote(daemon) => {
                let body = post(daemon, Export::PATH, serde_json::to_vec(&export)?).await?;
                body.into_data_stream().map(|chunk| chunk.context(BROKE_OFF)).boxed()
            }
        };
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk)?;
        }
        Ok(())
    }

    pub async fn close(&self) -> Result<()> {
        match self {
            Self::Local(node) => node.close().await,
            Self::Remote(_) => Ok(()),
        }
    }

    async fn at(dir: &DataDir, access: Access) -> Result<Self> {
        let path = dir.path().display();
        ensure!(
            access == Access::Write || dir.exists(),
            "there is no data directory at {path}; `reckon import` or `reckon serve` makes one, \
             and --data names another"
        );
        let mut quiet_until = Some(Instant::now() + QUIET_WAIT);
        loop {
            if access == Access::Write {
                if let Some(lock) = dir.try_own()? {
                    return Ok(Node::own(dir, lock, Role::Command)?.into());
                }
            } else if let Some(lock) = dir.try_read()? {
                return Ok(Node::copy_of(dir, lock)?.into());
            }
            // The owner is a daemon, a daemon that is still starting, or another command.
            match Self::answering(&dir.kubeconfig()).await {
                Ok(daemon) => return Ok(daemon),
                Err(error) if error.is::<Unresponsive>() => return Err(error),
                Err(error) if quiet_until.take_if(|until| *until < Instant::now()).is_some() => {
                    tracing::warn!("waiting for the process that owns {path} ({error:#})");
                }
                Err(_) => tokio::time::sleep(POLL).await,
            }
        }
    }

    async fn answering(kubeconfig: &Path) -> Result<Self> {
        let daemon = Self::remote(kubeconfig).await?;
        daemon.call(Ping {}).await?;
        Ok(daemon)
    }

    async fn remote(kubeconfig: &Path) -> Result<Self> {
        let connect = async {
            let stored = Kubeconfig::read_from(kubeconfig)?;
            let mut config =
                kube::Config::from_custom_kubeconfig(stored, &KubeConfigOptions::default()).await?;
            // A replay may take long, and a refusal is an answer.
            config.read_timeout = None;
            config.default_retry = false;
            config.proxy_url = None;
            anyhow::Ok(kube::Client::try_from(config)?)
        };
        Ok(Self::Remote(connect.await.with_context(|| format!("cannot use {}", kubeconfig.display()))?))
    }
}

impl From<Node> for Client {
    fn from(node: Node) -> Self {
        Self::Local(Arc::new(node))
    }
}

/// Gives `exchange` up if the daemon falls silent. A refusal, of the connection too, is a sign of life.
async fn while_alive<T>(daemon: &kube::Client, exchange: impl Future<Output = Result<T>>) -> Result<T> {
    let silence = async {
        let mut missed = 0;
        while missed < MISSED_PROBES {
            tokio::time::sleep(PROBE_INTERVAL).await;
            let probe = daemon.request_text(Request::get("/livez").body(Vec::new())?);
            missed = if tokio::time::timeout(PROBE_TIMEOUT, probe).await.is_ok() { 0 } else { missed + 1 };
        }
        Err(Unresponsive.into())
    };
    tokio::select! {
        biased;
        answer = exchange => answer,
        silent = silence => silent,
    }
}

async fn post(daemon: &kube::Client, path: &str, body: Vec<u8>) -> Result<kube::client::Body> {
    let request = Request::post(path).header(header::CONTENT_TYPE, "application/json").body(body.into())?;
    let response = daemon.send(request).await.context("cannot reach the daemon")?;
    let status = response.status();
    if status.is_success() {
        return Ok(response.into_body());
    }
    let body = response.into_body().collect_bytes().await.context(BROKE_OFF)?;
    Err(match serde_json::from_slice(&body) {
        // Kubernetes' one word for this would not say which token is at fault.
        Ok(kube::core::Status { message, .. }) if status == StatusCode::UNAUTHORIZED => anyhow!(
            "{message}: the daemon does not accept the token in the kubeconfig; it may have been revoked, \
             or have expired"
        ),
        Ok(kube::core::Status { message, .. }) if !message.is_empty() => anyhow!(message),
        _ => anyhow!("the server answered {status} for {path}; is it a reckon daemon?"),
    })
}
