//! Which queries are about PostgreSQL's catalog, and which are the gateway's.

use super::lex::{self, Cursor, Kind, Token};
use super::{Origin, idioms, probe};

/// Functions that only the catalog has, besides those that begin with `pg_`.
const SYSTEM_FUNCTIONS: &[&str] = &[
    "col_description",
    "current_database",
    "current_schemas",
    "current_setting",
    "format_type",
    "has_database_privilege",
    "has_schema_privilege",
    "has_table_privilege",
    "obj_description",
    "quote_ident",
    "set_config",
    "to_regclass",
    "to_regtype",
    "version",
];
const SYSTEM_WORDS: &[&str] = &[
    "current_catalog",
    "current_role",
    "current_schema",
    "current_user",
    "regclass",
    "regtype",
    "session_user",
];
/// What cannot be answered without the columns of `magic.all`.
const COLUMN_READERS: &[&str] =
    &["col_description", "columns", "pg_attribute", "pg_class", "pg_description"];
const SCHEMA: &str = "magic.";

/// A statement that gives rows.
#[derive(Clone, Debug)]
pub(crate) enum Query {
    /// For the gateway.
    Data(Sql),
    /// Asks for every column of `magic.all`, and no row.
    Probe,
    Catalog {
        sql: Sql,
        reads_columns: bool,
    },
    /// One variable, or all.
    Show(Option<String>),
}

/// A query's text, and where it was in its message.
#[derive(Clone, Debug)]
pub(crate) struct Sql {
    pub(crate) text: String,
    characters_before: usize,
    /// The bytes of `text` at which the schema was put in.
    insertions: Vec<usize>,
}

impl Sql {
    /// The byte at which a name first stands.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        Some(lex::tokens(&self.text).iter().find(|token| token.names(name))?.start)
    }

    /// Where a byte of the text was in the message, in characters from 1.
    pub(crate) fn position(&self, byte: usize) -> Option<usize> {
        let inserted = self.insertions.iter().map(|at| byte.saturating_sub(*at).min(SCHEMA.len()));
        Some(
            self.characters_before + self.text.get(..byte)?.chars().count() + 1
                - inserted.sum::<usize>(),
        )
    }
}

pub(super) fn read(origin: Origin, tokens: &[Token]) -> Query {
    let (start, end) = (origin.byte, tokens.last().map_or(origin.byte, Token::end));
    let written = idioms::respell(&origin.message[start..end], tokens);
    let sql = |unqualified: Vec<usize>| {
        let (mut text, mut insertions, mut from) = (String::new(), Vec::new(), 0);
        for at in unqualified.into_iter().map(|at| at - start) {
            text.push_str(&written[from..at]);
            insertions.push(text.len());
            text.push_str(SCHEMA);
            from = at;
        }
        text.push_str(&written[from..]);
        Sql { text, characters_before: origin.characters, insertions }
    };
    if probe::is_probe(Cursor(tokens)) {
        Query::Probe
    } else if is_about_catalog(tokens) {
        let reads_columns =
            tokens.iter().any(|token| COLUMN_READERS.iter().any(|name| token.names(name)));
        Query::Catalog { sql: sql(Vec::new()), reads_columns }
    } else {
        Query::Data(sql(unqualified(tokens)))
    }
}

fn is_about_catalog(tokens: &[Token]) -> bool {
    let is_system = |at: usize| {
        let (token, before) = (&tokens[at], at.checked_sub(1).map(|before| &tokens[before]));
        let precedes = |symbol| tokens.get(at + 1).is_some_and(|next| next.is(symbol));
        let has_prefix =
            matches!(token.kind, Kind::Word | Kind::QuotedName) && token.value().starts_with("pg_");
        if precedes(".") {
            token.names("pg_catalog") || token.names("information_schema")
        } else if precedes("(") && (has_prefix || token.is_any(SYSTEM_FUNCTIONS)) {
            true
        } else {
            token.is_any(SYSTEM_WORDS)
                || has_prefix && before.is_some_and(|word| word.is_any(&["from", "join"]))
        }
    };
    let reads_magic = tokens.windows(2).any(|pair| pair[0].names("magic") && pair[1].is("."));
    !reads_magic && unqualified(tokens).is_empty() && (0..tokens.len()).any(is_system)
}

/// Where `"all"` is a table with no schema. Tools leave out the one that is on the search path.
fn unqualified(tokens: &[Token]) -> Vec<usize> {
    let is_all = |token: &Token| token.text == "\"all\"";
    let is_own = tokens.windows(2).any(|pair| pair[0].is_any(&["with", ","]) && is_all(&pair[1]));
    let is_table = |at: &usize| {
        tokens[at - 1].is_any(&["from", "join"])
            && is_all(&tokens[*at])
            && tokens.get(at + 1).is_none_or(|next| !next.is("."))
    };
    let has_own =
        is_own && tokens.windows(3).any(|it| is_all(&it[0]) && it[1].is("as") && it[2].is("("));
    (1..tokens.len()).filter(|at| !has_own && is_table(at)).map(|at| tokens[at].start).collect()
}
