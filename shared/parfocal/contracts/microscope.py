"""Commands for a microscope. They expire, and are never delivered twice."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import Field

from parfocal.contracts.base import Id, Matrix, Model, Name, Point, Rgb, content_id, folded
from parfocal.contracts.jobs import Failure
from parfocal.contracts.message import (
    PEOPLE,
    STAFF,
    Account,
    Command,
    Operation,
    Query,
    Request,
    Subject,
    internal,
    public,
)
from parfocal.errors import BadInput, Unknown

GATEWAY = "microscope-gateway"
LEASE_S = 6  # without a sign of life from its holder
OUTAGE_S = 600  # of the broker or the workstation, that a scan waits out

Region = tuple[float, float, float, float]  # x0, y0, x1, y1 of the stage, in micrometres


def gateway_address(microscope: str) -> str:
    """Derive the bus address of a microscope's gateway from the microscope's name."""
    return f"{GATEWAY}.{content_id(folded(microscope))[:12]}"


def stop_address(microscope: str) -> str:
    """Give the separate address at which a microscope's gateway takes a stop."""
    return f"{gateway_address(microscope)}.stop"


class Optics(Model):
    """What calibration found out about one objective."""

    # The stage travel that brings a point one pixel right of (first column) or below (second) the
    # middle of the frame into the middle.
    travel_um_per_px: tuple[Point, Point]
    # What to add to the stage and the focus, so as to see the same place sharply through it.
    offset_um: tuple[float, float, float] = (0, 0, 0)

    @property
    def matrix(self) -> np.ndarray:
        return np.array(self.travel_um_per_px)

    @property
    def pixel_size_um(self) -> float:
        return math.sqrt(abs(np.linalg.det(self.matrix)))

    @property
    def flipped(self) -> bool:
        """Tell whether one axis runs backwards. Two would be a half turn."""
        return bool(np.linalg.det(self.matrix) < 0)

    @property
    def camera_angle_deg(self) -> float:
        return math.degrees(math.atan2(-self.matrix[0, 1], self.matrix[1, 1]))


class Calibration(Model):
    backlash_um: Point = (0, 0)
    optics: dict[str, Optics] = Field(default_factory=dict)  # by objective

    def of(self, objective: str) -> Optics:
        if objective not in self.optics:
            raise BadInput(
                f"objective {objective} is not calibrated; run `parfocal scope calibrate`"
            )
        return self.optics[objective]


class Lens(Model):
    name: str
    magnification: float
    oil: bool
    position: int  # in the nosepiece, or else in the list
    focus_um: float | None  # where a slide is about in focus
    depth_of_field_um: float
    pixel_size_um: float | None


class _Named(Protocol):
    @property
    def name(self) -> str: ...


def find_lens[AnyLens: _Named](lenses: Sequence[AnyLens], name: str | None) -> AnyLens:
    """Find an objective by its name, with or without the final "x", or raise `Unknown`."""
    if name is None:
        raise BadInput("which objective is in place is not known; choose one first")
    for lens in lenses:
        if folded(name) in (folded(lens.name), folded(lens.name).removesuffix("x")):
            return lens
    names = ", ".join(lens.name for lens in lenses)
    raise Unknown(f"there is no objective {name!r}; choose from {names}")


class Lease(Model):
    holder: str | None
    watchers: list[str]
    asking: list[str]  # for the controls
    stops: int  # so far; a command that was given before the last one is void
    changed: bool = False  # by the request that this answers


class Position(Model):
    """What is worked by hand is None."""

    x_um: float | None = None
    y_um: float | None = None
    focus_um: float | None = None
    objective: str | None = None
    lamp_percent: float | None = None


class Status(Position):
    name: str
    simulated: bool
    objectives: list[Lens]
    turns_nosepiece: bool
    travel_um: Region | None
    calibration: Calibration
    lease: Lease
    busy: str | None  # the task under way
    prompt: str | None  # what it waits for a person to do

    def lens(self, name: str | None) -> Lens:
        return find_lens(self.objectives, name)

    def optics(self, objective: str | None) -> Optics:
        return self.calibration.of(self.lens(objective).name)


class Frame(Model):
    image: Rgb
    position: Position
    pixel_size_um: float | None
    number: int = 0  # the same for the same exposure


class Focused(Model):
    focus_um: float
    frames: int


class ScannedTile(Model):
    file: str
    x: float  # its corner by the stage, in pixels
    y: float


class Scanned(Model):
    tiles: list[ScannedTile]
    pixel_size_um: float
    panorama: str  # a file
    retaken: int  # tiles that were blurred at first
    resumed: int  # tiles that an interrupted scan had taken already


class Task(Model):
    id: str
    title: str
    state: Literal["queued", "running", "ended"] = "queued"
    done: int = 0
    total: int = 0
    prompt: str | None = None
    result: Any = None
    failure: Failure | None = None


class MicroscopeRequest(Request):
    service: ClassVar = GATEWAY

    microscope: Name
    deadline: float  # required: a stage must not move because of an old message

    @property
    def address(self) -> str:
        return gateway_address(self.microscope)


class MicroscopeQuery(MicroscopeRequest, Query):
    pass


class MicroscopeCommand(MicroscopeRequest, Command):
    pass


@public(Lease, PEOPLE, "moved", "Stop", after=True)
class Stop(MicroscopeCommand):
    """Halt, and void every earlier command."""

    urgent: ClassVar = True

    deadline: float | None = None  # type: ignore[assignment]
    only_if_watching: bool = False

    def narrowed_to(self, account: Account, library_id: str | None = None) -> Self:
        return self.model_copy(update={"only_if_watching": True})

    @property
    def address(self) -> str:
        return stop_address(self.microscope)


@public(Status, STAFF)
class GetStatus(MicroscopeQuery):
    pass


@public(Task, STAFF)
class GetTask(MicroscopeQuery):
    task: Id


@public(Task, STAFF, "moved", "confirmed a prompt")
class Confirm(MicroscopeCommand):
    """A person has done what the task's prompt asks."""

    task: Id


@public(Lease, STAFF, "changed", after=True)
class ChangeLease(MicroscopeCommand):
    action: Literal["take", "renew", "release", "ask", "hand over", "admit", "dismiss"]
    connection: Id
    user: Name | None = None

    def as_operation(self) -> Operation:
        """Let anyone ask, which is how the holder learns that they want to watch."""
        usual = super().as_operation()
        changes = {
            "ask": {"roles": PEOPLE},
            "admit": {"recipient": PEOPLE},
            "hand over": {"recipient": STAFF},
        }.get(self.action)
        return usual.model_copy(update={"policy": usual.policy.model_copy(update=changes)})

    def subject(self) -> Subject:
        return Subject(account=self.user)

    def words(self) -> str:
        return f"the controls of {self.microscope}: {self.action} {self.user or ''}".strip()


@public(Task, STAFF, "saw", "the camera of {microscope}")
class Look(MicroscopeQuery):
    """A task for the holder and the watchers. `live` accepts a frame that began a moment ago."""

    title: ClassVar = "capture"

    live: bool = False


class Drive(MicroscopeCommand):
    """A task for the holder alone."""

    title: ClassVar[str]

    stops: int  # as the lease last said


@public(Task, STAFF, "moved")
class MoveStage(Drive):
    title: ClassVar = "move"

    x_um: float
    y_um: float
    relative: bool = False

    def words(self) -> str:
        return f"the stage {'by' if self.relative else 'to'} ({self.x_um:.0f}, {self.y_um:.0f}) µm"


@public(Task, STAFF, "moved")
class MoveFocus(Drive):
    title: ClassVar = "focus"

    focus_um: float
    relative: bool = False

    def words(self) -> str:
        return f"the focus {'by' if self.relative else 'to'} {self.focus_um:g} µm"


@public(Task, STAFF, "moved", "the lamp to {percent:g}%")
class SetLamp(Drive):
    title: ClassVar = "set the lamp"

    percent: float = Field(ge=0, le=100)


@public(Task, STAFF, "moved", "the objective to {objective}")
class SetObjective(Drive):
    title: ClassVar = "change the objective"

    objective: Name
    by_um: Point = (0, 0)  # travel to make in the same move as the objective's own offset


@public(Task, STAFF, "moved", "autofocus")
class Autofocus(Drive):
    title: ClassVar = "autofocus"


@public(Task, STAFF, "moved", "calibrate")
class Calibrate(Drive):
    title: ClassVar = "calibrate"

    objectives: Annotated[list[Name], Field(min_length=1, max_length=20)] | None = None


@public(Task, STAFF, "moved", "scan")
class ScanSlide(Drive):
    title: ClassVar = "scan"

    name: Name
    objective: Name | None = None
    region_um: Region | None = None


@public(None, STAFF)
class ForgetScan(MicroscopeCommand):
    """Its tiles are safely a slide."""

    name: Name


class Truth(Model):
    """For demonstrations and tests. No workflow asks for it."""

    matrix: Matrix  # frame (x, y, 1) -> the slide file's (x, y)
    centre: Point
    um_per_slide_px: float
    defocus_um: float
    moves: int


@internal(Truth)
class ByHand(MicroscopeCommand):
    """What a person does to a simulated microscope. Answered with its `Truth`."""

    slide: str | None = None  # the path of another file, on the gateway's computer
    shift_um: Point | None = None  # of the slide, from its first place
    turn_deg: float | None = None
    stage_um: Point | None = None
    objective: Name | None = None
    defocus_um: float | None = None
