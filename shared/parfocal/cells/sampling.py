"""Which cells stand for a large library."""

import numpy as np

from parfocal.cells.conditions import sources_of


def in_turns(classes: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Give each cell its place in its class, where the sources take turns in the order of the rows.

    A laboratory's few cells thus come early, beside any number of public ones.
    """
    sources = sources_of(vectors)
    rounds = _places(classes * (sources.max() + 1) + sources, np.arange(len(classes)))
    return _places(classes, np.argsort(rounds, kind="stable"))


def _places(kinds: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Count for each row how many of its kind come before it in an order."""
    order = order[np.argsort(kinds[order], kind="stable")]
    places = np.empty(len(kinds), int)
    places[order] = np.arange(len(kinds)) - np.searchsorted(kinds[order], kinds[order])
    return places
