"""The cells of one field, whether it comes from a map or from a camera."""

import math
from collections.abc import Callable

import numpy as np

from parfocal.cells.description import describe
from parfocal.cells.outline import Outline
from parfocal.cells.segmentation import segment
from parfocal.contracts.base import Box, Point
from parfocal.contracts.screening import Findings, Sighting
from parfocal.contracts.screens import Suggestion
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


def find_cells(
    image: np.ndarray,
    own: Box,
    to_slide: np.ndarray,
    *,
    scale: float,
    picture_side_px: int,
    suggest: Callable[[np.ndarray], Suggestion],
    keep: Callable[[np.ndarray], str],
) -> Findings:
    """Find the cells that are centred in `own`, a box of the image, from top to bottom.

    `scale` is the image's pixel size over the library's. `suggest` takes a feature vector, and
    `keep` stores a picture and returns its id.
    """
    if (layer := layer_of(image)) != "one":
        return Findings(layer=layer)
    segmentation = segment(image)

    def ask(outline: Outline) -> Suggestion:
        return suggest(describe(image, outline, segmentation, scale=scale).vector)

    cells = []
    for found in sorted(objects_of(segmentation), key=lambda found: found.centre[::-1]):
        x, y = found.centre
        is_own = own[0] <= x <= own[2] and own[1] <= y <= own[3]
        if is_own and (suggestion := _suggestion(found, segmentation.red_cell_diameter_px, ask)):
            side = max(picture_side_px, round(PICTURE_CELLS * found.extent_px))
            sighting = Sighting(
                centre=(to_slide @ (x, y, 1)).round(2).tolist(),
                radius_px=round(found.radius_px * step_of(to_slide), 2),
                picture=keep(_picture(image, found.centre, side, segmentation.background)),
                suggestion=suggestion,
            )
            cells.append(sighting)
    return Findings(layer=layer, cells=cells)


def _suggestion(
    found: Object, red_cell_diameter_px: float | None, ask: Callable[[Outline], Suggestion]
) -> Suggestion | None:
    """Suggest a class, or give None for an ordinary platelet; they are too many to show.

    A large one may be a small cell after all, so the library is asked. A giant one always shows.
    """
    outline, *others = found.outlines
    if outline.nucleated:
        return ONE_OR_TWO if others else CUT_OFF if outline.cut_off else ask(outline)
    size = 2 * found.radius_px / (red_cell_diameter_px or math.inf)
    if size < LARGE_PLATELET or outline.cut_off:
        return None
    suggestion = ask(outline)
    return suggestion if suggestion.label or size >= GIANT_PLATELET else None


def _picture(image: np.ndarray, centre: Point, side: int, glass: tuple[float, ...]) -> np.ndarray:
    left, top = (round(at - side / 2) for at in centre)
    part = image[max(top, 0) : top + side, max(left, 0) : left + side]
    picture = np.full((side, side, 3), glass).astype(np.uint8)
    picture[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return picture
