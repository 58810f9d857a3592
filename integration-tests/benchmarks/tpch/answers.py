"""TPC-H's own queries that are metric queries, against the published answers at scale 1."""

import subprocess
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from .. import programs
from ..gateway import request, serving
from ..report import Report, table
from .warehouse import Warehouse
from .workload import statements


def published(number: str) -> list[list[str]]:
    text = subprocess.check_output(
        [programs.bench("probe"), "answer", number], text=True
    )
    _heads, *lines = text.strip().splitlines()
    return [[cell.strip() for cell in line.split("|")] for line in lines]


def as_published(value: Any) -> str:
    if isinstance(value, float | Decimal):
        value = Decimal(value).quantize(Decimal("0.01"), ROUND_HALF_UP)
    return str(value).strip()


def run(report: Report) -> None:
    warehouse, lines = Warehouse(1), []
    with warehouse.project() as project, serving(project) as gateway:
        warehouse.deliver("late", project)
        warehouse.deliver("rest", project)
        for number, [sql] in statements("answers.sql").items():
            rows = gateway.ask(request(sql)).rows()
            ours = [list(map(as_published, row)) for row in rows]
            lines.append(
                (number, len(rows), "yes" if ours == published(number) else "NO")
            )
    table("TPC-H's answers", ["Query", "Rows", "As published"], lines)
    wrong = sum(verdict != "yes" for *_, verdict in lines)
    report.at_most("answers: queries that differ", wrong, 0)
