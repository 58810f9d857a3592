"""Times the three on one small shop, and runs each one's SQL in DuckDB to see that they agree."""

import datetime as dt
import json
import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from harness.project import Project

from .. import programs, rows
from ..report import Cell, Report, table
from . import large, peers
from .shapes import FIRST_DAY, LAST_DAY, MONTH, SHAPES

TABLES = {
    "nations": "SELECT i AS nation_id, 'n' || i AS name FROM range(5) t(i)",
    "customers": """SELECT i AS customer_id, i % 5 AS nation_id, 'v' || i % 3 AS segment
        FROM range(50) t(i)""",
    "orders": """SELECT i AS order_id, i % 50 AS customer_id, 'v' || i % 4 AS channel,
        DATE '2024-01-01' + (i % 366)::INT AS ordered_on, i % 97 AS amount
        FROM range(5000) t(i)""",
    "visits": """SELECT i AS visit_id, i * i % 50 AS customer_id,
        DATE '2024-01-01' + (i % 366)::INT AS visited_on FROM range(3000) t(i)""",
    "days": "SELECT DATE '2024-01-01' + i::INT AS day FROM range(366) t(i)",
}


def values(count: int) -> list[str]:
    """None repeats, and the last is one that the tables hold."""
    return [f"v{number}" for number in range(count, 0, -1)]


def typical(seconds: list[float]) -> float:
    """The median in milliseconds, after the first half has warmed things up."""
    return median(seconds[len(seconds) // 2 :]) * 1e3


def noctua(project: Project) -> Any:
    """In the probe's process, and through three services of their own."""
    services = {
        f"NOCTUA_{name.replace('-', '_').upper()}": project.serve(f"noctua-{name}").url
        for name in ["rewriter", "source-selector"]
    }
    ingester = project.serve("noctua-query-history-ingester").url
    gateway = project.serve("noctua-gateway", NOCTUA_INGESTER=ingester, **services)
    queries = {name: list(map(it.noctua, values(2000))) for name, it in SHAPES.items()}
    probe: list[str | Path] = [programs.bench("probe"), "compile", project.folder]
    output = subprocess.check_output(
        [*probe, gateway.url], input=json.dumps(queries), text=True
    )
    while project.services:
        project.services.pop().kill()
    return json.loads(output)


def answer(
    shop: duckdb.DuckDBPyConnection, shape: str, compiled: peers.Compiled
) -> rows.Rows:
    found = shop.execute(compiled[shape]["sql"], compiled[shape].get("parameters"))
    if SHAPES[shape].by != MONTH:
        return found.fetchall()
    # MetricFlow is given no range, as it would also cut what a running total adds up.
    first, last = map(dt.date.fromisoformat, [FIRST_DAY, LAST_DAY])
    return [row for row in found.fetchall() if first <= rows.plain(row[0]) <= last]


def run(report: Report) -> None:
    shop = duckdb.connect()
    shop.execute("CREATE SCHEMA shop; SET TimeZone = 'UTC'")
    with TemporaryDirectory() as folder, Project(Path(folder)) as project:
        for name, sql in TABLES.items():
            file = project.folder / f"{name}.parquet"
            shop.execute(f"CREATE TABLE shop.{name} AS {sql}")
            shop.table(f"shop.{name}").write_parquet(str(file))
            project.ok("load", f"shop.{name}", file)
        project.write("model/shop.yaml", (peers.HERE / "noctua.yaml").read_text())
        flow, cube = (
            peers.metricflow(values(60)),
            peers.cube(values(2000), Path(folder)),
        )
        small = noctua(project)
        large.write(project)
        big = noctua(project)

    times, wrong = {}, 0
    for shape in SHAPES:
        ours = [(it["shapes"][shape]) for it in (small, big)]
        times[shape] = [typical(peer[shape]["seconds"]) for peer in (flow, cube)]
        times[shape] += [
            typical(it[way]) for it in ours for way in ("seconds", "served")
        ]
        expected = answer(shop, shape, small["shapes"])
        for other in (flow, cube, big["shapes"]):
            wrong += not rows.agree(expected, answer(shop, shape, other))
    heads = ["MetricFlow", "Cube", "Noctua", "by gRPC", "large model", "large, by gRPC"]
    lines: list[list[Cell]] = [[shape, *figures] for shape, figures in times.items()]
    table("Compiling, in milliseconds", ["Shape", *heads], lines)
    print(
        f"\nA gRPC call that does nothing takes {typical(small['empty_calls']):.2f} ms."
    )

    def ratios(a: str, b: str) -> list[float]:
        return [it[heads.index(a)] / it[heads.index(b)] for it in times.values()]

    report.at_most("compile: answers that differ", wrong, 0)
    for peer, times_faster in [("MetricFlow", 100), ("Cube", 10)]:
        worst = min(ratios(peer, "Noctua"))
        report.at_least(f"compile: {peer} / Noctua, worst shape", worst, times_faster)
    for a, b, limit in [
        ("by gRPC", "Cube", 1),
        ("large model", "Noctua", 2),
        ("large, by gRPC", "by gRPC", 2),
    ]:
        report.at_most(f"compile: {a} / {b}, worst shape", max(ratios(a, b)), limit)
    report.at_most("compile: seconds to load the large model", big["load_seconds"], 2)
    report.at_most("compile: MB to load the large model", big["peak_mb"], 500)
