"""Drivers for real microscopes. docs/hardware.md is their reference."""

from collections.abc import Callable
from contextlib import ExitStack

from parfocal_gateway.description import Description
from parfocal_gateway.drivers.opener import Opener
from parfocal_gateway.hardware import Hardware


def open_hardware(
    description: Description, traffic: Callable[[str], None] | None = None
) -> Hardware:
    """Open every part, and move none. `traffic` gets a line for each request and reply."""
    with ExitStack() as opened:
        opener = Opener(opened, traffic or (lambda _: None))
        return Hardware(
            stage=opener.stage(description.stage) if description.stage else None,
            focus=opener.focus(description.focus) if description.focus else None,
            lamp=opener.lamp(description.lamp) if description.lamp else None,
            nosepiece=opener.nosepiece(description.nosepiece) if description.nosepiece else None,
            camera=opener.camera(description.camera),
            close=opened.pop_all().close,
        )
