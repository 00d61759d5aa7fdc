"""Adding cells: share the new ones out to be described, then store them all or none."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from parfocal.cells.description import VERSION
from parfocal.contracts.base import Box, folded, new_id
from parfocal.contracts.libraries import (
    AddCells,
    AddedCells,
    DescribeCells,
    Library,
    LibraryCell,
    NewCell,
    Problem,
    StoreCells,
)
from parfocal.errors import Conflict
from parfocal.jobs.outcomes import Finish, Split
from parfocal.runtime.service import Context
from parfocal.store import jobs
from parfocal.store.arrays import Arrays
from parfocal.store.libraries import LIBRARIES, cells_of
from parfocal.store.port import Reader
from parfocal.store.revision import Revision, spellings
from parfocal.store.transaction import Transaction

CELLS_A_STEP = 32


def plan(context: Context, command: AddCells) -> Split:
    """Pick out the cells that are new to a library, and share them out to be described."""
    library = LIBRARIES.find(context.store, command.library)
    if library:
        context.check_library(library, VERSION)
    pixel_size_um = library.pixel_size_um if library else _commonest_pixel_size(command.cells)
    cells, report = _sift(
        context.store, library, command.cells, AddedCells(library=command.library)
    )
    last = StoreCells(
        library=command.library, cells=cells, report=report, library_pixel_size_um=pixel_size_um
    )
    return Split(describing(cells, pixel_size_um), last)


def describing(cells: Sequence[NewCell], pixel_size_um: float | None) -> list[DescribeCells]:
    """Share cells out among steps, to be described at a library's pixel size."""
    return [
        DescribeCells(
            number=start,
            cells=cells[start : start + CELLS_A_STEP],
            library_pixel_size_um=pixel_size_um,
        )
        for start in range(0, len(cells), CELLS_A_STEP)
    ]


def descriptions(context: Context, job_id: str) -> Arrays:
    """Gather what a job's `DescribeCells` steps have made."""
    return {
        name: array for part in jobs.parts(context.store, job_id) for name, array in part.items()
    }


def box_of(described: Arrays, cell_id: str) -> Box | None:
    """Give where a described cell lies in its image, if one was found there."""
    return tuple(described[f"box {cell_id}"].tolist()) if f"box {cell_id}" in described else None


def store_cells(context: Context, step: StoreCells) -> Finish:
    """Add the described cells to their library in one transaction, and report the rest."""
    described = descriptions(context, step.job_id)
    if library := LIBRARIES.find(context.store, step.library):
        context.check_library(library, VERSION)

    def write(transaction: Transaction) -> AddedCells:
        library = _library_for(transaction, step)
        cells, report = _sift(transaction, library, step.cells, step.report)
        spelling = spellings(library, {cell.label for cell in cells})
        records, problems = [], list(report.problems)
        for cell in cells:
            key = cell.cell_id()
            if (fault := described.get(f"fault {key}")) is not None:
                problems.append(Problem(source=cell.image.name, reason=str(fault)))
                continue
            box = box_of(described, key)
            fields = dict(cell) | {"label": spelling[cell.label]}
            records.append(LibraryCell(id=key, box=box, added_by=step.actor, **fields))
        if records:
            LIBRARIES.claim(transaction, library.name, library.id)
            revision = Revision(transaction, library)
            revision.add(
                records, {cell.id: described[f"vector {cell.id}"] for cell in records if cell.box}
            )
            revision.save()
        return AddedCells(
            library=library.name,
            added=len(records),
            already_there=report.already_there,
            problems=problems,
            without_cell=[cell.image.name for cell in records if cell.box is None],
        )

    return Finish(write)


def _commonest_pixel_size(cells: Sequence[NewCell]) -> float | None:
    sizes = Counter(sorted(cell.pixel_size_um for cell in cells if cell.pixel_size_um))
    return sizes.most_common(1)[0][0] if sizes else None


def _library_for(transaction: Transaction, step: StoreCells) -> Library:
    library = LIBRARIES.find(transaction, step.library) or Library(
        id=new_id(), name=step.library, version=VERSION, pixel_size_um=step.library_pixel_size_um
    )
    if library.pixel_size_um != step.library_pixel_size_um:
        raise Conflict(f"library {library.name!r} got another pixel size meanwhile; add them again")
    return library


def _sift(
    reader: Reader, library: Library | None, cells: Sequence[NewCell], report: AddedCells
) -> tuple[list[NewCell], AddedCells]:
    """Give the cells that are new, by id; count the others, or report them if they disagree."""
    copies = defaultdict(list)
    for cell in cells:
        copies[cell.cell_id()].append(cell)
    stored = cells_of(library).many(reader, list(copies)) if library else {}
    new, repeats, problems = [], report.already_there, list(report.problems)
    for key, same in sorted(copies.items()):
        first = stored.get(key, same[0])
        if reason := next(filter(None, (_disagreement(first, cell) for cell in same)), None):
            where = f"is already stored as cell {key}" if key in stored else "is listed again"
            reason = f"the same image {where}, with {reason}"
            problems += [Problem(source=cell.image.name, reason=reason) for cell in same]
        elif key in stored:
            repeats += len(same)
        else:
            new.append(first)
            repeats += len(same) - 1
    return new, report.model_copy(update={"already_there": repeats, "problems": problems})


def _disagreement(kept: NewCell, other: NewCell) -> str | None:
    """Say what would be lost if `other` were taken for a mere repeat."""
    if folded(kept.label) != folded(other.label):
        return f"another label ({kept.label!r}, not {other.label!r})"
    for fact in ("case", "truth", "clinical", "videos", "pixel_size_um"):
        if getattr(other, fact) and getattr(other, fact) != getattr(kept, fact):
            return f"a different {fact!r}"
    return None
