"""The store's part of erasing a case: its library cells, its maps, and the jobs that name it."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from parfocal.contracts.base import folded
from parfocal.contracts.cases import EraseCase, Erasure
from parfocal.contracts.learning import LearnFromSlide
from parfocal.contracts.libraries import Library, LibraryCell
from parfocal.store import dead_letters, jobs
from parfocal.store.libraries import LIBRARIES, cells_under, edits_of
from parfocal.store.maps import drop_map
from parfocal.store.port import Store
from parfocal.store.transaction import Transaction, transact


def cells_of(store: Store, case_id: str) -> Iterator[tuple[Library, list[LibraryCell]]]:
    """List the libraries that have cells of a case, each with those cells."""
    for library in LIBRARIES.scan(store):
        if cells := cells_under(store, library, case_id):
            yield library, cells


def jobs_at_work(store: Store, erasure: Erasure) -> list[str]:
    """List the unfinished jobs that could bring something of the case back."""
    names_it = _test_for([*erasure.ids, *erasure.files])
    return [
        job.id
        for job in jobs.unfinished(store)
        if job.title not in (EraseCase.title, LearnFromSlide.title)
        and names_it(jobs.command_of(store, job.id))
    ]


def clear_store(store: Store, erasure: Erasure) -> None:
    """Delete all that the store has of an erased case. It can be run again."""
    # These may have read its reports. They start again by themselves, from the records as they are.
    for job in jobs.unfinished(store):
        if job.title == LearnFromSlide.title:
            transact(store, partial(jobs.abandon, job_id=job.id))
    for library, _ in cells_of(store, erasure.case_id):
        transact(store, partial(_remove_cells, library.id, erasure))
    transact(store, partial(_forget, erasure))


def _remove_cells(library_id: str, erasure: Erasure, transaction: Transaction) -> None:
    from parfocal.store.revision import Revision

    if library := LIBRARIES.get(transaction, library_id):
        cells = cells_under(transaction, library, erasure.case_id)
        revision = Revision(transaction, library)
        revision.remove([cell for cell in cells if cell.added <= erasure.at])
        revision.save()


def _forget(erasure: Erasure, transaction: Transaction) -> None:
    # Jobs' results, their failures and dead letters can name the case too.
    store, names_it = transaction.store, _test_for([*erasure.ids, *erasure.files, *erasure.names])
    for map_id in erasure.maps:
        drop_map(transaction, map_id)
    for library in LIBRARIES.scan(store):
        for slide_id in edits_of(library).many(store, erasure.ids):
            edits_of(library).put(transaction, slide_id, None)
    for job in jobs.JOBS.scan(store):
        if job.ended and names_it(job.model_dump_json(include={"result", "failure"}).encode()):
            jobs.JOBS.put(transaction, job.id, None)
    for key in store.keys(dead_letters.LETTERS.name):
        if names_it(dead_letters.read(store, key)[1]):
            dead_letters.drop(transaction, key)


def _test_for(words: Iterable[str]) -> Callable[[bytes], bool]:
    """Make a test for any of them as a whole string, in either quotes and however escaped."""

    def pieces(quoted: str) -> set[str]:
        return set(re.split("[\"']", folded(quoted).replace("\\", "")))

    wanted = list(map(pieces, words))
    return lambda text: any(map(pieces(text.decode(errors="replace")).issuperset, wanted))
