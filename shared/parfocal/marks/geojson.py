"""Marks as QuPath reads and writes them."""

import colorsys
import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from shapely.errors import ShapelyError
from shapely.geometry import mapping, shape

from parfocal.contracts.libraries import Problem
from parfocal.contracts.marks import Mark, NewMark
from parfocal.errors import BadInput
from parfocal.files import read_text
from parfocal.marks.geometry import as_drawn, imported, to_shapely


def read_geojson(path: Path) -> Iterator[NewMark | Problem]:
    """A feature collection, a bare list of features, or one feature or geometry."""
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: not valid JSON ({error})") from None
    if isinstance(document, dict) and "type" in document:
        document = document.get("features", [document])
    if not isinstance(document, list):
        raise BadInput(f"{path}: not GeoJSON; it holds no features")
    for number, feature in enumerate(document, 1):
        source = f"{path.name}, feature {number}"
        try:
            yield from _marks_of(feature)
        except BadInput as error:
            yield Problem(source=source, reason=str(error))
        except (ShapelyError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
            yield Problem(source=source, reason="it has no readable geometry or properties")


def _marks_of(feature: dict[str, Any]) -> list[NewMark]:
    properties = feature.get("properties") or {}
    metadata = properties.get("metadata") or {}
    label = properties.get("classification") or properties.get("label")
    if isinstance(label, dict):
        label = label.get("name") or ": ".join(label.get("names", []))
    texts = (
        properties.get("name"),
        properties.get("description"),
        metadata.get("ANNOTATION_DESCRIPTION"),
    )
    words = {
        "label": str(label) if label else None,
        "description": "\n".join(dict.fromkeys(str(text) for text in texts if text)),
        "author": metadata.get("author") or None,
    }
    figures = imported(shape(feature.get("geometry", feature)), metadata.get("drawn"))
    return [NewMark(figure=figure, **words) for figure in figures]


def to_geojson(marks: Sequence[Mark]) -> bytes:
    collection = {"type": "FeatureCollection", "features": [_feature(mark) for mark in marks]}
    return json.dumps(collection, ensure_ascii=False).encode()


def _feature(mark: Mark) -> dict[str, object]:
    metadata = {"parfocal_id": mark.id, "author": mark.author, "drawn": as_drawn(mark.figure)}
    properties = {
        "objectType": "annotation",
        "name": mark.description,
        # QuPath throws on a class without a colour, and on any null.
        "classification": mark.label and {"name": mark.label, "color": colour_of(mark.label)},
        "metadata": {key: value for key, value in metadata.items() if value},
    }
    return {
        "type": "Feature",
        "geometry": mapping(to_shapely(mark.figure)),
        "properties": {key: value for key, value in properties.items() if value},
    }


def colour_of(label: str) -> list[int]:
    hue = zlib.crc32(label.casefold().encode()) % 360 / 360
    return [round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.85, 0.85)]
