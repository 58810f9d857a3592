"""What the CLI does only on a terminal: the prompt, colour and the progress bar."""

import os

import pexpect
import pytest

PROMPT = "noctua> "
UP = "\x1b[A"


@pytest.fixture
def terminal(noctua, demo, tmp_path):
    children = []

    def start(*args, **variables):
        env = {"TERM": "xterm", "XDG_STATE_HOME": str(tmp_path), **variables}
        env["PATH"] = os.environ["PATH"]
        child = pexpect.spawn(noctua, list(args), cwd=demo, env=env, encoding="utf-8")
        child.setwinsize(50, 200)
        children.append(child)
        return child

    yield start
    for child in children:
        child.close(force=True)


def enter(child, keys, expected):
    child.expect_exact(PROMPT)
    child.send(keys + "\r")
    child.expect_exact(expected)


def finish(child):
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def leave(child):
    child.expect_exact(PROMPT)
    child.sendeof()
    assert finish(child) == 0


def test_a_statement_spans_lines_and_names_complete(terminal, demo):
    searches = len((demo / "data/searches.csv").read_text().splitlines()) - 1
    child = terminal("query", "--format", "csv")
    enter(
        child, "SELECT AGG(searche\t)\rFROM magic.a\t;", f"searches\r\n{searches}\r\n"
    )
    leave(child)


def test_history_outlives_the_session(terminal):
    for keys in ("SELECT 6 * 7 AS answer;", UP):
        child = terminal("query", "--format", "csv")
        enter(child, keys, "answer\r\n42\r\n")
        leave(child)


def test_a_setting_holds_until_reset_and_a_bad_one_is_refused(terminal):
    # No rollup can serve a median.
    query = "SELECT MEDIAN(amount) FROM magic.bookings;"
    child = terminal("query")
    enter(child, "SET sorce = 'live';", "`source`")
    enter(child, query, "1 row in")
    enter(child, f"SET source = 'rollup'; {query}", "error:")
    enter(child, query, "error:")
    enter(child, f"RESET source; {query}", "1 row in")
    leave(child)


def test_ctrl_c_cancels_a_query_and_keeps_the_prompt(terminal):
    child = terminal("query", "--format", "csv")
    pairs = "marketplace.searches a CROSS JOIN marketplace.searches b"
    enter(child, f"SELECT a.search_id + b.search_id AS n FROM {pairs};", "n\r\n")
    child.sendintr()
    child.expect_exact("cancelled")
    enter(child, "SELECT 6 * 7 AS answer;", "answer\r\n42\r\n")
    leave(child)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_errors_are_coloured_unless_no_color(terminal, no_color, coloured):
    child = terminal("query", "SELECT AGG(bokings) FROM magic.all", NO_COLOR=no_color)
    assert finish(child) == 1
    assert ("\x1b[" in child.before) == coloured


def test_explain_does_not_wait_for_a_query(terminal):
    child = terminal("explain")
    assert finish(child) == 2
    assert "needs a query" in child.before


def test_load_draws_a_progress_bar(terminal, tmp_path):
    child = terminal("load", "a.b", "data/searches.csv", "--project", str(tmp_path))
    child.expect(r"\d+%")
    assert finish(child) == 0


def test_ctrl_c_stops_a_load_and_leaves_no_data(terminal, demo, tmp_path):
    header, rows = (demo / "data/searches.csv").read_text().split("\n", 1)
    file = tmp_path / "long.csv"
    file.write_text(f"{header}\n{rows * 50}")
    child = terminal("load", "a.b", str(file), "--project", str(tmp_path))
    child.expect_exact("loading")
    child.sendintr()
    child.expect_exact("interrupted")
    assert finish(child) == 1
    assert not list(tmp_path.rglob("*.parquet"))
    child = terminal("query", "SELECT * FROM a.b", "--project", str(tmp_path))
    assert finish(child) == 1
    assert "a.b" in child.before
