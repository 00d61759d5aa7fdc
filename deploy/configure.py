#!/usr/bin/env python3
"""Check this site's host name, certificate and backup folder, and make its secrets once.

What is not given stays as it was.
"""

import argparse
import os
import re
import secrets
import ssl
import stat
import sys
from contextlib import suppress
from pathlib import Path

import site_settings
from site_settings import DEPLOY, OPEN_BROKER

SITE = DEPLOY / "site"
CERTIFICATE, KEY = SITE / "tls" / "certificate.pem", SITE / "tls" / "key.pem"
SECRETS = (
    "BROKER_PASSWORD",
    "DATABASE_PASSWORD",
    "STORE_PASSWORD",
    "GRAFANA_PASSWORD",
    "GRAFANA_KEY",
)
IMAGE_USER = 10001  # as in the Dockerfile
EXPIRY_RULE = """groups:
  - name: certificate
    rules:
      - {{record: parfocal_certificate_expiry_timestamp_seconds, expr: vector({})}}
"""


class Refused(Exception):
    pass


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", help="the name that users type, with :PORT unless it is 443")
    parser.add_argument("--certificate", help="a PEM file for that name, then its intermediates")
    parser.add_argument("--key", help="its PEM key, with no passphrase")
    parser.add_argument("--backups", help="a folder for the daily backup, on another disk")
    parser.add_argument("--authority", help="a private CA's PEM file, for the workstation to trust")
    parser.add_argument(
        "--open-broker",
        action=argparse.BooleanOptionalAction,
        help="publish the broker, with TLS only, for gateways and submitters",
    )
    return parser.parse_args()


def configure(given: argparse.Namespace) -> None:
    known = site_settings.read()
    changes = {name: secrets.token_hex(24) for name in SECRETS if not known.get(name)}
    if given.host or not known.get("HOST_NAME"):
        changes |= address(given.host or ask("--host", "the host name that users will type"))
    certificate = kept_or_asked(given.certificate, CERTIFICATE, "--certificate", "the certificate")
    key = kept_or_asked(given.key, KEY, "--key", "the certificate's key")
    files = {CERTIFICATE: certificate.read_bytes(), KEY: key.read_bytes()}
    expiry = check_certificate(certificate, key, (known | changes)["HOST_NAME"])
    files[SITE / "prometheus" / "certificate.rules.yml"] = EXPIRY_RULE.format(expiry).encode()
    if given.authority:
        files[SITE / "authority" / "ca.pem"] = (authority := Path(given.authority)).read_bytes()
        trusting(authority)
        changes["PARFOCAL_CA_FILE"] = "/etc/parfocal/authority/ca.pem"
    backups = given.backups or known.get("BACKUP_FOLDER")
    changes["BACKUP_FOLDER"] = backup_folder(backups or ask("--backups", "a folder for backups"))
    if given.open_broker is not None:
        listed = (known.get("COMPOSE_FILE") or "compose.yaml").split(":")
        others = [name for name in listed if name != OPEN_BROKER]
        changes["COMPOSE_FILE"] = ":".join(others + [OPEN_BROKER] * given.open_broker)
    write_site(files)
    site_settings.update(dict(sorted(changes.items() - known.items())))


def ask(option: str, what: str) -> str:
    if sys.stdin.isatty() and (answer := input(f"Give {what} ({option}): ").strip()):
        return answer
    raise Refused(f'give {what}: make deploy ARGS="{option} ..."')


def kept_or_asked(given: str | None, kept: Path, option: str, what: str) -> Path:
    if not given and kept.exists():
        return kept
    return Path(given or ask(option, f"the file of {what}")).expanduser()


def address(host: str) -> dict[str, str]:
    match = re.fullmatch(r"((?:[a-z0-9-]+\.)*[a-z][a-z0-9-]*)(?::([1-9]\d{0,4}))?", host.lower())
    if not match or int(match[2] or 443) > 65535:
        raise Refused(f"{host!r} is not a host name like parfocal.hospital.example")
    return {"HOST_NAME": match[1], "HTTPS_PORT": "" if match[2] in (None, "443") else match[2]}


def trusting(certificates: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(certificates)
    except ssl.SSLError:
        raise Refused(f"{certificates} is not a certificate in PEM form") from None
    return context


def check_certificate(certificate: Path, key: Path, host: str) -> int:
    """Shake hands with ourselves, as a browser would. Returns when the certificate expires."""
    client, server = trusting(certificate), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    client.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    client.hostname_checks_common_name = False
    if b"ENCRYPTED" in key.read_bytes():
        raise Refused(f"{key} has a passphrase; `openssl pkey` takes it off")
    try:
        server.load_cert_chain(certificate, key)
    except ssl.SSLError:
        raise Refused(f"{key} is not the PEM key of the first entry in {certificate}") from None
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    browser = client.wrap_bio(back, there, server_hostname=host)
    try:
        for side in (browser, server.wrap_bio(there, back, server_side=True), browser):
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
    except ssl.SSLCertVerificationError as error:
        raise Refused(f"{certificate} will not do for {host}: {error.verify_message}") from None
    return int(ssl.cert_time_to_seconds(str((browser.getpeercert() or {})["notAfter"])))


def backup_folder(name: str) -> str:
    if re.search(r"['\\\n]", str(folder := Path(name).expanduser().resolve())):
        raise Refused("the backup folder's name cannot hold a quote, a backslash or a line break")
    if not folder.exists() and os.geteuid() == 0:
        folder.mkdir(mode=0o700, parents=True)
        os.chown(folder, IMAGE_USER, IMAGE_USER)
    if not folder.is_dir() or not (
        folder.stat().st_uid == IMAGE_USER or folder.stat().st_mode & stat.S_IWOTH
    ):
        raise Refused(
            f"user {IMAGE_USER} must be able to write to {folder}; make a folder for it with "
            f"`sudo install -d -m 700 -o {IMAGE_USER} FOLDER`"
        )
    return str(folder)


def write_site(files: dict[Path, bytes]) -> None:
    """Only the owner enters site/. What lies in it is open, for containers of any user to read."""
    SITE.mkdir(exist_ok=True)
    SITE.chmod(0o700)
    for name in ("tls", "authority", "prometheus"):
        (SITE / name).mkdir(exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    for path in SITE.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)


if __name__ == "__main__":
    try:
        configure(parse())
    except (Refused, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
