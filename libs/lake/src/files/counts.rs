//! How much some files hold.

use std::iter::Sum;
use std::ops::Add;

use super::StoredFile;
use crate::{Lake, Pin, Result};

/// The size of some files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// Their rows, counting any that delete files hide.
    pub rows: u64,
    /// How many there are.
    pub files: u64,
    /// Their size in storage.
    pub bytes: u64,
}

impl Counts {
    pub(crate) fn of<'a>(files: impl IntoIterator<Item = &'a StoredFile>) -> Self {
        let one = |file: &StoredFile| Self {
            rows: file.entry.record_count(),
            files: 1,
            bytes: file.entry.file_size_in_bytes(),
        };
        files.into_iter().map(one).sum()
    }

    pub(crate) fn less(self, part: Self) -> Self {
        self.combine(part, u64::saturating_sub)
    }

    fn combine(self, other: Self, by: fn(u64, u64) -> u64) -> Self {
        Self {
            rows: by(self.rows, other.rows),
            files: by(self.files, other.files),
            bytes: by(self.bytes, other.bytes),
        }
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

impl Lake {
    /// The size of the pin's data files.
    pub async fn counts(&self, pin: &Pin) -> Result<Counts> {
        Ok(Counts::of(&self.all_files(pin).await?))
    }
}
