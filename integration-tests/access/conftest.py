"""The shop behind TLS, with API tokens, an identity provider and policies."""

import hashlib
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from harness import certificates, rpc, shop
from harness.project import Project

POLICIES = """
policies:
  - name: own_regions
    when: {team: sales}
    rows: {orders: region IN (@claims.regions)}
  - name: gold_only
    when: {roles: concierge}
    rows: {orders: tier = 'gold'}
  - name: spring
    when: {team: auditors}
    rows: {orders: "CAST(metric_time AS TIMESTAMPTZ) >= TIMESTAMPTZ '2024-03-01 00:00Z'"}
  - name: outsiders
    when: {team: [partner, press]}
    unless: {cleared: true}
    hide: {metrics: [margin], dimensions: {customers: [email]}}
"""
ROLES = ["query", "passthrough", "history", "admin", "service", "capture:shop.orders"]
TOKENS = [
    *({"name": role, "roles": [role]} for role in ROLES),
    {"name": "capture:shop.c*", "roles": ["capture:shop.c*"]},
    {"name": "expired", "roles": ROLES, "expires": "2020-01-01"},
    {
        "name": "eu",
        "roles": ["query"],
        "claims": {"team": ["sales"], "regions": ["EU"]},
    },
]


def secret(name):
    return f"token-{name}"


class Provider:
    def __init__(self, file):
        self.file = file
        self.rotate("first")

    def rotate(self, kid):
        self.kid, self.key = kid, rsa.generate_private_key(65537, 2048)
        public = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        self.file.write_text(
            json.dumps({"keys": [{"kty": "new"}, public | {"kid": kid}]})
        )

    def token(self, *roles, **claims):
        usual = {"sub": "ana", "iss": "idp", "aud": "noctua", "exp": time.time() + 600}
        body = usual | {"realm": {"roles": [*roles, "other-app"]}} | claims
        body = {name: it for name, it in body.items() if it is not None}
        return jwt.encode(body, self.key, "RS256", {"kid": self.kid})


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with Project(tmp_path_factory.mktemp("shop")) as project:
        project.orders = shop.stock(project)
        project.ok("refresh")
        project.write("model/policies.yaml", POLICIES)
        certificates.authority(project.folder)
        certificates.issue(project.folder)
        project.provider = Provider(project.folder / "jwks.json")
        tokens = [
            it | {"sha256": hashlib.sha256(secret(it["name"]).encode()).hexdigest()}
            for it in TOKENS
        ]
        issuer = {
            "jwks": "jwks.json",
            "issuer": "idp",
            "audience": "noctua",
            "roles_claim": "realm.roles",
        }
        tls = {
            "cert_file": "tls.crt",
            "key_file": "tls.key",
            "ca_file": "ca.crt",
            "service_ca_file": "ca.crt",
        }
        config = {
            "access": {"tokens": tokens, "jwt": issuer},
            "tls": tls,
            "refresh": {"every": "never"},
        }
        project.write("noctua.yaml", json.dumps(config))
        project.ca = (project.folder / "ca.crt").read_bytes()
        yield project


@pytest.fixture(scope="module")
def server(project):
    return project.serve("noctua", "up", NOCTUA_LOG="noctua=debug")


@pytest.fixture(scope="module")
def channel(project, server):
    with rpc.dial(server.url, project.ca) as channel:
        yield channel


@pytest.fixture(scope="module")
def as_holder(project, server):
    """Runs a command against the server, with a token."""

    def run(token, *args):
        return project.run(
            *args,
            "--server",
            server.url,
            NOCTUA_TOKEN=token,
            NOCTUA_TLS_CA_FILE="ca.crt",
        )

    return run
