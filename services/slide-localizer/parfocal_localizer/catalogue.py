"""The localizer's copy of the slide catalogue."""

import threading
from collections.abc import Callable
from typing import Any

from parfocal.contracts.message import Request
from parfocal.contracts.slides import FollowSlides, GetSlide, GetSlideById, Slide, SlideChanges


class Catalogue:
    """It catches up before each use, so that a caller finds what they have just added."""

    def __init__(self, ask: Callable[[Request], Any]) -> None:
        self._ask = ask
        self._lock = threading.Lock()
        self._cursor = ("", 0)
        self._slides: dict[str, Slide] = {}

    def named(self, name: str) -> Slide:
        return self._ask(GetSlide(slide=name))

    def with_id(self, slide_id: str) -> Slide:
        return self._ask(GetSlideById(slide_id=slide_id))

    def current(self) -> dict[str, Slide]:
        """Give all slides by id. The same object is returned for as long as nothing changes."""
        with self._lock:
            slides, cursor, more = self._slides, self._cursor, True
            while more:
                changes: SlideChanges = self._ask(FollowSlides(cursor=cursor))
                if changes.cursor[0] != cursor[0]:  # another database
                    slides = {}
                elif changes.slides and slides is self._slides:
                    slides = slides.copy()
                for key, slide in changes.slides.items():
                    if slide is None:
                        slides.pop(key, None)
                    else:
                        slides[key] = slide
                cursor, more = changes.cursor, changes.more
            self._slides, self._cursor = slides, cursor
            return slides
