"""Runs the example DAG with `airflow dags test`."""

import json
import os
import shlex
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

DAGS = Path(__file__).parents[2] / "examples/airflow"
STEPS = ["begin", "job", "commit"]

# The real binary, but for one `load` that fails after it has written its rows.
FLAKY = """#!/bin/sh
{noctua} "$@" || exit
if [ "$3" = load ] && rm "$2/fail-once" 2>/dev/null; then exit 1; fi
"""


class Deployment:
    def __init__(self, folder):
        self.folder = folder
        self.binary = Path(os.environ["NOCTUA_BIN_DIR"], "noctua").resolve()
        flaky = folder / "bin/noctua"
        flaky.parent.mkdir()
        flaky.write_text(FLAKY.format(noctua=shlex.quote(str(self.binary))))
        flaky.chmod(0o755)
        own = ("NOCTUA_", "AIRFLOW")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(own)} | {
            "PATH": f"{flaky.parent}{os.pathsep}{os.environ['PATH']}",
            "NOCTUA_PROJECT": str(folder),
            "AIRFLOW_HOME": str(folder / "airflow"),
            "AIRFLOW__CORE__DAGS_FOLDER": str(DAGS),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        }
        self.call("airflow", "db", "migrate")

    def call(self, *command):
        done = subprocess.run(
            command, env=self.env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def noctua(self, *args):
        return self.call(self.binary, *args, "--project", self.folder)

    def book(self, *ids):
        rows = "".join(f"{n},2025-01-0{n}T10:00:00Z,{n}0\n" for n in ids)
        file = self.folder / "bookings.csv"
        file.write_text(f"booking_id,booked_at,amount\n{rows}")
        self.noctua("load", "marketplace.bookings", file)

    def run_dag(self):
        """The tasks that succeeded."""
        self.call("airflow", "dags", "test", "copy_bookings")
        with closing(sqlite3.connect(self.folder / "airflow/airflow.db")) as db:
            tasks = db.execute(
                """SELECT task_id FROM task_instance WHERE state = 'success'
                   AND run_id = (SELECT run_id FROM dag_run ORDER BY id DESC LIMIT 1)"""
            )
            return {task for (task,) in tasks}

    def copied(self):
        sql = "SELECT booking_id FROM reports.bookings ORDER BY 1"
        answer = json.loads(self.noctua("query", sql, "--format", "json"))
        return [booking for (booking,) in answer["rows"]]


@pytest.fixture
def deployment(tmp_path):
    return Deployment(tmp_path)


def test_each_booking_is_copied_once_even_if_the_job_fails(deployment):
    deployment.book(1, 2)
    # As after a first run, which the retry below repeats.
    deployment.noctua("load", "reports.bookings", deployment.folder / "bookings.csv")
    source = ["--consumer", "copy-bookings", "--table", "marketplace.bookings"]
    deployment.noctua("capture", "reset", *source, "--to", "now")

    deployment.book(3)
    assert deployment.run_dag() == {f"update.{step}" for step in STEPS}
    assert deployment.copied() == [1, 2, 3]

    deployment.book(4)
    (deployment.folder / "fail-once").touch()
    retried = {f"retry.{step}" for step in STEPS}
    assert deployment.run_dag() == {"update.begin", "repair"} | retried
    assert deployment.copied() == [1, 2, 3, 4]
