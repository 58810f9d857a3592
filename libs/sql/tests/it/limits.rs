use noctua_sql::{Dialect, ErrorKind, MAX_DEPTH, MAX_SQL_BYTES, parse};

use crate::with_stack;

/// Every way for SQL to get taller, `n` times over.
fn towers(n: usize) -> Vec<String> {
    let nest = |open: &str, inner: &str, close: &str| {
        format!("{}{inner}{}", open.repeat(n), close.repeat(n))
    };
    vec![
        format!("SELECT 1{}", "+1".repeat(n)),
        format!("SELECT a{}", "::int".repeat(n)),
        format!("SELECT a{}", " IS NULL".repeat(n)),
        format!("SELECT {}", nest("NOT ", "a", "")),
        format!("SELECT {}", nest("- ", "a", "")),
        format!("SELECT {}", nest("ABS(", "a", ")")),
        format!("SELECT {}", nest("(", "1", "+1)")),
        format!("SELECT {}", nest("CASE WHEN a THEN ", "1", " END")),
        format!("SELECT {}", nest("FILL(", "AGG(m)", ")")),
        format!("SELECT {}", nest("FOLLOWED_BY(s ON k WHERE ", "a", ")")),
        format!("SELECT 1{}", " UNION SELECT 1".repeat(n)),
        format!("SELECT 1 FROM t{}", " JOIN t ON a".repeat(n)),
        format!("SELECT 1 FROM t{}", ", t".repeat(n)),
        nest("SELECT a FROM (", "SELECT 1", ")"),
    ]
}

#[test]
fn sql_near_the_depth_limit_can_be_copied_and_printed() {
    with_stack(|| {
        for sql in towers(MAX_DEPTH - 6) {
            let statement = parse(&sql).unwrap_or_else(|error| panic!("{}: {error}", &sql[..40]));
            assert_eq!(parse(&statement.to_string()).unwrap(), statement.clone());
        }
    });
}

#[test]
fn sql_past_the_depth_limit_is_refused() {
    with_stack(|| {
        let parentheses =
            ["SELECT ", "", "SELECT 1 FROM "].map(|s| format!("{s}{}", "(".repeat(5_000)));
        let chains_of_chains =
            format!("SELECT {}1{}", "(".repeat(9), format!("{})", "+1".repeat(99)).repeat(9));
        let zones = format!("SELECT a{}", " AT TIME ZONE 'UTC'".repeat(5_000));
        let tall = towers(MAX_DEPTH + 1).into_iter().chain(towers(5_000));
        for sql in tall.chain(parentheses).chain([chains_of_chains, zones]) {
            assert_eq!(
                parse(&sql).map(drop).map_err(|e| e.kind),
                Err(ErrorKind::Limit),
                "{}",
                &sql[..40]
            );
        }
    });
}

#[test]
fn sql_past_the_size_limit_is_refused() {
    let sql = format!("SELECT 1{}", " ".repeat(MAX_SQL_BYTES - 7));
    assert_eq!(parse(&sql).unwrap_err().kind, ErrorKind::Limit);
}

#[test]
fn long_runs_are_flat_and_reach_the_engine_balanced() {
    with_stack(|| {
        let flat = format!("SELECT a{}", " OR a".repeat(1_000));
        let nested = format!("SELECT {}a{}", "(".repeat(1_000), " OR a)".repeat(1_000));
        let statement = parse(&flat).unwrap();
        assert_eq!(parse(&nested).unwrap(), statement);

        let physical = Dialect::DataFusion.print(&statement.query);
        let longest_run = physical.split(['(', ')']).map(|run| run.matches("OR").count()).max();
        assert_eq!(longest_run, Some(15));
        assert_eq!(parse(&physical).unwrap(), statement);
    });
}
