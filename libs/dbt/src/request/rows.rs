//! One metric's rows, and how those of several come together.

use noctua_sql::ast::{Expr, GroupBy, Item, Literal, Query, Relation, Select};

use crate::term::Term;

/// The column of a metric's value in [`Rows::into_relation`]. No dimension's name starts so.
pub(super) const VALUE: &str = "__value";

pub(super) struct Rows {
    /// Selects each key, under its name.
    pub(super) select: Select,
    /// The metric, as one more item of `select`.
    pub(super) value: Expr,
    /// Its value in a row that only other metrics have.
    pub(super) otherwise: Option<Expr>,
    /// Whether `value` itself adds rows, so that no other may share its SELECT.
    pub(super) adds_rows: bool,
}

/// Each key's `value`, under its name.
pub(super) fn key_items(keys: &[Term], mut value: impl FnMut(&Term) -> Expr) -> Vec<Item> {
    keys.iter().map(|key| Item::named(value(key), &key.to_string())).collect()
}

/// A key's column in the relation called `alias`.
pub(super) fn column(alias: &str, key: &Term) -> Expr {
    Expr::qualified(alias, &key.to_string())
}

/// The keys of the relation `from`, which is called `alias`, each distinct value once.
pub(super) fn grouped(from: Relation, alias: &str, keys: &[Term]) -> Select {
    let items = key_items(keys, |key| column(alias, key));
    Select { group_by: GroupBy::first(keys.len()), ..Select::of(items, from) }
}

impl Rows {
    pub(super) fn new(select: Select, value: Expr) -> Self {
        Self { select, value, otherwise: None, adds_rows: false }
    }

    pub(super) fn into_relation(mut self, alias: &str) -> Relation {
        self.select.items.push(Item::named(self.value, VALUE));
        Relation::subquery(self.select, alias)
    }
}

/// A row for each group that any of `parts` has, and the value of each part there.
///
/// Parts that read the same rows share a SELECT. The rest are stacked and grouped, which unlike a
/// join matches a NULL key.
pub(super) fn combine(parts: Vec<Rows>, keys: &[Term]) -> (Select, Vec<Expr>) {
    const PARTS: &str = "parts";
    let mut branches: Vec<(&Rows, Vec<usize>)> = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let shares = |other: &Rows| {
            other.select == part.select
                && (other.value == part.value || !(other.adds_rows || part.adds_rows))
        };
        match branches.iter_mut().find(|(first, _)| shares(first)) {
            Some((_, members)) => members.push(index),
            None => branches.push((part, vec![index])),
        }
    }
    if let [(only, _)] = branches[..] {
        return (only.select.clone(), parts.iter().map(|part| part.value.clone()).collect());
    }

    let name = |index: usize| format!("{VALUE}_{}", index + 1);
    let branch = |(first, members): (&Rows, Vec<usize>)| {
        let mut select = first.select.clone();
        select.items.extend(parts.iter().enumerate().map(|(index, part)| {
            let value = members.contains(&index).then(|| part.value.clone());
            Item::named(value.unwrap_or(Expr::literal(Literal::Null)), &name(index))
        }));
        Query::from(select)
    };
    let stacked = Query::union_all(branches.into_iter().map(branch).collect());
    let stacked = Relation::subquery(stacked.expect("a metric has a part"), PARTS);
    let value = |(index, part): (_, &Rows)| {
        let value = Expr::form("MAX(a)", [Expr::qualified(PARTS, &name(index))]);
        or_else(value, part.otherwise.as_ref())
    };
    (grouped(stacked, PARTS, keys), parts.iter().enumerate().map(value).collect())
}

/// `value`, with `otherwise` in place of NULL.
pub(super) fn or_else(value: Expr, otherwise: Option<&Expr>) -> Expr {
    match otherwise {
        Some(otherwise) => Expr::form("COALESCE(a, b)", [value, otherwise.clone()]),
        None => value,
    }
}
