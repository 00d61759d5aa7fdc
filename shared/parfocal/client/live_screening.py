"""Driving the microscope over a smear, field by field, until the count is full."""

import math
from dataclasses import dataclass

import numpy as np

from parfocal.client.navigation import NavigationCalls
from parfocal.contracts.base import Point
from parfocal.contracts.jobs import Progress
from parfocal.contracts.microscope import Frame, Optics, Status
from parfocal.contracts.screening import (
    Findings,
    Order,
    Plan,
    PlanLiveScreen,
    ScreenFrame,
    ScreenSlide,
    StoreLiveScreen,
)
from parfocal.contracts.screens import ScreenSummary
from parfocal.smears.bearings import Bearings, size_of
from parfocal.smears.groups import with_groups
from parfocal.smears.route import SEAM_UM, middle_of
from parfocal.smears.tally import Tally

REFOCUS_EVERY_UM = 150  # a tilted slide leaves an oil objective's depth of field soon after
COARSEST_MAP = 4  # in a frame's pixels; a coarser map may not confirm where the frame lies
GLANCE_SHRINK = 8
GLASS_LEVELS = 16  # of grey; any cell on the map spans more


@dataclass
class _Drive:
    """What is known while the stage goes from stop to stop."""

    slide: str
    plan: Plan
    status: Status
    optics: Optics
    frame_size: tuple[int, int]
    bearings: Bearings
    focused_at_um: Point = (math.inf, math.inf)

    def place_um(self, stop: Point) -> Point | None:
        """Give the stage's position for a stop, or None beyond its travel."""
        x0, y0, x1, y1 = self.status.travel_um or (0, 0, 0, 0)
        x, y = self.bearings.stage_um(stop, self.optics)
        return (x, y) if x0 <= x <= x1 and y0 <= y <= y1 else None


class LiveScreening(NavigationCalls):
    def _screen_live(self, order: Order, objective: str | None) -> ScreenSummary:
        with self._in_control():
            drive, stops = self._set_out(order, objective)
            tally, fields = Tally(drive.plan), []
            for number, stop in enumerate(stops):
                done, total = (
                    (tally.white_cells, order.count) if order.count else (number, len(stops))
                )
                self._progress(Progress(title=ScreenSlide.title, done=done, total=total))
                fields.append(self._screen_at(drive, stop))
                tally.add(fields[-1])
                if tally.full:
                    break
        self._progress(Progress(title=ScreenSlide.title, done=total, total=total))
        return self._ask(StoreLiveScreen(plan=drive.plan, fields=with_groups(drive.plan, fields)))

    def _set_out(self, order: Order, objective: str | None) -> tuple[_Drive, list[Point]]:
        """Check the order before anything moves, then find how the slide lies."""
        status, slide = self.microscope(), self.slide(order.slide)
        objective = status.lens(objective or status.objective).name
        optics = status.optics(objective)
        query = PlanLiveScreen(order=order, objective=objective, pixel_size_um=optics.pixel_size_um)
        route = self._ask(query)
        finder = _finder(status, objective, slide.pixel_size_um)
        self.objective(finder)
        start = self.go_to(slide.name, middle_of(route.zones[0]))
        bearings = Bearings.of(start.frame, status.optics(finder), start.fix.matrix)
        drive = _Drive(slide.name, route.plan, status, optics, size_of(start.frame), bearings)
        stops = list(bearings.stops(route.zones, optics, drive.frame_size))
        self.objective(objective)
        return drive, stops

    def _screen_at(self, drive: _Drive, stop: Point) -> Findings:
        if self._is_glass_on_map(drive, stop):
            return Findings(layer="empty")
        if (aimed := drive.place_um(stop)) is None:
            return Findings(layer="out of reach")
        frame, located = self._look_from(drive, aimed, stop)
        # A field that lies off its stop would leave a gap beside it.
        if (place := drive.place_um(stop)) and math.dist(place, aimed) > SEAM_UM / 2:
            frame, _ = self._look_from(drive, place, stop)
        matrix = drive.bearings.matrix(frame, drive.optics)
        findings = self._ask(ScreenFrame(plan=drive.plan, image=frame.image, matrix=matrix))
        return findings.model_copy(update={"placed_by_stage": not located})

    def _is_glass_on_map(self, drive: _Drive, stop: Point) -> bool:
        width, height = drive.frame_size
        matrix = drive.bearings.matrix_at(stop, drive.optics, drive.frame_size)
        size = (width // GLANCE_SHRINK, height // GLANCE_SHRINK)
        glance = self.view(drive.slide, matrix * (GLANCE_SHRINK, GLANCE_SHRINK, 1), size)
        return int(np.ptp(glance[..., 1])) < GLASS_LEVELS

    def _look_from(self, drive: _Drive, place_um: Point, stop: Point) -> tuple[Frame, bool]:
        """Take a frame there, and say if it was found on the map, which corrects the bearings."""
        self.move(*place_um)
        if math.dist(place_um, drive.focused_at_um) > REFOCUS_EVERY_UM and self._try_to_focus():
            drive.focused_at_um = place_um
        frame = self.capture()
        if fix := self.locate(
            frame.image, drive.slide, pixel_size_um=frame.pixel_size_um, near=stop
        ):
            drive.bearings = drive.bearings.shifted_to(frame, drive.optics, fix.matrix)
        return frame, fix is not None


def _finder(status: Status, objective: str, map_um: float | None) -> str:
    """Choose the objective to find the place with. With oil on the slide, no dry one will do."""

    def ratio(name: str) -> float:
        return (map_um or 0) / status.optics(name).pixel_size_um

    if ratio(objective) <= COARSEST_MAP or (status.objective and status.lens(status.objective).oil):
        return objective
    dry = [o.name for o in status.objectives if not o.oil and o.name in status.calibration.optics]
    return min([objective, *dry], key=lambda name: abs(math.log(ratio(name))))
