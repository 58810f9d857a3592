"""The release build."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

from harness.processes import ROOT

# The Cargo benchmarks that need no peer.
OWN_TABLES = ["lookback", "refresh", "capture", "propose"]


@cache
def build() -> dict[str, Path]:
    """Each program, by its name. One command builds all, so that they share dependencies."""
    command = ["cargo", "build", "--release", "--locked", "--workspace", "--bins"]
    command += [f"--bench={name}" for name in ["probe", *OWN_TABLES]]
    command += ["--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    built = {
        message["target"]["name"]: Path(message["executable"])
        for message in messages
        if message.get("executable")
    }
    os.environ["NOCTUA_BIN_DIR"] = str(built["noctua"].parent)
    return built


def bench(name: str) -> Path:
    return build()[name]


def resident_mb(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6
