"""How fast the store and the volume fill, so that a warning comes weeks ahead."""

import shutil
from datetime import datetime, timedelta

from parfocal.contracts.base import Model, now
from parfocal.images.volume import Volume
from parfocal.store.maps import WARM
from parfocal.store.port import Store
from parfocal.store.tables import Table
from parfocal.store.transaction import Transaction, transact

DAYS_KEPT = 14
SHORTEST_SPAN = timedelta(days=2)


class Sample(Model):
    at: datetime
    used_bytes: dict[str, int]  # by place


SAMPLES = Table("storage sample", Sample)  # by date


def note_usage(store: Store, volume: Volume) -> None:
    """Keep one sample a day."""

    def note(transaction: Transaction) -> None:
        SAMPLES.put(transaction, today, _sample(store, volume))
        for old in days[:-DAYS_KEPT]:
            SAMPLES.put(transaction, old, None)

    if (today := f"{now():%F}") not in (days := store.keys(SAMPLES.name)):
        transact(store, note)


def bytes_a_day(store: Store, volume: Volume) -> dict[str, float]:
    """Give each place's growth since the oldest sample, once that is old enough to tell."""
    first, last = next(SAMPLES.scan(store), None), _sample(store, volume)
    if first is None or (span := last.at - first.at) < SHORTEST_SPAN:
        return {}
    return {
        place: (used - first.used_bytes[place]) / (span / timedelta(days=1))
        for place, used in last.used_bytes.items()
    }


def _sample(store: Store, volume: Volume) -> Sample:
    lasting = store.usage().used_bytes - sum(
        warm.nbytes for warm in WARM.scan(store)
    )  # maps retire
    return Sample(
        at=now(), used_bytes={"store": lasting, "volume": shutil.disk_usage(volume.transit).used}
    )
