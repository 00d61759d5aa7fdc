"""The lamp and the nosepiece of an Olympus frame, and its log-in."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from parfocal.errors import BadInput, Unavailable
from parfocal_gateway.description import LampPart, NosepiecePart
from parfocal_gateway.drivers.opener import Opener
from parfocal_gateway.hardware import Halted
from tests.gateway.drivers.rig import NEAR, NEVER, START, describe_part
from tests.gateway.drivers.wire.cable import Fault
from tests.servers import until


@pytest.fixture
def frame(plug, opener):
    """Gives the cable, the lamp and the nosepiece."""

    def open_frame(timeout_s=10, **options):
        cable = plug("olympus", **options)
        keys = {"driver": "olympus", "port": str(cable.path), "timeout_s": timeout_s}
        return cable, opener.lamp(LampPart(**keys)), opener.nosepiece(NosepiecePart(**keys))

    return open_frame


def test_the_lamp_is_set_in_tenths_of_a_volt_and_switched(frame):
    cable, lamp, _ = frame()
    assert lamp.level() == 50
    lamp.set_level(0)
    assert (cable.controller.lamp_switch, lamp.level()) == ("OFF", 0)
    cable.faults["1LMP "] = Fault(lambda _: "1LMP \xfe\r\n")
    lamp.set_level(75)
    assert (cable.controller.lamp_level, lamp.level()) == (90, 75)
    with pytest.raises(BadInput, match="from 0 to 100"):
        lamp.set_level(101)


@pytest.mark.parametrize("unknown_reply", ["1x", "1LMP !,E01120", None])
def test_a_lamp_that_does_not_tell_its_level_counts_as_full_until_it_is_set(frame, unknown_reply):
    cable, lamp, _ = frame(0.3, tells_lamp_level=False, unknown_reply=unknown_reply)
    assert lamp.level() == 100
    asked = len(cable.controller.misunderstood)
    lamp.set_level(25)
    assert lamp.level() == 25 and len(cable.controller.misunderstood) == asked


def test_the_nosepiece_turns(frame):
    cable, _, nosepiece = frame(reports_buttons=True)
    assert nosepiece.position() == 1 and not cable.controller.moves
    nosepiece.turn_to(4, NEVER)
    assert not cable.controller.is_moving and nosepiece.position() == 4
    with pytest.raises(Unavailable, match="refused 1OB 7: error E01120"):
        nosepiece.turn_to(7, NEVER)
    assert cable.controller.moves == [{"nosepiece": 4}]


def test_a_halt_waits_for_a_turn_to_end(frame):
    (cable, _, nosepiece), halt = frame(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        turn = pool.submit(nosepiece.turn_to, 6, halt)
        until(lambda: cable.controller.moves)
        halt.set()
        assert isinstance(turn.exception(), Halted | None)
    assert not cable.controller.is_moving and nosepiece.position() == 6


def test_the_focus_never_goes_below_zero_and_logs_in_again_after_a_restart(wired):
    rig = wired("olympus focus")
    with pytest.raises(BadInput, match="below 0"):
        rig.move(-1)
    rig.position()
    rig.controller.restart()
    with pytest.raises(Unavailable, match="refused 2MOV"):
        rig.move(NEAR)
    assert rig.truth() == [START]
    rig.move(NEAR)
    assert rig.truth() == [NEAR]


def test_closing_hands_the_frame_back_and_it_opens_again(plug):
    cable = plug("olympus")
    for _ in range(2):
        with ExitStack() as opened:
            part = describe_part("focus", "olympus", port=str(cable.path), timeout_s=10)
            focus = Opener(opened, print).focus(part)
            assert cable.controller.logged_in == {"1", "2"}
        until(lambda: not cable.controller.logged_in)
        with pytest.raises(Unavailable, match="has been closed"):
            focus.position()
