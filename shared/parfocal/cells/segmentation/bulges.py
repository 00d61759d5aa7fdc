"""Split spots of stain at their necks, where the nuclei of touching cells may meet."""

from dataclasses import dataclass

import numpy as np

from parfocal.cells.segmentation import masks
from parfocal.cells.segmentation.basins import basins
from parfocal.cells.segmentation.masks import window
from parfocal.cells.segmentation.spots import Spot
from parfocal.cells.segmentation.survey import Survey

NECK = 0.78  # of the smaller bulge's width
CUT_OFF_DEPTH = 1.4  # at most, over the radius by area of what shows
ROUND = 0.75  # thickness over the radius by area
RING = 1.5  # radii of a bulge; a lobe has its own cytoplasm there, and a lymphocyte has not
MAX_RING_CYTOPLASM = 0.55
PALEST_CYTOPLASM = 0.12  # density

_RING = RING * np.exp(2j * np.pi * np.arange(24) / 24)


@dataclass(frozen=True, eq=False)
class Bulge:
    spot: Spot
    thickness: float  # the radius of the largest disc in it
    bare: bool  # round, and nearly filling its cell, as a lymphocyte's nucleus is


def bulges_of(spot: Spot, survey: Survey, neck: float = NECK) -> list[Bulge]:
    """Split a spot along the watershed of its depth."""
    # The box has no margin along the image's edge, since the nucleus goes on beyond it.
    box = masks.box_of(np.reshape(spot.box, (2, 2)) - [[1], [0]], survey.stained.shape)
    depths = masks.depth(spot.within(box))
    depths = np.minimum(masks.moved(depths, box, spot.box), CUT_OFF_DEPTH * spot.radius)
    labels = basins(depths, spot.mask, saddle=neck)
    rows, columns = np.nonzero(labels)
    order = np.argsort(labels[rows, columns], kind="stable")
    bulges = []
    for own in np.split(order, np.flatnonzero(np.diff(labels[rows, columns][order])) + 1):
        ys, xs = rows[own], columns[own]
        box = int(xs.min()), int(ys.min()), int(xs.max()) + 1, int(ys.max()) + 1
        part = Spot(masks.shifted(box, *spot.box[:2]), labels[window(box)] == labels[ys[0], xs[0]])
        thickness = float(depths[ys, xs].max())
        bare = thickness > ROUND * part.radius and _fills_its_cell(part, survey)
        bulges.append(Bulge(part, thickness, bare))
    return bulges


def _fills_its_cell(spot: Spot, survey: Survey) -> bool:
    ring = complex(*spot.centre) + spot.radius * _RING
    height, width = survey.stained.shape
    at = ring.imag.astype(int) % height, ring.real.astype(int) % width
    on_image = (ring.imag >= 0) & (ring.imag < height) & (ring.real >= 0) & (ring.real < width)
    cytoplasm = (
        (survey.density[at] > PALEST_CYTOPLASM) & ~survey.stained[at] & ~survey.red_cells.mask[at]
    )
    return bool(cytoplasm[on_image].sum() < MAX_RING_CYTOPLASM * on_image.sum())
