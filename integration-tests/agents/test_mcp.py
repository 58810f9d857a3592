"""`noctua mcp`, through the official Python client."""

import json
import re
import subprocess
from contextlib import asynccontextmanager, contextmanager

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

BY_CHANNEL = "SELECT channel, AGG(bookings) FROM magic.all ORDER BY 1"


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def call(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def ask(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def fault(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result.is_error, result.content
        return result.structured_content["error"]

    def find(self, query, **arguments):
        return [
            match["name"]
            for match in self.ask("search", query=query, **arguments)["matches"]
        ]

    def dimensions(self, *metrics, **arguments):
        listed = self.ask("list_dimensions", metrics=metrics, **arguments)
        return {dimension["name"] for dimension in listed["dimensions"]}


@contextmanager
def agent_of(server, **options):
    with start_blocking_portal() as portal:
        client = Client(server, read_timeout_seconds=60, **options)
        with portal.wrap_async_context_manager(client) as client:
            yield Agent(portal, client)


def over_stdio(noctua, token, *where):
    env = {"NOCTUA_TOKEN": token} if token else {}
    return StdioServerParameters(
        command=noctua, args=["mcp", *map(str, where)], env=env
    )


@asynccontextmanager
async def over_http(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


@pytest.fixture(scope="module")
def boss(noctua, gateway):
    with agent_of(over_stdio(noctua, "boss-token", "--server", gateway)) as agent:
        yield agent


@pytest.fixture(scope="module", params=["stdio", "http"])
def ana(request, noctua, gateway, endpoint):
    if request.param == "stdio":
        server = over_stdio(noctua, "ana-token", "--server", gateway)
    else:
        server = over_http(endpoint, "ana-token")
    with agent_of(server) as agent:
        yield agent


def test_the_tools_are_described_and_read_only(boss):
    tools = boss.portal.call(boss.client.list_tools).tools
    names = "dimension_values explain guide list_dimensions run search validate"
    assert " ".join(sorted(tool.name for tool in tools)) == names
    for tool in tools:
        assert tool.description
        assert tool.annotations.read_only_hint
        assert all(
            p["description"] for p in tool.input_schema.get("properties", {}).values()
        )


def test_every_example_in_the_guide_gives_rows(boss):
    examples = re.findall(
        r"```sql\n(.*?)```", boss.call("guide").content[0].text, re.DOTALL
    )
    assert len(examples) >= 5
    for sql in examples:
        assert boss.ask("run", sql=sql)["rows"], sql


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("Bookings", "bookings"),
        ("cancel rate", "cancel_rate"),
        ("what was our record trip?", "longest_stay"),
        ("marathons", "longest_stay"),
        ("average price of a night", "nightly_rate"),
        ("revenu", "revenue"),
        ("rveenue", "revenue"),
        ("host country", "host__country"),
    ],
)
def test_search_puts_the_best_first(boss, query, best):
    assert boss.find(query)[0] == best


def test_search_pages_through_everything(boss):
    assert boss.find("zebra") == []
    everything = boss.find("", kind="metric", limit=200)
    assert "channel" not in everything
    first = boss.ask("search", kind="metric", limit=5)
    assert (first["total"], first["next_offset"]) == (len(everything), 5)
    assert boss.find("", kind="metric", offset=5, limit=200) == everything[5:]


def test_the_dimensions_of_metrics_are_those_that_work(boss):
    shared = boss.dimensions("bookings", "searches")
    assert shared == boss.dimensions("bookings_per_search")
    assert shared == {
        "metric_time",
        "channel",
        "guest",
        "guest__country",
        "guest__joined",
    }
    boss.ask(
        "validate",
        sql=f"SELECT {', '.join(shared)}, AGG(bookings_per_search) FROM magic.all",
    )
    assert boss.dimensions("bookings", query="region") == {"listing__market__region"}
    assert "`bookings`" in boss.fault("list_dimensions", metrics=["bokings"])["help"]


@pytest.mark.parametrize(
    ("arguments", "twin"),
    [
        (
            {"dimension": "channel"},
            "SELECT channel FROM bookings UNION SELECT channel FROM searches",
        ),
        ({"dimension": "@guest.country"}, "SELECT DISTINCT country FROM users"),
        (
            {"dimension": "room_type", "contains": "ROOM"},
            "SELECT DISTINCT room_type FROM listings WHERE room_type LIKE '%room%'",
        ),
        ({"dimension": "channel", "contains": "%' OR TRUE --"}, "SELECT 1 WHERE FALSE"),
        (
            {"dimension": "metric_time__year"},
            "SELECT DISTINCT YEAR(booked_at) || '-01-01' FROM bookings",
        ),
    ],
)
def test_a_dimensions_values(boss, oracle, arguments, twin):
    found = boss.ask("dimension_values", **arguments)
    assert found["values"] == [value for (value,) in oracle(f"{twin} ORDER BY 1")]
    assert not found["truncated"]


def test_run_takes_parameters(boss, oracle):
    sql = "SELECT AGG(guests) FROM magic.all WHERE channel = $1 AND metric_time >= $2 LIMIT $3"
    answer = boss.ask("run", sql=sql, parameters=["ios", "2025-03-01", 1])
    [(guests,)] = oracle(
        "SELECT COUNT(DISTINCT guest_id) FROM bookings "
        "WHERE channel = 'ios' AND booked_at >= '2025-03-01'"
    )
    assert answer["columns"] == [{"name": "guests", "type": "BIGINT"}]
    assert (answer["rows"], answer["truncated"], answer["total_rows"]) == (
        [[guests]],
        False,
        1,
    )


def test_output_is_bounded(boss):
    some = boss.ask("run", sql="SELECT GENERATE_SERIES(1, 150)")
    assert (len(some["rows"]), some["truncated"], some["total_rows"]) == (
        100,
        True,
        150,
    )
    many = boss.ask("run", sql="SELECT GENERATE_SERIES(1, 1000000)", max_rows=3)
    assert (len(many["rows"]), many["truncated"], many["total_rows"]) == (3, True, None)
    wide = boss.ask("run", sql="SELECT REPEAT('é', 9000), GENERATE_SERIES(1, 99)")
    assert wide["truncated"]
    assert wide["rows"][0][0].endswith("[cut]")
    assert len(json.dumps(wide, ensure_ascii=False).encode()) < 52_000
    hosts = boss.ask("dimension_values", dimension="host", limit=2)
    assert (len(hosts["values"]), hosts["truncated"]) == (2, True)
    assert "1 to 1000" in boss.fault("run", sql="SELECT 1", max_rows=5000)["message"]


def test_explain_names_what_serves(boss):
    plan = boss.ask("explain", sql=BY_CHANNEL + " SETTINGS source = 'live'")
    assert plan["sources"] == [
        {"event_source": "bookings", "kind": "live", "dataset": None}
    ]
    assert "marketplace" in plan["physical_sql"]


@pytest.mark.parametrize("tool", ["validate", "explain", "run"])
def test_a_query_can_be_repaired_from_its_error(boss, tool):
    sql = "SELECT 'é' AS e,\n  chanel, AGG(bookings) FROM magic.all"
    error = boss.fault(tool, sql=sql)
    assert error["kind"] == "unknown_name"
    assert error["place"] == {"line": 2, "column": 3, "text": "chanel"}
    boss.ask(tool, sql=sql.replace(error["place"]["text"], error["help"].split("`")[1]))


def test_bad_calls_are_explained(boss):
    assert "AGG" in boss.fault("run", sql="SELECT SUM(guests) FROM magic.all")["help"]
    assert (
        "`search`" in boss.fault("run", sql="SELECT AGG(zebra) FROM magic.all")["help"]
    )
    assert "$1" in boss.fault("run", sql="SELECT $1", parameters=[[1]])["message"]
    assert "place" not in boss.fault("dimension_values", dimension='x" FROM y --')
    misspelt = boss.call("run", query="SELECT 1")
    assert misspelt.is_error
    assert "sql" in misspelt.content[0].text


def test_a_policy_applies_to_every_tool(ana, oracle):
    [(bookings,)] = oracle("SELECT COUNT(*) FROM bookings WHERE channel = 'web'")
    assert ana.ask("run", sql=BY_CHANNEL)["rows"] == [["web", bookings]]
    assert ana.ask("dimension_values", dimension="channel")["values"] == ["web"]
    assert ana.find("marathon") == []
    assert "guest__joined" not in ana.dimensions("bookings")
    for error in [
        ana.fault("validate", sql="SELECT AGG(longest_stai) FROM magic.all"),
        ana.fault("list_dimensions", metrics=["longest_stai"]),
    ]:
        assert "longest_stay" not in str(error)
    assert (
        ana.fault("dimension_values", dimension="guest__joined")["kind"]
        == "unknown_name"
    )


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_each_http_client_is_itself(endpoint, mode):
    with (
        agent_of(over_http(endpoint, "boss-token"), mode=mode) as boss,
        agent_of(over_http(endpoint, "ana-token"), mode=mode) as ana,
    ):
        counts = [
            len(agent.ask("run", sql=BY_CHANNEL)["rows"]) for agent in [boss, ana, boss]
        ]
    assert counts == [3, 1, 3]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": "Bearer boss-token", "Host": "metrics.example"}, 200),
        (
            {"Authorization": "Bearer boss-token", "Origin": "http://localhost:6274"},
            200,
        ),
        ({"Authorization": "Bearer boss-token", "Origin": "http://other.example"}, 403),
    ],
)
def test_who_may_call_over_http(endpoint, headers, status):
    response = httpx2.post(
        endpoint,
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
        headers={"Accept": "application/json, text/event-stream", **headers},
        timeout=60,
        trust_env=False,
    )
    assert response.status_code == status
    assert ("WWW-Authenticate" in response.headers) == (status == 401)


def test_a_stranger_on_stdio_is_told_why(noctua, gateway):
    with agent_of(
        over_stdio(noctua, None, "--server", gateway), mode="legacy"
    ) as stranger:
        assert stranger.fault("search")["kind"] == "unauthenticated"


def test_it_runs_embedded_and_ends_with_its_input(noctua, project):
    with agent_of(
        over_stdio(noctua, "boss-token", "--project", project.folder)
    ) as agent:
        assert agent.ask("run", sql="SELECT AGG(bookings) FROM magic.all")["rows"] == [
            [2000]
        ]
    command = [noctua, "mcp", "--project", project.folder]
    done = subprocess.run(
        command, input=b"", capture_output=True, timeout=60, check=True
    )
    assert done.stdout == b""
