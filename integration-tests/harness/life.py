"""A lake's whole life, which must go the same on every catalog, store and engine."""

import json
from statistics import pvariance

from . import shop
from .project import Project

PIPELINES = """
pipelines:
  - name: large
    pattern: append
    target: shop.large
    sql: SELECT id, day, amount FROM shop.orders WHERE amount > 50
  - name: totals
    pattern: keys
    key: [customer]
    target: shop.totals
    sql: SELECT customer, COUNT(DISTINCT region) AS regions, SUM(amount) AS amount FROM shop.orders GROUP BY 1
"""


def expect(got: object, wanted: object) -> None:
    if got != wanted:
        raise AssertionError(f"{got} is not {wanted}")


def live_through(project: Project) -> None:
    """Loads, builds, appends late rows, restates a month, captures and retires."""
    project.write("pipelines/all.yaml", PIPELINES)
    orders = shop.stock(project)

    def check(hybrid: bool) -> None:
        for source in "rollup", "dimension_set":
            answer = project.json("query", shop.BY_REGION, "--set", f"source={source}")
            expect(answer["rows"], shop.revenue(orders))
            expect(
                [(it["kind"], it["hybrid"]) for it in answer["sources"]],
                [(source, hybrid)],
            )

    def catch_up() -> None:
        project.ok("refresh")
        project.ok("pipeline", "run")
        check(hybrid=False)
        sql = "SELECT (SELECT COUNT(*) FROM shop.large), (SELECT SUM(amount) FROM shop.totals), AGG(spread) FROM magic.all"
        ((large, total, spread),) = project.json(
            "query", sql, "--set", "source=rollup"
        )["rows"]
        amounts = [it.amount for it in orders]
        expect([large, total], [sum(amount > 50 for amount in amounts), sum(amounts)])
        expect(round(spread, 6), round(pvariance(amounts), 6))

    def capture() -> int:
        begun = json.loads(
            project.ok("capture", "begin", "--consumer=job", "--table=shop.orders")
        )
        count = f"SELECT COUNT(*) FROM {begun['tables'][0]['change_table']}"
        rows = project.json("query", count)["rows"]
        project.ok("capture", "commit", begun["id"])
        return int(rows[0][0])

    catch_up()
    expect(capture(), len(orders))
    orders += shop.deliver(project, [300, 390])
    check(hybrid=True)
    catch_up()
    expect(capture(), 2)

    february = [it.id for it in orders if it.day.month == 2 and it.id % 2]
    orders = [it for it in orders if it.day.month != 2]
    orders += shop.deliver(project, february, "--mode", "replace-partitions")
    check(hybrid=True)
    project.ok("refresh", NOCTUA_REFRESH_KEEP="0s")
    check(hybrid=False)

    # With no dataset declared, the second refresh deletes those that the first found unwanted.
    project.write("model/shop.yaml", shop.MODEL.split("rollups:")[0])
    for _ in range(2):
        project.ok("refresh", NOCTUA_REFRESH_RETIRE_AFTER="0s")
    expect(project.json("query", shop.BY_REGION)["rows"], shop.revenue(orders))
