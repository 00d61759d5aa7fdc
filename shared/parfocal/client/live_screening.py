"""Driving the microscope over a smear, field by field, until the count is full."""

import math
from collections.abc import Iterator

import numpy as np

from parfocal.client.navigation import NavigationCalls
from parfocal.contracts.base import Point
from parfocal.contracts.jobs import Progress
from parfocal.contracts.microscope import Frame, Optics, Status
from parfocal.contracts.screening import (
    Findings,
    Order,
    PlanLiveScreen,
    Route,
    ScreenFrame,
    ScreenSlide,
    StoreLiveScreen,
)
from parfocal.contracts.screens import ScreenSummary
from parfocal.smears.bearings import Bearings
from parfocal.smears.route import SEAM_UM, middle_of
from parfocal.smears.tally import Tally

REFOCUS_EVERY_UM = 150  # a tilted slide leaves an oil objective's depth of field soon after
APPROACHES = 2  # to a stop, if the map shows that the first has missed it


class LiveScreening(NavigationCalls):
    def _screen_live(self, order: Order, objective: str | None) -> ScreenSummary:
        with self._in_control():
            status = self.microscope()
            objective = status.lens(objective or status.objective).name
            pixel_size_um = status.optics(objective).pixel_size_um
            query = PlanLiveScreen(order=order, objective=objective, pixel_size_um=pixel_size_um)
            route = self._ask(query, Route)
            tally, fields = Tally(route.plan), []
            for field, stops in self._fields(order.slide, route, status, objective):
                fields.append(field)
                tally.add(field)
                if tally.full:
                    break
                done = tally.white_cells if order.count else len(fields) - 1
                self._say_screened(done, order.count or stops)
        self._say_screened(1, 1)
        return self._ask(StoreLiveScreen(plan=route.plan, fields=fields), ScreenSummary)

    def _say_screened(self, done: int, total: int) -> None:
        self._progress(Progress(title=ScreenSlide.title, done=done, total=total))

    def _fields(
        self, slide: str, route: Route, status: Status, objective: str
    ) -> Iterator[tuple[Findings, int]]:
        """What each stop shows, and how many stops there are."""
        finder = _finder(status, objective, self.slide(slide).pixel_size_um)
        start = self.go_to(slide, middle_of(route.zones[0]), objective=finder)
        bearings = Bearings.of(start.frame, status.optics(finder), start.fix.matrix)
        self.objective(objective)
        optics, (height, width, _) = status.optics(objective), start.frame.image.shape
        stops = list(bearings.stops(route.zones, optics, (width, height)))
        focused_at = (math.inf, math.inf)
        for stop in stops:
            place = bearings.stage_um(stop, optics)
            if not _within(status, place):
                continue
            self.move(*place)
            if math.dist(place, focused_at) > REFOCUS_EVERY_UM and self._try_to_focus():
                focused_at = place
            frame, bearings, located = self._look_at(slide, stop, bearings, optics)
            query = ScreenFrame(
                plan=route.plan, image=frame.image, matrix=bearings.matrix(frame, optics)
            )
            findings = self._ask(query, Findings)
            yield findings.model_copy(update={"placed_by_stage": not located}), len(stops)

    def _look_at(
        self, slide: str, stop: Point, bearings: Bearings, optics: Optics
    ) -> tuple[Frame, Bearings, bool]:
        """The frame, the bearings as the map corrects them, and whether it could."""
        located = False
        for approach in range(1, APPROACHES + 1):
            frame = self.capture()
            fix = self.locate(frame.image, slide, pixel_size_um=frame.pixel_size_um, near=stop)
            if fix is None:
                break
            aimed = bearings.stage_um(stop, optics)
            bearings, located = bearings.shifted_to(frame, optics, fix.matrix), True
            place = bearings.stage_um(stop, optics)
            if math.dist(aimed, place) <= SEAM_UM / 2 or approach == APPROACHES:
                break
            self.move(*place)
        return frame, bearings, located


def _finder(status: Status, objective: str, map_um: float | None) -> str:
    """The objective to find the place with: a coarse map cannot confirm a strong one's field."""
    if not map_um or not status.turns_nosepiece or status.lens(status.objective).oil:
        return objective
    dry = [o.name for o in status.objectives if not o.oil and o.name in status.calibration.optics]
    return min(
        [objective, *dry], key=lambda name: abs(np.log(status.optics(name).pixel_size_um / map_um))
    )


def _within(status: Status, place: Point) -> bool:
    x0, y0, x1, y1 = status.travel_um or (0, 0, 0, 0)
    return x0 <= place[0] <= x1 and y0 <= place[1] <= y1
