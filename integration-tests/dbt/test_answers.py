"""Noctua's answers on an imported project, against MetricFlow's own SQL run by DuckDB."""

import argparse
import datetime as dt
import decimal
import json
import re
import shlex

import pytest
from metricflow.engine.metricflow_engine import MetricFlowEngine, MetricFlowQueryRequest
from metricflow.protocols.sql_client import SqlEngine
from metricflow.sql.render.duckdb_renderer import DuckDbSqlPlanRenderer
from metricflow_semantics.model.dbt_manifest_parser import (
    parse_manifest_from_dbt_generated_manifest,
)
from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup

WEB = "\"{{ Dimension('order__channel') }} = 'web'\""
LATE = "\"{{ TimeDimension('metric_time', 'day') }} > '2023-02-10'\""
REGULAR = "\"{{ Metric('order_count', group_by=['customer']) }} > 8\""
REQUESTS = [
    "--metrics order_count,revenue,buyers,large_orders,median_order --group-by order__is_large",
    "--metrics revenue,shipped,visit_count --group-by metric_time__week,customer__country",
    "--metrics web_revenue --group-by order__channel",
    "--metrics revenue --group-by customer__tier,metric_time__month",
    "--metrics revenue --group-by metric_time__month --start-time 2023-02-14 --end-time 2023-03-02",
    "--metrics revenue --group-by customer --order=-revenue,customer --limit 3",
    "--metrics daily_revenue,buyers --group-by metric_time",
    f"--metrics daily_revenue --group-by metric_time__day,order__channel --where {WEB}",
    "--metrics regulars,revenue_per_visit --group-by customer__country",
    f"--metrics visit_count --group-by visit__referrer --where {REGULAR}",
    "--metrics growth --group-by order__ordered_at__month,order__channel",
    f"--metrics growth --group-by metric_time__month --where {LATE}",
    "--metrics growth,opening_buyers --group-by metric_time__quarter",
    "--metrics opening_buyers,since_month_start --group-by metric_time",
    "--metrics last_sprint --group-by metric_time__sprint",
    "--metrics last_sprint --group-by metric_time__week",
    "--metrics all_revenue,monthly_buyers,month_to_date --group-by metric_time__month",
    "--metrics monthly_buyers --group-by metric_time,customer__country --start-time 2023-03-20",
    f"--metrics monthly_buyers --group-by metric_time__week --where {REGULAR}",
    "--metrics credit --group-by metric_time__month,customer__country",
    "--metrics visit_to_order --group-by metric_time__week,visit__referrer",
    "--metrics visit_to_order --where \"{{ Dimension('visit__referrer') }} = 'ad'\"",
    "--group-by order__channel,customer__country",
]

# In MinervaSQL too, for the days on which both have a row.
DAILY = [
    "web_revenue",
    "growth",
    "opening_buyers",
    "since_month_start",
    "monthly_buyers",
]
DAILY += [
    "month_to_date",
    "last_sprint",
    "credit",
    "visit_to_order",
    "regulars",
    "daily_revenue",
]


class Renderer:
    """All that MetricFlow needs of a SQL client in order to explain."""

    sql_engine_type = SqlEngine.DUCKDB
    sql_plan_renderer = DuckDbSqlPlanRenderer()


@pytest.fixture(scope="session")
def metricflow(manifest, warehouse):
    parsed = parse_manifest_from_dbt_generated_manifest(manifest.read_text())
    engine = MetricFlowEngine(SemanticManifestLookup(parsed), Renderer())
    flags = argparse.ArgumentParser()
    for flag, name in [
        ("metrics", "metric"),
        ("group-by", "group_by"),
        ("order", "order_by"),
    ]:
        flags.add_argument(
            f"--{flag}", dest=f"{name}_names", type=lambda text: text.split(",")
        )
    for end in ("start", "end"):
        flags.add_argument(
            f"--{end}-time",
            dest=f"time_constraint_{end}",
            type=dt.datetime.fromisoformat,
        )
    flags.add_argument("--where", dest="where_constraints", action="append")
    flags.add_argument("--limit", type=int)

    def answer(arguments):
        request = MetricFlowQueryRequest.create(**vars(flags.parse_args(arguments)))
        result = warehouse.execute(engine.explain(request).sql_statement.sql)
        return records([column[0] for column in result.description], result.fetchall())

    return answer


def plain(value):
    if isinstance(value, dt.date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, int | float | decimal.Decimal) and not isinstance(value, bool):
        return round(float(value), 7) + 0.0
    return value


def records(columns, rows):
    return [dict(sorted(zip(columns, map(plain, row), strict=True))) for row in rows]


def query(project, *arguments):
    answer = json.loads(project.run("query", *arguments, "--format", "json"))
    return records(answer["columns"], answer["rows"])


@pytest.mark.parametrize(
    "request_", REQUESTS, ids=lambda text: re.sub(r"\W+", "-", text)[9:70]
)
def test_a_request_has_metricflows_rows(shop, metricflow, request_):
    arguments = shlex.split(request_)
    got, expected = query(shop, *arguments), metricflow(arguments)
    assert expected
    if "--order" not in request_:
        got, expected = sorted(got, key=repr), sorted(expected, key=repr)
    assert got == expected


@pytest.mark.parametrize("metric", DAILY)
def test_minervasql_has_metricflows_values(shop, metricflow, metric):
    sql = f"SELECT metric_time__day, AGG({metric}) FROM magic.all"
    got = {row["metric_time__day"]: row[metric] for row in query(shop, sql)}
    rows = metricflow(["--metrics", metric, "--group-by", "metric_time__day"])
    shared = [
        row
        for row in rows
        if row["metric_time__day"] in got and row[metric] is not None
    ]
    assert len(shared) > 10
    assert [got[row["metric_time__day"]] for row in shared] == [
        row[metric] for row in shared
    ]


def test_the_model_fits_the_tables(shop):
    shop.run("validate", "--data")


def test_a_rollup_serves_a_request(shop, metricflow):
    rollup = shop.folder / "model" / "rollup.yaml"
    rollup.write_text(
        "rollups:\n"
        "  - {name: daily, source: orders, grain: day, dimensions: channel, metrics: revenue}\n"
    )
    shop.run("refresh")
    arguments = [
        "--metrics",
        "growth",
        "--group-by",
        "metric_time__month,order__channel",
    ]
    got = query(shop, *arguments, "--set", "source=rollup")
    rollup.unlink()
    assert sorted(got, key=repr) == sorted(metricflow(arguments), key=repr)
