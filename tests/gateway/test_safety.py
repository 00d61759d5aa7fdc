"""Limits, the nosepiece, stop and the lease, on the simulated microscope."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import parfocal
from parfocal.contracts.microscope import LEASE_S, ChangeLease, MoveStage, Task
from parfocal_gateway.lease import Controls
from parfocal_gateway.simulator.parts import SimulatedStage
from tests.servers import until


@pytest.fixture
def users(mode, serve, connect, microscope_file):
    """Connections by name to one slow microscope: through the broker, or the first one's door."""
    settings = mode | {"microscope_file": microscope_file(speed_um_per_s=2000)}
    if "broker_url" in mode:
        serve(settings, "microscope-gateway", "case-records")
    else:
        connect(**settings).microscope()
    return lambda user: connect(**settings | {"user": user})


def test_moves_outside_the_limits_are_refused_and_nothing_moves(bench):
    lab = bench()
    before = lab.microscope()
    for attempt, cause in (
        (lambda: lab.move(3000.1, 0), "outside the stage's travel"),
        (lambda: lab.move(0, -2000, relative=True), "outside the stage's travel"),
        (lambda: lab.move(math.nan, 0), "finite"),
        (lambda: lab.focus(1701), "the range of objective 10x"),
        (lambda: lab.focus(-1), "outside 0 to 1700"),
        (lambda: lab.lamp(101), "100"),
        (lambda: lab.objective("63x"), "choose from 10x, 20x"),
    ):
        with pytest.raises(parfocal.BadInput, match=cause):
            attempt()
    after = lab.microscope()
    assert (after.x_um, after.y_um, after.focus_um) == (before.x_um, before.y_um, before.focus_um)


def test_each_objective_has_its_own_focus_limit(bench):
    lab = bench()
    lab.focus(1600)
    assert lab.objective("40").focus_um == 1300
    with pytest.raises(parfocal.BadInput, match="objective 40x"):
        lab.focus(1301)


def test_oil_waits_for_a_person_with_the_focus_withdrawn(bench):
    def person(prompt):
        status = lab.microscope()
        asked.append((prompt, status.focus_um, status.objective))
        return willing

    asked, willing = [], False
    lab = bench(prompt=person)
    lab.objective("40x")
    with pytest.raises(parfocal.Cancelled, match="nobody confirmed"):
        lab.objective("100x")
    until(lambda: not lab.microscope().busy)
    assert lab.microscope().objective == "40x"
    willing = True
    assert (lab.objective("100x").focus_um, lab.objective("10x").objective) == (1000, "10x")
    assert asked[1:] == [
        ("Please put oil on the slide.", 0, "40x"),
        ("Please wipe any oil off the slide.", 0, "100x"),
    ]


def test_a_hand_turned_nosepiece_is_prompted_for(bench):
    def person(prompt):
        asked.append(prompt)
        return bool(lab.by_hand(objective="20x"))

    asked = []
    lab = bench(prompt=person, by_hand=["nosepiece"])
    with pytest.raises(parfocal.BadInput, match="which objective is in place is not known"):
        lab.focus(1000)
    assert lab.objective("20x").objective == "20x"
    assert asked[0].endswith("turn the nosepiece to 20x.")


def test_a_move_that_falls_short_is_an_error_with_the_true_position(bench, monkeypatch):
    lab, move = bench(), SimulatedStage.move_to
    monkeypatch.setattr(SimulatedStage, "move_to", lambda s, x, y, halt: move(s, x - 50, y, halt))
    with pytest.raises(parfocal.Unavailable, match=r"stopped at \(50, 100\)"):
        lab.move(100, 100)
    assert lab.microscope().x_um == 50


def test_anyones_stop_halts_the_move_and_voids_earlier_commands(users):
    holder, bystander = users("holder"), users("bystander")
    stops = holder.take_controls().stops
    with ThreadPoolExecutor() as pool:
        moving = pool.submit(holder.move, 3000, 450)
        until(lambda: bystander.microscope().busy)
        queued = holder._tell(MoveStage, stops=stops, x_um=-1500, y_um=450)
        bystander.stop()
        with pytest.raises(parfocal.Cancelled, match="was stopped"):
            moving.result()
    for late in (
        lambda: holder._see_through(queued, Task),
        lambda: holder._tell(MoveStage, stops=stops, x_um=0, y_um=0),
    ):
        with pytest.raises(parfocal.Cancelled):
            late()
    assert 600 <= holder.microscope().x_um < 2900 and holder.microscope().y_um == 450
    assert holder.move(1, 1, relative=True).y_um == 451


def test_a_command_that_expires_in_the_queue_does_not_move_the_stage(users):
    lab = users("holder")
    stops = lab.take_controls().stops
    lab._tell(MoveStage, stops=stops, x_um=2600, y_um=450)
    late = MoveStage(microscope="bench", deadline=time.time() + 0.5, stops=stops, x_um=0, y_um=0)
    with pytest.raises(parfocal.Unavailable, match="expired"):
        lab._see_through(lab._ask(late), Task)
    until(lambda: not lab.microscope().busy)
    assert lab.microscope().x_um == 2600


def test_no_frame_shows_a_place_that_the_stage_has_left(bench):
    lab = bench(noise=0, stale_frames=4, speed_um_per_s=2000)
    lab.capture(live=True)
    lab._tell(MoveStage, stops=lab.take_controls().stops, x_um=300, y_um=300)
    during = lab.capture(live=True)
    assert during.position.x_um in (600, 300)
    until(lambda: lab.microscope().x_um == 300 and not lab.microscope().busy)
    frame = lab.capture(live=True)
    assert frame.position.x_um == 300
    np.testing.assert_array_equal(frame.image, lab.capture().image)


def test_one_user_drives_admits_watchers_and_hands_over(users):
    ann, ben = users("ann"), users("ben")
    ann.move(601, 450)
    for attempt, cause in ((lambda: ben.move(0, 0), "ann holds"), (ben.capture, "not admitted")):
        with pytest.raises(parfocal.Conflict, match=cause):
            attempt()
    ann.admit("ben")
    assert ben.capture().position.x_um == 601
    assert ben.ask_for_controls().asking == ["ben"]
    ann.hand_over("ben")
    assert ben.move(602, 450).x_um == ann.capture().position.x_um == 602
    with pytest.raises(parfocal.Conflict, match="ben holds"):
        ann.lamp(10)
    ben.release_controls()
    assert ann.lamp(10).lamp_percent == 10


def test_a_holder_who_vanishes_loses_the_controls():
    def change(action, actor):
        return controls.change(
            ChangeLease(microscope="m", deadline=0, action=action, actor=actor, connection=actor)
        )

    now = 0
    controls = Controls(clock=lambda: now)
    change("take", "ann")
    now = LEASE_S - 1
    change("renew", "ann")
    now = LEASE_S + 1
    with pytest.raises(parfocal.Conflict):
        change("take", "ben")
    now = 2 * LEASE_S
    with pytest.raises(parfocal.Conflict):
        change("renew", "ann")
    assert change("take", "ben").holder == "ben"


def test_a_second_gateway_for_one_microscope_is_refused(hospital, serve, microscope_file, tmp_path):
    settings = hospital | {"microscope_file": microscope_file()}
    serve(settings, "microscope-gateway")
    for home in (hospital["home"], tmp_path / "another computer"):
        with pytest.raises(parfocal.Unavailable, match="already holds this microscope"):
            serve(settings | {"home": home}, "microscope-gateway")


def test_the_process_that_holds_the_microscope_stays_until_anothers_move_ends(
    connect, microscope_file
):
    file = microscope_file(speed_um_per_s=1000)
    first, second = (connect(microscope_file=file) for _ in range(2))
    first.microscope()
    with ThreadPoolExecutor() as pool:
        moving = pool.submit(second.move, 1600, 450)
        until(lambda: first.microscope().busy)
        first.close()
        assert moving.result().x_um == 1600
