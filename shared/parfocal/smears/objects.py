"""Which outlines of a field are one object to a reviewer."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from parfocal.cells.outline import CYTOPLASM, NUCLEUS, Outline, Segmentation
from parfocal.cells.segmentation.masks import outer_contours, radius_of
from parfocal.cells.segmentation.pairs import Groups, near_pairs
from parfocal.contracts.base import Point
from parfocal.smears.route import middle_of
from parfocal.smears.tally import are_one

# In the sum of two cells' radii: between their centres,
PRESSED, BESIDE = 0.8, 1.2
# between their nuclei,
NUCLEI_APART, LOBES_APART = 0.06, 0.15
# and where their outlines meet.
BORDER_WIDTH, LONG_BORDER, WHOLE_SIDE = 0.08, 0.72, 0.95

FILLS_CELL = 0.74  # of its radius, as the nucleus of a lymphocyte or a blast does
WIDEST_LOBE = 0.9  # in red cells' diameters; a lymphocyte's nucleus is wider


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

    def apart_from(self, other: Self) -> float:
        """Measure between the centres, in the sum of the radii."""
        return math.dist(self.centre, other.centre) / (self.radius_px + other.radius_px)

    def rim(self, least: int) -> np.ndarray:
        """List the pixels around the cytoplasm or the nucleus, as complex numbers."""
        rims = [
            rim.reshape(-1, 2) + outline.box[:2]
            for outline in self.outlines
            for rim in outer_contours(outline.mask >= least)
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
    pairs = [
        (one, other)
        for one, other in near_pairs([cell.centre for cell in cells], BESIDE * reach)
        if cells[one].apart_from(cells[other]) < BESIDE
    ]
    neighbours = Counter(chain(*pairs))
    for one, other in pairs:
        first, second = cells[one], cells[other]
        # In a sheet, cells press each other flat.
        alone = neighbours[one] == neighbours[other] == 1
        if (
            are_one(first, second)
            or _share_a_nucleus(first, second)
            or (alone and _may_be_halves(first, second, segmentation.red_cell_diameter_px))
        ):
            groups.join(one, other)
    for group in groups:
        yield Object.of(*(cells[index].outlines[0] for index in group))


def _share_a_nucleus(first: Object, second: Object) -> bool:
    # The nuclei of lymphocytes may touch too, but then each cell keeps its round shape.
    return (
        first.apart_from(second) <= PRESSED
        and _touching(first, second, NUCLEUS, NUCLEI_APART).size > 0
    )


def _may_be_halves(first: Object, second: Object, red_cell_px: float | None) -> bool:
    """Tell whether two outlines meet along a whole side, or hold two lobes of a burst cell."""
    cells = first, second
    nuclei = [radius_of(cell.outlines[0].mask == NUCLEUS) for cell in cells]
    if any(cell.outlines[0].cut_off for cell in cells) or all(
        nucleus > FILLS_CELL * cell.radius_px for nucleus, cell in zip(nuclei, cells, strict=True)
    ):
        return False
    border = _touching(first, second, CYTOPLASM, BORDER_WIDTH)
    if not border.size:
        return False
    length = abs(border[:, None] - border).max() / (first.radius_px + second.radius_px)
    are_lobes = 2 * max(nuclei) < WIDEST_LOBE * (red_cell_px or 0)
    are_close = _touching(first, second, NUCLEUS, LOBES_APART).size > 0
    return length > WHOLE_SIDE or (are_close and (are_lobes or length > LONG_BORDER))


def _touching(first: Object, second: Object, part: int, gap: float) -> np.ndarray:
    """List the pixels of either rim that lie within a gap of the other."""
    one, other = first.rim(part), second.rim(part)
    reach = max(gap * (first.radius_px + second.radius_px), math.sqrt(2))
    near = abs(one[:, None] - other) <= reach
    return np.concatenate([one[near.any(axis=1)], other[near.any(axis=0)]])
