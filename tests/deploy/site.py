"""A copy of deploy/, configured as an operator would, with an authority of its own."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.conftest import missing

ROOT = Path(__file__).parents[2]
POSTGRESQL = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1:]  # Debian's is off the PATH
FOLDERS = [Path(sys.executable).parent, ROOT / ".tools/bin", *POSTGRESQL, os.environ["PATH"]]
PATH = os.pathsep.join(map(str, FOLDERS))
FIRST_RELEASE = "65d6712"  # it kept the clinical records in Redis
PEM = serialization.Encoding.PEM


def program(name):
    if not (found := shutil.which(name, path=PATH)):
        missing(f"{name} is missing; `make tools` and .ci/run install what these tests need")
    return found


def run(name, *arguments, environment=None, **options):
    return subprocess.run(
        [program(name), *map(str, arguments)],
        env={"PATH": PATH, "LANG": "C.UTF-8"} | (environment or {}),
        capture_output=True,
        text=True,
        timeout=120,
        **{"input": ""} | options,
    )


def succeed(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def first_release(folder):
    """An environment in which Python imports the first release, from git's history."""
    (metadata := folder / "parfocal-0.1.0.dist-info").mkdir(parents=True)
    archive, parts = folder / "release.tar", ["pyproject.toml", "shared", "services"]
    if run("git", "archive", "--output", archive, FIRST_RELEASE, *parts, cwd=ROOT).returncode:
        missing(f"this checkout lacks the commit {FIRST_RELEASE}")
    succeed("tar", "-xf", archive, cwd=folder)
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    (metadata / "METADATA").write_text("Name: parfocal\nVersion: 0.1.0\n")
    with (metadata / "entry_points.txt").open("w") as file:
        for group, points in project["entry-points"].items():
            print(f"[{group}]", *map(" = ".join, points.items()), sep="\n", file=file)
    paths = [folder, folder / "shared", *(folder / "services").iterdir()]
    return {"PYTHONPATH": os.pathsep.join(map(str, paths))}


def issue(name, issuer=None, *, authority=False, days=365):
    """A certificate and its key. Without an issuer it signs itself."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer, signing_key = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    now = datetime.now(UTC)
    draft = (
        x509.CertificateBuilder(signer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=10))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.BasicConstraints(authority, None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()), False
        )
    )
    if authority:
        signs_certificates = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
        draft = draft.add_extension(signs_certificates, critical=True)
    else:
        draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
    return draft.sign(signing_key, hashes.SHA256()), key


class Site:
    def __init__(self, folder):
        self.folder, self.deploy = folder, folder / "deploy"
        ours = shutil.ignore_patterns(".env*", "site")  # not those of a real deployment here
        shutil.copytree(ROOT / "deploy", self.deploy, ignore=ours)
        shutil.copy(ROOT / "Makefile", folder)
        self.backups, self.ca_file = folder / "backups", folder / "ca.pem"
        self.backups.mkdir()
        self.backups.chmod(0o777)
        root = issue("root", authority=True)
        self._intermediate = issue("intermediate", root, authority=True)
        self.ca_file.write_bytes(root[0].public_bytes(PEM))

    def certify(self, host="localhost", name="server", days=365, passphrase=None):
        """The options that give `configure` a new certificate and its key."""
        certificate, key = issue(host, self._intermediate, days=days)
        lock = serialization.NoEncryption()
        if passphrase:
            lock = serialization.BestAvailableEncryption(passphrase)
        chain, secret = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        chain.write_bytes(certificate.public_bytes(PEM) + self._intermediate[0].public_bytes(PEM))
        secret.write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, lock))
        return ["--certificate", chain, "--key", secret]

    def options(self, host="localhost"):
        return ["--host", host, *self.certify(host.split(":")[0]), "--backups", self.backups]

    def configure(self, *options):
        return run("python", self.deploy / "configure.py", *options)

    def set(self, **settings):
        with (self.deploy / ".env").open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in settings.items())

    def services(self):
        described = succeed("docker-compose", "config", "--format", "json", cwd=self.deploy)
        return json.loads(described.replace("$$", "$"))["services"]

    def with_docker(self, script):
        """An environment in which `docker` is this Python script."""
        (stand_in := self.folder / "bin" / "docker").parent.mkdir(exist_ok=True)
        stand_in.write_text(f"#!{sys.executable}\n{script}")
        stand_in.chmod(0o755)
        return {"PATH": f"{stand_in.parent}{os.pathsep}{PATH}"}
