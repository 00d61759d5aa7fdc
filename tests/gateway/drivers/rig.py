"""A stage or a focus drive under test, behind one face: a number stands for a place on either."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest

from parfocal_gateway.description import FocusPart, StagePart
from tests.gateway.drivers.wire.marzhauser import Marzhauser
from tests.gateway.drivers.wire.mcl import UM_PER_UNIT, Mcl
from tests.gateway.drivers.wire.olympus import Olympus
from tests.gateway.drivers.wire.prior import ProScan
from tests.servers import until

CONTROLLERS = {
    "mcl-2": partial(Mcl, axis_names="xy"),
    "mcl-3": Mcl,
    "tango": Marzhauser,
    "lstep": partial(Marzhauser, is_tango=False),
    "proscan": ProScan,
    "olympus": Olympus,
}
SERIAL_STAGES = [f"{driver} stage" for driver in ("mcl-2", "mcl-3", "tango", "lstep", "proscan")]
SERIAL_FOCUSES = [f"{driver} focus" for driver in ("tango", "lstep", "proscan", "olympus")]
SERIAL = SERIAL_STAGES + SERIAL_FOCUSES
START, NEAR, FAR = 100, 140, 60_000  # FAR is half a minute away
NEVER = threading.Event()


def describe_part(kind, driver, **keys):
    if kind == "focus":
        return FocusPart(driver=driver, withdrawn_um=0, **keys)
    scale = {"um_per_unit": UM_PER_UNIT} if driver.startswith("mcl") else {}
    return StagePart(driver=driver, x_um=(-FAR, 2 * FAR), y_um=(-FAR, 2 * FAR), **scale | keys)


class Rig:
    def __init__(self, kind, device, cable=None):
        self.device, self.cable = device, cable
        self.controller = cable and cable.controller
        self._offsets = {"x": 0, "y": 50} if kind == "stage" else {"z": 0}  # so a swap would show

    def place(self, um):
        """What a position there equals."""
        return pytest.approx([um + offset for offset in self._offsets.values()], abs=0.02)

    def move(self, um, halt=NEVER):
        self.device.move_to(*(um + offset for offset in self._offsets.values()), halt)

    def position(self):
        position = self.device.position()
        return list(position) if isinstance(position, tuple) else [position]

    def truth(self):
        return [self.controller.axes[name].at for name in self._offsets]

    def push(self, um):
        """As with the joystick."""
        for name, offset in self._offsets.items():
            self.controller.axes[name].put(um + offset)

    @contextmanager
    def travelling(self):
        """A long move is under way. Gives its future, and its halt."""
        halt = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            move = pool.submit(self.move, FAR, halt)
            try:
                until(lambda: not self.controller or self.controller.is_moving or move.done())
                yield move, halt
            finally:
                halt.set()
