"""Whether two engines gave the same answer."""

import datetime as dt
import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

Rows = list[tuple[Any, ...]]


def plain(value: Any) -> Any:
    """Engines differ in the types of a bucket and of a sum."""
    if isinstance(value, dt.datetime):
        return value.date()
    return float(value) if isinstance(value, Decimal | int) else value


def of_arrow(batches: Iterable[Any]) -> Rows:
    columns = ([column.to_pylist() for column in batch.columns] for batch in batches)
    return [row for batch in columns for row in zip(*batch, strict=True)]


def agree(ours: Rows, theirs: Rows) -> bool:
    """In any order, and numbers to 1e-9. Having no rows proves nothing, so it is no agreement."""

    def ordered(rows: Rows) -> Rows:
        rows = [tuple(map(plain, row)) for row in rows]
        return sorted(rows, key=lambda row: [(it is None, it) for it in row])

    def same(a: Any, b: Any) -> bool:
        if isinstance(a, float) and isinstance(b, float):
            return math.isclose(a, b, rel_tol=1e-9)
        return bool(a == b)

    return 0 < len(ours) == len(theirs) and all(
        len(a) == len(b) and all(map(same, a, b))
        for a, b in zip(ordered(ours), ordered(theirs), strict=True)
    )
