//! The names that a SELECT can read.

use noctua_model::Source;
use noctua_sql::{
    Error, ErrorKind,
    ast::{Expr, ExprKind, Ident, Item},
};

use super::{Env, outputs};
use crate::{
    Result,
    context::Context,
    magic::Magic,
    names::{misqualified, path_name},
};

/// A column of an ordinary FROM clause.
pub(super) struct Visible {
    pub(super) table: Option<String>,
    pub(super) name: String,
    pub(super) value: Expr,
    /// Whether `USING` has merged it with another, which takes the bare name.
    pub(super) needs_table: bool,
}

impl Visible {
    fn is_in(&self, table: Option<&Ident>) -> bool {
        table.map_or(!self.needs_table, |table| self.table.as_ref() == Some(&table.text))
    }
}

pub(super) struct Scope<'a> {
    pub(super) columns: Vec<Visible>,
    /// The scope of the SELECT that this one is a subquery of.
    pub(super) outer: Option<&'a Scope<'a>>,
}

impl Scope<'_> {
    fn find(&self, table: Option<&Ident>, name: &Ident) -> Result<Option<&Visible>> {
        match name.find_in(self.columns.iter().filter(|c| c.is_in(table)), |c| &c.name)[..] {
            [] if table.is_some() && self.columns.iter().any(|c| c.is_in(table)) => Ok(None),
            [] => self.outer.map_or(Ok(None), |outer| outer.find(table, name)),
            [column] => Ok(Some(column)),
            [first, second, ..] => {
                let message =
                    format!("`{}` could be {} or {}", name.text, first.value, second.value);
                Err(Error::new(ErrorKind::Ambiguous, message).at(name.span).help("say which"))
            }
        }
    }

    fn require(&self, table: Option<&Ident>, name: &Ident) -> Result<&Visible> {
        self.find(table, name)?.ok_or_else(|| match table {
            Some(table) if !self.columns.iter().any(|c| c.is_in(Some(table))) => {
                self.no_table(table)
            }
            _ => {
                let known = self.columns.iter().filter(|c| c.is_in(table)).map(|c| c.name.as_str());
                Error::unknown("column", &name.text, known).at(name.span)
            }
        })
    }

    fn no_table(&self, table: &Ident) -> Error {
        let known = self.columns.iter().filter_map(|column| column.table.as_deref());
        Error::unknown("table", &table.text, known).at(table.span)
    }

    /// Gives up a column's bare name to `USING`, and returns its value.
    pub(super) fn merge(&mut self, name: &Ident) -> Result<Expr> {
        let value = self.require(None, name)?.value.clone();
        self.columns.iter_mut().filter(|c| c.value == value).for_each(|c| c.needs_table = true);
        Ok(value)
    }
}

pub(super) enum Inputs<'a, 'm> {
    Plain(&'a Scope<'a>),
    /// Names on a magic table are left for later rules, which know more about them.
    Magic {
        magic: Magic<'m>,
        alias: String,
        sources: Vec<&'m Source>,
    },
}

impl<'m> Inputs<'_, 'm> {
    /// Whether `name` is an input, and so is not read as an output's name.
    pub(super) fn has(&self, name: &Ident, cx: &Context<'m>) -> bool {
        match self {
            Self::Plain(scope) => !matches!(scope.find(None, name), Ok(None)),
            Self::Magic { magic, sources, .. } => {
                let has = |source: &&'m Source| {
                    matches!(cx.find(name, source, magic.lookup()), Ok(Some(_)))
                };
                match sources.as_slice() {
                    [] => cx.model.event_sources().any(|source| has(&source)),
                    sources => sources.iter().all(has),
                }
            }
        }
    }

    /// The columns that a star stands for.
    pub(super) fn star(
        &self,
        table: Option<&Ident>,
        cx: &Context<'m>,
    ) -> Result<Vec<(Expr, String)>> {
        match (self, table) {
            (Self::Plain(scope), _) => {
                let columns = scope.columns.iter().filter(|column| column.is_in(table));
                let columns: Vec<_> = columns.map(|c| (c.value.clone(), c.name.clone())).collect();
                match table {
                    _ if !columns.is_empty() => Ok(columns),
                    Some(table) => Err(scope.no_table(table)),
                    None => Err(Error::invalid("`*` needs a FROM clause")),
                }
            }
            (Self::Magic { alias, .. }, Some(table)) if table.text != *alias => {
                Err(Error::unknown("table", &table.text, [alias.as_str()]))
            }
            (Self::Magic { magic: Magic::All, .. }, _) => {
                Err(Error::new(ErrorKind::Ambiguous, "`*` on magic.all could be any source's rows")
                    .help("name dimensions and AGG(metric), or select from magic.<source>"))
            }
            (Self::Magic { magic: Magic::Source(source), .. }, _) => {
                let (columns, fields) = (cx.column_names(source)?.into_iter(), cx.fields(source));
                let names: indexmap::IndexSet<_> =
                    columns.chain(fields.iter().map(|f| f.name())).collect();
                Ok(names.into_iter().map(|name| (Expr::column(&name), name)).collect())
            }
        }
    }
}

impl<'m> Env<'_, 'm> {
    /// Normalises the names in `expr`. One that is no input may be that of one of `outputs`.
    pub(super) fn expr(
        self,
        expr: &mut Expr,
        inputs: &Inputs<'_, 'm>,
        outputs: &[Item],
    ) -> Result<()> {
        let span = expr.span;
        if let ExprKind::Column { table: None, name } = &expr.kind
            && !outputs.is_empty()
            && !inputs.has(name, self.cx)
            && let Some(index) = outputs::referred_to(expr, outputs)?
        {
            *expr = self.cx.copy(outputs::expr(&outputs[index]))?.placed_at(span);
            return Ok(());
        }
        match (&mut expr.kind, inputs) {
            (ExprKind::Column { table, name }, Inputs::Plain(scope)) => {
                *expr = self.cx.copy(&scope.require(table.as_ref(), name)?.value)?.placed_at(span);
                return Ok(());
            }
            (ExprKind::Column { table, name }, Inputs::Magic { alias, .. }) => {
                if let Some(table) = table.take().filter(|table| table.text != *alias) {
                    return Err(misqualified(&table, name).at(span));
                }
            }
            (ExprKind::Path(parts), Inputs::Magic { .. }) => {
                expr.kind = ExprKind::Column { table: None, name: path_name(parts) };
            }
            (
                ExprKind::Path(_)
                | ExprKind::TableColumn(_)
                | ExprKind::Metric(_)
                | ExprKind::Sourced(..)
                | ExprKind::Filter { .. }
                | ExprKind::Followed(_)
                | ExprKind::Time(..),
                Inputs::Plain(_),
            ) => {
                let message = format!("`{expr}` needs a magic table in this SELECT's own FROM");
                return Err(Error::invalid(message).at(span).help("select it from magic.all"));
            }
            _ => {}
        }
        if let Some(query) = expr.query_mut() {
            // A magic table has no rows of its own for a subquery to be run for.
            let outer = match inputs {
                Inputs::Plain(scope) => Some(*scope),
                Inputs::Magic { .. } => None,
            };
            Env { outer, ..self }.query(query)?;
        }
        // Inside an aggregate, a name is of the row being aggregated.
        let of_rows = expr.kind.aggregates() || matches!(expr.kind, ExprKind::Filter { .. });
        let outputs = if of_rows { &[] } else { outputs };
        expr.children_mut().into_iter().try_for_each(|child| self.expr(child, inputs, outputs))
    }
}
