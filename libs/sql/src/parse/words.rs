//! The words that cannot be names without quotes.

/// Whether a lower-case word is reserved. `user`, `date`, `month` and most other keywords are not.
pub(crate) fn is_reserved(word: &str) -> bool {
    let is_grammar = matches!(
        word,
        "all"
            | "and"
            | "as"
            | "asc"
            | "between"
            | "case"
            | "cast"
            | "cross"
            | "current_date"
            | "current_timestamp"
            | "desc"
            | "distinct"
            | "else"
            | "end"
            | "except"
            | "false"
            | "fetch"
            | "from"
            | "full"
            | "group"
            | "having"
            | "ilike"
            | "in"
            | "inner"
            | "intersect"
            | "is"
            | "join"
            | "left"
            | "like"
            | "limit"
            | "not"
            | "null"
            | "offset"
            | "on"
            | "or"
            | "order"
            | "qualify"
            | "right"
            | "select"
            | "then"
            | "true"
            | "union"
            | "using"
            | "when"
            | "where"
            | "window"
            | "with"
    );
    is_grammar || unsupported(word).is_some()
}

/// The feature that a word begins in other dialects. Such a word is reserved so that it is
/// refused by name, rather than taken for an alias.
pub(super) fn unsupported(word: &str) -> Option<&'static str> {
    Some(match word {
        "anti" => "ANTI JOIN",
        "any" => "ANY",
        "array" => "ARRAY",
        "asof" => "ASOF JOIN",
        "collate" => "COLLATE",
        "for" => "FOR",
        "into" => "SELECT INTO",
        "isnull" => "ISNULL",
        "lateral" => "LATERAL",
        "natural" => "NATURAL JOIN",
        "notnull" => "NOTNULL",
        "outer" => "OUTER without LEFT, RIGHT or FULL",
        "pivot" => "PIVOT",
        "positional" => "POSITIONAL JOIN",
        "prewhere" => "PREWHERE",
        "semi" => "SEMI JOIN",
        "similar" => "SIMILAR TO",
        "some" => "SOME",
        "symmetric" => "BETWEEN SYMMETRIC",
        "tablesample" => "TABLESAMPLE",
        "unpivot" => "UNPIVOT",
        _ => return None,
    })
}

/// Whether a lower-case word begins a statement that is not a query.
pub(super) fn begins_command(word: &str) -> bool {
    const COMMANDS: &[&str] = &[
        "alter", "analyze", "attach", "begin", "call", "commit", "copy", "create", "delete",
        "describe", "drop", "execute", "explain", "grant", "insert", "load", "merge", "prepare",
        "revoke", "rollback", "set", "show", "truncate", "update", "use", "vacuum",
    ];
    COMMANDS.contains(&word)
}
