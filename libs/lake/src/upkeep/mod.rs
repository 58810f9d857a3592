//! Keeping a table in order without changing its rows: tags, compaction, expiry, and in the end its removal.

mod compact;
mod damage;
mod expire;
mod folder;
mod tags;

pub use self::expire::Expiry;
