"""`parfocal up` and `parfocal serve`."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import closing
from itertools import count
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parfocal.cli.terminal import say
from parfocal.errors import BadInput, Unknown
from parfocal.runtime.tools import tool

if TYPE_CHECKING:
    from parfocal.settings import Settings

log = logging.getLogger("parfocal.serve")
WORKSTATION = "workstation"
GATEWAY = "microscope-gateway"

Port = Annotated[int, typer.Option(min=0, max=65535, help="The workstation's.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
PublicUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The https:// address of a proxy in front of it.")
]
MetricsPort = Annotated[
    int | None, typer.Option(min=1, max=65535, help="Serve /metrics and /healthz on this port.")
]


def up(
    port: Port = 8000,
    host: Host = "127.0.0.1",
    public_url: PublicUrl = None,
    metrics_port: MetricsPort = None,
) -> None:
    """Run every service and the workstation in one process, until stopped."""
    from parfocal.runtime.service import service_names
    from parfocal.settings import CORES, load_settings

    settings = load_settings()
    has_microscope = settings.microscope_file or settings.simulated_slide
    names = [name for name in service_names() if name != GATEWAY or has_microscope]
    _run(
        settings, [*names, WORKSTATION], CORES, metrics_port, host, port=port, public_url=public_url
    )


def serve(
    services: Annotated[
        list[str],
        typer.Argument(
            metavar="SERVICE...",
            help="segmentation-worker, feature-indexer, retrieval, slide-localizer, case-records, "
            "microscope-gateway or workstation.",
        ),
    ],
    threads: Annotated[int, typer.Option(min=1, max=64, help="Jobs at once, for each.")] = 1,
    port: Port = 8000,
    host: Host = "127.0.0.1",
    public_url: PublicUrl = None,
    metrics_port: MetricsPort = None,
) -> None:
    """Run some services on RabbitMQ, Redis and PostgreSQL, until stopped."""
    from parfocal.runtime.service import service_names
    from parfocal.settings import load_settings

    known = [*service_names(), WORKSTATION]
    for name in set(services) - set(known):
        raise Unknown(f"there is no service {name!r}; choose from {', '.join(known)}")
    if (settings := load_settings()).broker_url is None:
        raise BadInput(
            "serving needs PARFOCAL_BROKER_URL and PARFOCAL_STORE_URL; "
            "without them, `parfocal up` runs everything in one process"
        )
    _run(settings, services, threads, metrics_port, host, port=port, public_url=public_url)


def _run(
    settings: Settings,
    services: list[str],
    threads: int,
    metrics_port: int | None,
    host: str,
    **address: Any,
) -> None:
    from parfocal.client import Lab
    from parfocal.runtime.exporter import Site, metrics_of, serve_metrics
    from parfocal.runtime.logs import log_as_a_service
    from parfocal.runtime.meter import Meter
    from parfocal.runtime.node import Node, NotUpgraded
    from parfocal.settings import NO_DATABASE

    if settings.url and services != [GATEWAY]:
        raise BadInput(f"with PARFOCAL_URL set, only a {GATEWAY} can be served")
    log_as_a_service()
    meter, ready, stop = Meter(), threading.Event(), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    registry = metrics_of(meter, services)
    if metrics_port:
        serve_metrics(registry, ready, host, metrics_port)
    if settings.url:
        return _run_remote_gateway(settings, meter, ready, stop.wait)
    if "case-records" in services and not settings.has_database:
        raise BadInput(NO_DATABASE)
    for attempt in count():
        try:
            node = Node(settings, meter)
            break
        except NotUpgraded as error:
            if not attempt:
                log.warning("waiting: %s", error)
            if stop.wait(1):
                return

    def start() -> None:
        for name in services:
            node.announce(name) if name == WORKSTATION else node.serve(name, threads)
            log.info("%s is ready", name)
        ready.set()

    with Lab(node, None, None) as lab:
        if WORKSTATION in services:
            registry.register(Site(node))
            tool(WORKSTATION)(lab, say, prepare=start, host=host, **address)
        else:
            start()
            stop.wait()


def _run_remote_gateway(
    settings: Settings, meter: Any, ready: threading.Event, wait: Callable[[], object]
) -> None:
    from parfocal.client.remote import Remote
    from parfocal.contracts.operations import Beat
    from parfocal.runtime.remote_gateway import RemoteGateway

    with closing(Remote(settings)) as remote:
        gateway = tool("open-gateway")(settings, remote.volume)
        served = RemoteGateway(
            settings,
            gateway,
            remote.volume,
            meter,
            lambda one: remote.ask(Beat(pulse=one, actor=remote.user)),
        )
        with closing(served):
            log.info("%s is ready", GATEWAY)
            ready.set()
            wait()
