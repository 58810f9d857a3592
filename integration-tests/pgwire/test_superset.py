"""Replays what Superset sent to connect, browse, make datasets and draw charts."""

from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

SENT = defaultdict(list)
for block in (
    Path(__file__).with_name("superset.sql").read_text().split("\n-- step: ")[1:]
):
    step, sql = block.split("\n", 1)
    SENT[step].append(sql)

RANGE = "ordered_at >= '2025-01-10' AND ordered_at < '2025-03-01'"
BUYERS = "COUNT(DISTINCT customer_id)"

# The plain SQL that gives the rows of each step's last query.
TWINS = {
    "big number": "SELECT SUM(amount) FROM sales",
    "pie": f"SELECT region, {BUYERS} FROM sales GROUP BY 1",
    "line by week": f"""
        SELECT date_trunc('week', ordered_at)::DATE, SUM(amount), AVG(amount)
        FROM sales WHERE {RANGE} GROUP BY 1""",
    "lines of the top series": f"""
        SELECT date_trunc('month', ordered_at)::DATE, region, COUNT(*) FROM sales
        WHERE {RANGE} AND region IN (
            SELECT region FROM sales WHERE {RANGE} GROUP BY 1 ORDER BY COUNT(*) DESC LIMIT 2)
        GROUP BY 1, 2""",
    "table with filters": """
        SELECT country, is_gift, COUNT(*), SUM(amount - cost) / SUM(amount) FROM sales
        WHERE region IN ('EU', 'US') AND country IS NOT NULL
          AND joined_on >= '2024-02-01' AND joined_on < '2024-10-01'
        GROUP BY 1, 2 HAVING COUNT(*) > 5""",
    "row count": "SELECT COUNT(DISTINCT (region, quantity)) FROM sales",
    "by quarter": f"SELECT date_trunc('quarter', ordered_at)::DATE, {BUYERS} FROM sales GROUP BY 1",
    "by hour": """
        SELECT date_trunc('hour', ordered_at)::TIMESTAMP, COUNT(*) FROM sales
        WHERE ordered_at::DATE = '2025-01-10' GROUP BY 1""",
    "time shift": """
        SELECT ordered_at::DATE AS day, SUM(amount) FROM sales
        WHERE day BETWEEN '2025-01-01' AND '2025-01-03' GROUP BY 1""",
    "raw rows": "SELECT ordered_at::TIMESTAMP, region, quantity FROM sales ORDER BY 1 LIMIT 5",
    "custom column": f"SELECT IF(quantity > 2, 'large', 'small'), {BUYERS} FROM sales GROUP BY 1",
    "filter values": "SELECT DISTINCT country FROM customers",
    "sql lab": "SELECT region, AVG(amount) FROM sales GROUP BY 1",
    "virtual dataset chart": f"SELECT region, {BUYERS} FROM sales WHERE is_gift GROUP BY 1",
}
REFUSED = {
    "misleading average": "would mislead",
    "count": "any source's rows",
    "by quarter hour": "INTERVAL",
}


def bag(rows):
    def plain(value):
        if isinstance(value, float | Decimal):
            return round(float(value), 8)
        return value.replace(tzinfo=None) if hasattr(value, "tzinfo") else value

    return Counter(tuple(map(plain, row)) for row in rows)


def test_connecting_and_browsing(db, columns):
    firsts = []
    for step in [step for step in SENT if step not in TWINS | REFUSED]:
        for sql in SENT[step]:
            cursor = db.execute(sql)
            firsts.append([row[0] for row in cursor] if cursor.description else None)
    for listed in [["noctua"], ["information_schema", "magic"], ["all"], [*columns]]:
        assert listed in firsts


@pytest.mark.parametrize("step", TWINS)
def test_a_chart_has_the_rows_of_its_twin(db, oracle, step):
    *_, last = [db.execute(sql) for sql in SENT[step]]
    assert bag(last) == bag(oracle(TWINS[step])) != bag([])


@pytest.mark.parametrize("step", REFUSED)
def test_a_chart_is_refused(db, step):
    with pytest.raises(psycopg.Error, match=REFUSED[step]):
        db.execute(SENT[step][-1])
