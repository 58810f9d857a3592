//! What is left out for a caller under a policy, since it tells of rows or names that they cannot query.

use noctua_api::{Error, ErrorKind, Selection};

use crate::Gateway;
use crate::plan::Plan;
use crate::question::Question;

impl Plan {
    /// The selection as its caller is told of it. A pin lists every column of its table, and the
    /// reason for passing a dataset over may quote any.
    pub(crate) fn told(self) -> Selection {
        if !self.restriction.applies() {
            return self.selection;
        }
        Selection { pins: Vec::new(), rejections: Vec::new(), ..self.selection }
    }
}

/// Words an error for one caller.
#[derive(Clone, Copy, Default)]
pub(crate) struct Discretion {
    is_restricted: bool,
    is_translated: bool,
}

impl Gateway {
    pub(crate) fn discretion(&self, question: &Question) -> Discretion {
        let (model, _) = self.models.reading();
        Discretion {
            is_restricted: question.restriction(&model).applies(),
            is_translated: question.is_translated,
        }
    }
}

impl Discretion {
    /// An engine quotes the value that it fails on, and may meet it before it applies the policy.
    /// Query history has the whole error.
    pub(crate) fn tell(self, error: Error) -> Error {
        let summary = match error.kind {
            ErrorKind::Execution => "a value cannot be computed, as with a bad cast or an overflow",
            ErrorKind::DuplicateKey => "a dimension source that the query joins repeats a key",
            ErrorKind::NoSource => "what the setting `source` asks for cannot serve the query",
            ErrorKind::InvalidModel => "the model is not valid",
            ErrorKind::Unavailable => "a service, the catalog or a file cannot be reached",
            ErrorKind::Internal => "internal error",
            _ => "",
        };
        if self.is_restricted && !summary.is_empty() {
            let help = "a policy applies to you, so the details are only in query history";
            return Error::new(error.kind, summary).with_help(help);
        }
        Error { span: error.span.filter(|_| !self.is_translated), ..error }
    }
}
