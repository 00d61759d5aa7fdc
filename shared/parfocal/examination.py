"""From an image and a user's pick to one outlined, described cell."""

import math
from dataclasses import asdict

import numpy as np

from parfocal.cells.close_up import PIXEL_UM
from parfocal.cells.contour import outline_from_control_points
from parfocal.cells.description import Description, describe
from parfocal.cells.outline import Outline, Segmentation
from parfocal.cells.segmentation import segment
from parfocal.contracts.base import Point
from parfocal.contracts.cells import Cell, Contour, MeasuredCell, Pick


def segment_for(image: np.ndarray, pick: Pick) -> Segmentation:
    """Segment an image with a pick's region and resolutions."""
    return segment(image, **pick.model_dump(exclude={"at", "contour"}))


def outline_at(image: np.ndarray, pick: Pick, segmentation: Segmentation) -> Outline | None:
    """Outline the cell at a pick, or give None if there is none."""
    outline = _chosen(segmentation.objects, pick.at or _centre_of(pick.contour))
    if (drawn := pick.contour) and (drawn.nucleus or drawn.cell):
        return outline_from_control_points(image.shape, drawn.nucleus, drawn.cell, keep=outline)
    return outline


def examine(image: np.ndarray, pick: Pick) -> tuple[Outline, Description] | None:
    """Outline and describe the cell at a pick in the image's own pixels, if there is one."""
    if outline := outline_at(image, pick, segmentation := segment_for(image, pick)):
        return outline, describe(image, outline, segmentation, PIXEL_UM)
    return None


def measured(
    outline: Outline, description: Description, pixel_size_um: float | None
) -> MeasuredCell:
    """Make a cell's record, with micrometres too where the pixel size is known."""
    measurements = asdict(description.measurements)
    if pixel_size_um:
        for name, value in list(measurements.items()):
            for pixels, micrometres, power in (("_px", "_um", 1), ("_px2", "_um2", 2)):
                if name.endswith(pixels):
                    converted = value * pixel_size_um**power
                    measurements[name.removesuffix(pixels) + micrometres] = converted
    shape = description.shape.round(4).tolist()
    return MeasuredCell(
        **dict(Cell.of(outline)),
        measurements=measurements,
        shape=shape,
        pixel_size_um=pixel_size_um,
    )


def _centre_of(contour: Contour | None) -> Point | None:
    if contour is None or not (rings := contour.nucleus or (contour.cell and [contour.cell])):
        return None
    x, y = np.concatenate(rings).mean(axis=0)
    return x, y


def _chosen(objects: list[Outline], at: Point | None) -> Outline | None:
    """Choose the first object or, of those whose boxes hold the point, the one centred nearest."""
    if at is None:
        return objects[0] if objects else None
    x, y = at
    offsets = {
        index: math.dist(at, ((x0 + x1) / 2, (y0 + y1) / 2))
        for index, (x0, y0, x1, y1) in enumerate(outline.box for outline in objects)
        if x0 <= x <= x1 and y0 <= y <= y1
    }
    return objects[min(offsets, key=offsets.__getitem__)] if offsets else None
