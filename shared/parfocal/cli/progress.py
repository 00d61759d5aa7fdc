"""Progress on standard error: a bar on a terminal, an occasional line elsewhere."""

import sys
import time
from typing import TYPE_CHECKING, Self

from parfocal.contracts.jobs import Progress

if TYPE_CHECKING:
    import rich.progress

LINE_EVERY_S = 2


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
        if (service := progress.waiting_for) and service != self._waiting_for:
            self._line(
                f"job {progress.job} is queued and waits for {service}; "
                f"start it with `parfocal serve {service}`"
            )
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
