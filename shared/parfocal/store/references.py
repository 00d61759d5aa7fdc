"""The files that jobs and libraries name. Sweeps spare them, and backups copy them."""

from collections.abc import Iterator, Sequence

from parfocal.contracts.screening import ScreenSlide
from parfocal.contracts.stitching import DrawScan
from parfocal.images.volume import digests
from parfocal.store import jobs
from parfocal.store.dead_letters import LETTERS
from parfocal.store.findings import files_of_screening
from parfocal.store.libraries import LIBRARIES, cells_of, files_of_cell, index_of
from parfocal.store.port import Store


def files_of_jobs(store: Store) -> set[str]:
    """List the files of unfinished jobs, and of dead letters, which may be retried."""
    files = [file for letter in LETTERS.scan(store) for file in letter.files]
    for job in jobs.unfinished(store):
        files += job.files
        if job.title == DrawScan.title:
            files += [str(part["file"][0]) for part in jobs.parts_so_far(store, job.id)]
        if job.title == ScreenSlide.title:
            files += files_of_screening(store, job.id)
    # Again, for a job that has died meanwhile.
    return digests(files + [file for letter in LETTERS.scan(store) for file in letter.files])


def files_of_libraries(store: Store) -> Iterator[str]:
    """List the images and clips of every library's cells."""
    for library in LIBRARIES.scan(store):
        for cell in cells_of(library).scan(store):
            yield from files_of_cell(cell)


def find_in_libraries(store: Store, files: Sequence[str]) -> dict[str, str]:
    """Give those of these files that a library names, each with words for its cell."""
    return {
        file: f"cell {ids.split()[0].decode()} of the library {library.name}"
        for library in LIBRARIES.scan(store)
        for file, ids in zip(files, store.get(index_of(library), files), strict=True)
        if ids
    }
