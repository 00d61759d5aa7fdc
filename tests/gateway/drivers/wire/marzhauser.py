"""Märzhäuser TANGO and LStep: `?` reads, and `!` writes in silence, even when it fails."""

from dataclasses import dataclass

from tests.gateway.drivers.wire.controller import Controller

UM_PER_UNIT = {"0": 0.02, "1": 1, "2": 1000}
UNKNOWN_INSTRUCTION, AMPLIFIERS_OFF = 4, 29


@dataclass
class Marzhauser(Controller):
    is_tango: bool = True
    axis_names: str = "xyz"
    keeps_errors: bool = False  # until they are cleared, and not just to the next instruction

    def restart(self):
        self._autostatus, self._error = True, 0
        self._dim = dict.fromkeys(self.axis_names, "2")

    def obey(self, request):
        if request != "?err" and not self.keeps_errors:
            self._error = 0
        match request.split():
            case ["?version"] if self.is_tango:
                self._say("TANGO-DT-S, Version 1.37, Aug 12 2008 , 16:39:01")
            case ["?ver"] if not self.is_tango:
                self._say("Vers:LS44.00.038")
            case ["?err"]:
                self._say(self._error)
                self._error *= self.is_tango  # an LStep has no !err
            case ["!err"] if self.is_tango:
                self._error = 0
            case ["!autostatus", value]:
                self._autostatus = value != "0"
            case ["!dim", *values]:
                self._dim |= self._by_axis(values)
            case ["!moa", *values]:
                self._start(self._by_axis(values))
            case ["?pos", *names]:
                self._say(" ".join(self._position(name) for name in names or self.axis_names))
            case ["?statusaxis"]:
                states = ("M" if self.axes[name].is_moving else "@" for name in self.axis_names)
                self._say(f"{''.join(states):-<4}.-")
            case [word] if word == ("!a" if self.is_tango else "a"):
                self._stop()
            case _:
                self._error = UNKNOWN_INSTRUCTION
                self.misunderstood.append(request)

    def _by_axis(self, values):
        if values[0] in self.axis_names:
            return {values[0]: values[1]}
        return dict(zip(self.axis_names, values, strict=False))

    def _position(self, name):
        return f"{self.axes[name].at / UM_PER_UNIT[self._dim[name]]:.3f}"

    def _start(self, targets):
        if self.refuses_moves:
            self._error = AMPLIFIERS_OFF
            return
        self._move({name: float(at) * UM_PER_UNIT[self._dim[name]] for name, at in targets.items()})
        if self._autostatus:
            self._say_of_move("@@@-.", at_once=False)
