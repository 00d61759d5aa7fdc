"""What all calls share: sending a query, running a job, and following it."""

import time
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, TypeVar

import numpy as np

from parfocal.bus.node import Node
from parfocal.contracts import wire
from parfocal.contracts.base import Command, Query
from parfocal.contracts.jobs import Job, Progress, Sweep, Swept
from parfocal.errors import BadInput, Cancelled, Unavailable
from parfocal.images.picture import read_picture
from parfocal.store import jobs
from parfocal.store.transaction import transact

Reply = TypeVar("Reply")
PathName = str | PathLike[str]
Image = PathName | np.ndarray
OnProgress = Callable[[Progress], None]
PATIENCE_S = 0.5  # before asking whether anyone is there to do the job
OUTAGE_S = 10  # of the store, that waiting for a job rides out


def as_path(name: PathName) -> Path:
    if not isinstance(name, str | PathLike) or "\0" in str(name):
        raise BadInput(f"expected the path of a file or folder, not this {type(name).__name__}")
    return Path(name)


def pixels(image: Image) -> np.ndarray:
    if isinstance(image, np.ndarray):
        return image
    if not isinstance(image, str | PathLike):
        raise BadInput(f"an image is a path or an RGB array, not {type(image).__name__}")
    return read_picture(as_path(image))


class Link:
    def __init__(self, node: Node, progress: OnProgress | None, user: str | None) -> None:
        """With a `user`, it borrows the node to act for them, and leaves it open."""
        self.user = user or node.settings.user
        self._node = node
        self._borrowed = user is not None
        self._progress = progress or (lambda _: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._borrowed:
            self._node.close()

    def file(self, file_id: str) -> Path:
        """Where to read a stored original: a cell's image, a video clip or a snapshot."""
        return self._node.volume.path(file_id)

    def keep(self, content: bytes) -> str:
        """Store a file, and return its id. A sweep deletes it unless a record comes to name it."""
        return self._node.volume.put_bytes(content)

    def scratch(self) -> TemporaryDirectory[str]:
        """A private folder on the volume's own disk, for a large file on its way in."""
        return TemporaryDirectory(dir=self._node.volume.transit)

    def jobs(self) -> list[Job]:
        """The newest first."""
        return sorted(jobs.JOBS.scan(self._node.store), key=lambda job: job.created, reverse=True)

    def cancel(self, job_id: str) -> Job:
        """Nothing of a cancelled job is kept. One that has ended stays as it is."""
        return transact(self._node.store, lambda transaction: jobs.abandon(transaction, job_id))

    def wait(self, job_id: str) -> Job:
        """Return when the job is done, or raise what it failed with."""
        changed = heard = time.monotonic()
        shown = None
        while True:
            try:
                job = jobs.get_job(self._node.store, job_id)
                heard = time.monotonic()
                if shown is None or shown.done != job.done:
                    changed = heard
                stalled = heard - changed > PATIENCE_S and not job.ended
                if shown != (shown := self._progress_of(job, stalled)):
                    self._progress(shown)
                if job.ended:
                    break
            except Unavailable:
                if shown is None or time.monotonic() - heard > OUTAGE_S:
                    raise
            time.sleep(min(0.005 + (time.monotonic() - changed) / 20, 0.25))
        if job.failure:
            raise wire.error_of(job.failure)
        if job.state == "cancelled":
            raise Cancelled(f"job {job.id} was cancelled")
        return job

    def sweep(self) -> Swept:
        """Delete the files that no record has named for a day."""
        return self._run(Sweep(), Swept)

    def _ask(self, query: Query, reply: type[Reply]) -> Reply:
        return self._node.ask(query, reply, self.user)

    def _run(self, command: Command, reply: type[Reply]) -> Reply:
        return wire.parse(self.wait(self._node.submit(command, self.user).id).result, reply)

    def _progress_of(self, job: Job, stalled: bool) -> Progress:
        away = stalled and not self._node.embedded and not self._node.bus.has_workers(job.service)
        return Progress(
            title=job.title,
            job=job.id,
            done=job.done + (job.state == "done"),
            total=job.total + 1,
            waiting_for=job.service if away else None,
        )
