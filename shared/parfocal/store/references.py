"""The files that records name. Sweeps spare them, and backups copy them."""

from collections.abc import Iterable, Iterator

from parfocal.contracts.libraries import LibraryCell
from parfocal.contracts.marks import Mark
from parfocal.contracts.slides import Slide
from parfocal.contracts.stitching import DrawScan
from parfocal.images.volume import digests
from parfocal.store import jobs
from parfocal.store.dead_letters import LETTERS
from parfocal.store.libraries import LIBRARIES, cells_of
from parfocal.store.marks import marks_on
from parfocal.store.port import Store
from parfocal.store.results import RESULTS
from parfocal.store.screens import pictures_in_use
from parfocal.store.slides import SLIDES


def files_in_use(store: Store) -> set[str]:
    # Jobs first: one that ends meanwhile has handed its files to records that are read later.
    return files_of_jobs(store) | files_of_records(store)


def files_of_jobs(store: Store) -> set[str]:
    """Also of dead letters, which may have died for want of one."""
    files = [file for letter in LETTERS.scan(store) for file in letter.files]
    for job in jobs.unfinished(store):
        files += job.files
        if job.title == DrawScan.title:
            files += [str(part["file"][0]) for part in jobs.parts_so_far(store, job.id)]
    # Again, for a job that has died meanwhile.
    return digests(files + [file for letter in LETTERS.scan(store) for file in letter.files])


def files_of_records(store: Store) -> set[str]:
    return digests(_named(store))


def files_of_cell(cell: LibraryCell) -> list[str]:
    return [part.file for part in (cell.image, *cell.videos)]


def files_of_slide(slide: Slide, marks: Iterable[Mark]) -> list[str]:
    retired = [reference.file for reference in slide.maps.values() if reference.file]
    return [slide.file, *retired, *(mark.snapshot.file for mark in marks if mark.snapshot)]


def _named(store: Store) -> Iterator[str]:
    yield from pictures_in_use(store)
    for library in LIBRARIES.scan(store):
        for cell in cells_of(library).scan(store):
            yield from files_of_cell(cell)
    for saved in RESULTS.scan(store):
        yield from saved.files()
    for slide in SLIDES.scan(store):
        yield from files_of_slide(slide, marks_on(slide.id).scan(store))
