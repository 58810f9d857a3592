"""Fixtures: the demo's project behind a gateway that wants tokens, and DuckDB on the same files."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import duckdb
import pytest

from harness.project import Project

CLAIMS = {"boss": "{}", "ana": "{channel: [web]}"}

MODEL = """
metrics:
  - name: longest_stay
    description: The most nights in one booking.
    synonyms: [record trip, marathon]
    source: bookings
    sql: MAX(nights)
policies:
  - name: own_channel
    when: {sub: ana}
    rows: {bookings: channel IN (@claims.channel), searches: channel IN (@claims.channel)}
    hide: {metrics: [longest_stay], dimensions: {users: [joined]}}
"""


@pytest.fixture(scope="session")
def project(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Project]:
    """A user's token is their name and `-token`."""
    with Project(tmp_path_factory.mktemp("demo")) as project:
        project.ok("demo", "--quick", "--project", project.folder)
        project.write("model/access.yaml", MODEL)
        lines = ["access:", "  tokens:"]
        for name, claims in CLAIMS.items():
            digest = hashlib.sha256(f"{name}-token".encode()).hexdigest()
            token = f"name: {name}, sha256: {digest}, roles: [query], claims: {claims}"
            lines.append(f"    - {{{token}}}")
        project.write("noctua.yaml", "\n".join(lines))
        yield project


@pytest.fixture(scope="session")
def gateway(project: Project) -> str:
    return project.serve("noctua", "up").url


@pytest.fixture(scope="session")
def oracle(project: Project) -> Iterator[Callable[[str], list[Any]]]:
    """Runs plain SQL on the files that the demo loaded."""
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'UTC'")
        for table in ["bookings", "searches", "users", "listings"]:
            db.read_csv(str(project.folder / f"data/{table}.csv")).create(table)
        yield lambda sql: db.execute(sql).fetchall()
