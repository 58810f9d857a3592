//! The statements that are about the session: variables, transactions and cursors.

use super::lex::{Cursor, Kind};
use super::{Origin, Query, Statement, query};
use crate::failure::{Failure, Result, state};

/// A statement that gives no rows. In each, a missing name means all.
#[derive(Debug)]
pub(crate) enum Command {
    /// With no value, back to how the session began.
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
    },
    Reset(Option<String>),
    /// `SET TRANSACTION`, which changes nothing.
    SetTransaction {
        wants_snapshot: bool,
    },
    Begin {
        wants_snapshot: bool,
    },
    End {
        commits: bool,
        chains: bool,
    },
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    DiscardAll,
    Deallocate(Option<String>),
    Declare {
        cursor: String,
        is_held: bool,
        query: Query,
    },
    Close(Option<String>),
    /// It clears what Noctua never has. This is its tag.
    Moot(&'static str),
}

/// Gives nothing if the statement is a query.
pub(super) fn read(origin: Origin, mut cursor: Cursor) -> Result<Option<Statement>> {
    let end = cursor.0.last().map_or(origin.byte, |last| last.end());
    let Some(verb) = cursor.take_if(|verb| verb.kind == Kind::Word) else { return Ok(None) };
    let rest = &mut cursor;
    let statement = match verb.value().as_str() {
        "show" => name_or_all(rest, variable).map(Query::Show).map(Statement::Query),
        "fetch" => fetch(rest),
        verb => match verb {
            "set" => set(rest),
            "reset" => name_or_all(rest, variable).map(Command::Reset),
            "begin" => begin(rest),
            "start" => {
                rest.0.first().filter(|word| word.is("transaction")).and_then(|_| begin(rest))
            }
            "commit" | "end" => finish(rest, true),
            "rollback" | "abort" => finish(rest, false),
            "savepoint" => rest.name().map(Command::Savepoint),
            "release" => after(rest, "savepoint").name().map(Command::Release),
            "discard" if rest.eat("all") => Some(Command::DiscardAll),
            "discard" => rest
                .eat_any(&["plans", "sequences", "temp", "temporary"])
                .then_some(Command::Moot("DISCARD")),
            "unlisten" => rest.take_if(|_| true).map(|_| Command::Moot("UNLISTEN")),
            "deallocate" => {
                name_or_all(after(rest, "prepare"), Cursor::name).map(Command::Deallocate)
            }
            "declare" => declare(origin, rest),
            "close" => name_or_all(rest, Cursor::name).map(Command::Close),
            _ => return Ok(None),
        }
        .map(Statement::Command),
    };
    let (message, byte) = match (statement, cursor.0.first()) {
        (Some(statement), None) => return Ok(Some(statement)),
        (_, Some(token)) => {
            (format!("syntax error at or near \"{:.80}\"", token.text), token.start)
        }
        (None, None) => ("syntax error at end of input".to_owned(), end),
    };
    Err(Failure::new(state::SYNTAX_ERROR, message).at(Some(origin.moved_to(byte).characters + 1)))
}

/// Skips a word that may be left out.
fn after<'c, 'a>(cursor: &'c mut Cursor<'a>, word: &str) -> &'c mut Cursor<'a> {
    cursor.eat(word);
    cursor
}

fn name_or_all<'a>(
    cursor: &mut Cursor<'a>,
    name: fn(&mut Cursor<'a>) -> Option<String>,
) -> Option<Option<String>> {
    if cursor.eat("all") { Some(None) } else { name(cursor).map(Some) }
}

fn variable(cursor: &mut Cursor) -> Option<String> {
    let phrases = [
        ("time zone", "timezone"),
        ("transaction isolation level", "transaction_isolation"),
        ("session authorization", "session_authorization"),
        ("names", "client_encoding"),
        ("schema", "search_path"),
    ];
    if let Some((_, name)) = phrases.iter().find(|(words, _)| cursor.eat(words)) {
        return Some((*name).to_owned());
    }
    let mut name = cursor.name()?;
    while cursor.eat(".") {
        name.push('.');
        name.push_str(&cursor.name()?);
    }
    Some(name)
}

fn set(cursor: &mut Cursor) -> Option<Command> {
    let is_local = cursor.eat("local");
    if cursor.0.get(1).is_some_and(|second| !second.is("authorization")) {
        cursor.eat("session");
    }
    if cursor.eat_any(&["transaction", "characteristics as transaction"]) {
        return Some(Command::SetTransaction { wants_snapshot: modes(cursor) });
    }
    let name = variable(cursor)?;
    cursor.eat_any(&["=", "to"]);
    if cursor.eat_any(&["default", "local"]) {
        return Some(Command::Set { name, value: None, is_local });
    }
    // As in SETTINGS, a value may be written with its type.
    cursor.eat_any(&["date", "interval", "timestamp", "timestamptz"]);
    let mut items = Vec::new();
    loop {
        let sign = if cursor.eat("-") { "-" } else { "" };
        let item = cursor.take_if(|token| !matches!(token.kind, Kind::Symbol | Kind::Parameter))?;
        items.push(format!("{sign}{}", item.value()));
        if !cursor.eat(",") {
            return Some(Command::Set { name, value: Some(items.join(", ")), is_local });
        }
    }
}

fn begin(cursor: &mut Cursor) -> Option<Command> {
    cursor.eat_any(&["work", "transaction"]);
    Some(Command::Begin { wants_snapshot: modes(cursor) })
}

/// Reads a transaction's modes, and tells whether they ask for one snapshot throughout.
fn modes(cursor: &mut Cursor) -> bool {
    let others = [
        ",",
        "isolation level read committed",
        "isolation level read uncommitted",
        "read only",
        "read write",
        "deferrable",
        "not deferrable",
    ];
    let mut wants_snapshot = false;
    loop {
        if cursor.eat_any(&["isolation level repeatable read", "isolation level serializable"]) {
            wants_snapshot = true;
        } else if !cursor.eat_any(&others) {
            return wants_snapshot;
        }
    }
}

fn finish(cursor: &mut Cursor, commits: bool) -> Option<Command> {
    cursor.eat_any(&["work", "transaction"]);
    if !commits && cursor.eat("to") {
        return after(cursor, "savepoint").name().map(Command::RollbackTo);
    }
    Some(Command::End { commits, chains: after(cursor, "and no chain").eat("and chain") })
}

fn declare(origin: Origin, cursor: &mut Cursor) -> Option<Command> {
    let name = cursor.name()?;
    while cursor.eat_any(&["asensitive", "insensitive", "no scroll"]) {}
    cursor.eat("cursor").then_some(())?;
    let is_held = after(cursor, "without hold").eat("with hold");
    cursor.eat("for").then_some(())?;
    let tokens = std::mem::take(&mut cursor.0);
    let query = query::read(origin.moved_to(tokens.first()?.start), tokens);
    Some(Command::Declare { cursor: name, is_held, query })
}

fn fetch(cursor: &mut Cursor) -> Option<Statement> {
    cursor.eat_any(&["next", "forward"]);
    let count = match cursor.take_if(|token| token.kind == Kind::Number || token.is("all")) {
        Some(all) if all.is("all") => None,
        Some(count) => Some(count.text.parse().ok()?),
        None => Some(1),
    };
    cursor.eat_any(&["from", "in"]);
    Some(Statement::Fetch { cursor: cursor.name()?, count })
}
