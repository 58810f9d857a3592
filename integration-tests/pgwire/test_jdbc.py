"""The PostgreSQL JDBC driver, over TLS with a token, from a machine that is not on UTC."""

import subprocess
from collections import defaultdict
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def steps(guarded, slow):
    url = (
        f"jdbc:postgresql://127.0.0.1:{guarded.port}/noctua?user=bo&password={guarded.tokens['bo']}"
        f"&sslmode=verify-full&sslrootcert={guarded.certificate}"
    )
    java = ["java", "-Duser.timezone=Asia/Tokyo", "-XX:TieredStopAtLevel=1"]
    program = [
        "-cp",
        "/usr/share/java/postgresql.jar",
        Path(__file__).with_name("Jdbc.java"),
    ]
    printed = subprocess.check_output(
        [*java, *program, url, slow], text=True, timeout=120
    )
    steps = defaultdict(list)
    for line in printed.splitlines():
        step, *values = line.split("|")
        steps[step].append(values)
    return steps


def texts(rows):
    return [[str(value) for value in row] for row in rows]


def test_browsing(steps, columns):
    assert steps["catalogs"] == [["noctua"]]
    assert ["magic"] in steps["schemas"]
    assert steps["tables"] == [["magic", "all"]]
    assert [name for name, _, _ in steps["columns"]] == [*columns]
    assert ["metric_time", "timestamptz", "null"] in steps["columns"]
    assert ["revenue", "numeric", "What was paid."] in steps["columns"]
    assert ["int8"] in steps["types"]
    assert steps["none"] == []


def test_a_prepared_statement(steps, oracle):
    assert steps["shape"] == [["month", "date"], ["paid", "numeric"], ["n", "int8"]]
    expected = oracle(
        "SELECT date_trunc('month', ordered_at)::DATE, SUM(amount), COUNT(*) FROM sales "
        "WHERE region = 'EU' AND joined_on >= '2024-02-01' AND ordered_at < '2025-03-10' "
        "AND quantity > 1 GROUP BY 1 ORDER BY 1"
    )
    assert [steps[f"run{run}"] for run in range(8)] == [texts(expected)] * 8
    assert steps["echo"] == [["-12.50", "0.25", "2024-02-29", "2024-02-29 21:00:00.0"]]


def test_pages_of_days_that_the_machines_zone_does_not_move(steps, oracle):
    days = texts(
        oracle("SELECT ordered_at::DATE, COUNT(*) FROM sales GROUP BY 1 ORDER BY 1")
    )
    assert (steps["pages"], steps["first"]) == (days, days[:2])


def test_a_timeout_cancels_and_the_connection_lives(steps):
    assert (steps["cancelled"], steps["valid"]) == ([["57014"]], [["true", "magic"]])
