"""Following a slide that a person moves: the position, the marks, and what has been looked at."""

import math
import time
from collections.abc import Generator, Iterable, Iterator
from functools import partial

import numpy as np

from parfocal.client.link import Image, pixels
from parfocal.client.marks import MarkCalls
from parfocal.client.microscope import MicroscopeCalls
from parfocal.contracts.marks import (
    AddCoverage,
    ClearCoverage,
    Coverage,
    GetCoverage,
    LiveView,
    MarkElsewhere,
    MarkInField,
)
from parfocal.contracts.microscope import Frame, Position
from parfocal.contracts.slides import Fix
from parfocal.marks.geometry import invert, place_in_field

SYNC_EVERY_S = 2
COARSEST_PIXEL_UM = 1.25  # a 10x objective's, on most cameras
LEAST_ZOOM = 0.4  # the same on a scan at 20x, for a slide of unknown pixel size
SAMPLE_SIDE = 256
SHARP_ENOUGH = 0.45  # of the crispness of the same place on the map


class FollowCalls(MarkCalls, MicroscopeCalls):
    def follow(
        self, slide: str, frames: Iterable[Image | Frame] | None = None, *, count: bool = True
    ) -> Generator[LiveView]:
        """Yield a view for each frame of the microscope's camera, or of `frames`.

        With `count`, sharp, located frames at screening magnification are saved as your coverage.
        """
        trail, near, pixel_size_um = _Trail(self, slide, count), None, None
        try:
            for frame in self._live_frames() if frames is None else map(_as_frame, frames):
                pixel_size_um = frame.pixel_size_um or pixel_size_um
                if fix := self.locate(frame.image, slide, near=near, pixel_size_um=pixel_size_um):
                    near, pixel_size_um = fix.centre, fix.field_pixel_size_um
                    yield trail.view(frame, fix)
                else:
                    yield LiveView(frame=frame, why_not_counted="not located")
                if time.monotonic() - trail.synced > SYNC_EVERY_S:
                    trail.save()
                    trail.load_marks()
        finally:
            trail.save()

    def coverage(self, slide: str, *, user: str | None = None) -> Coverage:
        """Read which parts of a slide you, or another user, have looked at."""
        return self._ask(GetCoverage(slide=slide, user=user))

    def clear_coverage(self, slide: str) -> None:
        """Forget what you have looked at, to screen the slide afresh."""
        self._ask(ClearCoverage(slide=slide))

    def picture_of_coverage(self, slide: str, *, user: str | None = None) -> np.ndarray:
        """Draw the slide's overview, darkened where the user has not looked."""
        from parfocal.pictures.slides import draw_coverage

        coverage = self.coverage(slide, user=user)
        return draw_coverage(coverage, self.slide(slide), partial(self.view, slide))

    def _live_frames(self) -> Iterator[Frame]:
        while True:
            yield self.capture(live=True)


def _as_frame(image: Image | Frame) -> Frame:
    if isinstance(image, Frame):
        return image
    return Frame(image=pixels(image), position=Position(), pixel_size_um=None)


class _Trail:
    def __init__(self, lab: FollowCalls, slide: str, count: bool) -> None:
        self._lab, self._slide, self._count = lab, slide, count
        self._coverage = lab.coverage(slide)
        self._unsaved: list[int] = []
        self._stamp: str | None = None
        self.load_marks()

    def load_marks(self) -> None:
        self.synced = time.monotonic()
        if self._stamp == (stamp := self._lab._marks_stamp(self._slide)):
            return
        self._stamp, self._marks = stamp, self._lab.marks(self._slide)
        points = [np.array(mark.figure.points) for mark in self._marks]
        self._centres = np.reshape([mark.figure.centre for mark in self._marks], (-1, 2))
        self._radii = np.array([math.hypot(*np.ptp(ring, axis=0)) / 2 for ring in points])

    def save(self) -> None:
        if self._unsaved:
            self._lab._ask(AddCoverage(slide=self._slide, squares=self._unsaved))
            self._unsaved = []

    def view(self, frame: Frame, fix: Fix) -> LiveView:
        size = (frame.image.shape[1], frame.image.shape[0])
        to_field = invert(fix.matrix)
        fault = self._fault(frame.image, fix) if self._count else "not counting"
        if fault is None:
            self._cover(fix, to_field, size)

        def sight(row: int) -> MarkInField | MarkElsewhere:
            return place_in_field(self._marks[row], to_field, size, fix.field_pixel_size_um)

        distances = np.hypot(*(self._centres - fix.centre).T)
        order = np.argsort(distances, kind="stable")
        within_reach = distances - self._radii <= math.hypot(*size) / 2 / fix.zoom
        nearby, unseen = (
            map(sight, order[within_reach[order]]),
            map(sight, order[~self._seen()[order]]),
        )
        return LiveView(
            frame=frame,
            fix=fix,
            inside=[seen for seen in nearby if isinstance(seen, MarkInField)],
            next_mark=next((far for far in unseen if isinstance(far, MarkElsewhere)), None),
            counted=fault is None,
            why_not_counted=fault,
        )

    def _seen(self) -> np.ndarray:
        last = np.array(self._coverage.seen.shape[::-1]) - 1
        columns, rows = (self._centres // self._coverage.square_px).clip(0, last).astype(int).T
        return self._coverage.seen[rows, columns] > 0

    def _fault(self, image: np.ndarray, fix: Fix) -> str | None:
        # Sharpness is judged against the map, since some tissue is smooth in any focus.
        import cv2

        from parfocal.slides.sharpness import crispness, octave_energies

        pixel_um = fix.field_pixel_size_um
        if pixel_um > COARSEST_PIXEL_UM if pixel_um else fix.zoom < LEAST_ZOOM:
            return "too weak an objective"
        shrink = max(round(fix.zoom), 1)  # the map has no detail finer than its own pixels
        side = min(SAMPLE_SIDE, min(image.shape[:2]) // shrink)
        top, left = ((length - side * shrink) // 2 for length in image.shape[:2])
        sample = image[top : top + side * shrink, left : left + side * shrink]
        sample = cv2.resize(sample, (side, side), interpolation=cv2.INTER_AREA)
        matrix = fix.matrix @ [[shrink, 0, left], [0, shrink, top], [0, 0, 1]]
        expected = self._lab.view(self._slide, matrix, (side, side))
        seen, mapped = (crispness(octave_energies(one)) for one in (sample, expected))
        return "blurred" if seen < SHARP_ENOUGH * mapped else None

    def _cover(self, fix: Fix, to_field: np.ndarray, size: tuple[int, int]) -> None:
        """Cover only squares that lie wholly in the field."""
        seen, square = self._coverage.seen, self._coverage.square_px
        reach = math.hypot(*size) / 2 / fix.zoom
        columns, rows = (
            np.arange(
                max(int((at - reach) / square), 0), min(int((at + reach) / square) + 1, count)
            )
            for at, count in zip(fix.centre, seen.shape[::-1], strict=True)
        )
        columns, rows = (axis.ravel() for axis in np.meshgrid(columns, rows))
        middles = (np.column_stack([columns, rows]) + 0.5) * square @ to_field[:, :2].T + to_field[
            :, 2
        ]
        margin = np.abs(to_field[:, :2]).sum(axis=1) * square / 2
        new = ((middles >= margin) & (middles <= size - margin)).all(axis=1) & (
            seen[rows, columns] == 0
        )
        seen[rows[new], columns[new]] = 1
        self._unsaved += (rows[new] * seen.shape[1] + columns[new]).tolist()
