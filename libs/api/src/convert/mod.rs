//! Conversions between messages and pure types, one module for each library.
//!
//! Sending cannot fail, so it is `From`. Receiving is `TryFrom` where a message can be malformed.

#[cfg(feature = "lake")]
mod lake;
mod model;
mod parameters;
mod rewrite;
mod selection;
#[cfg(feature = "lake")]
mod sources;
mod sql;

pub use self::parameters::read_parameters;
pub use self::selection::read_settings;
use crate::{Error, ErrorKind, v1};

/// Converts every item.
pub fn all<A: Into<B>, B>(items: impl IntoIterator<Item = A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

/// Converts every item, or fails with the first that is malformed.
pub fn try_all<A, B>(items: impl IntoIterator<Item = A>) -> Result<Vec<B>, Error>
where
    A: TryInto<B, Error = Error>,
{
    items.into_iter().map(TryInto::try_into).collect()
}

/// A field that protobuf lets a sender leave out, though the API does not.
pub fn required<T>(field: Option<T>, name: &str) -> Result<T, Error> {
    field.ok_or_else(|| malformed(name))
}

/// Settings as a request carries them.
pub fn settings(pairs: &[(String, String)]) -> Vec<v1::Setting> {
    pairs.iter().cloned().map(|(name, value)| v1::Setting { name, value }).collect()
}

fn malformed(field: &str) -> Error {
    Error::new(ErrorKind::Invalid, format!("the message's `{field}` is missing or malformed"))
}

/// Places are in texts that a message can hold, so they always fit.
fn place(index: usize) -> u32 {
    u32::try_from(index).unwrap_or(u32::MAX)
}
