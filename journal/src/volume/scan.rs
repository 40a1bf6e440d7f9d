//! Finding records in a volume.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Block, Caches, Directory, Posting, Reader, Volume};
use crate::{Query, Record, Records, Result, Seq, Tag};

impl Volume {
    pub fn read(self: &Arc<Self>, query: Query, caches: &Arc<Caches>) -> Records {
        match Scan::new(self, query, caches.clone()) {
            Ok(mut scan) => Box::new(iter::from_fn(move || scan.next().transpose())),
            Err(error) => Box::new(iter::once(Err(error))),
        }
    }

    pub fn seq_at(self: &Arc<Self>, time: Timestamp, caches: &Caches) -> Result<Option<Seq>> {
        let reader = self.reader();
        let directory = reader.cached_directory(caches)?;
        let begun = directory.blocks.partition_point(|block| block.microseconds <= time.as_microsecond());
        let Some(block) = directory.blocks[..begun].last() else { return Ok(None) };
        let records = reader.cached_block(block, caches)?;
        Ok(records.iter().rfind(|record| record.time <= time).map(|record| record.seq))
    }
}

impl Reader {
    fn cached_directory(&self, caches: &Caches) -> Result<Arc<Directory>> {
        caches.directories.get(&self.volume.footer.directory, || self.directory())
    }

    fn cached_block(&self, block: &Block, caches: &Caches) -> Result<Arc<Vec<Record>>> {
        caches.blocks.get(&block.piece, || self.block(block))
    }

    /// Those of `blocks` that may hold `tag`.
    fn blocks_with(&self, tag: Tag, blocks: Range<usize>, caches: &Caches) -> Result<Vec<usize>> {
        let directory = self.cached_directory(caches)?;
        let wanted = Posting::new(tag, blocks.start)..Posting::new(tag, blocks.end);
        let pages = &directory.index[directory.index.partition_point(|page| page.last < wanted.start)..];
        let mut found = Vec::new();
        for page in pages.iter().take_while(|page| page.first < wanted.end) {
            let postings = caches.pages.get(&page.piece, || self.postings(page))?;
            found.extend(postings.iter().copied().filter(|it| wanted.contains(it)).map(Posting::block));
        }
        Ok(found)
    }
}

struct Scan {
    query: Query,
    reader: Reader,
    caches: Arc<Caches>,
    directory: Arc<Directory>,
    blocks: std::vec::IntoIter<usize>,
    records: Arc<Vec<Record>>,
    unread: Range<usize>,
}

impl Scan {
    fn new(volume: &Arc<Volume>, query: Query, caches: Arc<Caches>) -> Result<Self> {
        let reader = volume.reader();
        let directory = reader.cached_directory(&caches)?;
        let within = directory.blocks.partition_point(|block| block.last < *query.range.start())
            ..directory.blocks.partition_point(|block| block.first <= *query.range.end());
        let blocks = match query.tag {
            Some(tag) => reader.blocks_with(tag, within, &caches)?,
            None => within.collect(),
        };
        let blocks = blocks.into_iter();
        let records = Arc::default();
        Ok(Self { query, reader, caches, directory, blocks, records, unread: 0..0 })
    }

    fn next(&mut self) -> Result<Option<Record>> {
        loop {
            while let Some(index) = self.query.order.next(&mut self.unread) {
                if self.query.matches(&self.records[index]) {
                    return Ok(Some(self.records[index].clone()));
                }
            }
            let Some(block) = self.query.order.next(&mut self.blocks) else { return Ok(None) };
            self.records = self.reader.cached_block(&self.directory.blocks[block], &self.caches)?;
            self.unread = self.records.partition_point(|record| record.seq < *self.query.range.start())
                ..self.records.partition_point(|record| record.seq <= *self.query.range.end());
        }
    }
}
