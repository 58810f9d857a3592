"""Trino's client protocol: types, pages, failures, cancellation, retries and credentials."""

import os
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import trino
from harness.processes import eventually

URL = os.environ["NOCTUA_ENGINE_TRINO_URL"]


def test_every_type_comes_as_from_the_embedded_engine(project):
    sql = """SELECT TRUE, CAST(7 AS INT), 9007199254740993, CAST(0.1 AS REAL), 0.1 / 3, -12.50, 'é''"',
        DATE '9999-12-31', TIME '01:02:03.000004', TIMESTAMP '1969-12-31 23:59:59.999999',
        TIMESTAMPTZ '2024-01-02 03:04:05.678901+01:00', CAST('ab' AS BYTEA), CAST(NULL AS DATE),
        CAST('NaN' AS DOUBLE), INTERVAL '14 months', TIMESTAMP '2024-01-01' - TIMESTAMP '2024-01-03 06:00'"""
    embedded = project.json("query", sql, NOCTUA_ENGINE_TRINO_URL="")["rows"]
    assert project.json("query", sql)["rows"] == embedded


def test_a_long_answer_comes_whole_over_many_pages(project):
    sql = "SELECT n, REPEAT('x', 40) FROM (SELECT GENERATE_SERIES(1, 100000) AS n) t"
    rows = project.json("query", sql)["rows"]
    assert sorted(n for n, _ in rows) == list(range(1, 100001))


def test_a_table_is_read_with_the_columns_that_it_has_now(project):
    project.load("s.Shaped", "a,b\n1,2\n")
    for change in "RENAME COLUMN a TO c", "DROP COLUMN b", "ADD COLUMN b varchar":
        trino.execute(URL, f"ALTER TABLE s.shaped {change}")
    assert project.json("query", "SELECT c, b FROM s.shaped")["rows"] == [[1, None]]


def test_a_failure_has_trinos_reason(project):
    done = project.run("query", "SELECT CAST(LOWER('ABC') AS INT)")
    assert done.returncode == 1 and "Cannot cast 'abc'" in done.stderr


def test_a_query_past_the_time_limit_is_cancelled_there(project):
    numbers = "(SELECT GENERATE_SERIES(1, 777777) AS n)"
    sql = f"SELECT MAX(a.n + b.n) FROM {numbers} a, {numbers} b"
    done = project.run("query", sql, NOCTUA_LIMITS_QUERY_TIME="4s")
    assert "deadline" in done.stderr
    fate = "SELECT error_code FROM system.runtime.queries WHERE source = 'noctua' AND query LIKE '%777777%'"
    eventually(lambda: trino.execute(URL, fate) == [["USER_CANCELED"]])


@pytest.fixture
def unreliable():
    """Trino behind a proxy that refuses every second request, and notes their credentials."""
    seen = []

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
            seen.append(self.headers["Authorization"])
            answer = b""
            if len(seen) % 2 == 0:
                headers = {
                    name: it
                    for name, it in self.headers.items()
                    if name.lower() not in ("authorization", "accept-encoding")
                }
                request = urllib.request.Request(
                    URL + self.path, body, headers | trino.USER
                )
                with urllib.request.urlopen(request, timeout=30) as response:
                    answer = response.read()
            self.send_response(200 if answer else 503)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()


@pytest.mark.parametrize(
    ("variable", "header"),
    [("TOKEN", "Bearer pass"), ("PASSWORD", "Basic bm9jdHVhOnBhc3M=")],
)
def test_each_request_is_repeated_if_refused_and_has_the_credential(
    project, unreliable, variable, header
):
    url, seen = unreliable
    env = {"NOCTUA_ENGINE_TRINO_URL": url, f"NOCTUA_ENGINE_TRINO_{variable}": "pass"}
    assert project.json("query", "SELECT 6 * 7", **env)["rows"] == [[42]]
    assert len(seen) >= 4 and set(seen) == {header}
