"""The pixel sizes of cells that come together, checked against their red cells."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from statistics import median

from parfocal.cells.scale import contradiction, contradicts, pixel_size_from, scale_of
from parfocal.cells.segmentation import segment
from parfocal.contracts.libraries import NewCell
from parfocal.errors import BadInput
from parfocal.images.picture import read_picture
from parfocal.images.pixel_size import width_of
from parfocal.images.volume import Volume

IMAGES_MEASURED = 15
SIMILAR_WIDTHS = 1.1


class Scales:
    """A few images speak for all of their stated size and width, since one alone may mislead."""

    def __init__(self, volume: Volume, cells: Sequence[NewCell], library_um: float | None) -> None:
        self._library_um = library_um
        alike = defaultdict(set)
        for cell in cells:
            if cell.pixel_size_um or not cell.estimated_pixel_size_um:
                width = round(math.log(width_of(volume.path(cell.image.file)), SIMILAR_WIDTHS))
                alike[cell.pixel_size_um, width].add(cell.image.file)
        self._diameters_px: dict[str, float | None] = {}
        for files in alike.values():
            diameter_px = _diameter_px(volume, sorted(files)[:IMAGES_MEASURED])
            self._diameters_px |= dict.fromkeys(files, diameter_px)

    def fault(self, cell: NewCell) -> str | None:
        """Say how the red cells contradict a cell's stated pixel size, if they do."""
        stated_um, diameter_px = cell.pixel_size_um, self._diameters_px.get(cell.image.file)
        if stated_um and diameter_px and contradicts(stated_um * diameter_px):
            return f"its {contradiction(stated_um, diameter_px)}; give the right size"
        return None

    def to_describe(self, cell: NewCell) -> NewCell:
        """Give a cell with the size to describe it at.

        It has no clinical facts, which an erasure could not reach in a job's steps.
        """
        stated_um = None if self.fault(cell) else cell.pixel_size_um
        return NewCell(
            **cell.model_dump(include={"label", "image", "pick"}),
            pixel_size_um=stated_um,
            estimated_pixel_size_um=None if stated_um else self._estimate_um(cell),
        )

    def _estimate_um(self, cell: NewCell) -> float | None:
        if cell.estimated_pixel_size_um or not (diameter := self._diameters_px[cell.image.file]):
            return cell.estimated_pixel_size_um
        return scale_of(None, diameter, self._library_um or pixel_size_from(diameter)).pixel_size_um


def _diameter_px(volume: Volume, files: Sequence[str]) -> float | None:
    diameters = []
    for file in files:
        with suppress(BadInput):  # describing it will say what is wrong
            diameters.append(segment(read_picture(volume.path(file))).red_cell_diameter_px)
    known = list(filter(None, diameters))
    return median(known) if 3 * len(known) >= len(files) else None
