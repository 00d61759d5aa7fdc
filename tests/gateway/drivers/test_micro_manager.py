"""Micro-Manager's demonstration devices. Its stage and focus are in the contract suite."""

import sys

import numpy as np
import pytest

from parfocal.errors import BadInput, Unavailable
from parfocal_gateway.description import CameraPart, LampPart, NosepiecePart
from tests.gateway.drivers.rig import FAR, NEVER, describe_part


@pytest.fixture
def keys(demo_configuration):
    return {"driver": "micro-manager", "configuration": demo_configuration}


def add_line(path, line):
    path.write_text(f"{path.read_text()}{line}\n")


@pytest.mark.parametrize("pixel_type", ["8bit", "16bit", "32bitRGB"])
def test_any_camera_gives_rgb_bytes(opener, keys, pixel_type):
    add_line(keys["configuration"], f"Property,Camera,PixelType,{pixel_type}")
    camera = opener.camera(CameraPart(**keys, device="Camera"))
    for frame in (camera.grab(NEVER), camera.latest(NEVER)):
        assert (frame.shape, frame.dtype) == ((512, 512, 3), np.uint8)
        assert 0 < frame.mean() < 255


def test_the_nosepiece_counts_from_one(opener, keys):
    nosepiece = opener.nosepiece(NosepiecePart(**keys, device="Turret"))
    for position in (6, 1):
        nosepiece.turn_to(position, NEVER)
        assert nosepiece.position() == position
    with pytest.raises(Unavailable):
        nosepiece.turn_to(7, NEVER)
    assert nosepiece.position() == 1


@pytest.mark.parametrize(("name", "percent"), [("BeadSize", 25), ("BeadDensity", 33.3)])
def test_the_lamp_is_a_real_or_whole_property_between_its_limits(opener, keys, name, percent):
    lamp = opener.lamp(LampPart(**keys, device="Camera", property=name))
    for level in (percent, 0, 100):
        lamp.set_level(level)
        assert lamp.level() == pytest.approx(level, abs=0.3)


def test_an_adapter_that_refuses_is_quoted(opener, keys):
    focus = opener.focus(describe_part("focus", **keys, device="Z"))
    with pytest.raises(Unavailable, match="Position out of range"):
        focus.move_to(FAR, NEVER)


def test_a_wrong_device_or_property_is_answered_with_the_choices(opener, keys):
    with pytest.raises(BadInput, match=r"no such device as 'Z'.*choose XY"):
        opener.stage(describe_part("stage", **keys, device="Z"))
    with pytest.raises(BadInput, match=r"no property 'Glow'.*Exposure"):
        opener.lamp(LampPart(**keys, device="Camera", property="Glow"))


@pytest.mark.parametrize(
    ("line", "error", "cause"),
    [
        ("Property,Turret,State,3", BadInput, "line 11 would move a device"),
        ("ConfigGroup,System,Startup,Z,Position,20", BadInput, "line 11 would move a device"),
        ("Device,Other,NoSuchAdapter,Other", Unavailable, "NoSuchAdapter"),
    ],
)
def test_a_configuration_that_moves_or_is_broken_is_refused(opener, keys, line, error, cause):
    add_line(keys["configuration"], line)
    with pytest.raises(error, match=cause):
        opener.camera(CameraPart(**keys, device="Camera"))


def test_without_the_extra_it_says_what_to_install(opener, keys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymmcore_plus", None)
    with pytest.raises(Unavailable, match=r"parfocal\[micro-manager\]"):
        opener.camera(CameraPart(**keys, device="Camera"))
