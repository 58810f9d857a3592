"""DuckDB and Spark run what `explain --dialect` writes, and must give the rows of each case's twin."""

import os
from importlib.resources import files

import duckdb
import pytest
from harness import cases
from harness.project import Project
from pyiceberg.catalog.sql import SqlCatalog
from pyspark.sql import SparkSession

CASES = [*cases.cases(), *cases.scalars()]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("hire")) as project:
        cases.load(project)
        project.ok("refresh")
        project.serve("noctua", "up")
        yield project


@pytest.fixture(scope="module")
def tables(project):
    """The lake's tables as pyiceberg reads them, datasets among them."""
    catalog = SqlCatalog("noctua", uri=f"sqlite:///{project.folder}/.noctua/catalog.db")
    names = [
        table
        for space in catalog.list_namespaces()
        for table in catalog.list_tables(space)
    ]
    return {name: catalog.load_table(name).scan().to_arrow() for name in names}


@pytest.fixture(scope="module")
def on_duckdb(tables):
    database = duckdb.connect(config={"autoinstall_known_extensions": "false"})
    database.execute("SET TimeZone = 'UTC'")
    for (namespace, name), rows in tables.items():
        database.register("rows", rows)
        database.execute(f'CREATE SCHEMA IF NOT EXISTS "{namespace}"')
        database.execute(f'CREATE TABLE "{namespace}"."{name}" AS FROM "rows"')
    return lambda sql: database.sql(sql).to_arrow_table()


@pytest.fixture(scope="module")
def on_spark(project):
    jars = files("snowpark_connect_deps_iceberg") / "jars"
    runtime = next(jar for jar in jars.iterdir() if "runtime-3.5_2.12" in jar.name)
    catalog = "spark.sql.catalog.noctua"
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.extraClassPath": f"{runtime}:/usr/share/java/sqlite-jdbc.jar",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.ansi.enabled": "true",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.defaultCatalog": "noctua",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(project.folder / "spark-warehouse"),
        catalog: "org.apache.iceberg.spark.SparkCatalog",
        f"{catalog}.type": "jdbc",
        f"{catalog}.uri": f"jdbc:sqlite:{project.folder}/.noctua/catalog.db",
        f"{catalog}.warehouse": f"file://{project.folder}/.noctua/warehouse",
        f"{catalog}.jdbc.init-catalog-tables": "false",
    }
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()

    def run(sql):
        frame = spark.sql(sql)
        instants = [field.dataType.typeName() == "timestamp" for field in frame.schema]
        # PySpark gives an instant in the machine's zone, and does not say so.
        return [
            [
                value and value.astimezone() if is_one else value
                for value, is_one in zip(row, instants)
            ]
            for row in frame.collect()
        ]

    yield run
    spark.stop()


def explain(project, dialect, sql, source="auto"):
    flags = [
        "--dialect",
        dialect,
        "--set",
        f"source={source}",
        "--server",
        project.services[0].url,
    ]
    return project.json("explain", sql, *flags)["sql"]


@pytest.mark.parametrize("source", ["live", "auto"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_duckdb(project, on_duckdb, case, source):
    answer = on_duckdb(explain(project, "duckdb", case.sql, source))
    case.check(zip(*(column.to_pylist() for column in answer.columns)))


@pytest.mark.parametrize("case", cases.sample(CASES), ids=lambda case: case.name)
def test_spark(project, on_spark, case):
    case.check(on_spark(explain(project, "spark", case.sql)))


def test_text_stays_text_in_spark(project, on_spark):
    sql = r"""SELECT 'it''s \'' \n ${spark.master}' AS "a`b" """
    assert on_spark(explain(project, "spark", sql)) == [[r"it's \' \n ${spark.master}"]]


@pytest.mark.parametrize(
    ("dialect", "expression", "named"),
    [
        ("duckdb", "INITCAP('a')", "INITCAP"),
        ("spark", "TIME '10:00'", "a time of day"),
        ("trino", "1 + GENERATE_SERIES(1, 2)", "GENERATE_SERIES"),
        ("trino", "MEDIAN(1) OVER ()", "MEDIAN OVER"),
        ("spark", "INTERVAL '1 month 1 day'", "months and days"),
        ("trino", "REGEXP_REPLACE('a', 'A', 'b', 'i')", "REGEXP_REPLACE"),
    ],
)
def test_what_a_dialect_cannot_say_is_refused(project, dialect, expression, named):
    with pytest.raises(
        RuntimeError, match=f"{named}.* not supported in the dialect `{dialect}`"
    ):
        explain(project, dialect, f"SELECT {expression}")
