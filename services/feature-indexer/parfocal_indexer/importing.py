"""Adding cells: share the new ones out to be described, then store them all or none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from parfocal.cells.description import VERSION
from parfocal.contracts.base import new_id
from parfocal.contracts.libraries import (
    AddCells,
    AddedCells,
    DescribeCells,
    Describer,
    Library,
    LibraryCell,
    NewCell,
    Problem,
    StoreCells,
)
from parfocal.errors import Conflict
from parfocal.images.pixel_size import pixel_size_of
from parfocal.jobs.outcomes import Finish, Split
from parfocal.runtime.service import Context
from parfocal.store import jobs
from parfocal.store.arrays import Arrays
from parfocal.store.libraries import LIBRARIES, cells_of, cells_under
from parfocal.store.revision import Revision, spellings
from parfocal.store.transaction import Transaction
from parfocal_indexer.repeats import identify, sift
from parfocal_indexer.scaling import Scales

CELLS_A_STEP = 32


def plan(context: Context, command: AddCells) -> Split:
    """Pick out the cells that are new to a library, and share them out to be described."""
    library = LIBRARIES.find(context.store, command.library)
    if library:
        context.check_library(library, VERSION, improve=True)
    describer = library.described_by if library else context.describer()
    listed = [(cell.cell_id(), cell) for cell in command.cells]
    new, report = sift(context.store, library, listed, AddedCells(library=command.library))
    sizes = {
        cell.cell_id(): size
        for _, cell in new
        if not cell.pixel_size_um and (size := _pixel_size_for(context, library, cell))
    }
    sized = {cell.cell_id(): _sized(cell, sizes) for _, cell in new}
    library_um = library.pixel_size_um if library else _commonest_pixel_size([*sized.values()])
    scales = Scales(context.volume, list(sized.values()), library_um)
    cells, problems = [], list(report.problems)
    for _, cell in new:
        if fault := scales.fault(sized[cell.cell_id()]):
            problems.append(Problem(source=cell.image.name, reason=fault))
        else:
            cells.append(cell)
    looks = [scales.to_describe(sized[cell.cell_id()]) for cell in cells]
    last = StoreCells(
        library=command.library,
        described_by=describer,
        cells=cells,
        pixel_sizes_um=sizes,
        estimates_um={
            cell.cell_id(): size for cell in looks if (size := cell.estimated_pixel_size_um)
        },
        report=report.model_copy(update={"problems": problems}),
    )
    return Split(describing(looks, library_um, describer), last)


def describing(
    cells: Sequence[NewCell], library_um: float | None, describer: Describer
) -> list[DescribeCells]:
    """Share cells out among steps, to be described."""
    return [
        DescribeCells(
            number=start,
            cells=cells[start : start + CELLS_A_STEP],
            library_pixel_size_um=library_um,
            described_by=describer,
        )
        for start in range(0, len(cells), CELLS_A_STEP)
    ]


def descriptions(context: Context, job_id: str) -> Arrays:
    """Gather what a job's `DescribeCells` steps have made."""
    return {
        name: array for part in jobs.parts(context.store, job_id) for name, array in part.items()
    }


def as_described(described: Arrays, cell: NewCell) -> dict[str, Any]:
    """Give the fields of a library's cell that come of describing it."""
    box, pixels = (described.get(f"{name} {cell.cell_id()}") for name in ("box", "pixels"))
    return {
        "box": None if box is None else tuple(box.tolist()),
        "pixels": None if pixels is None else str(pixels),
    }


def store_cells(context: Context, step: StoreCells) -> Finish:
    """Add the described cells to their library in one transaction, and report the rest."""
    described = descriptions(context, step.job_id)
    if library := LIBRARIES.find(context.store, step.library):
        context.check_library(library, VERSION)

    cells, faults = [], []
    for cell in step.cells:
        if (fault := described.get(f"fault {cell.cell_id()}")) is not None:
            faults.append(Problem(source=cell.image.name, reason=str(fault)))
        else:
            fields = dict(cell) | as_described(described, cell)
            fields["estimated_pixel_size_um"] = step.estimates_um.get(cell.cell_id())
            cells.append(LibraryCell(id=cell.cell_id(), added_by=step.actor, **fields))

    def write(transaction: Transaction) -> AddedCells:
        library = _library_for(transaction, step, cells)
        new, report = sift(transaction, library, identify(transaction, library, cells), step.report)
        new.sort(key=lambda pair: pair[0].id)
        replaced = cells_of(library).many(transaction, [first.id for first, _ in new])
        spelling = spellings(library, {first.label for first, _ in new})
        records = [
            _outlined_as(first, _sized(drawn, step.pixel_sizes_um), spelling[first.label])
            for first, drawn in new
        ]
        if records:
            LIBRARIES.claim(transaction, library.name, library.id)
            revision = Revision(transaction, library)
            revision.remove(list(replaced.values()))
            revision.add(
                records, {one.id: described[f"vector {by.id}"] for one, by in new if by.box}
            )
            revision.save()
        return AddedCells(
            library=library.name,
            added=len(records) - len(replaced),
            already_there=report.already_there + len(replaced),
            corrected=len(replaced),
            pixel_size_assumed=sum(
                not (cell.pixel_size_um or cell.estimated_pixel_size_um) for cell in records
            ),
            described_by=library.described_by,
            problems=report.problems + faults,
            without_cell=[cell.image.name for cell in records if cell.box is None],
        )

    return Finish(write)


def _pixel_size_for(context: Context, library: Library | None, cell: NewCell) -> float | None:
    """Find a pixel size that was not given: the file's, or that of the cell being corrected."""
    stored = (
        cells_under(context.store, library, cell.image.file)
        if library and cell.pick.contour
        else []
    )
    known = next(filter(None, (other.pixel_size_um for other in stored)), None)
    return known or pixel_size_of(context.volume.path(cell.image.file))


def _sized[Cell: NewCell](cell: Cell, sizes_um: Mapping[str, float]) -> Cell:
    size_um = cell.pixel_size_um or sizes_um.get(cell.cell_id())
    return cell.model_copy(update={"pixel_size_um": size_um})


def _outlined_as(cell: LibraryCell, drawn: LibraryCell, label: str) -> LibraryCell:
    """Give a cell with its own id and facts, and the outline of a copy of it."""
    looks = {name: getattr(drawn, name) for name in ("pick", "box", "pixels")}
    looks["pixel_size_um"] = cell.pixel_size_um or drawn.pixel_size_um
    if looks["pixel_size_um"]:
        looks["estimated_pixel_size_um"] = None
    return cell.model_copy(update=looks | {"label": label, "chunk": None})


def _commonest_pixel_size(cells: Sequence[NewCell]) -> float | None:
    sizes = Counter(sorted(cell.pixel_size_um for cell in cells if cell.pixel_size_um))
    return sizes.most_common(1)[0][0] if sizes else None


def _library_for(transaction: Transaction, step: StoreCells, cells: Sequence[NewCell]) -> Library:
    library = LIBRARIES.find(transaction, step.library) or Library(
        id=new_id(),
        name=step.library,
        version=VERSION,
        described_by=step.described_by,
        pixel_size_um=_commonest_pixel_size([_sized(cell, step.pixel_sizes_um) for cell in cells]),
    )
    if library.described_by != step.described_by:
        raise Conflict(f"library {library.name!r} got another model meanwhile; add them again")
    return library
