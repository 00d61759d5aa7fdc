"""Moving maps from the store to the volume. Localizers go on using them from there."""

from datetime import timedelta
from functools import partial

from parfocal.contracts.base import now
from parfocal.contracts.slides import RetireMap
from parfocal.runtime.service import Context
from parfocal.store.arrays import Replaced, StoredArrays, write_arrays
from parfocal.store.maps import WARM, drop_map
from parfocal.store.transaction import transact

IDLE = timedelta(days=7)
SHARE_OF_STORE = 0.25
SHARE_OF_CAP = 0.5  # of a localizer's memory, which must hold a warm map whole


def retire_maps(context: Context, room_for_bytes: int = 0) -> None:
    """Retire the idle maps, and then those used longest ago until the rest fit their share."""
    usage = context.store.usage()
    share = SHARE_OF_CAP * (context.settings.memory_cap_mb << 20)
    share = min(share, SHARE_OF_STORE * (usage.limit_bytes or float("inf"))) * usage.has_room
    warm_maps = sorted(WARM.scan(context.store), key=lambda warm: warm.used)
    held = room_for_bytes + sum(warm.nbytes for warm in warm_maps)
    for warm in warm_maps:
        if held <= share and now() - warm.used < IDLE:
            break
        try:
            arrays = StoredArrays(context.store, warm.map_id)
            file = context.volume.put_written(partial(write_arrays, arrays))
        except Replaced:  # another indexer was quicker, or the slide has gone
            pass
        else:
            context.ask(RetireMap(slide_id=warm.slide_id, map_id=warm.map_id, file=file))
        transact(context.store, partial(drop_map, map_id=warm.map_id))
        held -= warm.nbytes
