//! Recomputes the rows of the keys that changed, from all of those keys' rows in the inputs.

use noctua_lake::{Change, Pin};
use noctua_sql::ast::{
    Aggregate, BinaryOp, Expr, ExprKind, GroupBy, Item, JoinKind, Query, Relation, Select,
};
use noctua_sql::{AggregateFunction, Column, TableName, Type};

use super::extent::Extent;
use super::{Increment, merge, unchanged};
use crate::declared::shape::Totals;
use crate::declared::{Pattern, Pipeline};
use crate::{Plan, Replace, Result, Workspace, tree};

/// What the table of keys is called in a join.
const KEYS: &str = "keys";

/// Names that no column of a user's is likely to have.
const FOUND: &str = "noctua found";
const SIGN: &str = "noctua sign";

/// Rows computed ahead of the plan, and what is known of their keys.
pub(super) struct Keyed {
    table: TableName,
    rows: u64,
    /// One for each column of the key.
    extents: Vec<Extent>,
    /// The files of the target that may hold those keys.
    pub(super) files: Pin,
}

impl Increment<'_> {
    /// Counts, sums and extremes need not be computed from old rows again: the target holds them.
    pub(super) async fn add_up_or_recompute(&mut self) -> Result<Plan> {
        let Some(totals) = self.totals() else { return self.recompute_keys().await };
        let new = self.on_appended();
        let new = self.materialize(&new).await?;
        let rows = totals.add_up(self.with_old_rows(&new), &self.outputs.columns);
        Ok(Plan {
            summary: format!("added to the totals of {}", count(new.rows)),
            rows: vec![rows.into()],
            replaces: Replace::Files(Box::new(new.files)),
            ..Plan::default()
        })
    }

    fn totals(&self) -> Option<Totals> {
        let Pipeline { sql, .. } = self.pipeline;
        let only_inputs = tree::tables(sql).iter().all(|t| self.pipeline.input(t).is_some());
        // Of any other table the columns are not at hand, so it may have this one.
        let is_column = |name: &str| {
            let mut columns =
                self.inputs.iter().flat_map(|(_, change)| &change.pin().schema.columns);
            !only_inputs || columns.any(|c| c.name.to_lowercase() == name.to_lowercase())
        };
        let totals = Totals::of(sql, &|table| self.pipeline.input(table).is_some(), &is_column)?;
        totals.suits(&self.outputs.columns, &self.outputs.key).then_some(totals)
    }

    pub(super) async fn recompute_keys(&mut self) -> Result<Plan> {
        let keys = self.changed_keys();
        let keys = self.materialize(&keys).await?;
        let key = &self.outputs.key;
        if keys.rows == 0 {
            return Ok(unchanged());
        }

        let own: Vec<_> = key.iter().map(|column| Expr::column(&column.name)).collect();
        let rows = if self.pipeline.pattern == Pattern::Merge {
            let versions = keys.rows_with(key, tree::subquery(self.pipeline.sql.clone()), &own);
            merge::latest(self.outputs, versions)
        } else {
            let rows =
                self.on(|_, input, _| keys.rows_with(key, tree::table(&input.table), &input.key));
            // The join is what keeps a row from being written beside the old one of its key.
            keys.rows_with(key, tree::subquery(rows), &own)
        };
        let old = tree::table(&self.workspace.add(keys.files.clone()));
        let found = Expr::qualified(KEYS, FOUND).is_null();
        let kept =
            tree::rows_of(keys.join(key, old, JoinKind::Left, &self.stored(key)), Some(found));
        let replaces = Replace::Files(Box::new(keys.files));
        let summary = format!("recomputed {}", count(keys.rows));
        Ok(Plan { summary, rows: vec![rows.into(), kept.into()], replaces, ..Plan::default() })
    }

    /// Each key that a changed row has or had, or that is in the part to backfill, once.
    fn changed_keys(&mut self) -> Query {
        let (pipeline, outputs) = (self.pipeline, self.outputs);
        let names = || outputs.key.iter().map(|column| &column.name);
        let keys_of = |parts: Vec<Expr>, from, filter| {
            let items = parts.into_iter().zip(names()).map(|(part, name)| Item::named(part, name));
            Query::from(Select { filter, ..Select::of(items.collect(), from) })
        };
        let own = || names().map(|name| Expr::column(name)).collect();

        let mut parts = Vec::new();
        if pipeline.pattern == Pattern::Merge {
            let rows = self.on(|workspace, _, change| changed_rows(pipeline, change, workspace));
            parts.push(keys_of(own(), tree::subquery(rows), None));
        } else {
            for (input, change) in &self.inputs {
                let rows = changed_rows(pipeline, change, self.workspace);
                parts.push(keys_of(input.key.clone(), tree::subquery(rows), None));
            }
        }
        if let (Some(spans), Some(range)) = (&self.backfill, &outputs.range) {
            let within = |column: &Expr| Some(spans.condition(column, range.ty));
            let (new, old) = (tree::subquery(pipeline.sql.clone()), tree::table(&pipeline.target));
            parts.push(keys_of(own(), new, within(&Expr::column(&range.name))));
            let stored = self.stored(std::slice::from_ref(range));
            parts.push(keys_of(self.stored(&outputs.key), old, within(&stored[0])));
        }
        let all = parts.into_iter().reduce(tree::union_all).expect("the pattern has an input");
        Select { distinct: true, ..Select::of(tree::columns(names()), tree::subquery(all)) }.into()
    }

    /// Runs a query that has the key's columns, and finds where the target may hold its keys.
    pub(super) async fn materialize(&mut self, query: &Query) -> Result<Keyed> {
        let key = &self.outputs.key;
        let mut extents: Vec<_> = key.iter().map(|column| Extent::empty(column.ty)).collect();
        let pin = self.workspace.materialize(query, key, |batch| {
            for (extent, column) in extents.iter_mut().zip(key) {
                match batch.column_by_name(&column.name) {
                    Some(values) => extent.add(values),
                    None => *extent = Extent::Any,
                }
            }
        });
        let pin = pin.await?;
        let rows = self.workspace.lake().counts(&pin).await?.rows;

        let mut files = self.target.clone();
        for (extent, column) in extents.iter().zip(key) {
            if let Some(values) = extent.to_touched() {
                files =
                    self.workspace.lake().narrow(&files, self.stored_name(column), &values).await?;
            }
        }
        Ok(Keyed { table: self.workspace.add(pin), rows, extents, files })
    }

    /// New rows for the target, and all the old ones in the files that may hold their keys.
    pub(super) fn with_old_rows(&mut self, new: &Keyed) -> Query {
        let stored = self.stored(&self.outputs.columns).into_iter().zip(self.outputs.names());
        let items = stored.map(|(value, name)| Item::named(value, name)).collect();
        let old = Select::of(items, tree::table(&self.workspace.add(new.files.clone())));
        tree::union_all(old.into(), tree::rows_of(tree::table(&new.table), None))
    }

    /// A table keeps the letter case that a column had first.
    fn stored_name<'a>(&'a self, column: &'a Column) -> &'a str {
        let mut names = self.target.schema.columns.iter().map(|stored| &stored.name);
        names.find(|name| name.to_lowercase() == column.name.to_lowercase()).unwrap_or(&column.name)
    }

    fn stored(&self, columns: &[Column]) -> Vec<Expr> {
        columns.iter().map(|column| Expr::column(self.stored_name(column))).collect()
    }
}

impl Keyed {
    /// The rows of `from` whose `values` are one of these keys, which must be distinct.
    fn rows_with(&self, key: &[Column], from: Relation, values: &[Expr]) -> Query {
        let hints = self.extents.iter().zip(values).filter_map(|(e, value)| e.condition(value));
        let likely = tree::subquery(tree::rows_of(from, Expr::all(hints)));
        tree::rows_of(self.join(key, likely, JoinKind::Inner, values), None)
    }

    /// NULL is a key like any other.
    fn join(&self, key: &[Column], rows: Relation, kind: JoinKind, values: &[Expr]) -> Relation {
        // Renamed, so that `values` can mean only the columns of `rows`.
        let name = |at| format!("noctua key {at}");
        let items =
            key.iter().enumerate().map(|(at, c)| Item::named(Expr::column(&c.name), &name(at)));
        let items = items.chain([Item::named(Expr::number(1), FOUND)]).collect();
        let keys = Relation::subquery(Select::of(items, tree::table(&self.table)), KEYS);
        let equal = values.iter().enumerate().map(|(at, value)| {
            value.clone().binary(BinaryOp::NotDistinctFrom, Expr::qualified(KEYS, &name(at)))
        });
        rows.join(kind, keys, Expr::all(equal))
    }
}

/// The rows that a change added or removed. An overwrite rewrites whole files, so those that it
/// only carried over, or changed in no column that the pipeline reads, cancel out.
fn changed_rows(pipeline: &Pipeline, change: &Change, workspace: &mut Workspace) -> Query {
    if change.restatements().is_empty() {
        return workspace.rows(change.appended());
    }
    let read = pipeline.columns_read(change.pin());
    let columns = &change.pin().schema.columns;
    if read.is_empty() || columns.iter().any(|c| c.ty == Type::Other && read.contains(&c.name)) {
        return tree::union_all(workspace.rows(change.before()), workspace.rows(change.after()));
    }
    let mut signed = |pin, sign| {
        let items = tree::columns(&read).into_iter().chain([Item::named(sign, SIGN)]);
        Query::from(Select::of(items.collect(), tree::table(&workspace.add(pin))))
    };
    let before = signed(change.before(), Expr::number(1).wrap(ExprKind::Negate));
    let both = tree::union_all(before, signed(change.after(), Expr::number(1)));
    let balance = Expr::from(Aggregate::of(AggregateFunction::Sum, vec![Expr::column(SIGN)]));
    Query::from(Select {
        group_by: GroupBy::first(read.len()),
        having: Some(balance.binary(BinaryOp::NotEq, Expr::number(0))),
        ..Select::of(tree::columns(&read), tree::subquery(both))
    })
}

fn count(keys: u64) -> String {
    format!("{keys} key{}", if keys == 1 { "" } else { "s" })
}
