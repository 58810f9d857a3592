"""TPC-H in Iceberg tables, which are made once for each scale and kept.

They hold what was known on the morning of TODAY. Two deliveries wait beside them: `late` has that
day's rows and 1% of all earlier ones, and `rest` has the lines that are shipped after it.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from harness.processes import CACHE
from harness.project import Project

TODAY = "DATE '1998-08-02'"
# Each one's order, time and free text. No query reads that text, which is half of the bytes.
EVENTS = {
    "lineitem": ("l_orderkey", "l_shipdate", "l_comment"),
    "orders": ("o_orderkey", "o_orderdate", "o_comment"),
}
TABLES = [*EVENTS, "customer", "part", "supplier", "nation", "region"]

CONFIG = """
engine: {memory_limit: 8GiB}
refresh: {every: never}
denormalize: {every: never}
"""


class Warehouse:
    def __init__(self, scale: float):
        self.folder = CACHE / f"tpch-{scale:g}"
        self.lake = self.folder / "lake"
        self.variables = {
            "NOCTUA_CATALOG_URI": f"sqlite:{self.lake}/catalog.db",
            "NOCTUA_CATALOG_WAREHOUSE": str(self.lake),
        }
        listing = self.folder / "files.json"
        if not listing.exists():
            self.generate(scale)
            shutil.copy(self.lake / "catalog.db", self.folder)
            listing.write_text(json.dumps(list(map(str, self.lake.rglob("*.*")))))
        # Whatever an earlier run added goes.
        for added in set(self.lake.rglob("*.*")) - set(
            map(Path, json.loads(listing.read_text()))
        ):
            added.unlink()
        shutil.copy(self.folder / "catalog.db", self.lake)

    def generate(self, scale: float) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.lake.mkdir(parents=True)
        with self.project() as project:
            raw = project.folder
            tpchgen = ["tpchgen-cli", "parquet", "--quiet", f"--scale-factor={scale}"]
            subprocess.run(
                [*tpchgen, f"--tables={','.join(TABLES)}"], cwd=raw, check=True
            )
            for table in TABLES:
                file, layout = raw / f"{table}.parquet", []
                if table in EVENTS:
                    file = self.divide(table, file)
                    layout = [f"--partition-by=month({EVENTS[table][1]})"]
                project.ok("load", f"tpch.{table}", file, *layout)

    def divide(self, table: str, whole: Path) -> Path:
        """Sets the deliveries aside, and gives the other rows in order of month."""
        key, time, text = EVENTS[table]
        known = whole.with_name(f"known-{table}.parquet")
        is_late = f"({time} = {TODAY} OR hash({key}) % 100 = 0)"
        for file, condition in {
            known: f"{time} <= {TODAY} AND NOT {is_late}",
            self.delivery("late", table): f"{time} <= {TODAY} AND {is_late}",
            self.delivery("rest", table): f"{time} > {TODAY}",
        }.items():
            rows = duckdb.read_parquet(str(whole)).select(f"* EXCLUDE ({text})")
            order = f"DATE_TRUNC('month', {time}), {key}"
            rows.filter(condition).order(order).write_parquet(str(file))
        return known

    def delivery(self, name: str, table: str) -> Path:
        return self.folder / f"{name}-{table}.parquet"

    def deliver(self, name: str, project: Project) -> None:
        for table in EVENTS:
            project.ok("load", f"tpch.{table}", self.delivery(name, table))

    def files(self, table: str) -> list[Path]:
        """Its Parquet files, which the peers read too. None is ever replaced."""
        return sorted((self.lake / "tpch" / table).rglob("*.parquet"))

    def source_bytes(self) -> int:
        return sum(it.stat().st_size for table in TABLES for it in self.files(table))

    @contextmanager
    def project(self) -> Iterator[Project]:
        """A new one on these tables, with no history."""
        with (
            TemporaryDirectory(dir=self.folder) as folder,
            Project(Path(folder), self.variables, timeout=3600) as project,
        ):
            model = Path(__file__).with_name("model.yaml").read_text()
            project.write("model/tpch.yaml", model)
            project.write("noctua.yaml", CONFIG)
            yield project
