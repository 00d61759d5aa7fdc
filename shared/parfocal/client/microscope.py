"""The microscope that the settings name."""

import time

from parfocal.client.link import Link
from parfocal.contracts.microscope import Capture, Frame, MoveStage, ReadStage, StagePosition

COMMAND_LIFE_S = 5


class MicroscopeCalls(Link):
    def move(self, x_um: float, y_um: float) -> StagePosition:
        """Returns the position that the stage reports afterwards."""
        return self._ask(MoveStage(x_um=x_um, y_um=y_um, **self._addressed()), StagePosition)

    def position(self) -> StagePosition:
        return self._ask(ReadStage(**self._addressed()), StagePosition)

    def capture(self) -> Frame:
        return self._ask(Capture(**self._addressed()), Frame)

    def _addressed(self) -> dict:
        self._node.need(MoveStage.service)  # starting it must not use up the command's life
        return {
            "microscope": self._node.settings.microscope,
            "deadline": time.time() + COMMAND_LIFE_S,
        }
