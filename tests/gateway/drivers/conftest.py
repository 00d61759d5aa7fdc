from contextlib import ExitStack
from importlib.util import find_spec
from operator import call

import pytest

from parfocal_gateway.drivers.opener import Opener
from tests.conftest import missing
from tests.gateway.drivers.rig import CONTROLLERS, Rig, describe_part
from tests.gateway.drivers.wire.cable import Cable

PATIENT_S = 10  # no reply is this late, however busy the computer
DEMO_DEVICES = {"XY": "DXYStage", "Z": "DStage", "Turret": "DObjective", "Camera": "DCam"}


@pytest.fixture
def plug(tmp_path):
    """Gives the cable to a new simulated controller, with these options."""
    with ExitStack() as cables:

        def plug(driver, **options):
            cable = Cable(CONTROLLERS[driver](**options), tmp_path / f"{driver}-port")
            cables.callback(cable.pull)
            return cable

        yield plug


@pytest.fixture
def opener(plug):
    """It closes its parts before the cables are pulled."""
    with ExitStack() as opened:
        yield Opener(opened, lambda _: None)


@pytest.fixture
def wired(plug, opener):
    """Opens, say, a "tango stage". `keys` are its table's, and `options` its controller's."""

    def open_rig(name, keys=None, connect=call, **options):
        driver, kind = name.split()
        cable = plug(driver, **options)
        keys = {"port": str(cable.path), "timeout_s": PATIENT_S} | (keys or {})
        part = describe_part(kind, driver, **keys)
        return Rig(kind, connect(lambda: getattr(opener, kind)(part)), cable)

    return open_rig


@pytest.fixture
def demo_configuration(tmp_path):
    """Micro-Manager's demonstration devices."""
    if not (find_spec("pymmcore_plus") and find_spec("mm_test_adapters")):
        missing("pymmcore-plus and mm-test-adapters are not installed")
    lines = [
        "Device,Hub,DemoCamera,DHub",
        *(f"Device,{label},DemoCamera,{name}" for label, name in DEMO_DEVICES.items()),
        *(f"Parent,{label},Hub" for label in DEMO_DEVICES),
        "Property,Core,Initialize,1",
    ]
    (path := tmp_path / "demo.cfg").write_text("\n".join(lines) + "\n")
    return path
