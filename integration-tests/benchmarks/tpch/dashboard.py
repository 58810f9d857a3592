"""A dashboard, served from the datasets that its history chose, beside live and two peers."""

import time
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean, median
from typing import Any, NamedTuple

from harness.project import Project

from .. import rows
from ..gateway import Gateway, request, serving
from ..report import Cell, Report, percentile, table
from . import engines, workload
from .warehouse import TABLES, Warehouse
from .workload import Query

LEARNED, MEASURED = workload.sample(1, 1000), workload.sample(2, 150)
# The scale that the targets for speed-up are for.
JUDGED = 10
# A gateway checks each joined table's key once for each snapshot. That is not a query's own cost.
EVERY_JOIN = """SELECT @sale.customer.nation.region.name, part__maker, supplier__name, AGG(units)
    FROM magic.all WHERE metric_time = '1998-08-01'"""


class Run(NamedTuple):
    ms: float
    rows: rows.Rows
    is_served: bool = False


Runs = dict[Query, Run]


def quickest(ask: Callable[[], Any]) -> tuple[float, Any]:
    """The best of five, or of as many as begin within a quarter of a second."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 0.25:
        start = time.perf_counter()
        answer = ask()
        seconds.append(time.perf_counter() - start)
    return min(seconds) * 1e3, answer


def on_noctua(gateway: Gateway, source: str) -> Runs:
    gateway.ask(request(EVERY_JOIN, "live"))
    runs = {}
    for query in dict.fromkeys(MEASURED):
        ms, answer = quickest(partial(gateway.ask, request(query.minerva, source)))
        runs[query] = Run(ms, answer.rows(), answer.is_served())
    return runs


def on_peer(engine: engines.Engine) -> Runs:
    runs = {}
    for query in dict.fromkeys(MEASURED):
        ms, batches = quickest(partial(engine, query.by_hand))
        runs[query] = Run(ms, rows.of_arrow(batches))
    return runs


def learn(project: Project) -> None:
    """History keeps a query's shape and not its data, so small tables teach the same, sooner."""
    with serving(project, **Warehouse(0.01).variables) as gateway:
        for query in LEARNED:
            gateway.ask(request(query.minerva))


def measure(scale: float) -> tuple[dict[str, Runs], float, float]:
    """Each way's runs, the seconds of the build, and its share of the source's bytes."""
    warehouse = Warehouse(scale)

    def files() -> engines.Files:
        return {table: warehouse.files(table) for table in TABLES}

    with warehouse.project() as project:
        learn(project)
        source_bytes, start = warehouse.source_bytes(), time.perf_counter()
        budget = f"{source_bytes // 10}B"
        project.ok("denormalize", "--apply", NOCTUA_DENORMALIZE_BUDGET=budget)
        build_seconds = time.perf_counter() - start
        listed = project.json("list", "datasets")
        stored = sum(row[listed["columns"].index("bytes")] for row in listed["rows"])
        ways = {
            "DuckDB": on_peer(engines.duck(files())),
            "DataFusion": on_peer(engines.fusion(files(), project.folder)),
        }
        with serving(project) as gateway:
            ways["Noctua, live"] = on_noctua(gateway, "live")
            ways["Noctua"] = on_noctua(gateway, "auto")
            warehouse.deliver("late", project)
            ways["Noctua, late"] = on_noctua(gateway, "auto")
        ways["DuckDB, late"] = on_peer(engines.duck(files()))
    return ways, build_seconds, stored / source_bytes


def summary(runs: Runs) -> list[Cell]:
    """Over the sample, in which a query counts as often as it was drawn."""
    times = [runs[query].ms for query in MEASURED]
    served = sum(runs[query].is_served for query in MEASURED) / len(MEASURED)
    return [median(times), percentile(times, 0.95), sum(times) / 1e3, f"{served:.0%}"]


def print_tables(scale: float, ways: dict[str, Runs]) -> None:
    firsts = {query.shape: query for query in reversed(MEASURED)}
    by_shape = [
        (shape, sum(it.shape == shape for it in MEASURED))
        + tuple(runs[query].ms for runs in ways.values())
        for shape, query in sorted(firsts.items())
    ]
    heads = ["Shape", "Drawn", *ways]
    table(f"Dashboard at scale {scale:g}, milliseconds by shape", heads, by_shape)
    heads = ["", "Median, ms", "95th percentile, ms", "Total, s", "From datasets"]
    lines = [[way, *summary(runs)] for way, runs in ways.items()]
    table(f"Dashboard at scale {scale:g}", heads, lines)


def run(report: Report, scales: list[float]) -> None:
    for scale in scales:
        ways, build_seconds, share = measure(scale)
        print_tables(scale, ways)
        print(f"\nChoosing and building the datasets took {build_seconds:.0f} s.")

        wrong = 0
        for way, runs in ways.items():
            oracle = ways["DuckDB, late" if way.endswith("late") else "DuckDB"]
            for query, it in runs.items():
                if not rows.agree(it.rows, oracle[query].rows):
                    print(f"{way} differs from DuckDB on {query.minerva}")
                    wrong += 1
        name = f"dashboard {scale:g}"
        report.at_most(f"{name}: answers that differ", wrong, 0)
        report.at_most(f"{name}: datasets' % of source bytes", 100 * share, 10)

        medians = {way: median(it[q].ms for q in MEASURED) for way, it in ways.items()}
        fresh, live = medians["Noctua"], ways["Noctua, live"]
        for way, limit in [("Noctua, live", 50), ("DuckDB", 20)]:
            if scale == JUDGED:
                report.at_least(f"{name}: {way} / Noctua", medians[way] / fresh, limit)
        report.at_most(f"{name}: late / fresh", medians["Noctua, late"] / fresh, 3)
        for peer, most in [("DataFusion", 1.1), ("DuckDB", 1.5)]:
            ratio = geometric_mean(live[q].ms / ways[peer][q].ms for q in live)
            report.at_most(f"{name}: live / {peer}", ratio, most)
