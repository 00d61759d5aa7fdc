"""The state of an installation, from its store, its bus and its volume."""

import shutil
from collections import Counter

from parfocal.bus.port import Backlog, Bus
from parfocal.bus.service import service_names
from parfocal.contracts.base import now
from parfocal.contracts.jobs import Job
from parfocal.contracts.microscope import GATEWAY
from parfocal.contracts.operations import MicroscopeState, Overview, Queue, Storage
from parfocal.images.volume import Volume
from parfocal.operations.findings import findings
from parfocal.store import dead_letters, jobs, pulses
from parfocal.store.port import Store


def overview(store: Store, broker: Bus | None, volume: Volume) -> Overview:
    heard = list(pulses.PULSES.scan(store))
    alive = sorted(filter(pulses.is_alive, heard), key=lambda pulse: (pulse.services, pulse.id))
    workers = Counter(service for pulse in alive for service in pulse.services)
    unfinished = jobs.unfinished(store)
    usage, disk = store.usage(), shutil.disk_usage(volume.transit)
    backup = pulses.BACKUPS.get(store, pulses.LAST)
    state = Overview(
        embedded=broker is None,
        processes=alive,
        queues=[
            _queue(
                service, workers[service], unfinished, broker.backlog(service) if broker else None
            )
            for service in service_names()
            if service != GATEWAY
        ],
        microscopes=[
            MicroscopeState(name=pulse.microscope, up=pulse in alive, last_heard=pulse.at)
            for pulse in heard
            if pulse.microscope
        ],
        storage=[
            Storage(place="store", used_bytes=usage.used_bytes, limit_bytes=usage.limit_bytes),
            Storage(place="volume", used_bytes=disk.used, limit_bytes=disk.used + disk.free),
        ],
        dead_letters=len(store.keys(dead_letters.LETTERS.name)),
        paused_steps=len(store.keys(jobs.PAUSED.name)),
        last_backup=backup.made if backup else None,
        findings=[],
    )
    return state.model_copy(update={"findings": findings(state, store, volume)})


def _queue(service: str, workers: int, unfinished: list[Job], backlog: Backlog | None) -> Queue:
    """The broker also holds what was published straight to it, and sees a worker's death first."""
    own = [job for job in unfinished if job.service == service]
    depth = sum(max(job.total - job.done, 1) for job in own)
    return Queue(
        service=service,
        workers=min(workers, backlog.workers) if backlog else workers,
        depth=max(depth, backlog.waiting) if backlog else depth,
        age_s=max(((now() - job.created).total_seconds() for job in own), default=0),
    )
