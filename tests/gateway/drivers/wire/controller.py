"""What all simulated controllers have: motors that take time, and a record of what they heard."""

import math
import time
from dataclasses import dataclass

START_UM = {"x": 100, "y": 150, "z": 100}
BRAKING_S = 0.02


class Axis:
    def __init__(self, at):
        self.put(at)

    def put(self, at):
        self._travel = (at, at, 0, 1)

    def go(self, target, speed):
        self._travel = (self.at, target, time.monotonic(), speed)

    def brake(self):
        _, target, _, speed = self._travel
        self.go(_towards(self.at, target, speed * BRAKING_S), speed)

    @property
    def at(self):
        start, target, began, speed = self._travel
        return _towards(start, target, speed * (time.monotonic() - began))

    @property
    def is_moving(self):
        return self.at != self._travel[1]


def _towards(start, target, reach):
    return target if reach >= abs(target - start) else start + math.copysign(reach, target - start)


@dataclass
class Controller:
    terminator = "\r"

    speed_um_per_s: float = 2000
    limit_switch_um: float = math.inf
    refuses_moves: bool = False

    def __post_init__(self):
        self.axes = {name: Axis(um) for name, um in START_UM.items()}
        self.requests, self.misunderstood, self.moves = [], [], []
        self.stops = []  # each one's place among the requests
        self._unread, self._said, self._on_arrival = "", "", []
        self.restart()

    def restart(self):
        """Take the settings that it has at power-up."""

    def obey(self, request):
        raise NotImplementedError

    def split(self, text):
        """The requests that this text completes."""
        self._unread += text
        while (end := self._end_of_request(self._unread)) >= 0:
            request, self._unread = self._unread[:end], self._unread[end + len(self.terminator) :]
            yield request

    def answer(self, request):
        self.requests.append(request)
        self.obey(request)
        return self._take_said()

    def volunteer(self):
        """What it says unasked, once its motors are at rest."""
        while self._on_arrival and not self.is_moving:
            self._on_arrival.pop(0)()
        return self._take_said()

    @property
    def is_moving(self):
        return any(axis.is_moving for axis in self.axes.values())

    def _end_of_request(self, text):
        return text.find(self.terminator)

    def _take_said(self):
        said, self._said = self._said, ""
        return said

    def _say(self, *lines):
        self._said += "".join(f"{line}{self.terminator}" for line in lines if line is not None)

    def _say_of_move(self, line, at_once):
        if at_once:
            self._say(line)
        else:
            self._on_arrival.append(lambda: self._say(line))

    def _move(self, targets_um):
        self.moves.append(targets_um)
        for name, um in targets_um.items():
            self.axes[name].go(min(um, self.limit_switch_um), self.speed_um_per_s)

    def _stop(self, names="xyz"):
        self.stops.append(len(self.requests) - 1)
        for name in names:
            self.axes[name].brake()
