"""From a part's description to its driver."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from parfocal.errors import BadInput
from parfocal_gateway.description import (
    CameraPart,
    FocusPart,
    LampPart,
    NosepiecePart,
    Part,
    StagePart,
)
from parfocal_gateway.drivers import marzhauser, mcl, micro_manager, olympus, prior
from parfocal_gateway.drivers.folder_camera import FolderCamera
from parfocal_gateway.drivers.line import Line
from parfocal_gateway.drivers.motion import MotorFocus, MotorNosepiece, MotorStage
from parfocal_gateway.drivers.opencv_camera import OpenCvCamera
from parfocal_gateway.hardware import Camera, Focus, Lamp, Nosepiece, Stage

DIALECTS = {
    "mcl-2": mcl.DIALECT,
    "mcl-3": mcl.DIALECT,
    "tango": marzhauser.TANGO,
    "lstep": marzhauser.LSTEP,
    "proscan": prior.DIALECT,
    "olympus": olympus.DIALECT,
}


class Opener:
    """Opens parts, with one connection for each port or configuration. `opened` closes them."""

    def __init__(self, opened: ExitStack, traffic: Callable[[str], None]) -> None:
        self._opened = opened
        self._traffic = traffic
        self._lines: dict[str, Line] = {}
        self._cores: dict[Path, micro_manager.Core] = {}

    def stage(self, part: StagePart) -> Stage:
        match part.driver:
            case "mcl-2" | "mcl-3":
                return MotorStage(mcl.Axes(self._line(part), part), part)
            case "tango" | "lstep":
                return MotorStage(marzhauser.Axes(self._line(part), "xy"), part)
            case "proscan":
                return MotorStage(prior.Axes(self._line(part), prior.XY, part), part)
        return MotorStage(micro_manager.XyMotor(self._core(part), part.device), part)

    def focus(self, part: FocusPart) -> Focus:
        match part.driver:
            case "tango" | "lstep":
                return MotorFocus(marzhauser.Axes(self._line(part), "z"), part)
            case "proscan":
                return MotorFocus(prior.Axes(self._line(part), prior.Z, part), part)
            case "olympus":
                return MotorFocus(olympus.FocusMotor(self._line(part), part), part)
        return MotorFocus(micro_manager.ZMotor(self._core(part), part.device), part)

    def lamp(self, part: LampPart) -> Lamp:
        if part.driver == "olympus":
            return olympus.Lamp(self._line(part))
        return micro_manager.Lamp(self._core(part), part)

    def nosepiece(self, part: NosepiecePart) -> Nosepiece:
        if part.driver == "olympus":
            return MotorNosepiece(olympus.Turret(self._line(part), part), part)
        return MotorNosepiece(micro_manager.Turret(self._core(part), part.device), part)

    def camera(self, part: CameraPart) -> Camera:
        match part.driver:
            case "opencv":
                return self._opened.enter_context(closing(OpenCvCamera(part)))
            case "folder":
                return FolderCamera(part)
        return micro_manager.Camera(self._core(part), part.device)

    def _line(self, part: Part) -> Line:
        if part.port not in self._lines:
            line = Line(part, DIALECTS[part.driver], self._traffic)
            self._lines[part.port] = self._opened.enter_context(closing(line))
        self._lines[part.port].connect()
        return self._lines[part.port]

    def _core(self, part: Part) -> micro_manager.Core:
        if part.driver != "micro-manager":
            raise BadInput(f"{part.title} is simulated, and has no hardware to open")
        if part.configuration not in self._cores:
            core = micro_manager.Core(part.configuration, self._traffic)
            self._cores[part.configuration] = self._opened.enter_context(closing(core))
        return self._cores[part.configuration]
