"""SQLAlchemy's reflection, and pandas through it."""

import pandas as pd
import psycopg
import pytest
import sqlalchemy as sa


@pytest.fixture(scope="module")
def engine(server):
    engine = sa.create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(server.dsn)
    )
    yield engine
    engine.dispose()


def test_inspection(engine, columns):
    inspector = sa.inspect(engine)
    assert inspector.default_schema_name == "magic"
    assert inspector.get_schema_names() == ["information_schema", "magic"]
    assert inspector.get_table_names("magic") == inspector.get_table_names() == ["all"]
    assert (
        inspector.get_view_names("magic") == inspector.get_sequence_names("magic") == []
    )
    assert inspector.has_table("all", "magic")
    assert not inspector.has_table("nothing", "magic")
    assert inspector.get_pk_constraint("all", "magic")["constrained_columns"] == []
    assert (
        inspector.get_foreign_keys("all", "magic") == inspector.get_indexes("all") == []
    )
    reflected = inspector.get_columns("all", "magic")
    types = {it["name"]: it["type"].compile(engine.dialect).lower() for it in reflected}
    assert [(name, it.replace(", ", ",")) for name, it in types.items()] == [
        *columns.items()
    ]
    assert reflected[-1]["comment"] == "What was paid."


@pytest.mark.parametrize("schema", ["magic", None])
def test_a_reflected_table_is_queried(engine, oracle, schema):
    table = sa.Table("all", sa.MetaData(), schema=schema, autoload_with=engine)
    revenue = sa.func.sum(table.c.revenue).label("paid")
    query = (
        sa.select(table.c.customer__country, revenue)
        .where(table.c.region.in_(["EU", "US"]), table.c.is_gift.is_(False))
        .group_by(table.c.customer__country)
        .having(revenue > 10)
        .order_by(revenue.desc())
        .limit(3)
    )
    with engine.connect() as connection:
        assert connection.execute(query).all() == oracle(
            "SELECT country, SUM(amount) FROM sales WHERE region IN ('EU', 'US') AND NOT is_gift "
            "GROUP BY 1 ORDER BY 2 DESC LIMIT 3"
        )


def test_pandas(engine, duck):
    frame = pd.read_sql(
        "SELECT metric_time__month AS month, SUM(orders) AS orders, AGG(average_order) AS average "
        "FROM magic.all WHERE region = %(region)s GROUP BY 1 ORDER BY 1",
        engine,
        params={"region": "US"},
        parse_dates=["month"],
    )
    expected = duck.execute(
        "SELECT date_trunc('month', ordered_at::DATE) AS month, COUNT(*) AS orders, "
        "AVG(amount) AS average FROM sales WHERE region = 'US' GROUP BY 1 ORDER BY 1"
    ).df()
    frame["month"] = frame["month"].astype(expected["month"].dtype)
    pd.testing.assert_frame_equal(frame, expected)
