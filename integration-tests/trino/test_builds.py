"""Datasets and pipelines on Trino, which writes their files."""

import os

from harness import stores, trino
from harness.life import live_through


def test_a_lakes_life(project):
    live_through(project)
    url = os.environ["NOCTUA_ENGINE_TRINO_URL"]
    assert (
        stores.psql(
            project.env["NOCTUA_CATALOG_URI"], "SELECT count(*) FROM iceberg_tables"
        )
        == "4"
    )
    # Trino names each file after its query, and Noctua after a UUID.
    for table in "large", "totals":
        files = trino.execute(url, f'SELECT DISTINCT "$path" FROM shop.{table}')
        assert files
        for (path,) in files:
            assert (
                path.startswith(f"s3://lake/shop/{table}/data/2")
                and "_" in path.rsplit("/")[-1]
            )
