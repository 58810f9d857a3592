"""Starting a server, waiting for it, and seeing that it ends."""

import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

CACHE = Path.home() / ".cache/noctua"
ROOT = Path(__file__).parents[2]

T = TypeVar("T")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def eventually(look: Callable[[], T], seconds: float = 60) -> T:
    """What `look` gives, once that is true. Until then it may fail to connect."""
    end, last = time.monotonic() + seconds, None
    while time.monotonic() < end:
        try:
            if found := look():
                return found
        except OSError as error:
            last = error
        time.sleep(0.2)
    raise TimeoutError(f"still not so after {seconds} s") from last


def fetch(url: str, headers: Mapping[str, str] | None = None) -> str:
    request = urllib.request.Request(url, headers=dict(headers or {}))
    with urllib.request.urlopen(request, timeout=10) as response:
        return str(response.read().decode())


@contextmanager
def running(
    command: Sequence[str | Path],
    folder: Path,
    is_ready: Callable[[], object],
    env: Mapping[str, str] | None = None,
) -> Iterator[None]:
    """Runs a server in `folder`, where its output goes to a log."""
    log = folder / f"{Path(command[0]).name}.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=folder, env=env, stdout=output, stderr=output
        )
    try:
        eventually(lambda: server.poll() is not None or is_ready(), seconds=300)
        if server.poll() is not None:
            raise RuntimeError(log.read_text()[-4000:])
        yield
    finally:
        server.kill()
        server.wait()
