//! Errors as PostgreSQL's clients know them: a SQLSTATE, a message, a hint and a position.

use std::io;

use noctua_api::ErrorKind;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// The SQLSTATEs that are raised here, by PostgreSQL's names for them.
pub(crate) mod state {
    pub(crate) const WARNING: &str = "01000";
    pub(crate) const CONNECTION_FAILURE: &str = "08006";
    pub(crate) const PROTOCOL_VIOLATION: &str = "08P01";
    pub(crate) const NOT_SUPPORTED: &str = "0A000";
    pub(crate) const CARDINALITY_VIOLATION: &str = "21000";
    pub(crate) const OUT_OF_RANGE: &str = "22003";
    pub(crate) const INVALID_REGEX: &str = "2201B";
    pub(crate) const NOT_IN_REPERTOIRE: &str = "22021";
    pub(crate) const INVALID_PARAMETER_VALUE: &str = "22023";
    pub(crate) const INVALID_TEXT: &str = "22P02";
    pub(crate) const INVALID_BINARY: &str = "22P03";
    pub(crate) const ACTIVE_TRANSACTION: &str = "25001";
    pub(crate) const NO_ACTIVE_TRANSACTION: &str = "25P01";
    pub(crate) const IN_FAILED_TRANSACTION: &str = "25P02";
    pub(crate) const INVALID_STATEMENT_NAME: &str = "26000";
    pub(crate) const INVALID_AUTHORIZATION: &str = "28000";
    pub(crate) const INVALID_PASSWORD: &str = "28P01";
    pub(crate) const INVALID_CURSOR_NAME: &str = "34000";
    pub(crate) const INVALID_SAVEPOINT: &str = "3B001";
    pub(crate) const SYNTAX_ERROR: &str = "42601";
    pub(crate) const UNDEFINED_COLUMN: &str = "42703";
    pub(crate) const UNDEFINED_OBJECT: &str = "42704";
    pub(crate) const UNDEFINED_TABLE: &str = "42P01";
    pub(crate) const DUPLICATE_CURSOR: &str = "42P03";
    pub(crate) const DUPLICATE_STATEMENT: &str = "42P05";
    pub(crate) const TOO_MANY_CONNECTIONS: &str = "53300";
    pub(crate) const LIMIT_EXCEEDED: &str = "54000";
    pub(crate) const CANNOT_CHANGE: &str = "55P02";
    pub(crate) const QUERY_CANCELED: &str = "57014";
    pub(crate) const ADMIN_SHUTDOWN: &str = "57P01";
    pub(crate) const INTERNAL_ERROR: &str = "XX000";
}

/// Drivers know this text, and prepare the statement again.
const STALE_PLAN: &str = "cached plan must not change result type";

/// Why a statement or a connection failed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub(crate) state: &'static str,
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    /// In characters of the client's message, from 1.
    pub(crate) position: Option<usize>,
}

impl Failure {
    pub(crate) fn new(state: &'static str, message: impl Into<String>) -> Self {
        Self { state, message: message.into(), hint: None, position: None }
    }

    pub(crate) fn protocol(message: impl Into<String>) -> Self {
        Self::new(state::PROTOCOL_VIOLATION, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(state::NOT_SUPPORTED, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(state::LIMIT_EXCEEDED, message)
    }

    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(state::INTERNAL_ERROR, format!("internal error: {cause}"))
    }

    pub(crate) fn hung_up() -> Self {
        Self::new(state::CONNECTION_FAILURE, "the client has gone")
    }

    /// The answer no longer has the columns that the client was told of.
    pub(crate) fn stale_plan() -> Self {
        Self::unsupported(STALE_PLAN).hint("prepare the statement again")
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(crate) fn at(self, position: Option<usize>) -> Self {
        Self { position, ..self }
    }

    /// After it, the session goes on.
    pub(crate) fn error(self) -> ErrorResponse {
        ErrorResponse::new(self.fields("ERROR"))
    }

    /// After it, the connection closes.
    pub(crate) fn fatal(self) -> ErrorResponse {
        ErrorResponse::new(self.fields("FATAL"))
    }

    /// After it, the statement goes on.
    pub(crate) fn warning(self) -> NoticeResponse {
        NoticeResponse::new(self.fields("WARNING"))
    }

    fn fields(self, severity: &str) -> Vec<(u8, String)> {
        let routine = (self.message == STALE_PLAN).then(|| "RevalidateCachedQuery".to_owned());
        let fields = [
            (b'S', Some(severity.to_owned())),
            (b'V', Some(severity.to_owned())),
            (b'C', Some(self.state.to_owned())),
            (b'M', Some(self.message)),
            (b'H', self.hint),
            (b'P', self.position.map(|position| position.to_string())),
            (b'R', routine),
        ];
        // A zero byte would end the field, and let quoted data write the next.
        fields.into_iter().filter_map(|(tag, text)| Some((tag, text?.replace('\0', " ")))).collect()
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(state::CONNECTION_FAILURE, error.to_string())
    }
}

impl From<tonic::Status> for Failure {
    fn from(status: tonic::Status) -> Self {
        noctua_api::Error::from(status).into()
    }
}

impl From<noctua_api::Error> for Failure {
    fn from(error: noctua_api::Error) -> Self {
        let state = match error.kind {
            ErrorKind::Syntax => state::SYNTAX_ERROR,
            ErrorKind::Limit => state::LIMIT_EXCEEDED,
            ErrorKind::Unsupported => state::NOT_SUPPORTED,
            ErrorKind::UnknownName if error.message.starts_with("there is no table") => {
                state::UNDEFINED_TABLE
            }
            ErrorKind::UnknownName if error.message.starts_with("unknown function") => "42883",
            ErrorKind::UnknownName => state::UNDEFINED_COLUMN,
            ErrorKind::Ambiguous => "42702",
            ErrorKind::Invalid => "42000",
            ErrorKind::Execution => "22000",
            ErrorKind::DuplicateKey => "23505",
            ErrorKind::InvalidModel | ErrorKind::NoSource => "55000",
            ErrorKind::Conflict => "40001",
            ErrorKind::Memory => "53200",
            ErrorKind::Overloaded => "53000",
            ErrorKind::Deadline => state::QUERY_CANCELED,
            ErrorKind::Unavailable => "58000",
            ErrorKind::Unauthenticated => state::INVALID_PASSWORD,
            ErrorKind::Forbidden => "42501",
            _ => state::INTERNAL_ERROR,
        };
        Self { hint: error.help, ..Self::new(state, error.message) }
    }
}
