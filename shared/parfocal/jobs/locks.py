"""With no broker, a job runs in the process that holds its lock, which a crash releases."""

import threading
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from parfocal.errors import Outage, Unavailable, file_errors
from parfocal.jobs.outbox import Outbox
from parfocal.store import jobs
from parfocal.store.port import Store


class JobLocks:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder
        self._locks: dict[str, FileLock] = {}
        self._changing = threading.RLock()

    def holds(self, job_id: str) -> bool:
        return job_id in self._locks

    def adopt(self, job_id: str, outbox: Outbox) -> None:
        lock = FileLock(self._folder / f"{job_id}.lock", blocking=False, thread_local=False)
        with self._changing, file_errors(self._folder, Outage):
            try:
                lock.acquire()
            except Timeout:
                return
            self._locks[job_id] = lock
            try:
                outbox.transact(partial(jobs.repost, job_id=job_id))
            except Unavailable:
                self._locks.pop(job_id).release()
                raise

    def adopt_orphans(self, outbox: Outbox) -> None:
        with self._changing:
            unfinished = set(jobs.under_way(self._store))
            for job_id in unfinished - set(self._locks):
                self.adopt(job_id, outbox)
            for job_id in set(self._locks) - unfinished:
                self._locks.pop(job_id).release()

    def close(self) -> None:
        for lock in self._locks.values():
            lock.release()
