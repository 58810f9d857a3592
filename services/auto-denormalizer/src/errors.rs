//! The failures of a pipeline's run, as the API tells them.

use noctua_api::{Error, ErrorKind};

pub(crate) fn of_run(error: noctua_pipeline::Error) -> Error {
    match error {
        noctua_pipeline::Error::Sql(error) => of_design(error),
        noctua_pipeline::Error::Lake(error) => error.into(),
        noctua_pipeline::Error::Engine(error) => of_engine(error),
        noctua_pipeline::Error::Recipe(error) => {
            error.downcast().map_or_else(Error::internal, |error| *error)
        }
        other => Error::internal(other),
    }
}

/// The caller sent no SQL for a place to be in.
pub(crate) fn of_design(error: noctua_sql::Error) -> Error {
    Error { span: None, ..error.into() }
}

pub(crate) fn of_engine(error: noctua_engine::Error) -> Error {
    let (kind, help) = match error {
        noctua_engine::Error::Query(_) => (ErrorKind::Execution, None),
        noctua_engine::Error::Exhausted(_) => {
            (ErrorKind::Memory, Some("lower `refresh.batch_rows`, or raise `engine.memory_limit`"))
        }
        noctua_engine::Error::Storage(_) => {
            (ErrorKind::Unavailable, Some("if it is the dataset's own file, refresh with --full"))
        }
        noctua_engine::Error::Internal(_) => (ErrorKind::Internal, None),
    };
    Error { help: help.map(str::to_owned), ..Error::new(kind, error.to_string()) }
}

/// Carries an error through a run, for [`of_run`] to find again.
pub(crate) fn in_run(error: impl Into<Error>) -> noctua_pipeline::Error {
    noctua_pipeline::Error::Recipe(Box::new(error.into()))
}
