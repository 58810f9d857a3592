"""A project in a folder, and Noctua's binaries run in it."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self


def binary(name: str) -> str:
    return str(Path(os.environ["NOCTUA_BIN_DIR"], name).resolve())


class Service:
    """A running server. `addresses` has what it announced, by the first word of each line."""

    def __init__(
        self, command: list[str], folder: Path, env: Mapping[str, str], log: Path
    ):
        self.command, self.folder, self.env, self.log = command, folder, env, log
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.env,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.addresses: dict[str, str] = {}
        for line in self.process.stdout or []:
            self.addresses[line.split()[0]] = line.split()[-1]
            if line.startswith("listening"):
                self.url = self.addresses["listening"]
                return
        raise RuntimeError(self.log.read_text())

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()


class Project:
    """Its servers are killed when its `with` ends."""

    def __init__(
        self,
        folder: Path,
        variables: Mapping[str, str] | None = None,
        timeout: float = 300,
    ):
        own = ("NOCTUA_", "OTEL_")
        env = {name: it for name, it in os.environ.items() if not name.startswith(own)}
        self.folder, self.env = folder, env | dict(variables or {})
        self.timeout = timeout
        self.services: list[Service] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for service in self.services:
            if service.process.poll() is None:
                service.kill()

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def run(self, *args: str | Path, **env: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [binary("noctua"), *args],
            cwd=self.folder,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=self.timeout,
            check=False,
        )

    def ok(self, *args: str | Path, **env: str) -> str:
        done = self.run(*args, **env)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def json(self, *args: str | Path, **env: str) -> Any:
        return json.loads(self.ok(*args, "--format=json", **env))

    def load(self, table: str, csv: str, *flags: str) -> None:
        self.ok("load", table, self.write("input.csv", csv), *flags)

    def serve(self, program: str, *args: str, **env: str) -> Service:
        """On any free port, unless `args` name one."""
        listen = [] if "--listen" in args else ["--listen", "127.0.0.1:0"]
        log = self.folder / f"{program}-{len(self.services)}.log"
        service = Service(
            [binary(program), *args, *listen], self.folder, self.env | env, log
        )
        self.services.append(service)
        return service
