"""Parfocal makes an ordinary microscope know where it is and what it is looking at."""

import os
from typing import TYPE_CHECKING, Any

from parfocal.errors import (
    BadInput,
    Cancelled,
    Conflict,
    Forbidden,
    NotFound,
    ParfocalError,
    Unavailable,
    Unknown,
    WrongSlide,
)

if TYPE_CHECKING:
    from parfocal.client import Lab, connect

# Before ONNX Runtime is imported, or it keeps a device id and reports its use to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "BadInput",
    "Cancelled",
    "Conflict",
    "Forbidden",
    "Lab",
    "NotFound",
    "ParfocalError",
    "Unavailable",
    "Unknown",
    "WrongSlide",
    "connect",
]


def __getattr__(name: str) -> Any:
    # The client loads on first use, so that `parfocal --help` does not wait for it.
    if name in ("Lab", "connect"):
        from parfocal import client

        return getattr(client, name)
    raise AttributeError(f"module 'parfocal' has no attribute {name!r}")
