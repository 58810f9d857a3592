"""The binary under test, and the demo's project to run it in."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def noctua():
    return str(Path(os.environ["NOCTUA_BIN_DIR"], "noctua").resolve())


@pytest.fixture(scope="session")
def demo(noctua, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    subprocess.run([noctua, "demo", "--quick", "--project", folder], check=True)
    return folder
