"""A dbt project as `dbt parse` reads it, with the same tables in DuckDB and in Noctua."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

SHOP = Path(__file__).parent / "shop"

# Strides that share no factor stand in for chance. There are gaps, NULLs and unknown customers.
TABLES = {
    "customers": """
        SELECT i AS customer_id, DATE '2022-11-20' + (i * 3)::INT AS joined_at,
               ['FR', 'DE', 'JP', NULL][i % 4 + 1] AS country
        FROM range(30) t(i)""",
    "orders": """
        SELECT i AS order_id, nullif(i * i % 31, 7) AS customer_id,
               TIMESTAMP '2023-01-01' + INTERVAL (i * 379 % 2880) HOUR AS ordered_at,
               ordered_at + INTERVAL (nullif(i % 5, 4)) DAY AS shipped_at,
               ['web', 'shop', 'shop', NULL, 'app'][i * i % 7 % 5 + 1] AS channel,
               i * 37 % 90 + 0.5::DOUBLE AS amount
        FROM range(220) t(i)""",
    # No customer visits twice in a day, where dbt would credit either visit.
    "visits": """
        SELECT i AS visit_id, i % 29 AS customer_id,
               TIMESTAMP '2023-01-01 09:00' + INTERVAL (i // 29 * 4 + i % 3) DAY AS visited_at,
               ['ad', 'mail', 'search'][i * i % 11 % 3 + 1] AS referrer
        FROM range(800) t(i)""",
    "balances": """
        SELECT i % 7 AS customer_id, DATE '2023-01-01' + (i * 2)::INT AS stated_on,
               i * 13 % 100 AS credit
        FROM range(50) t(i)""",
    "plans": """
        SELECT i AS customer_id, DATE '2023-01-10' AS since,
               DATE '2023-02-01' + i::INT AS until, 'trial' AS tier FROM range(25) t(i)
        UNION ALL SELECT i, DATE '2023-02-01' + i::INT, NULL, 'paid' FROM range(20) t(i)""",
    "days": """
        SELECT DATE '2022-12-01' + i::INT AS day, day - (i % 14)::INT AS sprint_start
        FROM range(280) t(i)""",
}


class Project:
    def __init__(self, folder):
        self.folder = folder

    def call(self, *arguments):
        noctua = Path(os.environ["NOCTUA_BIN_DIR"], "noctua").resolve()
        command = [noctua, *arguments, "--project", self.folder]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=60, check=False
        )

    def run(self, *arguments):
        done = self.call(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture(scope="session")
def warehouse():
    database = duckdb.connect()
    database.execute(
        "ATTACH ':memory:' AS shop; CREATE SCHEMA shop.shop; USE shop.shop"
    )
    for table, rows in TABLES.items():
        database.execute(f"CREATE TABLE {table} AS {rows}")
    return database


@pytest.fixture(scope="session", params=["measures", "newer"])
def manifest(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt") / "shop"
    shutil.copytree(SHOP, folder)
    shutil.copy(SHOP / request.param / "semantics.yml", folder / "models")
    dbt = [Path(sys.executable).with_name("dbt"), "parse", "--profiles-dir", "."]
    subprocess.run(
        dbt, cwd=folder, env=os.environ | {"DO_NOT_TRACK": "1"}, timeout=120, check=True
    )
    return folder / "target" / "semantic_manifest.json"


@pytest.fixture(scope="session")
def shop(manifest, warehouse, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shop"))
    for table in TABLES:
        file = project.folder / f"{table}.parquet"
        warehouse.execute(f"COPY {table} TO '{file}'")
        project.run("load", f"shop.{table}", file)
    project.run("import", "dbt", manifest)
    return project


@pytest.fixture
def empty(tmp_path):
    return Project(tmp_path)
