"""An authority, and certificates from it for this machine."""

import subprocess
from pathlib import Path

NEW = ["openssl", "req", "-x509", "-noenc", "-days", "2", "-newkey", "ec"]
NEW += ["-pkeyopt", "ec_paramgen_curve:P-256"]


def authority(folder: Path, name: str = "ca") -> None:
    """Writes `name`.crt and `name`.key."""
    files = ["-subj", f"/CN={name}", "-out", f"{name}.crt", "-keyout", f"{name}.key"]
    subprocess.run([*NEW, *files], cwd=folder, check=True, capture_output=True)


def issue(folder: Path, name: str = "tls", by: str = "ca") -> None:
    """Likewise, for a server or a client on loopback."""
    files = ["-subj", f"/CN={name}", "-out", f"{name}.crt", "-keyout", f"{name}.key"]
    files += ["-CA", f"{by}.crt", "-CAkey", f"{by}.key"]
    files += ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
    files += ["-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*NEW, *files], cwd=folder, check=True, capture_output=True)
