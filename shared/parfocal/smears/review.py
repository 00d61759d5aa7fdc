"""What reviewers do to a screen. Each change takes a screen and returns another."""

import math
from collections.abc import Iterator
from datetime import datetime

from parfocal.contracts.base import content_id, folded
from parfocal.contracts.screens import (
    AddComment,
    AddMissedCell,
    Amend,
    Amendment,
    ChangeScreen,
    Comment,
    CountedAs,
    DecideCells,
    Decision,
    NoteViewed,
    Screen,
    ScreenedCell,
    Sign,
    Viewing,
)
from parfocal.errors import BadInput, Conflict, Unknown
from parfocal.smears.counting import differential, role_of, spelling_of, usual_role, with_role

RESERVED = ("undecided", "rejected")  # a class of that name would pass for the standing


def decide(screen: Screen, change: DecideCells, at: datetime) -> Screen:
    cells = {cell.id: cell for cell in screen.cells}
    if missing := [key for key in change.cells if key not in cells]:
        raise Unknown(f"screen {screen.id} has no cell {missing[0]!r}")
    label = None
    if change.label is not None:
        screen, label = _with_class(screen, change.label, change.role, set(change.cells))
    decision = Decision(label=label, by=change.actor, at=at, revision=screen.revision + 1)
    for key in change.cells:
        cells[key] = _decided(cells[key], decision, change.revision)
    return screen.model_copy(update={"cells": list(cells.values())})


def add_missed(screen: Screen, change: AddMissedCell, at: datetime) -> Screen:
    for cell in screen.cells:
        if cell.standing != "rejected" and math.dist(cell.centre, change.point) < cell.radius_px:
            raise Conflict(f"cell {cell.id} is already there; reclassify it instead")
    screen, label = _with_class(screen, change.label, change.role, set())
    cell = ScreenedCell(
        id=cell_id(screen.id, len(screen.cells)),
        centre=change.point,
        radius_px=change.radius_px,
        picture=change.picture,
        suggestion=None,
        decision=Decision(label=label, by=change.actor, at=at, revision=screen.revision + 1),
        label=label,
        standing="decided",
    )
    return screen.model_copy(update={"cells": [*screen.cells, cell]})


def comment(screen: Screen, change: AddComment, at: datetime) -> Screen:
    new = Comment(text=change.text, by=change.actor, at=at)
    return screen.model_copy(update={"comments": [*screen.comments, new]})


def note_viewed(screen: Screen, change: NoteViewed, at: datetime) -> Screen:
    if (label := spelling_of(change.label, _classes(screen))) is None:
        raise Unknown(f"screen {screen.id} has no class {change.label!r}")
    if any((seen.label, seen.by) == (label, change.actor) for seen in screen.viewed):
        return screen
    new = Viewing(label=label, by=change.actor, at=at)
    return screen.model_copy(update={"viewed": [*screen.viewed, new]})


def sign(screen: Screen, change: Sign) -> Screen:
    if screen.obstacles:
        raise Conflict(f"screen {screen.id} cannot be signed yet. {' '.join(screen.obstacles)}")
    refuse_unseen(screen, change)
    own = {seen.label for seen in screen.viewed if folded(seen.by) == folded(change.actor)}
    if unviewed := [one.label for one in screen.differential.classes if one.label not in own]:
        raise Conflict(
            f"whoever signs must have viewed every class; not yet: {', '.join(unviewed)}"
        )
    return screen.model_copy(update={"state": "signed", "reports": screen.reports + 1})


def amend(screen: Screen, change: Amend, at: datetime) -> Screen:
    new = Amendment(reason=change.reason, by=change.actor, at=at)
    return screen.model_copy(update={"state": "amending", "amendments": [*screen.amendments, new]})


def check_state(screen: Screen, change: ChangeScreen) -> None:
    if isinstance(change, Amend):
        if screen.state != "signed":
            raise Conflict(f"screen {screen.id} is open for changes, so it needs no amendment")
    elif screen.state == "signed":
        raise Conflict(f"screen {screen.id} is signed; amend it, with a reason, to change it")


def refuse_unseen(screen: Screen, change: ChangeScreen) -> None:
    """For a change that speaks for the whole screen. Its only reviewer knows all of it."""
    own = change.revision is None and {*map(folded, screen.reviewers)} <= {folded(change.actor)}
    if not own and change.revision != screen.revision:
        raise Conflict(
            f"screen {screen.id} is now at revision {screen.revision}, by {screen.changed_by}; "
            f"look at it, then give revision {screen.revision}"
        )


def cell_id(screen_id: str, number: int) -> str:
    return content_id(screen_id, str(number))[:10]


def revised(screen: Screen, actor: str, at: datetime) -> Screen:
    """A changed screen as its next revision."""
    stamp = {"revision": screen.revision + 1, "changed_by": actor, "changed": at}
    return summed_up(
        screen.model_copy(update=stamp | {"reviewers": sorted({*screen.reviewers, actor})})
    )


def summed_up(screen: Screen) -> Screen:
    """With all that follows from its cells worked out again."""
    counts = differential(screen.cells, screen.counting, screen.differential.wanted)
    screen = screen.model_copy(update={"differential": counts})
    notes = {"obstacles": list(_obstacles(screen)), "warnings": list(_warnings(screen))}
    return screen.model_copy(update=notes)


def _decided(cell: ScreenedCell, decision: Decision, seen: int | None) -> ScreenedCell:
    if old := cell.decision:
        if old.label == decision.label:
            return cell
        if (
            folded(old.by) != folded(decision.by)
            and not old.revision <= (seen or 0) < decision.revision
        ):
            raise Conflict(
                f"{old.by} decided cell {cell.id} in revision {old.revision}; "
                f"look at it, then give revision {decision.revision - 1}"
            )
    return cell.model_copy(
        update={
            "decision": decision,
            "overruled": [*cell.overruled, old] if old else [],
            "label": decision.label,
            "standing": "decided" if decision.label else "rejected",
        }
    )


def _classes(screen: Screen) -> list[str]:
    """The library's, and all that reviewers have named."""
    decisions = (one for cell in screen.cells for one in (*cell.overruled, cell.decision) if one)
    return [*screen.provenance.classes, *(one.label for one in decisions if one.label)]


def _with_class(
    screen: Screen, name: str, role: CountedAs | None, moving: set[str]
) -> tuple[Screen, str]:
    """The class as it is already spelt, and a screen that knows how to count it."""
    known = spelling_of(name, _classes(screen))
    if not known and spelling_of(name, RESERVED):
        raise BadInput(f"{name!r} is not a class; name the cell, or reject it")
    label = known or name
    current = role_of(label, screen.counting) if known else usual_role(label)
    others = any(cell.label == label and cell.id not in moving for cell in screen.cells)
    if role not in (None, current) and others:
        raise Conflict(f"other cells of {label!r} have the role {current!r}; include them all")
    counting = with_role(screen.counting, label, role or current)
    return screen.model_copy(update={"counting": counting}), label


def _obstacles(screen: Screen) -> Iterator[str]:
    if screen.case is None:
        yield "It belongs to no case."
    if undecided := screen.differential.undecided:
        yield "1 cell is undecided." if undecided == 1 else f"{undecided} cells are undecided."
    viewed = {seen.label for seen in screen.viewed}
    if unviewed := [one.label for one in screen.differential.classes if one.label not in viewed]:
        yield f"Not viewed yet: {', '.join(unviewed)}."


def _warnings(screen: Screen) -> Iterator[str]:
    counts, fields = screen.differential, screen.fields
    if not counts.white_cells:
        yield "No white cell was counted."
    elif counts.shortfall:
        yield f"Only {counts.white_cells} of the {counts.wanted} white cells wanted were counted."
    if fields.too_thick:
        looked_at = fields.counted + fields.too_thick
        yield f"Too thick to count in: {fields.too_thick} of {looked_at} fields."
    if fields.out_of_reach:
        yield f"Fields that the stage cannot reach: {fields.out_of_reach}."
    if fields.placed_by_stage:
        yield f"Placed by the stage alone: {fields.placed_by_stage} of {fields.counted} fields."
    if screen.provenance.pixel_size_assumed:
        yield "A pixel size is unknown, so the smear was taken to be at the library's scale."
