"""An empty project, which Noctua and pyiceberg open as one catalog."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from pyiceberg.catalog.sql import SqlCatalog


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.binary = Path(os.environ["NOCTUA_BIN_DIR"], "noctua").resolve()

    def catalog(self):
        state = self.folder / ".noctua"
        state.mkdir(exist_ok=True)
        return SqlCatalog(
            "noctua",
            uri=f"sqlite:///{state}/catalog.db",
            warehouse=f"file://{state}/warehouse",
        )

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def run(self, *args):
        done = subprocess.run(
            [self.binary, *args, "--project", self.folder],
            env={k: v for k, v in os.environ.items() if not k.startswith("NOCTUA_")},
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def load(self, table, csv, *flags):
        self.run("load", table, self.write("input.csv", csv), *flags)

    def query(self, sql):
        answer = json.loads(self.run("query", sql, "--format", "json"))
        return [tuple(row) for row in answer["rows"]]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def catalog(project):
    """The catalog as pyiceberg creates it, with the namespace `shop`."""
    catalog = project.catalog()
    catalog.create_namespace("shop")
    return catalog
