"""What all calls share: sending a query, running a job, and following it."""

import time
from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from parfocal.contracts import wire
from parfocal.contracts.jobs import OUTAGE, CancelJob, GetJob, Job, ListJobs, Progress
from parfocal.contracts.learning import IsLearning
from parfocal.contracts.message import Account, JobCommand, Request, Via
from parfocal.errors import BadInput, Cancelled, ParfocalError, Rebuilding, Unavailable
from parfocal.images.picture import read_picture
from parfocal.images.pixel_size import pixel_size_of
from parfocal.images.volume import disk_errors
from parfocal.runtime.meter import Meter
from parfocal.runtime.node import Node

if TYPE_CHECKING:
    from parfocal.client.remote import Remote

type Connection = Node | Remote
PathName = str | PathLike[str]
Image = PathName | np.ndarray
OnProgress = Callable[[Progress], None]
PATIENCE_S = 0.5  # before asking whether anyone is there to do the job
REBUILD_POLL_S = 0.25
LEARNING_S = 60  # that a signature's caller waits for libraries to learn from it
OUTAGE_S = 30  # of a server, that waiting for a job rides out


def as_path(name: PathName) -> Path:
    """Make a `Path` of a caller's argument, or raise `BadInput`."""
    if not isinstance(name, str | PathLike) or "\0" in str(name):
        raise BadInput(f"expected the path of a file or folder, not this {type(name).__name__}")
    return Path(name)


def pixels(image: Image) -> np.ndarray:
    """Read an image from its path, or give an array as it is."""
    if isinstance(image, np.ndarray):
        return image
    if not isinstance(image, str | PathLike):
        raise BadInput(f"an image is a path or an RGB array, not {type(image).__name__}")
    return read_picture(as_path(image))


def pixel_size(image: Image, stated_um: float | None) -> float | None:
    """Give the pixel size that the caller states, or else the one that the image's file does."""
    if stated_um is not None or isinstance(image, np.ndarray):
        return stated_um
    return pixel_size_of(as_path(image))


class Identity(NamedTuple):
    """In whose name a connection sends its messages."""

    user: str
    via: Via = "server"
    account: Account | None = None  # that a workstation has signed in
    patience_s: float = 900  # with a library or a map that is being rebuilt


class Link:
    def __init__(
        self, node: Connection, progress: OnProgress | None, identity: Identity | None
    ) -> None:
        """Own the node or, with an `identity`, borrow it to act for someone and leave it open."""
        self._identity = identity or Identity(node.user)
        self.user = self._identity.user
        self.settings = node.settings
        self._node = node
        self._borrowed = identity is not None
        self._progress = progress or (lambda _: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection, unless it is borrowed."""
        if not self._borrowed:
            self._node.close()

    @property
    def node(self) -> Node:
        """Give the node, for what needs the store and the volume themselves. Not over HTTPS."""
        if not isinstance(self._node, Node):
            raise BadInput("this works only on the server itself, and not over HTTPS")
        return self._node

    @property
    def meter(self) -> Meter:
        """Give the meter of what this process has done lately. Not over HTTPS."""
        return self.node.meter

    def file(self, file_id: str) -> Path:
        """Give the path of a stored original: a cell's image, a video clip or a snapshot."""
        return self._node.volume.path(file_id)

    def keep(self, content: bytes) -> str:
        """Store a file, and return its id. A sweep deletes it unless a record comes to name it."""
        return self._node.volume.put_bytes(content)

    def scratch(self) -> TemporaryDirectory[str]:
        """Make a private folder on the volume's own disk, for a large file on its way in."""
        with disk_errors(self._node.volume.transit):
            return TemporaryDirectory(dir=self._node.volume.transit)

    def jobs(self, *, unfinished: bool = False) -> list[Job]:
        """List the jobs, the newest first. `wait` gives a job's result."""
        return self._ask(ListJobs(unfinished=unfinished))

    def cancel(self, job_id: str) -> Job:
        """Stop a job, and keep nothing of it. One that has ended stays as it is."""
        return self._ask(CancelJob(job=job_id))

    def wait(self, job_id: str) -> Job:
        """Return when the job is done, or raise what it failed with."""
        changed = heard = time.monotonic()
        shown = None
        while True:
            try:
                stalled = heard - changed > PATIENCE_S
                job = self._ask(GetJob(job=job_id, look_for_workers=stalled))
            except Unavailable:
                if shown is None or time.monotonic() - heard > OUTAGE_S:
                    raise
            else:
                heard = time.monotonic()
                if shown is None or shown.done != job.done:
                    changed = heard
                if shown != (shown := _progress_of(job)):
                    self._progress(shown)
                if job.ended:
                    break
            time.sleep(min(0.005 + (time.monotonic() - changed) / 20, 0.25))
        if job.failure:
            raise wire.error_of(job.failure)
        if job.state == "cancelled":
            raise Cancelled(f"job {job.id} was cancelled")
        return job

    def _ask(self, request: Request) -> Any:
        """Send a request, and wait for anything that is being rebuilt."""
        request = request.sent(self.user, self._identity.via)
        deadline = time.monotonic() + self._identity.patience_s
        while True:
            try:
                return self._node.ask(request, self._identity.account)
            except Rebuilding as error:
                if time.monotonic() > deadline:
                    raise
                self._progress(
                    Progress(title="rebuild", done=0, total=1, waiting_for=f"{OUTAGE}: {error}")
                )
                time.sleep(REBUILD_POLL_S)

    def _await_learning(self, slide_id: str | None = None) -> None:
        """Give libraries a while to follow a change to reports. They do in the end regardless."""
        began = time.monotonic()
        with suppress(ParfocalError):
            while self._ask(IsLearning(slide_id=slide_id)):
                if (waited_s := time.monotonic() - began) > LEARNING_S:
                    break
                time.sleep(min(0.02 + waited_s / 10, 0.5))

    def _submit(self, command: JobCommand) -> Job:
        return self._node.submit(command.sent(self.user, self._identity.via))

    def _run(self, command: JobCommand) -> Any:
        return wire.parse(self.wait(self._submit(command).id).result, command.reply)


def _progress_of(job: Job) -> Progress:
    return Progress(
        title=job.title,
        job=job.id,
        done=job.done + (job.state == "done"),
        total=job.total + 1,
        waiting_for=job.waiting_for,
    )
