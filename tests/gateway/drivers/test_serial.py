"""What each serial driver puts on the wire, with a controller that works."""

import math
import termios
from contextlib import ExitStack

import pytest

from parfocal.errors import BadInput, Unavailable
from parfocal_gateway.drivers.opener import Opener
from parfocal_gateway.hardware import Halted
from tests.gateway.drivers.rig import FAR, NEAR, SERIAL, START, Rig, describe_part

FRAMINGS = {
    "mcl-2": (termios.B9600, 2),
    "mcl-3": (termios.B9600, 2),
    "tango": (termios.B57600, 2),
    "lstep": (termios.B9600, 2),
    "proscan": (termios.B9600, 1),
    "olympus": (termios.B19200, 2),
}
UNCONFIRMED = [
    ("mcl-2 stage", {"padded": True, "status": "READY"}),
    ("mcl-2 stage", {"end_of_move": None, "stop_reply": "@@-."}),
    ("mcl-2 stage", {"end_of_move": "", "stop_reply": "OK..."}),
    ("mcl-3 stage", {"end_of_move": "OK..."}),
    ("mcl-3 stage", {"end_of_move": "0", "stop_reply": "0"}),
    ("mcl-3 stage", {"ends_at_once": True}),
    ("mcl-3 stage", {"while_moving": "defers"}),
    ("mcl-3 stage", {"while_moving": "ignores"}),
    ("tango stage", {"axis_names": "xy", "keeps_errors": True}),
    ("lstep stage", {"axis_names": "xy", "keeps_errors": True}),
    ("proscan stage", {"accepts_at_once": False}),
    ("proscan stage", {"stage_um_per_unit": 0.04}),
    ("proscan focus", {"accepts_at_once": False, "stopped_move_replies": True}),
    ("olympus focus", {"done_at_once": True}),
    ("olympus focus", {"stop_replies_first": False, "refuses_second_login": True}),
    ("olympus focus", {"reports_buttons": True, "padding": " "}),
]


@pytest.mark.parametrize("name", SERIAL)
def test_opening_and_reading_move_nothing_and_a_move_is_sent_once(wired, name):
    rig = wired(name)
    assert rig.position() == rig.place(START)
    assert rig.cable.framing == FRAMINGS[name.split()[0]]
    with pytest.raises(BadInput):
        rig.move(math.nan)
    assert not rig.controller.moves
    rig.move(NEAR)
    assert [sorted(move) for move in rig.controller.moves] == [
        ["x", "y"] if "stage" in name else ["z"]
    ]
    assert not rig.controller.misunderstood and not rig.controller.stops


@pytest.mark.parametrize("name", SERIAL)
def test_a_halt_puts_the_stop_on_the_wire_next(wired, name):
    rig = wired(name)
    with rig.travelling() as (move, halt):
        halt.set()
        heard, halted_at = len(rig.controller.requests), rig.truth()[0]
        assert isinstance(move.exception(), Halted)
        assert not rig.controller.is_moving
    assert rig.controller.stops[0] - heard <= 2  # what was on its way already
    assert rig.truth()[0] - halted_at < FAR / 20
    assert len(rig.controller.moves) == 1 and not rig.controller.misunderstood


@pytest.mark.parametrize(("name", "options"), UNCONFIRMED, ids=str)
def test_what_is_unconfirmed_may_be_the_other_way(wired, name, options):
    waits_in_vain = options.get("while_moving") == "ignores"
    rig = wired(name, {"timeout_s": 0.5} if waits_in_vain else None, **options)
    rig.move(NEAR)
    assert rig.truth() == rig.place(NEAR) and rig.position() == rig.place(NEAR)
    with rig.travelling() as (move, halt):
        halt.set()
        assert isinstance(move.exception(), Halted)
        assert not rig.controller.is_moving
    rig.push(NEAR)
    rig.move(START)
    assert rig.truth() == rig.place(START) and len(rig.controller.moves) == 3


@pytest.mark.parametrize("name", ["mcl-3 stage", "tango stage", "lstep focus", "proscan stage"])
def test_a_controller_that_restarted_unseen_is_set_up_again(wired, name):
    rig = wired(name)
    rig.move(NEAR)
    rig.controller.restart()
    rig.move(START)
    assert rig.truth() == rig.place(START) and rig.controller.axes["z"].at == START


@pytest.mark.parametrize("name", ["mcl-2 stage", "tango stage", "proscan stage"])
def test_positions_may_be_negative(wired, name):
    rig = wired(name, speed_um_per_s=100_000)
    rig.move(-300)
    assert rig.truth() == rig.place(-300) and rig.position() == rig.place(-300)


def test_a_reversed_focus_counts_the_other_way(wired):
    rig = wired("tango focus", {"reversed": True})
    assert rig.position() == [-START]
    rig.move(-NEAR)
    assert rig.truth() == [NEAR]


def test_a_stage_and_a_focus_share_a_port_that_nobody_else_may_open(wired, opener):
    stage = wired("proscan stage")
    part = describe_part("focus", "proscan", port=str(stage.cable.path))
    focus = Rig("focus", opener.focus(part), stage.cable)
    focus.move(NEAR)
    assert (stage.position(), focus.position()) == (stage.place(START), focus.place(NEAR))
    with ExitStack() as opened, pytest.raises(Unavailable, match="another program is using it"):
        Opener(opened, print).focus(part)


def test_the_port_settings_can_be_changed(wired):
    rig = wired("tango stage", {"baud": 115_200, "stop_bits": 1})
    assert rig.cable.framing == (termios.B115200, 1)


def test_a_missing_port_or_another_controller_is_named(plug, opener, tmp_path):
    with pytest.raises(Unavailable, match="absent: cannot open the port: No such file"):
        opener.stage(describe_part("stage", "tango", port=str(tmp_path / "absent")))
    cable = plug("proscan")
    with pytest.raises(Unavailable, match=r"TANGO on .* did not answer \?version; check the power"):
        opener.stage(describe_part("stage", "tango", port=str(cable.path), timeout_s=0.3))
    assert not cable.controller.moves


def test_a_proscan_without_a_stage_says_so(wired):
    rig = wired("proscan stage", stage_um_per_unit=0)
    for attempt in (rig.position, lambda: rig.move(NEAR)):
        with pytest.raises(Unavailable, match="has no stage"):
            attempt()
    assert not rig.controller.moves
