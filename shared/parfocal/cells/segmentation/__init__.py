"""Find and outline the nucleated cells and platelets of a stained blood smear.

docs/segmentation.md describes the method and its limits.
"""

from dataclasses import replace
from numbers import Integral, Real

import numpy as np

from parfocal.cells.outline import Box, Outline, Segmentation
from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.cytoplasm import Resolution
from parfocal.cells.segmentation.objects import outline_objects
from parfocal.cells.segmentation.survey import survey_image
from parfocal.errors import BadInput

MIN_RESOLUTION, MAX_RESOLUTION = 0.25, 4.0
MIN_CONTEXT_PX = 200  # looked at around a region, for glass, red cells and the rest of its cells


def segment(
    image: np.ndarray,
    *,
    region: Box | None = None,
    colour_resolution: float = 1.0,
    spatial_resolution: float = 1.0,
) -> Segmentation:
    """Outline every nucleated cell and platelet of an RGB uint8 image, nearest the centre first.

    With a `region` (x0, y0, x1, y1), only the objects centred in it are returned. They are still
    outlined whole, in the pixels of the whole image.

    The resolutions are multiples of the defaults, from 0.25 to 4. A higher `colour_resolution`
    tells closer colours apart, and a higher `spatial_resolution` keeps smaller regions and objects.
    """
    _check_image(image)
    region = _checked_region(region, image.shape)
    resolution = Resolution(
        _checked_resolution("colour", colour_resolution),
        _checked_resolution("spatial", spatial_resolution),
    )
    view = _with_context(region, image.shape)
    survey = survey_image(image[masks.window(view)])
    red_cells = survey.red_cells
    objects = [
        replace(found, box=masks.shifted(found.box, view[0], view[1]))
        for found in outline_objects(survey, resolution)
    ]
    red, green, blue = np.minimum(survey.lamp.glass, 255).tolist()
    return Segmentation(
        _nearest_first(objects, region),
        (red, green, blue),
        2 * red_cells.radius * survey.step if red_cells.trusted else None,
    )


def _check_image(image: np.ndarray) -> None:
    if not isinstance(image, np.ndarray):
        raise BadInput(f"the image must be an array, not {type(image).__name__}")
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
        raise BadInput(f"the image must hold RGB uint8 pixels, not {image.dtype} {image.shape}")


def _checked_region(region: Box | None, shape: tuple[int, ...]) -> Box:
    """Give the part of the region that lies in the image."""
    height, width = shape[:2]
    if region is None:
        return 0, 0, width, height
    sides = list(region) if np.iterable(region) else []
    if len(sides) != 4 or not all(isinstance(side, Integral) for side in sides):
        raise BadInput(f"a region is four whole numbers (x0, y0, x1, y1), not {region!r}")
    left, top, right, bottom = np.clip(sides, 0, [width, height] * 2).tolist()
    if left >= right or top >= bottom:
        raise BadInput(f"the region {region} holds no pixel of the {width}x{height} image")
    return left, top, right, bottom


def _checked_resolution(name: str, value: float) -> float:
    if not isinstance(value, Real) or not MIN_RESOLUTION <= value <= MAX_RESOLUTION:
        limits = f"{MIN_RESOLUTION:g} to {MAX_RESOLUTION:g}"
        raise BadInput(f"the {name} resolution must be from {limits}, not {value!r}")
    return float(value)


def _with_context(region: Box, shape: tuple[int, ...]) -> Box:
    half = max(masks.shape_of(region)) / 2
    return masks.box_around(_middle(region), half + max(half, MIN_CONTEXT_PX), shape)


def _nearest_first(objects: list[Outline], region: Box) -> list[Outline]:
    middle = _middle(region)
    offsets = [(_middle(found.box) - middle, found) for found in objects]
    offsets.sort(key=lambda pair: np.hypot(*pair[0]))
    return [found for offset, found in offsets if (abs(offset) <= middle - region[:2]).all()]


def _middle(box: Box) -> np.ndarray:
    return np.array([box[0] + box[2], box[1] + box[3]]) / 2
