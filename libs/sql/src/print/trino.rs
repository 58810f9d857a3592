//! The statements that Trino is given: a printed query at its tables' snapshots, and what is made of one.

use std::collections::BTreeMap;

use super::{Dialect, Printer};
use crate::{TableName, ast::Ident};

/// A query that was printed for Trino, with its tables pinned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TrinoQuery(String);

impl TrinoQuery {
    /// Has `sql` read, for each of its tables, the table and the snapshot that `versions` has in
    /// its place. Fails with a table that they lack.
    pub fn pinned(
        sql: &str,
        versions: &BTreeMap<TableName, (TableName, i64)>,
    ) -> Result<Self, TableName> {
        let (mut printer, mut rest) = (Printer::new(Some(Dialect::Trino)), sql);
        while let Some(start) = rest.find(['"', '\'']) {
            let (words, quoted) = rest.split_at(start);
            printer.push(words);
            match table_at(quoted).filter(|_| opens_relation(words)) {
                Some((named, after)) => {
                    let (table, snapshot) = versions.get(&named).ok_or(named)?;
                    printer.table_name(table);
                    printer.push(&format!(" FOR VERSION AS OF {snapshot}"));
                    rest = after;
                }
                None => {
                    rest = unquote(quoted).1;
                    printer.push(&quoted[..quoted.len() - rest.len()]);
                }
            }
        }
        Ok(Self(printer.out + rest))
    }

    /// The query.
    pub fn rows(self) -> String {
        self.0
    }

    /// A query with the same columns, and no rows.
    pub fn columns(self) -> String {
        format!("SELECT * FROM (\n{}\n) LIMIT 0", self.0)
    }

    /// The statement that adds the query's rows to `table`, whose `columns` they have by name.
    pub fn insert_into(self, table: &TableName, columns: &[String]) -> String {
        let columns: Vec<_> = columns.iter().map(Ident::new).collect();
        Printer::run(Some(Dialect::Trino), |p| {
            p.push("INSERT INTO ");
            p.table_name(table);
            p.parenthesised(|p| p.names(&columns, ", "));
            p.new_line("SELECT ");
            p.names(&columns, ", ");
            p.out.extend([" FROM (\n", &self.0, "\n)"]);
        })
    }
}

impl Printer {
    fn table_name(&mut self, table: &TableName) {
        self.names(&[Ident::new(&table.namespace), Ident::new(&table.name)], ".");
    }
}

/// Whether a table comes after these words. The printer starts a line with each FROM and each join,
/// which tells them from the FROM of `IS DISTINCT FROM`.
fn opens_relation(words: &str) -> bool {
    let line = words.rsplit_once('\n').map_or("", |(_, line)| line);
    let line = line.trim_start().trim_end_matches('(');
    line == "FROM " || line.ends_with("JOIN ")
}

/// The `"namespace"."name"` that `sql` starts with, and what follows it.
fn table_at(sql: &str) -> Option<(TableName, &str)> {
    let (namespace, rest) = unquote(sql);
    let (name, rest) = unquote(rest.strip_prefix('.')?);
    Some((TableName { namespace, name }, rest))
}

/// The name or text that `sql` starts with, and what follows its closing quote.
fn unquote(sql: &str) -> (String, &str) {
    let (mut chars, mut text) = (sql.chars(), String::new());
    let quote = chars.next();
    while let Some(c) = chars.next() {
        if Some(c) == quote {
            if !chars.as_str().starts_with(c) {
                break;
            }
            chars.next();
        }
        text.push(c);
    }
    (text, chars.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pinned(sql: &str) -> Result<String, TableName> {
        let version = |from: &str, to: &str, id| (from.parse().unwrap(), (to.parse().unwrap(), id));
        let versions = [version("a.b", "a.b", 7), version(r#"a."c""d""#, "scratch.t", -8)].into();
        let printed = Dialect::Trino.print(&crate::parse(sql).unwrap().query);
        let words = |query: TrinoQuery| Vec::from_iter(query.0.split_whitespace()).join(" ");
        TrinoQuery::pinned(&printed, &versions).map(words)
    }

    #[test]
    fn tables_are_pinned_and_what_looks_like_one_is_not() {
        let sql = "SELECT a.b, '\nFROM \"a\".\"b\" it''s' FROM a.b AS a \
                   LEFT JOIN (a.\"c\"\"d\" AS x CROSS JOIN a.b AS y) ON x.k IS DISTINCT FROM a.b";
        assert_eq!(
            pinned(sql).unwrap(),
            r#"SELECT "a"."b", ' FROM "a"."b" it''s' FROM "a"."b" FOR VERSION AS OF 7 AS "a" LEFT JOIN ("scratch"."t" FOR VERSION AS OF -8 AS "x" CROSS JOIN "a"."b" FOR VERSION AS OF 7 AS "y") ON ("x"."k" IS DISTINCT FROM "a"."b")"#
        );
    }

    #[test]
    fn a_table_that_is_not_pinned_is_not_read() {
        assert_eq!(pinned("SELECT 1 FROM a.other"), Err("a.other".parse().unwrap()));
    }
}
