//! The one error that services return and clients receive.

use std::fmt;

use noctua_model::Fault;
use noctua_sql::{Span, TableName};

use crate::ErrorKind;

/// A failed call. It converts to and from [`tonic::Status`].
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    /// What went wrong, for programs. It decides the status code.
    pub kind: ErrorKind,
    /// What went wrong, for people.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// The place in the caller's SQL.
    pub span: Option<Span>,
    /// The facts behind the message.
    pub evidence: Option<Box<Evidence>>,
}

/// The facts behind an error's message.
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// Why there is no valid model.
    ModelFaults {
        /// The first faults: as many as fit in a status.
        faults: Vec<Fault>,
        /// How many there are in all.
        total: usize,
    },
    /// The key that repeats.
    DuplicateKey(DuplicateKey),
}

/// A dimension source whose key is not unique.
#[derive(Clone, Debug, PartialEq)]
pub struct DuplicateKey {
    /// Its name in the model.
    pub dimension_source: String,
    /// The tables that it reads.
    pub tables: Vec<TableName>,
    /// Whether it has versions, two of which are in force at once.
    pub versioned: bool,
    /// The key's columns.
    pub key: Vec<String>,
    /// Some keys that repeat: their values as text, and how many rows have them.
    pub examples: Vec<(Vec<String>, u64)>,
}

impl Error {
    /// An error with only a message.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), help: None, span: None, evidence: None }
    }

    /// A fault in Noctua rather than in what it was asked.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {cause}"))
    }

    /// The caller's deadline has passed.
    pub fn deadline() -> Self {
        Self::new(ErrorKind::Deadline, "the deadline passed before the answer was complete")
    }

    /// There is no model to answer from, because of these faults.
    pub fn invalid_model(faults: Vec<Fault>) -> Self {
        let total = faults.len();
        let message = format!("the model has {total} fault{}", if total == 1 { "" } else { "s" });
        Self {
            evidence: Some(Box::new(Evidence::ModelFaults { faults, total })),
            ..Self::new(ErrorKind::InvalidModel, message)
                .with_help("`noctua validate` lists every fault")
        }
    }

    /// Adds what to do about it.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<noctua_sql::Error> for Error {
    fn from(error: noctua_sql::Error) -> Self {
        use noctua_sql::ErrorKind as Sql;
        let kind = match error.kind {
            Sql::Syntax => ErrorKind::Syntax,
            Sql::Limit => ErrorKind::Limit,
            Sql::Unsupported => ErrorKind::Unsupported,
            Sql::UnknownName => ErrorKind::UnknownName,
            Sql::Ambiguous => ErrorKind::Ambiguous,
            Sql::Invalid => ErrorKind::Invalid,
            Sql::Forbidden => ErrorKind::Forbidden,
        };
        Self { help: error.help, span: error.span, ..Self::new(kind, error.message) }
    }
}

#[cfg(feature = "state")]
impl From<noctua_state::Error> for Error {
    fn from(error: noctua_state::Error) -> Self {
        Self::new(ErrorKind::Unavailable, error.to_string())
    }
}

impl From<DuplicateKey> for Error {
    fn from(duplicate: DuplicateKey) -> Self {
        let DuplicateKey { dimension_source, tables, versioned, key, examples } = &duplicate;
        let table = tables.iter().map(TableName::to_string).collect::<Vec<_>>().join(", ");
        let examples: Vec<_> = examples
            .iter()
            .map(|(values, rows)| format!("{} = {} is on {rows} rows", tuple(key), tuple(values)))
            .collect();
        let (fault, fix) = if *versioned {
            ("overlapping versions", "end each version no later than the next begins".to_owned())
        } else {
            let rekey = format!("give `{dimension_source}` a `key` that is unique");
            ("duplicate key", format!("remove the extra rows from {table}, or {rekey}"))
        };
        let examples = examples.join("; ");
        let message =
            format!("{fault} in dimension source `{dimension_source}` (table {table}): {examples}");
        let help = format!("a join would count events more than once: {fix}");
        Self {
            evidence: Some(Box::new(Evidence::DuplicateKey(duplicate))),
            ..Self::new(ErrorKind::DuplicateKey, message).with_help(help)
        }
    }
}

fn tuple(items: &[String]) -> String {
    match items {
        [only] => only.clone(),
        _ => format!("({})", items.join(", ")),
    }
}
