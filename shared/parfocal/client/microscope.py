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
        """Read the microscope's status: its position, objectives, calibration and holder."""
        return self._tell(messages.GetStatus)

    def move(self, x_um: float, y_um: float, *, relative: bool = False) -> Position:
        """Move the stage, and give the position read back. A move past the limits is refused."""
        return self._drive(messages.MoveStage, Position, x_um=x_um, y_um=y_um, relative=relative)

    def focus(self, focus_um: float, *, relative: bool = False) -> Position:
        """Move the focus to a height or, with `relative`, by a distance."""
        return self._drive(messages.MoveFocus, Position, focus_um=focus_um, relative=relative)

    def lamp(self, percent: float) -> Position:
        """Set the lamp's brightness, from 0 to 100."""
        return self._drive(messages.SetLamp, Position, percent=percent)

    def objective(self, name: str) -> Position:
        """Change the objective.

        Oil and a hand-turned nosepiece need a person, whom `connect(prompt=...)` asks.
        """
        return self._drive(messages.SetObjective, Position, objective=name)

    def capture(self, *, live: bool = False) -> Frame:
        """Take a frame at rest. With `live`, it may have begun just before the call."""
        return self._look(Frame, live)

    def autofocus(self) -> Focused:
        """Find the focus. With nothing to focus on, leave it as it was and raise `NotFound`."""
        return self._drive(messages.Autofocus, Focused)

    def calibrate(self, objectives: Sequence[str] | None = None) -> Calibration:
        """Measure the optics on stained tissue: by default, of every dry objective."""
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
