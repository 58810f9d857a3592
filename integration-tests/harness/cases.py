"""The cases in `integration-tests/queries`, whose rows are SQLite's, for engines other than the embedded one."""

import datetime as dt
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from .processes import ROOT
from .project import Project

FOLDER = ROOT / "integration-tests/queries"


@dataclass
class Case:
    name: str
    sql: str
    rows: list[str]
    is_sorted: bool

    def check(self, rows: Iterable[Iterable[object]]) -> None:
        got = [" ".join(" ".join(map(shown, row)).split()) for row in rows]
        wanted = [" ".join(row.split()) for row in self.rows]
        if not self.is_sorted:
            got, wanted = sorted(got), sorted(wanted)
        if got != wanted:
            raise AssertionError(f"{self.sql}\ngave {got[:20]}\nnot {wanted[:20]}")


def cases() -> Iterator[Case]:
    """Those that give rows."""
    record = r"(?m)^# (.*)\n(?:#.*\n)*(?:skipif .*\n)*query (?!error)(.*)\n((?:.+\n)+?)----\n((?:.+\n)*)"
    for file in sorted(FOLDER.glob("*.slt")):
        for name, mode, sql, rows in re.findall(record, file.read_text()):
            name, is_sorted = f"{file.stem}: {name}", "rowsort" not in mode
            yield Case(name, sql, rows.splitlines(), is_sorted)


def scalars() -> Iterator[Case]:
    for line in (FOLDER / "scalars.txt").read_text().splitlines():
        if " => " in line and not line.startswith("#"):
            expression, value = map(str.strip, line.split(" => "))
            yield Case(
                expression, f"SELECT {expression}", [shown(json.loads(value))], True
            )


def sample(cases: list[Case]) -> list[Case]:
    """Every fourth, for an engine that takes a second over each. With THOROUGH set, all."""
    return cases if os.environ.get("THOROUGH") else cases[::4]


def load(project: Project) -> None:
    """Gives the project the cases' model, and the tables that `integration-tests/check` wrote out."""
    shutil.copytree(FOLDER / "model", project.folder / "model")
    project.write("noctua.yaml", "refresh: {every: never}")
    for file in Path(os.environ["NOCTUA_TEST_TABLES"]).glob("*.csv"):
        project.ok("load", f"hire.{file.stem}", file)


def shown(value: object) -> str:
    """A value as the files have it."""
    if isinstance(value, str) and re.fullmatch(
        r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)?", value
    ):
        value = dt.datetime.fromisoformat(value)
    match value:
        case None:
            return "NULL"
        case bool():
            return str(int(value))
        case int() | float() | Decimal():
            return f"{Decimal(f'{float(value) + 0:.9e}').normalize():f}"
        case dt.datetime() if value.tzinfo:
            return f"{shown(value.astimezone(dt.UTC).replace(tzinfo=None))}Z"
        case dt.datetime():
            return value.isoformat().removesuffix("000" if value.microsecond else "")
        case _:
            return str(value) or '""'
