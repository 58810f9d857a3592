//! The tables that have rows, with the columns that PostgreSQL 15 gives them.

use std::rc::Rc;

use super::datum::Datum;
use super::scope::{Env, Field, Relation, Row, Rows};
use super::{Facts, casts};
use crate::failure::{Failure, Result, state};
use crate::gateway::Offered;
use crate::values::Type;

/// The OID of the schema `magic`.
pub(super) const MAGIC: u32 = 16_384;
/// The OID of `magic.all`.
pub(super) const ALL: u32 = 16_385;
const PG_CLASS: u32 = 1259;
const PG_NAMESPACE: u32 = 2615;
pub(super) const MAGIC_DESCRIPTION: &str = "The semantic model.";
pub(super) const ALL_DESCRIPTION: &str = "Every dimension and metric.";

pub(super) const NAMESPACES: [(u32, &str); 3] =
    [(11, "pg_catalog"), (13_000, "information_schema"), (MAGIC, "magic")];

/// Those that queries name by OID.
pub(super) const SYSTEM_TABLES: &[(u32, &str)] = &[
    (1247, "pg_type"),
    (1249, "pg_attribute"),
    (1255, "pg_proc"),
    (PG_CLASS, "pg_class"),
    (1262, "pg_database"),
    (2606, "pg_constraint"),
    (PG_NAMESPACE, "pg_namespace"),
    (2618, "pg_rewrite"),
    (3079, "pg_extension"),
];

/// The values of one row that are not the column's usual one.
type Given = Vec<(&'static str, Datum)>;
type Fill = fn(&Facts) -> Vec<Given>;

macro_rules! given {
    ($($column:ident: $value:expr),* $(,)?) => { vec![$((stringify!($column), Datum::from($value))),*] };
}

/// A table of the catalog. One that is not known is empty.
pub(super) fn find(schema: Option<&str>, name: &str) -> Result<Relation> {
    let known = match schema {
        Some("information_schema") => standard(name),
        Some("pg_catalog") | None if name.starts_with("pg_") => postgres(name),
        _ => {
            let failure = Failure::new(
                state::UNDEFINED_TABLE,
                format!("relation \"{name:.80}\" does not exist"),
            );
            return Err(failure.hint("a query of the catalog can read no other table"));
        }
    };
    Ok(known.map_or_else(unknown, |(columns, fill)| table(columns, fill)))
}

pub(super) fn unknown() -> Relation {
    Relation {
        unknown: vec![String::new()],
        is_empty: true,
        ..Relation::new(Vec::new(), |_| Ok(Rows::default()))
    }
}

/// Each column is `name:type=usual`. With no type it is text, and with no usual value NULL.
fn table(columns: &'static str, fill: Fill) -> Relation {
    let read = |column: &'static str| {
        let (column, usual) =
            column.split_once('=').map_or((column, None), |(column, usual)| (column, Some(usual)));
        let (name, ty) = column.split_once(':').unwrap_or((column, "text"));
        (Field::new(name, Type::named(ty).unwrap_or(Type::Text)), Datum::from(usual))
    };
    let (fields, usual): (Vec<_>, Vec<_>) = columns.split_whitespace().map(read).unzip();
    Relation::new(fields.clone(), move |env: &Env| {
        let typed = usual
            .iter()
            .zip(&fields)
            .map(|(usual, field)| casts::convert(usual.clone(), Type::Unknown, field.ty));
        let usual = typed.collect::<Result<Row>>()?;
        let row = |given: Given| {
            env.world.spend(usual.len())?;
            let mut row = usual.clone();
            for (name, value) in given {
                let place = fields.iter().position(|field| field.name == name);
                row[place.ok_or_else(|| Failure::internal(format!("no column {name}")))?] = value;
            }
            Ok(row)
        };
        fill(&env.world.facts).into_iter().map(row).collect::<Result<_>>().map(Rc::new)
    })
    .remembered()
}

/// The columns of `magic.all`, numbered from 1.
fn numbered(facts: &Facts) -> impl Iterator<Item = (&Offered, i64)> {
    facts.offered.iter().zip(1..)
}

fn collation(ty: Type) -> u32 {
    if ty.about().category == "S" { 100 } else { 0 }
}

fn storage(ty: Type) -> &'static str {
    if ty.about().size == -1 { "x" } else { "p" }
}

fn postgres(name: &str) -> Option<(&'static str, Fill)> {
    Some(match name {
        "pg_namespace" => ("oid:oid nspname:name nspowner:oid=10 nspacl:_text", |_| {
            NAMESPACES.iter().map(|(oid, name)| given![oid: *oid, nspname: *name]).collect()
        }),
        "pg_class" => (
            "oid:oid relname:name=all relnamespace:oid reltype:oid=0 reloftype:oid=0 relowner:oid=10
             relam:oid=0 relfilenode:oid=0 reltablespace:oid=0 relpages:int4=0 reltuples:float4=-1
             relallvisible:int4=0 reltoastrelid:oid=0 relhasindex:bool=f relisshared:bool=f
             relpersistence:char=p relkind:char=r relnatts:int2 relchecks:int2=0 relhasrules:bool=f
             relhastriggers:bool=f relhassubclass:bool=f relrowsecurity:bool=f
             relforcerowsecurity:bool=f relispopulated:bool=t relreplident:char=d
             relispartition:bool=f relrewrite:oid=0 relfrozenxid:oid=0 relminmxid:oid=0 relacl:_text
             reloptions:_text relpartbound",
            |facts| vec![given![oid: ALL, relnamespace: MAGIC, relnatts: facts.offered.len()]],
        ),
        "pg_attribute" => (
            "attrelid:oid attname:name atttypid:oid attstattarget:int4=-1 attlen:int2 attnum:int2
             attndims:int4=0 attcacheoff:int4=-1 atttypmod:int4 attbyval:bool=f attalign:char=i
             attstorage:char attcompression:char= attnotnull:bool=f atthasdef:bool=f
             atthasmissing:bool=f attidentity:char= attgenerated:char= attisdropped:bool=f
             attislocal:bool=t attinhcount:int4=0 attcollation:oid attacl:_text attoptions:_text
             attfdwoptions:_text attmissingval",
            |facts| numbered(facts).map(attribute).collect(),
        ),
        "pg_type" => (
            "oid:oid typname:name typnamespace:oid=11 typowner:oid=10 typlen:int2 typbyval:bool=f
             typtype:char=b typcategory:char typispreferred:bool=f typisdefined:bool=t typdelim:char=,
             typrelid:oid=0 typsubscript:regproc=- typelem:oid typarray:oid typinput:regproc
             typoutput:regproc typreceive:regproc typsend:regproc typmodin:regproc=-
             typmodout:regproc=- typanalyze:regproc=- typalign:char=i typstorage:char
             typnotnull:bool=f typbasetype:oid=0 typtypmod:int4=-1 typndims:int4=0 typcollation:oid
             typdefaultbin typdefault typacl:_text",
            |_| Type::ALL.iter().copied().map(type_row).collect(),
        ),
        "pg_description" => ("objoid:oid classoid:oid objsubid:int4=0 description", |facts| {
            let mut rows = vec![
                given![objoid: MAGIC, classoid: PG_NAMESPACE, description: MAGIC_DESCRIPTION],
                given![objoid: ALL, classoid: PG_CLASS, description: ALL_DESCRIPTION],
            ];
            rows.extend(numbered(facts).filter_map(|(offered, number)| {
                let text = offered.description.as_deref()?;
                Some(given![objoid: ALL, classoid: PG_CLASS, objsubid: number, description: text])
            }));
            rows
        }),
        "pg_database" => (
            "oid:oid=5 datname:name datdba:oid=10 encoding:int4=6 datlocprovider:char=c
             datistemplate:bool=f datallowconn:bool=t datconnlimit:int4=-1 datfrozenxid:oid=0
             datminmxid:oid=0 dattablespace:oid=1663 datcollate=C datctype=C daticulocale
             datcollversion datacl:_text",
            |facts| vec![given![datname: facts.database.as_str()]],
        ),
        "pg_tablespace" => (
            "oid:oid=1663 spcname:name=pg_default spcowner:oid=10 spcacl:_text spcoptions:_text",
            |_| vec![given![]],
        ),
        "pg_roles" => (
            "rolname:name rolsuper:bool=f rolinherit:bool=t rolcreaterole:bool=f rolcreatedb:bool=f
             rolcanlogin:bool=t rolreplication:bool=f rolconnlimit:int4=-1 rolpassword rolvaliduntil
             rolbypassrls:bool=f rolconfig:_text oid:oid=10",
            |facts| vec![given![rolname: facts.variables.user()]],
        ),
        "pg_user" => (
            "usename:name usesysid:oid=10 usecreatedb:bool=f usesuper:bool=f userepl:bool=f
             usebypassrls:bool=f passwd valuntil useconfig:_text",
            |facts| vec![given![usename: facts.variables.user()]],
        ),
        "pg_tables" => (
            "schemaname:name=magic tablename:name=all tableowner:name tablespace:name
             hasindexes:bool=f hasrules:bool=f hastriggers:bool=f rowsecurity:bool=f",
            |facts| vec![given![tableowner: facts.variables.user()]],
        ),
        "pg_settings" => (
            "name setting unit category short_desc extra_desc context=user vartype=string
             source=session min_val max_val enumvals:_text boot_val reset_val sourcefile
             sourceline:int4 pending_restart:bool=f",
            |facts| facts.variables.all().map(|(name, value)| given![name: name, setting: value]).collect(),
        ),
        _ => return None,
    })
}

fn attribute((Offered { column, .. }, number): (&Offered, i64)) -> Given {
    given![
        attrelid: ALL,
        attname: column.name.as_str(),
        atttypid: column.ty.oid(),
        attlen: i64::from(column.ty.about().size),
        attnum: number,
        atttypmod: i64::from(column.modifier()),
        attstorage: storage(column.ty),
        attcollation: collation(column.ty),
    ]
}

fn type_row(ty: Type) -> Given {
    let about = ty.about();
    let function = |verb| {
        if ty == Type::TextArray {
            format!("array_{verb}")
        } else {
            format!("{}{verb}", about.name)
        }
    };
    given![
        oid: about.oid,
        typname: about.name,
        typlen: i64::from(about.size),
        typcategory: about.category,
        typelem: if ty == Type::TextArray { Type::Text.oid() } else { 0 },
        typarray: if ty == Type::Text { Type::TextArray.oid() } else { 0 },
        typinput: function("in"),
        typoutput: function("out"),
        typreceive: function("recv"),
        typsend: function("send"),
        typstorage: storage(ty),
        typcollation: collation(ty),
    ]
}

fn standard(name: &str) -> Option<(&'static str, Fill)> {
    Some(match name {
        "schemata" => (
            "catalog_name:name schema_name:name schema_owner:name default_character_set_catalog
             default_character_set_schema default_character_set_name sql_path",
            |facts| {
                let (database, user) = (facts.database.as_str(), facts.variables.user());
                NAMESPACES.iter().map(|(_, name)| given![catalog_name: database, schema_name: *name, schema_owner: user]).collect()
            },
        ),
        "tables" => (
            "table_catalog:name table_schema:name=magic table_name:name=all table_type
             self_referencing_column_name reference_generation user_defined_type_catalog
             user_defined_type_schema user_defined_type_name is_insertable_into=NO is_typed=NO
             commit_action",
            |facts| vec![given![table_catalog: facts.database.as_str(), table_type: "BASE TABLE"]],
        ),
        "columns" => (
            "table_catalog:name table_schema:name=magic table_name:name=all column_name:name
             ordinal_position:int4 column_default is_nullable=YES data_type
             character_maximum_length:int4 character_octet_length:int4 numeric_precision:int4
             numeric_precision_radix:int4 numeric_scale:int4 datetime_precision:int4 interval_type
             interval_precision:int4 character_set_catalog character_set_schema character_set_name
             collation_catalog collation_schema collation_name domain_catalog domain_schema
             domain_name udt_catalog:name udt_schema:name=pg_catalog udt_name:name scope_catalog
             scope_schema scope_name maximum_cardinality:int4 dtd_identifier is_self_referencing=NO
             is_identity=NO identity_generation identity_start identity_increment identity_maximum
             identity_minimum identity_cycle=NO is_generated=NEVER generation_expression
             is_updatable=NO",
            |facts| {
                numbered(facts)
                    .map(|(offered, number)| column(offered, number, &facts.database))
                    .collect()
            },
        ),
        "character_sets" => (
            "character_set_catalog character_set_schema character_set_name=UTF8
             character_repertoire=UCS form_of_use=UTF8 default_collate_catalog
             default_collate_schema default_collate_name",
            |_| vec![given![]],
        ),
        _ => return None,
    })
}

fn column(Offered { column, .. }: &Offered, number: i64, database: &str) -> Given {
    let (precision, radix, scale) = match (column.ty, column.digits) {
        (_, Some((precision, scale))) => (Some(precision), Some(10_u32), Some(scale)),
        (Type::Int4, _) => (Some(32), Some(2), Some(0)),
        (Type::Int8, _) => (Some(64), Some(2), Some(0)),
        (Type::Float4, _) => (Some(24), Some(2), None),
        (Type::Float8, _) => (Some(53), Some(2), None),
        _ => (None, None, None),
    };
    let is_time = ["D", "T"].contains(&column.ty.about().category);
    given![
        table_catalog: database,
        column_name: column.name.as_str(),
        ordinal_position: number,
        data_type: column.ty.about().sql,
        numeric_precision: precision,
        numeric_precision_radix: radix,
        numeric_scale: scale,
        datetime_precision: is_time.then_some(if column.ty == Type::Date { 0_u32 } else { 6 }),
        udt_catalog: database,
        udt_name: column.ty.about().name,
        dtd_identifier: number.to_string(),
    ]
}
