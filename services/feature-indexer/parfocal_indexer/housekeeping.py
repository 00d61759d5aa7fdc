"""What an indexer does about once a minute, unasked."""

import logging
import time
from contextlib import suppress

from parfocal.cells.description import VERSION
from parfocal.contracts.slides import ListOldMaps, RebuildMap
from parfocal.errors import Conflict, ParfocalError, Rebuilding, Unavailable
from parfocal.operations.growth import note_usage
from parfocal.runtime.service import Context
from parfocal.slides.detectors import indexer_for
from parfocal.store import heartbeats
from parfocal.store.libraries import LIBRARIES
from parfocal.store.port import Batch, Store
from parfocal_indexer.erasing import finish_erasures
from parfocal_indexer.retiring import retire_maps
from parfocal_indexer.sweeping import sweep_now

log = logging.getLogger("parfocal.indexer")
SWEEP_EVERY_S = 24 * 3600
_LAST_SWEEP = ("meta", "last sweep")


def keep_house(context: Context) -> None:
    """Retire maps, sweep once a day, finish erasures, and rebuild what older code made."""
    retire_maps(context)  # first, since it makes room in a full store
    heartbeats.forget_silent(context.store)
    note_usage(context.store, context.volume)
    _rebuild_old(context)
    with suppress(Conflict):  # a backup is under way
        finish_erasures(context)
    if _sweep_is_due(context.store):
        try:
            log.info("swept %d files", sweep_now(context).files)
        except ParfocalError as error:  # such as a backup under way
            log.warning("the sweep is put off for an hour: %s", error)
            due = b"%d" % (time.time() - SWEEP_EVERY_S + 3600)
            context.store.commit(Batch(writes={_LAST_SWEEP: due}))


def _rebuild_old(context: Context) -> None:
    """Start rebuilds, a page of slides at a time so that users' jobs do not wait long."""
    for library in LIBRARIES.scan(context.store):
        with suppress(Unavailable):
            context.check_library(library, VERSION, improve=True)
    after, begun = "", False
    while not begun and (
        old := context.ask(ListOldMaps(version=indexer_for("blobs").VERSION, after=after))
    ):
        for slide in old:
            command = RebuildMap(
                slide_id=slide.id, detector="blobs", replaces=slide.maps["blobs"].id
            )
            begun |= isinstance(context.rebuild(command, "a map"), Rebuilding)
        after = old[-1].id


def _sweep_is_due(store: Store) -> bool:
    """Claim the day's sweep, which only one of the indexers gets."""
    (last,) = store.get(_LAST_SWEEP[0], [_LAST_SWEEP[1]])
    if last and time.time() - float(last) < SWEEP_EVERY_S:
        return False
    claim = Batch(expected={_LAST_SWEEP: last}, writes={_LAST_SWEEP: b"%d" % time.time()})
    return store.commit(claim) and last is not None
