"""`parfocal up` and `parfocal serve`."""

import logging
import signal
import threading
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parfocal.cli.terminal import say, tool
from parfocal.errors import BadInput, Unknown

if TYPE_CHECKING:
    from parfocal.bus.node import Node

log = logging.getLogger("parfocal.serve")
WORKSTATION = "workstation"

Port = Annotated[int, typer.Option(min=0, max=65535, help="The workstation's.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
PublicUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The https:// address of a proxy in front of it.")
]


def up(port: Port = 8000, host: Host = "127.0.0.1", public_url: PublicUrl = None) -> None:
    """Run every service and the workstation in one process, until stopped."""
    _run(["all"], None, host=host, port=port, public_url=public_url)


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
) -> None:
    """Run some services on RabbitMQ and Redis, until stopped."""
    from parfocal.bus.service import service_names
    from parfocal.settings import load_settings

    known = [*service_names(), WORKSTATION]
    for name in set(services) - set(known):
        raise Unknown(f"there is no service {name!r}; choose from {', '.join(known)}")
    if load_settings().broker_url is None:
        raise BadInput(
            "serving needs PARFOCAL_BROKER_URL and PARFOCAL_STORE_URL; "
            "without them, `parfocal up` runs everything in one process"
        )
    _run(services, threads, host=host, port=port, public_url=public_url)


def _run(services: list[str], threads: int | None, **address: Any) -> None:
    from parfocal.bus.node import EMBEDDED_THREADS, Node
    from parfocal.client import Lab
    from parfocal.settings import load_settings

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("parfocal").addHandler(handler)
    logging.getLogger("parfocal").setLevel(logging.INFO)
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    node = Node(load_settings())

    def start() -> None:
        for name in _all(node) if "all" in services else services:
            if name != WORKSTATION:
                node.serve(name, threads or EMBEDDED_THREADS)
                log.info("%s is ready", name)

    with Lab(node, None, None) as lab:
        if {"all", WORKSTATION} & set(services):
            tool(WORKSTATION)(lab, say, prepare=start, **address)
        else:
            start()
            stop.wait()


def _all(node: "Node") -> list[str]:
    from parfocal.bus.service import service_names
    from parfocal.contracts.microscope import GATEWAY

    has_microscope = node.settings.microscope_file or node.settings.simulated_slide
    return [name for name in service_names() if name != GATEWAY or has_microscope]
