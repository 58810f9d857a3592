//! PostgreSQL's grammar, with a bound on the parser's work.
//!
//! The parser backtracks, so each level of `CAST(CAST(...` with a fault in it triples its time.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};

#[derive(Debug)]
pub(super) struct Grammar {
    /// How many more times the parser may start on an expression.
    tries: Cell<usize>,
}

impl Grammar {
    pub(super) fn allowing(tries: usize) -> Self {
        Self { tries: Cell::new(tries) }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.tries.get() == 0
    }
}

/// Leaves methods to [`PostgreSqlDialect`]. Each one that it overrides must be listed.
macro_rules! inherit {
    ($($name:ident($($arg:ident: $ty:ty)?) -> $gives:ty;)*) => {
        $(fn $name(&self $(, $arg: $ty)?) -> $gives {
            PostgreSqlDialect {}.$name($($arg)?)
        })*
    };
    ($($flag:ident)*) => { inherit! { $($flag() -> bool;)* } };
}

impl Dialect for Grammar {
    fn parse_prefix(&self, _: &mut Parser<'_>) -> Option<Result<Expr, ParserError>> {
        self.tries.update(|tries| tries.saturating_sub(1));
        // This is the one error after which the parser tries no other reading.
        self.is_spent().then_some(Err(ParserError::RecursionLimitExceeded))
    }

    inherit! {
        dialect() -> TypeId;
        identifier_quote_style(identifier: &str) -> Option<char>;
        is_delimited_identifier_start(c: char) -> bool;
        is_identifier_start(c: char) -> bool;
        is_identifier_part(c: char) -> bool;
        is_reserved_for_identifier(keyword: Keyword) -> bool;
        is_custom_operator_part(c: char) -> bool;
        get_next_precedence(parser: &Parser<'_>) -> Option<Result<u8, ParserError>>;
        prec_value(precedence: Precedence) -> u8;
    }

    inherit! {
        supports_unicode_string_literal supports_filter_during_aggregation supports_group_by_expr
        allow_extract_custom allow_extract_single_quotes supports_create_index_with_clause
        supports_explain_with_utility_options supports_listen_notify supports_factorial_operator
        supports_bitwise_shift_operators supports_comment_on supports_load_extension
        supports_named_fn_args_with_colon_operator supports_named_fn_args_with_expr_name
        supports_empty_projections supports_nested_comments supports_string_escape_constant
        supports_numeric_literal_underscores supports_array_typedef_with_brackets
        supports_geometric_types supports_set_names supports_alter_column_type_using
        supports_notnull_operator supports_interval_options supports_insert_table_alias
        supports_create_table_like_parenthesized supports_select_wildcard_with_alias
        supports_comma_separated_trim supports_xml_expressions supports_comment_optimizer_hint
    }
}
