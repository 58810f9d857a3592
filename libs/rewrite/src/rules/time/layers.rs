//! SELECTs stacked one on another, each passing on the columns that it does not change.

use noctua_sql::ast::{Expr, Item, Relation, Select};

pub(super) struct Layers {
    /// What every layer calls the one below it.
    alias: &'static str,
    top: Select,
}

impl Layers {
    pub(super) fn new(alias: &'static str, bottom: Select) -> Self {
        Self { alias, top: bottom }
    }

    /// Adds a layer that passes every column on, but for `changed`, which it replaces or adds.
    pub(super) fn push<'n>(
        &mut self,
        changed: impl IntoIterator<Item = (&'n str, Expr)>,
    ) -> &mut Self {
        let changed: Vec<_> =
            changed.into_iter().map(|(name, value)| Item::named(value, name)).collect();
        let is_kept = |name: &&str| changed.iter().all(|item| item.alias() != Some(name));
        let kept = self.top.items.iter().filter_map(Item::alias).filter(is_kept);
        let mut items: Vec<_> =
            kept.map(|name| Item::named(Expr::qualified(self.alias, name), name)).collect();
        items.extend(changed);
        self.top = Select::of(items, Relation::subquery(std::mem::take(&mut self.top), self.alias));
        self
    }

    /// Has the top layer read what `join` makes of the one below it.
    pub(super) fn joined(&mut self, join: impl FnOnce(Relation) -> Relation) -> &mut Self {
        self.top.from = self.top.from.take().map(join);
        self
    }

    /// Gives the top layer a WHERE.
    pub(super) fn passing(&mut self, filter: Option<Expr>) {
        self.top.filter = filter;
    }

    pub(super) fn into_relation(self) -> Relation {
        Relation::subquery(self.top, self.alias)
    }
}
