"""A small shop, served with and without authentication, and the same rows in DuckDB."""

import hashlib
import json
import os
import queue
import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import duckdb
import jwt
import psycopg
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

TIMEOUT = 60
TOKENS = {"ana": "ana-0123456789abcdef", "bo": "bo-0123456789abcdef"}

ROWS = """
CREATE TABLE customers AS
SELECT n AS customer_id, ['France', 'Japan', 'Côte d''Ivoire', NULL][n % 4 + 1] AS country,
       'c' || n || '@example.com' AS email, DATE '2024-01-01' + 2 * n::INT AS joined_on
FROM range(170) AS t(n);
CREATE TABLE orders AS
SELECT TIMESTAMPTZ '2025-01-01 00:00:00Z' + INTERVAL (n * 211) MINUTE AS ordered_at,
       n * n % 211 AS customer_id, ['EU', 'US', 'APAC'][n % 7 % 3 + 1] AS region,
       n % 5 = 0 AS is_gift, n % 4 + 1 AS quantity,
       (n * 37 % 9973 / 100)::DECIMAL(10, 2) AS amount, (n % 11)::DECIMAL(10, 2) AS cost
FROM range(600) AS t(n);
CREATE VIEW sales AS SELECT * FROM orders LEFT JOIN customers USING (customer_id);
"""

POLICY = """
policies:
  - name: own_region
    when: {sub: ana}
    rows: {orders: region IN (@claims.region)}
    hide: {metrics: [margin], dimensions: {customers: [email]}}
"""


@pytest.fixture(scope="session")
def noctua():
    return str(Path(os.environ["NOCTUA_BIN_DIR"], "noctua").resolve())


@pytest.fixture(scope="session")
def duck():
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'")
    connection.execute(ROWS)
    return connection


@pytest.fixture(scope="session")
def oracle(duck):
    """The rows of plain SQL, in which `sales` is each order with its customer."""
    return lambda sql: duck.execute(sql).fetchall()


@pytest.fixture(scope="session")
def columns():
    """The columns of `magic.all` and their types: dimensions, then metrics."""
    return {
        "customer": "bigint",
        "customer__country": "text",
        "customer__email": "text",
        "customer__joined": "date",
        "is_gift": "boolean",
        "metric_time": "timestamp with time zone",
        "price": "numeric(10,2)",
        "quantity": "bigint",
        "region": "text",
        "average_order": "double precision",
        "buyers": "bigint",
        "margin": "numeric",
        "orders": "bigint",
        "revenue": "numeric",
    }


@pytest.fixture(scope="session")
def slow():
    """A query that would run for hours."""
    numbers = "(SELECT GENERATE_SERIES(1, 9000) AS n)"
    tables = ", ".join(f"{numbers} AS {name}" for name in "abc")
    return f"SELECT COUNT(*) FROM {tables} WHERE a.n + b.n + c.n = 0"


@pytest.fixture(scope="session")
def make_project(noctua, duck, tmp_path_factory):
    def make_project():
        folder = tmp_path_factory.mktemp("shop")
        shutil.copytree(Path(__file__).with_name("model"), folder / "model")
        for table in ["orders", "customers"]:
            file = folder / f"{table}.parquet"
            duck.execute(f"COPY {table} TO '{file}'")
            load = [noctua, "load", f"shop.{table}", file, "--project", folder]
            subprocess.run(load, check=True, timeout=TIMEOUT)
        return folder

    return make_project


@pytest.fixture(scope="session")
def serve(noctua):
    @contextmanager
    def serve(project):
        loopback = ["--listen", "127.0.0.1:0", "--postgres", "127.0.0.1:0"]
        command = [noctua, "up", "--project", project, *loopback]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                lines = queue.Queue()
                threading.Thread(
                    target=pour, args=(process, lines), daemon=True
                ).start()
                said = [lines.get(timeout=TIMEOUT) for _ in range(2)]
                assert said[0].startswith("postgres on "), said
                port = int(said[0].rsplit(":", 1)[1])
                yield SimpleNamespace(
                    process=process,
                    project=project,
                    port=port,
                    url=said[1].split()[-1],
                    dsn=f"host=127.0.0.1 port={port} dbname=noctua user=analyst "
                    f"connect_timeout={TIMEOUT} options='-c statement_timeout={TIMEOUT}s'",
                )
            finally:
                process.kill()

    return serve


def pour(process, lines):
    for line in process.stdout:
        lines.put(line)


@pytest.fixture(scope="session")
def server(make_project, serve):
    with serve(make_project()) as server:
        yield server


@pytest.fixture(scope="session")
def guarded(make_project, serve):
    """With TLS, tokens and JWTs. Ana sees only the EU, and neither margins nor emails."""
    project = make_project()
    certificate = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1 "
        "-addext basicConstraints=critical,CA:FALSE -keyout server.key -out server.pem"
    )
    subprocess.run(
        certificate.split(),
        cwd=project,
        check=True,
        capture_output=True,
        timeout=TIMEOUT,
    )
    tokens = "".join(
        f"    - {{name: {name}, sha256: '{hashlib.sha256(token.encode()).hexdigest()}', "
        "roles: [query], claims: {region: [EU]}}\n"
        for name, token in TOKENS.items()
    )
    key = ec.generate_private_key(ec.SECP256R1())
    public = ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {
        "kid": "one",
        "alg": "ES256",
    }
    (project / "jwks.json").write_text(json.dumps({"keys": [public]}))
    (project / "noctua.yaml").write_text(
        f"access:\n  tokens:\n{tokens}"
        "  jwt: {jwks: jwks.json, issuer: tests, audience: noctua}\n"
        "tls: {cert_file: server.pem, key_file: server.key}\n"
    )
    (project / "model/policies.yaml").write_text(POLICY)
    with serve(project) as server:
        server.certificate = project / "server.pem"
        server.dsn += f" sslmode=verify-full sslrootcert={server.certificate}"
        server.tokens = TOKENS
        server.sign = lambda **claims: jwt.encode(
            {"iss": "tests", "aud": "noctua", **claims}, key, "ES256", {"kid": "one"}
        )
        yield server


@pytest.fixture
def db(server):
    with psycopg.connect(server.dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def psql(server):
    def psql(*commands, dsn=server.dsn, flags="-At"):
        command = ["psql", "-X", flags, dsn, *(f"--command={it}" for it in commands)]
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", check=False, timeout=TIMEOUT
        )

    return psql
