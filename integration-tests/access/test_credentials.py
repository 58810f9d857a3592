"""Every method of every service refuses a credential that is missing, expired or too weak."""

import json
import ssl
import time

import jwt
import pytest
from conftest import ROLES, secret
from harness import certificates, rpc, shop
from harness.processes import eventually
from harness.project import Project

CAPTURE = {"capture:shop.orders", "admin"}
ALLOWED = {
    "Query Compile Explain Describe GetCatalogue": {"query", "admin"},
    "Validate Refresh ListDatasets Propose Apply": {"admin"},
    "Analyze Bind Select FindWatermark Record": {"service"},
    "Capture Renew Commit Abort ListCheckpoints ResetCheckpoints Watch": CAPTURE,
    "Subscribe Search GetHistoryStatus": {"history", "admin"},
    "Workload": {"history", "admin", "service"},
}
PROGRAMS = {
    "RewriterService": "noctua-rewriter",
    "SourceSelectorService": "noctua-source-selector",
    "QueryHistoryService": "noctua-query-history-ingester",
    "IncrementalCaptureService": "noctua-incremental-capture",
    "AutoDenormalizerService": "noctua-auto-denormalizer",
    "GatewayService": "noctua-gateway",
}
REFUSALS = {"UNAUTHENTICATED", "PERMISSION_DENIED"}


@pytest.fixture(scope="module")
def services(project):
    """The six, each in its own process and joined by mutual TLS."""
    urls, env = {}, {}
    for service, program in PROGRAMS.items():
        urls[service] = project.serve(program, **env).url
        peer = program.removeprefix("noctua-").removeprefix("query-history-")
        env[f"NOCTUA_{peer.upper().replace('-', '_')}"] = urls[service]
    return urls


@pytest.mark.parametrize("name", rpc.methods())
def test_each_method(project, services, name):
    (allowed,) = (roles for names, roles in ALLOWED.items() if name in names.split())
    url, provider = (
        services[rpc.methods()[name].containing_service.name],
        project.provider,
    )
    with rpc.dial(url, project.ca) as channel:
        for token in (
            "",
            "guess",
            secret("expired"),
            provider.token(*ROLES, exp=time.time() - 60),
        ):
            assert rpc.code(channel, name, token=token) == "UNAUTHENTICATED"
        for role in ROLES:
            for token in secret(role), provider.token(role):
                code = rpc.code(channel, name, token=token)
                assert (
                    code not in REFUSALS
                    if role in allowed
                    else code == "PERMISSION_DENIED"
                )


def test_services_know_each_other_by_their_certificates(project, services):
    env = {"NOCTUA_TOKEN": secret("eu"), "NOCTUA_TLS_CA_FILE": "ca.crt"}
    answer = project.json(
        "query", shop.BY_REGION, "--server", services["GatewayService"], **env
    )
    assert answer["rows"] == shop.revenue(
        it for it in project.orders if it.region == "EU"
    )
    env["NOCTUA_TOKEN"] = secret("history")
    history = ["history", "--format=json", "--server", services["QueryHistoryService"]]
    eventually(lambda: '"caller":"eu"' in project.ok(*history, **env).replace(" ", ""))

    certificates.authority(project.folder, "other")
    certificates.issue(project.folder, "stranger", by="other")
    for name, codes in (
        ("tls", ["INVALID_ARGUMENT", "PERMISSION_DENIED"]),
        ("stranger", None),
    ):
        pair = [
            (project.folder / f"{name}.{kind}").read_bytes() for kind in ("crt", "key")
        ]
        with (
            rpc.dial(services["RewriterService"], project.ca, *pair) as rewriter,
            rpc.dial(services["GatewayService"], project.ca, *pair) as gateway,
        ):
            got = [rpc.code(rewriter, "Analyze"), rpc.code(gateway, "Query")]
            assert (
                got == codes
                if codes
                else set(got) <= {"UNAVAILABLE", "UNAUTHENTICATED"}
            )


@pytest.mark.parametrize(
    "claims",
    [{"iss": "other"}, {"aud": "other"}, {"aud": None}, {"exp": None}, {"nbf": 4e9}],
)
def test_a_jwt_must_be_for_this_server_and_for_now(project, channel, claims):
    assert (
        rpc.code(channel, "GetCatalogue", token=project.provider.token("query")) == "OK"
    )
    token = project.provider.token("query", **claims)
    assert rpc.code(channel, "GetCatalogue", token=token) == "UNAUTHENTICATED"


@pytest.mark.parametrize(("key", "algorithm"), [(None, "none"), ("k" * 32, "HS256")])
def test_a_jwt_must_be_signed_by_the_provider(project, channel, key, algorithm):
    body = jwt.decode(
        project.provider.token("query"), options={"verify_signature": False}
    )
    token = jwt.encode(body, key, algorithm, {"kid": project.provider.kid})
    assert rpc.code(channel, "GetCatalogue", token=token) == "UNAUTHENTICATED"


def test_capture_is_granted_by_table(as_holder):
    orders, customers = secret("capture:shop.orders"), secret("capture:shop.c*")
    begin = ["capture", "begin", "--consumer=job"]
    assert (
        "may not capture shop.orders"
        in as_holder(customers, *begin, "--table=shop.orders").stderr
    )
    id_ = json.loads(as_holder(orders, *begin, "--table=SHOP.Orders").stdout)["id"]
    for args in (
        ["capture", "commit", id_],
        [*begin, "--table=shop.customers", "--takeover"],
    ):
        assert "may not" in as_holder(customers, *args).stderr
    assert as_holder(orders, "capture", "commit", id_).returncode == 0
    assert (
        "may not"
        in as_holder(customers, "capture", "reset", "--consumer=job", "--forget").stderr
    )
    listed = [
        as_holder(token, "capture", "list").stdout for token in (orders, customers)
    ]
    assert ["shop.orders" in it for it in listed] == [True, False]


def test_new_keys_and_certificates_are_taken_up_without_a_restart(
    project, server, channel
):
    old = project.provider.token("query")
    project.provider.rotate("second")
    eventually(
        lambda: (
            rpc.code(channel, "GetCatalogue", token=project.provider.token("query"))
            == "OK"
        )
    )
    assert rpc.code(channel, "GetCatalogue", token=old) == "UNAUTHENTICATED"

    certificates.issue(project.folder)
    served = ssl.get_server_certificate(
        ("127.0.0.1", int(server.url.rsplit(":")[-1])), timeout=10
    )
    assert served == (project.folder / "tls.crt").read_text()
    assert (
        old not in server.log.read_text() and secret("") not in server.log.read_text()
    )


def test_an_open_address_takes_a_flag(tmp_path):
    """The address is one that no machine has, so nothing listens on it either way."""
    project = Project(tmp_path)
    shop.stock(project, 3)
    for flag in "--listen", "--postgres":
        up = ["up", flag, "192.0.2.1:7420"]
        assert "pass --allow-anonymous" in project.run(*up).stderr
        assert (
            "cannot listen on 192.0.2.1" in project.run(*up, "--allow-anonymous").stderr
        )
