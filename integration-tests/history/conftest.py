"""A project whose history is in the PostgreSQL and OpenSearch that `integration-tests/check` starts."""

import json
import os
import subprocess
import time
import urllib.request
import uuid
from pathlib import Path

import pytest

MODEL = """
event_sources: [{name: sales, table: shop.sales, time: sold_on, dimensions: {shop: shop}}]
metrics: [{name: revenue, source: sales, sql: SUM(amount)}]
"""


class Project:
    def __init__(self, folder, env):
        self.folder, self.env, self.servers = folder, env, []
        self.index = env["NOCTUA_HISTORY_ELASTICSEARCH_INDEX"]

    def command(self, program, *args):
        return [Path(os.environ["NOCTUA_BIN_DIR"], program).resolve(), *args]

    def run(self, *args):
        return subprocess.run(
            self.command("noctua", *args),
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            check=False,
        )

    def ok(self, *args):
        done = self.run(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def history(self, *args):
        lines = self.ok("history", "--format=json", *args).splitlines()
        return [json.loads(line) for line in lines]

    def status(self, *args):
        return self.history("--status", *args)[0]

    def serve(self, program, *args, listen="127.0.0.1:0"):
        """A running server, with its `address`. It is killed when the test ends."""
        server = subprocess.Popen(
            self.command(program, *args, "--listen", listen),
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.servers.append(server)
        _, server.address = server.stdout.readline().strip().split("http://")
        return server


@pytest.fixture
def project(tmp_path):
    """Its table has one sale of each amount from 1 to 100."""
    name, postgres = f"test_{uuid.uuid4().hex}", os.environ["NOCTUA_TEST_POSTGRES"]
    subprocess.run(["psql", "-Xqc", f"CREATE SCHEMA {name}", postgres], check=True)
    env = {k: v for k, v in os.environ.items() if not k.startswith("NOCTUA_")}
    env["NOCTUA_STATE_URI"] = f"{postgres}?options[search_path]={name}"
    env["NOCTUA_HISTORY_ELASTICSEARCH_URL"] = os.environ["NOCTUA_TEST_ELASTICSEARCH"]
    env["NOCTUA_HISTORY_ELASTICSEARCH_INDEX"] = name
    project = Project(tmp_path, env)

    (tmp_path / "model").mkdir()
    (tmp_path / "model/sales.yaml").write_text(MODEL)
    sales = "".join(f"2025-01-06,Lyon,{amount}\n" for amount in range(1, 101))
    (tmp_path / "sales.csv").write_text(f"sold_on,shop,amount\n{sales}")
    project.ok("load", "shop.sales", "sales.csv")
    yield project
    for server in project.servers:
        server.kill()
        server.communicate()


@pytest.fixture
def opensearch():
    """Calls OpenSearch itself."""

    def call(method, path, body=None):
        request = urllib.request.Request(
            os.environ["NOCTUA_TEST_ELASTICSEARCH"] + path,
            data=body and json.dumps(body).encode(),
            headers={"Content-Type": "application/json"},
            method=method,
        )
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    return call


@pytest.fixture
def eventually():
    """Waits for something that must come about. The patience is only to end a failing test."""

    def eventually(holds):
        end = time.monotonic() + 120
        while not holds():
            assert time.monotonic() < end
            time.sleep(0.2)

    return eventually
