//! An [`Error`] on the wire: a gRPC status with typed details.

use std::iter;

use prost::Message;
use tonic::{Code, Status};

use crate::v1::error_detail;
use crate::{Error, ErrorKind, Evidence, all, v1};

const DETAIL_URL: &str = "type.googleapis.com/noctua.v1.ErrorDetail";

// A status travels in headers, and many clients drop the call past 8 KiB of them. Escaping can
// triple the summary, and base64 adds a third to the details, which hold the summary too.
const SUMMARY_BYTES: usize = 500;
const DETAIL_BYTES: usize = 3_800;
const MESSAGE_BYTES: usize = 1_800;
const HELP_BYTES: usize = 1_200;
const EVIDENCE_TEXT_BYTES: usize = 300;

impl ErrorKind {
    fn code(self) -> Code {
        match self {
            Self::Syntax
            | Self::Limit
            | Self::Unsupported
            | Self::UnknownName
            | Self::Ambiguous
            | Self::Invalid
            | Self::Execution => Code::InvalidArgument,
            Self::InvalidModel | Self::DuplicateKey | Self::NoSource => Code::FailedPrecondition,
            Self::CaptureOpen
            | Self::StaleCapture
            | Self::Restated
            | Self::RolledBack
            | Self::HistoryExpired
            | Self::TableReplaced => Code::FailedPrecondition,
            Self::CursorExpired => Code::FailedPrecondition,
            Self::Conflict => Code::Aborted,
            Self::Memory | Self::Overloaded => Code::ResourceExhausted,
            Self::Unauthenticated => Code::Unauthenticated,
            Self::Forbidden => Code::PermissionDenied,
            Self::Deadline => Code::DeadlineExceeded,
            Self::Unavailable => Code::Unavailable,
            Self::Internal | Self::Unspecified => Code::Internal,
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = error.kind.code();
        let summary = shorten(&error.message, SUMMARY_BYTES);
        let mut detail = v1::ErrorDetail {
            kind: error.kind.into(),
            message: shorten(&error.message, MESSAGE_BYTES),
            help: error.help.map(|help| shorten(&help, HELP_BYTES)),
            span: error.span.map(Into::into),
            evidence: error.evidence.map(|evidence| brief(*evidence)),
        };
        while detail.encoded_len() > DETAIL_BYTES {
            let dropped_one = match &mut detail.evidence {
                Some(error_detail::Evidence::ModelFaults(model)) => model.faults.pop().is_some(),
                Some(error_detail::Evidence::DuplicateKey(key)) => key.examples.pop().is_some(),
                None => break,
            };
            if !dropped_one {
                detail.evidence = None;
            }
        }
        let details = tonic_types::Status {
            code: code.into(),
            message: summary.clone(),
            details: vec![prost_types::Any {
                type_url: DETAIL_URL.into(),
                value: detail.encode_to_vec(),
            }],
        };
        Self::with_details(code, summary, details.encode_to_vec().into())
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let Some(detail) = detail(&status) else { return from_transport(&status) };
        Self {
            kind: detail.kind(),
            message: detail.message,
            help: detail.help,
            span: detail.span.map(Into::into),
            evidence: detail.evidence.and_then(|evidence| evidence.try_into().ok()).map(Box::new),
        }
    }
}

impl TryFrom<error_detail::Evidence> for Evidence {
    type Error = Error;

    fn try_from(evidence: error_detail::Evidence) -> Result<Self, Error> {
        Ok(match evidence {
            error_detail::Evidence::ModelFaults(model) => {
                Self::ModelFaults { faults: all(model.faults), total: model.total as usize }
            }
            error_detail::Evidence::DuplicateKey(key) => Self::DuplicateKey(key.into()),
        })
    }
}

fn detail(status: &Status) -> Option<v1::ErrorDetail> {
    let details = tonic_types::Status::decode(status.details()).ok()?.details;
    let detail = details.into_iter().find(|any| any.type_url == DETAIL_URL)?;
    v1::ErrorDetail::decode(detail.value.as_slice()).ok()
}

/// A status without details comes from the connection or from tonic, not from a Noctua service.
fn from_transport(status: &Status) -> Error {
    let kind = match status.code() {
        Code::DeadlineExceeded => return Error::deadline(),
        Code::Cancelled if status.message() == tonic::TimeoutExpired(()).to_string() => {
            return Error::deadline();
        }
        Code::Unavailable | Code::Unknown | Code::Cancelled | Code::Unimplemented => {
            ErrorKind::Unavailable
        }
        Code::OutOfRange => ErrorKind::Limit,
        _ => ErrorKind::Internal,
    };
    let root_cause = iter::successors(std::error::Error::source(status), |e| e.source()).last();
    let message = match (status.message(), root_cause) {
        ("", _) => status.code().description().to_owned(),
        (message, Some(cause)) if !message.contains(&cause.to_string()) => {
            format!("{message}: {cause}")
        }
        (message, _) => message.to_owned(),
    };
    Error::new(kind, message)
}

/// The evidence with each text shortened, so that one long text does not crowd out the rest.
fn brief(evidence: Evidence) -> error_detail::Evidence {
    let shorten = |text: &mut String| *text = shorten(text, EVIDENCE_TEXT_BYTES);
    match evidence {
        Evidence::ModelFaults { mut faults, total } => {
            // No fault takes under 16 bytes, so more than this could never fit.
            faults.truncate(DETAIL_BYTES / 16);
            for fault in &mut faults {
                iter::once(&mut fault.message).chain(&mut fault.help).for_each(shorten);
            }
            let total = u32::try_from(total).unwrap_or(u32::MAX);
            error_detail::Evidence::ModelFaults(v1::ModelFaults { faults: all(faults), total })
        }
        Evidence::DuplicateKey(mut duplicate) => {
            duplicate.examples.iter_mut().flat_map(|(values, _)| values).for_each(shorten);
            error_detail::Evidence::DuplicateKey(duplicate.into())
        }
    }
}

/// Cuts the middle out of a long text: the cause is often at its end, after something quoted.
fn shorten(text: &str, bytes: usize) -> String {
    const GAP: &str = " ... ";
    if text.len() <= bytes {
        return text.to_owned();
    }
    let half = (bytes - GAP.len()) / 2;
    let (head, tail) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    [&text[..head], GAP, &text[tail..]].concat()
}

#[cfg(test)]
mod tests {
    use noctua_model::Fault;
    use noctua_sql::Span;

    use super::*;
    use crate::DuplicateKey;

    /// The error as a client sees it, and the size of its headers as HTTP/2 counts it.
    fn send(error: Error) -> (Error, usize) {
        let response = Status::from(error).into_http::<()>();
        let headers = response.headers();
        let size = headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 32).sum();
        (Status::from_header_map(headers).unwrap().into(), size)
    }

    fn fault(line: usize, message: &str) -> Fault {
        Fault { file: "model/a.yaml".into(), line, column: 3, message: message.into(), help: None }
    }

    fn duplicate(value: &str) -> DuplicateKey {
        DuplicateKey {
            dimension_source: "planes".into(),
            tables: vec!["air.planes".parse().unwrap()],
            versioned: false,
            key: vec!["maker".into(), "serial".into()],
            examples: vec![(vec![value.into(), "7".into()], 3); 5],
        }
    }

    #[test]
    fn an_error_arrives_as_it_was_sent() {
        let located = Error {
            span: Some(Span { start: 7, end: 12 }),
            ..Error::new(ErrorKind::UnknownName, "no metric `flíghts`\n").with_help("try `flights`")
        };
        for error in [located, Error::invalid_model(vec![fault(4, "bad")]), duplicate("x").into()] {
            assert_eq!(send(error.clone()).0, error);
        }
    }

    #[test]
    fn no_error_outgrows_the_headers() {
        let long = format!("start {} end", "é".repeat(10_000));
        let faults = Error::invalid_model((1..=500).map(|line| fault(line, &long)).collect());
        let wordy = Error { message: long.clone(), ..faults.clone() }.with_help(&long);
        for error in [wordy.clone(), faults.clone(), duplicate(&long).into()] {
            let (received, size) = send(error.clone());
            assert!(size < 7_800, "{size} bytes for {:?}", error.kind);
            assert_eq!(received.kind, error.kind);
        }

        let message = send(wordy).0.message;
        assert!(message.starts_with("start é") && message.ends_with("é end"), "{message}");
        match *send(faults).0.evidence.unwrap() {
            Evidence::ModelFaults { faults, total } => {
                assert_eq!((faults[0].line, faults[9].line, total), (1, 10, 500));
            }
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn tonics_own_timeout_is_a_deadline() {
        let status = Status::from_error(Box::new(tonic::TimeoutExpired(())));
        assert_eq!(Error::from(status).kind, ErrorKind::Deadline);
    }
}
