"""The pixel sizes of cells that come together, checked against their red cells."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from parfocal.cells.conditions import usual_pixel_size_um
from parfocal.cells.description import VERSION
from parfocal.cells.model import Model
from parfocal.cells.scale import contradiction, contradicts, pixel_size_from, scale_of
from parfocal.cells.segmentation import segment
from parfocal.contracts.libraries import Library, NewCell
from parfocal.errors import BadInput
from parfocal.images.picture import read_picture
from parfocal.images.pixel_size import width_of
from parfocal.images.volume import Volume
from parfocal.runtime.service import Context
from parfocal.store.arrays import unpack
from parfocal.store.libraries import arrays_of
from parfocal.store.port import Store

IMAGES_MEASURED = 15
SIMILAR_WIDTHS = 1.1


class Measures(NamedTuple):
    diameter_px: float  # of the red cells
    glass: tuple[float, float, float]


class Scales:
    """A few images speak for all of their stated size and width, since one alone may mislead."""

    def __init__(self, context: Context, cells: Sequence[NewCell], library: Library | None) -> None:
        volume, self._known = context.volume, _conditions_in(context.store, library)
        self.library_um = library.pixel_size_um if library else commonest_pixel_size(cells)
        alike = defaultdict(set)
        for cell in cells:
            if cell.pixel_size_um or not cell.estimated_pixel_size_um:
                width = round(math.log(width_of(volume.path(cell.image.file)), SIMILAR_WIDTHS))
                alike[cell.pixel_size_um, width].add(cell.image.file)
        self._measures: dict[str, Measures] = {}
        for files in alike.values():
            if measures := _measure(volume, sorted(files)[:IMAGES_MEASURED]):
                self._measures |= dict.fromkeys(files, measures)

    def fault(self, cell: NewCell) -> str | None:
        """Say how the red cells contradict a cell's stated pixel size, if they do."""
        stated_um, seen = cell.pixel_size_um, self._measures.get(cell.image.file)
        if stated_um and seen and contradicts(stated_um * seen.diameter_px):
            return f"its {contradiction(stated_um, seen.diameter_px)}; give the right size"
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
        """Estimate as a search does, so that an image is its own nearest match."""
        if cell.estimated_pixel_size_um or not (seen := self._measures.get(cell.image.file)):
            return cell.estimated_pixel_size_um
        usual_um = self.library_um or pixel_size_from(seen.diameter_px)
        if self._known is not None:
            usual_um = usual_pixel_size_um(seen.glass, self._known)
        return scale_of(None, seen.diameter_px, usual_um).pixel_size_um


def commonest_pixel_size(cells: Sequence[NewCell]) -> float | None:
    """Give the size that most cells state, if any does."""
    sizes = Counter(sorted(cell.pixel_size_um for cell in cells if cell.pixel_size_um))
    return sizes.most_common(1)[0][0] if sizes else None


def _conditions_in(store: Store, library: Library | None) -> np.ndarray | None:
    if not (library and library.model and library.version == VERSION):
        return None
    (packed,) = store.get(arrays_of(library), [library.model])
    return Model.from_arrays(unpack(packed)).regression.conditions


def _measure(volume: Volume, files: Sequence[str]) -> Measures | None:
    """Give the measures of the image with the median red cells, if enough show any."""
    measures = []
    for file in files:
        with suppress(BadInput):  # describing it will say what is wrong
            found = segment(read_picture(volume.path(file)))
            if found.red_cell_diameter_px:
                measures.append(Measures(found.red_cell_diameter_px, found.background))
    return sorted(measures)[len(measures) // 2] if 3 * len(measures) >= len(files) else None
