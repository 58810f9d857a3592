//! Rewrites MinervaSQL into an engine's SQL, one pure rule at a time.
//!
//! [`analyze`] says what a query needs, and [`bind`] turns it into physical SQL once its tables are
//! pinned. Both start from the user's text, so every error points into it.

mod context;
mod driver;
mod joins;
mod key_check;
mod magic;
mod names;
mod rules;
mod settings;
mod validate;

pub use driver::{Analysis, Need, Outcome, Physical, Request, Step, WantedTable, analyze, bind};
pub use key_check::{KeyCheck, key_checks};
pub use settings::{Settings, SourceSetting};
pub use validate::validate;

type Result<T> = std::result::Result<T, noctua_sql::Error>;
