"""Messages that no driver sends on demand: row limits, malformed frames, and too many of each."""

import socket
import struct
import subprocess
from contextlib import ExitStack, closing

import pytest


def frame(tag, body=b""):
    return tag + struct.pack("!i", len(body) + 4) + body


def parse(sql, name=b""):
    return frame(b"P", name + b"\0" + sql + b"\0\0\0")


def bind(portal=b"", statement=b""):
    return frame(b"B", portal + b"\0" + statement + b"\0" + bytes(6))


def execute(portal=b"", rows=0):
    return frame(b"E", portal + b"\0" + struct.pack("!i", rows))


SYNC = frame(b"S")


class Client:
    def __init__(self, server, version=3 << 16):
        self.socket = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        self.reader = self.socket.makefile("rb")
        self.greeting = self.ask(
            frame(b"", struct.pack("!i", version) + b"user\0raw\0\0")
        )

    def ask(self, *frames):
        """The types of the messages until the server is ready or gone. An error is its SQLSTATE."""
        self.socket.sendall(b"".join(frames))
        said = []
        while head := self.reader.read(5):
            tag, length = struct.unpack("!ci", head)
            body = self.reader.read(length - 4)
            if tag == b"K":
                self.key = body
            said.append((body.split(b"\0C")[1][:5] if tag == b"E" else tag).decode())
            if tag == b"Z":
                break
        return " ".join(said)

    def close(self):
        self.reader.close()
        self.socket.close()


@pytest.fixture
def client(server):
    with closing(Client(server)) as client:
        yield client


def test_a_portal_gives_its_rows_in_turns(client):
    numbers = parse(b"SELECT GENERATE_SERIES(1, 5)")
    assert client.ask(frame(b"Q", b"BEGIN\0")) == "C Z"
    assert client.ask(numbers, bind(b"p"), frame(b"D", b"Pp\0"), SYNC) == "1 2 T Z"
    assert client.ask(execute(b"p", 2), SYNC) == "D D s Z"
    assert (
        client.ask(execute(b"p", 2), execute(b"p", 2), execute(b"p"), SYNC)
        == "D D s D C C Z"
    )
    assert client.ask(frame(b"Q", b"COMMIT\0")) == "C Z"
    assert client.ask(execute(b"p"), SYNC) == "34000 Z"


def test_a_described_statement_runs_with_other_values(client):
    assert (
        client.ask(parse(b"SELECT $1::int + 1"), frame(b"D", b"S\0"), SYNC) == "1 t T Z"
    )
    values = frame(b"B", bytes(4) + struct.pack("!hi", 1, 2) + b"41" + bytes(2))
    assert client.ask(values, execute(), SYNC) == "2 D C Z"


def test_a_statement_whose_columns_changed_is_refused(noctua, server, client, tmp_path):
    def load(text):
        (tmp_path / "notes.csv").write_text(text)
        command = [
            noctua,
            "load",
            "shop.notes",
            tmp_path / "notes.csv",
            "--mode",
            "replace",
        ]
        subprocess.run([*command, "--project", server.project], check=True, timeout=60)

    load("a\n1\n")
    statement = parse(b"SELECT * FROM shop.notes", b"notes")
    assert client.ask(statement, frame(b"D", b"Snotes\0"), SYNC) == "1 t T Z"
    load("a,b\n1,2\n")
    assert client.ask(bind(statement=b"notes"), execute(), SYNC) == "2 0A000 Z"


def test_empty_statements(client):
    assert client.ask(frame(b"Q", b" ; -- nothing\0")) == "I Z"
    assert (
        client.ask(parse(b""), bind(), frame(b"D", b"P\0"), execute(), SYNC)
        == "1 2 n I Z"
    )


def test_mistakes_skip_to_sync(client):
    assert (
        client.ask(parse(b"SELECT 1; SELECT 2"), bind(), execute(), SYNC) == "42601 Z"
    )
    assert client.ask(parse(b"SELECT $1"), bind(), execute(), SYNC) == "1 08P01 Z"
    assert client.ask(parse(b"SELECT $99999999999"), SYNC) == "42601 Z"
    assert (
        client.ask(parse(b"SELECT 1", b"a"), parse(b"SELECT 1", b"a"), SYNC)
        == "1 42P05 Z"
    )
    assert client.ask(bind(statement=b"a"), execute(), SYNC) == "2 D C Z"


def test_a_newer_protocol_is_negotiated_down(server):
    with closing(Client(server, version=3 << 16 | 2)) as client:
        assert client.greeting.startswith("v R")
    with closing(Client(server, version=2 << 16)) as client:
        assert client.greeting == "08P01"


@pytest.mark.parametrize(
    ("message", "state"),
    [
        (b"Q\0\0\0\0", "08P01"),
        (b"Q\x7f\xff\xff\xff", "54000"),
        (b"Q\xff\xff\xff\xff", "54000"),
        (frame(b"Q", b" " * (5 << 20) + b"\0"), "54000"),
        (frame(b"Q", b"no end"), "08P01"),
        (frame(b"Q", b"SELECT '\xff'\0"), "08P01"),
        (frame(b"P", b"\0SELECT 1\0\xff\xff"), "08P01"),
        (frame(b"B", b"\0\0\0\0\0\1\x7f\xff\xff\xff"), "08P01"),
        (frame(b"D"), "08P01"),
        (frame(b"E", b"\0"), "08P01"),
        (frame(b"?"), "08P01"),
    ],
    ids=lambda value: value[:12],
)
def test_a_malformed_message_ends_the_connection(client, message, state):
    assert client.ask(message) == state


def test_a_wrong_key_cancels_nothing(server, client, slow):
    client.socket.sendall(
        frame(b"Q", f"SET statement_timeout = 1000; {slow}\0".encode())
    )
    wrong = client.key[:7] + bytes([client.key[7] ^ 1])
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as other:
        other.sendall(frame(b"", struct.pack("!i", 80877102) + wrong))
        assert other.recv(1) == b""
    said = b""
    while b"canceling" not in said:
        said += client.reader.read(struct.unpack("!xi", client.reader.read(5))[0] - 4)
    assert b"statement timeout" in said


def test_a_session_keeps_only_so_much(client):
    long = b"SELECT '" + b"x" * (1 << 20) + b"'"
    statements = [parse(long, b"%d" % n) for n in range(33)]
    assert client.ask(*statements, SYNC) == "1 " * 31 + "54000 Z"
    portals = [bind(b"%d" % n) for n in range(33)]
    assert (
        client.ask(parse(b"SELECT 1"), *portals, SYNC) == "1 " + "2 " * 32 + "54000 Z"
    )


def test_there_are_only_so_many_sessions(make_project, serve):
    with serve(make_project()) as server, ExitStack() as stack:
        clients = [stack.enter_context(closing(Client(server))) for _ in range(501)]
        assert all(client.greeting.endswith("Z") for client in clients[:500])
        assert clients[500].greeting.endswith("53300")
        assert clients[0].ask(frame(b"X")) == ""
        assert stack.enter_context(closing(Client(server))).greeting.endswith("Z")
