"""Marks as QuPath reads and writes them."""

import colorsys
import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from shapely.errors import ShapelyError
from shapely.geometry import mapping, shape

from parfocal.contracts.libraries import Problem
from parfocal.contracts.marks import MAX_MARKS_AT_ONCE, Mark, NewMark
from parfocal.errors import BadInput
from parfocal.files import printable, read_text
from parfocal.marks.geometry import as_drawn, imported, to_shapely

LABEL_KEYS = ("classification", "label", "class")
BLANK = (None, "")  # a detector's class may be 0
MAX_CONTAINERS = 4_000_000  # each corner is one
UNREADABLE = (
    *(ShapelyError, AttributeError, LookupError, TypeError, ValueError),
    *(OverflowError, RecursionError),
)


def read_geojson(path: Path) -> Iterator[NewMark | Problem]:
    """Read the marks of a feature collection, a list of features, or one feature or geometry."""
    text = read_text(path)
    if text.count("[") + text.count("{") > MAX_CONTAINERS:
        raise BadInput(f"{path}: past the limit of {MAX_CONTAINERS:,} JSON lists and objects")
    try:
        document = json.loads(text)
    except RecursionError:
        raise BadInput(f"{path}: not valid JSON (it is nested too deeply)") from None
    except ValueError as error:
        raise BadInput(f"{path}: not valid JSON ({error})") from None
    if isinstance(document, dict) and "type" in document:
        document = document.get("features", [document])
    if not isinstance(document, list):
        raise BadInput(f"{path}: not GeoJSON; it holds no features")
    if len(document) > MAX_MARKS_AT_ONCE:
        raise BadInput(f"{path}: past the limit of {MAX_MARKS_AT_ONCE:,} marks in a file")
    for number, feature in enumerate(document, 1):
        source = f"{printable(path.name)}, feature {number}"
        try:
            yield from _marks_of(feature)
        except BadInput as error:
            yield Problem(source=source, reason=str(error))
        except UNREADABLE:
            yield Problem(source=source, reason="it has no readable geometry or properties")


def _marks_of(feature: dict[str, Any]) -> list[NewMark]:
    properties = {key.lower(): value for key, value in (feature.get("properties") or {}).items()}
    metadata = properties["metadata"] if isinstance(properties.get("metadata"), dict) else {}
    label = next((properties[key] for key in LABEL_KEYS if properties.get(key) not in BLANK), None)
    if isinstance(label, dict):
        label = label.get("name") or ": ".join(label.get("names", []))
    texts = (
        properties.get("name"),
        properties.get("description"),
        metadata.get("ANNOTATION_DESCRIPTION"),
    )
    words = {
        "label": None if label is None else str(label).strip() or None,
        "description": "\n".join(dict.fromkeys(str(text) for text in texts if text)),
        "author": metadata.get("author") or None,
    }
    with np.errstate(invalid="ignore"):  # a figure refuses NaN
        figures = imported(shape(feature.get("geometry", feature)), metadata.get("drawn"))
    return [NewMark(figure=figure, **words) for figure in figures]


def to_geojson(marks: Sequence[Mark]) -> bytes:
    """Encode marks as a feature collection of QuPath annotations."""
    collection = {"type": "FeatureCollection", "features": [_feature(mark) for mark in marks]}
    return json.dumps(collection, ensure_ascii=False).encode()


def _feature(mark: Mark) -> dict[str, object]:
    metadata = {"parfocal_id": mark.id, "author": mark.author, "drawn": as_drawn(mark.figure)}
    properties = {
        "objectType": "annotation",
        "name": mark.description,
        # QuPath throws on a class without a colour, and on any null.
        "classification": mark.label and {"name": mark.label, "color": _colour_of(mark.label)},
        "metadata": {key: value for key, value in metadata.items() if value},
    }
    return {
        "type": "Feature",
        "geometry": mapping(to_shapely(mark.figure)),
        "properties": {key: value for key, value in properties.items() if value},
    }


def _colour_of(label: str) -> list[int]:
    hue = zlib.crc32(label.casefold().encode()) % 360 / 360
    return [round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.85, 0.85)]
