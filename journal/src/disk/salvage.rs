//! Finds all that is wrong with a folder, and makes a whole journal of what is sound. It changes nothing
//! in the folder that it examines.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::folder::{self, Folder, Listing};
use super::mark::Mark;
use super::survey::Survey;
use super::tail::TailCopy;
use super::writer::write_segment;
use crate::chain::ChainPosition;
use crate::error::IoContext;
use crate::volume::Volume;
use crate::{Error, Extent, Record, Result, Seq};

/// More records than a live tail can hold, and so than the mark can lag behind.
const SEQ_MARGIN: u64 = 1_000_000;

/// The damage found in a folder, and what can be saved of it.
pub struct Salvage {
    folder: Folder,
    damage: Vec<Error>,
    mark: Option<Mark>,
    base: Seq,
    /// Ascending. One continues another only if their links agree.
    parts: Vec<Fragment>,
    sound_snapshots: Vec<Seq>,
    /// The highest seq that any file speaks of.
    highest: Seq,
    /// The size of the files whose last seq is unknown, if they may end the journal.
    unknown_bytes: u64,
}

/// The whole transactions at the start of a segment, or of the tail.
struct Fragment {
    after: ChainPosition,
    end: ChainPosition,
    content: Content,
}

enum Content {
    Sound(Arc<Volume>),
    Damaged(Arc<Volume>),
    Tail(Vec<Record>),
}

/// Which side of the damage to keep, where both are of use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// History from its start up to the first damage.
    Oldest,
    /// History from a sound snapshot up to the latest point that can be reached.
    Newest,
}

/// What a repair keeps of a journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remainder {
    pub kept: Extent,
    /// What the journal held, as far as its files still tell.
    pub was: Extent,
    /// Set if records after `kept` are lost, or may be: a seq above any that was ever given out.
    pub resume_at: Option<Seq>,
}

impl Salvage {
    /// Reads every byte. Nobody may write to `folder` meanwhile.
    pub fn examine(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = Folder(folder.as_ref().into());
        let mut listing = folder.list()?;
        let (damage, parts, sound_snapshots, base, highest) = Default::default();
        let mut salvage =
            Self { folder, damage, mark: None, base, parts, sound_snapshots, highest, unknown_bytes: 0 };
        salvage.mark = salvage.noting(Mark::read(&salvage.folder))?.flatten();
        salvage.base = salvage.mark.map_or_else(|| listing.likely_base(), |mark| mark.base);
        salvage.highest = salvage.mark.map_or(salvage.base, |mark| mark.head.seq);
        listing.drain_before(salvage.base, &salvage.folder);

        let mut sealed = Some(ChainPosition::default());
        for after in listing.segments {
            sealed = salvage.examine_segment(after)?;
        }
        let awaits_tail = |end: &ChainPosition| match salvage.mark {
            Some(mark) => mark.tail_after == Some(end.seq),
            None => salvage.folder.tail().exists(),
        };
        if let Some(after) = sealed.filter(awaits_tail) {
            salvage.examine_tail(after)?;
        }
        for at in listing.snapshots {
            salvage.highest = salvage.highest.max(at);
            let audited = salvage.folder.open_snapshot(at).and_then(|volume| volume.audit(drop));
            let sound = salvage.noting(audited)?.map(|()| at);
            salvage.sound_snapshots.extend(sound);
        }
        // Only a survey sees what is absent: a file, or the end of one.
        salvage.noting(Survey::of(&salvage.folder))?;
        Ok(salvage)
    }

    /// At most one for each file; none for a whole journal.
    pub fn damage(&self) -> &[Error] {
        &self.damage
    }

    pub fn remainder(&self, keep: Keep) -> Remainder {
        let starts = Some(Seq::ZERO).filter(|_| self.base == Seq::ZERO).into_iter();
        let mut extents = starts
            .chain(self.sound_snapshots.iter().copied())
            .map(|base| Extent { base, head: self.run_from(base).last().map_or(base, |part| part.end.seq) });
        let kept = match keep {
            Keep::Oldest => extents.next(),
            // Of several that reach equally far, the last in this order starts first.
            Keep::Newest => extents.rev().max_by_key(|extent| extent.head),
        };
        let kept = kept.unwrap_or_default();
        let is_whole = self.mark.is_some() && kept.head == self.highest && self.unknown_bytes == 0;
        // Every record takes at least a byte.
        let resume_at = (!is_whole).then_some(Seq(self.highest.0 + self.unknown_bytes + SEQ_MARGIN));
        Remainder { kept, was: Extent { base: self.base, head: self.highest }, resume_at }
    }

    /// Makes the new folder `target`, on the same file system, a journal of the remainder. Sound files
    /// are linked, not copied.
    pub fn rebuild(&self, keep: Keep, target: impl AsRef<Path>) -> Result<()> {
        let target = Folder(target.as_ref().into());
        let Remainder { kept, resume_at, .. } = self.remainder(keep);
        target.create()?;
        let link = |from: &Path, to: &Path| fs::hard_link(from, to).doing("link", from);
        let mut head = ChainPosition::origin(kept.base);
        let parts = self.run_from(kept.base);
        if parts.is_empty() {
            write_segment(&target, head, &[])?;
        }
        for Fragment { after, end, content } in parts {
            match content {
                Content::Sound(volume) => link(&volume.path, &target.segment(after.seq))?,
                Content::Tail(records) => drop(write_segment(&target, *after, records)?),
                Content::Damaged(volume) => {
                    let mut records = Vec::new();
                    let _already_noted = volume.audit(|block| records.extend(block));
                    records.retain(|record| record.seq <= end.seq);
                    write_segment(&target, *after, &records)?;
                }
            }
            head = *end;
        }
        let mut snapshots = self.sound_snapshots.clone();
        snapshots.retain(|at| (kept.base..=kept.head).contains(at));
        // A snapshot may rely on records that follow it, up to the next snapshot.
        snapshots.pop_if(|last| resume_at.is_some() && *last > kept.base);
        snapshots.into_iter().try_for_each(|at| link(&self.folder.snapshot(at), &target.snapshot(at)))?;
        folder::sync(&target.0)?;
        Mark { base: kept.base, head, tail_after: None }.publish(&target)
    }

    /// The parts that lead on from the state at `start` without a hole.
    fn run_from(&self, start: Seq) -> &[Fragment] {
        let holds_start = |part: &Fragment| (part.after.seq..=part.end.seq).contains(&start);
        let Some(first) = self.parts.iter().rposition(holds_start) else { return &[] };
        self.parts[first..].chunk_by(|one, next| one.end == next.after).next().unwrap_or_default()
    }

    /// Returns the link at which the segment claims to end, if that can be read.
    fn examine_segment(&mut self, after: Seq) -> Result<Option<ChainPosition>> {
        let path = self.folder.segment(after);
        let opened = Volume::open(&path).map_err(|error| error.starting_at(after.next()));
        let Some(volume) = self.noting(opened)?.map(Arc::new) else {
            self.highest = self.highest.max(after.next());
            if self.mark.is_none() {
                self.unknown_bytes += path.metadata().doing("read", &path)?.len();
            }
            return Ok(None);
        };
        let (after, claimed) = (volume.footer.after, volume.footer.end);
        let mut link = after;
        let mut end = after;
        let audited = volume.audit(|block| {
            for record in &block {
                link = link.then(record);
                end = if record.ends_transaction { link } else { end };
            }
        });
        let content = match self.noting(audited)? {
            Some(()) => Content::Sound(volume),
            None => Content::Damaged(volume),
        };
        self.highest = self.highest.max(claimed.seq);
        self.parts.push(Fragment { after, end, content });
        Ok(Some(claimed))
    }

    fn examine_tail(&mut self, after: ChainPosition) -> Result<()> {
        let Some(copy) = self.noting(TailCopy::take(&self.folder))? else {
            self.unknown_bytes += 1;
            return Ok(());
        };
        let bytes = copy.bytes;
        let frames = copy.frames(after);
        if let Some(damage) = frames.damage {
            self.damage.push(damage);
            self.unknown_bytes += bytes;
        }
        self.highest = self.highest.max(frames.end.seq);
        self.parts.push(Fragment { after, end: frames.end, content: Content::Tail(frames.records) });
        Ok(())
    }

    /// Notes damage and goes on. Any other error, such as a newer format, is no ground for a repair.
    fn noting<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error @ Error::Damaged { .. }) => {
                if !self.damage.iter().any(|known| known.damaged_place() == error.damaged_place()) {
                    self.damage.push(error);
                }
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

impl Listing {
    /// Where history starts, going by the names of the files alone.
    fn likely_base(&self) -> Seq {
        let is_trimmed = self.segments.first().is_some_and(|after| *after > Seq::ZERO);
        self.snapshots.first().copied().filter(|_| is_trimmed).unwrap_or_default()
    }
}
