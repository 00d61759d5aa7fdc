"""What is wrong, and what to do about it."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from parfocal.contracts.cases import RECORDS
from parfocal.contracts.operations import RECENT_S, Finding, Overview, RecordsStatus
from parfocal.errors import Conflict, Unavailable
from parfocal.images.volume import RESERVE_BYTES, Volume
from parfocal.operations.backup_folder import FOLDERS
from parfocal.operations.growth import bytes_a_day
from parfocal.store import RESTORES, UNFINISHED
from parfocal.store.libraries import LIBRARIES
from parfocal.store.port import Store, Usage

OLD_JOB_S = 3600
OLD_BACKUP = timedelta(hours=48)
CLOCKS_APART = timedelta(seconds=2)  # a microscope command lives for five
WARNED_DAYS = 42  # before a place is full
FILLING = 0.6  # of Redis
LOW_DISK_BYTES = 10 << 30


def findings(
    state: Overview, records: RecordsStatus | Unavailable, store: Store, volume: Volume
) -> list[Finding]:
    """List what is wrong, the faults first."""
    found = [*_work(state), *_processes(state), *_room(state), *_growth(state, store, volume)]
    found += _safety(state, store, volume)
    if isinstance(records, RecordsStatus):
        found += _records(state, records, store, volume)
    elif state.embedded or any(one.workers for one in state.queues if one.service == RECORDS):
        remedy = "Start PostgreSQL, or correct case-records' PARFOCAL_DATABASE_URL."
        found.append(fault(sentence(records), "Check the disk." if state.embedded else remedy))
    return sorted(found, key=lambda finding: finding.severity)


def fault(what: str, remedy: str) -> Finding:
    """Make a finding whose severity is "fault"."""
    return Finding(severity="fault", what=what, remedy=remedy)


def sentence(error: Exception) -> str:
    """Give an error's message as a sentence."""
    return f"{str(error)[0].upper()}{str(error)[1:].rstrip('.')}."


def _warning(what: str, remedy: str) -> Finding:
    return Finding(severity="warning", what=what, remedy=remedy)


def _work(state: Overview) -> Iterator[Finding]:
    for queue in state.queues:
        if not (queue.workers or state.embedded):
            yield fault(
                f"{queue.service} is not running.",
                f"Read its log, and start it: `parfocal serve {queue.service}`.",
            )
        elif queue.age_s > OLD_JOB_S:
            yield _warning(
                f"A job for {queue.service} is {queue.age_s / 60:.0f} minutes old.",
                "See `parfocal jobs list`. If it is advancing, add workers; if not, cancel it.",
            )
    if state.dead_letters:
        yield _warning(
            f"Dead letters are waiting ({state.dead_letters}).",
            "Read why with `parfocal jobs dead-letters`, then retry or drop each.",
        )


def _processes(state: Overview) -> Iterator[Finding]:
    failed: Counter[str] = Counter()
    for heartbeat in state.processes:
        for work in heartbeat.work:
            failed[work.service] += work.failed
        if (ahead := heartbeat.at - state.at) > CLOCKS_APART:
            yield _warning(
                f"The clock of {heartbeat.host} is {ahead.total_seconds():.0f} s ahead.",
                "Synchronise the clocks, or requests will expire too early or too late.",
            )
    for service, count in (+failed).items():
        yield _warning(
            f"{service} has had failures in the last {RECENT_S // 60} minutes ({count}).",
            "Read its log.",
        )
    if len(versions := sorted({heartbeat.version for heartbeat in state.processes})) > 1:
        yield _warning(
            f"Several versions are running: {', '.join(versions)}.",
            "Finish the upgrade, on the microscopes' computers too.",
        )
    for microscope in state.microscopes:
        if not (microscope.up or state.embedded):
            yield _warning(
                f"The microscope {microscope.name} has been silent since "
                f"{microscope.last_heard:%Y-%m-%d %H:%M} UTC.",
                "Switch on its computer, and start the gateway there.",
            )


def _room(state: Overview) -> Iterator[Finding]:
    store, volume, *_ = state.storage
    more = "Free some disk space." if state.embedded else "Raise Redis's maxmemory."
    if state.paused_steps:
        yield fault(
            "Imports are paused, since the store is nearly full.", f"{more} They then go on."
        )
    elif not store.limit_bytes:
        yield _warning(
            "Redis has no maxmemory, so imports cannot pause before it runs out of memory.",
            "Set it to about two thirds of the memory that Redis may use.",
        )
    elif not state.embedded and store.used_bytes > FILLING * store.limit_bytes:
        yield _warning(f"Redis is {store.used_bytes / store.limit_bytes:.0%} full.", more)
    if (free := (volume.limit_bytes or 0) - volume.used_bytes) < LOW_DISK_BYTES:
        yield (fault if free < RESERVE_BYTES else _warning)(
            f"The volume's disk has {free / 1e9:.1f} GB left.",
            "Enlarge it, or remove slides and run `parfocal sweep`.",
        )


def _safety(state: Overview, store: Store, volume: Volume) -> Iterator[Finding]:
    if not store.usage().durable:
        yield fault(
            "Redis can lose acknowledged writes in a power cut.",
            "Give it `appendonly yes` and `appendfsync always`.",
        )
    if UNFINISHED in store.get(RESTORES, store.keys(RESTORES)):
        yield fault("A restore has not finished.", "Wait for it, or run it again.")
    try:
        volume.refuse_other_stores()
    except Conflict as error:
        yield fault("Files cannot be swept or erased.", f"It seems that {error}.")
    if state.last_backup and (age := state.at - state.last_backup) > OLD_BACKUP:
        yield _warning(f"The last backup is {age.days} days old.", "Run `parfocal backup FOLDER`.")


def _records(
    state: Overview, records: RecordsStatus, store: Store, volume: Volume
) -> Iterator[Finding]:
    if not records.durable:
        yield fault(
            "PostgreSQL can lose acknowledged writes in a power cut.",
            "Turn its `fsync` and `synchronous_commit` on.",
        )
    if records.other_claim:
        yield fault(
            "Files cannot be swept or erased, since another database has used the volume.",
            f"Check PARFOCAL_DATABASE_URL. If it is gone for good, delete {records.other_claim}.",
        )
    if records.newest_file:
        try:
            volume.path(records.newest_file)
        except Unavailable as error:
            yield fault(f"A slide's {error}.", "Mount the services' volume, or restore a backup.")
    if state.last_backup is None and (records.has_records or store.log_length(LIBRARIES.changes)):
        yield _warning("No backup has been made.", "Run `parfocal backup FOLDER`.")
    told = max((folder.told for folder in FOLDERS.scan(store)), default=state.last_backup)
    if told and records.last_erasure and told < records.last_erasure:
        yield _warning(
            "The backup folder has not been told of the last erasure, which a restore could undo.",
            "Run `parfocal backup FOLDER`.",
        )


def _growth(state: Overview, store: Store, volume: Volume) -> Iterator[Finding]:
    rates = bytes_a_day(store, volume)
    for storage in state.storage:
        if storage.limit_bytes and (rate := rates.get(storage.place, 0)) > 0:
            days = max(Usage(storage.used_bytes, storage.limit_bytes).room_bytes / rate, 0)
            if days < WARNED_DAYS:
                yield _warning(
                    f"At its present growth the {storage.place} is full in {days:.0f} days.",
                    "Enlarge it before imports pause.",
                )
