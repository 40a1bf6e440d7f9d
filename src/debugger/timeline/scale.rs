//! A stretch of time, cut into equal parts.

use anyhow::{Result, ensure};
use jiff::Timestamp;

const MAX_PARTS: usize = 2000;

/// Both ends are part of it. Times are microseconds since the epoch.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub from: i64,
    pub until: i64,
    parts: usize,
}

impl Scale {
    pub fn new(from: i64, until: i64, parts: usize) -> Result<Self> {
        ensure!((1..=MAX_PARTS).contains(&parts), "a timeline has from 1 to {MAX_PARTS} bars");
        ensure!(from <= until, "the stretch of time ends before it begins");
        Ok(Self { from, until, parts })
    }

    /// One part, from the first of two times to the second.
    pub fn spanning((from, until): (i64, i64)) -> Self {
        Self { from, until, parts: 1 }
    }

    /// The part, from 0, that holds `time`, which lies within the stretch.
    pub fn part(self, time: i64) -> usize {
        (i128::from(time - self.from) * self.parts as i128 / i128::from(self.until - self.from + 1)) as usize
    }
}

pub(super) fn timestamp(microseconds: i64) -> Timestamp {
    let beyond = if microseconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_microsecond(microseconds).unwrap_or(beyond)
}
