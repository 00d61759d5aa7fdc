"""Simulated controllers behind the whole product."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import parfocal
from parfocal.settings import load_settings
from parfocal_gateway import check
from tests.commands import run
from tests.gateway.drivers.rig import FAR, NEAR, START
from tests.servers import until

FILE = """
name = "bench"
stage = {{driver = "tango", {stage}, x_um = [0, 70000], y_um = [0, 25000]}}
focus = {{driver = "olympus", {frame}, withdrawn_um = 50}}
lamp = {{driver = "olympus", {frame}}}
nosepiece = {{driver = "olympus", {frame}}}
camera = {{driver = "micro-manager", configuration = "demo.cfg", device = "Camera"}}
objectives = [
    {{name = "10x", magnification = 10, position = 1, focus_um = 100, focus_limit_um = 300}},
    {{name = "40x", magnification = 40, position = 2, focus_um = 100, focus_limit_um = 200}},
]
"""


@pytest.fixture
def stage(plug):
    return plug("tango")


@pytest.fixture
def frame(plug):
    return plug("olympus", tells_lamp_level=False)


@pytest.fixture
def file(stage, frame, demo_configuration):
    cables = {"stage": stage, "frame": frame}
    ports = {name: f'port = "{cable.path}", timeout_s = 10' for name, cable in cables.items()}
    (path := demo_configuration.with_name("bench.toml")).write_text(FILE.format(**ports))
    return path


def test_a_laboratory_moves_stops_and_outlasts_a_pulled_cable(file, stage, frame, connect):
    lab, tango = connect(microscope_file=file), stage.controller
    assert lab.microscope().x_um == START
    with pytest.raises(parfocal.BadInput, match="outside the stage's travel"):
        lab.move(-1, 0)
    assert not tango.moves and not frame.controller.moves

    assert lab.move(NEAR, 120).x_um == NEAR and tango.moves == [{"x": NEAR, "y": 120}]
    assert lab.objective("40x").objective == "40x"
    assert frame.controller.moves == [{"z": 50}, {"nosepiece": 2}, {"z": 100}]

    with ThreadPoolExecutor(1) as pool:
        move = pool.submit(lab.move, FAR, 120)
        until(lambda: tango.is_moving)
        lab.stop()
        assert isinstance(move.exception(), parfocal.Cancelled)
    until(lambda: not lab.microscope().busy)
    assert tango.stops and not tango.is_moving and tango.axes["x"].at < FAR / 2
    assert lab.microscope().x_um == pytest.approx(tango.axes["x"].at, abs=0.01)

    stage.pull()
    with pytest.raises(parfocal.Unavailable, match="tango-port"):
        lab.move(NEAR, 120)
    stage.plug_in()
    tango.limit_switch_um = 130
    with pytest.raises(parfocal.Unavailable, match=r"stopped at \(130, 120\)"):
        lab.move(NEAR, 120)


def test_the_check_shows_the_traffic_and_moves_nothing(file, stage, frame, embedded):
    said = run(embedded, "scope", "check", file)
    for words in (
        "tango-port > ?version",
        "olympus-port < 2POS 10000",
        "stage: at 100.00, 150.00 µm",
        "nosepiece: at position 1 (10x)",
        "camera: 512 x 512 pixels",
        "Every part works.",
    ):
        assert words in said
    assert not stage.controller.moves and not frame.controller.moves


def test_the_check_nudges_inwards_and_away_and_returns(file, stage, frame, embedded):
    assert check(load_settings(**embedded, microscope_file=file), print, move=True)
    assert stage.controller.moves == [{"x": 105, "y": 155}, {"x": 100, "y": 150}]
    assert frame.controller.moves == [{"z": 98}, {"z": 100}]


def test_the_check_goes_on_after_a_failure_and_keeps_to_the_limits(file, stage, frame, embedded):
    stage.pull()
    frame.controller.axes["z"].put(51)
    said = []
    assert not check(load_settings(**embedded, microscope_file=file), said.append, move=True)
    assert "focus: FAILED: not moved, because 49.00 µm is outside the limits" in said
    assert said[-1] == "Failed: stage, focus." and not frame.controller.moves
