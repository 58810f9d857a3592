"""Trino on a PostgreSQL catalog and MinIO. As a program, it runs a command with Noctua pointed at it:

    python -m harness.trino [--worker] COMMAND...

Each of several commands, with `--` between them, gets an empty lake.
"""

import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .processes import CACHE, eventually, fetch, free_port, running
from .stores import KEY, SECRET, minio, new_database, psql

HOME = CACHE / "trino"
SERVER = HOME / "opt/trino-server"
USER = {"X-Trino-User": "test", "X-Trino-Catalog": "iceberg"}


def execute(url: str, sql: str) -> list[list[Any]]:
    """A statement's rows, by a client of this suite's own."""
    request = urllib.request.Request(f"{url}/v1/statement", sql.encode(), USER)
    with urllib.request.urlopen(request, timeout=60) as response:
        page, rows = json.load(response), []
    while "nextUri" in page:
        page = json.loads(fetch(page["nextUri"], USER))
        rows += page.get("data", [])
    if "error" in page:
        raise RuntimeError(page["error"]["message"])
    return rows


def node(
    folder: Path, port: int, config: Mapping[str, object], lake: Mapping[str, str]
) -> AbstractContextManager[None]:
    database = urlsplit(lake["NOCTUA_CATALOG_URI"])
    catalog = {
        "connector.name": "iceberg",
        "iceberg.catalog.type": "jdbc",
        "iceberg.jdbc-catalog.catalog-name": "noctua",
        "iceberg.jdbc-catalog.driver-class": "org.postgresql.Driver",
        "iceberg.jdbc-catalog.connection-url": f"jdbc:postgresql://127.0.0.1:{database.port}{database.path}",
        "iceberg.jdbc-catalog.connection-user": database.username,
        "iceberg.jdbc-catalog.connection-password": database.password,
        "iceberg.jdbc-catalog.default-warehouse-dir": "s3://lake",
        "iceberg.max-partitions-per-writer": 1000,
        "fs.hadoop.enabled": "false",
        "fs.native-s3.enabled": "true",
        "s3.endpoint": lake["NOCTUA_CATALOG_PROPERTIES_S3__ENDPOINT"],
        "s3.region": "us-east-1",
        "s3.path-style-access": "true",
        "s3.aws-access-key": KEY,
        "s3.aws-secret-key": SECRET,
    }
    own = {
        "node.environment": "test",
        "node.bind-ip": "127.0.0.1",
        "node.internal-address": "127.0.0.1",
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "plugin.dir": "plugin",
        "query.max-memory-per-node": "2GB",
        "task.concurrency": 2,
    }
    (folder / "etc/catalog").mkdir(parents=True)
    for name, keys in ("config", own | dict(config)), ("catalog/iceberg", catalog):
        lines = "".join(f"{key}={value}\n" for key, value in keys.items())
        (folder / f"etc/{name}.properties").write_text(lines)
    (folder / "plugin").mkdir()
    (folder / "plugin/iceberg").symlink_to(SERVER / "plugin/iceberg")
    # The quick compiler alone suits many small queries.
    flags = [
        "-Xmx4G",
        "-XX:+UseG1GC",
        "-XX:TieredStopAtLevel=1",
        "-XX:ReservedCodeCacheSize=512M",
    ]
    flags += ["-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"]
    java = [
        str(HOME / "bin/java"),
        *flags,
        "-cp",
        f"{SERVER}/lib/*",
        "io.trino.server.TrinoServer",
    ]
    info = f"http://127.0.0.1:{port}/v1/info"
    env = {"AWS_EC2_METADATA_DISABLED": "true", "LANG": "C.UTF-8"}
    return running(java, folder, lambda: not json.loads(fetch(info))["starting"], env)


@contextmanager
def cluster(folder: Path, with_worker: bool = False) -> Iterator[dict[str, str]]:
    """The variables that point Noctua at Trino, PostgreSQL and MinIO."""
    database, port = new_database(), free_port()
    url = f"http://127.0.0.1:{port}"
    (folder / "minio").mkdir()
    with ExitStack() as servers:
        lake = servers.enter_context(minio(folder / "minio")) | {
            "NOCTUA_CATALOG_URI": database
        }
        discovery = {"discovery.uri": url}
        first = discovery | {
            "node-scheduler.include-coordinator": str(not with_worker).lower()
        }
        servers.enter_context(node(folder / "coordinator", port, first, lake))
        if with_worker:
            second = discovery | {"coordinator": "false"}
            servers.enter_context(node(folder / "worker", free_port(), second, lake))
        nodes = "SELECT count(*) FROM system.runtime.nodes"
        eventually(lambda: execute(url, nodes) == [[1 + with_worker]])
        yield lake | {"NOCTUA_STATE_URI": database, "NOCTUA_ENGINE_TRINO_URL": url}


def empty(variables: Mapping[str, str]) -> None:
    """Forgets every table, and all state."""
    psql(
        variables["NOCTUA_CATALOG_URI"],
        "DROP SCHEMA public CASCADE; CREATE SCHEMA public",
    )


def main(words: list[str]) -> int:
    with_worker, status = words[0] == "--worker", 0
    with (
        tempfile.TemporaryDirectory() as folder,
        cluster(Path(folder), with_worker) as variables,
    ):
        for is_gap, command in groupby(words[with_worker:], lambda word: word == "--"):
            if not is_gap:
                empty(variables)
                status |= subprocess.call(list(command), env=os.environ | variables)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
