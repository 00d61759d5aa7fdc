"""Measuring the microscope from its own pictures of a slide."""

import cv2
import numpy as np

from parfocal.contracts.microscope import Calibrate, Calibration, Optics
from parfocal.errors import BadInput, NotFound
from parfocal.slides.sharpness import find_piece, middle
from parfocal_gateway.autofocus import autofocus
from parfocal_gateway.description import Objective
from parfocal_gateway.microscope import Microscope
from parfocal_gateway.tasks import Run

MAX_BACKLASH_UM = 60
PIECE = 0.35  # of the frame, that is looked for after a move
STRIDE = 0.25  # of the frame's short side
CAUTIOUS_FIELD_UM = 400  # times the magnification: less than any camera sees
LEAST_CORRELATION = 0.5
MOST_SKEW = 0.03
NO_DETAIL = "the picture has too little detail to follow; move to stained tissue and try again"


def calibrate(scope: Microscope, command: Calibrate, run: Run) -> Calibration:
    """Measure each objective's scale, turn and offset, and the stage's backlash.

    It goes from the weakest objective to the strongest. Nothing is kept unless all of it succeeds.
    """
    description, before = scope.description, scope.calibration
    dry = [lens for lens in description.objectives if not lens.oil] or description.objectives
    chosen = [description.lens(name) for name in command.objectives or ()] or dry
    lenses = _with_anchor(scope, sorted(set(chosen), key=lambda lens: lens.magnification))
    first, home_um = scope.position().objective, scope.stage_um()
    low, high = scope.travel_um()
    if (home_um - low < 2 * MAX_BACKLASH_UM).any() or (high - home_um < 2 * MAX_BACKLASH_UM).any():
        raise BadInput("the stage is too near the end of its travel to calibrate")

    optics, backlash_um = {}, before.backlash_um
    previous: tuple[Optics, np.ndarray, float] | None = None
    for done, lens in enumerate(lenses):
        run.progress(f"calibrate {lens.name}", done, len(lenses))
        scope.change_objective(lens, run)
        _approach(scope, home_um, run)
        if description.focus:
            autofocus(scope, run)
        focus_um = scope.focus_um() if description.focus else 0
        picture = scope.grab(run)
        matrix = _travel_per_pixel(scope, lens, home_um, picture, run)
        found = Optics(travel_um_per_px=matrix.tolist())
        if previous:
            offset_um = _offset_um(*previous[:2], found, picture)
            offset_um = previous[0].offset_um + np.append(offset_um, focus_um - previous[2])
        else:
            offset_um = np.array(before.optics.get(lens.name, found).offset_um)
        optics[lens.name] = found.model_copy(update={"offset_um": tuple(offset_um.tolist())})
        previous = (optics[lens.name], picture, focus_um)
        # The strongest objective measures it best, if the play leaves the place in view.
        backlash_um = _backlash_um(scope, matrix, home_um, picture, run) or backlash_um

    scope.remember(calibration=Calibration(backlash_um=backlash_um, optics=before.optics | optics))
    _approach(scope, home_um, run)
    if (
        first in scope.calibration.optics
        and not lenses[-1].oil
        and description.nosepiece
        and not description.lens(first).oil
    ):
        scope.change_objective(description.lens(first), run)
    return scope.calibration


def _with_anchor(scope: Microscope, lenses: list[Objective]) -> list[Objective]:
    # Offsets are measured along a chain, which must start at a calibrated objective if any is.
    known = [lens for lens in scope.description.objectives if lens.name in scope.calibration.optics]
    if not known or lenses[0] in known:
        return lenses
    strength = lenses[0].magnification
    anchor = min(known, key=lambda lens: abs(np.log(lens.magnification / strength)))
    return [anchor, *(lens for lens in lenses if lens != anchor)]


def _approach(scope: Microscope, target_um: np.ndarray, run: Run, side: int = -1) -> None:
    """Arrive from one side, so that the play is always taken up in the same way."""
    scope.move_to(target_um + side * MAX_BACKLASH_UM, run, compensate=False)
    scope.move_to(target_um, run, compensate=False)


def _drift_px(scope: Microscope, picture: np.ndarray, run: Run) -> np.ndarray | None:
    """Measure how far the middle of the frame has moved over what the picture showed."""
    offset, correlation = find_piece(middle(picture, PIECE), scope.grab(run))
    return -offset if correlation > LEAST_CORRELATION else None


def _travel_per_pixel(
    scope: Microscope, lens: Objective, home_um: np.ndarray, picture: np.ndarray, run: Run
) -> np.ndarray:
    def drift_after(travel_um: np.ndarray) -> np.ndarray:
        _approach(scope, home_um + travel_um, run)
        if (drift := _drift_px(scope, picture, run)) is None:
            raise NotFound(NO_DETAIL)
        return drift

    # Lengthen a step until it shows the scale roughly, then stride to each side.
    wanted_px = STRIDE * min(picture.shape[:2])
    step_um = STRIDE * CAUTIOUS_FIELD_UM / lens.magnification
    for _ in range(6):
        if (length_px := float(np.hypot(*drift_after(np.array([step_um, 0]))))) > wanted_px / 5:
            break
        step_um *= 3
    else:
        raise NotFound("the picture does not move with the stage; is there dirt on the camera?")
    travels = step_um * wanted_px / length_px * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
    drifts = np.array([drift_after(travel) for travel in travels])
    matrix = np.linalg.lstsq(drifts - drifts.mean(axis=0), travels)[0].T
    longest, shortest = np.linalg.svd(matrix)[1]
    misfit = np.abs(drifts @ matrix.T - travels).max() / np.abs(travels).max()
    if max(1 - shortest / longest, misfit) > MOST_SKEW:
        raise NotFound("the picture does not follow the stage evenly; check that the slide is held")
    return matrix


def _backlash_um(
    scope: Microscope, matrix: np.ndarray, home_um: np.ndarray, picture: np.ndarray, run: Run
) -> tuple[float, float] | None:
    _approach(scope, home_um, run, side=1)
    if (drift := _drift_px(scope, picture, run)) is None:
        return None
    x_um, y_um = np.maximum(matrix @ drift, 0).tolist()
    return x_um, y_um


def _offset_um(
    known: Optics, known_picture: np.ndarray, new: Optics, new_picture: np.ndarray
) -> np.ndarray:
    """Find the travel that brings the known objective's middle to that of the new one."""
    if new.pixel_size_um > known.pixel_size_um:
        return -_offset_um(new, new_picture, known, known_picture)
    scale = new.pixel_size_um / known.pixel_size_um
    piece = cv2.resize(new_picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    offset_px, correlation = find_piece(middle(piece, min(0.5 / scale, 1)), known_picture)
    if correlation < LEAST_CORRELATION:
        raise NotFound("two objectives show too little in common to measure their offset")
    return -known.matrix @ offset_px
