"""One Trino, on PostgreSQL and MinIO, which `python -m harness.trino` has started."""

import os

import pytest
from harness import trino
from harness.project import Project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With an empty lake."""
    own = ("NOCTUA_CATALOG_", "NOCTUA_STATE_", "NOCTUA_ENGINE_")
    variables = {name: it for name, it in os.environ.items() if name.startswith(own)}
    trino.empty(variables)
    with Project(tmp_path_factory.mktemp("project"), variables) as project:
        yield project
