"""The claim check: a message too large for the broker travels through the volume, by name."""

import re

from parfocal.contracts.wire import MAX_BODY_BYTES
from parfocal.images.volume import Files

_REFERENCE = re.compile(rb"parcel ([0-9a-f]{32})")


def wrap(files: Files, body: bytes) -> bytes:
    """Give a small body as it is; put a large one on the volume, and give a reference to it."""
    return body if len(body) <= MAX_BODY_BYTES else f"parcel {files.put_message(body)}".encode()


def unwrap(files: Files, body: bytes) -> bytes:
    """Undo `wrap`. A body on the volume can be taken only once."""
    reference = _REFERENCE.fullmatch(body)
    return files.take_message(reference[1].decode()) if reference else body
