"""Moving maps from the store to the volume. Localizers go on using them from there."""

from datetime import timedelta
from functools import partial

from parfocal.contracts.base import now
from parfocal.runtime.service import Context
from parfocal.store.arrays import Replaced, StoredArrays, write_arrays
from parfocal.store.maps import WARM, Warm, drop_map
from parfocal.store.slides import SLIDES
from parfocal.store.transaction import Transaction, transact

IDLE = timedelta(days=7)
SHARE_OF_STORE = 0.25
SHARE_OF_CAP = 0.5  # of a localizer's memory, which must hold a warm map whole


def retire_maps(context: Context, room_for_bytes: int = 0) -> None:
    """Those that are idle, and then those used longest ago until the rest fit their share."""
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
            transact(context.store, partial(_point_to_file, warm, file))
        held -= warm.nbytes


def _point_to_file(warm: Warm, file: str, transaction: Transaction) -> None:
    drop_map(transaction, warm.map_id)  # first, since even a full Redis takes what begins so
    slide = SLIDES.get(transaction, warm.slide_id)
    if slide and (old := slide.maps.get(warm.detector)) and old.id == warm.map_id:
        maps = slide.maps | {warm.detector: old.model_copy(update={"file": file})}
        SLIDES.put(transaction, slide.id, slide.model_copy(update={"maps": maps}))
