//! What binding makes and looks names up in, and the rows that stand for those names at run time.

use std::cell::{Cell, RefCell};
use std::iter;
use std::rc::Rc;

use sqlparser::ast::{Ident, ObjectName, TableAlias};

use super::datum::Datum;
use super::summaries::Summary;
use super::world::World;
use crate::failure::{Failure, Result, state};
use crate::values::Type;

/// The deepest that binding goes, and so running too.
const MAX_DEPTH: usize = 200;

pub(super) type Row = Vec<Datum>;
pub(super) type Rows = Rc<Vec<Row>>;
type Run<T> = Rc<dyn Fn(&Env) -> Result<T>>;

/// A bound expression.
#[derive(Clone)]
pub(super) struct Scalar {
    pub(super) ty: Type,
    run: Run<Datum>,
}

impl Scalar {
    pub(super) fn new(ty: Type, run: impl Fn(&Env) -> Result<Datum> + 'static) -> Self {
        Self { ty, run: Rc::new(run) }
    }

    pub(super) fn constant(ty: Type, datum: Datum) -> Self {
        Self::new(ty, move |_| Ok(datum.clone()))
    }

    /// Fails if a row ever needs it.
    pub(super) fn failing(failure: Failure) -> Self {
        Self::new(Type::Unknown, move |_| Err(failure.clone()))
    }

    /// A value of the row that is `depth` queries out.
    pub(super) fn column(ty: Type, depth: usize, index: usize) -> Self {
        Self::new(ty, move |env| {
            let owner = iter::successors(Some(env), |env| env.outer).nth(depth);
            Ok(owner.and_then(|env| env.row.get(index)).cloned().unwrap_or(Datum::Null))
        })
    }

    pub(super) fn map(self, ty: Type, change: impl Fn(Datum) -> Result<Datum> + 'static) -> Self {
        Self::new(ty, move |env| change(self.eval(env)?))
    }

    pub(super) fn eval(&self, env: &Env) -> Result<Datum> {
        let datum = (self.run)(env)?;
        env.world.spend(datum.weight())?;
        Ok(datum)
    }

    pub(super) fn holds(&self, env: &Env) -> Result<bool> {
        Ok(self.eval(env)?.truth()? == Some(true))
    }
}

pub(super) fn eval_all(scalars: &[Scalar], env: &Env) -> Result<Row> {
    scalars.iter().map(|scalar| scalar.eval(env)).collect()
}

/// A column of a relation.
#[derive(Clone)]
pub(super) struct Field {
    pub(super) table: String,
    pub(super) name: String,
    pub(super) ty: Type,
    /// Whether USING has made it one with an earlier column.
    pub(super) is_merged: bool,
}

impl Field {
    pub(super) fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { table: String::new(), name: name.into(), ty, is_merged: false }
    }
}

/// A bound table or query.
#[derive(Clone)]
pub(super) struct Relation {
    pub(super) fields: Vec<Field>,
    /// The tables in it whose columns are not known. Any column of one is NULL.
    pub(super) unknown: Vec<String>,
    /// Whether it is sure to have no rows, so that nothing joined to it need be read.
    pub(super) is_empty: bool,
    pub(super) rows: Run<Rows>,
}

impl Relation {
    pub(super) fn new(fields: Vec<Field>, rows: impl Fn(&Env) -> Result<Rows> + 'static) -> Self {
        Self { fields, unknown: Vec::new(), is_empty: false, rows: Rc::new(rows) }
    }

    /// Makes its rows once, for one that reads no outer row.
    pub(super) fn remembered(self) -> Self {
        let (make, made) = (self.rows.clone(), RefCell::new(None::<Rows>));
        let rows = move |env: &Env| {
            let known = made.borrow().clone();
            let rows = known.map_or_else(|| make(&Env::root(env.world)), Ok)?;
            made.replace(Some(rows.clone()));
            Ok(rows)
        };
        Self { rows: Rc::new(rows), ..self }
    }

    /// Under its alias, or else its own name.
    pub(super) fn named(mut self, own: &str, alias: Option<&TableAlias>) -> Self {
        let table = alias.map_or_else(|| own.to_owned(), |alias| name(&alias.name));
        self.fields.iter_mut().for_each(|field| field.table.clone_from(&table));
        for (field, column) in
            self.fields.iter_mut().zip(alias.iter().flat_map(|alias| &alias.columns))
        {
            field.name = name(&column.name);
        }
        self.unknown = Vec::from_iter((!self.unknown.is_empty()).then_some(table));
        self
    }
}

/// The names that an expression can use. At run time each scope has an [`Env`].
pub(super) struct Scope<'a> {
    pub(super) fields: &'a [Field],
    pub(super) unknown: &'a [String],
    pub(super) outer: Option<&'a Scope<'a>>,
    /// The aggregates and windows met so far. Their values follow the fields in each row.
    pub(super) summaries: RefCell<Vec<Summary>>,
}

impl<'a> Scope<'a> {
    pub(super) fn root() -> Self {
        Self { fields: &[], unknown: &[], outer: None, summaries: RefCell::default() }
    }

    pub(super) fn inside(&'a self, fields: &'a [Field], unknown: &'a [String]) -> Self {
        Self { fields, unknown, outer: Some(self), summaries: RefCell::default() }
    }

    /// The place of a column among this scope's own fields.
    pub(super) fn find(&self, path: &[Ident]) -> Option<usize> {
        let (table, column) = parts(path);
        self.fields.iter().position(|field| {
            field.name == column && table.as_ref().is_none_or(|table| *table == field.table)
        })
    }

    pub(super) fn column(&self, path: &[Ident]) -> Result<Scalar> {
        let (table, column) = parts(path);
        let null = Scalar::constant(Type::Unknown, Datum::Null);
        let mut may_be_unknown = false;
        for (depth, scope) in iter::successors(Some(self), |scope| scope.outer).enumerate() {
            if let Some(index) = scope.find(path) {
                return Ok(Scalar::column(scope.fields[index].ty, depth, index));
            } else if table.as_ref().is_some_and(|table| scope.unknown.contains(table)) {
                return Ok(null);
            }
            may_be_unknown |= table.is_none() && !scope.unknown.is_empty();
        }
        let table = table.map(|table| table + ".").unwrap_or_default();
        let missing = || {
            Failure::new(state::UNDEFINED_COLUMN, format!("column {table}{column} does not exist"))
        };
        may_be_unknown.then_some(null).ok_or_else(missing)
    }
}

fn parts(path: &[Ident]) -> (Option<String>, String) {
    let mut names = path.iter().rev().map(name);
    let column = names.next().unwrap_or_default();
    (names.next(), column)
}

/// The current row of each query, from the innermost out.
pub(super) struct Env<'a> {
    pub(super) world: &'a World,
    row: &'a [Datum],
    outer: Option<&'a Env<'a>>,
}

impl<'a> Env<'a> {
    pub(super) fn root(world: &'a World) -> Self {
        Self { world, row: &[], outer: None }
    }

    pub(super) fn at(&'a self, row: &'a [Datum]) -> Self {
        Self { world: self.world, row, outer: Some(self) }
    }
}

/// Turns a syntax tree into closures.
pub(super) struct Binder<'a> {
    pub(super) world: &'a World,
    /// The WITH queries in sight, innermost last.
    pub(super) named: RefCell<Vec<(String, Relation)>>,
    depth: Cell<usize>,
}

impl<'a> Binder<'a> {
    pub(super) fn new(world: &'a World) -> Self {
        Self { world, named: RefCell::default(), depth: Cell::new(0) }
    }

    /// Binds something that runs `levels` closures further down.
    pub(super) fn deeper<T>(&self, levels: usize, bind: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.depth.get();
        if depth + levels > MAX_DEPTH {
            return Err(Failure::limit(format!(
                "a query of the catalog may nest {MAX_DEPTH} deep at most"
            )));
        }
        self.depth.set(depth + levels);
        let bound = bind();
        self.depth.set(depth);
        bound
    }
}

/// Unquoted names ignore case. Only the first `max_identifier_length` letters count.
pub(super) fn name(ident: &Ident) -> String {
    let name = format!("{:.255}", ident.value);
    if ident.quote_style.is_some() { name } else { name.to_lowercase() }
}

/// The schema, if one is written, and the name.
pub(super) fn qualified(object: &ObjectName) -> (Option<String>, String) {
    parts(&object.0.iter().filter_map(|part| part.as_ident().cloned()).collect::<Vec<_>>())
}
