"""Which processes are serving, and when the last backup was made."""

from datetime import timedelta

from parfocal.contracts.base import folded, now
from parfocal.contracts.operations import Backup, Pulse
from parfocal.store.port import Batch, Store
from parfocal.store.tables import Table

PULSES = Table("pulse", Pulse)
BACKUPS = Table("backup", Backup)  # one record, under LAST
LAST = "last"
BEAT_EVERY_S = 5
SILENT_AFTER = timedelta(seconds=4 * BEAT_EVERY_S)


def key_of(pulse: Pulse) -> str:
    """A microscope stays known while its gateway is away."""
    return f"microscope {folded(pulse.microscope)}" if pulse.microscope else pulse.id


def beat(store: Store, pulse: Pulse) -> None:
    # A process that starts its gateway after other services changes its key.
    records = {pulse.id: None, key_of(pulse): pulse.model_dump_json().encode()}
    store.commit(Batch(writes={(PULSES.name, key): value for key, value in records.items()}))


def is_alive(pulse: Pulse) -> bool:
    return bool(pulse.services) and now() - pulse.at < SILENT_AFTER


def alive(store: Store) -> list[Pulse]:
    return list(filter(is_alive, PULSES.scan(store)))


def forget_the_dead(store: Store) -> None:
    gone = [
        pulse
        for pulse in PULSES.scan(store)
        if not is_alive(pulse) and now() - pulse.at > timedelta(days=30 if pulse.microscope else 0)
    ]
    store.commit(Batch(writes={(PULSES.name, key_of(pulse)): None for pulse in gone}))
