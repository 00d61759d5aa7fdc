"""An Olympus frame: unit 1 has the lamp and the nosepiece, and unit 2 the focus."""

import re
from dataclasses import dataclass

from tests.gateway.drivers.wire.controller import Axis, Controller

UNITS_PER_UM = 100
SLOTS_PER_S = 20
FAILED = "!,E01120"


@dataclass
class Olympus(Controller):
    terminator = "\r\n"

    done_at_once: bool = False  # for the focus
    stop_replies_first: bool = True  # before the move that it ended
    refuses_second_login: bool = False
    reports_buttons: bool = False
    tells_lamp_level: bool = True
    unknown_reply: str | None = "1x"
    padding: str = ""

    def restart(self):
        self.axes.setdefault("nosepiece", Axis(1))
        self.logged_in, self.lamp_switch, self.lamp_level = set(), "ON", 60

    def obey(self, request):
        if self.reports_buttons:
            self._say("1SW 3")
        name, *arguments = re.split("[ ,]", request)
        match name, *arguments:
            case ["1UNIT?"]:
                self._say("1UNIT IX2,FRM,RV1,FO")
            case ["1LOG" | "2LOG", "IN"]:
                refuses = self.refuses_second_login and name[0] in self.logged_in
                self.logged_in.add(name[0])
                self._reply(name, FAILED if refuses else "+")
            case ["1LOG" | "2LOG", "OUT"]:
                self.logged_in.discard(name[0])
                self._reply(name, "+")
            case ["1LMPSW?"]:
                self._reply("1LMPSW", self.lamp_switch)
            case ["1LMP?"] if self.tells_lamp_level:
                self._reply("1LMP", self.lamp_level)
            case ["1OB?"]:
                self._reply("1OB", round(self.axes["nosepiece"].at))
            case ["2POS?"]:
                self._reply("2POS", round(self.axes["z"].at * UNITS_PER_UM))
            case ["2STOP"]:
                self._stop_focus()
            case [_, _, *_] if name[0] not in self.logged_in:
                self._reply(name, FAILED)
            case ["1LMPSW", "ON" | "OFF" as switch]:
                self.lamp_switch = switch
                self._reply(name, "+")
            case ["1LMP", level] if int(level) <= 120:
                self.lamp_level = int(level)
                self._reply(name, "+")
            case ["1OB", slot] if 1 <= int(slot) <= 6 and not self.refuses_moves:
                self.moves.append({"nosepiece": int(slot)})
                self.axes["nosepiece"].go(int(slot), SLOTS_PER_S)
                self._say_of_move("1OB +", at_once=False)
            case ["2MOV", "N" | "F" as way, units] if not self.refuses_moves:
                step_um = int(units) / UNITS_PER_UM * (1 if way == "N" else -1)
                self._move({"z": self.axes["z"].at + step_um})
                self._say_of_move("2MOV +", self.done_at_once)
            case ["1OB" | "2MOV" | "1LMP", *_]:
                self._reply(name, FAILED)
            case _:
                self.misunderstood.append(request)
                self._say(self.unknown_reply)

    def _reply(self, name, value):
        self._say(f"{name} {value}{self.padding}")

    def _stop_focus(self):
        lines = ["2STOP +"]
        if self.axes["z"].is_moving and self._on_arrival:
            self._on_arrival.clear()
            lines.insert(self.stop_replies_first, "2MOV !,E02133")
        self._stop("z")
        self._say(lines[0])
        for line in lines[1:]:
            self._say_of_move(line, at_once=False)
