//! The engines that SQL is printed for, and the names of their types and intervals.

use std::{fmt, str::FromStr};

use super::Printer;
use crate::{Error, Interval, Type, ast::Query};

/// The SQL of one engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// Apache DataFusion, the embedded engine.
    DataFusion,
    /// Trino, in a session whose zone is UTC.
    Trino,
    /// Spark SQL in ANSI mode, in a session whose zone is UTC.
    Spark,
    /// DuckDB, in a session whose zone is UTC.
    DuckDb,
}

impl Dialect {
    const ALL: [Self; 4] = [Self::DataFusion, Self::Trino, Self::Spark, Self::DuckDb];

    /// Spells `query` for this engine.
    pub fn print(self, query: &Query) -> String {
        Printer::run(Some(self), |printer| printer.query(query))
    }

    /// The engine's name for a type. Times are in microseconds, as Iceberg's are.
    pub(super) fn type_name(self, ty: Type) -> String {
        let name = match (self, ty) {
            (Self::DataFusion | Self::Trino, Type::Timestamp) => "TIMESTAMP(6)",
            (Self::DataFusion | Self::Trino, Type::Instant) => "TIMESTAMP(6) WITH TIME ZONE",
            (Self::Trino, Type::Time) => "TIME(6)",
            (Self::Trino, Type::Text) => "VARCHAR",
            (Self::Trino, Type::Binary) => "VARBINARY",
            (Self::Trino | Self::Spark, Type::Interval) => "INTERVAL DAY TO SECOND",
            (Self::Spark, Type::Timestamp) => "TIMESTAMP_NTZ",
            (Self::Spark, Type::Instant) => "TIMESTAMP",
            (Self::Spark, Type::Text) => "STRING",
            (Self::Spark, Type::Binary) => "BINARY",
            _ => return ty.to_string(),
        };
        name.to_owned()
    }
}

/// An interval as the standard spells it, which has either months or a length of time.
pub(super) fn standard_interval(Interval { months, days, micros }: Interval) -> String {
    if months != 0 {
        return format!("INTERVAL '{months}' MONTH");
    } else if micros == 0 {
        return format!("INTERVAL '{days}' DAY");
    }
    let micros = i128::from(days) * 86_400_000_000 + i128::from(micros);
    let (sign, micros) = (if micros < 0 { "-" } else { "" }, micros.unsigned_abs());
    let seconds = format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000);
    format!("INTERVAL '{sign}{}' SECOND", seconds.trim_end_matches('0').trim_end_matches('.'))
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DataFusion => "datafusion",
            Self::Trino => "trino",
            Self::Spark => "spark",
            Self::DuckDb => "duckdb",
        })
    }
}

impl FromStr for Dialect {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            Error::unknown("dialect", name, []).help("use datafusion, trino, spark or duckdb")
        })
    }
}
