//! Gives a Parquet file's columns the names that their field ids have in the table today.
//!
//! DataFusion matches columns by name: for reading, for row-group statistics and for bloom filters.
//! Shown a footer with today's names, it does all of that by field id.

use std::sync::Arc;

use iceberg::spec::{MappedField, NameMapping, NestedFieldRef, StructType, Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};

pub(super) fn rename(
    footer: &ParquetMetaData,
    table: &StructType,
    mapping: Option<&NameMapping>,
) -> Result<ParquetMetaData> {
    let file = footer.file_metadata();
    let root = file.schema();
    let has_ids = root.get_fields().iter().any(|node| node.get_basic_info().has_id());
    let mapping: Vec<&MappedField> = match mapping {
        _ if has_ids => Vec::new(),
        Some(mapping) => mapping.fields().iter().collect(),
        None => {
            let cause =
                "its columns have no field ids; set the table's schema.name-mapping.default";
            return Err(ParquetError::General(cause.into()));
        }
    };
    let root = rebuild(root, root.name(), members(root.get_fields(), table, &mapping)?)?;
    let file = FileMetaData::new(
        file.version(),
        file.num_rows(),
        file.created_by().map(String::from),
        // This holds the writer's Arrow schema, with the old names.
        None,
        Arc::new(SchemaDescriptor::new(root)),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(file, footer.row_groups().to_vec()))
}

/// Whether the field `id` is anywhere below `node`.
pub(super) fn has_id(node: &Node, id: i32) -> bool {
    children(node).iter().any(|child| {
        let info = child.get_basic_info();
        (info.has_id() && info.id() == id) || has_id(child, id)
    })
}

/// Renames the members of a struct.
fn members(nodes: &[TypePtr], ty: &StructType, mapping: &[&MappedField]) -> Result<Vec<TypePtr>> {
    let rename = |(position, node): (usize, &TypePtr)| {
        let info = node.get_basic_info();
        let mapped = lookup(mapping, node.name());
        let id =
            mapped.and_then(MappedField::field_id).or_else(|| info.has_id().then(|| info.id()));
        match id.and_then(|id| ty.field_by_id(id)) {
            Some(field) => typed(node, &field.name, &field.field_type, mapped),
            // A dropped column must not answer to a later column's name.
            None => rebuild(node, &format!("\0dropped {position}"), children(node).to_vec()),
        }
    };
    nodes.iter().enumerate().map(rename).collect()
}

/// `node` under `name`, with the structs anywhere inside it renamed after `ty`.
fn typed(node: &Node, name: &str, ty: &Type, mapped: Option<&MappedField>) -> Result<TypePtr> {
    let mapping: Vec<&MappedField> =
        mapped.iter().flat_map(|mapped| mapped.fields()).map(Arc::as_ref).collect();
    let children = match (ty, children(node)) {
        (Type::Struct(ty), nodes) => members(nodes, ty, &mapping)?,
        (Type::List(list), [repeated]) => {
            vec![entries(repeated, &[&list.element_field], &mapping)?]
        }
        (Type::Map(map), [repeated]) => {
            vec![entries(repeated, &[&map.key_field, &map.value_field], &mapping)?]
        }
        (_, nodes) => nodes.to_vec(),
    };
    rebuild(node, name, children)
}

/// The repeated node of a list or a map, which holds `parts`: an element, or a key and a value.
fn entries(
    repeated: &Node,
    parts: &[&NestedFieldRef],
    mapping: &[&MappedField],
) -> Result<TypePtr> {
    let part = |node: &Node, part: &NestedFieldRef| {
        typed(node, node.name(), &part.field_type, lookup(mapping, &part.name))
    };
    match (children(repeated), parts) {
        // In an old list the repeated node is the element itself.
        (nodes, [element]) if nodes.len() != 1 => part(repeated, element),
        (nodes, _) => {
            let nodes = nodes
                .iter()
                .zip(parts)
                .map(|(node, field)| part(node, field))
                .collect::<Result<_>>()?;
            rebuild(repeated, repeated.name(), nodes)
        }
    }
}

fn lookup<'a>(mapping: &[&'a MappedField], name: &str) -> Option<&'a MappedField> {
    mapping.iter().copied().find(|mapped| mapped.names().iter().any(|known| known == name))
}

fn children(node: &Node) -> &[TypePtr] {
    if node.is_group() { node.get_fields() } else { &[] }
}

/// `node` with another name and other children, and no id.
fn rebuild(node: &Node, name: &str, children: Vec<TypePtr>) -> Result<TypePtr> {
    let info = node.get_basic_info();
    let logical_type = info.logical_type_ref().cloned();
    let node = match node {
        Node::PrimitiveType { physical_type, type_length, scale, precision, .. } => {
            Node::primitive_type_builder(name, *physical_type)
                .with_repetition(info.repetition())
                .with_converted_type(info.converted_type())
                .with_logical_type(logical_type)
                .with_length(*type_length)
                .with_precision(*precision)
                .with_scale(*scale)
                .build()?
        }
        Node::GroupType { .. } => {
            let group = Node::group_type_builder(name)
                .with_converted_type(info.converted_type())
                .with_logical_type(logical_type)
                .with_fields(children);
            if info.has_repetition() { group.with_repetition(info.repetition()) } else { group }
                .build()?
        }
    };
    Ok(Arc::new(node))
}
