"""Six requests, as each of the three takes them. Each leaves out one value of a dimension."""

from dataclasses import dataclass
from typing import Any

# A dimension's name in Noctua, MetricFlow and Cube.
CHANNEL = ("channel", "sale__channel", "orders.channel")
SEGMENT = ("customer__segment", "customer__segment", "customers.segment")
NATION = ("customer__nation__name", "customer__nation__name", "nations.name")
MONTH = ("metric_time__month", "metric_time__month", "orders.ordered_on")

FIRST_DAY, LAST_DAY = "2024-02-01", "2024-12-31"


@dataclass
class Shape:
    # As Cube names them. The others leave out the cube.
    measures: list[str]
    by: tuple[str, str, str]
    filtered: tuple[str, str, str]

    def metrics(self) -> list[str]:
        return [measure.split(".")[1] for measure in self.measures]

    def noctua(self, value: str) -> str:
        metrics = ", ".join(f"AGG({metric})" for metric in self.metrics())
        where = f"{self.filtered[0]} <> '{value}'"
        if self.by == MONTH:
            where += f" AND metric_time BETWEEN '{FIRST_DAY}' AND '{LAST_DAY}'"
        return f"SELECT {self.by[0]}, {metrics} FROM magic.all WHERE {where}"

    def metricflow(self, value: str) -> dict[str, Any]:
        where = f"{{{{ Dimension('{self.filtered[1]}') }}}} <> '{value}'"
        return {
            "metric_names": self.metrics(),
            "group_by_names": [self.by[1]],
            "where_constraints": [where],
        }

    def cube(self, value: str) -> dict[str, Any]:
        where = {"member": self.filtered[2], "operator": "notEquals", "values": [value]}
        query = {"measures": self.measures, "filters": [where]}
        if self.by != MONTH:
            return query | {"dimensions": [self.by[2]]}
        months = {"granularity": "month", "dateRange": [FIRST_DAY, LAST_DAY]}
        return query | {"timeDimensions": [{"dimension": self.by[2], **months}]}


SHAPES = {
    "simple": Shape(["orders.revenue"], CHANNEL, CHANNEL),
    "joined": Shape(["orders.revenue"], SEGMENT, CHANNEL),
    "two hops": Shape(["orders.revenue"], NATION, CHANNEL),
    "two sources": Shape(["orders.revenue", "visits.visit_count"], SEGMENT, SEGMENT),
    "shifted": Shape(["orders.revenue", "orders.revenue_before"], MONTH, CHANNEL),
    "cumulative": Shape(["orders.revenue_so_far"], MONTH, CHANNEL),
}
