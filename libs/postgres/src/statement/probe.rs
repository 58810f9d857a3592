//! `SELECT * FROM magic.all LIMIT 0` and its like, with which tools learn a table's columns.
//!
//! No query can select every column, since not every metric goes with every dimension.

use super::lex::{Cursor, Kind};

/// How many times a tool may have wrapped it in `SELECT * FROM (...)`.
const MAX_WRAPPINGS: usize = 8;

pub(super) fn is_probe(mut cursor: Cursor) -> bool {
    select_all(&mut cursor, MAX_WRAPPINGS) == Some(true) && cursor.0.is_empty()
}

/// Reads a query of all the columns, and tells whether it can have no rows.
fn select_all(cursor: &mut Cursor, wrappings: usize) -> Option<bool> {
    cursor.eat("select").then_some(())?;
    while cursor.name().is_some() {
        cursor.eat(".").then_some(())?;
    }
    cursor.eat("* from").then_some(())?;
    let mut is_empty = false;
    if cursor.eat("(") {
        is_empty = select_all(cursor, wrappings.checked_sub(1)?)?;
        cursor.eat(")").then_some(())?;
    } else {
        if cursor.take_if(|token| token.names("magic")).is_some() {
            cursor.eat(".").then_some(())?;
        }
        cursor.take_if(|token| token.names("all"))?;
    }
    cursor.eat("as");
    cursor.take_if(|alias| {
        matches!(alias.kind, Kind::Word | Kind::QuotedName)
            && !alias.is_any(&["where", "limit", "fetch"])
    });
    if cursor.eat("where") {
        let is_bracketed = cursor.eat("(");
        is_empty = is_never(cursor)? && (!is_bracketed || cursor.eat(")"));
        is_empty.then_some(())?;
    }
    if cursor.eat_any(&["limit", "fetch first"]) {
        is_empty |= cursor.take_if(|count| count.kind == Kind::Number)?.is("0");
        cursor.eat_any(&["rows only", "offset 0"]);
    }
    Some(is_empty)
}

fn is_never(cursor: &mut Cursor) -> Option<bool> {
    if cursor.eat("false") {
        return Some(true);
    }
    let number = |cursor: &mut Cursor| cursor.take_if(|_| true)?.text.parse::<u64>().ok();
    let (left, operator, right) = (number(cursor)?, cursor.take_if(|_| true)?, number(cursor)?);
    match operator.text {
        "=" => Some(left != right),
        "<>" | "!=" => Some(left == right),
        "<" => Some(left >= right),
        ">" => Some(left <= right),
        _ => None,
    }
}
