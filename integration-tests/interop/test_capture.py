"""Capture of tables that pyiceberg writes, rolls back, expires, evolves and replaces."""

import json
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from pyiceberg.types import LongType, StringType

ORDERS = ["--consumer", "c", "--table", "shop.orders"]


def rows(*ids):
    regions = ["eu" if n % 2 else "us" for n in ids]
    return pa.table({"id": pa.array(ids, pa.int64()), "region": regions})


class Shop:
    """pyiceberg writes `shop.orders`, and consumer `c` captures it."""

    def __init__(self, project, catalog):
        self.project, self.catalog = project, catalog

    @property
    def table(self):
        return self.catalog.load_table("shop.orders")

    def create(self, *ids):
        self.catalog.create_table("shop.orders", rows(1).schema).append(rows(*ids))

    def append(self, *ids):
        self.table.append(rows(*ids))
        return self.table.current_snapshot().snapshot_id

    def expire(self):
        later = datetime.now(UTC) + timedelta(days=1)
        self.table.maintenance.expire_snapshots().older_than(later).commit()

    def tagged(self):
        refs = self.table.refs().items()
        return sorted(ref.snapshot_id for name, ref in refs if name != "main")

    def capture(self, *args):
        return self.project.run("capture", *args)

    def begin(self, *options):
        capture = json.loads(self.capture("begin", *ORDERS, *options))
        return capture["id"], capture["tables"][0]

    def read(self, change):
        table = self.catalog.load_table(change["change_table"])
        return sorted(table.scan().to_arrow().to_pylist(), key=lambda row: row["id"])

    def consume(self, *options):
        capture, change = self.begin(*options)
        ids = [row["id"] for row in self.read(change)]
        self.capture("commit", capture)
        return ids

    def command(self, *args):
        return [self.project.binary, "--project", self.project.folder, "capture", *args]

    def refusal(self, *options):
        command = self.command("begin", *ORDERS, *options)
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stdout) == (1, "")
        return done.stderr

    def signal(self):
        return json.loads(self.capture("watch", *ORDERS, "--once"))["signal"]


@pytest.fixture
def shop(project, catalog):
    shop = Shop(project, catalog)
    shop.create(1, 2)
    assert shop.consume() == [1, 2]
    return shop


def test_a_rollback_is_reported_until_the_checkpoint_is_reset(shop):
    good = shop.table.current_snapshot().snapshot_id
    shop.append(3)
    assert shop.consume() == [3]
    shop.table.manage_snapshots().rollback_to_snapshot(good).commit()
    assert "rolled back" in shop.refusal()
    shop.append(4)
    assert "capture reset" in shop.refusal("--mode", "range", "--column", "id")
    assert shop.signal() == "rolled_back"
    shop.capture("reset", *ORDERS, "--to", str(good))
    assert shop.consume() == [4]


def test_a_replaced_table_is_reported_until_the_checkpoint_is_reset(shop):
    command = shop.command("watch", "--table", "shop.orders", "--once")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as watch:
        assert "watching" in watch.stderr.readline()
        shop.catalog.drop_table("shop.orders")
        assert json.loads(watch.stdout.readline())["signal"] == "dropped"
    shop.create(1, 2)
    assert "replaced" in shop.refusal("--on-restatement", "skip")
    assert shop.signal() == "replaced"
    shop.capture("reset", *ORDERS, "--to", "everything")
    assert shop.consume() == [1, 2]


def test_a_dropped_table_does_not_strand_its_capture_or_checkpoint(shop):
    shop.append(3)
    capture, _ = shop.begin()
    shop.catalog.drop_table("shop.orders")
    shop.capture("abort", capture)
    assert shop.catalog.list_tables("noctua_changes") == []
    left = shop.capture("reset", *ORDERS, "--forget", "--format", "json")
    assert json.loads(left)["rows"] == []


def test_tags_keep_what_is_needed_and_no_more(shop):
    checkpoint = shop.table.current_snapshot().snapshot_id
    assert shop.tagged() == [checkpoint]
    shop.append(3)
    end = shop.append(4)
    shop.expire()

    capture, _ = shop.begin("--mode", "range", "--column", "id")
    assert shop.tagged() == sorted([checkpoint, end])
    shop.capture("abort", capture)
    assert shop.tagged() == [checkpoint]
    assert shop.consume() == [3, 4]
    assert shop.consume() == []
    assert shop.tagged() == [end]
    shop.capture("reset", *ORDERS, "--forget")
    assert shop.tagged() == []


def test_a_change_table_holds_the_snapshots_whose_files_it_borrows(shop):
    borrowed = shop.append(3)
    shop.table.delete("id = 3")
    capture, change = shop.begin("--on-restatement", "skip")
    assert [found["kind"] for found in change["restatements"]] == ["delete"]
    assert borrowed in shop.tagged()
    shop.capture("commit", capture)
    assert shop.tagged() == [int(change["snapshot_id"])]


def test_expired_history_is_never_read_as_no_change(shop):
    shop.table.overwrite(rows(2, 3))
    shop.append(4)
    shop.expire()
    assert "expired" in shop.refusal("--on-restatement", "skip")
    capture, change = shop.begin("--mode", "range", "--column", "id")
    assert [change["ranges"]["id"][end] for end in ("lower", "upper")] == ["1", "4"]
    shop.capture("abort", capture)

    for tag in set(shop.table.refs()) - {"main"}:
        shop.table.manage_snapshots().remove_tag(tag).commit()
    shop.expire()
    assert "expired" in shop.refusal("--mode", "range", "--column", "id")
    assert shop.signal() == "history_expired"


def test_a_change_spans_new_columns_and_a_new_partitioning(shop):
    shop.append(3)
    with shop.table.update_schema() as schema:
        schema.delete_column("region")
        schema.add_column("nights", LongType())
    with shop.table.update_schema() as schema:
        schema.add_column("region", StringType())
        schema.rename_column("nights", "days")
    with shop.table.update_spec() as spec:
        spec.add_identity("region")
    shop.table.append(pa.table({"id": [4], "days": [7], "region": ["jp"]}))

    _, change = shop.begin("--column", "days")
    assert shop.read(change) == [
        {"id": 3, "days": None, "region": None},
        {"id": 4, "days": 7, "region": "jp"},
    ]
    assert change["ranges"]["days"]["nulls"]
    made = shop.catalog.load_table(change["change_table"])
    assert (made.schema(), made.spec()) == (shop.table.schema(), shop.table.spec())


def test_a_runner_killed_at_any_moment_moves_all_or_nothing(shop):
    shop.project.load("shop.refunds", "id\n0\n")
    both = [*ORDERS, "shop.refunds", "--takeover"]
    command = shop.command("run", *both, "--", "true")
    started = time.monotonic()
    subprocess.run(command, check=True)
    whole_run = time.monotonic() - started

    for step in range(1, 21):
        shop.project.load("shop.orders", f"id,region\n{step},eu\n")
        shop.project.load("shop.refunds", f"id\n{step}\n")
        with subprocess.Popen(command) as runner:
            time.sleep(whole_run * step / 15)
            runner.kill()
        capture = json.loads(shop.capture("begin", *both))
        assert [table["added_rows"] for table in capture["tables"]] in ([0, 0], [1, 1])
        shop.capture("commit", capture["id"])
        assert shop.tagged() == [int(capture["tables"][0]["snapshot_id"])]
        assert shop.catalog.list_tables("noctua_changes") == []
    assert shop.project.query("SELECT SUM(id) FROM shop.orders") == [(213,)]
