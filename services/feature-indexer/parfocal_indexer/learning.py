"""Making libraries hold just the cells that people labelled in a slide's signed reports.

The job works from the reports as they now stand, so it can run any number of times.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

from parfocal.cells.description import VERSION
from parfocal.contracts.base import folded, new_id, now
from parfocal.contracts.cells import Attachment, Pick
from parfocal.contracts.learning import (
    GetLabelled,
    Labelled,
    LabelledCell,
    LearnFromSlide,
    NoteLearned,
    SetLearning,
    StoreLearned,
)
from parfocal.contracts.libraries import (
    MAX_CELLS_A_JOB,
    DescribeCells,
    Library,
    LibraryCell,
    NewCell,
)
from parfocal.errors import Conflict
from parfocal.images.picture import read_picture
from parfocal.jobs.outcomes import Finish, Split
from parfocal.runtime.service import Context
from parfocal.smears.counting import usual_role
from parfocal.store import jobs
from parfocal.store.arrays import Arrays
from parfocal.store.libraries import LIBRARIES, Edit, cells_of, cells_under, edits_of
from parfocal.store.port import Reader
from parfocal.store.revision import Revision, spellings
from parfocal.store.transaction import Transaction, transact
from parfocal_indexer.importing import as_described, describing
from parfocal_indexer.places import Places
from parfocal_indexer.scaling import Scales

TRUTH = "signed report"


def set_learning(context: Context, command: SetLearning) -> Finish:
    """Switch a library's learning on or off. Switching it on makes the library if it is new."""
    describer = context.describer()

    def write(transaction: Transaction) -> Library:
        if command.on and LIBRARIES.find(transaction, command.library) is None:
            library = Library(
                id=new_id(),
                name=command.library,
                version=VERSION,
                described_by=describer,
                pixel_size_um=None,
            )
            LIBRARIES.claim(transaction, library.name, library.id)
        else:
            library = LIBRARIES.named(transaction, command.library)
        if command.on != library.learning:
            since = now() if command.on else library.learning_since
            library = library.model_copy(update={"learning": command.on, "learning_since": since})
            LIBRARIES.put(transaction, library.id, library)
        return library

    return Finish(write)


def plan(context: Context, command: LearnFromSlide) -> Split:
    """Share out the cells that each library lacks, to be described."""
    slide = _Slide.read(context, command.slide_id)
    steps: list[DescribeCells] = []
    described, counts, describers = {}, [], {}
    for library in _learners(context):
        if lacking := slide.difference(context.store, library)[0][:MAX_CELLS_A_JOB]:
            context.check_library(library, VERSION)
            scales = Scales(context.volume, lacking, library.pixel_size_um)
            looks = list(map(scales.to_describe, lacking))
            steps += (own := describing(looks, library.pixel_size_um, library.described_by))
            described[library.id] = [cell.id for cell in lacking]
            describers[library.id] = library.described_by
            counts.append(len(own))
    return Split(
        [step.model_copy(update={"number": number}) for number, step in enumerate(steps)],
        StoreLearned(
            slide_id=command.slide_id, described=described, describers=describers, steps=counts
        ),
    )


def store_learned(context: Context, step: StoreLearned) -> Finish:
    """Change each library, and note that the slide is done with unless it needs another job."""
    slide, parts = _Slide.read(context, step.slide_id), jobs.parts(context.store, step.job_id)
    described = {
        library_id: {name: array for part in islice(parts, count) for name, array in part.items()}
        for library_id, count in zip(step.described, step.steps, strict=True)
    }

    def write(library_id: str, transaction: Transaction) -> bool:
        if jobs.get_job(transaction, step.job_id).ended:  # as by an erasure
            raise Conflict(f"job {step.job_id} has ended")
        if (library := LIBRARIES.get(transaction, library_id)) is None:
            return True
        if not slide.labelled.has_screens:
            edits_of(library).put(transaction, slide.id, None)
        lacking, surplus = slide.difference(transaction, library)
        # A library that is being rebuilt, or was meanwhile, leaves its cells to the next job.
        fits = library.rebuilt_to is None and library.described_by == step.describers.get(
            library_id
        )
        known = set(step.described[library_id]) if fits else set()
        ready = [cell for cell in lacking if cell.id in known]
        library = slide.with_roles(library, ready)
        _revise(transaction, library, ready, surplus, described.get(library_id, {}))
        return len(ready) == len(lacking)

    whole = [transact(context.store, partial(write, one.id)) for one in _learners(context)]
    if all(whole) and (stamp := slide.labelled.stamp):
        context.ask(NoteLearned(slide_id=slide.id, stamp=stamp))
    return Finish(lambda _: None)


def _learners(context: Context) -> list[Library]:
    """List the libraries that learn, or did and so may have cells to give back."""
    return [library for library in LIBRARIES.scan(context.store) if library.learning_since]


def _revise(
    transaction: Transaction,
    library: Library,
    new: Sequence[LibraryCell],
    surplus: Sequence[LibraryCell],
    described: Arrays,
) -> None:
    spelling = spellings(library, {cell.label for cell in new})
    new = [
        cell.model_copy(update={"label": spelling[cell.label], **as_described(described, cell)})
        for cell in new
        if f"fault {cell.id}" not in described
    ]
    if new or surplus:
        revision = Revision(transaction, library)
        revision.remove(surplus)
        revision.add(new, {cell.id: described[f"vector {cell.id}"] for cell in new if cell.box})
        revision.save()


@dataclass(frozen=True)
class _Slide:
    id: str
    labelled: Labelled
    record_of: Callable[[LabelledCell], LibraryCell]

    @classmethod
    def read(cls, context: Context, slide_id: str) -> _Slide:
        labelled = context.ask(GetLabelled(slide_id=slide_id))
        return cls(slide_id, labelled, cache(partial(_record_of, context)))

    def difference(
        self, reader: Reader, library: Library
    ) -> tuple[list[LibraryCell], list[LibraryCell]]:
        """Give the cells that a library lacks, not yet described, and those that it must lose."""
        held = {cell.id: cell for cell in cells_under(reader, library, self.id)}
        wanted = {cell.id: cell for cell in self._wanted(reader, library, held.values())}
        right = {key for key in held.keys() & wanted if _facts(held[key]) == _facts(wanted[key])}
        # Added by a person, or learned from a copy of the slide.
        right |= cells_of(library).many(reader, list(wanted.keys() - held)).keys()
        return (
            [wanted[key] for key in sorted(wanted.keys() - right)],
            [held[key] for key in sorted(held.keys() - right)],
        )

    def with_roles(self, library: Library, new: Sequence[LibraryCell]) -> Library:
        """Give a library that counts the classes of new cells as their reports did."""
        spelling = spellings(library, {cell.label for cell in new})
        roles = library.roles | {
            spelling[cell.label]: cell.role
            for cell in reversed(self.labelled.cells)
            if cell.label in spelling
        }
        unusual = {label: role for label, role in roles.items() if role != usual_role(label)}
        return library.model_copy(update={"roles": unusual})

    def _wanted(
        self, reader: Reader, library: Library, held: Iterable[LibraryCell]
    ) -> Iterator[LibraryCell]:
        learned = {(cell.origin.screen, cell.origin.report) for cell in held if cell.origin}
        since = library.learning_since if library.learning else None
        stored = edits_of(library).get(reader, self.id)
        edits, seen = Places[Edit](stored.edits if stored else ()), Places[LabelledCell]()
        for cell in self.labelled.cells:
            origin = cell.origin
            is_due = (since and cell.signed >= since) or (origin.screen, origin.report) in learned
            if not is_due or seen.find(origin):
                continue
            seen.add(cell)
            if (edit := edits.find(origin)) is None:
                yield self.record_of(cell)
            elif edit.label:
                yield self.record_of(cell).model_copy(update=edit.model_dump(exclude={"origin"}))


def _facts(cell: LibraryCell) -> object:
    return folded(cell.label), cell.truth, cell.case, cell.origin


def _record_of(context: Context, labelled: LabelledCell) -> LibraryCell:
    height, width, _ = read_picture(context.volume.path(labelled.picture)).shape
    cell = NewCell(
        label=labelled.label,
        case=labelled.case,
        truth=TRUTH,
        image=Attachment(name="cell.png", file=labelled.picture),
        pick=Pick(at=(width / 2, height / 2)),
        pixel_size_um=labelled.pixel_size_um,
        estimated_pixel_size_um=labelled.estimated_pixel_size_um,
    )
    return LibraryCell(
        **dict(cell),
        id=cell.cell_id(),
        box=None,
        origin=labelled.origin,
        added_by=labelled.labelled_by,
        added=labelled.signed,  # and so before any erasure of its report
    )
