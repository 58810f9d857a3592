"""A dashboard's queries. shapes.sql has each in MinervaSQL, and then as a person would write it."""

import re
from pathlib import Path
from random import Random
from typing import NamedTuple


class Query(NamedTuple):
    shape: str
    minerva: str
    by_hand: str


def statements(file: str) -> dict[str, list[str]]:
    """Those under each `-- name`."""
    text = Path(__file__).with_name(file).read_text()
    _, *parts = re.split(r"^-- (.*)$", text, flags=re.MULTILINE)
    return {
        name: body.split(";")[:-1]
        for name, body in zip(parts[::2], parts[1::2], strict=True)
    }


SHAPES = statements("shapes.sql")


def draw(shape: str, chance: Random) -> Query:
    year = chance.choice([1996, 1997, 1997, 1997])
    literals = {
        "before": f"DATE '{year - 1}-01-01'",
        "year": f"DATE '{year}-01-01'",
        "next": f"DATE '{year + 1}-01-01'",
        "since": chance.choice(["DATE '1997-08-01'", "DATE '1998-01-01'"]),
        "mode": chance.choice(["'AIR'", "'SHIP'"]),
        "region": chance.choice(["'ASIA'", "'EUROPE'"]),
        "segment": chance.choice(["'BUILDING'", "'MACHINERY'"]),
    }
    return Query(shape, *(sql.format(**literals) for sql in SHAPES[shape]))


def sample(seed: int, size: int) -> list[Query]:
    """By Zipf's law. Chance ranks the shapes, in the same order for every sample."""
    ranked = Random(0).sample(list(SHAPES), len(SHAPES))
    chance, weights = Random(seed), [1 / rank for rank in range(1, len(ranked) + 1)]
    return [draw(shape, chance) for shape in chance.choices(ranked, weights, k=size)]
