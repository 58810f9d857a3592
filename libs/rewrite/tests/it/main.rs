//! The rewriter through its public interface. That its SQL gives the right rows is tested in
//! `integration-tests`, on the same model.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod analysis;
mod datasets;
mod errors;
mod hire;
mod rules;
mod scans;
mod steps;
mod validation;

use noctua_rewrite::{Physical, Request};
use noctua_sql::{Dialect, Error, Schemas};

use self::hire::{HIRE, NOW, model, schemas, whole};

fn request<'a>(sql: &'a str, schemas: &'a Schemas) -> Request<'a> {
    Request { record_steps: true, ..Request::new(sql, schemas, NOW) }
}

fn bind(yaml: &str, sql: &str) -> Result<Physical, Error> {
    noctua_rewrite::bind(&model(yaml), &request(sql, &schemas()), Dialect::DataFusion)
}
