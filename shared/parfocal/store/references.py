"""The files that records name. Sweeps spare them, and backups copy them."""

from collections.abc import Iterable, Iterator

from parfocal.contracts.libraries import LibraryCell
from parfocal.contracts.marks import Mark
from parfocal.contracts.results import SavedResult
from parfocal.contracts.slides import Slide
from parfocal.store import jobs
from parfocal.store.dead_letters import LETTERS
from parfocal.store.libraries import LIBRARIES, cells_of
from parfocal.store.marks import marks_on
from parfocal.store.port import Store
from parfocal.store.results import RESULTS
from parfocal.store.screens import pictures_in_use
from parfocal.store.slides import SLIDES


def files_in_use(store: Store) -> set[str]:
    return digests(_named(store))


def digests(file_ids: Iterable[str]) -> set[str]:
    return {file_id.partition("/")[0] for file_id in file_ids}


def files_of_cell(cell: LibraryCell) -> list[str]:
    return [part.file for part in (cell.image, *cell.videos)]


def files_of_slide(slide: Slide, marks: Iterable[Mark]) -> list[str]:
    retired = [reference.file for reference in slide.maps.values() if reference.file]
    return [slide.file, *retired, *(mark.snapshot.file for mark in marks if mark.snapshot)]


def files_of_result(saved: SavedResult) -> list[str]:
    matches = [*saved.result.matches, *saved.result.further_matches] if saved.result else []
    return [saved.image.file, *(match.image.file for match in matches)]


def _named(store: Store) -> Iterator[str]:
    # Jobs first: one that ends meanwhile has handed its files to records that are read later.
    for job in jobs.JOBS.many(store, jobs.under_way(store)).values():
        yield from job.files
    for letter in LETTERS.scan(store):
        yield from letter.files
    yield from pictures_in_use(store)
    for library in LIBRARIES.scan(store):
        for cell in cells_of(library).scan(store):
            yield from files_of_cell(cell)
    for saved in RESULTS.scan(store):
        yield from files_of_result(saved)
    for slide in SLIDES.scan(store):
        yield from files_of_slide(slide, marks_on(slide.id).scan(store))
