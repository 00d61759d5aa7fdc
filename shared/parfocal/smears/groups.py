"""Putting a screen's undecided cells in groups, so that a person can name a group at a time."""

import base64
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from parfocal.cells.grouping import group_like
from parfocal.contracts.screening import Findings, Plan, Sighting
from parfocal.smears.tally import Tally

TRAIT = np.dtype("<f2")


def encode_traits(traits: np.ndarray) -> str:
    """Encode a cell's traits for its `Sighting`."""
    return base64.b64encode(traits.astype(TRAIT).tobytes()).decode()


def with_groups(plan: Plan, fields: Sequence[Findings]) -> list[Findings]:
    """Give each undecided cell of the count its group, and leave out the bulky traits."""
    undecided = [cell for cell in Tally(plan, fields).cells if cell.suggestion.label is None]
    groups = sorted(_groups_of(undecided), key=len, reverse=True)
    numbers = {id(cell): number for number, cells in enumerate(groups, 1) for cell in cells}

    def grouped(cell: Sighting) -> Sighting:
        return cell.model_copy(update={"group": numbers.get(id(cell)), "traits": None})

    return [field.model_copy(update={"cells": [*map(grouped, field.cells)]}) for field in fields]


def _groups_of(cells: Sequence[Sighting]) -> list[list[Sighting]]:
    """Group by looks. What is not one whole cell has no traits, and goes by its reason."""
    traits = [np.frombuffer(base64.b64decode(one.traits), TRAIT) for one in cells if one.traits]
    by_looks = iter(group_like(np.stack(traits)).tolist() if traits else ())
    groups = defaultdict(list)
    for cell in cells:
        groups[next(by_looks) if cell.traits else cell.suggestion.reason].append(cell)
    return list(groups.values())
