"""Working the microscope."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from parfocal.client import Lab
from parfocal.contracts.base import Id, Name, Point, Text
from parfocal.contracts.cells import Attachment
from parfocal.contracts.marks import AddMarks, Arrival, Mark
from parfocal.contracts.microscope import (
    Autofocus,
    Calibrate,
    Frame,
    Look,
    MoveFocus,
    MoveStage,
    Region,
    ScanSlide,
    SetLamp,
    SetObjective,
)
from parfocal.contracts.slides import Fix
from parfocal.images.picture import encode_png
from parfocal_workstation.access import Anyone, Caller, may
from parfocal_workstation.activities import Activity
from parfocal_workstation.forms import Form
from parfocal_workstation.routes.cells import WorkingImage

router = APIRouter(prefix="/api/microscope")


class Offset(Form):
    """From the middle of the frame, in its pixels."""

    x_px: float
    y_px: float


class Focusing(Form):
    focus_um: float
    relative: bool = False


class Level(Form):
    percent: float = Field(ge=0, le=100)


class Choice(Form):
    objective: Name


class Destination(Form):
    slide_id: Id
    point: Point


class Scanning(Form):
    name: Name
    objective: Name | None = None
    region_um: Region | None = None
    case: Name | None = None


class Controlling(Form):
    action: Literal["take", "release", "ask", "hand over", "admit", "dismiss", "follow", "unfollow"]
    user: Name | None = None


class FieldMark(Form):
    label: Name | None = None
    description: Text = ""


def drive(caller: Caller, title: str, work: Callable[[Lab], object]) -> Activity:
    """Take the controls for the caller, and start an activity that works the microscope."""
    caller.station.live.take_controls(caller.account.name)
    return caller.start(title, work, drives=True)


@router.post("/stop")
async def stop(caller: Anyone) -> None:
    """Halt the microscope and void earlier commands, without waiting behind other requests."""

    def halt() -> None:
        caller.lab.stop()
        caller.station.activities.withdraw_prompts()

    await asyncio.to_thread(halt)


@router.post("/centre")
def centre(caller: Annotated[Caller, may(MoveStage)], offset: Offset) -> Activity:
    """Move the stage to bring a point of the frame to its middle."""
    x, y = offset.x_px, offset.y_px
    return drive(caller, "Move", lambda lab: lab.centre_on(x, y))


@router.post("/focus")
def focus(caller: Annotated[Caller, may(MoveFocus)], to: Focusing) -> Activity:
    """Move the focus to a position, or by a distance, in micrometres."""
    return drive(caller, "Focus", lambda lab: lab.focus(to.focus_um, relative=to.relative))


@router.post("/lamp")
def lamp(caller: Annotated[Caller, may(SetLamp)], level: Level) -> Activity:
    """Set the lamp's brightness, in percent."""
    return drive(caller, "Set the lamp", lambda lab: lab.lamp(level.percent))


@router.post("/objective")
def objective(caller: Annotated[Caller, may(SetObjective)], choice: Choice) -> Activity:
    """Change the objective. Oil or a hand-turned nosepiece brings a prompt to confirm."""
    return drive(
        caller, f"Change to {choice.objective}", lambda lab: lab.objective(choice.objective)
    )


@router.post("/autofocus")
def autofocus(caller: Annotated[Caller, may(Autofocus)]) -> Activity:
    """Move to the sharpest focus within reach."""
    return drive(caller, "Autofocus", Lab.autofocus)


@router.post("/calibrate")
def calibrate(caller: Annotated[Caller, may(Calibrate)], objective: Name | None = None) -> Activity:
    """Calibrate one objective, or by default every dry one, on stained tissue."""
    return drive(caller, "Calibrate", lambda lab: lab.calibrate([objective] if objective else None))


@router.post("/scan")
def scan(caller: Annotated[Caller, may(ScanSlide)], scan: Scanning) -> Activity:
    """Scan the glass on the stage, or a region of it, into a new slide."""

    def work(lab: Lab) -> object:
        return lab.scan(**scan.model_dump()).slide

    return drive(caller, f"Scan {scan.name}", work)


@router.post("/go")
def go(caller: Annotated[Caller, may(MoveStage)], to: Destination) -> Activity:
    """Bring a point of a slide, in its level-0 pixels, to the middle of the field."""
    slide = caller.lab.slide_with_id(to.slide_id)
    return _travel(caller, "Go to the place", lambda lab: lab.go_to(slide.name, to.point))


@router.post("/go/{mark_id}")
def go_to_mark(caller: Annotated[Caller, may(MoveStage)], mark_id: str) -> Activity:
    """Bring a mark to the middle of the field, in focus."""
    return _travel(caller, "Go to the mark", lambda lab: lab.go_to_mark(mark_id))


def _travel(caller: Caller, title: str, journey: Callable[[Lab], Arrival]) -> Activity:
    def work(lab: Lab) -> float:
        arrival = journey(lab)
        caller.station.live.tracker.choose(lab.slide_with_id(arrival.fix.slide_id))
        return arrival.error_um

    return drive(caller, title, work)


def _locate(caller: Caller, frame: Frame) -> Fix | None:
    """Locate a frame, first on the scan that the page shows: the glass may have several."""
    locate = partial(caller.lab.locate, frame.image, pixel_size_um=frame.pixel_size_um)
    shown = caller.station.live.tracker.whereabouts.slide
    return (locate(shown.name) if shown else None) or locate()


@router.post("/controls")
def controls(caller: Anyone, request: Controlling) -> None:
    """Take, release, ask for or hand over the controls, or change who watches or follows.

    A viewer may only ask, which is how the holder learns that they want to watch.
    """
    live, lab, me, other = caller.station.live, caller.lab, caller.account.name, request.user or ""
    if request.action not in ("ask", "release"):
        live.take_controls(me)
    with lab:
        match request.action:
            case "release":
                live.release_controls(me)
            case "ask":
                lab.ask_for_controls()
            case "hand over":
                lab.hand_over(other)
                live.take_controls(other)
            case "admit":
                lab.admit(other)
            case "dismiss":
                lab.dismiss(other)
            case "follow" | "unfollow":
                lab.take_controls()
                live.tracker.follow(me if request.action == "follow" else None)
    live.refresh()


@router.post("/transfer")
def transfer(caller: Annotated[Caller, may(Look)]) -> WorkingImage:
    """Capture the field as an image to examine, with the case of the slide it is found on."""
    frame = caller.lab.capture()
    fix = _locate(caller, frame)
    name = "{} at {:.0f}, {:.0f}.png".format(fix.slide[:150], *fix.centre) if fix else "field.png"
    slide = caller.lab.slide_with_id(fix.slide_id) if fix else None
    return WorkingImage(
        image=Attachment(name=name, file=caller.lab.keep(encode_png(frame.image))),
        width=frame.image.shape[1],
        height=frame.image.shape[0],
        pixel_size_um=frame.pixel_size_um,
        case=slide.case if slide else None,
    )


@router.post("/mark")
def mark_the_middle(caller: Annotated[Caller, may(AddMarks)], words: FieldMark) -> Mark:
    """Mark the middle of the field on the slide that it is found on, with a snapshot."""
    frame = caller.lab.capture()
    seen = frame.position.model_dump(include={"objective", "focus_um"})
    fix = _locate(caller, frame)
    return caller.lab.add_mark(fix.slide if fix else None, field=frame.image, **seen, **dict(words))
