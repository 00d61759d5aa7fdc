"""Where a slide's map lies: in the store while it is warm, and on the volume once retired."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
from pydantic import Field

from parfocal.contracts.base import Model, now
from parfocal.contracts.slides import Detector, MapReference
from parfocal.errors import Unavailable
from parfocal.images.volume import Volume
from parfocal.store.arrays import StoredArrays, array_table, mapped_arrays
from parfocal.store.port import Store
from parfocal.store.tables import Table
from parfocal.store.transaction import Transaction, transact

NOTED_WITHIN = timedelta(hours=1)


class Warm(Model):
    map_id: str
    slide_id: str
    detector: Detector
    nbytes: int
    used: datetime = Field(default_factory=now)


WARM = Table("warm map", Warm)


def open_map(store: Store, volume: Volume, reference: MapReference) -> Mapping[str, np.ndarray]:
    """Open a map's arrays, from the volume if it has retired and else from the store."""
    if reference.file:
        return mapped_arrays(volume.path(reference.file))
    return StoredArrays(store, reference.id)


def drop_map(transaction: Transaction, map_id: str) -> None:
    """Delete a map from the store. A sweep deletes the file of one that has retired."""
    transaction.drop(array_table(map_id))
    WARM.put(transaction, map_id, None)


def note_use(store: Store, reference: MapReference) -> None:
    """Note that a warm map was used, unless that was noted lately or the store refuses."""

    def note(transaction: Transaction) -> None:
        if warm := WARM.get(transaction, reference.id):
            WARM.put(transaction, reference.id, warm.model_copy(update={"used": now()}))

    with suppress(Unavailable):  # a full store must not fail the query
        warm = None if reference.file else WARM.get(store, reference.id)
        if warm and now() - warm.used > NOTED_WITHIN:
            transact(store, note)
