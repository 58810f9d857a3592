//! Refuses a query for which its pattern would not give the rows of a full recompute.

use noctua_model::Fault;
use noctua_sql::ast::{Body, Expr, ExprKind, Ident};
use noctua_sql::{Grain, TableName};

use super::values::reference;
use crate::declared::definition::{Pattern, Pipeline};
use crate::declared::shape::{Obstacle, Origins, check_partitioned, check_rowwise};
use crate::tree;

/// What is wrong, and what to do about it.
type Verdict = Result<(), (String, String)>;

pub(super) fn check(pipeline: &Pipeline) -> Result<(), Fault> {
    let verdict = check_grain(pipeline).and_then(|()| check_query(pipeline));
    verdict.map_err(|(message, help)| pipeline.place.fault(message, Some(help)))
}

fn check_query(pipeline: &Pipeline) -> Verdict {
    let Pipeline { pattern, sql, inputs, .. } = pipeline;
    let is_input = |table: &TableName| pipeline.input(table).is_some();
    let paging = match &sql.body {
        Body::Select(select) => &select.paging,
        Body::Set(set) => &set.paging,
    };
    let refuse = |cause, help: &str| Err((format!("the pattern {pattern} {cause}"), help.into()));
    match pattern {
        Pattern::Full => return Ok(()),
        _ if paging.limit.or(paging.offset).is_some() => refuse(
            "sees only some rows, so it cannot run LIMIT or OFFSET".to_owned(),
            "use the pattern full",
        ),
        _ if inputs.is_empty() => refuse("needs an input".to_owned(), "use the pattern full"),
        Pattern::Append | Pattern::Merge => check_rowwise(sql, &is_input).or_else(|obstacle| {
            refuse(
                format!("sees only new rows, so it cannot run {obstacle}"),
                "use the pattern keys or range, or list only the table of events under `inputs`",
            )
        }),
        Pattern::Keys | Pattern::Range => Ok(()),
    }?;

    let origins = Origins::of(sql, &is_input);
    match (pattern, &pipeline.range) {
        (Pattern::Keys, _) => check_key(pipeline, &origins),
        (Pattern::Append | Pattern::Range, Some(range)) => check_range(pipeline, &origins, range),
        _ => Ok(()),
    }
}

fn check_key(pipeline: &Pipeline, origins: &Origins) -> Verdict {
    pipeline.key.iter().enumerate().try_for_each(|(at, column)| {
        let given: Vec<_> = pipeline.inputs.iter().map(|input| input.key[at].clone()).collect();
        check_partitioned(origins, column, &given, None).map_err(|obstacle| match obstacle {
            Obstacle::Across(step) => across(pipeline, step, column),
            Obstacle::Holds(value) => {
                let table = match &pipeline.inputs[..] {
                    [only] => only.table.to_string(),
                    _ => "the input".to_owned(),
                };
                let help = format!("under `inputs`, give {table} a `key` with {value} for it");
                (misfit(column, &value, &given), help)
            }
        })
    })
}

fn check_range(pipeline: &Pipeline, origins: &Origins, column: &Ident) -> Verdict {
    // Rows that reach beyond their bucket are meant to be moved and combined across buckets.
    if pipeline.inputs.iter().any(|input| input.before > 0 || input.after > 0) {
        return Ok(());
    }
    let given = pipeline.inputs.iter().flat_map(|input| &input.range);
    let given: Vec<_> = given.map(reference).collect();
    let check = |grain| check_partitioned(origins, column, &given, Some(grain));
    check(pipeline.grain).map_err(|obstacle| {
        let (message, help) = match obstacle {
            Obstacle::Across(step) => across(pipeline, step, column),
            Obstacle::Holds(value) => {
                let help = "under `inputs`, name the `range` column that it comes from, and say \
                            with `before` and `after` how far from that a row can land";
                (misfit(column, &value, &given), help.to_owned())
            }
        };
        let coarser = Grain::ALL.iter().find(|&&grain| check(grain).is_ok());
        (message, coarser.map_or(help, |grain| format!("set `grain: {}`", grain.name())))
    })
}

fn across(pipeline: &Pipeline, step: &str, Ident { text: name, .. }: &Ident) -> (String, String) {
    let pattern = pipeline.pattern;
    (
        format!(
            "the pattern {pattern} sees only some values of `{name}`, so it cannot run {step} \
             across them"
        ),
        format!("group or partition it by `{name}` too, or use the pattern full"),
    )
}

fn misfit(column: &Ident, value: &Expr, given: &[Expr]) -> String {
    let mut given: Vec<_> = given.iter().map(Expr::to_string).collect();
    given.dedup();
    let given = given.join(" and ");
    format!("the target's `{}` holds {value}, but input rows are chosen by {given}", column.text)
}

/// A month's row could not be recomputed from one day's events, however far they reach.
fn check_grain(pipeline: &Pipeline) -> Verdict {
    let Some(range) = &pipeline.range else { return Ok(()) };
    let name = Some(range.text.to_lowercase());
    let mut misfit = None;
    tree::each_select(&mut pipeline.sql.clone(), |select| {
        let items = select.items.iter().filter(|item| item.alias().map(str::to_lowercase) == name);
        for node in items.filter_map(|item| item.expr()).flat_map(Expr::nodes) {
            if let ExprKind::DateTrunc(grain, _) = node.kind
                && !grain.nests_in(pipeline.grain)
            {
                misfit = Some(grain.name());
            }
        }
    });
    misfit.map_or(Ok(()), |grain| {
        let message =
            format!("`{}` holds {grain}s, but the grain is {}", range.text, pipeline.grain.name());
        Err((message, format!("set `grain: {grain}`")))
    })
}
