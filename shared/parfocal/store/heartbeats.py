"""Which processes are serving."""

from datetime import timedelta

from parfocal.contracts.base import folded, now
from parfocal.contracts.operations import Heartbeat
from parfocal.store.port import Batch, Store
from parfocal.store.tables import Table

HEARTBEATS = Table("pulse", Heartbeat)
BEAT_EVERY_S = 5
SILENT_AFTER = timedelta(seconds=4 * BEAT_EVERY_S)


def key_of(heartbeat: Heartbeat) -> str:
    """Key a heartbeat by its microscope, if any, which so stays known while its gateway is away."""
    return f"microscope {folded(heartbeat.microscope)}" if heartbeat.microscope else heartbeat.id


def beat(store: Store, heartbeat: Heartbeat) -> None:
    """Store a process's heartbeat in place of its last."""
    # A process that starts its gateway after other services changes its key.
    records = {heartbeat.id: None, key_of(heartbeat): heartbeat.model_dump_json().encode()}
    store.commit(Batch(writes={(HEARTBEATS.name, key): value for key, value in records.items()}))


def is_alive(heartbeat: Heartbeat) -> bool:
    """Tell whether a heartbeat is recent and names any service."""
    return bool(heartbeat.services) and now() - heartbeat.at < SILENT_AFTER


def alive(store: Store) -> list[Heartbeat]:
    """List the heartbeats of the processes that are serving now."""
    return list(filter(is_alive, HEARTBEATS.scan(store)))


def forget_silent(store: Store) -> None:
    """Delete the heartbeats of processes that have stopped; a microscope's, after 30 days."""
    gone = [
        heartbeat
        for heartbeat in HEARTBEATS.scan(store)
        if not is_alive(heartbeat)
        and now() - heartbeat.at > timedelta(days=30 if heartbeat.microscope else 0)
    ]
    store.commit(Batch(writes={(HEARTBEATS.name, key_of(heartbeat)): None for heartbeat in gone}))
