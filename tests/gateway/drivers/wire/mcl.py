"""Lang MCL-2 and MCL-3: `U`, a register's byte, and a value. A byte 64 higher reads it."""

from dataclasses import dataclass

from tests.gateway.drivers.wire.controller import Controller

UM_PER_UNIT = 2.5
COMMAND = 7


@dataclass
class Mcl(Controller):
    axis_names: str = "xyz"
    padded: bool = False
    status: str = "OK..."
    end_of_move: str | None = "@@@-."
    ends_at_once: bool = False
    stop_reply: str | None = None
    while_moving: str = "answers"  # or "defers", or "ignores"

    def restart(self):
        self._registers = {0: "0", 1: "0", 2: "400", COMMAND: "c"}  # as another program left them

    def obey(self, request):
        if request == "a":
            self._stop()
            self._say(self.stop_reply)
        elif not self.is_moving or self.while_moving == "answers":
            self._obey_now(request)
        elif self.while_moving == "defers":
            self._on_arrival.append(lambda: self._obey_now(request))

    def _end_of_request(self, text):
        return text.find("\r", 2 if text.startswith("U") else 0)  # a register's byte may be 13

    def _obey_now(self, request):
        match list(request):
            case ["U", "C" | "D" as letter]:
                units = round(self.axes["x" if letter == "C" else "y"].at / UM_PER_UNIT)
                self._say(f" {units:+015}" if self.padded else units)
            case ["U", "F"]:
                self._say("ERR 5" if self.refuses_moves else self.status)
            case ["U", "P"] if self._registers[COMMAND] == "v":
                self._start()
            case ["U", byte, *value] if ord(byte) in (COMMAND, *range(len(self.axis_names))):
                self._registers[ord(byte)] = "".join(value)
            case _:
                self.misunderstood.append(request)

    def _start(self):
        if self.refuses_moves:
            return
        steps = {name: int(self._registers[i]) for i, name in enumerate(self.axis_names)}
        self._move(
            {name: self.axes[name].at + step * UM_PER_UNIT for name, step in steps.items() if step}
        )
        self._say_of_move(self.end_of_move, self.ends_at_once)
