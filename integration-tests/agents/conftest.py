"""An MCP server in front of the demo's gateway."""

import pytest
from harness.demo import gateway, oracle, project
from harness.project import Service, binary

__all__ = ["gateway", "oracle", "project"]


@pytest.fixture(scope="session")
def noctua():
    return binary("noctua")


@pytest.fixture(scope="session")
def endpoint(noctua, project, gateway):
    command = [noctua, "mcp", "--server", gateway, "--http", "127.0.0.1:0"]
    service = Service(command, project.folder, project.env, project.folder / "mcp.log")
    project.services.append(service)
    return service.url
