"""Finding the focus: climb in long strides, then close in."""

import numpy as np

from parfocal.contracts.microscope import Focused
from parfocal.errors import NotFound
from parfocal.slides.sharpness import focus_score, has_detail, octave_energies, vertex
from parfocal_gateway.microscope import Microscope
from parfocal_gateway.tasks import Run

FIRST_STRIDE = 4  # in depths of field
LAST_STRIDE = 0.5
REACH_UM = 150  # either way; further for a weak objective
LEAST_PEAK = 0.15  # above the worst frame's score, or it is dirt on the camera, or noise


def autofocus(scope: Microscope, run: Run) -> Focused:
    """Move to the sharpest focus within reach.

    Raises NotFound, with the focus back where it was, if there is nothing to focus on.
    """
    start_um, depth_um = scope.focus_um(), scope.lens().depth_of_field_um
    least, greatest = scope.focus_range_um()
    reach_um = max(REACH_UM, 2 * FIRST_STRIDE * depth_um)
    low, high = max(least, start_um - reach_um), min(greatest, start_um + reach_um)
    seen: dict[float, np.ndarray] = {}

    def score(focus_um: float) -> float:
        focus_um = round(float(np.clip(focus_um, low, high)), 3)
        if focus_um not in seen:
            scope.focus_to(float(np.clip(focus_um, least, greatest)), run)
            seen[focus_um] = octave_energies(scope.grab(run))
        return focus_score(seen[focus_um])

    def best() -> float:
        return max(seen, key=score)

    def stands_out() -> bool:
        return has_detail(seen[best()]) and score(best()) - min(map(score, seen)) > LEAST_PEAK

    score(start_um)
    stride_um = FIRST_STRIDE * depth_um
    while True:
        score(start_um - stride_um), score(start_um + stride_um)
        if stands_out() or (start_um - stride_um <= low and start_um + stride_um >= high):
            break
        stride_um *= 2
    while stands_out():
        around = best()
        scores = np.array([score(around + way * stride_um) for way in (-1, 0, 1)])
        if best() != around:
            continue
        if stride_um > LAST_STRIDE * depth_um:
            stride_um /= 2
        elif low <= around - stride_um and around + stride_um <= high:
            scope.focus_to(around + vertex(scores) * stride_um, run)
            return Focused(focus_um=scope.focus_um(), frames=len(seen))
        else:
            scope.focus_near(start_um, run)
            raise NotFound(f"the sharpest focus lies beyond {around:g} µm, where the search ends")
    scope.focus_near(start_um, run)
    raise NotFound("there is nothing to focus on here")


def try_autofocus(scope: Microscope, run: Run) -> float | None:
    """Autofocus, and give the focus in µm; None without a motor or anything to focus on."""
    try:
        return autofocus(scope, run).focus_um if scope.description.focus else None
    except NotFound:
        return None
