"""A real API server accepts the manifests, and the binaries run as the manifests say."""

import hashlib
import re
import shutil
import subprocess

import grpc
import pytest
import yaml
from harness import certificates, shop, stores
from harness.processes import CACHE, ROOT, eventually, free_port, running
from harness.project import Project, Service, binary

PROGRAMS = CACHE / "kubernetes/bin"
OVERLAYS = sorted((ROOT / "k8s/overlays").iterdir())


def render(overlay):
    return subprocess.check_output(
        [PROGRAMS / "kubectl", "kustomize", overlay], text=True
    )


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, (store, peer, port) = (
        tmp_path_factory.mktemp("kubernetes"),
        (free_port() for _ in "abc"),
    )
    certificates.authority(folder)
    certificates.issue(folder)
    (folder / "tokens.csv").write_text('tester,tester,1,"system:masters"\n')

    def kubectl(*args, manifests=None):
        server = [
            f"--server=https://127.0.0.1:{port}",
            "--certificate-authority=ca.crt",
        ]
        command = [
            PROGRAMS / "kubectl",
            *server,
            "--token=tester",
            "--cache-dir=cache",
            *args,
        ]
        options = {
            "cwd": folder,
            "env": {},
            "capture_output": True,
            "text": True,
            "timeout": 120,
        }
        return subprocess.run(command, input=manifests, check=False, **options)

    store = f"http://127.0.0.1:{store}"
    etcd = [
        PROGRAMS / "etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
    ]
    etcd += [f"--listen-peer-urls=http://127.0.0.1:{peer}", "--unsafe-no-fsync"]
    server = [
        PROGRAMS / "kube-apiserver",
        f"--etcd-servers={store}",
        f"--secure-port={port}",
    ]
    server += [
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--cert-dir=.",
    ]
    server += ["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"]
    server += [
        "--service-account-key-file=ca.crt",
        "--service-account-signing-key-file=ca.key",
    ]
    server += ["--service-account-issuer=test", "--token-auth-file=tokens.csv"]
    server += [
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
    with (
        running(etcd, folder, lambda: True),
        running(
            server, folder, lambda: kubectl("get", "--raw=/readyz").returncode == 0
        ),
    ):
        assert kubectl("apply", "-f", ROOT / "k8s/base/namespace.yaml").returncode == 0
        yield kubectl


@pytest.mark.parametrize("overlay", OVERLAYS, ids=lambda path: path.name)
def test_the_api_server_accepts_it_as_restricted(kubectl, overlay):
    dry_run = [
        "apply",
        "--dry-run=server",
        "--validate=strict",
        "--warnings-as-errors",
        "-f-",
    ]
    manifests = render(overlay)
    done = kubectl(*dry_run, manifests=manifests)
    assert done.returncode == 0, done.stderr
    made = [line.split("/")[0].split(".")[0] for line in done.stdout.splitlines()]
    kinds = [
        "deployment",
        "networkpolicy",
        "service",
        "horizontalpodautoscaler",
        "poddisruptionbudget",
    ]
    assert [made.count(kind) for kind in kinds] == [7, 7, 6, 6, 6]

    lax = manifests.replace(
        "allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true"
    )
    assert "restricted" in kubectl(*dry_run, manifests=lax).stderr


def test_the_binaries_run_as_their_pods_would(tmp_path):
    """Only what a cluster supplies is replaced: addresses, mounts and secrets."""
    objects = list(yaml.safe_load_all(render(ROOT / "k8s/overlays/production")))
    named = {(it["kind"], it["metadata"]["name"]): it for it in objects}
    ports = {name: free_port() for kind, name in named if kind == "Service"}
    for folder in "tls", "minio":
        (tmp_path / folder).mkdir()
    certificates.authority(tmp_path / "tls")
    certificates.issue(tmp_path / "tls")
    # The overlay's own Trino, collector and identity provider are not here.
    (config,) = (
        it["data"]
        for (_, name), it in named.items()
        if name.startswith("noctua-config")
    )
    absent = yaml.safe_load(config["noctua.yaml"])
    del absent["engine"]
    token = {
        "name": "t",
        "roles": ["admin"],
        "sha256": hashlib.sha256(b"t").hexdigest(),
    }
    config["noctua.yaml"] = yaml.safe_dump(absent | {"access": {"tokens": [token]}})

    def start(name, pod):
        root, (container,) = tmp_path / name, pod["containers"]
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in container["volumeMounts"]:
            path, volume = root / mount["mountPath"][1:], volumes[mount["name"]]
            folder = path.parent if "subPath" in mount else path
            folder.mkdir(parents=True, exist_ok=True)
            if "secret" in volume:
                shutil.copytree(tmp_path / "tls", folder, dirs_exist_ok=True)
            elif "configMap" in volume:
                for file, text in named["ConfigMap", volume["configMap"]["name"]][
                    "data"
                ].items():
                    (folder / file).write_text(text)

        def local(text):
            def peer(found):
                (port, *_) = named["Service", found[1]]["spec"]["ports"]
                assert port["port"] == int(found[2])
                return f"//localhost:{ports[found[1]]}"

            if text.startswith("--listen"):
                text = f"--listen=127.0.0.1:{ports[name]}"
            text = re.sub(r"//(noctua-[a-z-]+):(\d+)", peer, text)
            return re.sub(
                r"^/", f"{root}/", re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", text)
            )

        env = {
            it["name"]: local(it["value"])
            for it in container["env"]
            if "OTEL" not in it["name"]
        }
        env |= secrets if "envFrom" in container else {}
        command = [binary(*container["command"]), *map(local, container["args"])]
        folder = root / container["workingDir"][1:]
        if name not in ports:
            return running(command, folder, lambda: True, env)
        project.services.append(Service(command, folder, env, root / "log"))
        assert f"0.0.0.0:{container['readinessProbe']['grpc']['port']}" in str(
            container["env"]
        )
        with grpc.insecure_channel(
            project.services[-1].addresses["metrics"].split("//")[1]
        ) as probe:
            assert (
                probe.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=10)
                == b"\x08\x01"
            )

    database = stores.new_database()
    with stores.minio(tmp_path / "minio") as s3:
        secrets = s3 | {"NOCTUA_CATALOG_URI": database, "NOCTUA_STATE_URI": database}
        with Project(tmp_path, secrets) as project:
            orders = shop.stock(project)
            pods = {
                name: it["spec"]["template"]["spec"]
                for (kind, name), it in named.items()
                if kind == "Deployment"
            }
            (runner,) = filter(None, [start(name, pod) for name, pod in pods.items()])

            def ask(service, *args):
                env = {"NOCTUA_TOKEN": "t", "NOCTUA_TLS_CA_FILE": "tls/ca.crt"}
                return project.run(
                    *args,
                    f"--server=https://127.0.0.1:{ports[f'noctua-{service}']}",
                    **env,
                )

            rows = ask(
                "gateway", "query", shop.BY_REGION, "--format=csv"
            ).stdout.split()[1:]
            assert rows == [
                f"{region},{total}" for region, total in shop.revenue(orders)
            ]
            assert (
                ask(
                    "incremental-capture",
                    "capture",
                    "begin",
                    "--consumer=c",
                    "--table=shop.orders",
                ).returncode
                == 0
            )
            assert ask("auto-denormalizer", "denormalize").returncode == 0
            eventually(
                lambda: "revenue" in ask("query-history-ingester", "history").stdout
            )
            large = f"{sum(it.amount > 50 for it in orders)}"
            with runner:
                count = [
                    "query",
                    "SELECT COUNT(*) FROM shop.large_orders",
                    "--format=csv",
                ]
                eventually(lambda: ask("gateway", *count).stdout.split()[1:] == [large])
            # The root file system is read-only, so nothing may have been written but in /scratch.
            assert not list(tmp_path.glob("noctua-*/project/.noctua"))
