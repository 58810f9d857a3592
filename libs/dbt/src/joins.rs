//! Joins that are written out, where those that the rewriter would make are not dbt's.

use indexmap::IndexSet;
use noctua_model::{Field, Hop, Member, Origin, Source};
use noctua_sql::{
    RankingFunction, TableName,
    ast::{BinaryOp, Expr, ExprKind, Ident, Item, JoinKind, Relation, Select, WindowFunction},
};

use crate::term::METRIC_TIME;

/// What the joins read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Level {
    /// Magic tables, to which policies apply.
    Magic,
    /// The tables beneath, which are all that a source's `sql` can read.
    Tables,
}

/// The source that the joins start from.
const ROOT: usize = 0;

struct Side<'m> {
    source: &'m Source,
    alias: String,
    path: Vec<Hop<'m>>,
    /// Tells apart two joins along the same path.
    copy: usize,
    on: Option<Expr>,
    /// What is selected from a magic table, which cannot be joined as it is.
    values: IndexSet<Expr>,
}

pub(crate) struct Joins<'m> {
    level: Level,
    sides: Vec<Side<'m>>,
    crossed: Option<Relation>,
}

pub(crate) fn magic(name: &str) -> Relation {
    let name = ["magic", name].map(Ident::new).to_vec();
    Relation::Table { name, alias: None }
}

impl<'m> Joins<'m> {
    pub(crate) fn new(source: &'m Source, level: Level) -> Self {
        let mut joins = Self { level, sides: Vec::new(), crossed: None };
        joins.add(source, Vec::new(), 0);
        joins
    }

    /// The name that the first source goes by.
    pub(crate) fn alias(&self) -> &str {
        &self.sides[ROOT].alias
    }

    /// The value of the model's SQL for the first source.
    pub(crate) fn own(&mut self, definition: &Expr) -> Expr {
        self.definition(ROOT, definition)
    }

    /// The value of a query's SQL on the first source's magic table.
    pub(crate) fn selected(&mut self, expr: Expr) -> Expr {
        self.sides[ROOT].select(expr)
    }

    /// The value of `field`, by joins that other fields of the same `copy` share.
    pub(crate) fn field(&mut self, field: &Field<'m>, copy: usize) -> Expr {
        let side = self.reach(&field.hops, copy);
        self.member(side, field.member).swap_remove(0)
    }

    /// Pairs each row of the first source with each of `rows`, before any other join.
    pub(crate) fn cross(&mut self, rows: Relation) {
        self.crossed = Some(rows);
    }

    pub(crate) fn into_relation(self, kind: JoinKind) -> Relation {
        let mut sides = self.sides.into_iter().map(|side| side.into_relation(self.level));
        let (root, _) = sides.next().expect("joins start from a source");
        let root = self.crossed.into_iter().fold(root, |root, rows| root.join(kind, rows, None));
        sides.fold(root, |left, (right, on)| left.join(kind, right, on))
    }

    fn add(&mut self, source: &'m Source, path: Vec<Hop<'m>>, copy: usize) -> usize {
        let index = self.sides.len();
        let is_first = self.sides.iter().all(|side| side.source.name != source.name);
        let alias = if is_first { source.name.clone() } else { format!("{}/{index}", source.name) };
        self.sides.push(Side { source, alias, path, copy, on: None, values: IndexSet::new() });
        index
    }

    fn reach(&mut self, path: &[Hop<'m>], copy: usize) -> usize {
        let Some((hop, before)) = path.split_last() else { return ROOT };
        if let Some(side) = self.sides.iter().position(|it| it.path == path && it.copy == copy) {
            return side;
        }
        let left = self.reach(before, copy);
        let right = self.add(hop.source, path.to_vec(), copy);
        let Some(entity) = hop.source.entity() else { return right };
        let equal = |(a, b)| Expr::form("a = b", [a, b]);
        let keys = self.member(left, Member::Role(hop.role));
        let mut on: Vec<_> =
            keys.into_iter().zip(self.member(right, Member::Key(entity))).map(equal).collect();
        for (name, partition) in &entity.partitions {
            if let Some(theirs) = self.partition(left, name).or_else(|| self.partition(ROOT, name))
            {
                on.push(equal((theirs, self.definition(right, &partition.definition.expr))));
            }
        }
        // Versions that only stand in for partitions say nothing more.
        let is_partition = |from: &Expr| {
            entity.partitions.values().any(|partition| partition.definition.expr == *from)
        };
        let stands_in = entity.valid_from.as_ref().is_some_and(|from| is_partition(&from.expr));
        if let (Some(time), false) = (self.sides[ROOT].source.member(METRIC_TIME), stands_in) {
            let bounds = [
                ("b IS NULL OR a >= b", &entity.valid_from),
                ("b IS NULL OR a < b", &entity.valid_to),
            ];
            for (form, bound) in bounds {
                let Some(bound) = bound else { continue };
                let time = self.member(ROOT, time).swap_remove(0);
                on.push(Expr::form(form, [time, self.definition(right, &bound.expr)]));
            }
        }
        self.sides[right].on = Expr::all(on);
        right
    }

    fn partition(&mut self, side: usize, name: &str) -> Option<Expr> {
        let source = self.sides[side].source;
        if let Some(dimension) = source.dimensions.get(name) {
            return self.member(side, Member::Dimension(dimension)).pop();
        }
        Some(self.definition(side, &source.entity()?.partitions.get(name)?.definition.expr))
    }

    /// The parts of a member: by its name if that can be used, since a policy may hide columns.
    fn member(&mut self, side: usize, member: Member<'m>) -> Vec<Expr> {
        let parts = member.definitions();
        let named = self.sides[side].source.member(member.name());
        let has_name = named.is_some_and(|named| std::ptr::eq(named.definitions(), parts));
        if self.level == Level::Magic && parts.len() == 1 && has_name {
            return vec![self.sides[side].select(Expr::column(member.name()))];
        }
        parts.iter().map(|part| self.definition(side, &part.expr)).collect()
    }

    fn definition(&mut self, side: usize, definition: &Expr) -> Expr {
        let (level, side) = (self.level, &mut self.sides[side]);
        let mut value = definition.clone();
        value.replace(&mut |node| {
            let ExprKind::Column { table: None, name } = &node.kind else { return None };
            let name = name.clone();
            let column = match level {
                Level::Tables => ExprKind::Column { table: Some(Ident::new(&side.alias)), name },
                // In the model a column comes first, and on a magic table a dimension does.
                Level::Magic => match side.source.member(&name.text)?.definitions() {
                    [only] if only.expr == *node => return None,
                    _ => ExprKind::TableColumn(name),
                },
            };
            Some(column.at(node.span))
        });
        if level == Level::Magic { side.select(value) } else { value }
    }
}

fn value_name(index: usize, value: &Expr) -> String {
    match &value.kind {
        ExprKind::Column { table: None, name } => name.text.clone(),
        _ => format!("__{}", index + 1),
    }
}

impl Side<'_> {
    fn select(&mut self, value: Expr) -> Expr {
        let (index, _) = self.values.insert_full(value);
        Expr::qualified(&self.alias, &value_name(index, &self.values[index]))
    }

    fn into_relation(self, level: Level) -> (Relation, Option<Expr>) {
        let table = |table: &TableName| Relation::table(table, &self.alias);
        let relation = match (level, &self.source.origin) {
            (Level::Tables, Origin::Table(name)) => table(name),
            (Level::Tables, Origin::Sql { query, .. }) => {
                Relation::subquery((**query).clone(), &self.alias)
            }
            (Level::Magic, _) => {
                let item = |(index, value): (_, &Expr)| {
                    Item::named(value.clone(), &value_name(index, value))
                };
                let items = self.values.iter().enumerate().map(item).collect();
                Relation::subquery(Select::of(items, magic(&self.source.name)), &self.alias)
            }
        };
        (relation, self.on)
    }
}

/// Whether a row is the first of its `group` in order of `time`.
pub(crate) fn is_first(group: Vec<Expr>, time: Expr, descending: bool) -> Expr {
    let numbering = WindowFunction::Ranking(RankingFunction::RowNumber, Vec::new());
    let mut number = numbering.over(group, Some(time));
    if let ExprKind::Window(window) = &mut number.kind {
        window.order_by.iter_mut().for_each(|order| order.descending = descending);
    }
    number.binary(BinaryOp::Eq, Expr::number(1))
}
