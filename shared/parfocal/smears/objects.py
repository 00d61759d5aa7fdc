"""Which outlines of a field are one object to a reviewer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from parfocal.cells.outline import NUCLEUS, Outline, Segmentation
from parfocal.cells.segmentation.masks import outer_contours
from parfocal.cells.segmentation.pairs import Groups, near_pairs
from parfocal.contracts.base import Point
from parfocal.smears.route import middle_of
from parfocal.smears.tally import are_one

NUCLEI_APART = 0.06  # the least gap between those of two cells, in the sum of the cells' radii
PRESSED = 0.8  # between their centres, likewise


@dataclass(frozen=True)
class Object:
    """One outline, or several that are too close to be cells of their own."""

    outlines: tuple[Outline, ...]
    centre: Point
    radius_px: float
    extent_px: int

    @classmethod
    def of(cls, *outlines: Outline) -> Self:
        lefts, tops, rights, bottoms = zip(*(outline.box for outline in outlines), strict=True)
        x0, y0, x1, y1 = min(lefts), min(tops), max(rights), max(bottoms)
        area = sum(np.count_nonzero(outline.mask) for outline in outlines)
        extent_px = max(x1 - x0, y1 - y0)
        return cls(outlines, middle_of((x0, y0, x1, y1)), math.sqrt(area / math.pi), extent_px)

    def nuclear_rim(self) -> np.ndarray:
        """List the rim's pixels in the image, as complex numbers."""
        rims = [
            rim.reshape(-1, 2) + outline.box[:2]
            for outline in self.outlines
            for rim in outer_contours(outline.mask == NUCLEUS)
        ]
        return np.concatenate([np.empty((0, 2)), *rims]) @ (1, 1j)


def objects_of(segmentation: Segmentation) -> Iterator[Object]:
    """Yield each platelet and clump, and each cell with the outlines that may be its parts."""
    cells = []
    for outline in segmentation.objects:
        if outline.nucleated and not outline.clump:
            cells.append(Object.of(outline))
        else:
            yield Object.of(outline)
    reach = 2 * max((cell.radius_px for cell in cells), default=1)
    groups = Groups(len(cells))
    for one, other in near_pairs([cell.centre for cell in cells], reach):
        if are_one(cells[one], cells[other]) or _share_a_nucleus(cells[one], cells[other]):
            groups.join(one, other)
    for group in groups:
        yield Object.of(*(cells[index].outlines[0] for index in group))


def _share_a_nucleus(first: Object, second: Object) -> bool:
    # The nuclei of lymphocytes may touch too, but then each cell keeps its round shape.
    radii = first.radius_px + second.radius_px
    if math.dist(first.centre, second.centre) > PRESSED * radii:
        return False
    reach = max(NUCLEI_APART * radii, math.sqrt(2))
    return bool((abs(first.nuclear_rim()[:, None] - second.nuclear_rim()) <= reach).any())
