"""Commands for a microscope. They expire, and are never delivered twice."""

from typing import ClassVar

from parfocal.contracts.base import Model, Name, Query, Rgb, content_id, folded

GATEWAY = "microscope-gateway"
NOMINAL_PIXEL_SIZE_UM = 0.5  # simulated glass must have some size, even if its file gives none


def gateway_address(microscope: str) -> str:
    return f"{GATEWAY}.{content_id(folded(microscope))[:12]}"


class StagePosition(Model):
    x_um: float
    y_um: float


class Frame(Model):
    image: Rgb
    position: StagePosition
    pixel_size_um: float | None


class MicroscopeCommand(Query):
    service: ClassVar = GATEWAY

    microscope: Name
    deadline: float  # required: a stage must not move because of an old message

    @property
    def address(self) -> str:
        return gateway_address(self.microscope)


class MoveStage(MicroscopeCommand):
    x_um: float
    y_um: float


class ReadStage(MicroscopeCommand):
    pass


class Capture(MicroscopeCommand):
    pass
