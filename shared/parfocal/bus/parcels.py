"""Queries and replies too large for the broker travel through the volume, by reference."""

import re

from parfocal.bus.port import MAX_BODY_BYTES
from parfocal.contracts.base import new_id
from parfocal.errors import Unavailable, file_errors
from parfocal.images.volume import Volume

_REFERENCE = re.compile(rb"parcel ([0-9a-f]{32})")


def wrap(volume: Volume, body: bytes) -> bytes:
    if len(body) <= MAX_BODY_BYTES:
        return body
    parcel = volume.transit / new_id()
    with file_errors(parcel, Unavailable):
        parcel.write_bytes(body)
    return f"parcel {parcel.name}".encode()


def unwrap(volume: Volume, body: bytes) -> bytes:
    """A parcel is read once."""
    if not (reference := _REFERENCE.fullmatch(body)):
        return body
    parcel = volume.transit / reference[1].decode()
    with file_errors(parcel, Unavailable):
        content = parcel.read_bytes()
        parcel.unlink()
    return content
