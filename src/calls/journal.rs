//! Looking after the journal while it is open.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use reckon_actors::history::{History, Kept};
use reckon_actors::model::Seq;
use reckon_actors::system;
use reckon_journal::{Disk, Error, Journal};
use serde::{Deserialize, Serialize};

use super::{Call, blocking};
use crate::access::{Access, Forbidden, User};
use crate::data_dir::DataDir;
use crate::integrity::Verified;
use crate::node::Node;
use crate::retention::Change;

/// How often a backup starts anew because retention has dropped what it was about to read.
const BACKUP_ATTEMPTS: usize = 5;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {}

#[derive(Serialize, Deserialize)]
pub struct Snapshotted {
    pub seq: Seq,
}

impl Call for Snapshot {
    const NAME: &'static str = "admin/snapshot";
    const ACCESS: Access = Access::Write;
    type Reply = Snapshotted;

    async fn answer(self, node: &Arc<Node>, _: &User) -> Result<Snapshotted> {
        Ok(Snapshotted { seq: node.system.snapshot().await? })
    }
}

/// Changes the retention, and applies it at once.
#[derive(Serialize, Deserialize)]
pub struct Retain(pub Change);

#[derive(Serialize, Deserialize)]
pub struct Retained {
    pub retention: Option<system::Retention>,
    pub kept: Kept,
}

impl Call for Retain {
    const NAME: &'static str = "admin/retention";
    const ACCESS: Access = Access::Write;
    type Reply = Retained;

    async fn answer(self, node: &Arc<Node>, _: &User) -> Result<Retained> {
        let retention = match (node.dir.clone(), node.replica.clone()) {
            (_, Some(replica)) => blocking(move || replica.change_retention(self.0)).await?,
            (Some(dir), _) => blocking(move || dir.change_retention(self.0)).await?,
            (None, None) => self.0.applied_to(node.system.retention().unwrap_or_default())?,
        };
        node.system.retain(retention);
        node.system.tidy().await.context("the retention is set, and cannot be applied yet")?;
        Ok(Retained { retention: Some(retention), kept: node.system.with_history(History::kept).await? })
    }
}

/// Makes `target`, on the daemon's machine, a data directory with the history so far.
#[derive(Serialize, Deserialize)]
pub struct Backup {
    pub target: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct BackedUp {
    pub directory: PathBuf,
    pub kept: Kept,
    pub bytes: u64,
}

impl Call for Backup {
    const NAME: &'static str = "admin/backup";
    const ACCESS: Access = Access::Operate;
    type Reply = BackedUp;

    async fn answer(self, node: &Arc<Node>, user: &User) -> Result<BackedUp> {
        ensure!(user.is_admin(), Forbidden("only the admin may have the daemon write files".into()));
        node.system.settled().await?;
        let node = node.clone();
        blocking(move || back_up(&node, &self.target)).await
    }
}

fn back_up(node: &Node, target: &Path) -> Result<BackedUp> {
    let is_free = match fs::read_dir(target) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => true,
        entries => entries.with_context(|| format!("cannot use {}", target.display()))?.next().is_none(),
    };
    ensure!(is_free, "{} is not empty; a backup needs a directory of its own", target.display());
    let dir = DataDir::new(target);
    dir.create()?;

    let mut attempts = 1..BACKUP_ATTEMPTS;
    let (unfinished, disk) = loop {
        // Under another name, so that half a backup cannot pass for one.
        let unfinished = tempfile::Builder::new().prefix("unfinished-").tempdir_in(target)?;
        let disk = Disk::open(unfinished.path().join("journal"))?;
        match reckon_journal::copy(&**node.system.journal(), &disk) {
            Err(Error::Trimmed { .. }) if attempts.next().is_some() => {}
            copied => break copied.and_then(|_| disk.close()).map(|()| (unfinished, Arc::new(disk)))?,
        }
    };
    let history = History::new(disk, node.system.roster());
    let (kept, bytes) = (history.kept()?, history.log().usage().total());
    fs::rename(unfinished.path().join("journal"), dir.journal())?;
    // This syncs the directory, and so the rename too.
    dir.store_digest_key(&node.digest_key)?;
    Ok(BackedUp { directory: target.into(), kept, bytes })
}

/// Reads all that the journal holds.
#[derive(Serialize, Deserialize)]
pub struct Verify {}

impl Call for Verify {
    const NAME: &'static str = "journal/verify";
    const ACCESS: Access = Access::Operate;
    type Reply = Verified;

    async fn answer(self, node: &Arc<Node>, _: &User) -> Result<Verified> {
        let history = node.system.history();
        blocking(move || Verified::of(&history)).await
    }
}
