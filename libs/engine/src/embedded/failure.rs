//! Sorts DataFusion's errors by who can put them right.

use std::error::Error as StdError;
use std::iter::successors;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use crate::Error;
use crate::scan::Unreadable;

pub(super) fn of(error: DataFusionError) -> Error {
    let mut causes = successors(Some(&error as &dyn StdError), |&cause| cause.source());
    if let Some(unreadable) = causes.find_map(|cause| cause.downcast_ref::<Unreadable>()) {
        return Error::Storage(unreadable.to_string());
    }
    match error.find_root() {
        DataFusionError::ResourcesExhausted(detail) => {
            tracing::debug!(detail, "a query ran out of room");
            Error::Exhausted(if detail.contains("disk space") {
                "the query ran out of spill space; narrow the query".into()
            } else {
                "the query ran out of memory; narrow the query, run fewer at once, or raise the \
                 engine's memory limit"
                    .into()
            })
        }
        DataFusionError::IoError(cause) => Error::Storage(cause.to_string()),
        DataFusionError::ParquetError(cause) => Error::Storage(cause.to_string()),
        DataFusionError::ArrowError(cause, _) => match cause.as_ref() {
            ArrowError::IoError(..) | ArrowError::ParquetError(_) => {
                Error::Storage(cause.to_string())
            }
            _ => Error::Query(cause.to_string()),
        },
        DataFusionError::Internal(message) => Error::Internal(message.clone()),
        DataFusionError::ExecutionJoin(cause) => Error::Internal(cause.to_string()),
        DataFusionError::SQL(cause, _) => Error::Query(cause.to_string()),
        DataFusionError::NotImplemented(what) => Error::Query(format!("not supported: {what}")),
        root => Error::Query(root.message().into_owned()),
    }
}
