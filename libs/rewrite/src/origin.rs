//! A source's own rows: where they come from, their columns, and their time.

use std::borrow::Cow;

use noctua_model::{Member, Origin, Rows, Source};
use noctua_sql::{
    Column, Error, TableSchema, Type,
    ast::{Expr, Ident, Item, Query, Relation, Select},
};
use noctua_time::Axis;

use crate::{
    Result,
    context::Context,
    joins::Binder,
    rules::{self, bind::Ty},
};

/// What takes work to find out about a source, and so is kept.
#[derive(Default)]
pub(crate) struct Known {
    query: Option<(Relation, TableSchema)>,
    time: Option<(Expr, Axis)>,
}

impl<'m> Context<'m> {
    /// The source's rows, under its own name.
    pub(crate) fn rows(&self, source: &'m Source) -> Result<Relation> {
        match &source.origin {
            Origin::Table(table) => Ok(Relation::table(table, &source.name)),
            Origin::Sql { query, .. } => Ok(self.of_query(source, query)?.0),
        }
    }

    pub(crate) fn columns(&self, source: &'m Source) -> Result<Cow<'m, TableSchema>> {
        match &source.origin {
            Origin::Table(table) => self.schema(table).map(Cow::Borrowed),
            Origin::Sql { query, .. } => Ok(Cow::Owned(self.of_query(source, query)?.1)),
        }
    }

    fn of_query(&self, source: &'m Source, query: &Query) -> Result<(Relation, TableSchema)> {
        if let Some(Known { query: Some(known), .. }) = self.known.borrow().get(&*source.name) {
            return Ok(known.clone());
        }
        let star = Item::Star { table: None, star: Ident::new("*") };
        let mut all =
            Query::from(Select::of(vec![star], Relation::subquery(query.clone(), &source.name)));
        let unplaced = |error| Error { span: None, ..error };
        rules::plain(&mut all, self).map_err(unplaced)?;
        let rows = all.first_select_mut().from.clone().expect("it was given a FROM");
        let types = rules::bind::bind(&mut all, self).map_err(unplaced)?;
        let names = all.first_select_mut().items.iter().filter_map(Item::alias);
        let column =
            |(name, ty): (&str, Ty)| Column { name: name.into(), ty: ty.unwrap_or(Type::Other) };
        let known = (rows, TableSchema { columns: names.zip(types).map(column).collect() });
        self.known.borrow_mut().entry(&source.name).or_default().query = Some(known.clone());
        Ok(known)
    }

    /// The types of values that are worked out from the source's own row.
    pub(crate) fn types(&self, source: &'m Source, values: Vec<Expr>) -> Result<Vec<Ty>> {
        let items = values.into_iter().map(|value| Item::named(value, "value")).collect();
        rules::bind::bind(&mut Select::of(items, self.rows(source)?).into(), self)
    }

    /// An event source's time, from its own row, and the axis that it lies on.
    pub(crate) fn time(&self, source: &'m Source) -> Result<(Expr, Axis)> {
        if let Some(Known { time: Some(known), .. }) = self.known.borrow().get(&*source.name) {
            return Ok(known.clone());
        }
        let Rows::Events { time } = &source.rows else {
            return Err(Error::invalid(format!("the rows of `{}` have no time", source.name))
                .help("select from an event source"));
        };
        let value = Binder::new(self, source).value(Member::Time(time), time)?;
        let ty = self.types(source, vec![value.clone()])?[0].unwrap_or(Type::Timestamp);
        if !ty.is_temporal() {
            return Err(Error::invalid(format!(
                "`{}` is {ty}, not a date or a timestamp",
                time.expr
            ))
            .help("convert it with CAST or TO_TIMESTAMP, or load the column with --types"));
        }
        let known = (value, self.axis_of(ty));
        self.known.borrow_mut().entry(&source.name).or_default().time = Some(known.clone());
        Ok(known)
    }
}
