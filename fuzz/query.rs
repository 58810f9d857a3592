//! Any text is rewritten or refused at a place within it, and all that is printed parses back.

#![no_main]

#[path = "../libs/rewrite/tests/it/hire.rs"]
mod hire;

use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_target};
use noctua_model::Model;
use noctua_rewrite::{Request, analyze, bind};
use noctua_sql::{Dialect, Error, ErrorKind, Schemas, parse};

static MODEL: LazyLock<Model> = LazyLock::new(|| hire::model(&hire::whole()));
static SCHEMAS: LazyLock<Schemas> = LazyLock::new(hire::schemas);

fuzz_target!(|bytes: &[u8]| -> Corpus {
    let Ok(sql) = str::from_utf8(bytes) else { return Corpus::Reject };
    if let Err(Error { span: Some(span), .. }) = rewrite(sql) {
        assert!(sql.get(span.start..span.end).is_some(), "{span:?} is no place in the query");
    }
    Corpus::Keep
});

fn rewrite(sql: &str) -> Result<(), Error> {
    let statement = parse(sql)?;
    assert_eq!(parse(&statement.to_string()).as_ref(), Ok(&statement), "{statement}");

    let request = Request { record_steps: true, ..Request::new(sql, &SCHEMAS, hire::NOW) };
    analyze(&MODEL, &request)?;
    let physical = bind(&MODEL, &request, Dialect::DataFusion)?;
    // The last step is the engine's SQL. The others may have outgrown the parser's limits.
    for step in physical.steps.iter().rev().skip(1) {
        if let Err(error) = parse(&step.sql) {
            assert_eq!(error.kind, ErrorKind::Limit, "{error} after {}: {}", step.rule, step.sql);
        }
    }
    Ok(())
}
