//! The files of a table that may hold given values.

use iceberg::spec::NestedFieldRef;

use super::{Described, Pruner};
use crate::pin::sql_type;
use crate::{Lake, Pin, Result, Touched};

/// Keeps the rows that may have one of the given values in each column. The default keeps all.
#[derive(Default)]
pub(crate) struct Narrowing(pub(crate) Vec<(NestedFieldRef, Touched)>);

impl Narrowing {
    pub(crate) fn admits(&self, item: &impl Described) -> bool {
        self.0.iter().all(|(field, wanted)| wanted.meets(&Touched::of(item, field)))
    }
}

impl Pruner for Narrowing {
    fn retain<T: Described>(&self, items: &mut Vec<T>) {
        items.retain(|item| self.admits(item));
    }
}

impl Lake {
    /// The pin's files that may hold one of `values` in `column`, whole: their other rows come too.
    /// To narrow by several columns, narrow the result.
    pub async fn narrow(&self, pin: &Pin, column: &str, values: &Touched) -> Result<Pin> {
        let table = self.open_pin(pin).await?;
        let field = pin.field(&table, column)?.clone();
        let values = values.retimed(sql_type(&field.field_type));
        let files = self.files(pin, &Narrowing(vec![(field, values)])).await?;
        Ok(pin.over(table, files))
    }
}
