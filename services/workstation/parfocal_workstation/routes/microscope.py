"""Working the microscope."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from parfocal.client import Lab
from parfocal.contracts.base import Id, Name, Point, Text
from parfocal.contracts.cells import Attachment
from parfocal.contracts.marks import Arrival, Mark
from parfocal.contracts.microscope import Frame, Region
from parfocal.contracts.slides import Fix
from parfocal.errors import ParfocalError
from parfocal.images.picture import encode_png
from parfocal_workstation.access import Anyone, Staff, Visit, named, of_case
from parfocal_workstation.activities import Activity
from parfocal_workstation.forms import Form
from parfocal_workstation.routes.cells import WorkingImage
from parfocal_workstation.routes.marks import described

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


def drive(visit: Visit, title: str, work: Callable[[Lab], object], detail: str = "") -> Activity:
    visit.station.room.take_controls(visit.account.name)
    visit.record("moved", f"{title} {detail}".strip())
    return visit.start(title, work, drives=True)


@router.post("/stop")
async def stop(visit: Anyone) -> None:
    """On threads of its own, so that it never waits behind other requests."""

    def halt() -> None:
        watching = visit.station.room.may_watch(visit.account)
        visit.require(visit.is_staff or watching, "You are not at the microscope.")
        visit.lab.stop()
        visit.station.activities.withdraw_prompts()
        with suppress(ParfocalError):  # it has stopped, and the user must be told so
            visit.record("moved", "Stop")

    await asyncio.to_thread(halt)


@router.post("/centre")
def centre(visit: Staff, offset: Offset) -> Activity:
    x, y = offset.x_px, offset.y_px
    return drive(visit, "Move", lambda lab: lab.centre_on(x, y), f"by ({x:.0f}, {y:.0f}) pixels")


@router.post("/focus")
def focus(visit: Staff, to: Focusing) -> Activity:
    detail = f"{'by' if to.relative else 'to'} {to.focus_um:g} µm"
    return drive(visit, "Focus", lambda lab: lab.focus(to.focus_um, relative=to.relative), detail)


@router.post("/lamp")
def lamp(visit: Staff, level: Level) -> Activity:
    return drive(
        visit, "Set the lamp", lambda lab: lab.lamp(level.percent), f"to {level.percent:g}%"
    )


@router.post("/objective")
def objective(visit: Staff, choice: Choice) -> Activity:
    return drive(
        visit, f"Change to {choice.objective}", lambda lab: lab.objective(choice.objective)
    )


@router.post("/autofocus")
def autofocus(visit: Staff) -> Activity:
    return drive(visit, "Autofocus", Lab.autofocus)


@router.post("/calibrate")
def calibrate(visit: Staff, objective: Name | None = None) -> Activity:
    return drive(visit, "Calibrate", lambda lab: lab.calibrate([objective] if objective else None))


@router.post("/scan")
def scan(visit: Staff, scan: Scanning) -> Activity:
    def work(lab: Lab) -> object:
        return lab.scan(**scan.model_dump()).slide

    return drive(visit, f"Scan {scan.name}", work, of_case(scan.case))


@router.post("/go")
def go(visit: Staff, to: Destination) -> Activity:
    slide = visit.slide(to.slide_id)
    detail = f"({to.point[0]:.0f}, {to.point[1]:.0f}) on {named(slide)}"
    return _travel(visit, "Go to the place", lambda lab: lab.go_to(slide.name, to.point), detail)


@router.post("/go/{mark_id}")
def go_to_mark(visit: Staff, mark_id: str) -> Activity:
    detail = f"({described(visit, mark_id)})"
    return _travel(visit, "Go to the mark", lambda lab: lab.go_to_mark(mark_id), detail)


def _travel(visit: Visit, title: str, journey: Callable[[Lab], Arrival], detail: str) -> Activity:
    def work(lab: Lab) -> float:
        arrival = journey(lab)
        visit.station.room.tracker.choose(lab.slide_with_id(arrival.fix.slide_id))
        return arrival.error_um

    return drive(visit, title, work, detail)


def _locate(visit: Visit, frame: Frame) -> Fix | None:
    """On the scan that the page shows, if the field is on it: the glass may have several."""
    locate = partial(visit.lab.locate, frame.image, pixel_size_um=frame.pixel_size_um)
    shown = visit.station.room.tracker.whereabouts.slide
    return (locate(shown.name) if shown else None) or locate()


@router.post("/controls")
def controls(visit: Anyone, request: Controlling) -> None:
    """A viewer may only ask, which is how the holder learns that they want to watch."""
    room, lab, me, other = visit.station.room, visit.lab, visit.account.name, request.user or ""
    visit.require(visit.is_staff or request.action == "ask", "Viewers cannot hold the controls.")
    if other:
        account = lab.credentials(other).account
        other = account.name
        can_drive = {"technologist", "pathologist"} & set(account.roles)
        visit.require(
            request.action != "hand over" or bool(can_drive), f"{other} is only a viewer."
        )
    visit.record("changed", f"the microscope's controls: {request.action} {other}".strip())
    if request.action not in ("ask", "release"):
        room.take_controls(me)
    with lab:
        match request.action:
            case "release":
                room.release_controls(me)
            case "ask":
                lab.ask_for_controls()
            case "hand over":
                lab.hand_over(other)
                room.take_controls(other)
            case "admit":
                lab.admit(other)
            case "dismiss":
                lab.dismiss(other)
            case "follow" | "unfollow":
                lab.take_controls()
                room.tracker.follow(me if request.action == "follow" else None)
    room.refresh()


@router.post("/transfer")
def transfer(visit: Staff) -> WorkingImage:
    """The field as an image to examine. Its case is that of the slide that it is found on."""
    frame = visit.lab.capture()
    fix = _locate(visit, frame)
    name = "{} at {:.0f}, {:.0f}.png".format(fix.slide[:150], *fix.centre) if fix else "field.png"
    slide = visit.slide(fix.slide_id) if fix else None
    visit.record("saw", f"a captured field of {named(slide)}" if slide else "a captured field")
    return WorkingImage(
        image=Attachment(name=name, file=visit.lab.keep(encode_png(frame.image))),
        width=frame.image.shape[1],
        height=frame.image.shape[0],
        pixel_size_um=frame.pixel_size_um,
        case=slide.case if slide else None,
    )


@router.post("/mark")
def mark_the_middle(visit: Staff, words: FieldMark) -> Mark:
    frame = visit.lab.capture()
    visit.record("changed", "marked the middle of the microscope's field")
    seen = frame.position.model_dump(include={"objective", "focus_um"})
    fix = _locate(visit, frame)
    return visit.lab.add_mark(fix.slide if fix else None, field=frame.image, **seen, **dict(words))
