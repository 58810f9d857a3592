"""Replicas share the calls, shed what is too much, and lose nothing when they die."""

import json
import os
import re
import subprocess
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from harness import rpc, shop
from harness.processes import eventually, fetch, free_port

ENDLESS = {
    "sql": "SELECT a.n, b.n FROM (SELECT GENERATE_SERIES(1, 99999) AS n) a, (SELECT GENERATE_SERIES(1, 99999) AS n) b"
}


def analyses(rewriter):
    counted = re.search(
        r'_count\{code="Ok",rpc_method="Analyze".* (\d+)',
        fetch(f"{rewriter.addresses['metrics']}/metrics"),
    )
    return int(counted[1]) if counted else 0


def test_calls_are_shared_and_a_new_replica_gets_its_part(project):
    addresses, monitor = (
        [f"127.0.0.1:{free_port()}" for _ in "ab"],
        "--monitor=127.0.0.1:0",
    )
    first = project.serve("noctua-rewriter", "--listen", addresses[0], monitor)
    selector = project.serve("noctua-source-selector").url
    peers = [
        "--rewriter",
        ",".join(addresses),
        "--source-selector",
        selector,
        "--ingester",
        selector,
    ]
    with rpc.dial(project.serve("noctua-gateway", *peers).url) as gateway:

        def ask():
            return rpc.call(gateway, "Compile", {"sql": "SELECT 1"})

        ask()
        second = project.serve("noctua-rewriter", "--listen", addresses[1], monitor)
        eventually(lambda: ask() and analyses(second))
        before = [analyses(first), analyses(second)]
        eventually(
            lambda: (
                ask() and analyses(first) > before[0] and analyses(second) > before[1]
            )
        )


def test_overload_is_shed_and_a_query_has_a_time_limit(project):
    for limit in "QUERIES", "CALLS":
        env = {f"NOCTUA_LIMITS_{limit}": "1", "NOCTUA_LIMITS_QUERY_TIME": "3s"}
        with rpc.dial(project.serve("noctua", "up", **env).url) as channel:
            sent = rpc.encode("Query", ENDLESS)
            unread = channel.unary_stream("/noctua.v1.GatewayService/Query")(
                sent, timeout=60
            )
            next(unread)
            assert (
                rpc.code(channel, "Query", {"sql": "SELECT 1"}) == "RESOURCE_EXHAUSTED"
            )
            with pytest.raises(grpc.RpcError, match="before the answer was complete"):
                list(unread)
            eventually(lambda: rpc.code(channel, "Query", {"sql": "SELECT 1"}) == "OK")


class Load:
    """Queries, appends with their captures, and history events, each tried again until it is answered."""

    def __init__(self, project, replicas):
        self.project, self.stop, self.phase = project, threading.Event(), "start"
        self.urls = {
            name: ",".join(it.url for it in each) for name, each in replicas.items()
        }
        self.ingesters = [rpc.dial(it.url) for it in replicas["query-history-ingester"]]
        # The shop's orders after each delivery. One is entered before it is loaded.
        self.versions, self.loaded = [list(project.orders)], 0
        self.answers, self.failures, self.acknowledged, self.captured = (
            Counter(),
            Counter(),
            set(),
            [],
        )

    def query(self):
        phase, oldest = self.phase, self.loaded
        done = self.project.run(
            "query", shop.BY_REGION, "--format=json", "--server", self.urls["gateway"]
        )
        if done.returncode:
            self.failures[phase] += 1
        else:
            assert json.loads(done.stdout)["rows"] in map(
                shop.revenue, self.versions[oldest:]
            )
            self.answers[phase] += 1

    def record(self):
        event = {
            "id": str(uuid.uuid4()),
            "version": 1,
            "time": time.strftime("%FT%TZ", time.gmtime()),
        }
        event |= {"sql": "SELECT 1", "caller": "load", "outcome": "OUTCOME_ANSWERED"}
        if any(
            rpc.code(it, "Record", {"events": [event]}) == "OK" for it in self.ingesters
        ):
            self.acknowledged.add(event["id"])

    def capture(self):
        """Takes the ids of the new orders. A commit that is not answered is repeated."""
        server = ["--server", self.urls["incremental-capture"]]
        begun = self.project.run(
            "capture",
            "begin",
            "--consumer=job",
            "--table=shop.orders",
            "--takeover",
            *server,
        )
        if begun.returncode:
            return
        capture = json.loads(begun.stdout)
        read = self.project.run(
            "query",
            f"SELECT id FROM {capture['tables'][0]['change_table']}",
            "--format=json",
        )
        if read.returncode == 0:
            eventually(
                lambda: (
                    self.project.run(
                        "capture", "commit", capture["id"], *server
                    ).returncode
                    == 0
                )
            )
            self.captured.append([id_ for (id_,) in json.loads(read.stdout)["rows"]])

    def deliver(self):
        number = len(self.versions[-1])
        self.versions.append([*self.versions[-1], shop.order(number)])
        shop.deliver(self.project, [number])
        self.loaded += 1

    def repeat(self, work):
        while not self.stop.wait(0.1):
            work()

    def carry_on(self, phase):
        """Waits until some of each kind of work has been done in this phase."""
        self.phase, events, captures = phase, len(self.acknowledged), len(self.captured)
        eventually(
            lambda: (
                self.answers[phase] >= 3
                and len(self.acknowledged) > events
                and len(self.captured) > captures
            )
        )


def test_no_answer_is_wrong_and_nothing_is_lost_as_each_replica_and_postgres_die(
    project, deploy
):
    replicas = deploy(2, NOCTUA_REFRESH_EVERY="1s")
    load = Load(project, replicas)
    with ThreadPoolExecutor(4) as pool:
        workers = [
            pool.submit(load.repeat, it)
            for it in (load.query, load.query, load.record, load.capture)
        ]
        try:
            for name, each in replicas.items():
                for replica in each:
                    load.carry_on(name)
                    load.deliver()
                    replica.kill()
                    load.answers[f"before {name}"] += load.answers.pop(name)
                    load.carry_on(name)
                    replica.start()
            load.carry_on("postgres")
            load.deliver()
            restart = ["bash", "-ec", os.environ["NOCTUA_TEST_RESTART_POSTGRES"]]
            subprocess.run(restart, check=True, timeout=120)
            load.carry_on("after postgres")
        finally:
            load.stop.set()
            for worker in workers:
                worker.result()

    load.capture()
    captured = sorted(id_ for ids in load.captured for id_ in ids)
    assert captured == [order.id for order in load.versions[-1]]
    history = [
        "history",
        "--format=json",
        "--caller=load",
        "--limit=100000",
        "--server",
        load.urls["query-history-ingester"],
    ]
    assert load.acknowledged <= {
        json.loads(line)["id"] for line in project.ok(*history).splitlines()
    }
    assert set(load.failures) <= {"gateway", "postgres", "after postgres"}
    print(
        f"{load.answers.total()} answers, failures {dict(load.failures)}, {len(load.captured)} captures, {len(load.acknowledged)} events"
    )
