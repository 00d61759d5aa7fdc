"""Any camera that OpenCV opens.

OpenCV queues frames, cannot tell how many are waiting, and may block for ever on a dead camera.
So a thread reads without pause, and callers wait on that thread.
"""

import threading
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from parfocal.errors import Unavailable
from parfocal_gateway.description import CameraPart
from parfocal_gateway.drivers.waiting import POLL_S, polls

FRAMES_OUTSIDE_QUEUE = 2  # one being exposed, and one that the reader has yet to count
CLOSE_TIMEOUT_S = 2


class Frame(NamedTuple):
    number: int
    bgr: np.ndarray


class Stream:
    """One opening of the camera, which lasts until the first failed read.

    Some backends answer later reads of an unplugged camera with its last frame.
    """

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self.newest = Frame(0, np.empty(0))
        self.returned = 0  # the number of the last frame that a caller was given
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._read, args=(capture,), daemon=True)
        self._reader.start()

    def is_alive(self) -> bool:
        return self._reader.is_alive()

    def take_after(self, number: int) -> Frame | None:
        """Give the newest frame, if one past `number` and not yet returned comes shortly."""
        with self._changed:
            if self._changed.wait_for(
                lambda: self.newest.number > max(number, self.returned), POLL_S
            ):
                self.returned = self.newest.number
                return self.newest
            return None

    def close(self) -> None:
        self._closing.set()
        self._reader.join(CLOSE_TIMEOUT_S)

    def _read(self, capture: cv2.VideoCapture) -> None:
        with suppress(cv2.error):
            while not self._closing.is_set() and (read := capture.read())[0]:
                with self._changed:
                    self.newest = Frame(self.newest.number + 1, read[1])
                    self._changed.notify_all()
        capture.release()  # here, because releasing during a read can crash


class OpenCvCamera:
    def __init__(self, part: CameraPart) -> None:
        self._part = part
        self._name = f"camera {part.index}"
        self._lock = threading.Lock()
        self._closed = False
        self._stream = self._open()

    def grab(self, halt: threading.Event) -> np.ndarray:
        return self._next(halt, passing_over=self._part.queued_frames + FRAMES_OUTSIDE_QUEUE)

    def latest(self, halt: threading.Event) -> np.ndarray:
        return self._next(halt, passing_over=None)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stream.close()

    def _next(self, halt: threading.Event, passing_over: int | None) -> np.ndarray:
        stream = self._live_stream()
        after = 0 if passing_over is None else stream.newest.number + passing_over
        for _ in polls(self._part.timeout_s, halt, every_s=0):
            if frame := stream.take_after(after):
                return self._rgb(frame.bgr)
            if not stream.is_alive():
                raise Unavailable(f"{self._name} stopped sending frames; check its cable")
        raise Unavailable(f"{self._name} sent no fresh frame in {self._part.timeout_s:g} s")

    def _live_stream(self) -> Stream:
        with self._lock:
            if self._closed:
                raise Unavailable(f"{self._name} has been closed")
            if not self._stream.is_alive():
                self._stream = self._open()
            return self._stream

    def _open(self) -> Stream:
        capture = cv2.VideoCapture(self._part.index)
        if not capture.isOpened():
            raise Unavailable(f"cannot open {self._name}: it is unplugged, or in use")
        if self._part.size_px:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._part.size_px[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._part.size_px[1])
        return Stream(capture)

    def _rgb(self, bgr: np.ndarray) -> np.ndarray:
        height, width = bgr.shape[:2]
        # A camera takes the nearest size that it has without a word, and that changes the scale.
        if self._part.size_px not in (None, (width, height)):
            raise Unavailable(f"{self._name} gives {width} x {height} pixels, and not size_px")
        return cv2.cvtColor(bgr, cv2.COLOR_GRAY2RGB if bgr.ndim == 2 else cv2.COLOR_BGR2RGB)
