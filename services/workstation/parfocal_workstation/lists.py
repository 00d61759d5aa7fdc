"""The lists of all cases, slides and screens, which take seconds to load from a large archive."""

import math
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from parfocal.client import Lab

Record = TypeVar("Record")
RECENT_S = 30


class Listing(Generic[Record]):
    """One load at a time, which serves all who asked before it began."""

    def __init__(self, load: Callable[[], list[Record]]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._records: list[Record] = []
        self._began = -math.inf

    def get(self, *, recent: bool = False) -> list[Record]:
        """`recent` makes do with a list loaded lately, as for each letter of a search."""
        wanted = time.monotonic() - (RECENT_S if recent else 0)
        with self._lock:
            if self._began <= wanted:
                self._records, self._began = [], -math.inf  # not to hold two in memory
                began = time.monotonic()
                self._records, self._began = self._load(), began
            return self._records

    def forget(self) -> None:
        with self._lock:
            self._records, self._began = [], -math.inf


class Lists:
    def __init__(self, lab: Lab) -> None:
        self.cases = Listing(lab.cases)
        self.slides = Listing(lab.slides)
        self.screens = Listing(lab.screens)

    def forget(self) -> None:
        for listing in (self.cases, self.slides, self.screens):
            listing.forget()
