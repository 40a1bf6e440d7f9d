//! The journal in a folder: sled for the live tail, sealed segments for what is older, snapshots, and
//! a high-water mark. `docs/formats.md` describes the files.

mod folder;
mod mark;
mod salvage;
mod survey;
mod tail;
mod writer;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::iter;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard, RwLock};

pub use self::salvage::{Keep, Remainder, Salvage};

use self::folder::Folder;
use self::mark::{Mark, MarkFile};
use self::survey::Survey;
use self::tail::TailCopy;
use self::writer::{Sled, Writer};
use crate::chain::{self, ChainPosition};
use crate::contract::until_error;
use crate::error::IoContext;
use crate::volume::{Caches, Volume, VolumeWriter};
use crate::{
    Error, Extent, Journal, Log, Memory, Order, Query, Records, Result, Seq, Usage, check_removal,
    check_snapshot,
};

/// A snapshot gives up rather than leave less room than this, so that it cannot make a commit fail.
const SNAPSHOT_MARGIN: u64 = 4 << 20;
const CLOSE_MARGIN: u64 = 1 << 20;
/// A disk with this much room is not asked again for a moment, in which it cannot be filled.
const AMPLE_ROOM: u64 = 2 << 30;
const AMPLE_ROOM_LASTS: Duration = Duration::from_millis(50);

/// Settings of a [`Disk`] that do not change what it holds.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The live tail is sealed at this size, before compression.
    pub segment_bytes: u64,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { segment_bytes: 16 << 20 }
    }
}

impl Tuning {
    /// A short segment is extended rather than followed, so that brief runs do not make one each.
    fn is_short(self, segment: &Volume) -> bool {
        segment.footer.record_bytes <= self.segment_bytes / 64
    }
}

/// The caller sees to it that no other process writes to the folder while this is open.
pub struct Disk {
    folder: Folder,
    contents: Shared,
    caches: Arc<Caches>,
    writer: Option<Mutex<Writer>>,
    /// The disk's free bytes when it was last asked.
    free: Mutex<Option<(u64, Instant)>>,
}

type Shared = Arc<RwLock<Contents>>;

#[derive(Clone)]
struct Contents {
    base: Seq,
    segments: Arc<Vec<Arc<Volume>>>,
    /// The records after the last of `segments`.
    recent: Arc<Memory>,
    snapshots: Arc<BTreeMap<Seq, u64>>,
    /// The size of sled's files, and of the short segment that holds the start of `recent`.
    tail_bytes: u64,
    short_bytes: u64,
    /// About what sealing the tail will take.
    seal_bytes: u64,
}

impl Contents {
    fn extent(&self) -> Extent {
        Extent { base: self.base, head: self.recent.extent().head }
    }
}

impl Disk {
    /// Opens the journal in `folder`, or starts one. A damaged journal is left exactly as it was.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_tuned(folder, Tuning::default())
    }

    pub fn open_tuned(folder: impl AsRef<Path>, tuning: Tuning) -> Result<Self> {
        let folder = Folder(folder.as_ref().into());
        let mut survey = Survey::of(&folder)?;
        let found = survey.mark;
        let head = survey.head;
        let inherited = survey.tail.is_some();
        let litter = std::mem::take(&mut survey.litter);
        let (disk, start, recent_bytes) = Self::load(folder.clone(), survey, tuning)?;

        let found = found.map_or_else(|| Self::begin(&folder), Ok)?;
        let mut mark = MarkFile::open(&folder, found)?;
        let current = Mark { head, tail_after: found.tail_after.filter(|_| inherited), ..found };
        if current != found {
            // The last process may have died between a write and its sync.
            if inherited { tail::sync(&folder) } else { folder::sync(&folder.0) }?;
            mark.set(current)?;
        }
        litter.iter().try_for_each(|path| folder::remove(path))?;

        let contents = disk.contents.clone();
        let sled = if inherited { Sled::Inherited } else { Sled::Absent };
        let writer = Writer { folder, tuning, contents, mark, start, recent_bytes, sled, packed: None };
        Ok(Self { writer: Some(Mutex::new(writer)), ..disk })
    }

    /// Writes nothing in `folder`, and refuses every write. Where there is no journal, it is empty.
    pub fn read_only(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = Folder(folder.as_ref().into());
        let survey = Survey::of(&folder)?;
        Ok(Self::load(folder, survey, Tuning::default())?.0)
    }

    fn begin(folder: &Folder) -> Result<Mark> {
        folder.create()?;
        Mark::default().publish(folder)?;
        Ok(Mark::default())
    }

    /// Also returns the link after which the records in memory start, and their size.
    fn load(folder: Folder, survey: Survey, tuning: Tuning) -> Result<(Self, ChainPosition, u64)> {
        let Survey { mark, mut segments, snapshots, tail, .. } = survey;
        let mut start = segments.last().map_or(ChainPosition::default(), |last| last.footer.end);
        let mut records = Vec::new();
        let mut short_bytes = 0;
        if let Some(short) = segments.pop_if(|last| tuning.is_short(last)) {
            short.audit(|block| records.extend(block))?;
            start = short.footer.after;
            short_bytes = short.bytes;
        }
        let (unsealed, tail_bytes) = tail.unwrap_or_default();
        records.extend(unsealed);
        let recent = Memory::after(start.seq);
        recent.append(&records)?;
        let contents = Contents {
            base: mark.unwrap_or_default().base,
            segments: Arc::new(segments),
            recent: Arc::new(recent),
            snapshots: Arc::new(snapshots),
            tail_bytes,
            short_bytes,
            seal_bytes: tail_bytes / 2,
        };
        let disk = Self {
            folder,
            contents: Arc::new(contents.into()),
            caches: Arc::default(),
            writer: None,
            free: Mutex::default(),
        };
        Ok((disk, start, records.iter().map(|record| chain::encoded_len(record) as u64).sum()))
    }

    fn contents(&self) -> Contents {
        self.contents.read().clone()
    }

    fn writer(&self) -> Result<MutexGuard<'_, Writer>> {
        self.writer.as_ref().map(Mutex::lock).ok_or_else(Error::read_only)
    }

    fn free_bytes(&self) -> u64 {
        let known = *self.free.lock();
        match known {
            Some((bytes, asked)) if bytes >= AMPLE_ROOM && asked.elapsed() < AMPLE_ROOM_LASTS => bytes,
            _ => {
                let bytes = self.folder.free_bytes();
                *self.free.lock() = Some((bytes, Instant::now()));
                bytes
            }
        }
    }

    /// Checks the files that change, as the next start would. Writes wait while they are copied.
    fn verify_live_files(&self) -> Result<()> {
        let Some(writer) = self.writer.as_ref().map(Mutex::lock) else { return Ok(()) };
        let mark = Mark::read(&self.folder)?.ok_or_else(|| Mark::missing(&self.folder))?;
        let mut sealed = writer.start;
        if self.contents.read().short_bytes > 0 {
            let short = Arc::new(Volume::open(&self.folder.segment(sealed.seq))?);
            short.audit(drop)?;
            sealed = short.footer.end;
        }
        let Some(copy) = mark.tail_after.map(|_| TailCopy::take(&self.folder)) else { return Ok(()) };
        drop(writer);
        survey::check_reached(&self.folder, &mark, copy?.frames(sealed).sound()?.1, true)
    }
}

impl Log for Disk {
    fn extent(&self) -> Extent {
        self.contents.read().extent()
    }

    fn read(&self, query: Query) -> Records {
        let (contents, query) = {
            let contents = self.contents.read();
            (contents.clone(), query.within(contents.extent()))
        };
        let segments = contents.segments;
        let order = query.order;
        let mut within = segments.partition_point(|it| it.footer.end.seq < *query.range.start())
            ..segments.partition_point(|it| it.footer.after.seq < *query.range.end());
        let recent = contents.recent.read(query.clone());
        if within.is_empty() {
            return recent;
        }
        let shared = self.contents.clone();
        let caches = self.caches.clone();
        let sealed = iter::from_fn(move || order.next(&mut within)).flat_map(move |index| {
            let segment = segments[index].clone();
            let shared = shared.clone();
            segment.read(query.clone(), &caches).map(move |record| {
                record.map_err(|error| match shared.read().base {
                    base if segment.footer.end.seq <= base => Error::Trimmed { base },
                    _ => error,
                })
            })
        });
        match order {
            Order::OldestFirst => until_error(sealed.chain(recent)),
            Order::NewestFirst => until_error(recent.chain(sealed)),
        }
    }

    fn seq_at(&self, time: Timestamp) -> Result<Option<Seq>> {
        let Contents { base, segments, recent, .. } = self.contents();
        let found = match (recent.seq_at(time)?, segments.iter().rfind(|it| it.starts_by(time))) {
            (None, Some(segment)) => segment.seq_at(time, &self.caches)?,
            (found, _) => found,
        };
        Ok(found.filter(|seq| *seq > base))
    }

    fn snapshots(&self) -> Result<Vec<Seq>> {
        Ok(self.contents().snapshots.keys().copied().collect())
    }

    fn read_snapshot(&self, at: Seq) -> Result<Box<dyn Read + Send>> {
        let content = self.folder.open_snapshot(at).and_then(|volume| volume.snapshot());
        if self.contents().snapshots.contains_key(&at) { content } else { Err(Error::NoSnapshot(at)) }
    }

    fn usage(&self) -> Usage {
        let contents = self.contents();
        Usage {
            tail_bytes: contents.tail_bytes,
            segment_bytes: contents.short_bytes + contents.segments.iter().map(|it| it.bytes).sum::<u64>(),
            snapshot_bytes: contents.snapshots.values().sum(),
        }
    }

    fn verify(&self) -> Vec<Error> {
        let Contents { segments, snapshots, .. } = self.contents();
        // A file that is trimmed away meanwhile is not damaged.
        let segments = segments.iter().filter_map(|segment| {
            let damage = segment.audit(drop).err()?.starting_at(segment.footer.after.seq.next());
            (segment.footer.end.seq > self.extent().base).then_some(damage)
        });
        let snapshots = snapshots.keys().filter_map(|at| {
            let damage = self.folder.open_snapshot(*at).and_then(|volume| volume.audit(drop)).err()?;
            self.contents().snapshots.contains_key(at).then_some(damage)
        });
        // sled may tidy its file in the middle of a copy. Damage is still there at a second look.
        let live = self.verify_live_files().or_else(|_| self.verify_live_files());
        segments.chain(snapshots).chain(live.err()).collect()
    }
}

impl Journal for Disk {
    fn append(&self, records: &[crate::Record]) -> Result<()> {
        self.writer()?.append(records)
    }

    fn append_from(&self, records: &mut dyn Iterator<Item = crate::Record>) -> Result<()> {
        self.writer()?.append_from(records)
    }

    fn write_snapshot(
        &self,
        at: Seq,
        content: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.writer.as_ref().ok_or_else(Error::read_only)?;
        check_snapshot(self.extent(), at)?;
        let path = self.folder.snapshot(at);
        let link = ChainPosition::origin(at);
        self.folder.publish(&path, |file| {
            let mut volume = VolumeWriter::new(SpaceLimitedWriter { file, disk: self }, link)?;
            volume.snapshot(content)?;
            volume.finish(link).map(drop)
        })?;
        let bytes = path.metadata().doing("read", &path)?.len();
        Arc::make_mut(&mut self.contents.write().snapshots).insert(at, bytes);
        Ok(())
    }

    fn remove_snapshot(&self, at: Seq) -> Result<()> {
        let writer = self.writer()?;
        check_removal(self.extent(), at)?;
        Arc::make_mut(&mut self.contents.write().snapshots).remove(&at);
        drop(writer);
        folder::remove(&self.folder.snapshot(at))
    }

    fn trim(&self, base: Seq) -> Result<()> {
        // The snapshot is about to be the only copy of what it holds.
        io::copy(&mut self.read_snapshot(base)?, &mut io::sink())
            .doing("read", self.folder.snapshot(base))?;
        let mut writer = self.writer()?;
        if !self.contents().snapshots.contains_key(&base) {
            return Err(Error::NoSnapshot(base));
        }
        writer.rebase(base)?;
        let mut listing = self.folder.list()?;
        let needless = listing.drain_before(base, &self.folder);
        let mut contents = self.contents.write();
        Arc::make_mut(&mut contents.segments)
            .retain(|it| Some(&it.footer.after.seq) >= listing.segments.first());
        Arc::make_mut(&mut contents.snapshots).retain(|at, _| *at >= base);
        drop((contents, writer));
        needless.iter().try_for_each(|path| folder::remove(path))
    }

    fn room(&self) -> u64 {
        let sealing = self.contents.read().seal_bytes;
        self.free_bytes().saturating_sub(sealing)
    }

    fn close(&self) -> Result<()> {
        // On a full disk the tail stays as a crash would leave it.
        let writer = self.writer.as_ref().filter(|_| self.room() >= CLOSE_MARGIN);
        writer.map_or(Ok(()), |writer| writer.lock().close())
    }
}

/// Writes only while that leaves the journal some room.
struct SpaceLimitedWriter<'a> {
    file: &'a File,
    disk: &'a Disk,
}

impl Write for SpaceLimitedWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.disk.room() < SNAPSHOT_MARGIN + bytes.len() as u64 {
            return Err(io::Error::new(io::ErrorKind::StorageFull, "the disk is nearly full"));
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
