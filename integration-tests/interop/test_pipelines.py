"""Pipelines on tables that pyiceberg writes, into targets that it reads."""

from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import (
    DecimalType,
    ListType,
    LongType,
    NestedField,
    StringType,
    UUIDType,
)

PIPELINES = """
pipelines:
  - {name: log, target: shop.log, pattern: append, range: version, sql: SELECT * FROM shop.updates}
  - {name: orders, target: shop.orders, pattern: merge, key: id, latest: version,
     sql: SELECT * FROM shop.updates}
  - {name: totals, target: shop.totals, pattern: keys, key: shop,
     sql: 'SELECT shop, SUM(amount) AS amount FROM shop.updates GROUP BY shop'}
"""


def update(order, version, amount):
    return {
        "id": UUID(int=order).bytes,
        "version": version,
        "shop": f"it's {order % 2}",
        "amount": Decimal(amount),
        "tags": [str(version)],
    }


@pytest.fixture
def updates(project, catalog):
    project.write("pipelines/shop.yaml", PIPELINES)
    schema = Schema(
        NestedField(1, "id", UUIDType()),
        NestedField(2, "version", LongType()),
        NestedField(3, "shop", StringType()),
        NestedField(4, "amount", DecimalType(9, 2)),
        NestedField(5, "tags", ListType(6, StringType(), element_required=False)),
    )
    return catalog.create_table("shop.updates", schema)


def append(table, *rows):
    table.refresh()
    table.append(pa.Table.from_pylist(list(rows), schema=table.schema().as_arrow()))


def stored(value):
    """A target holds a UUID as its 16 bytes."""
    return value.bytes if isinstance(value, UUID) else value


def run(project, catalog):
    """Runs the pipelines, checks them against pyiceberg's own scan, and gives what each did."""
    said = project.run("pipeline", "run")

    def rows(table, *columns):
        found = catalog.load_table(f"shop.{table}").scan().to_arrow().to_pylist()
        return sorted(tuple(stored(row[column]) for column in columns) for row in found)

    columns = ("version", "id", "shop", "amount", "tags")
    updates = rows("updates", *columns)
    assert rows("log", *columns) == updates
    assert rows("orders", *columns) == sorted({row[1]: row for row in updates}.values())
    shops = sorted({row[2] for row in updates})
    totals = [
        (shop, sum(row[3] for row in updates if row[2] == shop)) for shop in shops
    ]
    assert rows("totals", "shop", "amount") == totals
    return [line.split()[1].rstrip(",;") for line in said.splitlines()]


def test_appends_and_deletes_are_incremental(project, catalog, updates):
    append(updates, update(1, 2, "1.25"), update(2, 3, "2.50"))
    assert run(project, catalog) == ["built"] * 3
    append(updates, update(1, 1, "9.99"), update(2, 4, "0.01"))
    assert run(project, catalog) == ["appended", "merged", "added"]
    updates.refresh().delete("version = 4")
    assert run(project, catalog) == ["recomputed"] * 3


def test_a_rollback_rebuilds(project, catalog, updates):
    append(updates, update(1, 1, "1.00"))
    first = updates.current_snapshot().snapshot_id
    append(updates, update(1, 2, "2.00"))
    run(project, catalog)
    updates.refresh().manage_snapshots().rollback_to_snapshot(first).commit()
    assert run(project, catalog) == ["rebuilt"] * 3


def test_a_column_dropped_and_added_again_rebuilds(project, catalog, updates):
    append(updates, update(1, 1, "1.00"))
    run(project, catalog)
    updates.refresh().update_schema().delete_column("tags").commit()
    updates.update_schema().add_column("tags", StringType()).commit()
    assert run(project, catalog) == ["rebuilt", "rebuilt", "up"]
