//! The values that a column has in some files, as far as metadata can tell.

mod touched;
mod value;

pub use self::touched::{Touched, ValueRange};
pub use self::value::Value;
