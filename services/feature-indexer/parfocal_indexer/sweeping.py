"""Deleting the files that nothing refers to, and the records of jobs that ended long ago."""

import re
from collections.abc import Callable
from datetime import timedelta

from parfocal.contracts.base import now
from parfocal.contracts.jobs import Sweep, Swept
from parfocal.contracts.operations import FindFiles
from parfocal.jobs.outcomes import Finish
from parfocal.runtime.service import Context
from parfocal.store import jobs
from parfocal.store.dead_letters import LETTERS
from parfocal.store.libraries import KEPT_MODELS
from parfocal.store.port import Batch
from parfocal.store.references import files_of_jobs, find_in_libraries

JOBS_KEPT = timedelta(days=30)


def sweep(context: Context, _: Sweep) -> Finish:
    """Sweep, as a job."""
    swept = sweep_now(context)
    return Finish(lambda _: swept)


def sweep_now(context: Context) -> Swept:
    """Delete old files that nothing names, and old jobs' records."""
    files = size = 0
    with context.volume.spared():
        for nbytes in context.volume.sweep(unused_files(context)):
            files, size = files + 1, size + nbytes
    gone = [key for key in context.store.keys(KEPT_MODELS) if key not in context.volume]
    context.store.commit(Batch(writes={(KEPT_MODELS, key): None for key in gone}))
    lettered = {letter.job for letter in LETTERS.scan(context.store)}
    for job in jobs.JOBS.scan(context.store):
        if job.ended and now() - job.created > JOBS_KEPT and job.id not in lettered:
            context.store.commit(Batch(writes={(jobs.JOBS.name, job.id): None}))
    return Swept(files=files, bytes=size)


def unused_files(context: Context) -> Callable[[list[str]], list[str]]:
    """Give a function that picks, from some files, those that nothing names."""
    # Jobs first: one that ends meanwhile has handed its files to records that are read later.
    of_jobs = files_of_jobs(context.store)

    def unused(files: list[str]) -> list[str]:
        stored = [file for file in files if re.fullmatch("[0-9a-f]{64}", file)]
        named = context.ask(FindFiles(digests=stored, to_delete=True))
        named |= find_in_libraries(context.store, stored)
        return [file for file in stored if file not in named and file not in of_jobs]

    return unused
