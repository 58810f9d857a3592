"""Queries of the catalog, against DuckDB's answer on the same rows."""

import psycopg
import pytest

# `c` is information_schema.columns.
QUERIES = [
    (
        "SELECT data_type, COUNT(*), MIN(column_name), SUM(ordinal_position) FROM c "
        "GROUP BY data_type HAVING COUNT(*) > 1 ORDER BY 2 DESC, 1"
    ),
    "SELECT COUNT(*), MAX(column_name), COUNT(DISTINCT data_type) FROM c WHERE 1 = 0",
    "SELECT COUNT(DISTINCT data_type), COUNT(*) FILTER (WHERE data_type = 'text') FROM c",
    "SELECT DISTINCT data_type FROM c ORDER BY 1 LIMIT 3 OFFSET 1",
    "SELECT DISTINCT ON (data_type) column_name FROM c ORDER BY data_type, column_name DESC",
    "SELECT string_agg(column_name, '/' ORDER BY column_name DESC) FROM c",
    "SELECT array_agg(column_name ORDER BY ordinal_position) FROM c",
    (
        "SELECT column_name, row_number() OVER (PARTITION BY data_type ORDER BY column_name DESC) "
        "FROM c ORDER BY 1"
    ),
    (
        "SELECT a.column_name, b.column_name FROM c AS a FULL JOIN c AS b "
        "ON a.data_type = b.data_type AND a.ordinal_position + 6 < b.ordinal_position "
        "ORDER BY 1 NULLS FIRST, 2 DESC NULLS LAST"
    ),
    "SELECT COUNT(*) FROM c AS a, c AS b WHERE a.data_type = b.data_type OR a.column_name = 'region'",
    (
        "SELECT column_name FROM c AS a WHERE NOT EXISTS (SELECT 1 FROM c AS b "
        "WHERE b.data_type = a.data_type AND b.column_name <> a.column_name) ORDER BY 1"
    ),
    (
        "SELECT column_name, (SELECT COUNT(*) FROM c AS b WHERE b.column_name < a.column_name) "
        "FROM c AS a ORDER BY ordinal_position"
    ),
    (
        r"SELECT column_name FROM c WHERE column_name LIKE '%\_\_%' ESCAPE '\' "
        "OR column_name ILIKE 'R_G%' ORDER BY 1"
    ),
    (
        "SELECT 1 IN (2, NULL), 1 NOT IN (2, 3), NULL AND false, NULL OR false, "
        "(NULL IS DISTINCT FROM 1), 2 BETWEEN 1 AND 3, COALESCE(NULL, 'a'), NULLIF(1, 1) FROM c LIMIT 1"
    ),
    "SELECT data_type FROM c EXCEPT SELECT 'text' UNION ALL VALUES ('date') ORDER BY 1",
    (
        "SELECT CASE data_type WHEN 'text' THEN upper(substr(column_name, 2, 3)) || '!' END, "
        "replace(column_name, '_', ' '), length(trim(BOTH 'r' FROM column_name)) "
        "FROM c ORDER BY column_name"
    ),
    "SELECT column_name FROM c WHERE column_name LIKE '%/_/_%' ESCAPE '/' ORDER BY 1",
    "SELECT * FROM (SELECT data_type FROM c) AS a LEFT JOIN (VALUES ('text', 1)) AS b(data_type, n) USING (data_type) ORDER BY 1",
    "SELECT COUNT(*), SUM(n) FROM c, generate_series(1, c.ordinal_position) AS s(n)",
]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("sql", QUERIES)
def test_sql_has_its_usual_meaning(db, oracle, columns, sql, binary):
    rows = ", ".join(
        f"('{name}', {number}, '{kind.split('(')[0]}')"
        for number, (name, kind) in enumerate(columns.items(), 1)
    )
    expected = oracle(
        f"WITH c(column_name, ordinal_position, data_type) AS (VALUES {rows}) {sql}"
    )
    real = f"WITH c AS (SELECT * FROM information_schema.columns) {sql}"
    assert db.execute(real, binary=binary).fetchall() == expected


def test_the_session_describes_itself(db):
    sql = "SELECT version(), current_schema(), current_database(), current_user, pg_backend_pid()"
    version, *rest = db.execute(sql).fetchone()
    assert version.startswith("PostgreSQL 15.0 (Noctua ")
    assert rest == ["magic", "noctua", "analyst", db.info.backend_pid]


def test_names_stand_for_oids(db):
    sql = (
        "SELECT attrelid::regclass, atttypid::regtype, col_description(attrelid, attnum) "
        "FROM pg_attribute WHERE attrelid = %s::regclass AND attname = ANY(%t)"
    )
    assert db.execute(sql, ["magic.all", ["revenue"]]).fetchall() == [
        ('magic."all"', "numeric", "What was paid.")
    ]


def test_what_is_unknown_is_empty_and_never_computed(db):
    sql = (
        "SELECT c.relname, t.tgname, CASE WHEN t.oid IS NOT NULL THEN pg_get_triggerdef(t.oid) END "
        "FROM pg_class c LEFT JOIN pg_trigger t ON t.tgrelid = c.oid"
    )
    assert db.execute(sql).fetchall() == [("all", None, None)]


@pytest.mark.parametrize(
    ("sql", "state"),
    [
        ("SELECT pg_read_file('noctua.yaml')", "0A000"),
        ("DELETE FROM pg_class", "0A000"),
        ("SELECT nope FROM pg_class", "42703"),
        ("SELECT 'nothing'::regclass", "42P01"),
        ("SELECT * FROM pg_class, shop.orders", "42P01"),
        ("SELECT (SELECT oid FROM pg_type)", "21000"),
        ("SELECT relname ~ '(' FROM pg_class", "2201B"),
        (
            "SELECT 1 FROM pg_type a, pg_type b, pg_type c, pg_type d, pg_type e",
            "54000",
        ),
        ("SELECT 1 FROM pg_catalog.generate_series(1, 9000000000000000000)", "54000"),
        ("SELECT 1" + " + 1" * 4000 + " FROM pg_class", "54000"),
        ("SELECT 1" + " + 1" * 100_000 + " FROM pg_class", "54000"),
        ("SELECT " + "CAST(" * 18 + "1 FROM pg_class", "54000"),
        ("SELECT " + "position(" * 26 + "1 FROM pg_class", "54000"),
        ("SELECT 1 FROM pg_class" + " UNION SELECT 1" * 3000, "54000"),
        ("SELECT " + "(" * 4000 + "1" + ")" * 4000 + " FROM pg_class", "42601"),
        (
            "SELECT " + "replace(" * 12 + "version()" + ", 'o', 'oooooooooo')" * 12,
            "54000",
        ),
    ],
    ids=lambda value: value[:40],
)
def test_refusals(db, sql, state):
    with pytest.raises(psycopg.Error) as refused:
        db.execute(sql)
    assert refused.value.sqlstate == state
