"""Any device that Micro-Manager has an adapter for, through pymmcore-plus."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from parfocal.errors import BadInput, Unavailable, file_errors
from parfocal_gateway.description import LampPart
from parfocal_gateway.drivers.lamp import lamp_fraction
from parfocal_gateway.drivers.readings import Reading
from parfocal_gateway.drivers.waiting import raise_if_halted

POSITION_PROPERTIES = {"State", "Label", "Position"}


class Core:
    """One loaded configuration."""

    def __init__(self, configuration: Path, traffic: Callable[[str], None]) -> None:
        self.name = f"Micro-Manager ({configuration.name})"
        self._traffic = traffic
        _refuse_moves_on_loading(configuration)
        self._core = _new_core()
        try:
            self.call("loadSystemConfiguration", str(configuration))
        except Unavailable:
            self.close()
            raise

    def call(self, method: str, *arguments: object) -> Any:
        self._traffic(f"{self.name} > {method}({', '.join(map(repr, arguments))})")
        try:
            result = getattr(self._core, method)(*arguments)
        except (RuntimeError, OSError, ValueError) as error:
            cause = " ".join(str(error).split())
            self._traffic(f"{self.name} < {cause}")
            raise Unavailable(f"{self.name}: {cause}") from error
        shown = f"{result.dtype} {result.shape}" if isinstance(result, np.ndarray) else result
        self._traffic(f"{self.name} < {'done' if result is None else shown}")
        return result

    def require(self, device: str, kind: str) -> None:
        from pymmcore_plus import DeviceType

        choices = self.call("getLoadedDevicesOfType", DeviceType[kind])
        if device not in choices:
            advice = f"choose {', '.join(choices)}" if choices else "it has none"
            raise BadInput(f"{self.name} has no such device as {device!r} for this part; {advice}")

    def reserved(self, halt: threading.Event | None = None) -> AbstractContextManager[None]:
        return nullcontext()  # the core locks each adapter itself

    def close(self) -> None:
        with suppress(Unavailable):
            self.call("unloadAllDevices")


def _new_core() -> Any:
    root = logging.getLogger()
    level = root.level
    try:
        from pymmcore_plus import CMMCorePlus
    except ImportError:
        raise Unavailable(
            "the driver micro-manager needs an extra: pip install 'parfocal[micro-manager]'"
        ) from None
    finally:
        root.setLevel(level)  # importing it turns on the whole process's debug logging
    return CMMCorePlus()


def _refuse_moves_on_loading(configuration: Path) -> None:
    # Loading applies some settings, and could turn a nosepiece with the objective at the slide.
    with file_errors(configuration):
        lines = configuration.read_text(errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        match line.strip().split(","):
            case ["Property", _, name, *_] | ["ConfigGroup", "System", "Startup", _, name, *_]:
                if name in POSITION_PROPERTIES:
                    raise BadInput(
                        f"{configuration}: line {number} would move a device on loading; remove it"
                    )


class _Motor:
    kind: str

    def __init__(self, core: Core, device: str) -> None:
        core.require(device, self.kind)
        self.link = core
        self._device = device

    def is_moving(self) -> bool:
        return self._call("deviceBusy")

    def stop(self) -> None:
        self._call("stop")

    def _call(self, method: str, *arguments: object) -> Any:
        return self.link.call(method, self._device, *arguments)


class XyMotor(_Motor):
    kind = "XYStage"

    def start(self, target: Reading) -> None:
        self._call("setXYPosition", *map(float, target))

    def read(self) -> Reading:
        return tuple(self._call("getXYPosition"))


class ZMotor(_Motor):
    kind = "Stage"

    def start(self, target: Reading) -> None:
        self._call("setPosition", float(target[0]))

    def read(self) -> Reading:
        return (self._call("getPosition"),)


class Turret(_Motor):
    """Micro-Manager counts its states from 0."""

    kind = "State"

    def start(self, target: Reading) -> None:
        self._call("setState", round(target[0]) - 1)

    def stop(self) -> None:
        """Do nothing, since a turn cannot be stopped."""

    def read(self) -> Reading:
        return (self._call("getState") + 1,)


class Lamp:
    """A numeric property, between its limits."""

    def __init__(self, core: Core, part: LampPart) -> None:
        core.require(part.device, "Any")
        self._core = core
        self._property = (part.device, part.property)
        names = core.call("getDevicePropertyNames", part.device)
        choices = [name for name in names if core.call("hasPropertyLimits", part.device, name)]
        if part.property not in choices:
            advice = f"choose {', '.join(choices)}" if choices else "it has none"
            raise BadInput(f"{part.device} has no property {part.property!r} with limits; {advice}")
        self._off = core.call("getPropertyLowerLimit", *self._property)
        self._range = core.call("getPropertyUpperLimit", *self._property) - self._off

    def set_level(self, percent: float) -> None:
        value = self._off + self._range * lamp_fraction(percent)
        self._core.call("setProperty", *self._property, value)

    def level(self) -> float:
        value = float(self._core.call("getProperty", *self._property))
        return 100 * (value - self._off) / self._range


class Camera:
    def __init__(self, core: Core, device: str) -> None:
        core.require(device, "Camera")
        core.call("setCameraDevice", device)
        self._core = core
        self._lock = threading.Lock()

    def grab(self, halt: threading.Event) -> np.ndarray:
        with self._lock:
            raise_if_halted(halt)
            samples = self._core.call("snap")
            white = 2 ** self._core.call("getImageBitDepth") - 1
        # By the camera's depth and not the picture's peak, so that frames can be compared.
        image = np.rint(samples * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
        return np.dstack([image] * 3) if image.ndim == 2 else np.ascontiguousarray(image)

    def latest(self, halt: threading.Event) -> np.ndarray:
        return self.grab(halt)
