"""What a JPEG stream says of itself. Pillow is too slow for each tile, and refuses 12 bits."""

import struct
from typing import NamedTuple

SIGNATURE = b"\xff\xd8\xff"
FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class JpegFrame(NamedTuple):
    bits_at: int  # the place of that byte in the stream
    bits: int
    height: int
    width: int


def jpeg_frame(stream: bytes) -> JpegFrame | None:
    """Read the depth and size from a JPEG's frame header; None if the stream has none."""
    at = 2
    while 0 <= (at := stream.find(b"\xff", at)) < len(stream) - 9:
        marker, length, *frame = struct.unpack_from(">BHBHH", stream, at + 1)
        if marker in FRAME_MARKERS:
            return JpegFrame(at + 4, *frame)
        has_length = 0xC0 <= marker < 0xD0 or 0xDA <= marker < 0xFF
        at += 2 + length if has_length else 1
    return None
