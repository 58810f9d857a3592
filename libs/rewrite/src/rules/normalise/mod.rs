//! Spells out what SQL lets one leave unsaid: stars, output names, references to outputs,
//! implicit grouping, `USING`, and the table that each ordinary column belongs to.
//!
//! ```text
//! SELECT @origin.name, AGG(flights) AS n FROM magic.all HAVING n > 9 ORDER BY n
//! ```
//! becomes
//! ```text
//! SELECT origin__name AS origin__name, AGG(flights) AS n FROM magic.all
//! GROUP BY origin__name HAVING AGG(flights) > 9 ORDER BY 2
//! ```
//!
//! From here on, ORDER BY refers to an output only by its position, and GROUP BY never does.

pub(super) mod clauses;
mod from;
mod inputs;
mod outputs;

use noctua_sql::{
    Error,
    ast::{Alias, Body, Expr, Ident, Item, Query, SetOperation},
};

use self::inputs::Scope;
use crate::{
    Result,
    context::{Context, Namer},
};

pub(super) fn normalise(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    Env { cx, ctes: &[], outer: None }.query(query).map(drop)
}

/// A column of a subquery or CTE.
#[derive(Clone)]
struct Output {
    /// What the user calls it, which another column may be called too.
    name: String,
    /// What the tree calls it.
    alias: String,
}

/// What a query can refer to outside itself.
#[derive(Clone, Copy)]
struct Env<'a, 'm> {
    cx: &'a Context<'m>,
    /// The innermost is last.
    ctes: &'a [(String, Vec<Output>)],
    outer: Option<&'a Scope<'a>>,
}

impl Env<'_, '_> {
    /// Normalises `query`, and returns the names of its columns.
    fn query(self, query: &mut Query) -> Result<Vec<String>> {
        if query.with.is_empty() {
            return self.body(&mut query.body);
        }
        let mut ctes = self.ctes.to_vec();
        for cte in &mut query.with {
            let outputs = Env { ctes: &ctes, ..self }.table(&mut cte.query, &mut cte.alias)?;
            let name = &cte.alias.name;
            if ctes.iter().any(|(earlier, _)| *earlier == name.text) {
                let error = Error::invalid(format!("two CTEs are called `{}`", name.text));
                return Err(error.at(name.span).help("rename one of them"));
            }
            ctes.push((name.text.clone(), outputs));
        }
        Env { ctes: &ctes, ..self }.body(&mut query.body)
    }

    fn body(self, body: &mut Body) -> Result<Vec<String>> {
        match body {
            Body::Select(select) => self.select(select),
            Body::Set(set) => self.set_operation(set),
        }
    }

    /// Normalises a query that is read as a table, moving the names of its columns into it.
    fn table(self, query: &mut Query, alias: &mut Alias) -> Result<Vec<Output>> {
        let mut names = self.query(query)?;
        if let Some(extra) = alias.columns.get(names.len()) {
            let message =
                format!("`{}` has only {} column(s) to name", alias.name.text, names.len());
            return Err(Error::invalid(message).at(extra.span));
        }
        for (name, given) in names.iter_mut().zip(alias.columns.drain(..)) {
            *name = given.text;
        }
        let aliases = Namer::distinct(&names);
        for (item, name) in query.first_select_mut().items.iter_mut().zip(&aliases) {
            if let Item::Expr { alias, .. } = item {
                *alias = Some(Ident::new(name));
            }
        }
        Ok(names.into_iter().zip(aliases).map(|(name, alias)| Output { name, alias }).collect())
    }

    fn set_operation(self, set: &mut SetOperation) -> Result<Vec<String>> {
        let (names, right) = (self.query(&mut set.left)?, self.query(&mut set.right)?);
        if names.len() != right.len() {
            let first = set.right.first_select_mut().exprs().next().map(|expr| expr.span);
            let message =
                format!("one side has {} column(s), and this has {}", names.len(), right.len());
            return Err(Error::invalid(message).at(first.unwrap_or_default()));
        }
        let items = &set.left.first_select_mut().items;
        for order in &mut set.paging.order_by {
            let index = outputs::referred_to(&order.expr, items)?.ok_or_else(|| {
                Error::invalid("a set operation is ordered by its own columns")
                    .at(order.expr.span)
                    .help(format!("give a position, or one of {}", names.join(", ")))
            })?;
            order.expr = Expr::number(index + 1);
        }
        Ok(names)
    }
}
