"""Building, keeping and evaluating libraries of diagnosed cells."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from parfocal.client import cell_files
from parfocal.client.cell_files import Source
from parfocal.client.link import Image, Link, PathName, as_path
from parfocal.contracts.base import folded, new_id
from parfocal.contracts.cells import Attachment, CellFacts, Pick, Segment
from parfocal.contracts.jobs import Progress
from parfocal.contracts.learning import Agreement, GetAgreement, SetLearning
from parfocal.contracts.libraries import (
    MAX_CELLS_A_JOB,
    AddCells,
    AddedCells,
    EvaluateLibrary,
    Evaluation,
    GetCells,
    GetLibrary,
    Library,
    LibraryCell,
    ListCellIds,
    ListLibraries,
    NewCell,
    Problem,
    RelabelCells,
    RemoveCells,
    RemoveLibrary,
)
from parfocal.errors import BadInput, Conflict, Unknown, file_errors
from parfocal.files import printable
from parfocal.images.picture import encode_png, read_picture

COPYING_THREADS = 4  # mostly waiting for the disk to sync
PAGE = 2000
JOB_TEXT_BYTES = 6 << 20
_NO_FILE = Attachment(name="none", file="0" * 64)


class LibraryCalls(Link):
    def add_cells(
        self,
        source: PathName,
        library: str,
        *,
        pixel_size_um: float | None = None,
        truth: str | None = None,
    ) -> AddedCells:
        """Import a folder for each label, or a CSV file. Returns when the cells can be searched.

        A file that cannot be used is listed among the result's `problems`, and the rest are added.
        """
        defaults: dict[str, Any] = {"pixel_size_um": pixel_size_um, "truth": truth}
        AddCells(library=library, cells=[NewCell(label="any", image=_NO_FILE, **defaults)])
        listed = cell_files.list_cells(as_path(source))
        stored = list(self._store_all(listed, defaults))
        problems = [item for item in stored if isinstance(item, Problem)]
        if len(problems) == len(stored):
            cause = f"{problems[0].source}: {problems[0].reason}" if problems else "it is empty"
            raise BadInput(f"{source} has no usable image of a labelled cell ({cause})")
        reports = [
            self._run(AddCells(library=library, cells=cells))
            for cells in _in_jobs([item for item in stored if isinstance(item, NewCell)])
        ]
        return AddedCells(
            library=reports[0].library,
            added=sum(report.added for report in reports),
            already_there=sum(report.already_there for report in reports),
            corrected=sum(report.corrected for report in reports),
            pixel_size_assumed=sum(report.pixel_size_assumed for report in reports),
            described_by=reports[-1].described_by,
            problems=problems + [problem for report in reports for problem in report.problems],
            without_cell=[name for report in reports for name in report.without_cell],
        )

    def add_cell(
        self,
        image: Image,
        library: str,
        *,
        label: str,
        case: str | None = None,
        truth: str | None = None,
        clinical: Mapping[str, str] | None = None,
        videos: Sequence[PathName] = (),
        pixel_size_um: float | None = None,
        name: str | None = None,
        **pick: Any,
    ) -> AddedCells:
        """Add one confirmed cell: the central one, or the one that the fields of `Pick` choose."""
        facts = CellFacts(label=label, case=case, truth=truth, clinical=clinical or {})
        fields = dict(facts) | {"pick": Pick(**pick), "pixel_size_um": pixel_size_um}
        AddCells(library=library, cells=[NewCell(image=_NO_FILE, **fields)])
        clips = [
            self._attach(as_path(video))
            for video in ([videos] if isinstance(videos, str | PathLike) else videos)
        ]
        stored = self._attach_image(image)
        cell = NewCell(
            image=Attachment(name=name or stored.name, file=stored.file), videos=clips, **fields
        )
        report = self._run(AddCells(library=library, cells=[cell]))
        for problem in report.problems:
            raise BadInput(f"{problem.source}: {problem.reason}")
        return report

    def library(self, name: str) -> Library:
        """Read the record of the library with this name."""
        return self._ask(GetLibrary(library=name))

    def libraries(self) -> list[Library]:
        """List the libraries of diagnosed cells."""
        return self._ask(ListLibraries())

    def cells(
        self, library: str, *, label: str | None = None, skip: int = 0
    ) -> Iterator[LibraryCell]:
        """Iterate over a library's cells, by id. Skipping is quick only without a label."""
        ids = self._ask(ListCellIds(library=library))
        pages = (
            self._ask(GetCells(library=library, cells=ids[start : start + PAGE]))
            for start in range(0 if label else skip, len(ids), PAGE)
        )
        cells = (cell for page in pages for cell in page)
        if not label:
            return cells
        return islice((cell for cell in cells if folded(cell.label) == folded(label)), skip, None)

    def cell(self, cell_id: str, library: str) -> LibraryCell:
        """Read one cell of a library, or raise `Unknown`."""
        for cell in self._ask(GetCells(library=library, cells=[cell_id])):
            return cell
        raise Unknown(f"library {library!r} has no cell {cell_id!r}")

    def relabel_cells(
        self, ids: Sequence[str], library: str, *, label: str, truth: str | None = None
    ) -> Library:
        """Give cells another label. `truth` says how it was established."""
        command = RelabelCells(library=library, cells=ids, label=label, truth=truth)
        return self._run(command)

    def remove_cells(self, ids: Sequence[str], library: str) -> Library:
        """Take cells out of a library, and give the library as it then is."""
        return self._run(RemoveCells(library=library, cells=ids))

    def remove_library(self, name: str) -> Library:
        """Remove a library with all its cells."""
        return self._run(RemoveLibrary(library=name))

    def set_learning(self, library: str, on: bool = True) -> Library:
        """Have a library, which is made if it is new, learn people's labels from signed reports.

        Switched off, it keeps what it has learned, until that is amended or erased.
        """
        return self._run(SetLearning(library=library, on=on))

    def agreement(self, library: str) -> Agreement:
        """Count how often signed reports kept a library's suggestions, by class and by month."""
        return self._ask(GetAgreement(library=library))

    def evaluate(self, library: str, *, folds: int = 10) -> Evaluation:
        """Cross-validate a library, and list the cells most likely mislabelled."""
        return self._run(EvaluateLibrary(library=library, folds=folds))

    def export_cells(self, library: str, folder: PathName) -> int:
        """Write the originals and their CSV file to a new folder, which `add_cells` reads back."""
        folder, cells = Path(folder).absolute(), list(self.cells(library))
        draft = folder.with_name(f".{folder.name}.{new_id()}")
        with file_errors(folder):
            if folder.exists() and any(folder.iterdir()):
                raise Conflict(f"{folder} is not empty; export to a new folder")
            try:
                draft.mkdir(parents=True)
                for cell in cells:
                    names = cell_files.exported_names(cell)
                    for part, name in zip((cell.image, *cell.videos), names, strict=True):
                        (draft / name).parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(self.file(part.file), draft / name)
                (draft / cell_files.LISTING).write_bytes(cell_files.listing(cells))
                draft.replace(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return len(cells)

    def _store_all(
        self, listed: Sequence[Source | Problem], defaults: dict[str, Any]
    ) -> Iterator[NewCell | Problem]:
        def store(source: Source | Problem) -> NewCell | Problem:
            if isinstance(source, Problem):
                return source
            try:
                fields = defaults | source.facts
                NewCell(image=_NO_FILE, **fields)
                clips = [self._attach(video) for video in source.videos]
                return NewCell(image=self._attach_image(source.image), videos=clips, **fields)
            except BadInput as error:
                reason = str(error).removeprefix(f"{source.image}: ")
                return Problem(source=source.name, reason=reason)

        with ThreadPoolExecutor(COPYING_THREADS) as pool:
            for done, item in enumerate(pool.map(store, listed), 1):
                self._progress(Progress(title="copy images", done=done, total=len(listed)))
                yield item

    def _attach_image(self, image: Image) -> Attachment:
        if isinstance(image, np.ndarray):
            content = encode_png(Segment(image=image).image)
            return Attachment(name="cell.png", file=self._node.volume.put_bytes(content))
        read_picture(as_path(image))  # so that nothing unreadable is stored
        return self._attach(Path(image))

    def _attach(self, path: Path) -> Attachment:
        name = printable(path.name)[-200:]
        return Attachment(name=name, file=self._node.volume.put_file(path))


def _in_jobs(cells: Sequence[NewCell]) -> Iterator[list[NewCell]]:
    """Split cells into runs that each fit one message and one transaction."""
    run: list[NewCell] = []
    size = 0
    for cell in cells:
        size += (length := len(cell.model_dump_json().encode()))
        if run and (len(run) == MAX_CELLS_A_JOB or size > JOB_TEXT_BYTES):
            yield run
            run, size = [], length
        run.append(cell)
    yield run
