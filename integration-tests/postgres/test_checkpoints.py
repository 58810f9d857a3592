"""Capture with its checkpoints in PostgreSQL, shared by several processes."""

import json
import os
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

BEGIN = ["capture", "begin", "--consumer", "c", "--table", "shop.orders"]


@pytest.fixture
def database(psql):
    name = f"test_{uuid.uuid4().hex}"
    assert psql(f"CREATE DATABASE {name}") is not None
    return name


@pytest.fixture
def noctua(server, database, tmp_path):
    binary = Path(os.environ["NOCTUA_BIN_DIR"], "noctua").resolve()
    env = {k: v for k, v in os.environ.items() if not k.startswith("NOCTUA_")}
    env["NOCTUA_STATE_URI"] = f"{server.rpartition('/')[0]}/{database}"

    def noctua(*args):
        return subprocess.run(
            [binary, *args],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            text=True,
            check=False,
        )

    return noctua


def test_racing_processes_share_one_checkpoint(noctua, psql, database, tmp_path):
    for rows in (3, 2):
        (tmp_path / "orders.csv").write_text("n\n" + "1\n" * rows)
        assert noctua("load", "shop.orders", "orders.csv").returncode == 0
        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(lambda _: noctua(*BEGIN), range(4)))
        winner, *losers = sorted(runs, key=lambda run: run.returncode)
        assert winner.returncode == 0, winner.stderr
        capture = json.loads(winner.stdout)
        assert all(f"open capture, {capture['id']}" in run.stderr for run in losers)

        (change,) = capture["tables"]
        assert change["added_rows"] == rows
        for repeated in (False, True):
            done = json.loads(noctua("capture", "commit", capture["id"]).stdout)
            assert done["repeated"] is repeated
        stored = psql(f"\\c {database}\nSELECT snapshot_id FROM noctua_checkpoints")
        assert stored == change["snapshot_id"]
    assert not (tmp_path / ".noctua/state.db").exists()
