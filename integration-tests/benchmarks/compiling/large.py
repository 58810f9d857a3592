"""A model of Airbnb's size around the small one: 40,000 metrics and 10,000 datasets."""

from typing import Any

import yaml  # type: ignore[import-untyped]
from harness.project import Project

TEAMS = 2000


def datasets(source: str, metric: str, dimension: str) -> dict[str, list[Any]]:
    """Five of one source."""
    held = {
        "day": [dimension],
        "week": [dimension, "customer__segment"],
        "month": [dimension, "customer"],
        "year": ["customer__nation__name"],
    }
    own = {"source": source, "metrics": [metric]}
    rollups = [
        {"name": f"{source}_{grain}", "grain": grain, "dimensions": dimensions, **own}
        for grain, dimensions in held.items()
    ]
    wide = {"name": f"{source}_wide", "source": source, "dimensions": held["year"]}
    return {"rollups": rollups, "dimension_sets": [wide]}


def team(number: int) -> dict[str, list[Any]]:
    """An event source of the same customers, with an entity of its own and 20 metrics."""
    name, thing = f"events_{number}", f"thing_{number}"
    events = {
        "name": name,
        "table": f"teams.{name}",
        "time": "happened_at",
        "entities": {"customer": "customer_id", thing: "thing_id"},
        "dimensions": {f"kind_{n}": f"LOWER(column_{n})" for n in range(10)},
    }
    things = {
        "name": f"things_{number}",
        "table": f"teams.things_{number}",
        "entity": thing,
        "key": "thing_id",
        "dimensions": {f"trait_{n}": f"column_{n}" for n in range(10)},
    }
    sums = [
        {"source": name, "sql": f"SUM(amount_{n})", "where": f"kind_{n % 10} <> 'test'"}
        for n in range(14)
    ]
    ratios = [{"sql": f"AGG({name}_{n}) / AGG({name}_{n + 1})"} for n in range(6)]
    metrics = [
        {"name": f"{name}_{n}", "description": f"Figure {n} of team {number}.", **it}
        for n, it in enumerate(sums + ratios)
    ]
    sources = {"event_sources": [events], "dimension_sources": [things]}
    return {**sources, "metrics": metrics, **datasets(name, f"{name}_0", "kind_0")}


def write(project: Project) -> None:
    """The sources that are queried get datasets too, and those are built."""
    own = [datasets("orders", "revenue", "channel")]
    own += [datasets("visits", "visit_count", "customer__nation")]
    for number, file in enumerate(own):
        project.write(f"model/datasets_{number}.yaml", yaml.dump(file))
    project.ok("refresh")
    for number in range(TEAMS):
        project.write(f"model/teams/{number}.yaml", yaml.dump(team(number)))
