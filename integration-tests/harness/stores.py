"""PostgreSQL, MinIO and SeaweedFS, each with the variables that point Noctua at it."""

import json
import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .processes import CACHE, fetch, free_port, running

PROGRAMS = CACHE / "storage/bin"
KEY, SECRET = "noctua", secrets.token_hex(12)


def psql(url: str, sql: str) -> str:
    return subprocess.check_output(
        ["psql", "-XAtqc", sql, url], text=True, timeout=60
    ).strip()


def new_database() -> str:
    """The URL of an empty one, on the server that `integration-tests/check` starts."""
    server, name = os.environ["NOCTUA_TEST_POSTGRES"], f"test_{secrets.token_hex(6)}"
    psql(server, f"CREATE DATABASE {name}")
    return f"{server.rsplit('/', 1)[0]}/{name}"


def s3_variables(port: int) -> dict[str, str]:
    properties = {
        "ENDPOINT": f"http://127.0.0.1:{port}",
        "REGION": "us-east-1",
        "ACCESS_KEY_ID": KEY,
        "SECRET_ACCESS_KEY": SECRET,
        "PATH_STYLE_ACCESS": "true",
        "DISABLE_EC2_METADATA": "true",
        "DISABLE_CONFIG_LOAD": "true",
    }
    return {
        f"NOCTUA_CATALOG_PROPERTIES_S3__{key}": it for key, it in properties.items()
    } | {
        "NOCTUA_CATALOG_WAREHOUSE": "s3://lake",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def minio(folder: Path) -> Iterator[dict[str, str]]:
    """Its one bucket is `folder`/lake, where each object is a folder with an `xl.meta`."""
    port = free_port()
    (folder / "lake").mkdir()
    env = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    command = [
        str(PROGRAMS / "minio"),
        "server",
        "--address",
        f"127.0.0.1:{port}",
        str(folder),
    ]
    ready = f"http://127.0.0.1:{port}/minio/health/cluster"
    with running(command, folder, lambda: fetch(ready) == "", env):
        yield s3_variables(port)


@contextmanager
def seaweedfs(folder: Path) -> Iterator[dict[str, str]]:
    """S3 and a REST catalog in one. It loses concurrent commits, so it is for one writer."""
    services = ["master", "volume", "filer", "s3"]
    ports = {
        f"{it}.port{kind}": free_port() for it in services for kind in ("", ".grpc")
    }
    ports["s3.port.iceberg"] = free_port()
    identity = {
        "name": "noctua",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    anyone = {"name": "anonymous", "actions": identity["actions"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity, anyone]}))
    weed = str(PROGRAMS / "weed")
    command = [
        weed,
        "server",
        "-dir=.",
        "-s3",
        "-s3.config=s3.json",
        "-master.telemetry=false",
    ]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.volumeSizeLimitMB=64"]
    command += ["-volume.max=64", *(f"-{flag}={port}" for flag, port in ports.items())]
    catalog = f"http://127.0.0.1:{ports['s3.port.iceberg']}"
    with running(command, folder, lambda: fetch(f"{catalog}/v1/config")):
        master = f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
        create = "s3tables.bucket -create -name tables -account admin\ns3.bucket.create -name lake"
        subprocess.run(
            [weed, "shell", master], input=create, text=True, check=True, timeout=60
        )
        yield s3_variables(ports["s3.port"]) | {
            "NOCTUA_CATALOG_URI": catalog,
            "NOCTUA_CATALOG_PROPERTIES_PREFIX": "tables",
        }
