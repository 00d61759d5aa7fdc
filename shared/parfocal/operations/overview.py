"""The state of an installation, from its store, its bus and its volume."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from parfocal.bus.port import Backlog, Bus
from parfocal.contracts.base import now
from parfocal.contracts.jobs import ROOM, Job
from parfocal.contracts.message import Request
from parfocal.contracts.operations import (
    GetRecordsStatus,
    MicroscopeState,
    Overview,
    Queue,
    Storage,
)
from parfocal.errors import Unavailable
from parfocal.images.volume import Volume
from parfocal.operations.backup_folder import BACKUPS, LAST
from parfocal.operations.findings import findings
from parfocal.store import dead_letters, heartbeats, jobs
from parfocal.store.port import Store


def overview(
    store: Store,
    broker: Bus | None,
    volume: Volume,
    services: Sequence[str],
    ask: Callable[[Request], Any],
) -> Overview:
    """Gather the installation's state, and what is wrong with it."""
    try:
        records = ask(GetRecordsStatus())
        database = [Storage(place="database", used_bytes=records.used_bytes, limit_bytes=None)]
    except Unavailable as error:
        records, database = error, []
    heard = list(heartbeats.HEARTBEATS.scan(store))
    alive = sorted(
        filter(heartbeats.is_alive, heard), key=lambda heartbeat: (heartbeat.services, heartbeat.id)
    )
    workers = Counter(service for heartbeat in alive for service in heartbeat.services)
    unfinished = jobs.unfinished(store)
    usage, disk = store.usage(), shutil.disk_usage(volume.transit)
    backup = BACKUPS.get(store, LAST)
    state = Overview(
        embedded=broker is None,
        processes=alive,
        queues=[
            _queue(
                service, workers[service], unfinished, broker.backlog(service) if broker else None
            )
            for service in services
        ],
        microscopes=[
            MicroscopeState(
                name=heartbeat.microscope, up=heartbeat in alive, last_heard=heartbeat.at
            )
            for heartbeat in heard
            if heartbeat.microscope
        ],
        storage=[
            Storage(place="store", used_bytes=usage.used_bytes, limit_bytes=usage.limit_bytes),
            Storage(place="volume", used_bytes=disk.used, limit_bytes=disk.used + disk.free),
            *database,
        ],
        dead_letters=len(store.keys(dead_letters.LETTERS.name)),
        paused_steps=sum(step.awaits == ROOM for step in jobs.PAUSED.scan(store)),
        last_backup=backup.made if backup else None,
        findings=[],
    )
    return state.model_copy(update={"findings": findings(state, records, store, volume)})


def _queue(service: str, workers: int, unfinished: list[Job], backlog: Backlog | None) -> Queue:
    # The broker also holds what was published straight to it, and sees a worker's death first.
    own = [job for job in unfinished if job.service == service]
    depth = sum(max(job.total - job.done, 1) for job in own)
    return Queue(
        service=service,
        workers=min(workers, backlog.workers) if backlog else workers,
        depth=max(depth, backlog.waiting) if backlog else depth,
        age_s=max(((now() - job.created).total_seconds() for job in own), default=0),
    )
