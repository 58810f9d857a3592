"""The values that Noctua's scalar tests expect are PostgreSQL's, or are known not to be."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

TEXT = (Path(__file__).parents[1] / "queries/scalars.txt").read_text(encoding="utf-8")
SAME, DIFFERENT = (
    [line.split(" => ") for line in part.splitlines() if not line.startswith("#")]
    for part in TEXT.split("\n----\n")
)


def value(text):
    """With its kind, since Python takes true for 1."""
    parsed = json.loads(text, parse_float=Decimal, parse_int=Decimal)
    return type(parsed), parsed


def evaluate(psql, expression):
    row = f"(SELECT {expression} AS value) AS row"
    printed = psql(f"SELECT COALESCE(to_json(value), 'null') FROM {row}")
    return printed and value(printed)


@pytest.mark.parametrize(("expression", "expected"), SAME)
def test_postgresql_gives_the_same_value(psql, expression, expected):
    assert evaluate(psql, expression) == value(expected)


@pytest.mark.parametrize(("expression", "expected"), DIFFERENT)
def test_postgresql_gives_another_value_or_none(psql, expression, expected):
    assert evaluate(psql, expression) != value(expected)
