"""Telling new cells from repeats, so that one cell is stored once however it was picked."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from parfocal.contracts.base import Box, folded
from parfocal.contracts.libraries import AddedCells, Library, LibraryCell, NewCell, Problem
from parfocal.smears.route import middle_of
from parfocal.store.libraries import cells_of, cells_under
from parfocal.store.port import Reader


class Outlined(NamedTuple):
    id: str
    box: Box


def sift[Cell: NewCell](
    reader: Reader,
    library: Library | None,
    cells: Sequence[tuple[str, Cell]],
    report: AddedCells,
) -> tuple[list[tuple[Cell | LibraryCell, Cell]], AddedCells]:
    """Pick the new cells, contours and pixel sizes from cells, whose copies come under one id.

    Each is given as its first copy, which may be a stored one, and the copy whose outline it is to
    have. The other copies are counted, or reported if they disagree.
    """
    copies = defaultdict(list)
    for key, cell in cells:
        copies[key].append(cell)
    stored = cells_of(library).many(reader, list(copies)) if library else {}
    new: list[tuple[Cell | LibraryCell, Cell]] = []
    repeats, problems = report.already_there, list(report.problems)
    for key, same in copies.items():
        first: Cell | LibraryCell = stored[key] if key in stored else same[0]
        drawn = next((cell for cell in reversed(same) if cell.pick.contour), None)
        if not (first.pixel_size_um or first.pick.contour):
            drawn = drawn or next((cell for cell in same if cell.pixel_size_um), None)
        if reason := next(filter(None, (_disagreement(first, cell) for cell in same)), None):
            where = f"is already stored as cell {key}" if key in stored else "is listed again"
            reason = f"the same image {where}, with {reason}"
            problems += [Problem(source=cell.image.name, reason=reason) for cell in same]
        elif key not in stored or (drawn and _corrects(first, drawn)):
            new.append((first, drawn or same[0]))
            repeats += len(same) - 1
        else:
            repeats += len(same)
    return new, report.model_copy(update={"already_there": repeats, "problems": problems})


def identify(
    reader: Reader, library: Library, cells: Sequence[LibraryCell]
) -> list[tuple[str, LibraryCell]]:
    """Give described cells with the id of a stored or earlier one in their place, or their own."""
    stored = cells_of(library).many(reader, [cell.id for cell in cells])
    pictures: dict[str, list[Outlined]] = {}
    identified = []
    for cell in cells:
        key = cell.id
        if cell.box and key not in stored:
            if (picture := cell.pixels or cell.image.file) not in pictures:
                pictures[picture] = [
                    Outlined(other.id, other.box)
                    for name in {picture, cell.image.file}
                    for other in cells_under(reader, library, name)
                    if other.box
                ]
            if (twin := _in_place_of(cell.box, pictures[picture])) is None:
                pictures[picture].append(Outlined(key, cell.box))
            key = twin or key
        identified.append((key, cell))
    return identified


def _in_place_of(box: Box, others: list[Outlined]) -> str | None:
    """Find the nearest of the cells whose box holds this one's middle, and the other way round."""
    offsets = [
        (math.dist(middle_of(box), middle_of(other.box)), other.id)
        for other in others
        if _holds_middle(box, other.box) and _holds_middle(other.box, box)
    ]
    return min(offsets)[1] if offsets else None


def _holds_middle(box: Box, of: Box) -> bool:
    x, y = middle_of(of)
    return box[0] < x < box[2] and box[1] < y < box[3]


def _corrects(kept: NewCell, other: NewCell) -> bool:
    gives_size = other.pixel_size_um and not kept.pixel_size_um
    return bool(gives_size or other.pick.contour != kept.pick.contour)


def _disagreement(kept: NewCell, other: NewCell) -> str | None:
    """Say what would be lost if `other` were taken for a mere repeat."""
    if folded(kept.label) != folded(other.label):
        return f"another label ({kept.label!r}, not {other.label!r})"
    sized = ["pixel_size_um"] if kept.pixel_size_um or kept.pick.contour else []
    for fact in ("case", "truth", "clinical", "videos", *sized):
        if getattr(other, fact) and getattr(other, fact) != getattr(kept, fact):
            return f"a different {fact!r}"
    return None
