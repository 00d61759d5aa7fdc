"""Prior ProScan: setters answer `0`, moves `R`, and rejections `E,<n>`."""

import re
from dataclasses import dataclass

from tests.gateway.drivers.wire.controller import Controller


@dataclass
class ProScan(Controller):
    accepts_at_once: bool = True  # as seen on a bench; the manual has R on arrival
    stopped_move_replies: bool = False
    stage_um_per_unit: float = 1  # 0 with no stage
    refusal: str = "E,8"

    def restart(self):
        self._numbers_errors = False

    def obey(self, request):
        match re.split(r"[, \t;:]+", request):
            case ["?"]:
                self._say("PROSCAN INFORMATION", "STAGE = H101/2", "FOCUS = NORMAL", "END")
            case ["ERROR", value]:
                self._numbers_errors = value == "0"
                self._say(0)
            case ["COMP", "0"]:
                self._say(0)
            case ["RES", "S" | "Z" as drive]:
                self._say(self._um_per_unit(drive.lower()))
            case ["G", x, y]:
                self._start(x=x, y=y)
            case ["GZ", z]:
                self._start(z=z)
            case ["P"] | [""]:
                self._say(",".join(self._position(name) for name in "xyz"))
            case ["PZ"]:
                self._say(self._position("z"))
            case ["$"]:
                self._say(sum(self.axes[name].is_moving << bit for bit, name in enumerate("xyz")))
            case ["I"]:
                self._stop()
                if not self.stopped_move_replies:
                    self._on_arrival.clear()
                self._say_of_move("R", self.accepts_at_once)
            case _:
                self.misunderstood.append(request)
                self._say("E,5")

    def _um_per_unit(self, name):
        return 0.1 if name == "z" else self.stage_um_per_unit

    def _position(self, name):
        return str(round(self.axes[name].at / (self._um_per_unit(name) or 1)))

    def _start(self, **units):
        if self.refuses_moves:
            self._say(self.refusal if self._numbers_errors else "VALUE_OUT_OF_RANGE")
            return
        self._move({name: int(at) * self._um_per_unit(name) for name, at in units.items()})
        self._say_of_move("R", self.accepts_at_once)
