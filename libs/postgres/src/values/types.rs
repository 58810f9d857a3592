//! The types that clients are told of.

use noctua_api::v1::{self, TypeKind};

/// What `pg_type` says of a type.
pub(crate) struct About {
    pub(crate) oid: u32,
    pub(crate) name: &'static str,
    /// As `format_type` writes it.
    pub(crate) sql: &'static str,
    /// In bytes, or -1 if it varies.
    pub(crate) size: i16,
    pub(crate) category: &'static str,
}

macro_rules! types {
    ($($variant:ident = $oid:literal $name:literal $sql:literal $size:literal $category:literal,)*) => {
        /// One of PostgreSQL's types.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Type { $($variant,)* }

        impl Type {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            pub(crate) fn about(self) -> About {
                match self {
                    $(Self::$variant => {
                        About { oid: $oid, name: $name, sql: $sql, size: $size, category: $category }
                    })*
                }
            }
        }
    };
}

types! {
    Bool = 16 "bool" "boolean" 1 "B",
    Bytea = 17 "bytea" "bytea" -1 "U",
    Char = 18 "char" "\"char\"" 1 "Z",
    Name = 19 "name" "name" 64 "S",
    Int8 = 20 "int8" "bigint" 8 "N",
    Int2 = 21 "int2" "smallint" 2 "N",
    Int4 = 23 "int4" "integer" 4 "N",
    Regproc = 24 "regproc" "regproc" 4 "N",
    Text = 25 "text" "text" -1 "S",
    Oid = 26 "oid" "oid" 4 "N",
    Float4 = 700 "float4" "real" 4 "N",
    Float8 = 701 "float8" "double precision" 8 "N",
    Unknown = 705 "unknown" "unknown" -2 "X",
    TextArray = 1009 "_text" "text[]" -1 "A",
    Bpchar = 1042 "bpchar" "character" -1 "S",
    Varchar = 1043 "varchar" "character varying" -1 "S",
    Date = 1082 "date" "date" 4 "D",
    Time = 1083 "time" "time without time zone" 8 "D",
    Timestamp = 1114 "timestamp" "timestamp without time zone" 8 "D",
    Timestamptz = 1184 "timestamptz" "timestamp with time zone" 8 "D",
    Interval = 1186 "interval" "interval" 16 "T",
    Numeric = 1700 "numeric" "numeric" -1 "N",
    Regclass = 2205 "regclass" "regclass" 4 "N",
    Regtype = 2206 "regtype" "regtype" 4 "N",
    Uuid = 2950 "uuid" "uuid" 16 "U",
    Regnamespace = 4089 "regnamespace" "regnamespace" 4 "N",
}

impl Type {
    pub(crate) fn oid(self) -> u32 {
        self.about().oid
    }

    pub(crate) fn with_oid(oid: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|ty| ty.oid() == oid)
    }

    /// The type that a cast names, in any of its spellings.
    pub(crate) fn named(written: &str) -> Option<Self> {
        let lower = written.to_lowercase().replace('"', "");
        let name = lower.strip_prefix("pg_catalog.").unwrap_or(&lower);
        match name.split('(').next()?.trim() {
            "int" => Some(Self::Int4),
            "decimal" => Some(Self::Numeric),
            "float" | "double" => Some(Self::Float8),
            name => Self::ALL
                .iter()
                .copied()
                .find(|ty| [ty.about().name, ty.about().sql].contains(&name)),
        }
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Self::Int2 | Self::Int4 | Self::Int8 | Self::Oid)
    }

    /// Whether its binary form is its text.
    pub(crate) fn is_text(self) -> bool {
        matches!(self.about().category, "S" | "X" | "Z")
    }
}

/// A column of an answer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) ty: Type,
    /// A decimal's precision and scale.
    pub(crate) digits: Option<(u32, u32)>,
}

impl Column {
    pub(crate) fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, digits: None }
    }

    /// A column of the gateway's. What PostgreSQL has no type for is text.
    pub(crate) fn of(name: String, ty: Option<v1::Type>) -> Self {
        let given = ty.unwrap_or_default();
        let ty = match given.kind() {
            TypeKind::Boolean => Type::Bool,
            TypeKind::Integer => Type::Int4,
            TypeKind::Bigint => Type::Int8,
            TypeKind::Real => Type::Float4,
            TypeKind::Double => Type::Float8,
            TypeKind::Decimal => Type::Numeric,
            TypeKind::Binary => Type::Bytea,
            TypeKind::Date => Type::Date,
            TypeKind::Time => Type::Time,
            TypeKind::Timestamp => Type::Timestamp,
            TypeKind::Instant => Type::Timestamptz,
            TypeKind::Interval => Type::Interval,
            TypeKind::Text | TypeKind::Other | TypeKind::Unspecified => Type::Text,
        };
        Self { name, ty, digits: (ty == Type::Numeric).then_some((given.precision, given.scale)) }
    }

    /// PostgreSQL's `atttypmod`.
    pub(crate) fn modifier(&self) -> i32 {
        self.digits.map_or(-1, |(precision, scale)| ((precision << 16 | scale) + 4).cast_signed())
    }
}
