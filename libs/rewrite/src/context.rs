//! What every rule is given.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
};

use noctua_model::{Model, Restriction};
use noctua_sql::{
    Error, ErrorKind, MAX_DEPTH, Schemas, TableName, TableSchema, Type,
    ast::{Expr, Query, Select},
};
use noctua_time::{Axis, Moment, Written, Zone};

use crate::{Result, origin::Known};

/// The most nodes that rules may copy into one query. Definitions that each use the one before
/// twice would otherwise double at every level.
const MAX_GROWTH: usize = 1_000_000;

pub(crate) struct Context<'m> {
    pub(crate) model: &'m Model,
    pub(crate) schemas: &'m Schemas,
    pub(crate) zone: Zone,
    /// The instant that `NOW()` is.
    pub(crate) now: Moment,
    /// The time that every source is cut at.
    pub(crate) watermark: Option<Written>,
    /// What the caller's policies keep from them.
    pub(crate) restriction: Option<&'m Restriction>,
    /// Whether the names being read are the caller's own, and so cannot mean what is hidden.
    pub(crate) is_guarded: Cell<bool>,
    /// Whether the clock or `RANDOM()` has been met.
    pub(crate) volatile: Cell<bool>,
    /// The last table whose schema was wanted and missing.
    pub(crate) missing: RefCell<Option<TableName>>,
    /// What has been worked out about each source.
    pub(crate) known: RefCell<HashMap<&'m str, Known>>,
    growth: Cell<usize>,
}

impl<'m> Context<'m> {
    pub(crate) fn new(model: &'m Model, schemas: &'m Schemas) -> Self {
        let (zone, now, watermark, volatile, missing, known, growth) = Default::default();
        let (restriction, is_guarded) = Default::default();
        Self {
            model,
            schemas,
            zone,
            now,
            watermark,
            restriction,
            is_guarded,
            volatile,
            missing,
            known,
            growth,
        }
    }

    /// What the names that are being read cannot mean.
    pub(crate) fn guard(&self) -> Option<&'m Restriction> {
        self.restriction.filter(|_| self.is_guarded.get())
    }

    pub(crate) fn in_zone(self, zone: Zone) -> Self {
        Self { zone, ..self }
    }

    /// Where times of one type lie.
    pub(crate) fn axis_of(&self, ty: Type) -> Axis {
        Axis { ty, zone: self.zone }
    }

    pub(crate) fn schema(&self, table: &TableName) -> Result<&'m TableSchema> {
        self.schemas.get(table).ok_or_else(|| {
            self.missing.replace(Some(table.clone()));
            Error::unknown("table", &table.to_string(), [])
                .help(format!("check the name, or create it with `noctua load {table} FILE`"))
        })
    }

    /// A copy of `expr` to put into the query, if the query may still grow by that much.
    pub(crate) fn copy(&self, expr: &Expr) -> Result<Expr> {
        self.charge(expr).map(|()| expr.clone())
    }

    /// Accepts a definition once those that it uses have been put into it.
    pub(crate) fn admit(&self, expr: Expr) -> Result<Expr> {
        self.charge(&expr).and_then(|()| check_height(&expr)).map(|()| expr)
    }

    /// Counts an expression that has been put into the query against the limit.
    pub(crate) fn charge(&self, expr: &Expr) -> Result<()> {
        let weigh = |node: &Expr| if node.kind.holds_query() { weight(node) } else { 1 };
        self.grow(expr.nodes().map(weigh).sum())
    }

    /// As [`Self::charge`], for one whose parts may each be printed many times.
    pub(crate) fn charge_printed(&self, expr: &Expr) -> Result<()> {
        self.grow(weight(expr))
    }

    /// Counts a SELECT that a rule has written against the limit.
    pub(crate) fn admit_select(&self, select: Select) -> Result<Query> {
        let query = Query::from(select);
        self.grow(weight(&query)).map(|()| query)
    }

    fn grow(&self, terms: usize) -> Result<()> {
        self.growth.set(self.growth.get() + terms);
        if self.growth.get() > MAX_GROWTH {
            return Err(too_large(format!("more than {MAX_GROWTH} terms")));
        }
        Ok(())
    }
}

/// The terms in something that holds queries, which its text tells near enough.
fn weight(sql: &impl ToString) -> usize {
    sql.to_string().split_ascii_whitespace().count()
}

pub(crate) fn check_height(expr: &Expr) -> Result<()> {
    if expr.height() > MAX_DEPTH {
        return Err(too_large(format!("more than {MAX_DEPTH} levels")).at(expr.span));
    }
    Ok(())
}

fn too_large(size: String) -> Error {
    Error::new(ErrorKind::Limit, format!("the query expands to {size}, which is the limit"))
        .help("ask for less at once, or simplify the definitions that it uses")
}

/// Hands out names that differ from each other.
#[derive(Default)]
pub(crate) struct Namer(HashSet<String>);

impl Namer {
    /// `wanted`, or that with a number after it if it has been given out.
    pub(crate) fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        let mut number = 1;
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        name
    }

    /// Makes `names` differ, changing only the repeats.
    pub(crate) fn distinct(names: &[String]) -> Vec<String> {
        let mut namer = Self(names.iter().cloned().collect());
        let mut seen = HashSet::new();
        names.iter().map(|n| if seen.insert(n) { n.clone() } else { namer.claim(n) }).collect()
    }
}
