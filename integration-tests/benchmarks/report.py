"""Tables in Markdown, and the targets that their figures meet or miss."""

import math
from collections.abc import Iterable, Sequence

Cell = str | float


def shown(cell: Cell) -> str:
    """Three digits of a fraction, as no timing is good for more."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int) or abs(cell) >= 100:
        return f"{cell:,.0f}"
    return f"{cell:.3g}"


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    print(f"\n## {title}\n\n| {' | '.join(heads)} |\n|---{'|--:' * (len(heads) - 1)}|")
    for row in rows:
        print(f"| {' | '.join(map(shown, row))} |", flush=True)


def percentile(values: Iterable[float], share: float) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(share * len(ordered)) - 1]


class Report:
    def __init__(self) -> None:
        self.targets: list[tuple[str, float, str, bool]] = []

    def at_most(self, what: str, figure: float, limit: float) -> None:
        self.targets.append((what, figure, f"at most {limit}", figure <= limit))

    def at_least(self, what: str, figure: float, limit: float) -> None:
        self.targets.append((what, figure, f"at least {limit}", figure >= limit))

    def finish(self) -> int:
        """Prints every target, and gives the exit status."""
        rows = [(*row[:3], "met" if row[3] else "MISSED") for row in self.targets]
        table("Targets", ["What", "Figure", "Target", ""], rows)
        return int(not all(met for *_, met in self.targets))
