"""DuckDB and DataFusion, from their own packages, on the Parquet files of Noctua's tables."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import datafusion  # type: ignore[import-not-found]
import duckdb

Files = Mapping[str, Sequence[Path]]
# Gives an answer's Arrow batches.
Engine = Callable[[str], list[Any]]


def duck(files: Files) -> Engine:
    database = duckdb.connect()
    database.execute(
        "SET parquet_metadata_cache = true; SET enable_progress_bar = false"
    )
    for table, paths in files.items():
        names = list(map(str, paths))
        database.read_parquet(names, hive_partitioning=False).create_view(table)
    return lambda sql: [database.sql(sql).to_arrow_table()]


def fusion(files: Files, folder: Path) -> Engine:
    """It takes a table as a folder, so `folder` gets links to the files."""
    session = datafusion.SessionContext()
    for table, paths in files.items():
        (folder / table).mkdir()
        for number, path in enumerate(paths):
            (folder / table / f"{number}.parquet").hardlink_to(path)
        session.register_parquet(table, folder / table)
    return lambda sql: list(session.sql(sql).collect())
