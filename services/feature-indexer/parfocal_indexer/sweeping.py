"""Deleting the files that nothing refers to, and the records of jobs that ended long ago."""

import logging
import time
from datetime import timedelta

from parfocal.contracts.base import now
from parfocal.contracts.jobs import Sweep, Swept
from parfocal.errors import ParfocalError
from parfocal.runtime.service import Context, Finish
from parfocal.store import heartbeats, jobs
from parfocal.store.dead_letters import LETTERS
from parfocal.store.port import Batch, Store
from parfocal.store.references import files_in_use
from parfocal_indexer.retiring import retire_maps

log = logging.getLogger("parfocal.indexer")
JOBS_KEPT = timedelta(days=30)
SWEEP_EVERY_S = 24 * 3600
_LAST_SWEEP = ("meta", "last sweep")


def sweep(context: Context, _: Sweep) -> Finish:
    swept = _sweep(context)
    return Finish(lambda _: swept)


def tend(context: Context) -> None:
    if _sweep_is_due(context.store):
        try:
            log.info("swept %d files", _sweep(context).files)
        except ParfocalError as error:  # such as a backup under way
            log.warning("the sweep is put off for an hour: %s", error)
            due = b"%d" % (time.time() - SWEEP_EVERY_S + 3600)
            context.store.commit(Batch(writes={_LAST_SWEEP: due}))
    heartbeats.forget_the_dead(context.store)
    retire_maps(context)


def _sweep(context: Context) -> Swept:
    context.volume.refuse_other_stores()
    with context.volume.spared():
        sizes = context.volume.sweep(files_in_use(context.store))
    lettered = {letter.job for letter in LETTERS.scan(context.store)}
    for job in jobs.JOBS.scan(context.store):
        if job.ended and now() - job.created > JOBS_KEPT and job.id not in lettered:
            context.store.commit(Batch(writes={(jobs.JOBS.name, job.id): None}))
    return Swept(files=len(sizes), bytes=sum(sizes))


def _sweep_is_due(store: Store) -> bool:
    """For one of the indexers, once a day."""
    (last,) = store.get(_LAST_SWEEP[0], [_LAST_SWEEP[1]])
    if last and time.time() - float(last) < SWEEP_EVERY_S:
        return False
    claim = Batch(expected={_LAST_SWEEP: last}, writes={_LAST_SWEEP: b"%d" % time.time()})
    return store.commit(claim) and last is not None
