"""The pixel size that an image file states."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from parfocal.errors import BadInput
from parfocal.images.picture import SUFFIXES, decoding, is_tiff

if TYPE_CHECKING:
    from tifffile import TiffPage

# From oil immersion to a hand lens. TIFF's customary 72 or 300 dpi lie outside.
PLAUSIBLE_PIXEL_UM = (0.02, 25.0)
# Anything coarser shows no cell's parts, and may be a printer's or scanner's: 9,600 dpi is 2.6 µm.
COARSEST_OF_CELLS_UM = 2.0
INCH_UM = 25_400
UNIT_UM = {2: INCH_UM, 3: 10_000, 4: 1_000}  # by TIFF's ResolutionUnit


def pixel_size_of(path: Path) -> float | None:
    """Read the µm per pixel that a picture of cells states, if a microscope could have it."""
    with suppress(BadInput), decoding(path, "image"):  # reading its pixels names any fault
        size_um = _of_tiff(path) if is_tiff(path) else _of_other(path)
        if size_um and size_um <= COARSEST_OF_CELLS_UM:
            return float(f"{size_um:.5g}")  # files keep its reciprocal, rounded
    return None


def width_of(path: Path) -> int:
    """Read a picture's width from its header alone; 1 if that does not tell."""
    with suppress(BadInput), decoding(path, "image"), Image.open(path) as picture:
        return picture.width
    return 1


def plausible_pixel_size(stated_um: str | float | None) -> float | None:
    """Give the stated pixel size in µm, or None if no microscope could have it."""
    try:
        size_um = float(stated_um or 0)
    except ValueError:
        return None
    return size_um if PLAUSIBLE_PIXEL_UM[0] <= size_um <= PLAUSIBLE_PIXEL_UM[1] else None


def pixel_size_of_page(page: TiffPage) -> float | None:
    """Read a TIFF page's µm per pixel, from its description or else its resolution."""
    text = page.description
    if stated := re.search(r"\|MPP = ([^|]+)", text):  # Aperio
        return plausible_pixel_size(stated[1])
    in_other_unit = re.search(r'PhysicalSizeXUnit="(?![µμ]m")', text)
    if not in_other_unit and (stated := re.search(r'PhysicalSizeX="([^"]+)', text)):  # OME
        return plausible_pixel_size(stated[1])
    pixels, units = page.tags.valueof("XResolution", (0, 1))
    in_microns = re.search(r"\nunit=(micron|um|\\u00B5m)", text)  # ImageJ
    unit_um = 1 if in_microns else UNIT_UM.get(page.resolutionunit, 0)
    return plausible_pixel_size(unit_um * units / pixels) if pixels else None


def _of_tiff(path: Path) -> float | None:
    from tifffile import TiffFile

    from parfocal.images.tiff import images_of

    with path.open("rb") as file, TiffFile(file) as tiff:
        return pixel_size_of_page(images_of(tiff)[0].page)


def _of_other(path: Path) -> float | None:
    with Image.open(path, formats=tuple(SUFFIXES)) as picture:
        across, down = map(float, picture.info.get("dpi", (0, 0)))
    is_square = across and math.isclose(across, down, rel_tol=0.01)
    return plausible_pixel_size(INCH_UM / across) if is_square else None
