"""pyiceberg reads, prunes and goes on writing what `noctua load` wrote."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

HEADER = "id,city,at\n"
FIRST = HEADER + (
    "1,Oslo,2024-01-31T23:59:59Z\n"
    "2,São Paulo/SP,2024-02-01T00:00:00Z\n"
    "3,,\n"
    "4,Bergen,1969-12-30T23:59:59.5Z\n"
)
SECOND = HEADER + "5,Oslo,2024-01-31T23:00:00Z\n"


def rows(table, row_filter="true"):
    found = table.scan(row_filter=row_filter).to_arrow().to_pylist()
    return sorted(found, key=lambda row: row["id"])


def ids(table, row_filter="true"):
    return [row["id"] for row in rows(table, row_filter)]


def test_every_type_arrives(project):
    row = {
        "id": 2**62,
        "small": -7,
        "flag": True,
        "ratio": 0.1,
        "price": Decimal("-12345678901234567890.12"),
        "text": 'é,"\n',
        "blob": b"\x00\xff",
        "day": date(1969, 12, 31),
        "clock": time(23, 59, 59, 999999),
        "local": datetime.fromisoformat("9999-12-31T01:02:03.000004"),
        "at": datetime(2024, 2, 29, 12, tzinfo=UTC),
    }
    nulls = dict.fromkeys(row) | {"id": 0}
    source = project.folder / "input.parquet"
    pq.write_table(pa.Table.from_pylist([nulls, row]), source)
    project.run("load", "shop.things", source)
    assert rows(project.catalog().load_table("shop.things")) == [nulls, row]


@pytest.mark.parametrize(
    ("partition_by", "mode", "expected"),
    [
        (None, "append", [1, 2, 3, 4, 5]),
        (None, "replace", [5]),
        ("day(at)", "append", [1, 2, 3, 4, 5]),
        ("day(at)", "replace", [5]),
        ("day(at)", "replace-partitions", [2, 3, 4, 5]),
        ("city", "replace-partitions", [2, 3, 4, 5]),
        ("month(at),truncate(1,city)", "replace-partitions", [2, 3, 4, 5]),
    ],
)
def test_each_mode_is_one_commit(project, partition_by, mode, expected):
    flags = ["--partition-by", partition_by] if partition_by else []
    project.load("shop.visits", FIRST, *flags)
    project.load("shop.visits", SECOND, "--mode", mode, *flags)

    table = project.catalog().load_table("shop.visits")
    assert ids(table) == expected
    first, second = sorted(table.snapshots(), key=lambda s: s.sequence_number)
    assert second.summary["total-records"] == str(len(expected))
    assert table.scan(snapshot_id=first.snapshot_id).to_arrow().num_rows == 4


@pytest.mark.parametrize(
    "partition_by",
    ["city", "bucket(8,id)", "truncate(2,id)", "year(at)", "day(at)", "hour(at)"],
)
def test_pyiceberg_prunes_to_the_right_files(project, partition_by):
    project.load("shop.visits", FIRST, "--partition-by", partition_by)
    table = project.catalog().load_table("shop.visits")
    for row_filter, expected in [
        ("id = 2", [2]),
        ("city = 'São Paulo/SP'", [2]),
        ("city is null", [3]),
        ("at = '2024-01-31T23:59:59+00:00'", [1]),
        ("at = '1969-12-30T23:59:59.5+00:00'", [4]),
    ]:
        assert ids(table, row_filter) == expected
        assert len(list(table.scan(row_filter=row_filter).plan_files())) == 1


def test_the_two_take_turns_writing(project):
    project.load("shop.visits", FIRST, "--partition-by", "day(at)")
    table = project.catalog().load_table("shop.visits")
    table.delete("id = 2")
    extra = [{"id": 6, "city": "Rome", "at": datetime(2024, 1, 31, tzinfo=UTC)}]
    table.append(pa.Table.from_pylist(extra, table.schema().as_arrow()))
    assert project.query("SELECT id FROM shop.visits ORDER BY 1") == [
        (1,),
        (3,),
        (4,),
        (6,),
    ]

    project.load("shop.visits", SECOND, "--mode", "replace-partitions")
    assert ids(table.refresh()) == [3, 4, 5]
