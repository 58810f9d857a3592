//! Automatic datasets. These tests use the embedded stores, or the PostgreSQL and OpenSearch servers
//! that `NOCTUA_TEST_POSTGRES` and `NOCTUA_TEST_ELASTICSEARCH` name.
//! `integration-tests/check` runs them both ways.

mod asked;
mod faults;
mod shop;
mod unasked;
