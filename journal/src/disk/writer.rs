//! The writing side of a journal on disk.
//!
//! The records since the last full segment are in memory. They are durable through sled, or through
//! a short segment that the next seal replaces with a longer one. They are compressed as they come, so
//! that a seal has little left to do while writes wait.

use std::io::{self, BufWriter};
use std::sync::Arc;

use super::folder::{self, Folder};
use super::mark::{Mark, MarkFile};
use super::tail::Tail;
use super::{Shared, Tuning};
use crate::chain::{self, ChainPosition};
use crate::contract::{check_last, check_record};
use crate::error::IoContext;
use crate::volume::{Volume, VolumeWriter};
use crate::{Error, Journal, Log, Memory, Query, Record, Result, Seq, check_append};

/// What an empty sled database may take, and so the least that one is allowed.
const SLED_FLOOR: u64 = 1 << 20;

pub(super) struct Writer {
    pub folder: Folder,
    pub tuning: Tuning,
    pub contents: Shared,
    pub mark: MarkFile,
    /// The link after which the records in memory start, and their encoded size.
    pub start: ChainPosition,
    pub recent_bytes: u64,
    pub sled: Sled,
    /// The next segment, as far as it has been compressed.
    pub packed: Option<Packed>,
}

type Packed = VolumeWriter<Vec<u8>>;

pub(super) enum Sled {
    /// Every record is in a segment.
    Absent,
    Live(Tail),
    /// An earlier process left it. It is never opened, so the next write has to seal.
    Inherited,
    /// A write failed, and what reached the disk is unknown.
    Failed,
}

impl Writer {
    pub fn append(&mut self, records: &[Record]) -> Result<()> {
        let head = self.mark.mark.head;
        check_append(head.seq, records)?;
        let bytes: u64 = records.iter().map(|record| chain::encoded_len(record) as u64).sum();
        self.guarded(|writer| {
            let Tuning { segment_bytes } = writer.tuning;
            let is_full = writer.recent_bytes + bytes > segment_bytes
                || writer.contents.read().tail_bytes > segment_bytes.max(SLED_FLOOR);
            match writer.sled {
                _ if records.is_empty() => Ok(()),
                Sled::Absent | Sled::Live(_) if !is_full => writer.commit(records, bytes),
                _ => writer.seal(records.iter().cloned()),
            }
        })
    }

    /// More than a segment holds goes straight into one, a record at a time.
    pub fn append_from(&mut self, records: &mut dyn Iterator<Item = Record>) -> Result<()> {
        let mut first = Vec::new();
        let mut bytes = 0;
        while bytes <= self.tuning.segment_bytes {
            let Some(record) = records.next() else { return self.append(&first) };
            bytes += chain::encoded_len(&record) as u64;
            first.push(record);
        }
        self.guarded(|writer| writer.seal(first.into_iter().chain(records)))
    }

    pub fn close(&mut self) -> Result<()> {
        self.guarded(|writer| if matches!(writer.sled, Sled::Absent) { Ok(()) } else { writer.seal([]) })
    }

    /// Moves the base, and leaves the files before it for the caller to remove.
    pub fn rebase(&mut self, base: Seq) -> Result<()> {
        self.guarded(|writer| {
            let mut mark = Mark { base, ..writer.mark.mark };
            if base > mark.head.seq {
                // The journal is empty, and its chain starts here.
                writer.start = ChainPosition::origin(base);
                mark.head = ChainPosition::origin(base);
            }
            writer.mark.set(mark)?;
            writer.contents.write().base = base;
            if base < writer.start.seq { Ok(()) } else { writer.reseal_from(base) }
        })
    }

    /// Gives back the space of the records in memory up to `base`.
    fn reseal_from(&mut self, base: Seq) -> Result<()> {
        let mut records = self.recent_after(Seq::ZERO)?;
        let kept = records.split_off(records.partition_point(|record| record.seq <= base));
        self.start = self.start.through(&records);
        self.packed = None;
        let recent = Memory::after(self.start.seq);
        recent.append(&kept)?;
        self.contents.write().recent = Arc::new(recent);
        self.seal([])
    }

    fn recent_after(&self, seq: Seq) -> Result<Vec<Record>> {
        let recent = self.contents.read().recent.clone();
        recent.read(Query::oldest_first(seq.next()..=Seq::MAX)).collect()
    }

    /// Takes the next segment, with every record that is in memory.
    fn pack(&mut self) -> Result<Packed> {
        let begun = self.packed.take().map_or_else(|| VolumeWriter::new(Vec::new(), self.start), Ok);
        let mut packed = begun.doing("write", &self.folder.0)?;
        for record in self.recent_after(packed.last())? {
            packed.push(&record).doing("write", &self.folder.0)?;
        }
        Ok(packed)
    }

    fn guarded(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if matches!(self.sled, Sled::Failed) {
            return Err(Error::Refused("an earlier write failed, so the journal must be opened anew".into()));
        }
        // sled writes and syncs when it is dropped, and panics if that fails.
        write(self).inspect_err(|_| std::mem::forget(std::mem::replace(&mut self.sled, Sled::Failed)))
    }

    fn commit(&mut self, records: &[Record], bytes: u64) -> Result<()> {
        let mark = self.mark.mark;
        if matches!(self.sled, Sled::Absent) {
            self.sled = Sled::Live(Tail::create(&self.folder)?);
            self.mark.set(Mark { tail_after: Some(mark.head.seq), ..mark })?;
        }
        let Sled::Live(tail) = &mut self.sled else { unreachable!("it was just created") };
        let mut encoded = Vec::with_capacity(bytes as usize);
        let end = mark.head.through(records);
        records.iter().for_each(|record| chain::encode(record, &mut encoded));
        let frame_bytes = tail.commit(records[0].seq, &encoded, end)?;
        let tail_bytes = tail.make_room()?;
        self.mark.raise(end)?;
        self.recent_bytes += bytes;

        // Kept in this form, the records take no more memory than was counted.
        let records = chain::decode(encoded.into()).expect("they were just encoded");
        let mut contents = self.contents.write();
        contents.tail_bytes = tail_bytes;
        contents.seal_bytes += frame_bytes;
        contents.recent.append(&records)?;
        drop(contents);
        self.packed = Some(self.pack()?);
        Ok(())
    }

    /// Writes the records in memory and `more` as one segment, which makes sled needless.
    fn seal(&mut self, more: impl IntoIterator<Item = Record>) -> Result<()> {
        let packed = self.pack()?;
        let mark = self.mark.mark;
        let segment = Arc::new(finish_segment(&self.folder, self.start, packed, mark.head, more)?);
        let end = segment.footer.end;
        self.mark.set(Mark { head: end, tail_after: None, ..mark })?;

        let is_short = self.tuning.is_short(&segment);
        let mut added = Vec::new();
        if is_short && end != mark.head {
            segment.audit(|block| added.extend(block.into_iter().filter(|it| it.seq > mark.head.seq)))?;
        }
        let mut contents = self.contents.write();
        contents.tail_bytes = 0;
        contents.seal_bytes = 0;
        contents.short_bytes = 0;
        if is_short {
            self.recent_bytes = segment.footer.record_bytes;
            contents.short_bytes = segment.bytes;
            contents.recent.append(&added)?;
        } else {
            self.start = end;
            self.recent_bytes = 0;
            contents.recent = Arc::new(Memory::after(end.seq));
            Arc::make_mut(&mut contents.segments).push(segment);
        }
        drop(contents);
        self.sled = Sled::Absent;
        folder::remove(&self.folder.tail())
    }
}

pub(super) fn write_segment(folder: &Folder, after: ChainPosition, records: &[Record]) -> Result<Volume> {
    let begun = VolumeWriter::new(Vec::new(), after).doing("write", &folder.0)?;
    finish_segment(folder, after, begun, after, records.iter().cloned())
}

/// `begun` has the records from `after` up to `reached`.
fn finish_segment(
    folder: &Folder,
    after: ChainPosition,
    begun: Packed,
    mut reached: ChainPosition,
    rest: impl IntoIterator<Item = Record>,
) -> Result<Volume> {
    let path = folder.segment(after.seq);
    folder.publish(&path, |file| {
        let mut volume = begun.moved_to(BufWriter::with_capacity(1 << 18, file))?;
        let mut last = None;
        for record in rest {
            check_record(reached.seq, &record).map_err(io::Error::other)?;
            reached = reached.then(&record);
            volume.push(&record)?;
            last = Some(record);
        }
        last.as_ref().map_or(Ok(()), check_last).map_err(io::Error::other)?;
        volume.finish(reached).map(drop)
    })?;
    Volume::open(&path)
}
