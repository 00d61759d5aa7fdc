"""Red cells as the ruler of a smear."""

RED_CELL_UM = 7.5  # the usual diameter of a human one, on a film


def pixel_size_from(diameter_px: float) -> float:
    """Estimate a pixel's size, in micrometres, from the diameter of the red cells."""
    return RED_CELL_UM / diameter_px
