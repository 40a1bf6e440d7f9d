//! The data directory: who owns it, and the files that lie beside the journal.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use reckon_actors::model::DigestKey;
use reckon_journal::Database;

pub const DIGEST_KEY: &str = "digest-key";
const REPLICA: &str = "replica";
/// Begins the name of what a backup or a copy has in the directory until it is whole.
const UNFINISHED: &str = "unfinished";

/// The path of a data directory.
#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

/// Marks its holder as the directory's owner, or as a reader that no owner may disturb.
pub struct Lock {
    _files: Vec<File>,
}

impl DataDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }

    pub fn timeline(&self) -> PathBuf {
        self.0.join("timeline")
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.0.join("kubeconfig")
    }

    /// Whether anything has ever owned it.
    pub fn exists(&self) -> bool {
        self.0.join("lock").exists() || self.journal().exists() || self.is_unfinished()
    }

    fn is_unfinished(&self) -> bool {
        let mut entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        !self.journal().exists() && entries.any(|it| it.file_name().to_string_lossy().starts_with(UNFINISHED))
    }

    /// What an interrupted backup left must not pass for an empty history.
    pub(crate) fn ensure_finished(&self) -> Result<()> {
        ensure!(
            !self.is_unfinished(),
            "{} is an unfinished backup or copy, and holds no history; unless it is still being written, \
             delete it and make it again",
            self.0.display()
        );
        Ok(())
    }

    /// Creates the directory for a backup. It is refused until [`place_journal`](Self::place_journal) succeeds.
    pub(crate) fn create_unfinished(&self) -> Result<()> {
        if self.0.exists() {
            self.create()?;
            return self.write_private(UNFINISHED, b"");
        }
        // Made under another name, so that it is never seen empty.
        let path = std::path::absolute(&self.0)?;
        let create = || {
            let parent = path.parent().context("it has no parent")?;
            fs::create_dir_all(parent)?;
            let draft = tempfile::Builder::new().prefix(".backup-").tempdir_in(parent)?;
            Self::new(draft.path()).create_unfinished()?;
            anyhow::Ok(fs::rename(draft.path(), &path)?)
        };
        create().with_context(|| format!("cannot create the data directory {}", self.0.display()))
    }

    /// Creates the directory and owns it, unless a daemon or another command is there.
    pub fn try_own(&self) -> Result<Option<Lock>> {
        self.ensure_finished()?;
        self.create()?;
        let file = self.lock_file("lock")?;
        self.granted(file.try_lock())?.then(|| self.unserved(file)).transpose()
    }

    /// Keeps owners out, unless one is there. It writes nothing.
    pub fn try_read(&self) -> Result<Option<Lock>> {
        self.ensure_finished()?;
        let file = match File::open(self.0.join("lock")) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Some(Lock { _files: Vec::new() }));
            }
            opened => opened.with_context(|| format!("cannot read {}", self.0.display()))?,
        };
        self.granted(file.try_lock_shared())?.then(|| self.unserved(file)).transpose()
    }

    /// Owns the directory for a daemon: waits for commands, and refuses to be the second daemon.
    pub fn own_as_daemon(&self) -> Result<Lock> {
        self.ensure_finished()?;
        self.create()?;
        let serving = self.lock_file("daemon.lock")?;
        let lock = self.lock_file("lock")?;
        if !self.granted(serving.try_lock())? {
            bail!("another daemon is serving {}; stop it, or name another --data", self.0.display());
        }
        lock.lock().with_context(|| format!("cannot lock {}", self.0.display()))?;
        Ok(Lock { _files: vec![serving, lock] })
    }

    /// `None` if there is no such file.
    pub fn read_file(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.0.join(name);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            content => content.map(Some).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// Has `make` write the journal under another name, so that half of one cannot pass for a history.
    pub fn place_journal<T>(&self, make: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        self.write_private(UNFINISHED, b"")?;
        let unfinished = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(&self.0)?;
        let journal = unfinished.path().join("journal");
        let made = make(&journal)?;
        fs::rename(journal, self.journal())?;
        File::open(&self.0)?.sync_all()?;
        fs::remove_file(self.0.join(UNFINISHED))?;
        Ok(made)
    }

    /// Replaces a file that only the owner can read: wholly or not at all, and durably.
    pub fn write_private(&self, name: impl AsRef<Path>, content: &[u8]) -> Result<()> {
        let name = name.as_ref();
        let write = || -> std::io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(content)?;
            file.as_file().sync_all()?;
            file.persist(self.0.join(name))?;
            File::open(&self.0)?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", self.0.join(name).display()))
    }

    /// The key of the Secrets' digests, if there is one yet.
    pub fn digest_key(&self) -> Result<Option<DigestKey>> {
        let Some(stored) = self.read_file(DIGEST_KEY)? else { return Ok(None) };
        let key = stored.split_first_chunk().filter(|(key, sum)| blake3::hash(*key).as_bytes() == *sum);
        let (key, _) = key.with_context(|| {
            format!(
                "{} is damaged; restore it from a backup, or delete it, after which each Secret \
                 counts as changed the next time that it is written",
                self.0.join(DIGEST_KEY).display()
            )
        })?;
        Ok(Some(DigestKey(*key)))
    }

    pub fn store_digest_key(&self, key: &DigestKey) -> Result<()> {
        self.write_private(DIGEST_KEY, &[key.0, *blake3::hash(&key.0).as_bytes()].concat())
    }

    pub fn create(&self) -> Result<()> {
        if self.exists() {
            return Ok(());
        }
        let path = self.0.display();
        ensure!(!self.0.is_file(), "{path} is a file, and an exported file can only be read");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .with_context(|| format!("cannot create the data directory {path}"))?;
        // A mounted volume may belong to somebody else; each file in it is private in any case.
        if let Err(error) = fs::set_permissions(&self.0, Permissions::from_mode(0o700)) {
            tracing::warn!(%error, "others may be able to list {path}");
        }
        Ok(())
    }

    pub fn mark_as_replica(&self, database: &Database) -> Result<()> {
        self.write_private(REPLICA, database.to_string().as_bytes())
    }

    /// A replica's directory has no journal, and must not pass for one with an empty history.
    pub fn ensure_no_replica(&self) -> Result<()> {
        let Ok(database) = fs::read_to_string(self.0.join(REPLICA)) else { return Ok(()) };
        bail!(
            "{} belongs to a replica of {database}; start it with `reckon serve --journal`, \
             or name another replica with --kubeconfig",
            self.0.display()
        )
    }

    pub fn ensure_no_journal(&self) -> Result<()> {
        ensure!(
            !self.journal().exists(),
            "{} holds a history of its own, so a replica needs another --data; \
             `reckon journal copy` brings a history into a database",
            self.0.display()
        );
        Ok(())
    }

    fn unserved(&self, lock: File) -> Result<Lock> {
        self.ensure_no_replica().map(|()| Lock { _files: vec![lock] })
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.0.join(name);
        let file = OpenOptions::new().create(true).append(true).mode(0o600).open(&path);
        file.with_context(|| format!("cannot open {}", path.display()))
    }

    fn granted(&self, attempt: Result<(), TryLockError>) -> Result<bool> {
        match attempt {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", self.0.display()))
            }
        }
    }
}
