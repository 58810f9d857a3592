//! dbt's semantic manifests and metric requests, as Noctua's model and MinervaSQL.
//!
//! [`import`] writes a manifest as ordinary model files, which any MinervaSQL can query.
//! [`MetricQuery`] spells a request of `mf query` as MinervaSQL on such a model. Neither reads a
//! table: what they write takes the path of any other model or query.

mod import;
mod joins;
mod names;
mod offset;
mod request;
mod template;
mod term;

pub use import::{Imported, Note, Provenance, import};
pub use request::MetricQuery;

type Result<T, E = noctua_sql::Error> = std::result::Result<T, E>;
