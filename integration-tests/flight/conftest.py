"""ADBC connections to the demo's gateway."""

import pytest
from adbc_driver_flightsql import dbapi
from harness.demo import gateway, oracle, project

__all__ = ["gateway", "oracle", "project"]


@pytest.fixture(scope="session")
def connect(gateway):
    def connect(token=None, **options):
        for call in ["query", "fetch", "update"]:
            options[f"adbc.flight.sql.rpc.timeout_seconds.{call}"] = "60"
        if token:
            options["adbc.flight.sql.authorization_header"] = f"Bearer {token}"
        return dbapi.connect(gateway.replace("http", "grpc"), options, autocommit=True)

    return connect


@pytest.fixture(scope="session")
def boss(connect):
    with connect("boss-token") as connection:
        yield connection


@pytest.fixture
def cursor(boss):
    with boss.cursor() as cursor:
        yield cursor
