"""The microscope with its safety rules. Every motion goes through here."""

import time
from pathlib import Path

import numpy as np

from parfocal.contracts.base import Model, Point
from parfocal.contracts.microscope import Calibration, Frame, Optics, Position
from parfocal.errors import BadInput, Unavailable
from parfocal.files import replace_file
from parfocal_gateway.description import Description, Objective
from parfocal_gateway.hardware import Hardware
from parfocal_gateway.tasks import Run


class Memory(Model):
    """What outlasts the gateway's process."""

    calibration: Calibration = Calibration()
    objective: str | None = None  # in a hand-turned nosepiece, as a person last confirmed
    carriage_um: Point | None = None  # it lags behind the motor, by up to half the backlash


class Microscope:
    def __init__(self, description: Description, hardware: Hardware, memory: Path) -> None:
        self.description = description
        self._hardware = hardware
        self._memory_file = memory
        self._memory = (
            Memory.model_validate_json(memory.read_text()) if memory.exists() else Memory()
        )
        self._disturbed = True  # the camera may still hold frames from before a change
        self.last_frame: Frame | None = None
        self.last_position = self.position()

    @property
    def calibration(self) -> Calibration:
        return self._memory.calibration

    def remember(self, *, lasting: bool = True, **changes: object) -> None:
        self._memory = self._memory.model_copy(update=changes)
        if lasting:
            replace_file(self._memory_file, self._memory.model_dump_json(indent=1).encode())

    def position(self) -> Position:
        """Read the stage, focus, objective and lamp from the hardware."""
        hardware, lens = self._hardware, self._lens_in_place()
        x_um, y_um = self.stage_um().tolist() if hardware.stage else (None, None)
        self.last_position = Position(
            x_um=x_um,
            y_um=y_um,
            focus_um=hardware.focus.position() if hardware.focus else None,
            objective=lens and lens.name,
            lamp_percent=hardware.lamp.level() if hardware.lamp else None,
        )
        return self.last_position

    def lens(self) -> Objective:
        return self._lens_in_place() or self.description.lens(None)

    def optics(self, lens: Objective | None = None) -> Optics:
        return self.calibration.of((lens or self.lens()).name)

    def pixel_size_um(self, lens: Objective) -> float | None:
        optics = self.calibration.optics.get(lens.name)
        return optics.pixel_size_um if optics else lens.pixel_size_um

    def travel_um(self) -> tuple[np.ndarray, np.ndarray]:
        stage = _motorised(self.description.stage, "stage")
        low, high = np.array([stage.x_um, stage.y_um]).T
        return low, high

    def stage_um(self) -> np.ndarray:
        motor = np.array(_motorised(self._hardware.stage, "stage").position())
        play = np.array(self.calibration.backlash_um) / 2
        carriage = np.clip(self._memory.carriage_um or motor, motor - play, motor + play)
        self.remember(carriage_um=tuple(carriage.tolist()), lasting=False)
        return carriage

    def move_to(self, target_um: np.ndarray, run: Run, *, compensate: bool = True) -> None:
        """Move the stage in one motion, lengthened by the backlash on an axis that turns back."""
        part = _motorised(self.description.stage, "stage")
        stage = _motorised(self._hardware.stage, "stage")
        low, high = self.travel_um()
        if not ((low <= target_um) & (target_um <= high)).all():
            raise BadInput(
                f"{_pair(target_um)} is outside the stage's travel, {_pair(low)} to {_pair(high)}"
            )
        motor = np.array(target_um, float)
        if compensate:
            way = (target_um - self.stage_um()).round(3)
            lead = np.sign(way) * self.calibration.backlash_um / 2
            motor = np.where(way, np.clip(target_um + lead, low, high), stage.position())
        self._begin_motion(run)
        stage.move_to(float(motor[0]), float(motor[1]), run.halt)
        if np.abs((reached := np.array(stage.position())) - motor).max() > part.tolerance_um:
            raise Unavailable(f"the stage stopped at {_pair(reached)}, short of {_pair(motor)}")
        x_um, y_um = self.stage_um().tolist()
        self._note(x_um=x_um, y_um=y_um)
        time.sleep(part.settle_ms / 1000)

    def focus_range_um(self) -> tuple[float, float]:
        least = _motorised(self.description.focus, "focus").withdrawn_um
        return least, self.lens().focus_limit_um or least

    def focus_um(self) -> float:
        return _motorised(self._hardware.focus, "focus").position()

    def focus_to(self, focus_um: float, run: Run) -> None:
        least, greatest = self.focus_range_um()
        if not least <= focus_um <= greatest:
            raise BadInput(
                f"focus {focus_um:g} µm is outside {least:g} to {greatest:g} µm, "
                f"the range of objective {self.lens().name}"
            )
        self._drive_focus(focus_um, run)

    def focus_near(self, focus_um: float, run: Run) -> None:
        """Focus as near as the limits allow: for a focus that was worked out, and not asked for."""
        if self._hardware.focus:
            self.focus_to(float(np.clip(focus_um, *self.focus_range_um())), run)

    def set_lamp(self, percent: float, run: Run) -> None:
        self._begin_motion(run)
        _motorised(self._hardware.lamp, "lamp").set_level(percent)

    def change_objective(self, new: Objective, run: Run, by_um: Point = (0, 0)) -> None:
        """Withdraw, turn, then return to the same place in focus, as far as calibration knows."""
        old, nosepiece, focus = (
            self._lens_in_place(),
            self._hardware.nosepiece,
            self.description.focus,
        )
        if new == old:
            return
        offset_um = self._offset_um(old, new) + np.array([*by_um, 0])
        back_um = new.focus_um or 0
        if focus:
            if old and self.focus_um() > focus.withdrawn_um + focus.tolerance_um:
                back_um = self.focus_um() + offset_um[2]
            self._drive_focus(focus.withdrawn_um, run)
        if prompt := self._prompt(old, new):
            if not nosepiece:
                self.remember(objective=None)  # until the person says so
            run.wait_for_person(prompt)
        self._begin_motion(run)
        if nosepiece and new.position:
            if focus:  # the person may have touched the knob
                self._drive_focus(focus.withdrawn_um, run)
            nosepiece.turn_to(new.position, run.halt)
            if (reached := nosepiece.position()) != new.position:
                raise Unavailable(f"the nosepiece stopped at {reached}, not at {new.position}")
        else:
            self.remember(objective=new.name)
        self._note(objective=new.name)
        if self._hardware.stage and offset_um[:2].any():
            self.move_to(np.clip(self.stage_um() + offset_um[:2], *self.travel_um()), run)
        self.focus_near(back_um, run)

    def grab(self, run: Run) -> np.ndarray:
        return self._expose(run, self.last_position, live=False).image

    def frame(self, run: Run, *, live: bool = False) -> Frame:
        return self._expose(run, self.position(), live)

    def _expose(self, run: Run, position: Position, live: bool) -> Frame:
        run.check()
        camera = self._hardware.camera
        image = (camera.latest if live and not self._disturbed else camera.grab)(run.halt)
        self._disturbed = False
        lens = self.description.lens(position.objective) if position.objective else None
        self.last_frame = Frame(
            image=image,
            position=position,
            pixel_size_um=self.pixel_size_um(lens) if lens else None,
            number=self.last_frame.number + 1 if self.last_frame else 1,
        )
        return self.last_frame

    def _lens_in_place(self) -> Objective | None:
        lenses = self.description.objectives
        if self._hardware.nosepiece:
            position = self._hardware.nosepiece.position()
            return next((lens for lens in lenses if lens.position == position), None)
        if len(lenses) == 1:
            return lenses[0]
        return next((lens for lens in lenses if lens.name == self._memory.objective), None)

    def _offset_um(self, old: Objective | None, new: Objective) -> np.ndarray:
        optics = self.calibration.optics
        if old and old.name in optics and new.name in optics:
            return np.subtract(optics[new.name].offset_um, optics[old.name].offset_um)
        return np.array([0, 0, (new.focus_um or 0) - (old.focus_um or 0) if old else 0])

    def _prompt(self, old: Objective | None, new: Objective) -> str | None:
        steps = []
        if not self._hardware.focus:
            steps.append("lower the stage clear of the objectives")
        if new.oil and not (old and old.oil):
            steps.append("put oil on the slide")
        elif not new.oil and (old.oil if old else any(o.oil for o in self.description.objectives)):
            steps.append("wipe any oil off the slide")
        if not self._hardware.nosepiece:
            steps.append(f"turn the nosepiece to {new.name}")
        return f"Please {', then '.join(steps)}." if steps else None

    def _drive_focus(self, focus_um: float, run: Run) -> None:
        self._begin_motion(run)
        _motorised(self._hardware.focus, "focus").move_to(focus_um, run.halt)
        tolerance_um = _motorised(self.description.focus, "focus").tolerance_um
        if abs((reached := self.focus_um()) - focus_um) > tolerance_um:
            raise Unavailable(f"the focus stopped at {reached:g} µm, short of {focus_um:g} µm")
        self._note(focus_um=reached)

    def _note(self, **reached: object) -> None:
        self.last_position = self.last_position.model_copy(update=reached)

    def _begin_motion(self, run: Run) -> None:
        run.check()
        self._disturbed = True


def _motorised[Part](part: Part | None, name: str) -> Part:
    if part is None:
        raise BadInput(f"this microscope's {name} is worked by hand")
    return part


def _pair(um: np.ndarray) -> str:
    return f"({um[0]:g}, {um[1]:g}) µm"
