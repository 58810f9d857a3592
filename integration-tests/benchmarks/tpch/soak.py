"""64 clients on rollups, while rows are appended and a server refreshes.

An answer names the snapshot that it is of. Afterwards DuckDB runs each query on the files that each
snapshot had, and every distinct answer is compared with that.
"""

import asyncio
import time
from collections import Counter, defaultdict
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import duckdb
import grpc
from harness.project import Project

from .. import programs, rows
from ..gateway import QUERY, Answer, Gateway, request, serving
from ..report import Report, percentile, table
from . import engines, workload
from .warehouse import TABLES, Warehouse

CLIENTS = 64
APPEND_EVERY_SECONDS = 20
ROLLUPS = """
rollups:
  - {name: daily, source: lines, grain: day, dimensions: [ship_mode], metrics: [revenue, units, line_count]}
  - name: monthly
    source: lines
    grain: month
    dimensions: [ship_mode, return_flag, line_status, supplier__nation__name]
    metrics: [revenue, units, line_count, gross, charged, discounts, late_rate]
"""
QUERIES = [
    workload.draw(shape, Random(0))
    for shape in [
        "totals",
        "revenue by day",
        "revenue by month",
        "pricing summary",
        "discount rate by quarter",
        "late rate by mode",
        "revenue by suppliers' nation",
        "revenue against the year before",
    ]
]


class Soak:
    def __init__(self, warehouse: Warehouse, gateway: Gateway, minutes: float):
        self.warehouse, self.gateway = warehouse, gateway
        self.seconds, self.end = minutes * 60, time.monotonic() + minutes * 60
        self.latencies: list[float] = []
        self.memory: list[float] = []
        self.errors: Counter[str] = Counter()
        # How often each query got each answer.
        self.answers: Counter[tuple[int, tuple[bytes, ...]]] = Counter()
        self.files: dict[int, list[Path]] = {}
        self.note_snapshot()

    def note_snapshot(self) -> None:
        snapshot = self.gateway.ask(request(QUERIES[0].minerva)).snapshot("lineitem")
        self.files[snapshot] = self.warehouse.files("lineitem")

    async def client(self, number: int) -> None:
        messages, chance = [request(it.minerva) for it in QUERIES], Random(number)
        address = self.gateway.url.split("://")[1]
        own_connection = [("grpc.use_local_subchannel_pool", 1)]
        async with grpc.aio.insecure_channel(address, own_connection) as channel:
            ask: Any = channel.unary_stream(QUERY)
            while (start := time.monotonic()) < self.end:
                query = chance.randrange(len(QUERIES))
                try:
                    parts = [part async for part in ask(messages[query])]
                except grpc.aio.AioRpcError as error:
                    self.errors[str(error.details())] += 1
                    continue
                self.latencies.append(time.monotonic() - start)
                self.answers[query, tuple(parts)] += 1

    def append(self, project: Project) -> None:
        """Each batch has new days, and late rows in every month."""
        batches = int(self.seconds / APPEND_EVERY_SECONDS)
        waiting = [self.warehouse.delivery(it, "lineitem") for it in ("late", "rest")]
        lines = duckdb.connect().read_parquet(list(map(str, waiting)))
        file = project.folder / "batch.parquet"
        for batch in range(batches):
            due = self.end - self.seconds + batch * APPEND_EVERY_SECONDS
            time.sleep(max(0, due - time.monotonic()))
            lines.filter(f"l_partkey % {batches} = {batch}").write_parquet(str(file))
            project.ok("load", "tpch.lineitem", file)
            self.note_snapshot()

    async def watch_memory(self) -> None:
        while time.monotonic() < self.end:
            self.memory.append(programs.resident_mb(self.gateway.pid))
            await asyncio.sleep(1)

    async def run(self, project: Project) -> None:
        clients = map(self.client, range(CLIENTS))
        appending = asyncio.to_thread(self.append, project)
        await asyncio.gather(appending, self.watch_memory(), *clients)

    def judge(self) -> Counter[str]:
        by_snapshot = defaultdict(list)
        for (query, parts), count in self.answers.items():
            answer = Answer(list(parts))
            by_snapshot[answer.snapshot("lineitem")].append((query, answer, count))
        verdicts: Counter[str] = Counter()
        files = {name: self.warehouse.files(name) for name in TABLES}
        for snapshot, answers in by_snapshot.items():
            oracle = engines.duck(files | {"lineitem": self.files[snapshot]})
            expected = [rows.of_arrow(oracle(query.by_hand)) for query in QUERIES]
            for query, answer, count in answers:
                verdicts["wrong"] += count * (
                    not rows.agree(answer.rows(), expected[query])
                )
                verdicts["served"] += count * answer.is_served()
                sources = answer.part(0).header.sources
                verdicts["hybrid"] += count * any(source.hybrid for source in sources)
        return verdicts


def run(report: Report, minutes: float) -> None:
    warehouse = Warehouse(1)
    with warehouse.project() as project:
        project.write("model/rollups.yaml", ROLLUPS)
        project.ok("refresh")
        with serving(project, NOCTUA_REFRESH_EVERY="5s") as gateway:
            soak = Soak(warehouse, gateway, minutes)
            asyncio.run(soak.run(project))
    verdicts, answers = soak.judge(), len(soak.latencies)
    length = len(soak.memory) // 4
    quarters = [median(soak.memory[n * length :][:length]) for n in range(4)]
    figures: dict[str, str | float] = {
        "Answers": answers,
        "A second": answers / soak.seconds,
        "Median, ms": median(soak.latencies) * 1e3,
        "99th percentile, ms": percentile(soak.latencies, 0.99) * 1e3,
        "From rollups": f"{verdicts['served'] / answers:.0%}",
        "Hybrid": f"{verdicts['hybrid'] / answers:.0%}",
        "Appends": len(soak.files) - 1,
        "MB in each quarter": ", ".join(f"{mb:.0f}" for mb in quarters),
    }
    table(f"{CLIENTS} clients for {minutes:g} minutes", ["", ""], figures.items())
    for error, count in soak.errors.items():
        print(f"{count} times: {error}")
    report.at_most("soak: errors", soak.errors.total(), 0)
    report.at_most("soak: wrong answers", verdicts["wrong"], 0)
    report.at_most(
        "soak: memory, last / second quarter", quarters[3] / quarters[1], 1.1
    )
