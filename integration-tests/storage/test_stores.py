"""The embedded engine on the catalogs and stores of a cluster."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import shop, stores
from harness.life import live_through
from harness.processes import fetch, free_port
from harness.project import Project


@pytest.fixture
def on_postgres(tmp_path):
    database = stores.new_database()
    (tmp_path / "minio").mkdir()
    with stores.minio(tmp_path / "minio") as s3:
        yield Project(
            tmp_path,
            s3 | {"NOCTUA_CATALOG_URI": database, "NOCTUA_STATE_URI": database},
        )


def test_postgres_and_s3(on_postgres):
    live_through(on_postgres)
    tables = stores.psql(
        on_postgres.env["NOCTUA_CATALOG_URI"], "SELECT table_name FROM iceberg_tables"
    )
    assert sorted(tables.split()) == ["customers", "large", "orders", "totals"]
    # Retired datasets and change tables have left no data behind.
    bucket = on_postgres.folder / "minio/lake"
    assert {
        file.relative_to(bucket).parts[0] for file in bucket.rglob("*.parquet")
    } == {"shop"}
    assert not (on_postgres.folder / ".noctua/warehouse").exists()


def test_writers_that_race_to_create_the_catalog_and_a_table_all_land(on_postgres):
    files = [on_postgres.write(f"{n}.csv", f"n\n{n}\n") for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda file: on_postgres.ok("load", "race.numbers", file), files))
    rows = on_postgres.json("query", "SELECT n FROM race.numbers ORDER BY n")["rows"]
    assert rows == [[n] for n in range(6)]


def test_a_store_that_is_refusing_does_not_make_a_dataset_look_damaged(on_postgres):
    orders = shop.stock(on_postgres)
    on_postgres.ok("refresh")
    wrong = on_postgres.run(
        "refresh", NOCTUA_CATALOG_PROPERTIES_S3__SECRET_ACCESS_KEY="not-the-key"
    )
    assert wrong.returncode == 1 and "not-the-key" not in wrong.stderr
    answer = on_postgres.json("query", shop.BY_REGION, "--set", "source=rollup")
    assert answer["rows"] == shop.revenue(orders)


def test_a_rest_catalog(tmp_path):
    (tmp_path / "weed").mkdir()
    with stores.seaweedfs(tmp_path / "weed") as variables:
        live_through(Project(tmp_path, variables))
        listed = fetch(
            f"{variables['NOCTUA_CATALOG_URI']}/v1/tables/namespaces/shop/tables"
        )
    names = sorted(table["name"] for table in json.loads(listed)["identifiers"])
    assert names == ["customers", "large", "orders", "totals"]


@pytest.mark.parametrize("scheme", ["postgres", "http"])
def test_a_catalog_that_is_down_is_named_without_its_password(tmp_path, scheme):
    uri = f"{scheme}://me:hunter2@127.0.0.1:{free_port()}/lake"
    done = Project(tmp_path, {"NOCTUA_CATALOG_URI": uri}).run("query", "SELECT 1")
    assert done.returncode == 1
    assert (
        "catalog" in done.stderr
        and "refused" in done.stderr
        and "hunter2" not in done.stderr
    )
