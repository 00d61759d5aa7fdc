"""The cells of one field, whether it comes from a map or from a camera."""

from collections.abc import Callable

import numpy as np

from parfocal.cells.description import describe
from parfocal.cells.outline import Outline, Segmentation
from parfocal.cells.segmentation import segment
from parfocal.contracts.base import Box, Point
from parfocal.contracts.screening import Findings, Sighting
from parfocal.contracts.screens import Suggestion
from parfocal.slides.pose import step_of
from parfocal.smears.layer import layer_of
from parfocal.smears.route import middle_of

LARGE_PLATELET = 0.6  # of a red cell's diameter
PICTURE_RADII = 1.2  # at least, so that even the largest cell shows whole
CUT_OFF = Suggestion(
    label=None, reason="cut_off", explanation="The edge of the picture cuts the cell off."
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
    """Those that are centred in `own`, a box of the image, from its top to its bottom.

    `scale` is the image's pixel size over the library's. `suggest` takes a feature vector, and
    `keep` stores a picture and returns its id.
    """
    if (layer := layer_of(image)) != "one":
        return Findings(layer=layer)
    segmentation = segment(image)
    cells = []
    for outline in sorted(segmentation.objects, key=lambda outline: middle_of(outline.box)[::-1]):
        x, y = middle_of(outline.box)
        if own[0] <= x <= own[2] and own[1] <= y <= own[3] and _matters(outline, segmentation):
            vector = describe(image, outline, segmentation, scale=scale).vector
            side = max(picture_side_px, round(PICTURE_RADII * max(outline.mask.shape)))
            sighting = Sighting(
                centre=(to_slide @ (x, y, 1)).round(2).tolist(),
                radius_px=round(_diameter_px(outline) / 2 * step_of(to_slide), 2),
                picture=keep(_picture(image, (x, y), side, segmentation.background)),
                suggestion=CUT_OFF if outline.cut_off else suggest(vector),
            )
            cells.append(sighting)
    return Findings(layer=layer, cells=cells)


def _diameter_px(outline: Outline) -> float:
    return 2 * float(np.sqrt(np.count_nonzero(outline.mask) / np.pi))


def _matters(outline: Outline, segmentation: Segmentation) -> bool:
    """Ordinary platelets are too many to show. A large one may be a small cell after all."""
    red_cell_px = segmentation.red_cell_diameter_px or np.inf
    return outline.nucleated or _diameter_px(outline) >= LARGE_PLATELET * red_cell_px


def _picture(image: np.ndarray, centre: Point, side: int, glass: tuple[float, ...]) -> np.ndarray:
    left, top = (round(at - side / 2) for at in centre)
    part = image[max(top, 0) : top + side, max(left, 0) : left + side]
    picture = np.full((side, side, 3), glass).astype(np.uint8)
    picture[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return picture
