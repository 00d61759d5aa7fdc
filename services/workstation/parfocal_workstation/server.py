"""Listening, and telling the user where."""

import ipaddress
import socket
import time
import webbrowser
from collections.abc import Callable
from urllib.parse import urlsplit

import uvicorn

from parfocal.client import Lab
from parfocal.contracts.access import ListAccounts
from parfocal.errors import BadInput, Outage, Unavailable
from parfocal.voice import hearing
from parfocal_workstation.app import create_app
from parfocal_workstation.guard import Origins
from parfocal_workstation.provider import provider_from_environment
from parfocal_workstation.sessions import Sessions

RECORDS_PATIENCE_S = 20
PING_S = 5  # a vanished browser gives up the microscope within twice this


def run(
    lab: Lab,
    say: Callable[[str], None],
    *,
    port: int,
    host: str = "127.0.0.1",
    public_url: str | None = None,
    prepare: Callable[[], None] = lambda: None,
    guest: str | None = None,
    browse: bool = False,
) -> None:
    """Serve until stopped. The printed link signs `guest` in, or makes the first account."""
    _refuse_open_http(host, public_url)
    provider = provider_from_environment(lab.settings.ca_file)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise Unavailable(f"cannot listen on {host}:{port}: {error.strerror}") from None
    with listener:
        # asyncio leaves Nagle's delay on for a socket made this way, which costs 40 ms a reply.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        prepare()
        here = f"[{host}]" if ":" in host else host
        url = (public_url or f"http://{here}:{listener.getsockname()[1]}").rstrip("/")
        hearing.warm_up()
        sessions = Sessions(lab)
        if guest or not _has_users(lab):
            link = f"{url}/#token={sessions.invite(guest)}"
            say(f"Open this link, which works once: {link}")
        else:
            say(f"The workstation is at {(link := url)}")
        config = uvicorn.Config(
            create_app(lab, sessions, Origins(public_url), provider),
            log_config=None,  # the root logger's handlers serve it too
            log_level="warning",  # below this it names each socket's address
            access_log=False,  # addresses hold accession numbers
            ws_ping_interval=PING_S,
            ws_ping_timeout=PING_S,
            ws_per_message_deflate=False,
            ws_max_size=1 << 16,
            timeout_graceful_shutdown=5,
            server_header=False,
        )
        if browse:
            webbrowser.open(link)
        uvicorn.Server(config).run([listener])


def _has_users(lab: Lab) -> bool:
    # case-records may be starting at the same time, or upgrading the records.
    deadline = time.monotonic() + RECORDS_PATIENCE_S
    while True:
        try:
            return bool(lab.node.ask(ListAccounts()))
        except Outage:
            if lab.settings.embedded or time.monotonic() > deadline:
                raise
            time.sleep(1)


def _refuse_open_http(host: str, public_url: str | None) -> None:
    if public_url and (urlsplit(public_url).scheme != "https" or not urlsplit(public_url).hostname):
        raise BadInput("--public-url is like https://parfocal.hospital.example")
    try:
        private = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        private = False
    if not (private or public_url):
        raise BadInput(
            f"on {host}, passwords and patients' data would cross the network unencrypted; "
            "put a TLS proxy in front, and name it with --public-url"
        )
