"""Flight SQL, through ADBC's driver."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi
from harness import certificates
from harness.project import Project
from pyarrow import flight

BY_CHANNEL = "SELECT channel, AGG(bookings) FROM magic.all ORDER BY 1"


def rows(connection, sql):
    with connection.cursor() as cursor:
        return cursor.execute(sql).fetchall()


def columns(connection):
    return connection.adbc_get_table_schema("all", db_schema_filter="magic")


def test_a_statement_that_is_not_prepared(cursor, oracle):
    statement = cursor.adbc_statement
    statement.set_sql_query(BY_CHANNEL)
    assert pa.schema(statement.execute_schema()).names == ["channel", "bookings"]
    table = pa.RecordBatchReader.from_stream(statement.execute_query()[0]).read_all()
    expected = oracle("SELECT channel, COUNT(*) FROM bookings GROUP BY 1 ORDER BY 1")
    assert [tuple(row.values()) for row in table.to_pylist()] == expected


def test_a_large_answer_comes_in_batches(cursor):
    cursor.execute("SELECT GENERATE_SERIES(1, 1000000) AS n")
    batches = list(cursor.fetch_record_batch())
    assert len(batches) > 1
    assert sum(batch["n"].to_numpy().sum() for batch in batches) == 500_000_500_000


def test_no_rows_still_have_columns(cursor):
    cursor.execute("SELECT channel, AGG(bookings) FROM magic.all WHERE channel = 'fax'")
    table = cursor.fetch_arrow_table()
    assert (table.num_rows, table.schema.types) == (0, [pa.string(), pa.int64()])


@pytest.mark.parametrize("marks", [("$1", "$2"), ("?", "?")])
def test_a_prepared_statement_runs_again_with_other_values(cursor, oracle, marks):
    sql = "SELECT AGG(bookings) FROM magic.all WHERE channel = {} AND metric_time >= {}"
    sql = sql.format(*marks)
    assert cursor.adbc_prepare(sql).names == ["$1", "$2"]
    for channel, day in [("web", dt.date(2025, 3, 1)), ("ios", dt.date(2025, 5, 1))]:
        twin = f"SELECT COUNT(*) FROM bookings WHERE channel = '{channel}' AND booked_at >= '{day}'"
        assert cursor.execute(sql, (channel, day)).fetchall() == oracle(twin)


def test_every_kind_of_parameter_comes_back(cursor):
    values = (
        None,
        True,
        -(2**63),
        0.1,
        Decimal("-12.50"),
        "'; -- ? $1 é",
        dt.date(2024, 2, 29),
        dt.time(17, 30, 1, 250),
        dt.datetime.fromisoformat("2024-03-01T17:30:00.000123"),
        dt.datetime.fromisoformat("2024-03-01T17:30:00+02:00"),
    )
    assert cursor.execute(
        "SELECT " + ", ".join("?" * len(values)), values
    ).fetchall() == [values]
    cursor.execute(
        "SELECT TIMESTAMP '2024-01-02 00:00:00' + ?", (dt.timedelta(hours=-25.5),)
    )
    assert cursor.fetchall() == [(dt.datetime.fromisoformat("2023-12-31T22:30:00"),)]


def test_a_mark_in_text_is_no_parameter(cursor):
    sql = "SELECT 'a''?' AS \"?\", /* ? /* $9 */ ? */ E'\\'?', ? -- ?\nLIMIT?"
    assert cursor.execute(sql, ("x", 1)).fetchall() == [("a'?", "'?", "x")]


@pytest.mark.parametrize(
    ("sql", "values", "message"),
    [
        (
            "SELECT\n AGG(bokings) FROM magic.all",
            None,
            r"line 2, column 6.*did you mean `bookings`",
        ),
        ("SELECT 1 +", None, "expected"),
        ("DROP TABLE marketplace.bookings", None, "(?i)drop"),
        ("SELECT ?, $1", (1,), "every parameter"),
        ("SELECT $99999999", None, "limit is 65535"),
        ("SELECT $1", ([1, 2],), "parameter 1: .* cannot be bound"),
        ("SELECT $1", pa.record_batch({"a": [1, 2]}), "one row"),
        ("SELECT $1, $2", (1,), "parameter"),
        ("SELECT CAST(channel AS INTEGER) FROM magic.bookings", None, "(?i)cast"),
    ],
)
def test_errors_say_what_is_wrong(cursor, sql, values, message):
    with pytest.raises(dbapi.Error, match=message):
        cursor.execute(sql, values).fetchall()


def test_nothing_writes(cursor):
    with pytest.raises(dbapi.NotSupportedError, match="only SQL queries run"):
        cursor.adbc_ingest("t", pa.table({"a": [1]}))


def test_the_catalogue(boss):
    assert boss.adbc_get_info()["vendor_name"] == "Noctua"
    assert boss.adbc_get_table_types() == ["TABLE"]
    [catalog] = boss.adbc_get_objects().read_all().to_pylist()
    [schema] = catalog["catalog_db_schemas"]
    [table] = schema["db_schema_tables"]
    path = [catalog["catalog_name"], schema["db_schema_name"], table["table_name"]]
    assert path == ["noctua", "magic", "all"]
    listed = columns(boss)
    assert [column["column_name"] for column in table["table_columns"]] == listed.names
    remarks = listed.field("guest__country").metadata[b"ARROW:FLIGHT:SQL:REMARKS"]
    assert remarks == b"Where the user lives."
    assert rows(boss, 'SELECT SUM(bookings) FROM "noctua"."magic"."all"') == [(2000,)]

    [catalog] = boss.adbc_get_objects(table_name_filter="x%").read_all().to_pylist()
    assert not any(
        schema["db_schema_tables"] for schema in catalog["catalog_db_schemas"]
    )


@pytest.mark.parametrize("user", ["boss", "ana"])
def test_a_probe_has_the_catalogues_columns(connect, user):
    with connect(f"{user}-token") as connection, connection.cursor() as cursor:
        listed = columns(connection)
        probed = cursor.execute("SELECT * FROM magic.all LIMIT 0").fetch_arrow_table()
    assert probed.num_rows == 0
    assert (probed.schema.names, probed.schema.types) == (listed.names, listed.types)
    assert listed.field("cancel_rate").type == pa.float64()
    for name in ["longest_stay", "guest__joined"]:
        assert (name in listed.names) == (user == "boss")


def command(name, body=b""):
    """A descriptor that holds a protobuf `Any`. Each length must fit in a byte."""
    url = f"type.googleapis.com/arrow.flight.protocol.sql.{name}".encode()
    packed = bytes([0x0A, len(url), *url, 0x12, len(body), *body])
    return flight.FlightDescriptor.for_command(packed)


@pytest.fixture
def raw(gateway):
    """Calls that ADBC does not make."""
    with flight.connect(gateway.replace("http", "grpc")) as client:
        yield client


def as_user(name):
    headers = [(b"authorization", f"Bearer {name}-token".encode())]
    return flight.FlightCallOptions(timeout=60, headers=headers)


@pytest.mark.parametrize(
    ("name", "width"),
    [
        ("PrimaryKeys", 6),
        ("ImportedKeys", 13),
        ("ExportedKeys", 13),
        ("CrossReference", 13),
    ],
)
def test_there_are_no_keys(raw, name, width):
    info = raw.get_flight_info(command(f"CommandGet{name}"), as_user("boss"))
    table = raw.do_get(info.endpoints[0].ticket, as_user("boss")).read_all()
    assert (table.shape, table.schema) == ((0, width), info.schema)


def test_a_ticket_carries_no_rights(raw):
    sql = BY_CHANNEL.encode()
    query = command("CommandStatementQuery", bytes([0x0A, len(sql), *sql]))
    ticket = raw.get_flight_info(query, as_user("boss")).endpoints[0].ticket
    assert raw.do_get(ticket, as_user("boss")).read_all().num_rows == 3
    assert raw.do_get(ticket, as_user("ana")).read_all()["channel"].to_pylist() == [
        "web"
    ]
    with pytest.raises(flight.FlightUnauthenticatedError):
        raw.do_get(ticket, as_user("nobody")).read_all()
    with pytest.raises(pa.ArrowInvalid, match="not a Flight SQL command"):
        raw.do_get(flight.Ticket(b"\xff"), as_user("boss")).read_all()


def test_a_password_is_a_token(connect, raw):
    with connect(username="anyone", password="ana-token") as ana:
        assert [channel for channel, _ in rows(ana, BY_CHANNEL)] == ["web"]
    options = flight.FlightCallOptions(timeout=60)
    header = raw.authenticate_basic_token("x", "boss-token", options)
    assert header == (b"authorization", b"Bearer boss-token")


@pytest.mark.parametrize(
    "credential", [{}, {"token": "wrong"}, {"username": "boss", "password": "wrong"}]
)
def test_a_stranger_is_refused(connect, credential):
    with (
        pytest.raises(dbapi.Error, match="(?i)unauthenticated"),
        connect(**credential) as stranger,
    ):
        rows(stranger, "SELECT 1")


def test_a_policy_applies(connect, oracle):
    with connect("ana-token") as ana:
        expected = oracle(
            "SELECT COUNT(DISTINCT guest_id) FROM bookings WHERE channel = 'web'"
        )
        assert (
            rows(ana, "SELECT SUM(guests) FROM (SELECT * FROM magic.all) t") == expected
        )
        for name in [
            "SUM(longest_stay)",
            "AGG(longest_stay)",
            "longest_stay",
            "guest__joined",
        ]:
            with pytest.raises(dbapi.Error, match="unknown") as refusal:
                rows(ana, f"SELECT {name}, bookings FROM magic.all")
            assert "is a metric" not in str(refusal.value)
        with pytest.raises(dbapi.Error, match="unknown metric") as refusal:
            rows(ana, "SELECT SUM(longest_stai) FROM magic.all")
        assert "longest_stay" not in str(refusal.value)


def test_tls_with_no_authentication(tmp_path):
    certificates.authority(tmp_path)
    certificates.issue(tmp_path)
    with Project(tmp_path) as project:
        project.ok("init")
        project.write("noctua.yaml", "tls: {cert_file: tls.crt, key_file: tls.key}")
        url = project.serve("noctua", "up").url.replace("https", "grpc+tls")
        options = {
            "adbc.flight.sql.client_option.tls_root_certs": (
                tmp_path / "ca.crt"
            ).read_text(),
            "adbc.flight.sql.rpc.timeout_seconds.query": "60",
            "adbc.flight.sql.rpc.timeout_seconds.fetch": "60",
        }
        with dbapi.connect(url, options, autocommit=True) as connection:
            assert rows(connection, "SELECT 1") == [(1,)]
