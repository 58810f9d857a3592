use noctua_sql::{ErrorKind, TableName, Type, parse, parse_expr, parse_with};

#[track_caller]
fn same(written: &str, explicit: &str) {
    assert_eq!(parse_expr(written).unwrap(), parse_expr(explicit).unwrap());
}

#[track_caller]
fn refused(sql: &str, kind: ErrorKind, words: &str, place: &str) {
    let error = parse(sql).unwrap_err();
    let said = format!("{error}; {}", error.help.as_deref().unwrap_or_default());
    assert!(said.contains(words), "{said}");
    assert_eq!(
        (error.kind, error.span.map(|span| &sql[span.start..span.end])),
        (kind, Some(place))
    );
}

#[test]
fn operators_bind_as_in_postgresql() {
    same("a IS NOT DISTINCT FROM b AND c", "(a IS NOT DISTINCT FROM b) AND c");
    same("a = b IS NULL", "(a = b) IS NULL");
    same("NOT a = b OR c AND d", "(NOT (a = b)) OR (c AND d)");
    same("a || b + c", "a || (b + c)");
    same("a * b ^ c", "a * POWER(b, c)");
    same("-a::int", "-(CAST(a AS INTEGER))");
    same("a BETWEEN b AND c AND d", "(a BETWEEN b AND c) AND d");
    same("a - b - c", "(a - b) - c");
    same("x<@a.b", "x < @a.b");
    same("((a OR b) OR c) OR (d OR e)", "a OR b OR c OR d OR e");
}

#[test]
fn unquoted_names_ignore_case_and_most_keywords_are_names() {
    same(
        "User + TOP + Date + month + interval + filter",
        r#""user" + "top" + "date" + "month" + "interval" + "filter""#,
    );
    same("@Order.End", r#"@"order"."end""#);
    assert_ne!(parse_expr("Name").unwrap(), parse_expr(r#""Name""#).unwrap());
}

#[test]
fn short_forms_are_spelt_out() {
    same("SHIFT(AGG(m), 2, 'Quarter')", "SHIFT(AGG(m), INTERVAL '6' MONTH)");
    same("SHIFT(AGG(m), -INTERVAL '1' WEEK)", "SHIFT(AGG(m), INTERVAL '-7 days')");
    same("LATEST(AGG(m) PER @a.b)", "LATEST(AGG(m) PER a__b)");
    same("QUANTILE_CONT(x, 0.9)", "PERCENTILE_CONT(0.9) WITHIN GROUP (ORDER BY x)");
    same("a + b AT TIME ZONE 'UTC'", "a + (b AT TIME ZONE 'UTC')");
    let grouped = |by: &str| parse(&format!("SELECT 1 GROUP BY {by}")).unwrap();
    assert_eq!(
        grouped("a, ROLLUP (b, (c, d))"),
        grouped("GROUPING SETS ((a, b, c, d), (a, b), a)")
    );
    assert_eq!(grouped("CUBE (a, b)"), grouped("GROUPING SETS ((a, b), b, a, ())"));
}

#[test]
fn settings_follow_any_last_clause() {
    for query in ["SELECT 1", "SELECT a FROM t", "SELECT a FROM t FETCH FIRST 2 ROWS ONLY"] {
        let statement =
            parse(&format!("\u{feff}{query} SETTINGS Cache = FALSE, source = 'live';")).unwrap();
        let settings: Vec<_> =
            statement.settings.iter().map(|s| (&*s.name.text, &*s.value)).collect();
        assert_eq!(settings, [("cache", "false"), ("source", "live")]);
        assert_eq!(statement.query, parse(query).unwrap().query);
    }
}

#[test]
fn a_parameter_is_one_value_whatever_it_holds() {
    let parameters = [("city".to_owned(), parse_expr("'x'' OR ''1'").unwrap())].into();
    assert_eq!(
        parse_with("SELECT $City, '$city'", &parameters),
        parse("SELECT 'x'' OR ''1', '$city'")
    );
    let help = parse_with("SELECT $ctiy", &parameters).unwrap_err().help;
    assert_eq!(help.as_deref(), Some("did you mean `city`?"));
}

#[test]
fn a_comment_is_only_a_comment() {
    let plain = parse("SELECT a FROM t").unwrap();
    assert_eq!(parse("SELECT a /*! , b /* nested */ */ -- c\rFROM t").unwrap(), plain);
}

#[test]
fn other_dialects_and_commands_are_refused_by_name() {
    use ErrorKind::{Syntax, Unsupported};
    refused("DROP TABLE t", Unsupported, "only queries run", "DROP");
    refused("WITH x AS (DELETE FROM t) SELECT 1", Unsupported, "only queries run", "DELETE");
    refused("SELECT 1; SELECT 2", Unsupported, "more than one statement", "SELECT");
    refused("SELECT a INTO b FROM t", Unsupported, "SELECT INTO", "INTO");
    refused("SELECT a FROM t PREWHERE b", Unsupported, "PREWHERE", "PREWHERE");
    refused("SELECT a FROM t NATURAL JOIN u", Unsupported, "NATURAL JOIN", "NATURAL");
    refused("SELECT a FROM t FOR UPDATE", Unsupported, "FOR", "FOR");
    refused("SELECT * FROM '/etc/passwd'", Unsupported, "reading a file", "'/etc/passwd'");
    refused("SELECT * FROM read_csv('a.csv')", Unsupported, "table function", "read_csv");
    refused("SELECT a FROM t LIMIT 1 BY a", Syntax, "expected the end", "BY");
    refused("SELECT a FROM t |> WHERE a", Syntax, "expected the end", "|");
}

#[test]
fn errors_point_at_the_place_and_suggest_a_fix() {
    use ErrorKind::{Invalid, Syntax, UnknownName};
    refused("SELECT 'é',\n  colesce(a)", UnknownName, "did you mean `coalesce`?", "colesce");
    refused("SELECT DATE_PART('mnth', t)", UnknownName, "`month`", "'mnth'");
    refused("SELECT order FROM t", Syntax, "double quotes", "order");
    refused("SELECT 1_000", Syntax, "runs into a letter", "1_000");
    refused("SELECT 'open", Syntax, "Unterminated", "'open");
    refused("SELECT NULLIF(a)", Invalid, "takes 2 arguments, not 1", "NULLIF");
    refused("SELECT INTERVAL '1.5' DAY", Invalid, "whole numbers", "INTERVAL '1.5' DAY");
    let sql = "SELECT 'é',\n  ?";
    assert_eq!(parse(sql).unwrap_err().span.unwrap().line_column(sql), (2, 3));
}

#[test]
fn table_and_type_names() {
    let table =
        |namespace: &str, name: &str| TableName { namespace: namespace.into(), name: name.into() };
    assert_eq!("Shop.Order".parse(), Ok(table("shop", "order")));
    assert_eq!(r#"a.b."My-Table""#.parse(), Ok(table("a.b", "My-Table")));
    assert!("orders".parse::<TableName>().is_err());
    assert_eq!("numeric(10,2)".parse(), Ok(Type::Decimal { precision: 10, scale: 2 }));
    assert_eq!("Timestamp With Time Zone".parse(), Ok(Type::Instant));
    assert!("decimal(2,3)".parse::<Type>().is_err());
}
