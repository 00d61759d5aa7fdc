"""Readings that can be believed, from links that have no checksum."""

import math
from collections.abc import Callable

from parfocal.errors import Unavailable

MAX_READINGS = 6

Reading = tuple[float, ...]


class Unanswered(Unavailable):
    """The reply was missing or garbled."""


def retried[T](query: Callable[[], T]) -> T:
    """Run a query, and once more if it goes unanswered.

    This is only for what is harmless to repeat: never for a move.
    """
    try:
        return query()
    except Unanswered:
        return query()


def confirmed(name: str, read: Callable[[], Reading], jitter: float = 0) -> Reading:
    """Read until two readings agree, since a wrong digit leaves a number that looks right."""
    earlier: list[Reading] = []
    for _ in range(MAX_READINGS):
        reading = retried(read)
        if any(math.dist(reading, other) <= jitter for other in earlier):
            return reading
        earlier.append(reading)
    raise Unavailable(f"{name} gave no two readings alike: it is moving, or the line is noisy")
