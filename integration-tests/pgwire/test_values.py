"""Every type, as a result and as a parameter, in text and in binary."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import psycopg
import pytest

# Each text is what PostgreSQL 15 prints for the same expression.
TEXTS = {
    "TRUE": "t",
    "CAST(-7 AS INTEGER)": "-7",
    "CAST(0.1 AS REAL)": "0.1",
    "CAST(1234567 AS REAL)": "1.234567e+06",
    "CAST(123456789012345 AS DOUBLE PRECISION)": "123456789012345",
    "CAST('1e15' AS DOUBLE PRECISION)": "1e+15",
    "CAST('0.0001' AS DOUBLE PRECISION)": "0.0001",
    "CAST('-0.00001234' AS DOUBLE PRECISION)": "-1.234e-05",
    "CAST('-Infinity' AS DOUBLE PRECISION)": "-Infinity",
    "CAST('NaN' AS DOUBLE PRECISION)": "NaN",
    "CAST(-12.5 AS DECIMAL(10, 3))": "-12.500",
    "DATE '1999-12-31'": "1999-12-31",
    "TIME '17:30:00.25'": "17:30:00.25",
    "TIMESTAMP '1969-03-01 07:00:00.5'": "1969-03-01 07:00:00.5",
    "TIMESTAMPTZ '2024-03-01 23:00:00Z'": "2024-03-02 04:30:00+05:30",
    "INTERVAL '14 months 1 day 90 minutes'": "1 year 2 mons 1 day 01:30:00",
    "INTERVAL '-2 days 30 hours'": "-2 days +30:00:00",
    "INTERVAL '-1500 milliseconds'": "-00:00:01.5",
    "INTERVAL '0 days'": "00:00:00",
}

VALUES = [
    True,
    None,
    -7,
    70_000,
    -(2**63),
    0.1,
    1e300,
    Decimal("0.00"),
    Decimal("-12.50"),
    Decimal("0.00001234"),
    Decimal("100000000.0001"),
    Decimal("20000.0"),
    "",
    "é' OR 1 = 1; -- \\ $2",
    date(1999, 12, 31),
    time(17, 30, 0, 250_000),
    datetime(1969, 3, 1, 7, 0, 0, 500, tzinfo=UTC).replace(tzinfo=None),
    datetime(2024, 7, 1, 23, 0, tzinfo=ZoneInfo("America/St_Johns")),
    timedelta(days=3, seconds=3723, microseconds=5),
    timedelta(seconds=-1.5),
]


def test_text_is_as_postgres_prints_it(psql):
    done = psql(
        "SET TIME ZONE 'Asia/Kolkata'", f"SELECT {', '.join(TEXTS)}", flags="-Atq"
    )
    assert dict(zip(TEXTS, done.stdout.strip().split("|"), strict=True)) == TEXTS


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_parameters_come_back(db, placeholder, binary):
    items = ", ".join(f"{placeholder} AS v{n}" for n in range(len(VALUES)))
    row = db.execute(f"SELECT {items}", VALUES, binary=binary).fetchone()
    assert list(row) == VALUES
    assert [type(value) for value in row] == [type(value) for value in VALUES]


@pytest.mark.parametrize("binary", [False, True])
def test_metrics_by_day(db, oracle, binary):
    rows = db.execute(
        "SELECT metric_time__day, is_gift, SUM(revenue), SUM(orders) FROM magic.all "
        "WHERE metric_time >= %s AND region = %s AND quantity > %s "
        "GROUP BY 1, 2 ORDER BY 1, 2 LIMIT %s",
        [date(2025, 2, 1), "EU", 1, 20],
        binary=binary,
    ).fetchall()
    assert rows == oracle(
        "SELECT ordered_at::DATE, is_gift, SUM(amount), COUNT(*) FROM sales "
        "WHERE ordered_at >= '2025-02-01' AND region = 'EU' AND quantity > 1 "
        "GROUP BY 1, 2 ORDER BY 1, 2 LIMIT 20"
    )


def test_a_decimal_has_its_precision(db):
    [column] = db.execute("SELECT CAST(1 AS DECIMAL(12, 3))").description
    assert (column.precision, column.scale) == (12, 3)


@pytest.mark.parametrize(
    ("oid", "is_binary", "value", "state"),
    [
        (23, 0, b"seven", "22P02"),
        (23, 1, b"\0\0\7", "22P03"),
        (1082, 0, b"2024-02-30", "22P02"),
        (1082, 1, b"\x7f\xff\xff\xff", "22P03"),
        (1114, 1, b"\x7f" + b"\xff" * 7, "22P03"),
        (1700, 1, b"\0\1\x7f\xff\0\0\0\0\0\1", "22P03"),
        (25, 1, b"\xff", "22021"),
        (17, 1, b"bytes", "0A000"),
    ],
)
def test_a_bad_parameter_is_refused(db, oid, is_binary, value, state):
    result = db.pgconn.exec_params(b"SELECT $1", [value], [oid], [is_binary])
    assert result.error_field(psycopg.pq.DiagnosticField.SQLSTATE) == state.encode()
    assert db.execute("SELECT 1").fetchone() == (1,)
