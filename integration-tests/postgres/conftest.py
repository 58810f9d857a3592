"""The PostgreSQL server that `integration-tests/check` starts."""

import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def server():
    return os.environ["NOCTUA_TEST_POSTGRES"]


@pytest.fixture(scope="session")
def psql(server):
    """What a statement prints, or None if PostgreSQL refuses it."""

    def psql(sql):
        command = ["psql", "-XAtq", "--set=ON_ERROR_STOP=1", server]
        done = subprocess.run(
            command, input=sql, capture_output=True, encoding="utf-8", check=False
        )
        # Status 3 is an error in the statement; others are the connection's.
        assert done.returncode in (0, 3), done.stderr
        return done.stdout.strip() if done.returncode == 0 else None

    return psql
