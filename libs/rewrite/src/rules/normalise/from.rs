//! The columns that a FROM clause offers.

use noctua_sql::{
    Error, ScalarFunction, Span, TableName,
    ast::{Alias, BinaryOp, Expr, Ident, Join, JoinCondition, JoinKind, Relation},
};

use super::{
    Env, Output,
    inputs::{Inputs, Scope, Visible},
};
use crate::{Result, context::Namer, magic::Magic};

impl<'a> Env<'a, '_> {
    pub(super) fn scope(self, from: Option<&mut Relation>) -> Result<Scope<'a>> {
        let columns = from.map(|from| self.relation(from, &mut Namer::default())).transpose()?;
        Ok(Scope { columns: columns.unwrap_or_default(), outer: self.outer })
    }

    fn relation(self, relation: &mut Relation, aliases: &mut Namer) -> Result<Vec<Visible>> {
        let (alias, outputs) = match relation {
            Relation::Join(join) => return self.join(join, aliases),
            Relation::Table { name, alias } => {
                let span = name.iter().map(|part| part.span).reduce(Span::to).unwrap_or_default();
                let outputs = self.named(name).map_err(|error| error.at(span))?;
                (alias.get_or_insert_with(|| name[name.len() - 1].clone()), outputs)
            }
            Relation::Subquery { query, alias } => {
                let alias = alias.get_or_insert_with(|| Alias {
                    name: Ident::new("subquery"),
                    columns: Vec::new(),
                });
                let outputs = self.table(query, alias)?;
                (&mut alias.name, outputs)
            }
        };
        let free = aliases.claim(&alias.text);
        if free != alias.text && alias.span != Span::default() {
            let error = Error::invalid(format!("two tables here are called `{}`", alias.text));
            return Err(error.at(alias.span).help("give one of them another name with AS"));
        }
        alias.text = free;
        let visible = |Output { name, alias: column }| Visible {
            table: Some(alias.text.clone()),
            name,
            value: Expr::qualified(&alias.text, &column),
            needs_table: false,
        };
        Ok(outputs.into_iter().map(visible).collect())
    }

    /// The columns of a CTE or a lake table. A lake table's name is left in two parts.
    fn named(self, name: &mut Vec<Ident>) -> Result<Vec<Output>> {
        if let Some(magic) = Magic::named(name, self.cx.model)? {
            let table = magic.name();
            return Err(Error::invalid(format!("magic.{table} cannot be joined directly"))
                .help(format!("join a subquery or CTE that selects from magic.{table}")));
        }
        let Some(table) = TableName::from_parts(name) else {
            let wanted = name[0].text.as_str();
            let cte = self.ctes.iter().find(|(cte, _)| cte == wanted);
            return cte.map(|(_, outputs)| outputs.clone()).ok_or_else(|| {
                Error::unknown("table", wanted, self.ctes.iter().map(|(cte, _)| cte.as_str()))
                    .or_help("a table is magic.all, magic.<source>, namespace.table or a CTE")
            });
        };
        name.splice(
            ..name.len() - 1,
            [Ident { span: name[0].span, ..Ident::new(&table.namespace) }],
        );
        let columns = self.cx.schema(&table)?.columns.iter();
        Ok(columns.map(|c| Output { name: c.name.clone(), alias: c.name.clone() }).collect())
    }

    fn join(self, join: &mut Join, aliases: &mut Namer) -> Result<Vec<Visible>> {
        let mut left = Scope { columns: self.relation(&mut join.left, aliases)?, outer: None };
        let mut right = Scope { columns: self.relation(&mut join.right, aliases)?, outer: None };
        let mut columns = Vec::new();
        if let JoinCondition::Using(names) = &join.condition {
            let mut equalities = Vec::new();
            for name in names {
                let (ours, theirs) = (left.merge(name)?, right.merge(name)?);
                let equal = self.cx.copy(&ours)?.binary(BinaryOp::Eq, self.cx.copy(&theirs)?);
                equalities.push(equal.placed_at(name.span));
                let value = match join.kind {
                    JoinKind::Inner | JoinKind::Left => ours,
                    JoinKind::Right => theirs,
                    JoinKind::Full => Expr::call(ScalarFunction::Coalesce, vec![ours, theirs]),
                };
                columns.push(Visible {
                    table: None,
                    name: name.text.clone(),
                    value,
                    needs_table: false,
                });
            }
            join.condition = Expr::all(equalities).map_or(JoinCondition::Cross, JoinCondition::On);
            columns.extend(left.columns.into_iter().chain(right.columns));
            return Ok(columns);
        }
        columns.extend(left.columns.into_iter().chain(right.columns));
        let scope = Scope { columns, outer: self.outer };
        if let JoinCondition::On(on) = &mut join.condition {
            super::clauses::check_row_wise(on, "ON")?;
            self.expr(on, &Inputs::Plain(&scope), &[])?;
        }
        Ok(scope.columns)
    }
}
