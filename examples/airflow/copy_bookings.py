"""Copies the demo's new bookings to `reports.bookings` every hour, each of them once.

    update.begin -> update.job -> update.commit
                                       | if any of them fails
                                    repair -> retry.begin -> retry.job -> retry.commit

Workers need `noctua` on their PATH, and the project's folder in NOCTUA_PROJECT.
"""

import json
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from airflow.sdk import TriggerRule, dag, task, task_group

SOURCE = ["--consumer", "copy-bookings", "--table", "marketplace.bookings"]
TARGET = "reports.bookings"
TYPES = "booking_id=BIGINT,booked_at=TIMESTAMPTZ,amount=BIGINT"


def noctua(*args: str) -> str:
    command = ["noctua", "--project", os.environ["NOCTUA_PROJECT"], *args]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@task(multiple_outputs=False)
def begin() -> Any:
    # A run that dies leaves its capture open, which sends the next run to `repair`.
    return json.loads(noctua("capture", "begin", *SOURCE, "--timeout", "30days"))


@task
def job(capture: Any) -> None:
    """Stands for any job: it reads an ordinary table, whose name it is given."""
    (change,) = capture["tables"]
    # A capture that starts before the first snapshot holds every row.
    mode = "append" if change["from_snapshot_id"] else "replace"
    if mode == "append" and not change["changed"]:
        return
    sql = f"SELECT booking_id, booked_at, amount FROM {change['change_table']}"
    with TemporaryDirectory() as folder:
        rows = Path(folder, "rows.csv")
        rows.write_text(noctua("query", sql, "--format", "csv"))
        noctua("load", TARGET, str(rows), "--mode", mode, "--types", TYPES)


@task
def commit(capture: Any) -> None:
    noctua("capture", "commit", capture["id"])


@task(trigger_rule=TriggerRule.ONE_FAILED)
def repair() -> None:
    """Aborts the open capture and starts over.

    That mends a source that was restated, rolled back or replaced, and a job that wrote its rows
    and then failed.
    """
    noctua("capture", "reset", *SOURCE, "--to", "everything", "--takeover")


@task_group
def update() -> None:
    capture = begin()
    job(capture) >> commit(capture)


@dag(schedule="@hourly", start_date=datetime(2025, 1, 1, tzinfo=UTC), max_active_runs=1)
def copy_bookings() -> None:
    update() >> repair() >> update.override(group_id="retry")()


copy_bookings()
