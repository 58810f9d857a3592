"""Trino must give the rows of each case's twin."""

import pytest
from harness import cases


@pytest.fixture(scope="module")
def server(project):
    cases.load(project)
    return project.serve("noctua", "up").url


@pytest.mark.parametrize(
    "case", cases.sample([*cases.cases(), *cases.scalars()]), ids=lambda case: case.name
)
def test_live(project, server, case):
    case.check(project.json("query", case.sql, "--server", server)["rows"])
