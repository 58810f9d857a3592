"""Traces reach a real collector, and the alerts and the dashboard read metrics that exist."""

import json
import re
import socket
import subprocess
from functools import partial
from importlib.resources import files
from urllib.parse import urlencode

import pytest
from harness import rpc, shop
from harness.processes import CACHE, ROOT, eventually, fetch, free_port, running

MONITORING = ROOT / "k8s/monitoring"
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_a_query_is_one_trace_down_to_the_engine(project, deploy, protocol):
    ports = {"grpc": free_port(), "http/protobuf": free_port()}
    folder = project.folder / "collector"
    folder.mkdir()
    rotel = [str(files("rotel") / "rotel-agent"), "start", "--exporter=blackhole"]
    rotel += [
        "--debug-log=traces",
        "--debug-log=metrics",
        "--debug-log-verbosity=detailed",
        "--pid-file=pid",
    ]
    rotel += [
        f"--otlp-grpc-endpoint=127.0.0.1:{ports['grpc']}",
        f"--otlp-http-endpoint=127.0.0.1:{ports['http/protobuf']}",
    ]
    with running(
        rotel,
        folder,
        lambda: (
            socket.create_connection(("127.0.0.1", ports[protocol])).close() or True
        ),
    ):
        otlp = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{ports[protocol]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        }
        replicas = deploy(
            1, NOCTUA_LOG_FORMAT="json", NOCTUA_LOG="noctua=debug", **otlp
        )
        address = replicas["gateway"][0].url.split("//")[1]
        query = json.dumps({"sql": shop.BY_REGION})
        parent = f"traceparent: 00-{TRACE}-00f067aa0ba902b7-01"
        grpcurl = [
            "grpcurl",
            "-plaintext",
            "-H",
            parent,
            "-d",
            query,
            address,
            "noctua.v1.GatewayService/Query",
        ]
        subprocess.run(grpcurl, check=True, capture_output=True, timeout=60)
        # Stopping sends what is held.
        for (replica,) in replicas.values():
            replica.process.terminate()
        assert [replica.process.wait(60) for (replica,) in replicas.values()] == [0] * 6
        received = (folder / "rotel-agent.log").read_text()

    spans = set()
    for batch in received.split("ResourceSpans #")[1:]:
        service = re.search(r"service\.name: \w+\((.*?)\)", batch)[1]
        spans |= {
            (service, name)
            for name in re.findall(rf"(?s)Trace ID\s*: {TRACE}.*?Name\s*: (\S+)", batch)
        }
    assert spans >= {
        ("noctua-gateway", "noctua.v1.GatewayService/Query"),
        ("noctua-rewriter", "noctua.v1.RewriterService/Analyze"),
        ("noctua-source-selector", "noctua.v1.SourceSelectorService/Select"),
        ("noctua-rewriter", "noctua.v1.RewriterService/Bind"),
        ("noctua-gateway", "engine.execute"),
    }
    assert "noctua.rpc.duration" in received

    log = replicas["gateway"][0].log.read_text()
    (answered,) = (
        line
        for line in map(json.loads, log.splitlines())
        if line["message"] == "answered"
    )
    assert answered["spans"][0]["trace_id"] == TRACE
    password = re.search(r":(\w+)@", project.env["NOCTUA_CATALOG_URI"])[1]
    assert not any(
        password in replica.log.read_text() for (replica,) in replicas.values()
    )


def test_prometheus_reads_what_the_alerts_and_the_dashboard_ask_for(project, deploy):
    begun = json.loads(
        project.ok("capture", "begin", "--consumer=job", "--table=shop.orders")
    )
    project.ok("capture", "commit", begun["id"])
    shop.deliver(project, [300])
    replicas = deploy(1, "--monitor=127.0.0.1:0", NOCTUA_REFRESH_EVERY="never")
    with rpc.dial(replicas["gateway"][0].url) as gateway:
        rpc.call(gateway, "Query", {"sql": shop.BY_REGION})
        assert rpc.code(gateway, "Query", {"sql": "SELEC"}) == "INVALID_ARGUMENT"

    alerts, dashboard = (
        (MONITORING / it).read_text() for it in ("alerts.yaml", "dashboard.json")
    )
    wanted = set(re.findall(r"noctua_\w+", alerts + dashboard))

    def scrape():
        text = "".join(
            fetch(f"{it.addresses['metrics']}/metrics") for (it,) in replicas.values()
        )
        return wanted <= set(re.findall(r"(?m)^\w+", text)) and text

    text = eventually(scrape)

    def value(*words):
        (line,) = (
            it
            for it in text.splitlines()
            if it[0] != "#" and all(word in it for word in words)
        )
        return float(line.split()[-1])

    assert (
        value("_count", '"Query"', '"Ok"')
        == value("_count", '"Query"', '"InvalidArgument"')
        == 1
    )
    assert value("noctua_scans_total", 'kind="rollup"', 'hybrid="true"') == 1
    assert (
        value("noctua_dataset_lag", '"daily"') > 0
        and value("noctua_capture_lag", '"job"') > 0
    )

    # Prometheus does not start on rules that it cannot read.
    targets = [it.addresses["metrics"].split("//")[1] for (it,) in replicas.values()]
    job = {
        "job_name": "noctua",
        "scrape_interval": "1s",
        "static_configs": [{"targets": targets}],
    }
    config = {"scrape_configs": [job], "rule_files": [str(MONITORING / "alerts.yaml")]}
    project.write("prometheus.yml", json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    prometheus = [
        CACHE / "kubernetes/bin/prometheus",
        f"--web.listen-address={address}",
    ]

    def evaluate(expression):
        query = urlencode({"query": expression.replace("$__rate_interval", "1m")})
        return json.loads(fetch(f"http://{address}/api/v1/query?{query}"))["data"][
            "result"
        ]

    with running(
        prometheus, project.folder, lambda: fetch(f"http://{address}/-/ready")
    ):
        for panel in json.loads(dashboard)["panels"]:
            for target in panel["targets"]:
                eventually(partial(evaluate, target["expr"]))
        assert fetch(f"http://{address}/api/v1/rules").count(
            '"alerting"'
        ) == alerts.count("- alert:")
