"""A small shop whose rows are made by arithmetic, so that a test can work any answer out."""

import datetime as dt
from collections.abc import Iterable
from typing import NamedTuple

from .project import Project

MODEL = """
event_sources:
  - name: orders
    table: shop.orders
    time: day
    entities: {customer: customer}
    dimensions: {region: region, code: code}
dimension_sources:
  - name: customers
    table: shop.customers
    entity: customer
    key: id
    dimensions: {tier: tier, email: email}
metrics:
  - {name: orders, source: orders, sql: COUNT(*)}
  - {name: revenue, source: orders, sql: SUM(amount)}
  - {name: spread, source: orders, sql: VAR_POP(amount)}
  - {name: margin, source: orders, sql: SUM(amount - cost)}
  - {name: margin_rate, sql: AGG(margin) / AGG(revenue)}
rollups:
  - {name: daily, source: orders, grain: day, dimensions: [region], metrics: [orders, revenue, spread]}
  - {name: overall, source: orders, grain: month, metrics: [orders, revenue]}
dimension_sets:
  - {name: wide, source: orders, dimensions: [customer__tier]}
"""


class Order(NamedTuple):
    id: int
    day: dt.date
    region: str
    customer: int
    amount: int
    cost: int
    code: str


def order(n: int) -> Order:
    """Only those outside the EU have a code that is no number."""
    day, region = (
        dt.date(2024, 1, 1) + dt.timedelta(n * 7 % 90),
        ["EU", "US", "NO"][n % 3],
    )
    return Order(
        n,
        day,
        region,
        n % 4,
        n * 13 % 101,
        n % 10,
        "7" if region == "EU" else f"secret{n}",
    )


def deliver(project: Project, numbers: Iterable[int], *flags: str) -> list[Order]:
    orders = [order(n) for n in numbers]
    lines = [",".join(map(str, row)) for row in [Order._fields, *orders]]
    project.load("shop.orders", "\n".join(lines), "--types", "code=TEXT", *flags)
    return orders


def stock(project: Project, count: int = 300) -> list[Order]:
    """Writes the model, and loads the customers and the first orders."""
    project.write("model/shop.yaml", MODEL)
    customers = "".join(
        f"{n},{'gold' if n % 2 else 'plain'},c{n}@example.com\n" for n in range(4)
    )
    project.load("shop.customers", f"id,tier,email\n{customers}")
    return deliver(project, range(count), "--partition-by", "month(day)")


def revenue(orders: Iterable[Order]) -> list[list[object]]:
    """The rows of `BY_REGION`."""
    totals: dict[str, int] = {}
    for it in orders:
        totals[it.region] = totals.get(it.region, 0) + it.amount
    return [list(pair) for pair in sorted(totals.items())]


BY_REGION = "SELECT region, AGG(revenue) FROM magic.all ORDER BY 1"
