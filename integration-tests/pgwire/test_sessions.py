"""Statements, variables, transactions, cursors and cancellation, through psycopg."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import psycopg
import pytest
from psycopg import errors
from psycopg.pq import TransactionStatus

MANY = (
    "SELECT a.n * 1000 + b.n, REPEAT('x', 200) FROM (SELECT GENERATE_SERIES(0, 99) AS n) AS a, "
    "(SELECT GENERATE_SERIES(0, 999) AS n) AS b"
)


def one(db, sql, *parameters):
    return db.execute(sql, parameters or None).fetchone()[0]


@pytest.mark.parametrize(
    ("sql", "state"),
    [
        ("SELECT FROM WHERE", "42601"),
        ("SELECT nope FROM magic.all", "42703"),
        ("SELECT * FROM shop.nothing", "42P01"),
        ("SELECT CAST(region AS INTEGER) FROM shop.orders", "22000"),
        ("DELETE FROM shop.orders", "0A000"),
        ("SELECT 1 /* unclosed", "42601"),
        ("SELECT 'unclosed", "42601"),
        ("SET sorce = live", "42704"),
        ("SET cache = perhaps", "22023"),
        ("SET TIME ZONE 'Mars/Olympus'", "22023"),
        ("SET statement_timeout = 'soon'", "22023"),
        ("SET client_encoding = LATIN1", "55P02"),
        ("SET ROLE admin", "55P02"),
        ("SET SESSION AUTHORIZATION bo", "55P02"),
        ("BEGIN NOW", "42601"),
        ("SAVEPOINT a", "25P01"),
        ("FETCH 1 FROM nothing", "34000"),
        ("DEALLOCATE nothing", "26000"),
    ],
)
def test_errors_have_their_states(db, sql, state):
    with pytest.raises(psycopg.Error) as refused:
        db.execute(sql)
    assert refused.value.sqlstate == state
    assert db.info.transaction_status == TransactionStatus.IDLE


def test_a_misleading_aggregate_is_an_error(db):
    with pytest.raises(psycopg.Error, match="revenue"):
        db.execute("SELECT region, AVG(revenue) FROM magic.all GROUP BY 1")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM magic.all LIMIT 0",
        'select t.* from "magic"."all" as t where 1=0',
        'SELECT * FROM "all" WHERE (0 = 1) LIMIT 1;',
        "SELECT * FROM (SELECT * FROM magic.all) AS t WHERE false",
    ],
)
def test_a_probe_gives_every_column(db, columns, sql):
    cursor = db.execute(sql)
    assert [column.name for column in cursor.description] == [*columns]
    assert cursor.fetchall() == []


def test_a_star_with_rows_is_no_probe(db):
    assert db.execute("SELECT * FROM magic.all WHERE 1 = 1 LIMIT 1").rowcount == 1


def test_a_wrapped_query(db, oracle):
    inner = "SELECT region, SUM(buyers) AS n FROM magic.all GROUP BY 1"
    probe = db.execute(f"SELECT * FROM ({inner}) AS t LIMIT 0")
    assert [(it.name, it.type_display) for it in probe.description] == [
        ("region", "text"),
        ("n", "int8"),
    ]
    assert db.execute(f"SELECT * FROM ({inner}) AS t ORDER BY 1").fetchall() == oracle(
        "SELECT region, COUNT(DISTINCT customer_id) FROM sales GROUP BY 1 ORDER BY 1"
    )


def test_a_statement_is_described_and_then_run_many_times(db, oracle):
    sql = b"SELECT SUM(orders) AS n FROM magic.all WHERE region = $1 AND quantity > $2::int LIMIT $3"
    db.pgconn.prepare(b"count", sql)
    described = db.pgconn.describe_prepared(b"count")
    assert [described.param_type(n) for n in range(described.nparams)] == [25, 23, 20]
    assert (described.nfields, described.fname(0), described.ftype(0)) == (1, b"n", 20)
    for region, count in oracle(
        "SELECT region, COUNT(*) FROM sales WHERE quantity > 2 GROUP BY 1"
    ):
        result = db.pgconn.exec_prepared(b"count", [region.encode(), b"2", b"1"])
        assert int(result.get_value(0, 0)) == count
    db.execute("DEALLOCATE count")
    assert b"does not exist" in db.pgconn.exec_prepared(b"count", []).error_message


def test_a_pipeline_skips_what_follows_an_error(db):
    with pytest.raises(errors.UndefinedColumn), db.pipeline():
        first = db.execute("SELECT %s", [1])
        db.execute("SELECT nope FROM magic.all")
        db.execute("SET application_name = skipped")
    assert first.fetchall() == [(1,)]
    assert one(db, "SHOW application_name") == ""


def test_the_zone_moves_the_days(db, oracle):
    sql = "SELECT metric_time__day, SUM(orders) FROM magic.all GROUP BY 1 ORDER BY 1"
    days = "SELECT (ordered_at AT TIME ZONE '{}')::DATE, COUNT(*) FROM sales GROUP BY 1 ORDER BY 1"
    db.execute("SET TIME ZONE 'asia/tokyo'")
    assert db.info.parameter_status("TimeZone") == "Asia/Tokyo"
    assert db.execute(sql).fetchall() == oracle(days.format("Asia/Tokyo"))
    db.execute("RESET TimeZone")
    assert db.info.parameter_status("TimeZone") == "UTC"
    assert db.execute(sql).fetchall() == oracle(days.format("UTC"))


def test_settings_reach_the_gateway(server, db, oracle):
    sql = "SELECT SUM(orders) FROM magic.all"
    db.execute("SET watermark TO TIMESTAMP '2025-02-01'")
    assert [(one(db, sql),)] == oracle(
        "SELECT COUNT(*) FROM sales WHERE ordered_at < '2025-02-01'"
    )
    db.execute("RESET ALL")
    assert one(db, sql) == 600
    with psycopg.connect(
        server.dsn, options="-c source=rollup --search-path=magic"
    ) as other:
        assert one(other, "SHOW source") == "rollup"
        with pytest.raises(errors.ObjectNotInPrerequisiteState):
            other.execute(sql)


def test_set_config_sets(db):
    assert one(db, "SELECT set_config('cache', %s, false)", "off") == "off"
    assert one(db, "SELECT current_setting('cache')") == "off"
    db.execute("DISCARD ALL")
    assert one(db, "SHOW cache") == "default"


def test_a_transaction_undoes_set(db):
    with db.transaction():
        db.execute("SET application_name = kept; SET LOCAL cache = off")
        with pytest.raises(errors.UndefinedColumn), db.transaction():
            db.execute("SET application_name = undone; SELECT nope FROM magic.all")
        assert db.info.transaction_status == TransactionStatus.INTRANS
        assert one(db, "SHOW cache") == "off"
    assert (one(db, "SHOW application_name"), one(db, "SHOW cache")) == (
        "kept",
        "default",
    )


def test_a_failed_transaction_takes_only_its_end(db):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    assert "newest data" in notices[0]
    with pytest.raises(errors.SyntaxError):
        db.execute("SELECT FROM WHERE")
    assert db.info.transaction_status == TransactionStatus.INERROR
    with pytest.raises(errors.InFailedSqlTransaction):
        db.execute("SELECT %s", [1])
    assert db.execute("COMMIT").statusmessage == "ROLLBACK"
    assert db.info.transaction_status == TransactionStatus.IDLE


def test_a_cursor_lasts_for_its_transaction(db):
    with db.transaction():
        cursor = db.cursor("numbers")
        cursor.execute("SELECT GENERATE_SERIES(1, %s) AS n", [5])
        assert cursor.fetchmany(2) == [(1,), (2,)]
        assert one(db, "SELECT 7") == 7
        assert cursor.fetchall() == [(3,), (4,), (5,)]
    with pytest.raises(errors.InvalidCursorName):
        db.execute("FETCH numbers")
    cursor.close()


def test_a_large_answer_arrives_whole(db):
    numbers = sorted(number for number, _ in db.execute(MANY))
    assert numbers == list(range(100_000))


def test_paused_cursors_hold_up_nobody(server, db):
    with ExitStack() as stack:
        for _ in range(4):
            paused = stack.enter_context(psycopg.connect(server.dsn))
            paused.execute(f"DECLARE paused CURSOR FOR {MANY} SETTINGS cache = false")
            paused.execute("FETCH 1 FROM paused")
        db.execute("SET statement_timeout = '20s'")
        assert db.execute(f"{MANY} WHERE a.n < 30").rowcount == 30_000


def test_a_timeout_ends_the_statement(db, slow):
    db.execute("SET statement_timeout = 300")
    for prepare in [False, True]:
        with pytest.raises(errors.QueryCanceled, match="statement timeout"):
            db.execute(slow, prepare=prepare)
    db.execute("RESET statement_timeout")
    assert one(db, "SELECT 1") == 1


def test_cancelling(db, slow):
    db.cancel_safe(timeout=30)
    assert one(db, "SELECT 1") == 1
    with ThreadPoolExecutor() as pool:
        running = pool.submit(db.execute, slow)
        for _ in range(100):
            if wait([running], timeout=0.3).done:
                break
            db.cancel_safe(timeout=30)
        with pytest.raises(errors.QueryCanceled, match="user request"):
            running.result(timeout=30)
    assert one(db, "SELECT 1") == 1


def test_queries_are_in_history_under_the_user(noctua, server):
    with psycopg.connect(server.dsn, user="historian") as db:
        db.execute("SELECT SUM(margin) FROM magic.all")
    history = [noctua, "history", "--server", server.url, "--format", "json"]
    for _ in range(100):
        if b"historian" in subprocess.check_output(history, timeout=60):
            return
    pytest.fail("the query never reached history")


def test_stopping_finishes_statements_and_closes_idle_sessions(make_project, serve):
    with serve(make_project()) as server, ExitStack() as stack:
        idle, busy = (
            stack.enter_context(psycopg.connect(server.dsn, autocommit=True))
            for _ in range(2)
        )
        rows = busy.cursor().stream(MANY)
        next(rows)
        server.process.send_signal(signal.SIGTERM)
        assert sum(1 for _ in rows) == 99_999
        assert server.process.wait(timeout=60) == 0
        with pytest.raises(psycopg.OperationalError):
            idle.execute("SELECT 1")
