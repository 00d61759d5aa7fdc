"""What the gateway may expect of every stage, and of every focus drive."""

import threading
import time
from contextlib import closing

import pytest

from parfocal_gateway.hardware import Halted
from parfocal_gateway.simulator.assembly import describe_simulator, simulated_hardware
from parfocal_gateway.simulator.world import World
from tests.gateway.drivers.rig import FAR, NEAR, SERIAL, START, Rig, describe_part

OTHERS = ["micro-manager stage", "micro-manager focus", "simulator stage", "simulator focus"]
TAKING_TIME = [name for name in SERIAL + OTHERS if name != "micro-manager focus"]


@pytest.fixture(params=SERIAL + OTHERS)
def rig(request, wired, opener, tmp_path):
    driver, kind = request.param.split()
    if driver == "micro-manager":
        configuration = request.getfixturevalue("demo_configuration")
        label = "XY" if kind == "stage" else "Z"
        part = describe_part(kind, driver, configuration=configuration, device=label)
        yield Rig(kind, getattr(opener, kind)(part))
    elif driver == "simulator":
        description = describe_simulator("bench", request.getfixturevalue("smear_file"))
        settings = description.simulator.model_copy(update={"speed_um_per_s": 5000})
        with closing(World(description, settings, tmp_path / "world.json")) as world:
            yield Rig(kind, getattr(simulated_hardware(description, world), kind))
    else:
        yield wired(request.param)


def test_a_move_returns_at_rest_on_its_target(rig):
    for um in (NEAR, NEAR, START - 25):  # forth, nowhere, and back
        rig.move(um)
        if rig.controller:
            assert rig.truth() == rig.place(um)
        assert rig.position() == rig.place(um)


def test_a_move_that_is_halted_beforehand_goes_nowhere(rig):
    before, halt = rig.position(), threading.Event()
    halt.set()
    with pytest.raises(Halted):
        rig.move(FAR, halt)
    assert rig.position() == pytest.approx(before, abs=0 if rig.controller else FAR / 20)


@pytest.mark.parametrize("rig", TAKING_TIME, indirect=True)
def test_a_halted_move_ends_at_rest_on_the_way_and_the_next_one_works(rig):
    with rig.travelling() as (move, halt):
        time.sleep(0.03)
        halt.set()
        assert isinstance(move.exception(), Halted)
    stopped = rig.position()
    time.sleep(0.03)
    assert rig.position() == stopped and stopped[0] < FAR / 2
    rig.move(NEAR)
    assert rig.position() == rig.place(NEAR)
