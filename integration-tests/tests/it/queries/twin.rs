//! SQLite, which holds the tables and runs each query's twin.

use async_trait::async_trait;
use serde_json::Value;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType};
use sqlx::sqlite::SqliteRow;
use sqlx::{Connection, Row, SqliteConnection, TypeInfo, ValueRef};

use super::seeded::{self, Table};
use super::{output, read};

pub(super) struct Twin(SqliteConnection);

impl Twin {
    pub(super) async fn new() -> Result<Self, sqlx::Error> {
        let mut script = String::new();
        for Table { name, columns, rows } in seeded::tables() {
            let cell = |cell: &Value| match cell {
                Value::String(text) => format!("'{}'", text.replace('\'', "''")),
                other => other.to_string(),
            };
            let row = |row: &Value| row.as_array().unwrap().iter().map(cell).collect::<Vec<_>>();
            let rows: Vec<_> = rows.iter().map(|cells| row(cells).join(",")).collect();
            script += &format!(
                "CREATE TABLE {name} ({columns}); INSERT INTO {name} VALUES ({});",
                rows.join("), (")
            );
        }
        script += &(read("tables.sql") + &read("twins.sql"));
        let mut sqlite = SqliteConnection::connect("sqlite::memory:").await?;
        sqlx::raw_sql(&script).execute(&mut sqlite).await?;
        Ok(Self(sqlite))
    }

    /// The tables that Noctua is to have. The temporary ones are the twins' own.
    pub(super) async fn tables(&mut self) -> Vec<String> {
        self.texts("SELECT name FROM main.sqlite_schema").await
    }

    /// The rows of `table` that pass `condition`, as CSV. No text in them needs quotes.
    pub(super) async fn csv(&mut self, table: &str, condition: &str) -> String {
        let columns = self.texts(&format!("SELECT name FROM pragma_table_info('{table}')")).await;
        let cells: Vec<_> = columns.iter().map(|name| format!("coalesce({name}, '')")).collect();
        let lines = format!("SELECT {} FROM {table} WHERE {condition}", cells.join(" || ',' || "));
        format!("{}\n{}\n", columns.join(","), self.texts(&lines).await.join("\n"))
    }

    async fn texts(&mut self, sql: &str) -> Vec<String> {
        sqlx::query_scalar(sql).fetch_all(&mut self.0).await.unwrap()
    }
}

#[async_trait]
impl AsyncDB for Twin {
    type Error = sqlx::Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, sqlx::Error> {
        let twin = sql.split_once("/* twin").and_then(|(_, twin)| twin.strip_suffix("*/"));
        let twin = twin.unwrap_or_else(|| panic!("this has no twin: {sql}"));
        let cell = |row: &SqliteRow, index| {
            let raw = row.try_get_raw(index).unwrap();
            match raw.type_info().name() {
                _ if raw.is_null() => Value::Null,
                "TEXT" => row.get::<String, _>(index).into(),
                _ => row.get_unchecked::<f64, _>(index).into(),
            }
        };
        let rows = sqlx::query(twin).fetch_all(&mut self.0).await?;
        Ok(output(rows.iter().map(|row| (0..row.len()).map(|index| cell(row, index)).collect())))
    }

    async fn shutdown(&mut self) {}
}
