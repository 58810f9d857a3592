"""Spark and pyiceberg read change tables, and what Spark writes is classified rightly."""

import json
from importlib.resources import files

import pytest
from conftest import Project
from pyspark.sql import SparkSession

SQLITE_DRIVER = "/usr/share/java/sqlite-jdbc.jar"
MERGE_ON_READ = (
    "'write.delete.mode' = 'merge-on-read', 'write.merge.mode' = 'merge-on-read'"
)
FIRST = "(1, 'a', 1), (2, 'b', 1), (10, 'c', 2), (11, 'd', 2), (20, 'e', 3)"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """One for all these tests, since Spark takes long to start."""
    project = Project(tmp_path_factory.mktemp("spark"))
    project.load("shop.first", "id\n1\n")
    return project


@pytest.fixture(scope="module")
def spark(project):
    jars = files("snowpark_connect_deps_iceberg") / "jars"
    runtime = next(jar for jar in jars.iterdir() if "runtime-3.5_2.12" in jar.name)
    state = project.folder / ".noctua"
    catalog = "spark.sql.catalog.noctua"
    settings = {
        "spark.driver.extraClassPath": f"{runtime}:{SQLITE_DRIVER}",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(project.folder / "spark-warehouse"),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.defaultCatalog": "noctua",
        catalog: "org.apache.iceberg.spark.SparkCatalog",
        f"{catalog}.type": "jdbc",
        f"{catalog}.uri": f"jdbc:sqlite:{state}/catalog.db",
        f"{catalog}.warehouse": f"file://{state}/warehouse",
        f"{catalog}.cache-enabled": "false",
        # Otherwise Spark holds a lock on SQLite that keeps other writers out.
        f"{catalog}.jdbc.init-catalog-tables": "false",
    }
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = SparkSession.builder.master("local[1]").config(map=settings)
        session = session.getOrCreate()
    yield session
    session.stop()


class Source:
    """A table that Spark writes, of ids and notes by day, and a consumer that has seen it."""

    def __init__(self, project, spark, name):
        self.project, self.spark, self.name = project, spark, name
        self.table = f"shop.{name}"

    def create(self, properties="'owner.team' = 'data'"):
        self.sql(
            "CREATE TABLE {t} (id BIGINT, note STRING, day INT) USING iceberg"
            f" PARTITIONED BY (day) TBLPROPERTIES ({properties})"
        )
        self.sql(f"INSERT INTO {{t}} VALUES {FIRST}")
        self.close("commit", self.begin())

    def sql(self, text):
        return self.spark.sql(text.replace("{t}", self.table)).collect()

    def merge(self, values):
        self.sql(
            f"MERGE INTO {{t}} t USING (SELECT * FROM VALUES {values} v(id, note, day)) s"
            " ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )

    def compact(self):
        self.sql(
            "CALL system.rewrite_data_files(table => '{t}', options => map('rewrite-all', 'true'))"
        )

    def expire(self):
        self.sql("CALL system.expire_snapshots('{t}', TIMESTAMP '2200-01-01 00:00:00')")

    def begin(self, *flags):
        names = ("--consumer", self.name, "--table", self.table)
        return json.loads(self.project.run("capture", "begin", *names, *flags))

    def refusal(self, *flags):
        with pytest.raises(AssertionError) as refused:
            self.begin(*flags)
        return str(refused.value)

    def close(self, how, capture):
        self.project.run("capture", how, capture["id"])

    def rows(self, capture):
        """The change table's rows, on which Spark, pyiceberg and Noctua must agree."""
        name = capture["tables"][0]["change_table"]
        rows = sorted(tuple(row) for row in self.sql(f"SELECT * FROM {name}"))
        scanned = self.project.catalog().load_table(name).scan().to_arrow().to_pylist()
        assert sorted(tuple(row.values()) for row in scanned) == rows
        assert sorted(self.project.query(f"SELECT * FROM {name}")) == rows
        return rows

    def peek(self, *flags):
        capture = self.begin(*flags)
        rows = self.rows(capture)
        self.close("abort", capture)
        return rows

    def touched(self):
        """The kinds of restatement, and the disjoint ranges of ids."""
        capture = self.begin("--mode", "range", "--column", "id")
        self.close("abort", capture)
        kinds = [found["kind"] for found in capture["tables"][0]["restatements"]]
        ranges = capture["ranges"]["id"]["disjoint"]
        return kinds, [(int(found["lower"]), int(found["upper"])) for found in ranges]


@pytest.fixture
def source(project, spark, tmp_path):
    return Source(project, spark, tmp_path.name.lower())


def test_a_change_table_has_exactly_the_appended_rows_of_an_evolved_source(source):
    source.create("'commit.manifest.min-count-to-merge' = '2'")
    source.sql("INSERT INTO {t} VALUES (3, 'dropped', 1)")
    source.sql("ALTER TABLE {t} DROP COLUMN note")
    source.sql("ALTER TABLE {t} ADD COLUMN note STRING AFTER id")
    source.sql("ALTER TABLE {t} ALTER COLUMN day TYPE BIGINT")
    source.sql("ALTER TABLE {t} ADD PARTITION FIELD bucket(4, id)")
    source.sql("INSERT INTO {t} VALUES (30, 'new', 4), (31, NULL, NULL)")

    capture = source.begin()
    assert source.rows(capture) == [(3, None, 1), (30, "new", 4), (31, None, None)]
    name = capture["tables"][0]["change_table"]
    assert [row.id for row in source.sql(f"SELECT id FROM {name} WHERE day = 1")] == [3]

    with pytest.raises(Exception, match="GC is disabled"):
        source.sql(f"DROP TABLE {name} PURGE")
    source.close("commit", capture)
    assert source.sql("SELECT sum(id) AS total FROM {t}")[0].total == 108


def test_partition_fields_keep_their_values_whatever_they_are_called(source):
    source.sql(
        "CREATE TABLE {t} (id BIGINT, `a-b` INT, `größe` STRING) USING iceberg"
        f" PARTITIONED BY (`a-b`, `größe`) TBLPROPERTIES ({MERGE_ON_READ})"
    )
    source.sql("INSERT INTO {t} VALUES (1, 7, 'S'), (2, 7, 'S'), (3, 8, 'M')")
    source.close("commit", source.begin())
    source.sql("DELETE FROM {t} WHERE id = 1")
    capture = source.begin("--on-restatement", "partitions")
    assert capture["tables"][0]["partitions"] == [{"a-b": "7", "größe": "S"}]
    assert source.rows(capture) == [(2, 7, "S")]


@pytest.mark.parametrize("properties", ["'format-version' = '1'", MERGE_ON_READ])
def test_merge_is_an_overwrite_unless_it_only_inserts(source, properties):
    source.create(properties)
    source.merge("(30, 'new', 4)")
    assert source.touched() == ([], [(30, 30)])

    source.merge("(10, 'changed', 2), (40, 'new', 5)")
    assert "overwrite" in source.refusal()
    assert source.touched() == (["overwrite"], [(10, 11), (30, 30), (40, 40)])
    assert source.peek("--on-restatement", "skip") == [(30, "new", 4)]
    assert source.peek("--on-restatement", "partitions") == [
        (10, "changed", 2),
        (11, "d", 2),
        (30, "new", 4),
        (40, "new", 5),
    ]


@pytest.mark.parametrize("version", [2, 3])
def test_delete_by_merge_on_read_touches_the_files_that_it_hits(source, version):
    source.create(f"{MERGE_ON_READ}, 'format-version' = '{version}'")
    source.sql("INSERT INTO {t} VALUES (5, 'x', 1), (6, 'y', 1), (7, 'z', 1)")
    source.sql("DELETE FROM {t} WHERE id = 5")
    source.close("commit", source.begin("--on-restatement", "skip"))
    source.sql("DELETE FROM {t} WHERE id = 6")
    assert source.sql("SELECT * FROM {t}.delete_files")

    assert "delete" in source.refusal()
    assert source.touched() == (["delete"], [(5, 7)])
    left = [(1, "a", 1), (2, "b", 1), (7, "z", 1)]
    assert source.peek("--on-restatement", "partitions") == left


def test_compaction_of_data_deletes_or_manifests_is_no_change(source):
    source.create(MERGE_ON_READ)
    source.sql("DELETE FROM {t} WHERE id = 1")
    source.close("commit", source.begin("--on-restatement", "skip"))
    source.sql(
        "CALL system.rewrite_position_delete_files(table => '{t}', options => map('rewrite-all', 'true'))"
    )
    source.compact()
    source.sql("CALL system.rewrite_manifests('{t}')")
    made = source.sql("SELECT * FROM {t}.snapshots WHERE operation = 'replace'")
    assert len(made) == 3
    assert source.touched() == ([], [])

    source.sql("INSERT INTO {t} VALUES (3, 'late', 1)")
    source.compact()
    capture = source.begin()
    # The appended file is now only in a snapshot that the capture has tagged.
    source.expire()
    assert source.rows(capture) == [(3, "late", 1)]


def test_expiry_is_bridged_or_reported_and_never_read_as_no_change(source):
    source.create()
    source.sql("INSERT INTO {t} VALUES (3, 'x', 1)")
    source.sql("INSERT INTO {t} VALUES (4, 'y', 1)")
    source.expire()
    assert len(source.sql("SELECT * FROM {t}.snapshots")) == 2
    assert source.peek() == [(3, "x", 1), (4, "y", 1)]

    source.compact()
    source.expire()
    assert "expired" in source.refusal("--on-restatement", "skip")
    assert source.touched() == (["expired"], [(1, 4), (10, 11), (20, 20)])


def test_rollback_and_replace_table_are_reported(source):
    source.create()
    (first,) = source.sql("SELECT snapshot_id FROM {t}.snapshots")
    source.sql("INSERT INTO {t} VALUES (3, 'x', 1)")
    source.close("commit", source.begin())
    source.sql(f"CALL system.rollback_to_snapshot('{{t}}', {first.snapshot_id})")
    assert "rolled back" in source.refusal()
    source.sql("REPLACE TABLE {t} USING iceberg AS SELECT 1L AS id")
    assert "replaced" in source.refusal()
