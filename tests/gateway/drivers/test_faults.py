"""Each serial driver, with a line or a controller that fails."""

import re
from contextlib import closing, suppress

import pytest

from parfocal.errors import Unavailable
from parfocal_gateway.drivers.line import Line
from parfocal_gateway.drivers.opener import DIALECTS
from parfocal_gateway.hardware import Halted
from tests.gateway.drivers.rig import FAR, NEAR, START, describe_part
from tests.gateway.drivers.wire.cable import Fault
from tests.servers import until

# A rig for each driver, and requests whose replies can be spoilt. The first reads the position.
ANSWERED = {
    "mcl-2 stage": ["UD", "UF"],
    "mcl-3 stage": ["UC", "UP"],
    "tango stage": ["?pos", "!moa", "?statusaxis"],
    "lstep focus": ["?pos", "!dim", "!moa", "?statusaxis"],
    "proscan stage": ["P", "COMP", "RES", "G", "$"],
    "olympus focus": ["2POS?", "2MOV"],
}
GARBLED = {
    "noise": Fault(lambda reply: "\xfe\x00" + reply[1:]),
    "wrong digit": Fault(lambda reply: re.sub(r"(?<!\d)\d(?![A-Z])", "7", reply, count=1)),
    "lost digit": Fault(lambda reply: re.sub(r"(?<=\d)\d", "", reply, count=1)),
    "doubled": Fault(lambda reply: reply * 2),
}
SLOW = {
    "late": Fault(late_by=1),
    "very late": Fault(late_by=3),
    "ends late": Fault(late_by=1, sent_early=1),
    "cut short": Fault(lambda reply: reply.rstrip()[:-1]),
    "lost": Fault(lambda _: ""),
}
# On a busy computer these add time-outs of their own, which the tests that use them allow for.
HASTY = {"timeout_s": 0.04, "move_timeout_s": 0.15}

each_driver = pytest.mark.parametrize("name", ANSWERED)


def eventually(call):
    """Its result, once it is no longer unavailable."""

    def attempt():
        with suppress(Unavailable):
            return [call()]

    return until(attempt)[0]


@pytest.fixture
def hasty(wired):
    return lambda name, **options: wired(name, HASTY, connect=eventually, **options)


@each_driver
def test_a_garbled_position_is_never_believed(wired, name):
    rig = wired(name)
    for fault in GARBLED.values():
        rig.cable.faults[ANSWERED[name][0]] = fault
        assert rig.position() == rig.place(START) and not rig.cable.faults


@each_driver
def test_what_comes_unasked_is_not_an_answer(wired, name):
    rig = wired(name)
    for stray in ("77", f"77{rig.controller.terminator}", f"2POS 7{rig.controller.terminator}"):
        rig.cable.inject(stray)
        assert eventually(rig.position) == rig.place(START)


@each_driver
def test_a_late_reply_is_not_taken_for_a_later_one(plug, name):
    """Of the line alone, since a driver's second reading would hide the mistake."""
    (driver, kind), request = name.split(), ANSWERED[name][0]
    cable = plug(driver)
    part = describe_part(kind, driver, port=str(cable.path), **HASTY)
    with closing(Line(part, DIALECTS[driver], print)) as line:

        def ask():
            return line.ask(request, r".*\d")[0]

        for late_by in (1, 3):
            before = eventually(ask)
            cable.faults[request] = Fault(late_by=late_by)
            while cable.faults:
                with suppress(Unavailable):
                    ask()
            for axis in cable.controller.axes.values():
                axis.put(axis.at + 100)
            assert eventually(ask) != before


@each_driver
@pytest.mark.parametrize("faults", [GARBLED, SLOW], ids=["garbled", "slow"])
def test_whichever_reply_is_spoilt_a_move_arrives_or_is_stopped(hasty, name, faults):
    rig = hasty(name)
    for request in ANSWERED[name]:
        for fault in faults.values():
            rig.cable.faults[request] = fault
            while rig.cable.faults:
                _move_and_judge(rig)


def _move_and_judge(rig):
    controller = rig.controller
    rig.push(START)
    controller.moves.clear()
    controller.stops.clear()
    try:
        rig.move(NEAR)
    except Unavailable:
        until(lambda: eventually(rig.position) and controller.stops and not controller.is_moving)
    else:
        assert rig.truth() == rig.place(NEAR)
    assert eventually(rig.position) == pytest.approx(rig.truth(), abs=1.25)
    assert [list(move.values()) for move in controller.moves] in ([], [rig.place(NEAR)])


@pytest.mark.parametrize(
    ("name", "request_"), [("tango stage", "?statusaxis"), ("proscan focus", "$")]
)
def test_one_false_report_of_rest_does_not_end_a_move(wired, name, request_):
    rig = wired(name, speed_um_per_s=200)
    rig.cable.faults[request_] = Fault(lambda reply: reply.replace("M", "@").replace("4", "0"))
    rig.move(NEAR)
    assert rig.truth() == rig.place(NEAR)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("tango stage", {"keeps_errors": True}, "refused !moa .*: the amplifiers are off"),
        ("lstep focus", {}, "refused !moa z .*: error 29"),
        ("proscan stage", {}, "refused G,140,190: out of range"),
        ("proscan focus", {"refusal": "E18"}, "its queue is full"),
        ("proscan focus", {"refusal": "E,53"}, "error 53"),
        ("olympus focus", {}, "refused 2MOV N,4000: error E01120"),
        ("mcl-2 stage", {}, "stopped short"),
    ],
)
def test_a_refused_move_gives_the_cause_and_the_next_one_works(wired, name, options, cause):
    rig = wired(name, {"timeout_s": 0.5}, refuses_moves=True, **options)
    with pytest.raises(Unavailable, match=cause):
        rig.move(NEAR)
    assert rig.controller.stops and rig.position() == rig.place(START)
    rig.controller.refuses_moves = False
    rig.move(NEAR)
    assert rig.truth() == rig.place(NEAR)


@pytest.mark.parametrize("name", ["mcl-3 stage", "tango focus", "proscan stage", "olympus focus"])
def test_at_a_limit_switch_the_true_position_is_read(hasty, name):
    rig = hasty(name, limit_switch_um=120)
    while not rig.controller.moves:
        with suppress(Unavailable):  # if the driver does not notice, the gateway does
            rig.move(NEAR)
    assert eventually(rig.position) == pytest.approx(rig.truth(), abs=1.25)
    assert max(rig.truth()) <= 120


@pytest.mark.parametrize("name", ["mcl-2 stage", "lstep stage", "olympus focus"])
def test_a_move_that_takes_too_long_is_stopped(wired, name):
    rig = wired(name, {"move_timeout_s": 0.2})
    with pytest.raises(Unavailable, match=r"did not (come to rest|answer)"):
        rig.move(FAR)
    until(lambda: not rig.controller.is_moving)
    assert rig.truth()[0] < FAR / 2 and len(rig.controller.moves) == 1


@each_driver
def test_a_cable_pulled_at_rest_is_an_error_until_it_is_back(wired, name):
    rig = wired(name)
    rig.cable.pull()
    for attempt in (rig.position, lambda: rig.move(FAR)):
        with pytest.raises(Unavailable, match=str(rig.cable.path)):
            attempt()
    rig.cable.plug_in()
    assert rig.position() == rig.place(START) and not rig.controller.moves
    rig.cable.pull()
    rig.cable.plug_in()  # before anyone has noticed
    rig.move(NEAR)
    assert rig.truth() == rig.place(NEAR)


@each_driver
def test_after_a_cable_is_pulled_in_a_move_the_stop_goes_first(wired, name):
    rig = wired(name)
    with rig.travelling() as (move, _):
        rig.cable.pull()
        with pytest.raises(Unavailable, match="may still be moving"):
            move.result()
    heard = len(rig.controller.requests)
    rig.cable.plug_in()
    eventually(rig.position)
    until(lambda: not rig.controller.is_moving)
    assert rig.controller.stops[0] == heard
    assert rig.truth()[0] < FAR / 2 and len(rig.controller.moves) == 1


@pytest.mark.parametrize("name", ["mcl-3 stage", "tango stage", "olympus focus"])
def test_a_halt_that_cannot_get_through_is_not_reported_as_done(wired, name):
    rig = wired(name, {"timeout_s": 0.3, "move_timeout_s": 0.6}, connect=eventually)
    with rig.travelling() as (move, halt):
        rig.cable.is_cut = True
        halt.set()
        assert not isinstance(move.exception(), Halted)
        assert "may still be moving" in str(move.exception())
    # The line went in the middle of a request, so the first one after it is lost too.
    list(rig.controller.split("U" if "mcl" in name else "?"))
    rig.cable.is_cut = False
    eventually(rig.position)
    assert rig.controller.stops and len(rig.controller.moves) == 1
