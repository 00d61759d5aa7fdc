"""What all messages and records are made of."""

import hashlib
import unicodedata
import uuid
from datetime import UTC, datetime
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
)

from parfocal.errors import BadInput

MAX_PIXELS = 250_000_000


def explain(error: ValidationError) -> str:
    """Word the first fault, without the value: it may be a patient's."""
    fault = error.errors(include_input=False)[0]
    where = tidy(".".join(str(part) for part in fault["loc"]))
    what = fault["msg"].removeprefix("Value error, ")
    return f"{where}: {what}" if where else what


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        json_schema_serialization_defaults_required=True,
    )

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise BadInput(explain(error)) from None

    def __eq__(self, other: object) -> bool:
        """Compare as pydantic does, and arrays too, which it cannot."""
        if type(other) is not type(self):
            return NotImplemented
        pairs = ((value, getattr(other, name)) for name, value in self)
        return all(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b for a, b in pairs)


def new_id() -> str:
    """Make a random id of 32 hexadecimal digits."""
    return uuid.uuid4().hex


def content_id(*parts: str | bytes) -> str:
    """Hash the parts into an id of 32 hexadecimal digits."""
    encoded = (part.encode() if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(b"\0".join(encoded)).hexdigest()[:32]


def now() -> datetime:
    """Give the present moment, in UTC."""
    return datetime.now(UTC)


def tidy(name: str) -> str:
    """Normalise a name to NFC, with single spaces and none at its ends."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def folded(name: str) -> str:
    """Give the form in which names are compared: letter case and spacing do not count."""
    return tidy(name).casefold()


def _name(name: str) -> str:
    if not (name := tidy(name)):
        raise ValueError("cannot be empty")
    if any(unicodedata.category(letter) == "Cc" for letter in name):
        raise ValueError("cannot hold control characters")
    return name


def _uint8(value: object) -> np.ndarray:
    if not isinstance(value, np.ndarray) or value.dtype != np.uint8:
        raise ValueError("must be an array of uint8")
    return value


def _rgb(value: object) -> np.ndarray:
    image = _uint8(value)
    if image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise ValueError(f"must have the shape (height, width, 3), not {image.shape}")
    if image.size > 3 * MAX_PIXELS:
        raise ValueError(f"is past the limit of {MAX_PIXELS // 10**6} megapixels")
    return image


def _rgb_or_grey(value: object) -> np.ndarray:
    image = _uint8(value)
    _rgb(np.broadcast_to(image[..., None], (*image.shape, 3)) if image.ndim == 2 else image)
    return image


def _matrix(value: Any) -> np.ndarray:
    matrix = np.array(value, dtype=np.float64)
    if matrix.shape != (2, 3) or not np.isfinite(matrix).all() or not np.linalg.det(matrix[:, :2]):
        raise ValueError("must be an invertible 2x3 matrix")
    return matrix


Id = Annotated[str, Field(pattern=r"^[0-9A-Za-z_-]{1,64}$")]
# A digest, and for a slide of several files the one to open. It cannot lead out of the volume.
FileId = Annotated[str, Field(pattern=r"^[0-9a-f]{64}(/[^/\\\x00]*[^/\\\x00.])?$")]
Name = Annotated[str, Field(max_length=200), AfterValidator(_name)]
Text = Annotated[str, Field(max_length=20_000)]
PixelSize = Annotated[float, Field(ge=0.005, le=100)]
Point = tuple[float, float]
Box = tuple[int, int, int, int]
# Pixels travel beside a message's JSON, and never in it.
_NOT_IN_JSON = PlainSerializer(lambda _: None, when_used="json", return_type=None)
_ATTACHED = WithJsonSchema(
    {
        "type": "object",
        "description": "Stands for bytes that follow the JSON and a zero byte, row by row.",
        "required": ["$pixels"],
        "properties": {
            "$pixels": {"type": "array", "items": {"type": "integer"}, "description": "The shape."},
            "offset": {"type": "integer", "default": 0},
        },
    },
    mode="validation",
)
Mask = Annotated[np.ndarray, PlainValidator(_uint8), _NOT_IN_JSON, _ATTACHED]
Rgb = Annotated[np.ndarray, PlainValidator(_rgb), _NOT_IN_JSON, _ATTACHED]
RgbOrGrey = Annotated[np.ndarray, PlainValidator(_rgb_or_grey), _NOT_IN_JSON, _ATTACHED]
Matrix = Annotated[
    np.ndarray,
    PlainValidator(_matrix, json_schema_input_type=list[list[float]]),
    PlainSerializer(np.ndarray.tolist, return_type=list[list[float]]),
]
