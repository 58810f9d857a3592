"""psql, which sends simple queries and reads the catalog."""

import pytest


def rows(done):
    assert (done.returncode, done.stderr) == (0, "")
    return [line.split("|") for line in done.stdout.splitlines()]


def test_a_metric_is_a_column(psql, oracle):
    sql = (
        "SELECT region, SUM(revenue), SUM(buyers) FROM magic.all GROUP BY 1 ORDER BY 1"
    )
    expected = oracle(
        "SELECT region, SUM(amount), COUNT(DISTINCT customer_id) FROM sales GROUP BY 1 ORDER BY 1"
    )
    assert rows(psql(sql)) == [[str(value) for value in row] for row in expected]


def test_d_describes_the_table(psql, columns):
    assert [tuple(row[:2]) for row in rows(psql(r"\d magic.all"))] == [*columns.items()]
    described = {row[0]: row[-1] for row in rows(psql(r"\d+ magic.all")) if row[-1]}
    assert described == {"region": "Where it was sold.", "revenue": "What was paid."}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (r"\d", ["magic", "all", "table", "analyst"]),
        (r"\dt", ["magic", "all", "table", "analyst"]),
        (r"\dt+ magic.*", ["magic", "all", "table", "analyst"]),
        (r"\dn", ["magic", "analyst"]),
        (r"\l", ["noctua", "analyst", "UTF8"]),
        (r"\l+", ["noctua", "analyst", "UTF8"]),
        (r"\du", ["analyst"]),
        (r"\dp", ["magic", "all", "table"]),
    ],
)
def test_listings(psql, command, expected):
    assert [row[: len(expected)] for row in rows(psql(command))] == [expected]


def test_what_there_is_none_of(psql):
    assert rows(psql(r"\df", r"\dT", r"\dx", r"\dD", r"\des", r"\dy")) == []
    assert 'relation named "nothing"' in psql(r"\d nothing").stderr


def test_several_statements_in_a_message(psql):
    message = "SELECT ';' /* ; /* ; */ */;; SET cache = off; -- ;\n SHOW cache; SET application_name = $$a;b$$; SHOW application_name"
    assert rows(psql(message)) == [[";"], ["SET"], ["off"], ["SET"], ["a;b"]]


def test_a_failure_ends_the_message_and_undoes_it(psql):
    done = psql(
        "SET source = live; SELECT nope FROM magic.all; SELECT 2", "SHOW source"
    )
    assert done.stdout.split() == ["SET", "default"]


def test_the_caret_is_under_the_fault(psql):
    done = psql("SELECT 'é'; SELECT orders FROM \"all\" WHERE regoin = 'EU'")
    error, line, caret, hint = done.stderr.splitlines()
    assert "regoin" in error
    assert line[caret.index("^") :].startswith("regoin")
    assert "`region`" in hint


def test_gdesc_describes_without_running(server, psql, slow, tmp_path):
    (tmp_path / "script").write_text(
        f"{slow.replace('COUNT(*)', 'COUNT(*) AS n')} \\gdesc"
    )
    assert rows(psql(rf"\i {tmp_path}/script")) == [["n", "bigint"]]


def test_fetch_count_reads_through_a_cursor(psql):
    done = psql(r"\set FETCH_COUNT 2", "SELECT GENERATE_SERIES(1, 5)")
    assert rows(done) == [[n] for n in "12345"]
