"""Red cells as the ruler of a smear."""

from typing import Literal, NamedTuple

RED_CELL_UM = 7.4  # the usual diameter of a human one on a film, as segmentation measures it
CONTRADICTION = 1.5  # no anaemia makes red cells so much larger or smaller
SCATTER = 1.2  # of one image's estimate


class Scale(NamedTuple):
    pixel_size_um: float
    source: Literal["stated", "estimated", "unknown"]


def pixel_size_from(diameter_px: float) -> float:
    """Estimate a pixel's size, in micrometres, from the diameter of the red cells."""
    return float(f"{RED_CELL_UM / diameter_px:.3g}")


def contradicts(red_cell_um: float) -> bool:
    """Tell whether a pixel size that makes red cells this wide must be wrong."""
    return not 1 / CONTRADICTION <= red_cell_um / RED_CELL_UM <= CONTRADICTION


def contradiction(stated_um: float, diameter_px: float) -> str:
    """Word the disagreement between a stated pixel size and the red cells."""
    return (
        f"pixel size is stated as {stated_um:.3g} µm, but red cells of {RED_CELL_UM} µm "
        f"make it about {pixel_size_from(diameter_px):.2g} µm"
    )


def scale_of(stated_um: float | None, diameter_px: float | None, usual_um: float) -> Scale:
    """Take an image's stated pixel size, else its red cells', else that of like images.

    Red cells vary, so an estimate that agrees with the usual size gives way to it.
    """
    if stated_um:
        return Scale(stated_um, "stated")
    if not diameter_px:
        return Scale(usual_um, "unknown")
    estimate_um = pixel_size_from(diameter_px)
    agrees = 1 / SCATTER <= estimate_um / usual_um <= SCATTER
    return Scale(usual_um if agrees else estimate_um, "estimated")
