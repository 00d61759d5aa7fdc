"""Driving back to a place on a slide: locate, move, look again, correct."""

import cmath
import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from parfocal.client.marks import MarkCalls
from parfocal.client.microscope import MicroscopeCalls
from parfocal.contracts.base import Point
from parfocal.contracts.jobs import Progress
from parfocal.contracts.marks import Arrival, Mark
from parfocal.contracts.microscope import Frame, Position, SetObjective, Status
from parfocal.contracts.slides import ConfirmPlace, Fix
from parfocal.errors import BadInput, NotFound, Unavailable, Unknown, WrongSlide
from parfocal.marks.geometry import apply, invert

ARRIVED_UM = 0.25
ARRIVED_PX = 0.1  # a weak objective can tell no better
GOOD_ENOUGH_PX = 3  # for a stage whose steps are coarse
MAX_MOVES = 6
SHORT_MOVE_UM = 200
WIDER = 4
COARSEST = 5.1  # slide pixels in one of the camera's, at which fields are surely found
SEARCH_STOPS = 60
SEARCH_RADIUS_UM = 6000
GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class NavigationCalls(MarkCalls, MicroscopeCalls):
    def go_to_mark(self, mark: Mark | str, *, objective: str | None = None) -> Arrival:
        """Bring a mark to the middle of the field, in focus, however the slide was put back."""
        mark = self.mark_history(mark)[-1]
        if mark.removed:
            raise Unknown(f"mark {mark.id} was removed; restore it first")
        slide = self.slide_with_id(mark.slide_id)
        arrival = self.go_to(slide.name, mark.figure.centre, objective=objective)
        return arrival.model_copy(update={"mark": mark})

    def go_to(self, slide: str, point: Point, *, objective: str | None = None) -> Arrival:
        """Drive to any point of a slide, in its level-0 pixels, as `go_to_mark` does to a mark."""
        with self._in_control():
            status = self.microscope()
            wanted = status.lens(objective or status.objective).name
            if status.travel_um is None:
                raise BadInput("this microscope's stage is worked by hand; follow shows the way")
            status.optics(wanted)
            # The wider of the two fields finds the place; the wanted one need only confirm it.
            if status.objective not in status.calibration.optics or (
                status.lens(wanted).magnification < status.lens(status.objective).magnification
            ):
                self.objective(wanted)
            frame, fix, searched = self._first_fix(slide)
            for moves in range(MAX_MOVES + 1):
                self._progress(Progress(title="go to the mark", done=moves, total=MAX_MOVES + 1))
                way_um = _way_um(status, frame, fix, point)
                error_um, pixel_um = math.hypot(*way_um), frame.pixel_size_um or 0
                enough_px = GOOD_ENOUGH_PX if moves == MAX_MOVES else ARRIVED_PX
                in_place = frame.position.objective == wanted
                if in_place and error_um <= max(ARRIVED_UM, enough_px * pixel_um):
                    break
                if moves == MAX_MOVES:
                    raise Unavailable(f"the stage stays {error_um:.1f} µm from the mark")
                # A long move may miss by more than a strong objective sees.
                if in_place or error_um > SHORT_MOVE_UM:
                    now = self.move(*way_um, relative=True)
                else:
                    now = self._drive(SetObjective, Position, objective=wanted, by_um=way_um)
                if not in_place or error_um > SHORT_MOVE_UM:
                    self._try_to_focus()
                turn = _turn(status, frame.position, fix, now)
                frame, fix = self._look_again(slide, point, turn)
            self._progress(Progress(title="go to the mark", done=1, total=1))
            return Arrival(error_um=error_um, moves=moves, searched=searched, frame=frame, fix=fix)

    def centre_on(self, x_px: float, y_px: float) -> Position:
        """Bring to the middle of the frame what is now this far right of it and below it."""
        status = self.microscope()
        x_um, y_um = status.optics(status.objective).matrix @ (x_px, y_px)
        return self.move(x_um, y_um, relative=True)

    def _look_again(self, slide: str, point: Point, turn: np.ndarray) -> tuple[Frame, Fix]:
        frame = self.capture()
        expected = np.column_stack([turn, point - turn @ _middle(frame)])
        confirming = ConfirmPlace(image=frame.image, slide=slide, matrix=expected)
        if fix := self._ask(confirming).fix or self.locate(
            frame.image, slide, pixel_size_um=frame.pixel_size_um, near=point
        ):
            return frame, fix
        raise NotFound(
            "the stage is where the mark should be, but the field there cannot be recognised, "
            "so the position is unconfirmed; try a weaker objective"
        )

    def _first_fix(self, slide: str) -> tuple[Frame, Fix, int]:
        for searched, _ in enumerate(self._places_to_look(slide)):
            self._progress(Progress(title="find the place", done=searched, total=SEARCH_STOPS + 2))
            if sighting := self._recognise(slide):
                return *sighting, searched
        raise NotFound(f"nothing within {SEARCH_RADIUS_UM / 1000:g} mm looks like slide {slide!r}")

    def _places_to_look(self, slide: str) -> Iterator[None]:
        """Look here; here with the widest useful field that needs no person; then in a spiral."""
        yield
        now = self.microscope()
        if now.turns_nosepiece and not now.lens(now.objective).oil:
            dry = [o for o in now.objectives if not o.oil and o.name in now.calibration.optics]
            coarsest_um = COARSEST * (self.slide(slide).pixel_size_um or math.inf)
            useful = [lens for lens in dry if (lens.pixel_size_um or 0) <= coarsest_um] or dry
            if (widest := min(useful, key=lambda lens: lens.magnification)).name != now.objective:
                self.objective(widest.name)
                yield
        start = complex(now.x_um or 0, now.y_um or 0)
        frame = self.capture()
        field_um = min(frame.image.shape[:2]) * (frame.pixel_size_um or 0)
        x0, y0, x1, y1 = now.travel_um or (0, 0, 0, 0)
        for stop in range(1, SEARCH_STOPS + 1):
            # Close together at first, then as far apart as it takes to reach the edge.
            radius_um = max(0.6 * field_um * stop**0.5, SEARCH_RADIUS_UM * (stop / SEARCH_STOPS))
            place = start + cmath.rect(radius_um, stop * GOLDEN_ANGLE)
            if radius_um <= SEARCH_RADIUS_UM and x0 <= place.real <= x1 and y0 <= place.imag <= y1:
                self.move(place.real, place.imag)
                yield
        self.move(start.real, start.imag)

    def _recognise(self, slide: str) -> tuple[Frame, Fix] | None:
        from parfocal.slides.sharpness import has_detail, octave_energies

        frame = self.capture()
        fix = self.locate(frame.image, slide, pixel_size_um=frame.pixel_size_um)
        # Far out of focus, tissue looks like glass.
        if self._try_to_focus() or (not fix and has_detail(octave_energies(frame.image))):
            frame = self.capture()
            fix = self.locate(frame.image, slide, pixel_size_um=frame.pixel_size_um)
            if not fix and (other := self.locate(frame.image, pixel_size_um=frame.pixel_size_um)):
                self._refuse_other_glass(other, slide, frame)
        return (frame, fix) if fix else None

    def _refuse_other_glass(self, other: Fix, slide: str, frame: Frame) -> None:
        # It may be a finer scan of the same glass, which a wider view of it would show.
        turn = other.matrix[:, :2] * WIDER
        wide = np.column_stack([turn, other.centre - turn @ _middle(frame)])
        if not self.locate(self.view(other.slide, wide, frame.image.shape[1::-1]), slide):
            raise WrongSlide(f"the slide on the stage is {other.slide!r}, not {slide!r}")

    def _try_to_focus(self) -> bool:
        with suppress(NotFound):
            return self.microscope().focus_um is not None and bool(self.autofocus())
        return False


def _way_um(status: Status, frame: Frame, fix: Fix, point: Point) -> Point:
    """Compute the stage travel that brings a point of the slide to the middle of the frame."""
    (in_frame,) = apply(invert(fix.matrix), [point])
    x_um, y_um = status.optics(frame.position.objective).matrix @ (in_frame - _middle(frame))
    return x_um, y_um


def _turn(status: Status, then: Position, fix: Fix, now: Position) -> np.ndarray:
    """Predict the linear part of a fix, as it will be through the objective now in place."""
    before, after = (status.optics(position.objective).matrix for position in (then, now))
    return fix.matrix[:, :2] @ np.linalg.solve(before, after)


def _middle(frame: Frame) -> np.ndarray:
    return np.array(frame.image.shape[1::-1]) / 2
