//! The unpacked pieces that were used last.

use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use super::{Directory, Piece, Posting};
use crate::{Record, Result};

/// Larger pieces are not kept, which with the capacity bounds the memory.
const MAX_CACHED_BYTES: u64 = 384 << 10;

#[derive(Default)]
pub(crate) struct Caches {
    pub(super) directories: Cache<Directory, 2048>,
    pub(super) pages: Cache<Vec<Posting>, 8192>,
    pub(super) blocks: Cache<Vec<Record>, 32>,
}

/// Pieces by their checksums.
pub(super) struct Cache<T, const CAPACITY: usize>(Mutex<LruCache<u64, Arc<T>>>);

impl<T, const CAPACITY: usize> Default for Cache<T, CAPACITY> {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(const { NonZeroUsize::new(CAPACITY).unwrap() })))
    }
}

impl<T, const CAPACITY: usize> Cache<T, CAPACITY> {
    pub(super) fn get(&self, piece: &Piece, load: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some(value) = self.0.lock().get(&piece.checksum) {
            return Ok(value.clone());
        }
        let value = Arc::new(load()?);
        if piece.unpacked <= MAX_CACHED_BYTES {
            // Freed after the lock is released.
            let _evicted = self.0.lock().push(piece.checksum, value.clone());
        }
        Ok(value)
    }
}
