//! Rewrites MinervaSQL into an engine's SQL, one pure rule at a time.
//!
//! [`analyze`] says what a query needs, and [`bind`] turns it into physical SQL once its tables are
//! pinned. Both start from the user's text, so every error points into it. [`design`] and
//! [`build`] say what a precomputed dataset means, and give the SQL that fills it.

mod context;
mod datasets;
mod driver;
mod joins;
mod key_check;
mod lift;
mod magic;
mod names;
mod origin;
mod rules;
mod scan;
mod validate;

pub use datasets::{
    Design, DesignError, Events, Input, TimeColumn, build, changed_buckets, contents, design,
    events, sample,
};
pub use driver::{
    Analysis, Outcome, Physical, Request, Step, WantedTable, analyze, analyze_for, bind, bind_for,
    fingerprint,
};
pub use key_check::{KeyCheck, key_checks};
pub use validate::{Types, types, validate};

type Result<T> = std::result::Result<T, noctua_sql::Error>;
