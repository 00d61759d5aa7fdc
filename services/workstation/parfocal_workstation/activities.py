"""Work that outlasts a request: the page starts it, then asks how far it is."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from fastapi import HTTPException
from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from parfocal.client import Lab
from parfocal.contracts.base import Model, new_id
from parfocal.contracts.jobs import Progress
from parfocal.errors import Cancelled, public_error

ANSWER_WITHIN_S = 0.25  # a quick one is over by its first reply
KEPT_S = 600
MAX_AT_ONCE = 8  # for each user
PERSON_WAIT_S = 600
ERASED = "It has ended, but its outcome is no longer kept, since a case was erased."


class Activity(Model):
    id: str
    title: str
    state: Literal["running", "done", "failed"] = "running"
    progress: Progress | None = None
    prompt: str | None = None  # what a person must do at the microscope
    error: str | None = None
    result: JsonValue = None


@dataclass
class Running:
    activity: Activity
    lab: Lab  # in its owner's name
    drives: bool
    ended_at: float | None = None
    ended: threading.Event = field(default_factory=threading.Event)
    answered: threading.Event = field(default_factory=threading.Event)
    cancelled: bool = False

    def update(self, **changes: object) -> None:
        self.activity = self.activity.model_copy(update=changes)

    def report(self) -> Activity:
        self.ended.wait(ANSWER_WITHIN_S)
        return self.activity


class Activities:
    def __init__(self) -> None:
        self._all: dict[str, Running] = {}
        self._lock = threading.Lock()

    def start(
        self, lab: Lab, title: str, work: Callable[[Lab], object], *, drives: bool = False
    ) -> Activity:
        running = Running(Activity(id=new_id(), title=title), lab, drives)
        with self._lock:
            now = time.monotonic()
            self._all = {k: r for k, r in self._all.items() if now - (r.ended_at or now) < KEPT_S}
            if len(self.of(lab.user)) >= MAX_AT_ONCE:
                raise HTTPException(429, f"You have {MAX_AT_ONCE} things under way; wait for one.")
            self._all[running.activity.id] = running
        threading.Thread(target=self._run, args=(running, work), daemon=True).start()
        return running.report()

    def of(self, user: str) -> list[Activity]:
        mine = (one for one in list(self._all.values()) if one.lab.user == user)
        return [one.activity for one in mine if one.ended_at is None]

    def find(self, user: str, activity_id: str) -> Running:
        if (running := self._all.get(activity_id)) is None or running.lab.user != user:
            raise HTTPException(404, "There is no such activity; the server may have restarted.")
        return running

    def confirm(self, running: Running) -> None:
        if running.activity.prompt:
            running.update(prompt=None)
            running.answered.set()

    def cancel(self, running: Running) -> None:
        running.cancelled = True
        running.answered.set()
        lab, progress = running.lab, running.activity.progress
        if running.ended_at is None and progress and progress.job:
            lab.cancel(progress.job)
        elif running.ended_at is None and running.drives:
            lab.stop()

    def withdraw_prompts(self) -> None:
        """Cancel what awaits a person: after a stop, nobody must go on to do what was asked."""
        for running in list(self._all.values()):
            if running.activity.prompt:
                running.cancelled = True
                running.answered.set()

    def forget_results(self) -> None:
        for running in list(self._all.values()):
            if running.activity.state != "running":
                running.update(title="", progress=None, result=None, state="failed", error=ERASED)

    def _run(self, running: Running, work: Callable[[Lab], object]) -> None:
        def progress(progress: Progress) -> None:
            running.update(progress=progress)
            if running.cancelled and progress.job:
                lab.cancel(progress.job)

        def prompt(text: str) -> bool:
            running.answered.clear()
            running.update(prompt=text)
            return running.answered.wait(PERSON_WAIT_S) and not running.cancelled

        lab = running.lab.acting_as(running.lab.user, progress, prompt)
        try:
            with lab:
                running.update(result=to_jsonable_python(work(lab)), state="done")
        except Exception as error:
            failure = public_error(error, "workstation")
            stopped = isinstance(failure, Cancelled)
            running.update(
                state="failed", prompt=None, error="Stopped." if stopped else str(failure)
            )
        running.ended_at = time.monotonic()
        running.ended.set()
