"""Progress on standard error: a bar on a terminal, an occasional line elsewhere."""

import sys
import time
from typing import TYPE_CHECKING, Self

from parfocal.contracts.jobs import OUTAGE, ROOM, Progress

if TYPE_CHECKING:
    import rich.progress

LINE_EVERY_S = 2


def _why_it_waits(progress: Progress) -> str:
    job, awaited = progress.job, progress.waiting_for
    if awaited == ROOM:
        return f"job {job} is paused and waits for {ROOM}; `parfocal doctor` says what to do"
    if str(awaited).startswith(OUTAGE):
        return f"waiting: {str(awaited).removeprefix(f'{OUTAGE}: ')}"
    if job is None:  # the microscope's work, which is no job
        return f"{awaited} cannot be reached; waiting, since it may still be at work"
    return f"job {job} is queued and waits for {awaited}; start it with `parfocal serve {awaited}`"


class ProgressDisplay:
    def __init__(self) -> None:
        self.unfinished_job: str | None = None
        self._bar: rich.progress.Progress | None = None
        self._waiting_for: str | None = None
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def show(self, progress: Progress) -> None:
        finished = progress.done == progress.total
        self.unfinished_job = None if finished else progress.job
        if progress.waiting_for not in (None, self._waiting_for):
            self._line(_why_it_waits(progress))
        self._waiting_for = progress.waiting_for
        if finished:
            self.clear()
        elif sys.stderr.isatty():
            self._draw(progress)
        elif time.monotonic() - self._last_line > LINE_EVERY_S:
            self._line(f"{progress.title}: {progress.done / progress.total:.0%}")

    def _line(self, text: str) -> None:
        self._last_line = time.monotonic()
        print(text, file=sys.stderr, flush=True)

    def _draw(self, progress: Progress) -> None:
        if self._bar is None:
            import rich.console
            import rich.progress

            console = rich.console.Console(stderr=True)
            self._bar = rich.progress.Progress(console=console, transient=True)
            self._bar.add_task(progress.title)
            self._bar.start()
        (task,) = self._bar.task_ids
        self._bar.update(
            task, description=progress.title, completed=progress.done, total=progress.total
        )

    def clear(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
