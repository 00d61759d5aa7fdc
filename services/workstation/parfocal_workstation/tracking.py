"""Which slide is on the stage and where, worked out beside the live view so as not to slow it."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing

import cv2
import numpy as np
from pydantic import Field

from parfocal.client import Lab
from parfocal.contracts.base import Model
from parfocal.contracts.marks import LiveView, MarkElsewhere, MarkInField
from parfocal.contracts.message import Account
from parfocal.contracts.microscope import Frame
from parfocal.contracts.slides import Fix, Place, Slide
from parfocal.errors import ParfocalError

LOOK_AGAIN_S = 2  # at a picture that has not changed, for new marks and slides
CHANGED_GREY_LEVELS = 1.5
MARKS_SHOWN = 200
SHARE_OF_TIME = 0.2  # that searching all slides may take


class Whereabouts(Model):
    slide: Slide | None = None  # the last that was recognised
    fix: Fix | None = None  # None while the field is not recognised
    inside: list[MarkInField] = Field(default_factory=list)
    next_mark: MarkElsewhere | None = None
    following: bool = False
    why_not_counted: str | None = None

    def as_shown_to(self, account: Account) -> Whereabouts:
        """Leave out a slide that is not shared with a viewer, and the machine's marks."""
        if account.is_staff or self.slide is None:
            return self
        if not account.may_see(self.slide.case, self.slide.id):
            return Whereabouts()
        inside = [one for one in self.inside if not one.mark.is_the_machines]
        hidden = self.next_mark and self.next_mark.mark.is_the_machines
        return self.model_copy(
            update={"inside": inside, "next_mark": None if hidden else self.next_mark}
        )


class Tracker:
    def __init__(self, lab: Lab) -> None:
        self.whereabouts = Whereabouts()
        self._lab = lab
        self._follower: str | None = None
        self._chosen: Slide | None = None
        self._changed = threading.Condition()
        self._newest: Frame | None = None
        self._closed = False
        self._search_all_after = 0.0
        self._thread = threading.Thread(target=self._track, daemon=True)
        self._thread.start()

    def offer(self, frame: Frame) -> None:
        with self._changed:
            self._newest = frame
            self._changed.notify()

    def follow(self, user: str | None) -> None:
        """Count what is seen towards this user's coverage."""
        self._follower = user
        self._update(following=user is not None)

    def choose(self, slide: Slide) -> None:
        """Show this scan, with its marks and case, of the several that the glass may have."""
        self._chosen = slide

    def notice_holder(self, holder: str | None) -> None:
        if self._follower not in (None, holder):
            self.follow(None)

    def forget(self) -> None:
        """Drop the slide and the place: without pictures, the slide may be changed unseen."""
        self.whereabouts = Whereabouts(following=self._follower is not None)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _track(self) -> None:
        for frame in self._frames():
            chosen = self._chosen
            try:
                if place := self._recognise(frame, chosen):
                    self._follow(self._lab.slide_with_id(place.slide_id), frame, chosen)
            except ParfocalError:
                self._chosen = None
                self.forget()

    def _recognise(self, frame: Frame, chosen: Slide | None) -> Place | None:
        """Look on a known slide, or on all only now and then, to spare the localizer."""
        began = time.monotonic()
        for name in dict.fromkeys(one.name for one in (chosen, self.whereabouts.slide) if one):
            if fix := self._lab.locate(frame.image, name):
                return fix
        if began < self._search_all_after:
            return None
        fix = self._lab.locate(frame.image)
        self._search_all_after = began + (time.monotonic() - began) / SHARE_OF_TIME
        if fix and fix.other_scans:
            return max((fix, *fix.other_scans), key=lambda scan: bool(self._lab.marks(scan.slide)))
        return fix

    def _follow(self, slide: Slide, first: Frame, chosen: Slide | None) -> None:
        """Follow the field until the place is lost, which may mean another slide."""
        follower, frames = self._follower, self._frames(first)
        lab = self._lab.acting_as(follower) if follower else self._lab
        with closing(lab.follow(slide.name, frames, count=follower is not None)) as views:
            for view in views:
                self._show(slide, view)
                if view.fix is None or (self._follower, self._chosen) != (follower, chosen):
                    return

    def _show(self, slide: Slide, view: LiveView) -> None:
        self._update(
            slide=slide,
            fix=view.fix,
            inside=view.inside[:MARKS_SHOWN],
            next_mark=view.next_mark,
            why_not_counted=view.why_not_counted,
        )

    def _update(self, **changes: object) -> None:
        self.whereabouts = self.whereabouts.model_copy(update=changes)

    def _frames(self, first: Frame | None = None) -> Iterator[Frame]:
        """Yield the newest frame each time, skipping those that show nothing new."""
        frame, shown, shown_at, shown_for = first, None, 0.0, None
        while not self._closed:
            if frame:
                small = cv2.resize(frame.image[::4, ::4], (64, 48), interpolation=cv2.INTER_AREA)
                wishes = (self._follower, self._chosen)
                stale = time.monotonic() - shown_at > LOOK_AGAIN_S or wishes != shown_for
                if stale or _differ(small, shown):
                    shown, shown_at, shown_for = small, time.monotonic(), wishes
                    yield frame
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._newest)
                frame, self._newest = self._newest, None


def _differ(one: np.ndarray, other: np.ndarray | None) -> bool:
    return other is None or cv2.norm(one, other, cv2.NORM_L1) / one.size > CHANGED_GREY_LEVELS
