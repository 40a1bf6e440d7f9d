//! The one immutable file format, which segments, snapshots and archives share.
//!
//! A volume is a signature, compressed pieces, and a footer. The footer holds the checksum of the
//! directory, and the directory that of every other piece, so no byte is used unchecked.

mod cache;
mod scan;
mod writer;

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bincode::config::Config;
use bytes::Buf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use cache::Caches;
pub(crate) use writer::VolumeWriter;

use crate::chain::{self, ChainPosition, checksum};
use crate::error::IoContext;
use crate::{Error, Record, Result, Seq, Tag, stamp};

pub(crate) const SIGNATURE: &[u8; 8] = b"\x89reckon\n";
/// No piece unpacks to more: a block ends with the record that fills it.
const PIECE_LIMIT: u64 = 2 * Record::MAX_PAYLOAD as u64;

/// One zstd frame.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Piece {
    offset: u64,
    stored: u64,
    unpacked: u64,
    checksum: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Footer {
    /// The volume holds the records between these links, and perhaps the snapshot at `after`.
    pub after: ChainPosition,
    pub end: ChainPosition,
    pub record_bytes: u64,
    /// Of the first record.
    microseconds: i64,
    directory: Piece,
}

#[derive(Default, Serialize, Deserialize)]
struct Directory {
    snapshot: Vec<Piece>,
    blocks: Vec<Block>,
    /// Sorted postings, a page at a time.
    index: Vec<Page>,
}

#[derive(Serialize, Deserialize)]
struct Block {
    first: Seq,
    last: Seq,
    /// Of the first record.
    microseconds: i64,
    piece: Piece,
}

#[derive(Serialize, Deserialize)]
struct Page {
    first: Posting,
    last: Posting,
    piece: Piece,
}

/// Says that a block may hold a tag: the tag's upper half, then the block's number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Posting(u64);

impl Posting {
    fn new(tag: Tag, block: usize) -> Self {
        Self(tag.0 >> 32 << 32 | block as u64)
    }

    fn block(self) -> usize {
        self.0 as u32 as usize
    }
}

fn directory_encoding() -> impl Config {
    bincode::config::standard().with_limit::<{ 1 << 30 }>()
}

/// Holds no file open, so a journal may have any number of them.
pub(crate) struct Volume {
    pub path: PathBuf,
    pub bytes: u64,
    pub footer: Footer,
}

impl Volume {
    /// Checks the two ends of the file. The pieces are checked as they are read.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).doing("open", path)?;
        let bytes = file.metadata().doing("read", path)?.len();
        let mut signature = [0; SIGNATURE.len()];
        let mut footer = [0; stamp::LENGTH];
        if bytes < (signature.len() + footer.len()) as u64 {
            return Err(Error::damaged(path, "it is cut short"));
        }
        let footer_offset = bytes - footer.len() as u64;
        file.read_exact_at(&mut signature, 0).doing("read", path)?;
        file.read_exact_at(&mut footer, footer_offset).doing("read", path)?;
        if signature != *SIGNATURE {
            return Err(Error::damaged(path, "it does not start as reckon's files do"));
        }
        let footer: Footer = stamp::decode(&footer, path)?;
        if footer.directory.offset.checked_add(footer.directory.stored) != Some(footer_offset) {
            return Err(Error::damaged(path, "its length has changed"));
        }
        Ok(Self { path: path.into(), bytes, footer })
    }

    pub fn starts_by(&self, time: Timestamp) -> bool {
        self.footer.record_bytes > 0 && self.footer.microseconds <= time.as_microsecond()
    }

    /// It opens the file only if it has to: most searches by tag are answered from the caches.
    fn reader(self: &Arc<Self>) -> Reader {
        Reader { file: OnceCell::new(), volume: self.clone() }
    }

    /// Checks every byte and the chain, showing `visit` the records of each sound block in turn.
    pub fn audit(self: &Arc<Self>, mut visit: impl FnMut(Vec<Record>)) -> Result<()> {
        // The file may have changed since it was opened.
        Self::open(&self.path)?;
        let reader = self.reader();
        let directory = reader.directory()?;
        let mut link = self.footer.after;
        for block in &directory.blocks {
            let records = reader.block(block)?;
            link = link.through(&records);
            visit(records);
        }
        if link != self.footer.end {
            return Err(reader.damaged("its records do not lead to its hash"));
        }
        directory.index.iter().try_for_each(|page| reader.postings(page).map(drop))?;
        directory.snapshot.iter().try_for_each(|piece| reader.snapshot_piece(piece).map(drop))
    }

    pub fn snapshot(self: &Arc<Self>) -> Result<Box<dyn Read + Send>> {
        let reader = self.reader();
        let pieces = reader.directory()?.snapshot.into_iter();
        Ok(Box::new(SnapshotReader { reader, pieces, unread: Cursor::default() }))
    }
}

/// From its first read on, the volume stays readable even if it is trimmed away.
struct Reader {
    volume: Arc<Volume>,
    file: OnceCell<File>,
}

impl Reader {
    fn file(&self) -> Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = File::open(&self.volume.path).doing("open", &self.volume.path)?;
        Ok(self.file.get_or_init(|| file))
    }

    fn unpack(&self, file: &File, piece: &Piece) -> io::Result<Vec<u8>> {
        if piece.offset.saturating_add(piece.stored) > self.volume.bytes || piece.unpacked > PIECE_LIMIT {
            return Err(io::Error::other("its size is impossible"));
        }
        let mut stored = vec![0; piece.stored as usize];
        file.read_exact_at(&mut stored, piece.offset)?;
        if checksum(&stored) != piece.checksum {
            return Err(io::Error::other("the checksum does not match"));
        }
        zstd::bulk::decompress(&stored, piece.unpacked as usize)
    }

    fn damaged(&self, problem: impl std::fmt::Display) -> Error {
        let Footer { after, end, .. } = self.volume.footer;
        let path = &self.volume.path;
        if after.seq < end.seq {
            Error::damaged_between(path, after.seq.next(), end.seq, problem)
        } else {
            Error::damaged(path, problem)
        }
    }

    fn directory(&self) -> Result<Directory> {
        let decode = |bytes: Vec<u8>| {
            bincode::serde::decode_from_slice(&bytes, directory_encoding()).map_err(io::Error::other)
        };
        let decoded = self.unpack(self.file()?, &self.volume.footer.directory).and_then(decode);
        decoded.map(|(it, _)| it).map_err(|cause| self.damaged(format!("in its directory, {cause}")))
    }

    fn block(&self, block: &Block) -> Result<Vec<Record>> {
        (self.unpack(self.file()?, &block.piece))
            .and_then(|bytes| chain::decode(bytes.into()).map_err(io::Error::other))
            .map_err(|cause| Error::damaged_between(&self.volume.path, block.first, block.last, cause))
    }

    fn postings(&self, page: &Page) -> Result<Vec<Posting>> {
        let bytes = self
            .unpack(self.file()?, &page.piece)
            .map_err(|cause| self.damaged(format!("in its index, {cause}")))?;
        Ok(bytes.chunks_exact(size_of::<Posting>()).map(|mut it| Posting(it.get_u64_le())).collect())
    }

    fn snapshot_piece(&self, piece: &Piece) -> Result<Vec<u8>> {
        let at = self.volume.footer.after.seq;
        self.unpack(self.file()?, piece)
            .map_err(|cause| Error::damaged(&self.volume.path, format!("in the state at seq {at}, {cause}")))
    }
}

struct SnapshotReader {
    reader: Reader,
    pieces: std::vec::IntoIter<Piece>,
    unread: Cursor<Vec<u8>>,
}

impl Read for SnapshotReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.unread.has_remaining() {
            // A damaged piece stays the next one, so that no later read can skip it.
            let Some(piece) = self.pieces.as_slice().first() else { break };
            self.unread = Cursor::new(self.reader.snapshot_piece(piece).map_err(io::Error::other)?);
            self.pieces.next();
        }
        self.unread.read(buffer)
    }
}
