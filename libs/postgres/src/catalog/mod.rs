//! Answers queries of `pg_catalog` and `information_schema`, from what the caller may see.
//!
//! Tools ask about much that Noctua has none of, in SQL that MinervaSQL is not meant to be. So a
//! small interpreter runs these queries, and it is lazy: a `pg_` table that it does not know is
//! empty and has any column, and what it cannot compute fails only when a row needs it.
//!
//! A query is bound to closures with known types, which is all that describing it takes.

mod casts;
mod datum;
mod expr;
mod from;
mod functions;
mod grammar;
mod operators;
mod query;
mod scope;
mod select;
mod summaries;
mod tables;
mod world;

use noctua_api::v1;
use sqlparser::ast::Statement;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use self::grammar::Grammar;
use self::scope::{Binder, Env, Relation, Scope};
use self::world::World;
use crate::failure::{Failure, Result, state};
use crate::gateway::{Answer, Offered};
use crate::session::Variables;
use crate::statement::Sql;
use crate::values::{Column, Type};

/// Several times the longest that a tool is known to send. It bounds the height of the tree.
const MAX_TOKENS: usize = 10_000;

/// All that a query of the catalog can read.
pub(crate) struct Facts {
    pub(crate) offered: Vec<Offered>,
    pub(crate) variables: Variables,
    pub(crate) database: String,
    pub(crate) pid: i32,
    pub(crate) parameters: Vec<v1::Value>,
}

/// What a call of `set_config` asks of the session.
pub(crate) struct Change {
    pub(crate) name: String,
    pub(crate) value: Option<String>,
    pub(crate) is_local: bool,
}

pub(crate) async fn describe(sql: Sql, facts: Facts) -> Result<Vec<Column>> {
    aside(move || Ok(columns(&bind(&sql, &World::new(facts))?))).await
}

pub(crate) async fn answer(sql: Sql, facts: Facts) -> Result<(Answer, Vec<Change>)> {
    aside(move || {
        let world = World::new(facts);
        let relation = bind(&sql, &world)?;
        let rows = (relation.rows)(&Env::root(&world))?;
        let send = |row: &Vec<datum::Datum>| {
            let values = row.iter().zip(&relation.fields);
            let values = values.map(|(datum, field)| casts::shown(datum, field.ty).into());
            v1::Row { values: values.collect() }
        };
        let answer = Answer::of(columns(&relation), rows.iter().map(send).collect());
        Ok((answer, world.changes.take()))
    })
    .await
}

/// A large model's catalog takes long enough to hold up other sessions.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::internal)?
}

fn bind(sql: &Sql, world: &World) -> Result<Relation> {
    let syntax =
        |error: &dyn std::error::Error| Failure::new(state::SYNTAX_ERROR, error.to_string());
    let dialect = Grammar::allowing(5 * MAX_TOKENS);
    let mut tokens = Tokenizer::new(&dialect, &sql.text)
        .tokenize_with_location()
        .map_err(|error| syntax(&error))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    if tokens.len() > MAX_TOKENS {
        return Err(Failure::limit(format!(
            "a query of the catalog may have {MAX_TOKENS} tokens at most"
        )));
    }
    let parsed = Parser::new(&dialect).with_tokens_with_locations(tokens).parse_statements();
    if dialect.is_spent() {
        return Err(Failure::limit("this query of the catalog takes too long to parse"));
    }
    match &parsed.map_err(|error| syntax(&error))?[..] {
        [Statement::Query(query)] => Binder::new(world).query(query, &Scope::root()),
        _ => Err(Failure::unsupported("only queries run: the catalog cannot be changed")),
    }
}

fn columns(relation: &Relation) -> Vec<Column> {
    let sent = |ty| match ty {
        Type::Bool | Type::Char | Type::Name | Type::Varchar | Type::Float4 | Type::TextArray => ty,
        _ if ty.is_integer() => ty,
        _ => Type::Text,
    };
    relation.fields.iter().map(|field| Column::new(&field.name, sent(field.ty))).collect()
}

/// What the interpreter cannot do.
fn lacks(what: impl std::fmt::Display) -> Failure {
    let what = what.to_string();
    Failure::unsupported(format!("`{what:.120}` is not supported in queries of the catalog"))
}
