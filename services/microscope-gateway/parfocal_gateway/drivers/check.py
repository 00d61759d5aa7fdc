"""Trying a microscope's parts safely, for an owner who is setting it up."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from parfocal.errors import BadInput, ParfocalError, Unavailable
from parfocal_gateway.description import (
    CameraPart,
    Description,
    FocusPart,
    LampPart,
    NosepiecePart,
    Part,
    StagePart,
)
from parfocal_gateway.drivers.opener import Opener
from parfocal_gateway.drivers.readings import Reading

STAGE_STEP_UM = 5
FOCUS_STEP_UM = 2


def check(description: Description, say: Callable[[str], None], *, move: bool) -> bool:
    """Read each part and say what happened; with `move`, nudge the stage and focus and return.

    True if every part worked.
    """
    failed = []
    with ExitStack() as opened:
        opener = Opener(opened, lambda line: say(f"    {line}"))
        for name, part in description.parts().items():
            say(f"{name}: trying the driver {part.driver}")
            try:
                for finding in _try(opener, part, description, move):
                    say(f"{name}: {finding}")
            except ParfocalError as error:
                say(f"{name}: FAILED: {error}")
                failed.append(name)
    say(f"Failed: {', '.join(failed)}." if failed else "Every part works.")
    return not failed


def _try(opener: Opener, part: Part, description: Description, move: bool) -> Iterator[str]:
    match part:
        case StagePart():
            yield from _try_stage(opener, part, move)
        case FocusPart():
            limits = [lens.focus_limit_um for lens in description.objectives]
            yield from _try_focus(opener, part, max(z for z in limits if z is not None), move)
        case LampPart():
            yield f"at {opener.lamp(part).level():.0f}%"
        case NosepiecePart():
            position = opener.nosepiece(part).position()
            names = {lens.position: lens.name for lens in description.objectives}
            yield f"at position {position} ({names.get(position, 'no objective is described')})"
        case CameraPart():
            camera = opener.camera(part)
            yield "waiting for a frame"
            frame = camera.grab(threading.Event())
            height, width = frame.shape[:2]
            yield f"{width} x {height} pixels, mean brightness {frame.mean():.0f} of 255"


def _try_stage(opener: Opener, part: StagePart, move: bool) -> Iterator[str]:
    stage = opener.stage(part)
    start = stage.position()
    yield f"at {_shown(start)}"
    if not move:
        return
    travel = (part.x_um, part.y_um)
    nudged = tuple(
        um + math.copysign(STAGE_STEP_UM, (low + high) / 2 - um)
        for um, (low, high) in zip(start, travel, strict=True)
    )
    _require_inside(travel, start, nudged)
    for x_um, y_um in (nudged, start):
        stage.move_to(x_um, y_um, threading.Event())
        yield _arrival(stage.position(), (x_um, y_um), part.tolerance_um)


def _try_focus(opener: Opener, part: FocusPart, nearest_um: float, move: bool) -> Iterator[str]:
    focus = opener.focus(part)
    start = focus.position()
    yield f"at {_shown((start,))}"
    if not move:
        return
    away = start - FOCUS_STEP_UM
    _require_inside(((part.withdrawn_um, nearest_um),), (start,), (away,))
    for z_um in (away, start):
        focus.move_to(z_um, threading.Event())
        yield _arrival((focus.position(),), (z_um,), part.tolerance_um)


def _require_inside(limits: tuple[tuple[float, float], ...], *positions: Reading) -> None:
    for position in positions:
        if not all(low <= um <= high for um, (low, high) in zip(position, limits, strict=True)):
            raise BadInput(f"not moved, because {_shown(position)} is outside the limits")


def _arrival(position: Reading, target: Reading, tolerance_um: float) -> str:
    if any(abs(um - aim) > tolerance_um for um, aim in zip(position, target, strict=True)):
        raise Unavailable(f"sent to {_shown(target)}, but it is at {_shown(position)}")
    return f"moved to {_shown(position)}"


def _shown(position: Reading) -> str:
    return f"{', '.join(f'{um:.2f}' for um in position)} µm"
