//! Reads the SQL of BI tools, to which the metrics of `magic.all` are columns.
//!
//! ```text
//! SELECT channel, SUM(guests) FROM (SELECT * FROM magic.all WHERE nights > 1) AS t GROUP BY 1
//! ```
//! becomes
//! ```text
//! SELECT channel, AGG(guests) FROM magic.all WHERE nights > 1 GROUP BY 1
//! ```
//!
//! A tool believes that it reads a table. Where that belief would give a number other than the
//! metric's, the query is refused.

mod measure;
mod metrics;
mod names;
mod probe;
mod shape;
mod table;
mod top;
mod values;
mod view;
mod walk;

use noctua_model::{Model, Restriction};
use noctua_sql::{Error, ast::Expr};

use crate::{table::Table, walk::Walk};

type Result<T> = std::result::Result<T, Error>;

/// The MinervaSQL that a tool's `sql` means, with the values of `$1`, `$2` and so on put in, or
/// nothing if it means the same as it stands. The thread needs [`noctua_sql::STACK_BYTES`] of stack.
pub fn translate(
    sql: &str,
    parameters: &[Expr],
    model: &Model,
    restriction: &Restriction,
) -> Result<Option<String>> {
    let numbered = (1..).map(|number: usize| number.to_string()).zip(parameters.iter().cloned());
    let written = noctua_sql::parse_with(sql, &numbered.collect())?;
    let mut statement = written.clone();
    names::drop_catalog(&mut statement.query)?;
    Walk::new(&Table::new(model, restriction)).query(&mut statement.query, false)?;
    Ok((statement != written).then(|| statement.to_string()))
}
