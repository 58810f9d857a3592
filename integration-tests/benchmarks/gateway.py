"""A client that does as little as it can while the clock runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
from google.protobuf import message_factory
from harness import rpc
from harness.project import Project

from . import rows

QUERY = "/noctua.v1.GatewayService/Query"


def request(sql: str, source: str = "auto") -> bytes:
    settings = [
        {"name": "cache", "value": "false"},
        {"name": "source", "value": source},
    ]
    fields = {"sql": sql, "encoding": "ENCODING_ARROW", "settings": settings}
    return rpc.encode("Query", fields)


@dataclass
class Answer:
    """The messages as they came."""

    messages: list[bytes]

    def part(self, number: int) -> Any:
        kind = message_factory.GetMessageClass(rpc.methods()["Query"].output_type)
        return kind.FromString(self.messages[number])

    def rows(self) -> rows.Rows:
        parts = (self.part(number).arrow for number in range(1, len(self.messages)))
        return rows.of_arrow(pa.ipc.open_stream(part).read_all() for part in parts)

    def is_served(self) -> bool:
        """Whether a dataset served each of its scans."""
        return all(source.name for source in self.part(0).header.sources)

    def snapshot(self, table: str) -> int:
        pins = self.part(0).header.pins
        return int(next(pin.snapshot_id for pin in pins if pin.table.name == table))


class Gateway:
    def __init__(self, url: str, pid: int):
        self.url, self.pid = url, pid
        self.stub: Any = rpc.dial(url).unary_stream(QUERY)

    def ask(self, message: bytes) -> Answer:
        return Answer(list(self.stub(message)))


@contextmanager
def serving(project: Project, **env: str) -> Iterator[Gateway]:
    """`noctua up`, which is stopped gently so that it delivers its history."""
    server = project.serve("noctua", "up", **env)
    try:
        yield Gateway(server.url, server.process.pid)
    finally:
        server.process.terminate()
        server.process.communicate()
