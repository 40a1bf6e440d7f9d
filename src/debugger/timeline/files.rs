//! Where an index keeps its chunks: a file for each, or memory where no file can be written.
//!
//! A file is a few sections, each with its length and checksum, and compressed alone. The checksum covers the
//! release too, so any other release takes the file for damaged, and makes it anew.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Cursor, Read, Seek, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use reckon_actors::RELEASE;
use reckon_actors::model::Seq;

/// Raised when a section's types change.
const VERSION: &str = "1";
const EXTENSION: &str = "chunk";
const ZSTD_LEVEL: i32 = 1;
/// The journal comes first: with less free space than this, chunks stay in memory.
const MIN_FREE_BYTES: u64 = 64 << 20;

/// In the order in which they are stored.
#[derive(Clone, Copy)]
pub(super) enum Section {
    Summary,
    Marks,
    Texts,
    Health,
}

/// Each chunk is known by the seq after which it starts.
#[derive(Default)]
pub(super) struct Files {
    folder: Option<PathBuf>,
    owns_folder: bool,
    has_failed_to_write: bool,
    /// What takes the place of a file. `None` hides one that cannot be removed.
    in_memory: BTreeMap<Seq, Option<Vec<u8>>>,
}

impl Files {
    pub fn new(folder: PathBuf, owns_folder: bool) -> Self {
        Self { folder: Some(folder), owns_folder, ..Self::default() }
    }

    /// Ascending. What a crash left half written is removed.
    pub fn list(&self) -> Vec<Seq> {
        let mut starts = Vec::from_iter(self.in_memory.keys().copied());
        for path in self.entries().map(|entry| entry.path()) {
            let start = path.file_stem().and_then(|stem| stem.to_str()?.parse::<Seq>().ok());
            match start.filter(|_| path.extension().is_some_and(|it| it == EXTENSION)) {
                Some(start) => starts.push(start),
                None if self.owns_folder => drop(fs::remove_file(path)),
                None => {}
            }
        }
        starts.retain(|start| !matches!(self.in_memory.get(start), Some(None)));
        starts.sort_unstable();
        starts.dedup();
        starts
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.entries().filter_map(|entry| entry.metadata().ok()).map(|file| file.len()).sum()
    }

    pub fn read(&self, after: Seq, section: Section) -> io::Result<Vec<u8>> {
        match (self.in_memory.get(&after), &self.folder) {
            (Some(Some(bytes)), _) => read_section(Cursor::new(bytes), section),
            (None, Some(folder)) => read_section(File::open(path(folder, after))?, section),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    pub fn write(&mut self, after: Seq, sections: [Vec<u8>; 4]) {
        let mut bytes = Vec::new();
        for section in sections {
            let packed = zstd::bulk::compress(&section, ZSTD_LEVEL).expect("any bytes can be compressed");
            bytes.extend((packed.len() as u64).to_le_bytes());
            bytes.extend(checksum(&packed));
            bytes.extend(packed);
        }
        // After a failure, a later file would pass for proof that this one is up to date.
        if let Some(folder) = self.folder.as_ref().filter(|_| self.owns_folder && !self.has_failed_to_write) {
            let Err(error) = publish(folder, after, &bytes) else {
                self.in_memory.remove(&after);
                return;
            };
            tracing::warn!(%error, "cannot write to {}, so the timeline is kept in memory", folder.display());
            self.has_failed_to_write = true;
        }
        self.in_memory.insert(after, Some(bytes));
    }

    pub fn remove(&mut self, after: Seq) {
        self.in_memory.remove(&after);
        let Some(path) = self.folder.as_ref().map(|folder| path(folder, after)) else { return };
        if !(self.owns_folder && fs::remove_file(&path).is_ok()) && path.exists() {
            self.in_memory.insert(after, None);
        }
    }

    pub fn remove_before(&mut self, base: Seq) {
        self.list().into_iter().take_while(|&after| after < base).for_each(|after| self.remove(after));
    }

    fn entries(&self) -> impl Iterator<Item = fs::DirEntry> {
        self.folder.iter().flat_map(fs::read_dir).flatten().flatten()
    }
}

fn path(folder: &Path, after: Seq) -> PathBuf {
    folder.join(format!("{:020}.{EXTENSION}", after.0))
}

fn checksum(packed: &[u8]) -> [u8; 32] {
    blake3::Hasher::new()
        .update(RELEASE.as_bytes())
        .update(VERSION.as_bytes())
        .update(packed)
        .finalize()
        .into()
}

fn read_section(mut file: impl Read + Seek, section: Section) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    let mut expected = [0; 32];
    for _ in 0..=section as usize {
        file.seek_relative(i64::from_le_bytes(length))?;
        file.read_exact(&mut length)?;
        file.read_exact(&mut expected)?;
    }
    let mut packed = Vec::new();
    file.take(u64::from_le_bytes(length)).read_to_end(&mut packed)?;
    if checksum(&packed) != expected {
        return Err(io::Error::other("the checksum does not match"));
    }
    let length = zstd::zstd_safe::get_frame_content_size(&packed).ok().flatten().unwrap_or_default();
    zstd::bulk::decompress(&packed, length as usize)
}

fn publish(folder: &Path, after: Seq, bytes: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let disk = rustix::fs::statvfs(folder)?;
    if disk.f_bavail.saturating_mul(disk.f_frsize) < MIN_FREE_BYTES {
        return Err(io::ErrorKind::StorageFull.into());
    }
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    // Files must reach the disk in the order in which they are written.
    file.as_file().sync_all()?;
    file.persist(path(folder, after))?;
    Ok(())
}
