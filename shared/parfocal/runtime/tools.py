"""Functions of the services' packages, which this one must not import."""

from collections.abc import Callable
from typing import Any


def tool(name: str) -> Callable[..., Any]:
    """Load a function through its entry point."""
    from importlib.metadata import entry_points

    return entry_points(group="parfocal.tools")[name].load()
