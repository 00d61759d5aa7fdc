"""The cells of one field, whether it comes from a map or from a camera."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parfocal.cells.outline import Outline, Segmentation
from parfocal.cells.segmentation import segment
from parfocal.contracts.base import Box, Point
from parfocal.contracts.screening import Findings, Sighting
from parfocal.contracts.screens import CLUMP, NO_NUCLEUS, WITHOUT_LIBRARY, Suggestion
from parfocal.slides.pose import step_of
from parfocal.smears.layer import layer_of
from parfocal.smears.objects import Object, objects_of

LARGE_PLATELET, GIANT_PLATELET = 0.6, 1.0  # in red cells' diameters
PICTURE_CELLS = 1.2  # a picture's least side, so that even the largest cell shows whole
CUT_OFF = Suggestion(
    label=None, reason="cut_off", explanation="The edge of the picture cuts the cell off."
)
ONE_OR_TWO = Suggestion(
    label=None, reason="one_or_two", explanation="This may be one cell, or two pressed together."
)
WHOLE_CLUMP = Suggestion(
    label=None, reason=CLUMP, explanation="These cells could not be told apart."
)
PART_OF_CLUMP = Suggestion(
    label=None,
    reason=CLUMP,
    explanation="These cells could not be told apart, and go on beyond the picture.",
)
NO_LIBRARY = Suggestion(
    label=None, reason=WITHOUT_LIBRARY, explanation="There are no named cells to compare it with."
)
GIANT = {"reason": NO_NUCLEUS, "explanation": "It shows no nucleus, and may be a giant platelet."}


class Verdict(NamedTuple):
    suggestion: Suggestion
    traits: str | None = None  # of an undecided cell, as a `Sighting` has them


Judge = Callable[[Outline, Segmentation], Verdict]


def find_cells(
    image: np.ndarray,
    own: Box,
    to_slide: np.ndarray,
    *,
    picture_side_px: int,
    judge: Judge,
    keep: Callable[[np.ndarray], str],
) -> Findings:
    """Find the cells that are centred in `own`, a box of the image, from top to bottom.

    `judge` is asked about each whole cell, and `keep` stores a picture and returns its id.
    """
    if (layer := layer_of(image)) != "one":
        return Findings(layer=layer)
    segmentation = segment(image)
    cells = []
    for found in sorted(objects_of(segmentation), key=lambda found: found.centre[::-1]):
        if _is_in(own, found) and (verdict := _verdict(found, segmentation, judge)):
            side = max(picture_side_px, round(PICTURE_CELLS * found.extent_px))
            sighting = Sighting(
                centre=(to_slide @ (*found.centre, 1)).round(2).tolist(),
                radius_px=round(found.radius_px * step_of(to_slide), 2),
                picture=keep(_picture(image, found.centre, side, segmentation.background)),
                **verdict._asdict(),
            )
            cells.append(sighting)
    return Findings(layer=layer, cells=cells)


def _is_in(own: Box, found: Object) -> bool:
    # Each field may see another part of a clump, so any that reaches into this one is reported.
    clumps = [outline.box for outline in found.outlines if outline.clump]
    return any(
        own[0] <= x1 and x0 <= own[2] and own[1] <= y1 and y0 <= own[3]
        for x0, y0, x1, y1 in [(*found.centre, *found.centre), *clumps]
    )


def _verdict(found: Object, segmentation: Segmentation, judge: Judge) -> Verdict | None:
    """Suggest a class, or give None for an ordinary platelet; they are too many to show.

    A large one may be a small cell after all, so the library is asked. A giant one always shows.
    """
    outline, *others = found.outlines
    cut_off = any(one.cut_off for one in found.outlines)
    if any(one.clump for one in found.outlines):
        return Verdict(PART_OF_CLUMP if cut_off else WHOLE_CLUMP)
    if others:
        return Verdict(ONE_OR_TWO)
    if outline.nucleated:
        return Verdict(CUT_OFF) if cut_off else judge(outline, segmentation)
    size = 2 * found.radius_px / (segmentation.red_cell_diameter_px or math.inf)
    if size < LARGE_PLATELET or cut_off:
        return None
    verdict = judge(outline, segmentation)
    if verdict.suggestion.label:
        return verdict
    return Verdict(verdict.suggestion.model_copy(update=GIANT)) if size >= GIANT_PLATELET else None


def _picture(image: np.ndarray, centre: Point, side: int, glass: tuple[float, ...]) -> np.ndarray:
    left, top = (round(at - side / 2) for at in centre)
    part = image[max(top, 0) : top + side, max(left, 0) : left + side]
    picture = np.full((side, side, 3), glass).astype(np.uint8)
    picture[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return picture
