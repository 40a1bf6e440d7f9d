//! Unpacking and decoding on one core, while another takes in the result.

use std::sync::mpsc;
use std::thread;

use itertools::Itertools;

const ITEMS_PER_BATCH: usize = 256;
const BATCHES_AHEAD: usize = 4;

/// Gives `consume` the items in their order, and works them out on another thread meanwhile.
pub(super) fn read_ahead<T: Send, R>(
    mut items: impl Iterator<Item = T> + Send,
    consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
) -> R {
    thread::scope(|scope| {
        let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
        scope.spawn(move || {
            loop {
                let batch = items.by_ref().take(ITEMS_PER_BATCH).collect_vec();
                let is_last = batch.len() < ITEMS_PER_BATCH;
                if sender.send(batch).is_err() || is_last {
                    return;
                }
            }
        });
        consume(&mut batches.into_iter().flatten())
    })
}
