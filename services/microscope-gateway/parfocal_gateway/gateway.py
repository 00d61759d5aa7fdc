"""From messages to tasks: who may ask, and whether a command is still good when its turn comes."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from parfocal.contracts import microscope as messages
from parfocal.contracts.base import Model
from parfocal.contracts.microscope import Drive, Lease, Lens, Look, Position, Status, Task
from parfocal.errors import Conflict, Forbidden, Unavailable
from parfocal.images.volume import Files
from parfocal_gateway.autofocus import autofocus
from parfocal_gateway.calibration import calibrate
from parfocal_gateway.hardware import Halted
from parfocal_gateway.lease import Controls
from parfocal_gateway.microscope import Microscope
from parfocal_gateway.scanning.scan import scan
from parfocal_gateway.scanning.spool import Spool
from parfocal_gateway.tasks import Run, Tasks

IDLE_S = 2


class Gateway:
    def __init__(self, scope: Microscope, folder: Path, volume: Files) -> None:
        self._scope = scope
        self._scans = folder / "scans"
        self._volume = volume
        self._controls = Controls()
        self._tasks = Tasks()
        self._hardware_free = threading.Lock()
        self._drives: dict[type[Drive], Callable[[Any, Run], Model | None]] = {
            messages.MoveStage: self._move,
            messages.MoveFocus: self._focus,
            messages.SetLamp: lambda command, run: scope.set_lamp(command.percent, run),
            messages.SetObjective: lambda command, run: scope.change_objective(
                scope.description.lens(command.objective), run, command.by_um
            ),
            messages.Autofocus: lambda _, run: autofocus(scope, run),
            messages.Calibrate: lambda command, run: calibrate(scope, command, run),
            messages.ScanSlide: lambda command, run: scan(
                scope, command, Spool(self._scans, command.name), volume, run
            ),
        }

    def handlers(self) -> dict[Any, Callable[[Any], object]]:
        return {
            **dict.fromkeys([Look, *self._drives], self._submit),
            messages.Stop: self._stop,
            messages.GetStatus: self._status,
            messages.GetTask: lambda query: self._tasks.report(self._own(query)),
            messages.Confirm: self._confirm,
            messages.ForgetScan: lambda query: Spool(self._scans, query.name).forget(),
            messages.ChangeLease: self._controls.change,
        }

    def linger(self) -> None:
        """Wait until the holder, who has come through another process, is no longer at work."""
        while self._controls.lease().holder and time.monotonic() - self._tasks.reported < IDLE_S:
            time.sleep(0.1)

    def close(self) -> None:
        self._tasks.close()
        self._scope.remember()

    def _submit(self, command: Drive | Look) -> Task:
        def perform(run: Run) -> Model:
            self._check(command)
            with self._hardware_free:
                if isinstance(command, Look):
                    return self._scope.frame(run, live=command.live)
                try:
                    result = self._drives[type(command)](command, run)
                except Unavailable:
                    with suppress(Unavailable):  # where it really is, for the status
                        self._scope.position()
                    raise
                position = self._scope.position()
                return position if result is None else result

        self._check(command)
        busy = self._busy()
        if busy and isinstance(command, Look) and command.live and (last := self._scope.last_frame):
            # A live view shows what the task sees, and does not hold it up.
            return Task(id=command.id, title=command.title, state="ended", result=last.model_dump())
        if busy and (busy.task.total or busy.task.prompt):
            raise Conflict(f"the microscope is busy: {busy.task.prompt or busy.task.title}")
        return self._tasks.submit(
            Run(Task(id=command.id, title=command.title), command.actor, perform)
        )

    def _busy(self) -> Run | None:
        current = self._tasks.current
        return current if current and current.task.title != Look.title else None

    def _check(self, command: Drive | Look) -> None:
        if time.time() > command.deadline:
            raise Unavailable("the command expired before the microscope was free for it")
        if isinstance(command, Look):
            self._controls.check_watcher(command.actor)
            return
        self._controls.check_holder(command.actor)
        if command.stops != self._controls.stops:
            raise Halted

    def _stop(self, command: messages.Stop) -> Lease:
        if command.only_if_watching and not self._controls.is_present(command.actor):
            raise Forbidden("you are not at the microscope")
        self._controls.stops += 1
        self._tasks.stop()
        return self._controls.lease().model_copy(update={"changed": True})

    def _own(self, query: messages.GetTask | messages.Confirm) -> Run:
        if (run := self._tasks.find(query.task)).owner != query.actor:
            self._controls.check_holder(query.actor)
        return run

    def _confirm(self, query: messages.Confirm) -> Task:
        self._controls.check_holder(query.actor)
        if (run := self._own(query)).task.prompt:
            run.update(prompt=None)
            run.confirmed.set()
        return self._tasks.report(run)

    def _move(self, command: messages.MoveStage, run: Run) -> None:
        origin = self._scope.stage_um() if command.relative else 0
        self._scope.move_to(origin + np.array([command.x_um, command.y_um]), run)

    def _focus(self, command: messages.MoveFocus, run: Run) -> None:
        origin = self._scope.focus_um() if command.relative else 0
        self._scope.focus_to(origin + command.focus_um, run)

    def _position(self) -> Position:
        """Read the position, or give the last one read while a task has the hardware."""
        if self._hardware_free.acquire(blocking=False):
            try:
                self._scope.position()
            finally:
                self._hardware_free.release()
        return self._scope.last_position

    def _status(self, _: messages.GetStatus) -> Status:
        scope, description, busy = self._scope, self._scope.description, self._busy()
        return Status(
            **dict(self._position()),
            name=description.name,
            simulated=description.simulator is not None,
            objectives=[
                Lens(
                    name=lens.name,
                    magnification=lens.magnification,
                    oil=lens.oil,
                    position=lens.position or place,
                    focus_um=lens.focus_um,
                    depth_of_field_um=lens.depth_of_field_um,
                    pixel_size_um=scope.pixel_size_um(lens),
                )
                for place, lens in enumerate(description.objectives, 1)
            ],
            turns_nosepiece=description.nosepiece is not None,
            travel_um=np.concatenate(scope.travel_um()).tolist() if description.stage else None,
            calibration=scope.calibration,
            lease=self._controls.lease(),
            busy=busy and busy.task.title,
            prompt=busy and busy.task.prompt,
        )
