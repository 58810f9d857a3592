"""Builds Noctua, runs the benchmarks that are named, and says which targets were missed."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import duckdb

from . import growth, programs
from .compiling import measure as compiling
from .report import Report
from .tpch import answers, dashboard, soak


def cargo_bench(name: str, report: Report) -> None:
    """One that prints its own table, and fails if it misses its target."""
    print(f"\n## {name}\n", flush=True)
    status = subprocess.run(programs.bench(name), check=False).returncode
    report.at_most(f"{name}: exit status", status, 0)


def main() -> int:
    benchmarks: dict[str, Callable[[Report], None]] = {
        "compile": compiling.run,
        "answers": answers.run,
        "dashboard": lambda report: dashboard.run(report, args.scale or [1, 10]),
        "soak": lambda report: soak.run(report, args.minutes),
        "growth": growth.run,
    }
    benchmarks |= {name: partial(cargo_bench, name) for name in programs.OWN_TABLES}
    parser = argparse.ArgumentParser(prog="integration-tests/bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks))
    parser.add_argument("--scale", type=float, action="append", help="of dashboard")
    parser.add_argument("--minutes", type=float, default=10, help="of soak")
    args = parser.parse_args()
    for name in set(args.names) - set(benchmarks):
        parser.error(f"there is no `{name}`; choose from {', '.join(benchmarks)}")

    programs.build()
    duckdb.execute("SET enable_progress_bar = false")
    report = Report()
    for name in args.names or benchmarks:
        benchmarks[name](report)
    return report.finish()


if __name__ == "__main__":
    sys.exit(main())
