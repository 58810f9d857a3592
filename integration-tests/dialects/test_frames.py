"""The embedded engine's aggregates over moving window frames, against DuckDB's."""

import random

import duckdb
import pytest
from harness.project import Project

AGGREGATES = [
    "COUNT(*)",
    "COUNT(DISTINCT v)",
    "SUM(v)",
    "SUM(DISTINCT v)",
    "SUM(CAST(v AS DECIMAL(9, 2)))",
    "AVG(v)",
    "MIN(v)",
    "MAX(CAST(v AS TEXT))",
    "MEDIAN(v)",
    "QUANTILE_CONT(v, 0.25)",
    "VAR_POP(v)",
    "STDDEV_SAMP(v)",
    "COVAR_POP(v, k)",
    "BOOL_OR(v > 2)",
    "MAX(v) FILTER (WHERE k > 2)",
    "COUNT(*) FILTER (WHERE k > 2)",
]
FRAMES = [
    "id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW",
    "id ROWS BETWEEN 3 PRECEDING AND 2 PRECEDING",
    "id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
    "k RANGE BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
    "k DESC NULLS FIRST RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING",
]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """A query's rows from each. The first partition is long enough to be computed by blocks."""
    pick = random.Random(1).choice
    rows = (
        f"{n},{n < 1100},{pick([1, 2, 3, 5, 8, ''])},{pick([1, 2, 7, -4, '', ''])}\n"
        for n in range(1130)
    )
    with Project(tmp_path_factory.mktemp("frames")) as project:
        project.load("t.w", "id,p,k,v\n" + "".join(rows))
        url, database = project.serve("noctua", "up").url, duckdb.connect()
        database.execute(
            f"CREATE SCHEMA t; CREATE TABLE t.w AS FROM '{project.folder}/input.csv'"
        )
        yield lambda sql: (
            project.json("query", sql, "--server", url)["rows"],
            database.sql(sql).fetchall(),
        )


@pytest.mark.parametrize("frame", FRAMES)
def test_every_aggregate(both, frame):
    values = ", ".join(
        f"{it} OVER (PARTITION BY p ORDER BY {frame})" for it in AGGREGATES
    )
    got, wanted = both(f"SELECT {values} FROM t.w ORDER BY id")
    for aggregate, ours, theirs in zip(
        AGGREGATES, zip(*got), zip(*wanted), strict=True
    ):
        theirs = [
            it if isinstance(it, str | bool | None) else float(it) for it in theirs
        ]
        assert list(ours) == pytest.approx(theirs, abs=1e-9), aggregate


def test_a_large_float_that_has_left_the_frame_takes_no_digits_with_it(both):
    value = "CASE WHEN id = 0 THEN 1e300 ELSE 1e0 END"
    got, _ = both(
        f"SELECT SUM({value}) OVER (ORDER BY {FRAMES[0]}) FROM t.w WHERE id < 4 ORDER BY id"
    )
    assert got == [[1e300], [1e300], [2], [2]]


def test_try_cast_gives_null_for_a_value_that_is_never_null(both):
    got, wanted = both(
        "SELECT TRY_CAST(COALESCE(CAST(v AS TEXT), 'none') AS INTEGER) FROM t.w ORDER BY id"
    )
    assert got == list(map(list, wanted))
