"""Working the microscope that the settings name."""

from collections.abc import Sequence
from pathlib import Path

from parfocal.client.controls import ControlCalls
from parfocal.client.link import PathName
from parfocal.contracts import microscope as messages
from parfocal.contracts.base import Point
from parfocal.contracts.microscope import Calibration, Focused, Frame, Position, Status, Truth


class MicroscopeCalls(ControlCalls):
    def microscope(self) -> Status:
        return self._tell(messages.GetStatus)

    def move(self, x_um: float, y_um: float, *, relative: bool = False) -> Position:
        """Returns the position that is read back. A move outside the limits is refused."""
        return self._drive(messages.MoveStage, Position, x_um=x_um, y_um=y_um, relative=relative)

    def focus(self, focus_um: float, *, relative: bool = False) -> Position:
        return self._drive(messages.MoveFocus, Position, focus_um=focus_um, relative=relative)

    def lamp(self, percent: float) -> Position:
        return self._drive(messages.SetLamp, Position, percent=percent)

    def objective(self, name: str) -> Position:
        """Oil and a hand-turned nosepiece need a person, whom `connect(prompt=...)` asks."""
        return self._drive(messages.SetObjective, Position, objective=name)

    def capture(self, *, live: bool = False) -> Frame:
        """A frame taken at rest. With `live`, it may have begun just before the call."""
        return self._look(Frame, live)

    def autofocus(self) -> Focused:
        """Raises `NotFound`, and leaves the focus as it was, if there is nothing to focus on."""
        return self._drive(messages.Autofocus, Focused)

    def calibrate(self, objectives: Sequence[str] | None = None) -> Calibration:
        """On stained tissue. By default, every dry objective."""
        return self._drive(messages.Calibrate, Calibration, objectives=objectives)

    def by_hand(
        self,
        *,
        slide: PathName | None = None,
        shift_um: Point | None = None,
        turn_deg: float | None = None,
        stage_um: Point | None = None,
        objective: str | None = None,
        defocus_um: float | None = None,
    ) -> Truth:
        """Do to a simulated microscope what a person would, and learn where it truly looks."""
        return self._tell(
            messages.ByHand,
            slide=slide and str(Path(slide).absolute()),
            shift_um=shift_um,
            turn_deg=turn_deg,
            stage_um=stage_um,
            objective=objective,
            defocus_um=defocus_um,
        )
