"""TLS, tokens and policies."""

import time
from concurrent.futures import ThreadPoolExecutor, wait

import psycopg
import pytest

BY_REGION = "SELECT region, SUM(orders) FROM magic.all GROUP BY 1 ORDER BY 1"


def connect(guarded, name, **options):
    password = guarded.tokens[name]
    return psycopg.connect(guarded.dsn, password=password, autocommit=True, **options)


@pytest.mark.parametrize(
    "password", ["wrong", "é", "two\nlines", "x" * 20_000], ids=len
)
def test_a_wrong_password_is_refused(guarded, password):
    with pytest.raises(psycopg.OperationalError, match="FATAL"):
        psycopg.connect(guarded.dsn, password=password)


def test_a_password_is_needed(guarded):
    with pytest.raises(psycopg.OperationalError, match="no password supplied"):
        psycopg.connect(guarded.dsn)


def test_plain_text_is_refused_before_the_password_is_asked_for(guarded):
    with pytest.raises(psycopg.OperationalError, match="requires TLS"):
        psycopg.connect(guarded.dsn, sslmode="disable")


def test_the_token_and_not_the_user_name_picks_the_policy(guarded, oracle):
    everything = oracle("SELECT region, COUNT(*) FROM sales GROUP BY 1 ORDER BY 1")
    with (
        connect(guarded, "bo", user="ana") as bo,
        connect(guarded, "ana", user="bo") as ana,
    ):
        assert bo.pgconn.ssl_in_use
        assert bo.execute(BY_REGION).fetchall() == everything
        assert ana.execute(BY_REGION).fetchall() == [
            row for row in everything if row[0] == "EU"
        ]


@pytest.mark.parametrize(
    ("name", "hidden"), [("bo", []), ("ana", ["margin", "customer__email"])]
)
def test_the_catalog_leaves_out_what_is_hidden(guarded, psql, columns, name, hidden):
    visible = [column for column in columns if column not in hidden]
    described = psql(
        r"\d magic.all", dsn=f"{guarded.dsn} password={guarded.tokens[name]}"
    )
    assert [line.split("|")[0] for line in described.stdout.splitlines()] == visible
    with connect(guarded, name) as db:
        listed = db.execute("SELECT column_name FROM information_schema.columns")
        assert [column for (column,) in listed] == visible
        assert [
            it.name for it in db.execute("SELECT * FROM magic.all LIMIT 0").description
        ] == visible
        for column in hidden:
            with pytest.raises(psycopg.Error):
                db.execute(f"SELECT {column} FROM magic.all LIMIT 0")
            db.pgconn.prepare(b"", f"SELECT {column} FROM magic.all".encode())
            assert db.pgconn.describe_prepared(b"").nfields == 0


def test_a_jwt_is_a_password_until_it_expires(guarded, oracle):
    token = guarded.sign(
        sub="ana", roles=["query"], region=["US"], exp=int(time.time()) + 2
    )
    with psycopg.connect(guarded.dsn, password=token, autocommit=True) as db:
        expected = oracle(
            "SELECT region, COUNT(*) FROM sales WHERE region = 'US' GROUP BY 1"
        )
        assert db.execute(BY_REGION).fetchall() == expected
        with pytest.raises(psycopg.OperationalError, match="expired"):
            for _ in range(120):
                time.sleep(0.5)
                db.execute("SELECT 1")
        assert db.closed


def test_logging_in_takes_the_role_to_query(guarded):
    token = guarded.sign(sub="cy", roles=["history"], exp=int(time.time()) + 600)
    with pytest.raises(psycopg.OperationalError, match="role"):
        psycopg.connect(guarded.dsn, password=token)


def test_cancelling_over_tls(guarded, slow):
    with connect(guarded, "bo") as db, ThreadPoolExecutor() as pool:
        running = pool.submit(db.execute, slow)
        for _ in range(100):
            if wait([running], timeout=0.3).done:
                break
            db.cancel_safe(timeout=30)
        with pytest.raises(psycopg.errors.QueryCanceled, match="user request"):
            running.result(timeout=30)
