"""The one thread that touches the hardware, and the queue of tasks before it."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from parfocal.contracts import wire
from parfocal.contracts.base import Model
from parfocal.contracts.microscope import GATEWAY, Task
from parfocal.errors import BadInput, ParfocalError, Unavailable, Unknown, public_error
from parfocal_gateway.hardware import Halted

MAX_QUEUED = 64
ENDED_KEPT = 16  # for callers that have not fetched their result yet
ANSWER_WITHIN_S = 0.05  # a short task ends within its first reply
PERSON_WAIT_S = 600


@dataclass(eq=False)
class Run:
    """A task, as the code that performs it sees it."""

    task: Task
    owner: str
    perform: Callable[[Run], Model]
    halt: threading.Event = field(default_factory=threading.Event)
    confirmed: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)

    def update(self, **changes: object) -> None:
        self.task = self.task.model_copy(update=changes)

    def check(self) -> None:
        if self.halt.is_set():
            raise Halted

    def progress(self, title: str, done: int, total: int) -> None:
        self.check()
        self.update(title=title, done=done, total=total)

    def wait_for_person(self, prompt: str) -> None:
        self.confirmed.clear()
        self.update(prompt=prompt)
        deadline = time.monotonic() + PERSON_WAIT_S
        while not self.confirmed.wait(0.02):
            self.check()
            if time.monotonic() > deadline:
                raise Unavailable(f"nobody confirmed within {PERSON_WAIT_S} s: {prompt}")


class Tasks:
    def __init__(self) -> None:
        self.current: Run | None = None
        self.reported = -math.inf  # when somebody last asked about a task
        self._changed = threading.Condition()
        self._queued: deque[Run] = deque()
        self._ended: deque[Run] = deque(maxlen=ENDED_KEPT)
        self._closed = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def submit(self, run: Run) -> Task:
        with self._changed:
            if len(self._queued) >= MAX_QUEUED:
                raise BadInput(f"the microscope already has {MAX_QUEUED} commands queued")
            self._queued.append(run)
            self._changed.notify_all()
        return self.report(run)

    def find(self, task_id: str) -> Run:
        with self._changed:
            for run in (self.current, *self._queued, *self._ended):
                if run and run.task.id == task_id:
                    return run
        raise Unknown("the microscope has no such task; its gateway may have restarted")

    def report(self, run: Run) -> Task:
        self.reported = time.monotonic()
        if run.ended.wait(ANSWER_WITHIN_S):
            with self._changed:
                if run in self._ended:
                    self._ended.remove(run)  # its result may be a large frame
        return run.task

    def stop(self) -> None:
        with self._changed:
            if self.current:
                self.current.halt.set()
            while self._queued:
                self._end(self._queued.popleft(), Halted())

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self.stop()
            self._changed.notify_all()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._queued)
                if self._closed:
                    return
                run = self.current = self._queued.popleft()
            run.update(state="running")
            try:
                outcome: Model | ParfocalError = run.perform(run)
            except Exception as error:
                outcome = public_error(error, GATEWAY)
            with self._changed:
                self.current = None
                self._end(run, outcome)

    def _end(self, run: Run, outcome: Model | ParfocalError) -> None:
        if isinstance(outcome, ParfocalError):
            run.update(state="ended", prompt=None, failure=wire.failure_of(outcome))
        else:
            run.update(state="ended", result=outcome.model_dump())
        self._ended.append(run)
        run.ended.set()
