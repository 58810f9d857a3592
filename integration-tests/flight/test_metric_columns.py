"""The SQL of BI tools, each with a twin on the raw tables."""

import pytest
from adbc_driver_flightsql import dbapi

RATE = "AVG((cancelled_at IS NOT NULL)::INT)"
GUESTS = "COUNT(DISTINCT guest_id)"

TWINS = {
    "bare columns": (
        "SELECT channel, guests, cancel_rate FROM magic.all ORDER BY guests, 1",
        f"SELECT channel, {GUESTS}, {RATE} FROM bookings GROUP BY 1 ORDER BY 2, 1",
    ),
    "filter, having and order": (
        """SELECT t.channel, SUM(t.guests) FILTER (WHERE stay_length = 'long') AS guests
           FROM magic.all t GROUP BY 1 HAVING SUM(bookings) > 400 ORDER BY SUM(cancel_rate)""",
        f"""SELECT channel, {GUESTS} FILTER (WHERE nights > 3) FROM bookings
            GROUP BY 1 HAVING COUNT(*) > 400 ORDER BY {RATE}""",
    ),
    "a grand total": (
        'SELECT SUM("all"."guests") AS "sum:guests:ok" FROM "magic"."all" HAVING (COUNT(1) > 0)',
        f"SELECT {GUESTS} FROM bookings",
    ),
    "a star in a subquery": (
        """SELECT stay_length, SUM(guests) FROM (SELECT * FROM magic.all WHERE channel = 'web') t
           WHERE NOT t.is_cancelled GROUP BY stay_length ORDER BY stay_length DESC""",
        f"""SELECT IF(nights > 3, 'long', 'short'), {GUESTS} FROM bookings
            WHERE channel = 'web' AND cancelled_at IS NULL GROUP BY 1 ORDER BY 1 DESC""",
    ),
    "names that a subquery swaps": (
        """WITH v (channel, bookings, stay_length) AS
             (SELECT stay_length, cancel_rate, channel FROM magic.all)
           SELECT stay_length AS channel, SUM(bookings) FROM v WHERE channel = 'long'
           GROUP BY stay_length ORDER BY channel""",
        f"SELECT channel, {RATE} FROM bookings WHERE nights > 3 GROUP BY 1 ORDER BY 1",
    ),
    "a month of a subquery's days": (
        """SELECT DATE_TRUNC('month', day) AS day, SUM(guests)
           FROM (SELECT metric_time__day AS day, channel, guests FROM magic.all) AS virtual_table
           GROUP BY DATE_TRUNC('month', day) ORDER BY 1""",
        f"SELECT DATE_TRUNC('month', booked_at)::DATE, {GUESTS} FROM bookings GROUP BY 1 ORDER BY 1",
    ),
    "a count of a subquery's rows": (
        "SELECT COUNT(*) FROM (SELECT channel, stay_length, guests FROM magic.all) t",
        "SELECT COUNT(DISTINCT (channel, nights > 3)) FROM bookings",
    ),
    "a limit around an order": (
        "SELECT * FROM (SELECT host, bookings FROM magic.all ORDER BY 2 DESC, 1) t LIMIT 4",
        "SELECT host_id, COUNT(*) FROM bookings GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 4",
    ),
    "groups that add up": (
        "SELECT SUM(n), AVG(n) FROM (SELECT host, SUM(bookings) AS n FROM magic.all GROUP BY 1) t",
        "SELECT COUNT(*), COUNT(*) / COUNT(DISTINCT host_id) FROM bookings",
    ),
    "the same groups again": (
        """SELECT channel, SUM(g) FROM (SELECT channel, SUM(guests) AS g FROM magic.all GROUP BY 1) t
           GROUP BY 1 ORDER BY 1""",
        f"SELECT channel, {GUESTS} FROM bookings GROUP BY 1 ORDER BY 1",
    ),
    "a filter's values": (
        """SELECT DISTINCT channel AS column_values FROM (SELECT * FROM magic.all) t
           ORDER BY column_values LIMIT 1000""",
        "SELECT channel FROM bookings UNION SELECT channel FROM searches ORDER BY 1",
    ),
    "a filter's range": (
        """SELECT MIN("all".metric_time__day), MAX(metric_time__day) FROM magic.all
           WHERE channel = 'ios'""",
        """SELECT MIN(t)::DATE, MAX(t)::DATE
           FROM (SELECT booked_at AS t, channel FROM bookings
                 UNION ALL SELECT searched_at, channel FROM searches) WHERE channel = 'ios'""",
    ),
    "the top series": (
        """SELECT channel, SUM(guests) FROM magic.all
           JOIN (SELECT host AS host__, SUM(bookings) AS mme_inner__ FROM magic.all GROUP BY host
                 ORDER BY mme_inner__ DESC, 1 LIMIT 3) AS series_limit ON host = host__
           GROUP BY channel ORDER BY 1""",
        f"""SELECT channel, {GUESTS} FROM bookings WHERE host_id IN
              (SELECT host_id FROM bookings GROUP BY 1 ORDER BY COUNT(*) DESC, 1 LIMIT 3)
            GROUP BY 1 ORDER BY 1""",
    ),
    "the top pairs, with NULL among them": (
        """SELECT SUM(m.searches) FROM magic.all m
           JOIN (SELECT m.guest, m.channel FROM magic.all m GROUP BY 1, 2
                 ORDER BY SUM(m.searches) DESC, 1, 2 LIMIT 5) t0
           ON m.guest IS NOT DISTINCT FROM t0.guest AND m.channel = t0.channel""",
        """SELECT SUM(n) FROM (SELECT user_id, channel, COUNT(*) AS n FROM searches
                               GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 5)""",
    ),
}


@pytest.mark.parametrize(("sql", "twin"), TWINS.values(), ids=TWINS)
def test_the_answer_is_its_twins(cursor, oracle, sql, twin):
    expected = oracle(twin)
    assert expected
    assert cursor.execute(sql).fetchall() == [pytest.approx(row) for row in expected]


@pytest.mark.parametrize(
    ("sql", "names"),
    [
        ("SELECT TRUE AS _ FROM magic.all WHERE 1 <> 1 LIMIT 0", ["_"]),
        (
            "SELECT * FROM (SELECT found_nothing AS f, guests_28d FROM magic.all) t WHERE 1 = 0",
            ["f", "guests_28d"],
        ),
        (
            "SELECT channel, SUM(guests) AS g FROM magic.all GROUP BY 1 LIMIT 0",
            ["channel", "g"],
        ),
    ],
)
def test_probes(cursor, sql, names):
    table = cursor.execute(sql).fetch_arrow_table()
    assert (table.num_rows, table.schema.names) == (0, names)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (
            "SELECT AVG(bookings) FROM magic.all",
            r"would mislead.*write SUM\(bookings\)",
        ),
        (
            "SELECT COUNT(*), SUM(bookings) FROM (SELECT * FROM magic.all) t",
            "any source's rows",
        ),
        ("SELECT channel FROM magic.all WHERE bookings > 1", "HAVING"),
        (
            "SELECT SUM(g) FROM (SELECT channel, SUM(guests) AS g FROM magic.all GROUP BY 1) t",
            "`guests` does not add up",
        ),
    ],
)
def test_what_would_mislead_is_refused(cursor, sql, message):
    with pytest.raises(dbapi.Error, match=message):
        cursor.execute(sql)
