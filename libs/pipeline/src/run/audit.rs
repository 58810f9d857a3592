//! Checks a target as it would be, before anyone can read it.

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;
use noctua_lake::Draft;
use noctua_sql::TableName;
use noctua_sql::ast::{Alias, Cte, Ident, Query};

use crate::{Error, Result, Workspace, tree};

const ROWS_SHOWN: usize = 5;
const CHARACTERS_SHOWN: usize = 80;

pub(super) async fn check(
    audit: &Query,
    target: &TableName,
    draft: &mut Draft,
    workspace: &mut Workspace,
) -> Result<()> {
    // Listing the whole target's files is a cost that an audit of `written` need not pay.
    let mut whole = None;
    if tree::tables(audit).iter().any(|table| tree::same(table, target)) {
        whole = Some(workspace.rows(draft.preview().await?));
    }
    let audit = audit_of(audit, target, whole.as_ref(), workspace.rows(draft.added().await?));
    let mut batches = workspace.run(&audit).await.map_err(in_audit)?;
    while let Some(batch) = batches.try_next().await? {
        if batch.num_rows() > 0 {
            let rows = (0..batch.num_rows().min(ROWS_SHOWN)).map(|row| show(&batch, row));
            return Err(Error::Audit { rows: rows.collect::<Result<_>>()? });
        }
    }
    Ok(())
}

/// The audit, reading `whole` as the target, and with `written` defined.
pub(crate) fn audit_of(
    audit: &Query,
    target: &TableName,
    whole: Option<&Query>,
    written: Query,
) -> Query {
    let mut audit =
        tree::substitute(audit, |table| whole.filter(|_| tree::same(table, target)).cloned());
    let alias = Alias { name: Ident::new("written"), columns: Vec::new() };
    audit.with.insert(0, Cte { alias, query: written });
    audit
}

pub(crate) fn in_audit(error: Error) -> Error {
    match error {
        Error::Sql(error) => Error::BadAudit(error),
        other => other,
    }
}

fn show(batch: &RecordBatch, row: usize) -> Result<String> {
    let options = FormatOptions::new().with_null("NULL");
    let cells = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
        let value = ArrayFormatter::try_new(column, &options)?.value(row).to_string();
        Ok(format!("{} = {value:.CHARACTERS_SHOWN$}", field.name()))
    });
    Ok(cells.collect::<Result<Vec<_>>>()?.join(", "))
}
