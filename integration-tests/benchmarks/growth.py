"""What ten times the rows, the files or the snapshots cost."""

import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb
from harness import rpc
from harness.project import Project, binary

from . import rows
from .gateway import request, serving
from .programs import resident_mb
from .report import Report, table

MODEL = """
event_sources: [{name: plays, table: tv.plays, time: day, dimensions: {title: title}}]
metrics: [{name: seconds, source: plays, sql: SUM(seconds)}]
rollups: [{name: monthly, source: plays, grain: month, dimensions: [title], metrics: [seconds]}]
"""
QUERY = "SELECT title, AGG(seconds) FROM magic.all"
# Twice what a load's buffer holds, and as much again for all else.
MOST_MB = 1024
# What timings of the same work differ by.
NOISE = 1.2


class Size(NamedTuple):
    """Each load has these rows, and a file for each day."""

    rows: int
    days: int
    loads: int


SIZES = {
    "rows": (Size(4_000_000, 30, 1), Size(40_000_000, 30, 1)),
    "files": (Size(1_000_000, 500, 1), Size(1_000_000, 5000, 1)),
    "snapshots": (Size(1000, 1, 50), Size(1000, 1, 500)),
}


class Cost(NamedTuple):
    load_seconds: float
    load_mb: float
    refresh_seconds: float
    refresh_mb: float
    select_ms: float


def spent(project: Project, *args: str | Path) -> tuple[float, float]:
    """A command's seconds, and its most memory."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [binary("noctua"), *args], cwd=project.folder, stdout=quiet, stderr=quiet
    ) as process:
        peak = 0.0
        # The system's own count would start from this process's memory.
        while process.poll() is None:
            peak = max(peak, resident_mb(process.pid))
            time.sleep(0.002)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start, peak


def measure(size: Size) -> tuple[Cost, bool]:
    """The costs, and whether the rollup then gives the right answer."""
    with TemporaryDirectory() as folder, Project(Path(folder)) as project:
        project.write("model/tv.yaml", MODEL)
        file = project.folder / "plays.parquet"
        database = duckdb.connect().execute("SET enable_progress_bar = false")
        plays = database.sql(f"""
            SELECT DATE '2000-01-01' + (i * {size.days} // {size.rows})::INT AS day,
                   i AS id, hash(i) % 100 AS title, (i % 31)::INT AS seconds
            FROM range({size.rows}) t(i)""")
        plays.write_parquet(str(file))
        load: list[str | Path] = ["load", "tv.plays", file, "--partition-by=day(day)"]
        loads = [spent(project, *load) for _ in range(size.loads)]
        refresh = spent(project, "refresh")
        with serving(project) as gateway:
            answer = gateway.ask(request(QUERY, "rollup")).rows()
            select: Any = rpc.dial(gateway.url).unary_unary(
                "/noctua.v1.GatewayService/Compile"
            )
            message, seconds = rpc.encode("Compile", {"sql": QUERY}), []
            for _ in range(1000):
                start = time.perf_counter()
                select(message)
                seconds.append(time.perf_counter() - start)
    expected = plays.aggregate(f"title, SUM(seconds) * {size.loads}").fetchall()
    load_cost = median(it for it, _ in loads[-10:]), max(mb for _, mb in loads)
    # The quickest call, since the median moves by a third with where the threads happen to run.
    cost = Cost(*load_cost, *refresh, min(seconds) * 1e3)
    return cost, rows.agree(answer, expected)


def run(report: Report) -> None:
    lines, wrong = [], 0
    for name, sizes in SIZES.items():
        (small, is_right), (large, is_right_too) = map(measure, sizes)
        wrong += (not is_right) + (not is_right_too)
        for size, cost in zip(sizes, (small, large), strict=True):
            lines.append(
                (size.rows * size.loads, size.days * size.loads, size.loads, *cost)
            )
        times = Cost(*(b / a for a, b in zip(small, large, strict=True)))
        title = f"growth: 10 times the {name}"
        report.at_most(f"{title}, a load's time", times.load_seconds, 10 * NOISE)
        report.at_most(f"{title}, a refresh's time", times.refresh_seconds, 10 * NOISE)
        report.at_most(f"{title}, selection's time", times.select_ms, NOISE)
        report.at_most(f"{title}, MB", max(large.load_mb, large.refresh_mb), MOST_MB)
    heads = ["Rows", "Files", "Snapshots", "Last load, s", "MB", "Refresh, s", "MB"]
    table("Growth", [*heads, "Compile, ms"], lines)
    report.at_most("growth: answers that differ", wrong, 0)
