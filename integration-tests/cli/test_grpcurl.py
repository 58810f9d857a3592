"""Runs the documentation's grpcurl examples against `noctua up`, through reflection."""

import csv
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DEFAULT_ADDRESS = re.compile(r"(127\.0\.0\.1|localhost):7420")


def examples(page):
    return re.findall(r"(?ms)^```bash\n(grpcurl.*?)^```", page.read_text())


@pytest.fixture(scope="module")
def run(noctua, demo):
    command = [noctua, "up", "--listen", "127.0.0.1:0", "--project", demo]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            _, address = server.stdout.readline().strip().split("http://")

            def run(example):
                script, replaced = DEFAULT_ADDRESS.subn(address, example)
                assert replaced, f"not aimed at the default address: {example}"
                return subprocess.check_output(["bash", "-ec", script], text=True)

            yield run
        finally:
            server.terminate()


def messages(text):
    """grpcurl prints a stream as one JSON object after another."""
    return [json.loads(part) for part in re.findall(r"(?ms)^\{.*?^\}", text)]


def test_the_readme_query_counts_bookings_by_channel(run, demo):
    (example,) = examples(ROOT / "README.md")
    header, *parts = messages(run(example))
    names = [column["name"] for column in header["header"]["columns"]]
    assert names == ["channel", "bookings"]
    rows = [row["values"] for part in parts for row in part["rows"]["rows"]]
    got = sorted((channel["text"], int(count["integer"])) for channel, count in rows)
    with open(demo / "data/bookings.csv") as file:
        expected = Counter(row["channel"] for row in csv.DictReader(file))
    assert got == sorted(expected.items())


def test_the_examples_of_the_docs_answer(run):
    found = [example for page in ROOT.glob("docs/*.md") for example in examples(page)]
    assert found
    for example in found:
        assert run(example).strip(), example
