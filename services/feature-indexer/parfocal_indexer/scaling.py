"""The pixel sizes of cells that come together, checked against their red cells."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from statistics import median

from parfocal.cells.scale import contradiction, contradicts, pixel_size_from, scale_of
from parfocal.cells.segmentation import segment
from parfocal.contracts.libraries import NewCell
from parfocal.errors import BadInput
from parfocal.images.picture import read_picture
from parfocal.images.volume import Volume

IMAGES_MEASURED = 15  # of each stated size


class Scales:
    """A few images speak for all that state the same size, or none, since one alone may mislead."""

    def __init__(self, volume: Volume, cells: Sequence[NewCell], library_um: float | None) -> None:
        self._library_um = library_um
        files = defaultdict(set)
        for cell in cells:
            if not cell.estimated_pixel_size_um:
                files[cell.pixel_size_um].add(cell.image.file)
        self._diameters_px = {
            size: _diameter_px(volume, sorted(own)[:IMAGES_MEASURED]) for size, own in files.items()
        }

    def fault(self, cell: NewCell) -> str | None:
        """Say how the red cells contradict a cell's stated pixel size, if they do."""
        stated_um, diameter_px = cell.pixel_size_um, self._diameters_px.get(cell.pixel_size_um)
        if stated_um and diameter_px and contradicts(stated_um * diameter_px):
            return f"its {contradiction(stated_um, diameter_px)}; give the right size"
        return None

    def estimate_um(self, cell: NewCell) -> float | None:
        """Give the pixel size of the images that came with a cell, by their red cells."""
        if cell.estimated_pixel_size_um or not (diameter := self._diameters_px[cell.pixel_size_um]):
            return cell.estimated_pixel_size_um
        if cell.pixel_size_um:
            return pixel_size_from(diameter) if self.fault(cell) else None
        return scale_of(None, diameter, self._library_um or pixel_size_from(diameter)).pixel_size_um

    def to_describe(self, cell: NewCell) -> NewCell:
        """Give a cell with the size to describe it at.

        It has no clinical facts, which an erasure could not reach in a job's steps.
        """
        return NewCell(
            **cell.model_dump(include={"label", "image", "pick"}),
            pixel_size_um=None if self.fault(cell) else cell.pixel_size_um,
            estimated_pixel_size_um=self.estimate_um(cell),
        )


def _diameter_px(volume: Volume, files: Sequence[str]) -> float | None:
    diameters = []
    for file in files:
        with suppress(BadInput):  # describing it will say what is wrong
            diameters.append(segment(read_picture(volume.path(file))).red_cell_diameter_px)
    known = list(filter(None, diameters))
    return median(known) if 3 * len(known) >= len(files) else None
