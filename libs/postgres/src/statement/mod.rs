//! Parts a message into statements, and tells who answers each.

mod command;
mod idioms;
mod lex;
mod probe;
mod query;

pub(crate) use command::Command;
pub(crate) use query::{Query, Sql};

use self::lex::{Cursor, Kind, Token};
use crate::failure::{Failure, Result, state};
use crate::values::Type;

/// The protocol counts parameters in 16 bits.
const MAX_PARAMETERS: usize = u16::MAX as usize;
/// The most statements in one message.
const MAX_STATEMENTS: usize = 10_000;

/// One statement.
#[derive(Debug)]
pub(crate) enum Statement {
    Empty,
    /// It gives rows.
    Query(Query),
    /// It changes the session.
    Command(Command),
    /// It gives a cursor's next rows, or all that are left.
    Fetch {
        cursor: String,
        count: Option<u64>,
    },
}

/// The statements of a simple query. If one is malformed, none is run.
pub(crate) fn read_all(message: &str) -> Result<Vec<Statement>> {
    read_tokens(message, &lex::tokens(message))
}

/// The statement to prepare, and the type that its text gives each parameter, if any.
pub(crate) fn read_one(message: &str) -> Result<(Statement, Vec<Option<Type>>)> {
    let tokens = lex::tokens(message);
    let mut statements = read_tokens(message, &tokens)?;
    match (statements.pop(), statements.is_empty()) {
        (Some(statement), true) => Ok((statement, parameters(&tokens)?)),
        _ => {
            let message = "cannot insert multiple commands into a prepared statement";
            Err(Failure::new(state::SYNTAX_ERROR, message))
        }
    }
}

fn read_tokens(message: &str, tokens: &[Token]) -> Result<Vec<Statement>> {
    let (mut statements, mut origin) = (Vec::new(), Origin { message, byte: 0, characters: 0 });
    for tokens in tokens.split(|token| token.is(";")) {
        let Some(first) = tokens.first() else { continue };
        if statements.len() == MAX_STATEMENTS {
            return Err(Failure::limit(format!(
                "a message may hold {MAX_STATEMENTS} statements at most"
            )));
        }
        origin = origin.moved_to(first.start);
        let command = command::read(origin, Cursor(tokens))?;
        statements.push(command.unwrap_or_else(|| Statement::Query(query::read(origin, tokens))));
    }
    if statements.is_empty() {
        statements.push(Statement::Empty);
    }
    Ok(statements)
}

/// A place in a message. Errors count in characters, and tokens in bytes.
#[derive(Clone, Copy)]
struct Origin<'a> {
    message: &'a str,
    byte: usize,
    characters: usize,
}

impl Origin<'_> {
    fn moved_to(self, byte: usize) -> Self {
        let characters = self.characters + self.message[self.byte..byte].chars().count();
        Self { byte, characters, ..self }
    }
}

fn parameters(tokens: &[Token]) -> Result<Vec<Option<Type>>> {
    let mut types = Vec::new();
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Parameter)
    {
        let number = token.text[1..].parse().ok().filter(|n| (1..=MAX_PARAMETERS).contains(n));
        let number = number.ok_or_else(|| {
            Failure::new(state::SYNTAX_ERROR, format!("there can be no parameter {}", token.text))
        })?;
        types.resize(types.len().max(number), None);
        let ty = match (&tokens[..at], &tokens[at + 1..]) {
            (_, [cast, name @ ..]) if cast.is("::") => type_named(name),
            ([.., cast, _], [as_, name @ ..]) if cast.is("cast") && as_.is("as") => {
                type_named(name)
            }
            ([.., before], _) if before.is_any(&["limit", "offset", "first", "next"]) => {
                Some(Type::Int8)
            }
            _ => None,
        };
        types[number - 1] = types[number - 1].or(ty);
    }
    Ok(types)
}

fn type_named(tokens: &[Token]) -> Option<Type> {
    let words: Vec<_> = tokens.iter().take(4).map(|token| token.text).collect();
    let named =
        |count| Type::named(&words[..count].join(" ")).filter(|_| words.get(count) != Some(&"["));
    (1..=words.len()).rev().find_map(named)
}
