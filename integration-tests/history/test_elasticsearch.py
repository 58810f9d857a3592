"""What only Elasticsearch has: indices, retention, security, and requests that fail in part."""

import base64
import http.client
import http.server
import itertools
import json
import os
import ssl
import subprocess
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest

PREFIX = "NOCTUA_HISTORY_ELASTICSEARCH_"


class Front(http.server.BaseHTTPRequestHandler):
    """Passes requests on to OpenSearch, which has no TLS or keys here, and injects faults."""

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != self.server.authorization:
            status, answer = 401, {"error": {"reason": "unable to authenticate"}}
        elif self.path.startswith("/_bulk"):
            lines = [line for line in body.splitlines() if line]
            actions = list(zip(lines[::2], lines[1::2], strict=True))
            sql = [json.loads(document)["sql"] for _, document in actions]
            self.server.bulks.append((time.monotonic(), sql))
            status, answer = self.server.bulk(actions, self.pass_actions)
        else:
            status, answer = self.pass_on(body)
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = handle_any

    def pass_actions(self, actions):
        return self.pass_on(b"".join(b"%s\n%s\n" % action for action in actions))

    def pass_on(self, body):
        host = os.environ["NOCTUA_TEST_ELASTICSEARCH"].removeprefix("http://")
        server = http.client.HTTPConnection(host)
        server.request(
            self.command, self.path, body, {"Content-Type": "application/json"}
        )
        with server.getresponse() as response:
            return response.status, json.load(response)


@pytest.fixture
def front(project):
    """The project reaches OpenSearch through this, with TLS and an API key."""
    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-subj",
            "/CN=test",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-addext",
            "basicConstraints=critical,CA:FALSE",
            "-keyout",
            "key.pem",
            "-out",
            "ca.pem",
        ],
        cwd=project.folder,
        check=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(project.folder / "ca.pem", project.folder / "key.pem")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Front) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        key = base64.b64encode(b"id:secret").decode()
        server.authorization, server.bulks = f"ApiKey {key}", []
        server.bulk = lambda actions, pass_on: pass_on(actions)
        project.env[f"{PREFIX}URL"] = f"https://127.0.0.1:{server.server_port}"
        project.env[f"{PREFIX}API_KEY"] = key
        project.env[f"{PREFIX}CA_FILE"] = "ca.pem"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def ask(project, count):
    """Runs some queries, each from a process that leaves indexing them to the next reader."""
    queries = [f"SELECT {number}" for number in range(count)]
    for sql in queries:
        project.ok("query", sql)
    return queries


def call(server, method, request):
    method = f"noctua.v1.QueryHistoryService/{method}"
    command = [
        "grpcurl",
        "-plaintext",
        "-d",
        json.dumps(request),
        server.address,
        method,
    ]
    return json.loads(subprocess.check_output(command))


def event(time, **fields):
    identity = {"version": 1, "id": str(uuid.uuid4()), "time": time.isoformat()}
    return identity | {"outcome": "OUTCOME_ANSWERED"} | fields


def found(project):
    return [event["sql"] for event in project.history()]


def test_each_day_has_a_mapped_index_until_it_is_past_retention(
    project, opensearch, eventually
):
    def index(days_ago):
        return f"{project.index}-v1-{now - timedelta(days=days_ago):%Y.%m.%d}"

    def indices():
        return set(opensearch("GET", f"/{project.index}-*/_alias"))

    now = datetime.now(UTC)
    ingester = project.serve("noctua-query-history-ingester")
    events = [event(now - timedelta(days=days)) for days in (0, 2, 10, 100)]
    call(ingester, "Record", {"events": events})
    eventually(lambda: project.status()["unindexed"] == 0)
    assert indices() == {index(0), index(2), index(10)}
    mapping = opensearch("GET", f"/{index(2)}/_mapping")[index(2)]["mappings"]
    assert mapping["properties"]["caller"]["type"] == "keyword"

    ingester.kill()
    foreign = f"{project.index}-v1-backup-2001.01.01"
    opensearch("PUT", f"/{foreign}")
    project.env[f"{PREFIX}RETENTION"] = "5d"
    project.serve("noctua-query-history-ingester")
    eventually(lambda: index(10) not in indices())
    assert indices() == {index(0), index(2), foreign}


def test_the_log_keeps_what_is_not_indexed_and_the_index_outlasts_the_log(
    project, front, eventually
):
    key, front.authorization = front.authorization, "another"
    project.env["NOCTUA_HISTORY_RETENTION"] = "1s"
    queries = ask(project, 2)
    project.serve("noctua", "up")
    time.sleep(2.5)
    assert [project.status()[count] for count in ("retained", "unindexed")] == [2, 2]
    front.authorization = key
    eventually(lambda: project.status()["retained"] == 0)
    assert found(project) == queries


def test_the_server_must_be_trusted_and_the_key_right(project, front):
    queries, good = ask(project, 1), dict(project.env)
    url = good[f"{PREFIX}URL"]
    with_user = url.replace("//", "//ann:hunter%402@")
    for settings, cause in [
        ({"CA_FILE": ""}, "invalid peer certificate"),
        ({"URL": url.replace("127.0.0.1", "localhost")}, "not valid for name"),
        ({"CA_FILE": "sales.csv"}, "holds no certificate"),
        ({"URL": url.replace("https", "http")}, "does not start with https://"),
        ({"URL": "hunter@127.0.0.1:9200"}, "must be a URL"),
        ({"API_KEY": "hunter"}, "401 Unauthorized: unable to authenticate; check"),
        ({"API_KEY": "hunter\n2"}, "encoded form"),
        ({"URL": with_user}, "keep one"),
        ({"URL": with_user, "API_KEY": ""}, "401"),
        ({"INDEX": "A*"}, "lower-case"),
    ]:
        project.env = good | {PREFIX + key: value for key, value in settings.items()}
        done = project.run("history")
        assert done.returncode == 1 and cause in done.stderr, done.stderr
        assert "hunter" not in done.stderr

    project.env = good | {f"{PREFIX}API_KEY": "id:secret"}
    assert found(project) == queries
    front.authorization = f"Basic {base64.b64encode(b'ann:hunter@2').decode()}"
    project.env = good | {f"{PREFIX}URL": with_user, f"{PREFIX}API_KEY": ""}
    assert found(project) == queries


def test_a_busy_server_gets_again_only_what_it_put_off_and_not_at_once(project, front):
    def bulk(actions, pass_on):
        if len(front.bulks) == 1:
            return 429, {"error": {"reason": "too many requests"}}
        status, answer = pass_on(actions[-1:])
        put_off = {
            "create": {"status": 429, "error": {"type": "rejected_execution_exception"}}
        }
        return status, {"items": [put_off] * (len(actions) - 1) + answer["items"]}

    queries, front.bulk = ask(project, 3), bulk
    assert found(project) == queries
    times, sent = zip(*front.bulks, strict=True)
    assert sent == (queries, queries, queries[:2], queries[:1])
    pauses = [later - sooner for sooner, later in itertools.pairwise(times)]
    assert all(
        pause >= least for pause, least in zip(pauses, [1, 0.2, 0.4], strict=True)
    )


def test_an_event_that_is_refused_for_good_is_counted_and_holds_up_no_other(
    project, front
):
    def bulk(actions, pass_on):
        if len(actions) > 2 or any(b"SELECT 3" in document for _, document in actions):
            return 413, {}
        # OpenSearch itself refuses a document whose date is not one.
        spoilt = b'{"@timestamp": "soon"}'
        return pass_on([(a, spoilt if b"SELECT 1" in d else d) for a, d in actions])

    front.bulk = bulk
    ask(project, 5)
    assert found(project) == ["SELECT 0", "SELECT 2", "SELECT 4"]
    assert [project.status()[count] for count in ("rejected", "unindexed")] == [2, 0]
    assert "history has lost 2 events" in project.run("history").stderr


def test_an_index_that_takes_no_writes_for_a_while_loses_nothing(project, opensearch):
    ask(project, 1)
    assert len(found(project)) == 1
    opensearch("PUT", f"/{project.index}-*/_settings", {"index.blocks.write": True})
    ask(project, 1)
    assert "blocked by" in project.run("history").stderr
    opensearch("PUT", f"/{project.index}-*/_settings", {"index.blocks.write": False})
    assert len(found(project)) == 2


def test_a_bulk_whose_answer_is_lost_is_stored_once(project, front):
    def bulk(actions, pass_on):
        answer = pass_on(actions)
        return (504, {}) if len(front.bulks) == 1 else answer

    queries, front.bulk = ask(project, 2), bulk
    assert "504" in project.run("history").stderr
    assert found(project) == queries
    assert (len(front.bulks), project.status()["rejected"]) == (2, 0)


def test_the_workload_comes_in_smaller_pages_if_the_server_allows_few_buckets(
    project, opensearch
):
    ingester = project.serve("noctua-query-history-ingester")
    sources, request, shapes = [f"source{n:02}" for n in range(20)], {}, []
    scans = [{"shape": {"eventSource": source}} for source in sources]
    call(ingester, "Record", {"events": [event(datetime.now(UTC), scans=scans)]})
    opensearch("PUT", "/_cluster/settings", {"transient": {"search.max_buckets": 25}})
    try:
        while True:
            page = call(ingester, "Workload", request)
            assert len(page.get("shapes", [])) < len(sources)
            shapes += page.get("shapes", [])
            if "nextPageToken" not in page:
                break
            request = {"pageToken": page["nextPageToken"]}
    finally:
        opensearch(
            "PUT", "/_cluster/settings", {"transient": {"search.max_buckets": None}}
        )
    assert sorted(usage["shape"]["eventSource"] for usage in shapes) == sources
