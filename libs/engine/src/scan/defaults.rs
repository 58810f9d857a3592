//! Columns that were added after a file was written, with a default for the rows already there.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, ScalarValue};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_adapter::{
    DefaultPhysicalExprAdapter, PhysicalExprAdapter, PhysicalExprAdapterFactory,
    replace_columns_with_literals,
};
use iceberg::spec::{NestedField, NestedFieldRef, Type};
use parquet::schema::types::Type as Node;

use super::field_ids::has_id;
use super::source::Footer;
use super::value::scalar;

/// The values of columns in the files written before them. Any other missing column is NULL.
#[derive(Debug)]
pub(super) struct InitialDefaults(HashMap<String, ScalarValue>);

impl InitialDefaults {
    pub(super) fn of(fields: &[NestedFieldRef]) -> Self {
        let defaults = fields.iter().filter_map(|field| Some((field.name.clone(), value(field)?)));
        Self(defaults.collect())
    }
}

impl PhysicalExprAdapterFactory for InitialDefaults {
    fn create(&self, table: SchemaRef, file: SchemaRef) -> Result<Arc<dyn PhysicalExprAdapter>> {
        let mut missing = self.0.clone();
        missing.retain(|name, _| file.column_with_name(name).is_none());
        Ok(Arc::new(FileAdapter { missing, by_name: DefaultPhysicalExprAdapter::new(table, file) }))
    }
}

#[derive(Debug)]
struct FileAdapter {
    missing: HashMap<String, ScalarValue>,
    by_name: DefaultPhysicalExprAdapter,
}

impl PhysicalExprAdapter for FileAdapter {
    fn rewrite(&self, expr: Arc<dyn PhysicalExpr>) -> Result<Arc<dyn PhysicalExpr>> {
        self.by_name.rewrite(replace_columns_with_literals(expr, &self.missing)?)
    }
}

fn value(field: &NestedField) -> Option<ScalarValue> {
    scalar(&field.initial_default.as_ref()?.as_primitive_literal()?, field)
}

/// Only the defaults of plain top-level columns are filled in. Any other would be read as NULL.
pub(super) fn check(footer: &Footer, wanted: &[NestedFieldRef]) -> Result<(), String> {
    let root = footer.original.file_metadata().schema();
    for field in wanted {
        let unfilled = if footer.has_column(field) {
            lacks_defaulted_member(root, &field.field_type)
        } else {
            field.initial_default.is_some() && value(field).is_none()
        };
        if unfilled {
            return Err(format!(
                "it predates a nested default in column {}; rewrite the table's old files",
                field.name
            ));
        }
    }
    Ok(())
}

fn lacks_defaulted_member(root: &Node, ty: &Type) -> bool {
    match ty {
        Type::Struct(ty) => ty.fields().iter().any(|member| {
            (member.initial_default.is_some() && !has_id(root, member.id))
                || lacks_defaulted_member(root, &member.field_type)
        }),
        Type::List(list) => lacks_defaulted_member(root, &list.element_field.field_type),
        Type::Map(map) => [&map.key_field, &map.value_field]
            .iter()
            .any(|part| lacks_defaulted_member(root, &part.field_type)),
        Type::Primitive(_) | Type::Variant(_) => false,
    }
}
