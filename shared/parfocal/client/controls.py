"""Holding a microscope's controls, and seeing its tasks through."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from parfocal.client.link import Connection, Identity, Link, OnProgress
from parfocal.contracts import wire
from parfocal.contracts.base import new_id
from parfocal.contracts.jobs import Progress
from parfocal.contracts.microscope import (
    GATEWAY,
    LEASE_S,
    OUTAGE_S,
    ChangeLease,
    Confirm,
    Drive,
    GetTask,
    Lease,
    Look,
    MicroscopeRequest,
    ScanSlide,
    Stop,
    Task,
)
from parfocal.errors import BadInput, Cancelled, ParfocalError, Unavailable

OnPrompt = Callable[[str], bool]
COMMAND_LIFE_S = 5


class ControlCalls(Link):
    def __init__(
        self,
        node: Connection,
        progress: OnProgress | None,
        prompt: OnPrompt | None,
        identity: Identity | None = None,
    ) -> None:
        super().__init__(node, progress, identity)
        self._prompt = prompt
        self._connection = new_id()
        self._holding: threading.Event | None = None  # set to let go
        self._holding_lock = threading.Lock()
        self._workflow = threading.local()

    def close(self) -> None:
        """Release the microscope's controls, and close the connection."""
        with suppress(ParfocalError):
            self.release_controls()
        super().close()

    def stop(self) -> None:
        """Halt the microscope and void every command and workflow under way. Anyone may."""
        self._tell(Stop)

    def take_controls(self) -> Lease:
        """Hold the controls until released or closed. Every command that moves does this itself."""
        lease = self._change_lease("take")
        with self._holding_lock:
            if self._holding is None or self._holding.is_set():
                self._holding = threading.Event()
                threading.Thread(target=self._renew, args=(self._holding,), daemon=True).start()
        return lease

    def release_controls(self) -> None:
        """Give up the controls, if this connection holds them."""
        if self._holding and not self._holding.is_set():
            self._holding.set()
            self._change_lease("release")

    def ask_for_controls(self) -> Lease:
        """Tell the holder that you want the controls, or to watch."""
        return self._change_lease("ask")

    def hand_over(self, user: str) -> Lease:
        """Give the controls to another user. You stay as a watcher."""
        self.take_controls()
        return self._change_lease("hand over", user)

    def admit(self, user: str) -> Lease:
        """Let a user see the camera while you hold the controls."""
        self.take_controls()
        return self._change_lease("admit", user)

    def dismiss(self, user: str) -> Lease:
        """Stop a user from watching, or turn down their request."""
        return self._change_lease("dismiss", user)

    def _change_lease(self, action: str, user: str | None = None) -> Lease:
        return self._tell(ChangeLease, action=action, connection=self._connection, user=user)

    def _renew(self, let_go: threading.Event) -> None:
        while not let_go.wait(LEASE_S / 4):
            try:
                self._change_lease("renew")
            except BadInput:
                let_go.set()
            except Unavailable:
                continue

    def _tell(self, kind: type[MicroscopeRequest], **fields: Any) -> Any:
        self._node.need(GATEWAY)  # starting it must not use up the command's life
        microscope, deadline = self._node.microscope, time.time() + COMMAND_LIFE_S
        return self._ask(kind(microscope=microscope, deadline=deadline, **fields))

    @contextmanager
    def _in_control(self) -> Iterator[int]:
        """Count all that is driven inside as one command, which any stop voids."""
        outer = getattr(self._workflow, "stops", None)
        self._workflow.stops = self.take_controls().stops if outer is None else outer
        try:
            yield self._workflow.stops
        finally:
            self._workflow.stops = outer

    def _drive[Reply](self, kind: type[Drive], reply: type[Reply], **fields: Any) -> Reply:
        with self._in_control() as stops:
            try:
                task = self._tell(kind, stops=stops, **fields)
                return self._see_through(task, reply, OUTAGE_S if kind is ScanSlide else 0)
            except KeyboardInterrupt:
                self.stop()
                raise

    def _look[Reply](self, reply: type[Reply], live: bool) -> Reply:
        return self._see_through(self._tell(Look, live=live), reply)

    def _see_through[Reply](self, task: Task, reply: type[Reply], patience_s: float = 0) -> Reply:
        while task.state != "ended":
            if task.total:
                self._progress(Progress(title=task.title, done=task.done, total=task.total))
            if task.prompt:
                self._ask_person(task.prompt)
                task = self._tell(Confirm, task=task.id)
            else:
                task = self._news_of(task, patience_s)
        if task.total:
            self._progress(Progress(title=task.title, done=task.total, total=task.total))
        if task.failure:
            raise wire.error_of(task.failure)
        return wire.parse(task.result, reply)

    def _news_of(self, task: Task, patience_s: float) -> Task:
        # The gateway goes on with its task while it cannot be reached.
        deadline = time.monotonic() + patience_s
        while True:
            try:
                return self._tell(GetTask, task=task.id)
            except Unavailable:
                if self.settings.embedded or time.monotonic() > deadline:
                    raise
            waiting = {"done": task.done, "total": task.total or 1, "waiting_for": GATEWAY}
            self._progress(Progress(title=task.title, **waiting))
            time.sleep(0.5)

    def _ask_person(self, prompt: str) -> None:
        if not (self._prompt and self._prompt(prompt)):
            self.stop()
            raise Cancelled(f"stopped, since nobody confirmed: {prompt}")
