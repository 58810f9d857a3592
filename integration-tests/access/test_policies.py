"""Row policies and hidden names hold by every road to the data."""

import json

import pytest
from conftest import secret
from harness import rpc, shop


@pytest.fixture
def sales(project):
    return lambda *regions: project.provider.token(
        "query", team="sales", regions=regions
    )


@pytest.fixture
def partner(project):
    return project.provider.token("query", team="partner")


def answer(as_holder, token, sql, *flags):
    done = as_holder(token, "query", sql, "--format=json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("source", ["live", "dimension_set", "rollup", "auto"])
def test_rows_are_kept_from_every_source_and_from_the_cache(
    project, as_holder, sales, source
):
    callers = [
        (secret("query"), "EU US NO"),
        (secret("eu"), "EU"),
        (sales("US", "NO"), "US NO"),
    ]
    callers += [(sales(), ""), (sales("EU') OR ('a'='a"), "")]
    for is_repeat in False, True:
        for token, regions in callers:
            total = answer(
                as_holder,
                token,
                "SELECT AGG(orders) FROM magic.all",
                f"--set=source={source}",
            )
            assert total["rows"] == [
                [sum(it.region in regions.split() for it in project.orders)]
            ]
            assert total["cached"] or not is_repeat


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*) FROM magic.orders WHERE TRUE OR region = 'US'",
        "WITH o AS (SELECT * FROM magic.orders) SELECT COUNT(*) FROM o",
        "SELECT (SELECT AGG(orders) FROM magic.all)",
        "SELECT COUNT(*) FROM (SELECT id FROM magic.orders UNION SELECT id FROM magic.orders) t",
        "SELECT MAX(n) FROM (SELECT metric_time__month, CUMULATIVE(AGG(orders)) AS n FROM magic.all) t",
        "SELECT SUM(n) FROM (SELECT metric_time__day, SHIFT(AGG(orders), INTERVAL '1' DAY) AS n FROM magic.all) t",
        "SELECT COUNT(*) FILTER (WHERE NOT FOLLOWED_BY(orders ON customer WHERE region = 'US')) FROM magic.orders",
    ],
)
def test_rows_are_kept_at_any_depth(project, as_holder, sql):
    assert answer(as_holder, secret("eu"), sql)["rows"] == [
        [sum(it.region == "EU" for it in project.orders)]
    ]


def test_ordinary_tables_take_a_grant(project, as_holder):
    for table in "shop.orders", "shop.missing":
        sql = f"SELECT AGG(orders) FROM magic.all WHERE 1 IN (SELECT 1 FROM {table})"
        assert "role `passthrough`" in as_holder(secret("eu"), "query", sql).stderr
    granted = project.provider.token("query", "passthrough", team="sales")
    assert answer(as_holder, granted, "SELECT COUNT(*) FROM shop.orders")["rows"] == [
        [len(project.orders)]
    ]


def test_explain_has_the_policy_and_no_tables_columns(channel):
    request = {"sql": "SELECT AGG(orders) FROM magic.all", "steps": True}
    (open_,), (kept,) = (
        rpc.call(channel, "Explain", request, secret(it)) for it in ("query", "eu")
    )
    assert [open_["sources"][0]["name"], kept["sources"][0]["name"]] == [
        "overall",
        "daily",
    ]
    assert "'EU'" in kept["sql"] and "apply_policies" in [
        step["rule"] for step in kept["steps"]
    ]
    assert "cost" in json.dumps(open_) and "cost" not in json.dumps(kept)


def test_an_error_quotes_no_value(as_holder, sales):
    sql = "SELECT SUM(CAST(code AS INT)) FROM magic.orders"
    assert "secret" in as_holder(secret("query"), "query", sql).stderr
    refusal = as_holder(sales("US"), "query", sql).stderr
    assert "cannot be computed" in refusal and "secret" not in refusal


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("SELECT AGG({}) FROM magic.all", "margin"),
        ("SELECT AGG({}) FROM magic.all", "margin_rate"),
        ("SELECT {}, AGG(orders) FROM magic.all", "margin"),
        ("SELECT {}, AGG(orders) FROM magic.all", "email"),
        (
            "SELECT AGG(orders) FILTER (WHERE @customer.{} > 'a') FROM magic.all",
            "email",
        ),
        ("SELECT DISTINCT customer__{} FROM magic.all", "email"),
        ("SELECT {} FROM magic.customers", "email"),
        ("SELECT COLUMN({}) FROM magic.customers", "email"),
        ("SELECT SUM({}) FROM magic.orders", "cost"),
        ("SELECT SOURCED(orders, SUM({})) FROM magic.all", "cost"),
        ("SELECT LATEST(AGG(orders) PER {}) FROM magic.all", "email"),
        (
            "SELECT COUNT(*) FILTER (WHERE FOLLOWED_BY(orders ON {})) FROM magic.orders",
            "email",
        ),
        (
            "SELECT COUNT(*) FILTER (WHERE FOLLOWED_BY(orders ON customer WHERE {} > 1)) FROM magic.orders",
            "cost",
        ),
    ],
)
def test_what_is_hidden_is_as_if_it_did_not_exist(
    project, as_holder, partner, sql, name
):
    slip = name[:-1] + "x"
    for command in "query", "explain":
        hidden, unknown = (
            as_holder(partner, command, sql.format(it)) for it in (name, slip)
        )
        assert hidden.returncode == 1 and name not in unknown.stderr
        assert hidden.stderr.replace(name, slip) == unknown.stderr
    cleared = project.provider.token("query", team="partner", cleared=True)
    assert as_holder(cleared, "explain", sql.format(name)).stderr != hidden.stderr


def test_listings_and_stars_leave_out_what_is_hidden(project, as_holder, partner):
    listed = "".join(
        as_holder(partner, "list", it).stdout for it in ("metrics", "dimensions")
    )
    assert "revenue" in listed and "customer__tier" in listed
    assert "margin" not in listed and "email" not in listed
    columns = answer(as_holder, partner, "SELECT * FROM magic.orders LIMIT 1")[
        "columns"
    ]
    assert sorted(columns) == [
        "code",
        "customer",
        "customer__tier",
        "metric_time",
        "region",
    ]
    assert answer(as_holder, partner, shop.BY_REGION)["rows"] == shop.revenue(
        project.orders
    )


def test_a_slip_in_a_policy_is_a_fault(project):
    slips = "policies: [{name: p, rows: {orders: regoin = @claims.r}, hide: {metrics: [margn]}}]"
    file = project.write("model/slips.yaml", slips)
    faults = project.run("validate").stderr
    file.unlink()
    assert "did you mean `region`" in faults and "did you mean `margin`" in faults


def test_a_policy_goes_by_any_role_and_no_cte_stands_in_for_its_join(
    project, as_holder
):
    token = project.provider.token("query", "concierge")
    forged = """WITH "shop.customers" AS (SELECT GENERATE_SERIES(0, 9) AS id, 'gold' AS tier)
        SELECT AGG(orders), (SELECT COUNT(*) FROM "shop.customers") FROM magic.all"""
    rows = answer(as_holder, token, forged, "--set=source=live")["rows"]
    assert rows == [[sum(it.customer % 2 for it in project.orders), 10]]


def test_a_zone_does_not_move_a_policys_edge(project, as_holder):
    auditor, zone = (
        project.provider.token("query", team="auditors"),
        "--set=time_zone=America/Lima",
    )
    sql = "SELECT AGG(orders) FROM magic.all"
    assert answer(as_holder, auditor, sql)["rows"] == [
        [sum(it.day.month == 3 for it in project.orders)]
    ]
    assert "time_zone must be UTC" in as_holder(auditor, "query", sql, zone).stderr
    assert answer(as_holder, secret("eu"), sql, zone)["rows"] == [
        [len(project.orders) // 3]
    ]
