"""The six services as processes of their own, on PostgreSQL."""

import pytest
from harness import shop, stores
from harness.processes import free_port
from harness.project import Project

SERVICES = [
    "rewriter",
    "source-selector",
    "query-history-ingester",
    "incremental-capture",
    "auto-denormalizer",
    "gateway",
]


@pytest.fixture
def project(tmp_path):
    database = stores.new_database()
    with Project(
        tmp_path, {"NOCTUA_CATALOG_URI": database, "NOCTUA_STATE_URI": database}
    ) as project:
        project.orders = shop.stock(project)
        project.ok("refresh")
        yield project


@pytest.fixture
def deploy(project):
    """Starts so many replicas of each service, and gives them by the service's name."""

    def deploy(count, *flags, **env):
        replicas = {}
        for name in SERVICES:
            listens = (["--listen", f"127.0.0.1:{free_port()}"] for _ in range(count))
            replicas[name] = [
                project.serve(f"noctua-{name}", *it, *flags, **env) for it in listens
            ]
            variable = name.removeprefix("query-history-").upper().replace("-", "_")
            env[f"NOCTUA_{variable}"] = ",".join(
                replica.url for replica in replicas[name]
            )
        return replicas

    return deploy
