"""Deleting the files that nothing refers to."""

from collections.abc import Iterator

from parfocal.bus.service import Context, Finish
from parfocal.contracts.jobs import Sweep, Swept
from parfocal.store import jobs
from parfocal.store.libraries import LIBRARIES, cells_of
from parfocal.store.marks import marks_on
from parfocal.store.port import Store
from parfocal.store.results import RESULTS
from parfocal.store.screens import pictures_in_use
from parfocal.store.slides import SLIDES


def sweep(context: Context, _: Sweep) -> Finish:
    sizes = context.volume.sweep(set(_wanted(context.store)))
    return Finish(lambda _: Swept(files=len(sizes), bytes=sum(sizes)))


def _wanted(store: Store) -> Iterator[str]:
    # Jobs first: one that ends meanwhile has handed its files to records that are read later.
    for job in jobs.JOBS.many(store, jobs.under_way(store)).values():
        yield from job.files
    yield from pictures_in_use(store)
    for library in LIBRARIES.scan(store):
        for cell in cells_of(library).scan(store):
            yield from (part.file for part in (cell.image, *cell.videos))
    for saved in RESULTS.scan(store):
        yield saved.image.file
        yield from (match.image.file for match in (saved.result.matches if saved.result else ()))
    for slide in SLIDES.scan(store):
        yield slide.file
        yield from (mark.snapshot.file for mark in marks_on(slide.id).scan(store) if mark.snapshot)
