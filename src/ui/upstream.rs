//! The history behind `reckon ui`. The page stays open while daemons come and go and imports run.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use tokio::sync::Mutex;
use walkdir::WalkDir;

use crate::auth::{Access, User};
use crate::rpc::calls::{self, Call, Ping};
use crate::rpc::client::{Client, Target};

/// A connection to a history, which is opened again when that changes hands.
pub struct Upstream {
    target: Target,
    connection: Mutex<Arc<Connection>>,
}

struct Connection {
    client: Client,
    /// When the files were last written, as of just before they were opened.
    written: Option<SystemTime>,
}

impl Upstream {
    pub async fn connect(target: Target) -> Result<Self> {
        let connection = Mutex::new(Connection::open(&target).await?);
        Ok(Self { target, connection })
    }

    pub async fn call<C: Call>(&self, call: C) -> Result<C::Reply> {
        match &self.current().await?.client {
            Client::Local(node) => {
                calls::answer(call, node, &User { name: "ui".into(), read_only: true }).await
            }
            daemon => daemon.call(call).await,
        }
    }

    async fn current(&self) -> Result<Arc<Connection>> {
        let mut connection = self.connection.lock().await;
        let holds = match &connection.client {
            Client::Local(_) => last_written(&self.target) == connection.written,
            daemon => daemon.call(Ping {}).await.is_ok(),
        };
        if !holds {
            *connection = Connection::open(&self.target).await?;
        }
        Ok(connection.clone())
    }
}

impl Connection {
    async fn open(target: &Target) -> Result<Arc<Self>> {
        let written = last_written(target);
        Ok(Arc::new(Self { client: Client::connect(target, Access::Read).await?, written }))
    }
}

/// A copy's actors run on threads of their own, which end only when they are told to.
impl Drop for Connection {
    fn drop(&mut self) {
        if let Client::Local(node) = &self.client {
            let system = node.system.clone();
            tokio::spawn(async move { system.stop().await });
        }
    }
}

/// Two levels reach the kubeconfig of a daemon that has started, and the file that each commit rewrites.
fn last_written(target: &Target) -> Option<SystemTime> {
    let Target::Data(path) = target else { return None };
    let files = WalkDir::new(path).max_depth(2).into_iter().flatten();
    files.filter_map(|file| file.metadata().ok()?.modified().ok()).max()
}
