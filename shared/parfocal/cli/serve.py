"""`parfocal serve`."""

import logging
import signal
import threading
from contextlib import closing
from typing import Annotated

import typer

from parfocal.errors import BadInput, Unknown

log = logging.getLogger("parfocal.serve")


def serve(
    services: Annotated[
        list[str],
        typer.Argument(
            metavar="SERVICE...",
            help="segmentation-worker, feature-indexer, retrieval, slide-localizer, case-records, "
            "microscope-gateway, or all.",
        ),
    ],
    threads: Annotated[int, typer.Option(min=1, max=64, help="Jobs at once, for each.")] = 1,
) -> None:
    """Run services on RabbitMQ and Redis, until stopped."""
    from parfocal.bus.node import Node
    from parfocal.bus.service import service_names
    from parfocal.contracts.microscope import GATEWAY
    from parfocal.settings import load_settings

    known = service_names()
    for name in set(services) - {"all", *known}:
        raise Unknown(f"there is no service {name!r}; choose from {', '.join(known)}")
    settings = load_settings()
    if settings.broker_url is None:
        raise BadInput(
            "serving needs PARFOCAL_BROKER_URL and PARFOCAL_STORE_URL; "
            "without them, each command runs the services it needs by itself"
        )
    if "all" in services:
        has_microscope = settings.microscope_file or settings.simulated_slide
        services = [name for name in known if name != GATEWAY or has_microscope]

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("parfocal").addHandler(handler)
    logging.getLogger("parfocal").setLevel(logging.INFO)
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    with closing(Node(settings)) as node:
        for name in services:
            node.serve(name, threads)
            log.info("%s is ready", name)
        stop.wait()
