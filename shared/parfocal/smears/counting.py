"""Which classes are white cells, and the differential count."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import get_args

from parfocal.cells.names import BESIDE_WHITE_CELLS, NO_WHITE_CELL, has_word
from parfocal.contracts.base import folded
from parfocal.contracts.screens import (
    NO_NUCLEUS,
    ClassCount,
    CountedAs,
    Counting,
    Differential,
    ScreenedCell,
    Suggestion,
)

Z_95 = 1.96


def usual_role(label: str) -> CountedAs:
    """Guess from a class's name how it is counted; by default, as a white cell."""
    if has_word(label, BESIDE_WHITE_CELLS):  # first, since a nucleated red cell is a red cell too
        return "per 100 white cells"
    return "not counted" if has_word(label, NO_WHITE_CELL) else "white cell"


def role_of(label: str | None, counting: Counting) -> CountedAs:
    """Say how a class is counted. An undecided cell, which has no label, is a white cell."""
    if label in counting.not_counted:
        return "not counted"
    return "per 100 white cells" if label in counting.per_100 else "white cell"


def is_white(suggestion: Suggestion | None, counting: Counting) -> bool:
    """Tell whether an object counts as a white cell before anyone has decided on it."""
    if suggestion is None:
        return True
    return suggestion.reason != NO_NUCLEUS and role_of(suggestion.label, counting) == "white cell"


def with_role(counting: Counting, label: str, role: CountedAs) -> Counting:
    """Give a copy of the counting rules in which a class has this role."""

    def listing(labels: list[str], of: CountedAs) -> list[str]:
        return sorted({*labels, label} if role == of else set(labels) - {label})

    return Counting(
        not_counted=listing(counting.not_counted, "not counted"),
        per_100=listing(counting.per_100, "per 100 white cells"),
    )


def with_usual_names(counting: Counting, labels: Iterable[str]) -> Counting:
    """Give each class that the counting rules do not list the role that its name suggests."""
    for label in set(labels) - {*counting.not_counted, *counting.per_100}:
        counting = with_role(counting, label, usual_role(label))
    return counting


def spelling_of(label: str, known: Iterable[str]) -> str | None:
    """Find the known name that differs from a label only in case or spacing, or give None."""
    return next((name for name in known if folded(name) == folded(label)), None)


def differential(
    cells: Sequence[ScreenedCell], counting: Counting, wanted: int | None
) -> Differential:
    """Count a screen's cells by class, with each class's share and any shortfall from `wanted`."""
    standings = Counter(cell.standing for cell in cells)
    counts = Counter(cell.label for cell in cells if cell.label)
    roles = {label: role_of(label, counting) for label in counts}
    unnamed = sum(is_white(c.suggestion, counting) for c in cells if c.standing == "undecided")
    white = unnamed + sum(counts[k] for k in counts if roles[k] == "white cell")
    labels = sorted(counts, key=lambda k: (get_args(CountedAs).index(roles[k]), -counts[k], k))
    return Differential(
        white_cells=white,
        undecided=standings["undecided"],
        undecided_percent=100 * unnamed / white if white else 0,
        rejected=standings["rejected"],
        classes=[_share(label, roles[label], counts[label], white) for label in labels],
        wanted=wanted,
        shortfall=max((wanted or 0) - white, 0),
    )


def as_suggested(cells: Sequence[ScreenedCell]) -> Counter[str | None]:
    """Count the machine's own suggestions, before any review. None stands for no decision."""
    return Counter(cell.suggestion.label for cell in cells if cell.suggestion)


def _share(label: str, role: CountedAs, count: int, white: int) -> ClassCount:
    percent = 100 * count / white if white and role != "not counted" else None
    interval = _wilson_percent(count, white) if role == "white cell" else None
    return ClassCount(label=label, role=role, count=count, percent=percent, interval=interval)


def _wilson_percent(count: int, total: int) -> tuple[float, float]:
    """Give Wilson's 95% interval: how far chance may have moved a share of so few cells."""
    middle = count + Z_95**2 / 2
    reach = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4)
    low, high = (100 * (middle + side * reach) / (total + Z_95**2) for side in (-1, 1))
    return round(abs(low), 1), round(high, 1)
