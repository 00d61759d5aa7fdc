"""Messages and replies as bytes.

A body is one JSON object. If it holds pixels, a zero byte and the raw pixels follow it, and
`{"$pixels": [height, width, 3], "offset": 0}` stands in their place.
"""

import json
import math
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_json

from parfocal.contracts.jobs import Failure
from parfocal.contracts.message import Message
from parfocal.errors import BY_NAME, BadInput, Outage, ParfocalError, Rebuilding

MAX_BODY_BYTES = 15 << 20  # RabbitMQ 4 refuses 16 MiB


def encode_message(message: Message) -> bytes:
    """Encode a message under the name of its type."""
    return _encode({"type": type(message).__name__, **message.model_dump(), "via": message.via})


def decode_message[Kind: Message](body: bytes, kinds: Iterable[type[Kind]]) -> Kind:
    """Decode a message of one of these kinds, or raise `BadInput`."""
    try:
        fields = _decode(body)
        if not isinstance(fields, dict):
            raise BadInput("it must be a JSON object")
        by_name = {kind.__name__: kind for kind in kinds}
        if (name := str(fields.pop("type", None))) not in by_name:
            raise BadInput(f"its type must be one of {', '.join(sorted(by_name))}")
        if not fields.get("actor"):
            raise BadInput("it must name its actor")
        return by_name[name](**fields)
    except (BadInput, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise BadInput(f"malformed message: {error}") from None


def encode_reply(result: object) -> bytes:
    """Encode a handler's result as a reply."""
    return _encode({"result": _plain(result)})


def encode_failure(error: ParfocalError) -> bytes:
    """Encode an error as a reply."""
    return _encode(failure_of(error).model_dump())


def failure_in(reply: bytes) -> Failure | None:
    """Read a reply's failure, without decoding a result."""
    return Failure(**_decode(reply)) if reply.startswith(b'{"error"') else None


def decode_reply(body: bytes, kind: Any) -> Any:
    """Decode a reply's result as `kind`, or raise the error that it carries."""
    reply = _decode(body)
    if "error" in reply:
        raise error_of(Failure(**reply))
    return parse(reply["result"], kind)


def parse(value: object, kind: Any) -> Any:
    """Validate plain data as a type, and give the typed value."""
    return _adapter(kind).validate_python(value)


def failure_of(error: ParfocalError) -> Failure:
    """Describe an error as a `Failure`, under the name of its nearest public class."""
    public = next((kind.__name__ for kind in type(error).mro() if kind.__name__ in BY_NAME), "")
    cause = type(error).__name__ if isinstance(error, Outage) else None
    return Failure(error=public, message=str(error), cause=cause)


def error_of(failure: Failure) -> ParfocalError:
    """Make the error that a `Failure` describes."""
    kinds: dict[str, type[ParfocalError]] = {**BY_NAME, "Outage": Outage, "Rebuilding": Rebuilding}
    return kinds.get(failure.cause or failure.error, ParfocalError)(failure.message)


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(kind)


def _plain(result: object) -> object:
    if isinstance(result, list):
        return [_plain(item) for item in result]
    return result.model_dump() if isinstance(result, BaseModel) else result


def _encode(fields: dict[str, object]) -> bytes:
    attached: list[memoryview] = []
    length = 0

    def attach(pixels: np.ndarray) -> dict[str, object]:
        nonlocal length
        attached.append(np.ascontiguousarray(pixels).data)
        length += pixels.size
        return {"$pixels": pixels.shape, "offset": length - pixels.size}

    text = to_json(fields, fallback=attach)
    return b"".join([text, b"\0", *attached]) if attached else text


def _decode(body: bytes) -> Any:
    end = body.find(b"\0")
    if end < 0:
        return json.loads(body)

    def detach(fields: dict[str, Any]) -> Any:
        if not isinstance(shape := fields.get("$pixels"), list):
            return fields
        start = end + 1 + fields.get("offset", 0)
        # A copy, so that every image is writable and each kernel compiles for one type.
        return np.frombuffer(body, np.uint8, math.prod(shape), start).reshape(shape).copy()

    return json.loads(body[:end], object_hook=detach)
