"""A microscope, as its TOML file describes it."""

import tomllib
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from parfocal.contracts.base import Model, Name, PixelSize, folded
from parfocal.errors import BadInput
from parfocal.files import read_text


class Part(Model):
    driver: str


class StagePart(Part):
    x_um: tuple[float, float]  # the travel that is safe
    y_um: tuple[float, float]
    tolerance_um: float = Field(2, gt=0)  # between a target and the position read back
    settle_ms: float = Field(50, ge=0, le=5000)


class FocusPart(Part):
    withdrawn_um: float  # where the nosepiece can turn; also the least position allowed
    tolerance_um: float = Field(0.5, gt=0)


class CameraPart(Part):
    pass


class Objective(Model):
    name: Name
    magnification: float = Field(gt=0)
    position: int | None = Field(None, ge=1)  # in a motorised nosepiece
    oil: bool = False
    numerical_aperture: float | None = Field(None, gt=0, lt=2)
    focus_um: float | None = None  # where a slide is about in focus
    focus_limit_um: float | None = None  # the nearest that it may come to the slide
    pixel_size_um: PixelSize | None = None  # until it is calibrated


class Description(Model):
    """A part that is left out is worked by hand."""

    name: Name
    camera: CameraPart
    stage: StagePart | None = None
    focus: FocusPart | None = None
    lamp: Part | None = None
    nosepiece: Part | None = None
    objectives: list[Objective] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_safe_to_drive(self) -> Self:
        if len({folded(lens.name) for lens in self.objectives}) < len(self.objectives):
            raise ValueError("two objectives have the same name")
        if self.stage and any(low >= high for low, high in (self.stage.x_um, self.stage.y_um)):
            raise ValueError("the stage's x_um and y_um are each [least, greatest]")
        positions = {lens.position for lens in self.objectives} - {None}
        if self.nosepiece and len(positions) < len(self.objectives):
            raise ValueError("with a nosepiece, each objective needs a position of its own")
        for lens in self.objectives if self.focus else ():
            if lens.focus_um is None or lens.focus_limit_um is None:
                raise ValueError(f"objective {lens.name!r} needs focus_um and focus_limit_um")
            if self.focus and not self.focus.withdrawn_um <= lens.focus_um <= lens.focus_limit_um:
                raise ValueError(
                    f"objective {lens.name!r} needs withdrawn_um <= focus_um <= focus_limit_um"
                )
        return self


def read_description(path: Path) -> Description:
    text = read_text(path)
    try:
        return Description(**tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError, BadInput) as error:
        raise BadInput(f"{path}: {error}") from None
