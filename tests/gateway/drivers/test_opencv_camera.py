"""The OpenCV camera, with a stand-in for the capture device."""

import threading
import time
from collections import deque

import cv2
import numpy as np
import pytest

from parfocal.errors import Unavailable
from parfocal_gateway.description import CameraPart
from parfocal_gateway.hardware import Halted
from tests.gateway.drivers.rig import NEVER
from tests.servers import until


class Webcam:
    """Its queue is always full of old frames. Blue shows the scene, and green counts the frames."""

    def __init__(self):
        self.scene, self.queued_frames, self.is_plugged_in, self.is_open = 0, 4, True, False
        self.size = {cv2.CAP_PROP_FRAME_HEIGHT: 48, cv2.CAP_PROP_FRAME_WIDTH: 64}
        self.flowing = threading.Event()
        self.flowing.set()

    def open(self, index):
        self.is_open, self._count = self.is_plugged_in, 0
        self._queue = deque([self.scene] * (self.queued_frames + 1))  # and one being exposed
        return self

    def isOpened(self):
        return self.is_open

    def set(self, key, pixels):
        self.size[key] = min(pixels, 100)

    def read(self):
        self._queue.append(self.scene)
        self._count += 1
        self.flowing.wait()
        time.sleep(0.002)
        frame = np.full((*self.size.values(), 3), (self._queue.popleft(), self._count % 256, 9))
        return (True, frame.astype(np.uint8)) if self.is_plugged_in else (False, None)

    def release(self):
        self.is_open = False


@pytest.fixture
def webcam(monkeypatch, opener):
    webcam = Webcam()
    monkeypatch.setattr(cv2, "VideoCapture", webcam.open)
    yield webcam
    webcam.flowing.set()


@pytest.fixture
def open_camera(webcam, opener):
    return lambda **keys: opener.camera(CameraPart(driver="opencv", **keys))


@pytest.mark.parametrize("queued_frames", [0, 4, 10])
def test_a_grab_never_shows_what_was_there_before_it(webcam, open_camera, queued_frames):
    webcam.queued_frames = queued_frames
    camera = open_camera(queued_frames=queued_frames)
    for webcam.scene in range(1, 9):
        red, _, blue = camera.grab(NEVER)[0, 0]
        assert (red, blue) == (9, webcam.scene)


def test_the_live_view_never_repeats_a_frame(open_camera):
    camera = open_camera()
    assert len({camera.latest(NEVER)[0, 0, 1] for _ in range(5)}) == 5


def test_a_size_that_the_camera_does_not_take_is_an_error(webcam, open_camera):
    camera = open_camera(size_px=(80, 60))
    assert camera.grab(NEVER).shape == (60, 80, 3)
    camera.close()
    assert not webcam.is_open
    with pytest.raises(Unavailable, match="has been closed"):
        camera.grab(NEVER)
    with pytest.raises(Unavailable, match="gives 100 x 60 pixels"):
        open_camera(size_px=(800, 60)).grab(NEVER)


def test_an_unplugged_camera_is_an_error_until_it_is_back(webcam, open_camera):
    camera = open_camera()
    webcam.is_plugged_in = False
    with pytest.raises(Unavailable, match="camera 0"):
        camera.grab(NEVER)
    until(lambda: not webcam.is_open)
    with pytest.raises(Unavailable, match="unplugged, or in use"):
        camera.latest(NEVER)
    webcam.is_plugged_in, webcam.scene = True, 5
    assert camera.grab(NEVER)[0, 0, 2] == 5


def test_a_camera_that_hangs_times_out_or_is_halted(webcam, open_camera):
    camera, halt = open_camera(timeout_s=0.1), threading.Event()
    webcam.flowing.clear()
    with pytest.raises(Unavailable, match=r"no fresh frame in 0\.1 s"):
        camera.grab(halt)
    halt.set()
    with pytest.raises(Halted):
        camera.grab(halt)
