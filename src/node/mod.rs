//! An open history with its actors running: what a daemon serves, and what a command opens for itself.

pub(crate) mod integrity;
mod recording;
pub mod replica;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use parking_lot::RwLock;
use reckon_actors::model::{DigestKey, Kind, Objects};
use reckon_actors::system::{self, System};
use reckon_actors::{DECIDERS, history};
use reckon_journal::{Archive, Disk, Journal, Memory, Overlay};

use crate::auth::{Access, CredentialStore, Forbidden, Identity, NoCredentialStore, User};
use crate::debugger::old_credentials::OldCredentials;
use crate::debugger::timeline;
use crate::kinds::{Kinds, Registry};
use crate::node::recording::Recording;
use crate::node::replica::{Joined, Replica};
use crate::storage::data_dir::{DataDir, Lock};

/// A journal with its running actors, served kinds and keys.
pub struct Node {
    pub system: System,
    pub registry: Registry,
    pub digest_key: DigestKey,
    pub role: Role,
    /// The directory that it owns, if any.
    pub dir: Option<DataDir>,
    /// The kinds, as [`Kind`] shows them, that a mirror records and so nobody else may write.
    pub mirrored: RwLock<BTreeSet<String>>,
    pub(crate) recording: Recording,
    /// Set if it shares its journal with other daemons.
    pub replica: Option<Arc<Replica>>,
    /// Where the credentials that go with this history are kept.
    pub vault: Box<dyn CredentialStore>,
    /// Set once a daemon serves it.
    pub identity: OnceLock<Identity>,
    pub timeline: timeline::Cache,
    pub(crate) behavior: Behavior,
    /// The digests in an export were made with a key that it does not hold.
    lacks_digest_key: bool,
    old_credentials: OnceLock<OldCredentials>,
    _lock: Option<Lock>,
}

// How much of a cluster's behaviour the API has. A doc comment would become the help of `serve`.
#[derive(Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Control plane")]
pub(crate) struct Behavior {
    /// Be a cluster's API server: its first objects, admission plugins, grace periods and finalizers
    #[arg(long, conflicts_with = "mirror")]
    pub cluster: bool,
    /// Delete objects whose owners are gone, and empty deleted namespaces, with no controller-manager
    #[arg(long, conflicts_with = "mirror")]
    pub collect_garbage: bool,
}

/// Why a [`Node`] is open, which decides whether it may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Owns its journal for as long as it is told to.
    Daemon,
    /// Owns its journal for the length of one command.
    Command,
    /// Reads a stopped daemon's directory or an exported file, and stores nothing.
    Copy,
}

impl Node {
    /// Opens a directory that `lock` owns. Like the other ways in, it blocks while it reads the journal.
    pub fn own(dir: &DataDir, lock: Lock, role: Role) -> Result<Self> {
        let retention = dir.retention()?;
        let journal = Disk::open_tuned(dir.journal(), retention.tuning()).map_err(with_advice)?;
        let digest_key = match dir.digest_key()? {
            Some(key) => key,
            None => {
                let key = DigestKey(rand::random());
                dir.store_digest_key(&key)?;
                key
            }
        };
        let node = Self::start(Arc::new(journal), digest_key, role).map_err(with_advice)?;
        let timeline = timeline::Index::stored_in(dir.timeline());
        node.system.set_derived_bytes(timeline.bytes_on_disk());
        node.system.retain(retention);
        if role == Role::Daemon {
            node.system.keep_watch();
        }
        let timeline = timeline.into();
        Ok(Self { dir: Some(dir.clone()), vault: Box::new(dir.clone()), timeline, _lock: Some(lock), ..node })
    }

    /// Opens a copy of a directory. `_lock` is given up as soon as the live tail is copied.
    pub fn copy_of(dir: &DataDir, _lock: Lock) -> Result<Self> {
        let journal = Overlay::new(Arc::new(Disk::read_only(dir.journal()).map_err(with_advice)?));
        let digest_key = dir.digest_key()?.unwrap_or_else(|| DigestKey(rand::random()));
        let retention = dir.retention()?;
        let node = Self::start(Arc::new(journal), digest_key, Role::Copy).map_err(with_advice)?;
        node.system.retain(retention);
        let timeline = timeline::Index::read_from(dir.timeline()).into();
        Ok(Self { vault: Box::new(dir.clone()), timeline, ..node })
    }

    pub fn exported(file: &Path) -> Result<Self> {
        let journal = Overlay::new(Arc::new(Archive::open(file)?));
        let node = Self::start(Arc::new(journal), DigestKey(rand::random()), Role::Copy)?;
        Ok(Self { lacks_digest_key: true, ..node })
    }

    pub fn replicated(Joined { replica, system, digest_key }: Joined, lock: Lock) -> Self {
        let node = Self::around(system, digest_key, Role::Daemon);
        Self { vault: Box::new(replica.vault()), replica: Some(Arc::new(replica)), _lock: Some(lock), ..node }
    }

    pub fn empty() -> Result<Self> {
        Self::start(Arc::new(Memory::default()), DigestKey(rand::random()), Role::Copy)
    }

    fn start(journal: Arc<dyn Journal>, digest_key: DigestKey, role: Role) -> Result<Self> {
        Ok(Self::around(System::start(journal, DECIDERS)?, digest_key, role))
    }

    pub fn around(system: System, digest_key: DigestKey, role: Role) -> Self {
        let (registry, mirrored, identity, timeline) = Default::default();
        Self {
            system,
            registry,
            digest_key,
            role,
            dir: None,
            replica: None,
            vault: Box::new(NoCredentialStore),
            mirrored,
            identity,
            timeline,
            behavior: Behavior::default(),
            lacks_digest_key: false,
            old_credentials: OnceLock::new(),
            recording: Recording::default(),
            _lock: None,
        }
    }

    pub fn kinds(&self, objects: &Objects) -> Arc<Kinds> {
        self.registry.kinds(objects)
    }

    /// The key for Secrets that `user` only tries out. With the real one, somebody who may not see a
    /// value could test guesses at it.
    pub fn trial_key(&self, user: &User) -> DigestKey {
        if user.read_only { DigestKey(rand::random()) } else { self.digest_key.clone() }
    }

    /// Whether digests under the [`trial_key`](Self::trial_key) can be compared with the stored ones.
    pub fn compares_secrets_for(&self, user: &User) -> bool {
        !user.read_only && !self.lacks_digest_key
    }

    /// Whether it reads a file that `reckon export` wrote.
    pub fn is_export(&self) -> bool {
        self.lacks_digest_key
    }

    /// What must be hidden in every answer. The first call reads the journal.
    pub(crate) fn old_credentials(&self) -> &OldCredentials {
        self.old_credentials
            .get_or_init(|| OldCredentials::find(&self.system.history(), self.system.durable().objects()))
    }

    pub fn is_mirrored(&self, kind: Kind<'_>) -> bool {
        let mirrored = self.mirrored.read();
        !mirrored.is_empty() && mirrored.contains(&kind.to_string())
    }

    pub fn permit(&self, user: &User, access: Access) -> Result<(), Forbidden> {
        if access == Access::Write && self.role == Role::Copy {
            return Err(Forbidden("this is a read-only copy of a history".into()));
        }
        user.require(access)
    }

    /// Lets the deciders finish and closes the journal. A copy has nothing to finish, and what a
    /// replica leaves undecided, the next leader decides.
    pub async fn close(&self) -> Result<()> {
        if self.role != Role::Copy && self.replica.is_none() {
            self.system.stop().await?;
            self.timeline.remove_before(self.system.history().extent().base).await;
        }
        Ok(())
    }
}

/// Tells the owner of a damaged directory what to do next.
fn with_advice(error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    let of_journal = match error.downcast_ref() {
        Some(system::Error::History(history::Error::Journal(error))) => Some(error),
        _ => error.downcast_ref(),
    };
    let is_damage = matches!(of_journal, Some(reckon_journal::Error::Damaged { .. }))
        || matches!(error.downcast_ref(), Some(system::Error::History(history::Error::Unreadable { .. })));
    if is_damage {
        anyhow!("{error:#}\n`reckon journal verify` tells what a repair would keep")
    } else {
        error
    }
}
