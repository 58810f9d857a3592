"""Kills the ingester, and then OpenSearch, while queries run. QUERIES sets how many there are."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

QUERIES = int(os.environ.get("QUERIES", "600"))


def control_opensearch(action):
    script = Path(__file__).parents[1] / "opensearch"
    subprocess.run(
        [script, action, os.environ["NOCTUA_TEST_OPENSEARCH_HOME"]], check=True
    )


def test_no_event_is_lost_or_repeated_and_no_query_fails(
    project, opensearch, eventually
):
    ingester = project.serve("noctua-query-history-ingester")
    address = ingester.address
    gateway = project.serve(
        "noctua-gateway",
        f"--rewriter={project.serve('noctua-rewriter').address}",
        f"--source-selector={project.serve('noctua-source-selector').address}",
        f"--ingester={address}",
    )
    channel = grpc.insecure_channel(gateway.address)
    query = channel.unary_stream("/noctua.v1.GatewayService/Query")

    def ask(number):
        sql = f"SELECT AGG(revenue) FROM magic.all WHERE shop <> '{number % 100}'".encode()
        trace = [("traceparent", f"00-{number:032x}-{1:016x}-01")]
        # A QueryRequest with only its `sql`, answered by a header and one part.
        assert len(list(query(bytes([0x0A, len(sql)]) + sql, metadata=trace))) == 2

    def kill_ingester():
        ingester.kill()
        ingester.wait()

    def start_ingester():
        nonlocal ingester
        ingester = project.serve("noctua-query-history-ingester", listen=address)

    def status():
        return project.status("--server", address)

    def kill_opensearch():
        eventually(lambda: status()["recorded"] > QUERIES // 3)
        control_opensearch("kill")

    def crash_ingester_with_a_backlog():
        eventually(lambda: status()["unindexed"] > 0)
        kill_ingester()
        start_ingester()

    blows = [
        kill_ingester,
        start_ingester,
        kill_opensearch,
        crash_ingester_with_a_backlog,
        lambda: control_opensearch("start"),
    ]
    numbers, share = range(1, QUERIES + 1), -(-QUERIES // len(blows))
    with channel, ThreadPoolExecutor(4) as pool:
        for turn, blow in enumerate(blows):
            running = [pool.submit(ask, n) for n in numbers[turn * share :][:share]]
            running[len(running) // 2].result()
            blow()
            for future in running:
                future.result()

    eventually(lambda: status()["recorded"] >= QUERIES and status()["unindexed"] == 0)
    counts = [status()[name] for name in ("recorded", "dropped", "rejected")]
    assert counts == [QUERIES, 0, 0]
    events = project.history("--server", address, "--limit", str(2 * QUERIES))
    assert sorted(int(event["trace_id"], 16) for event in events) == list(numbers)
    assert {(e["outcome"], e["rows"]) for e in events} == {
        ("answered", 1),
        ("cached", 1),
    }
    assert opensearch("GET", f"/{project.index}-*/_count")["count"] == QUERIES
