"""Noctua queries what pyiceberg wrote, directly and through a model."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.transforms import (
    BucketTransform,
    DayTransform,
    IdentityTransform,
    MonthTransform,
    TruncateTransform,
)
from pyiceberg.types import LongType, StringType

ORDERS = pa.schema(
    [
        ("id", pa.int32()),
        ("city", pa.string()),
        ("amount", pa.int32()),
        ("placed", pa.timestamp("us", "UTC")),
    ]
)

MODEL = """
event_sources:
  - name: orders
    table: shop.orders
    time: placed
    entities: {city: city}
dimension_sources:
  - name: cities
    table: shop.cities
    entity: city
    key: name
    dimensions: {country: country}
metrics:
  - {name: orders, source: orders, sql: COUNT(*)}
  - {name: revenue, source: orders, sql: SUM(amount)}
"""


def day(month, day):
    return datetime(2024, month, day, tzinfo=UTC)


def arrow(table, *rows):
    schema = table.schema().as_arrow()
    return pa.Table.from_pylist(
        [dict(zip(schema.names, row, strict=True)) for row in rows], schema
    )


def append(table, *rows):
    table.append(arrow(table, *rows))


def ids(project, where):
    sql = f"SELECT id FROM shop.orders WHERE {where} ORDER BY id"
    return [id for (id,) in project.query(sql)]


@pytest.fixture(params=["1", "2"], ids=["v1", "v2"])
def orders(catalog, request):
    table = catalog.create_table(
        "shop.orders", ORDERS, properties={"format-version": request.param}
    )
    append(table, (1, "Oslo", 10, day(1, 31)), (2, "Rome", 20, day(2, 1)))
    return table


def test_every_type_arrives(project, catalog):
    row = {
        "flag": True,
        "big": 2**62,
        "ratio": 0.1,
        "price": Decimal("-12.50"),
        "label": "é'",
        "born": date(1969, 12, 31),
        "clock": time(23, 59, 59),
        "seen": datetime.fromisoformat("2024-02-29T01:02:03"),
        "placed": day(2, 29),
    }
    data = pa.Table.from_pylist([row, dict.fromkeys(row)])
    catalog.create_table("shop.things", data.schema).append(data)

    values, nulls = project.query("SELECT * FROM shop.things ORDER BY big")
    parsers = [bool, int, float, Decimal, str] + [
        kind.fromisoformat for kind in (date, time, datetime, datetime)
    ]
    parsed = [parse(value) for parse, value in zip(parsers, values, strict=True)]
    assert parsed == list(row.values())
    assert nulls == (None,) * len(row)


def test_a_table_without_snapshots_is_empty(project, catalog):
    catalog.create_table("shop.orders", ORDERS)
    assert project.query("SELECT COUNT(*), SUM(id) FROM shop.orders") == [(0, None)]


def test_schema_evolution(project, orders):
    with orders.update_schema() as schema:
        schema.delete_column("city")
        schema.rename_column("amount", "cents")
    with orders.update_schema() as schema:
        schema.update_column("cents", LongType())
        schema.add_column("city", StringType())
        schema.add_column("amount", LongType())
    with orders.update_schema() as schema:
        schema.move_first("city")
    append(orders, ("Lima", 3, 2**40, day(3, 1), 20))

    assert project.query(
        "SELECT city, id, cents, amount FROM shop.orders ORDER BY id"
    ) == [(None, 1, 10, None), (None, 2, 20, None), ("Lima", 3, 2**40, 20)]
    assert ids(project, "cents = 20") == [2]
    assert ids(project, "amount = 20") == [3]
    assert ids(project, "city IS NULL") == [1, 2]


def test_partition_spec_evolution(project, orders):
    with orders.update_spec() as spec:
        spec.add_field("placed", MonthTransform(), "month")
        # Once removed from a v1 spec, a field named as its column makes the iceberg
        # crate refuse the manifests.
        spec.add_field("city", IdentityTransform(), "by_city")
    append(orders, (3, "Oslo", 30, day(1, 31)), (4, None, 40, day(2, 29)))
    with orders.update_spec() as spec:
        spec.remove_field("by_city")
    with orders.update_spec() as spec:
        spec.add_field("id", BucketTransform(4), "bucket")
        spec.add_field("amount", TruncateTransform(100), "hundreds")
    append(orders, (5, "Oslo", -1, day(1, 31)), (6, "Rome", 199, None))

    assert ids(project, "placed < DATE '2024-02-01'") == [1, 3, 5]
    assert ids(project, "placed >= TIMESTAMP '2024-02-01 00:00:00'") == [2, 4]
    assert ids(project, "placed IS NULL OR city IS NULL") == [4, 6]
    assert ids(project, "city = 'Oslo'") == [1, 3, 5]
    assert ids(project, "amount > 198.5 OR amount = -1") == [5, 6]


def test_a_dropped_partition_column(project, catalog):
    orders = catalog.create_table("shop.orders", ORDERS)
    with orders.update_spec() as spec:
        spec.add_field("city", IdentityTransform())
    append(orders, (1, "Oslo", 10, day(1, 1)), (2, "Rome", 20, day(1, 2)))
    with orders.update_spec() as spec:
        spec.remove_field("city")
    with orders.update_schema() as schema:
        schema.delete_column("city")
    assert ids(project, "amount > 10") == [2]


def test_deletes_overwrites_and_rollback(project, orders):
    totals = "SELECT COUNT(*), MIN(id), SUM(amount) FROM shop.orders"
    start = orders.current_snapshot().snapshot_id
    append(orders, (3, "Lima", 30, day(3, 1)))
    orders.delete("id = 1")
    assert project.query(totals) == [(2, 2, 50)]
    orders.overwrite(arrow(orders, (4, "Lima", 5, day(3, 2))), "city = 'Lima'")
    assert project.query(totals) == [(2, 2, 25)]
    orders.delete()
    assert project.query(totals) == [(0, None, None)]
    orders.manage_snapshots().rollback_to_snapshot(start).commit()
    assert project.query(totals) == [(2, 1, 30)]


def test_imported_files_without_field_ids(project, orders):
    path = project.folder / "imported.parquet"
    rows = [{"id": 3, "city": "Lima", "amount": 30, "placed": day(3, 1)}]
    data = pa.Table.from_pylist(rows, ORDERS)
    pq.write_table(data.select(["amount", "placed", "id", "city"]), path)
    orders.add_files([f"file://{path}"])
    with orders.update_schema() as schema:
        schema.rename_column("amount", "cents")
    assert project.query("SELECT id, city FROM shop.orders WHERE cents = 30") == [
        (3, "Lima")
    ]


def test_a_file_large_enough_to_be_split(project, orders):
    """Threads share its row groups, and pages are skipped by their index."""
    count = 500_000
    data = pa.table(
        {
            "amount": pa.array(range(count), pa.int32()),
            "city": [f"{n:024}" for n in range(count)],
        }
    )
    path = project.folder / "large.parquet"
    pq.write_table(
        data, path, row_group_size=100_000, compression="none", write_page_index=True
    )
    assert path.stat().st_size > 10 * 2**20
    orders.delete()
    orders.add_files([f"file://{path}"])
    with orders.update_schema() as schema:
        schema.rename_column("amount", "n")

    totals = "SELECT COUNT(*), SUM(n) FROM shop.orders"
    assert project.query(totals) == [(count, sum(range(count)))]
    assert project.query(f"{totals} WHERE n BETWEEN 199999 AND 300000") == [
        (100_002, sum(range(199_999, 300_001)))
    ]


def test_a_model_over_evolved_tables(project, catalog, orders):
    places = pa.table({"name": ["Oslo", "Rome"], "land": ["NO", "??"]})
    cities = catalog.create_table("shop.cities", places.schema)
    cities.append(places)
    with cities.update_schema() as schema:
        schema.rename_column("land", "country")
    cities.overwrite(arrow(cities, ("Rome", "IT")), "name = 'Rome'")
    with orders.update_spec() as spec:
        spec.add_field("placed", DayTransform(), "day")
    append(orders, (3, "Rome", 5, day(2, 2)), (4, "Lima", 7, day(2, 3)))
    append(orders, (5, "Rome", 1000, day(2, 4)))
    orders.delete("id = 5")
    project.write("model/shop.yaml", MODEL)

    project.run("validate", "--data")
    assert project.query(
        "SELECT metric_time__month, @city.country, AGG(orders), AGG(revenue)"
        " FROM magic.all GROUP BY 1, 2 ORDER BY 1, 2"
    ) == [
        ("2024-01-01", "NO", 1, 10),
        ("2024-02-01", "IT", 2, 25),
        ("2024-02-01", None, 1, 7),
    ]
