"""What reviewers do to a screen. Each change takes a screen and returns another."""

import math
from collections.abc import Iterator
from datetime import datetime

from parfocal.contracts.base import content_id, folded
from parfocal.contracts.cases import Case
from parfocal.contracts.screens import (
    REJECTED,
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
from parfocal.reports.wording import NEEDS_AMENDMENT
from parfocal.smears.counting import differential, role_of, spelling_of, usual_role, with_role

RESERVED = ("undecided", REJECTED)  # a class of that name would pass for the standing


def decide(screen: Screen, change: DecideCells, at: datetime) -> Screen:
    """Give cells a reviewer's class, or reject them if the change names none."""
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
    """Add a cell that screening missed, or raise `Conflict` if one is already at that point."""
    for cell in screen.cells:
        is_one_cell = cell.standing != "rejected" and not cell.is_clump
        if is_one_cell and math.dist(cell.centre, change.point) < cell.radius_px:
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
    """Append a comment, with its author and time."""
    new = Comment(text=change.text, by=change.actor, at=at)
    return screen.model_copy(update={"comments": [*screen.comments, new]})


def note_viewed(screen: Screen, change: NoteViewed, at: datetime) -> Screen:
    """Note a class as seen, unless it has changed since the revision that was on show."""
    if (label := spelling_of(change.label, [REJECTED, *_classes(screen)])) is None:
        raise Unknown(f"screen {screen.id} has no class {change.label!r}")
    seen = min(screen.revision, screen.revision if change.revision is None else change.revision)
    new = Viewing(label=label, by=change.actor, at=at, revision=seen)
    if label in _viewed_by(screen, change.actor) or not _still_holds(new, screen):
        return screen
    return screen.model_copy(update={"viewed": [*screen.viewed, new]})


def identify(screen: Screen, case: Case, actor: str, *, needs_amendment: bool) -> Screen:
    """Give a screen its case and patient. Everyone else must then view its cells again."""
    revision = screen.revision + 1
    own = [one for one in screen.viewed if folded(one.by) == folded(actor)]
    return screen.model_copy(
        update={
            "case": case.accession,
            "patient": case.patient,
            "needs_amendment": needs_amendment,
            "identified_in": revision,
            "viewed": [one.model_copy(update={"revision": revision}) for one in own],
        }
    )


def sign(screen: Screen, change: Sign, at: datetime) -> Screen:
    """Sign a screen, if its signer has seen its patient and every cell as they are now."""
    if screen.case is None or screen.differential.undecided:
        raise Conflict(f"screen {screen.id} cannot be signed yet. {' '.join(screen.obstacles)}")
    refuse_unseen(screen, change)
    if unviewed := _unviewed(screen, change.actor):
        raise Conflict(
            f"whoever signs must have viewed every class as it is now, for {_whose(screen)}; "
            f"not yet: {', '.join(unviewed)}"
        )
    conclusion = screen.conclusion if change.conclusion is None else change.conclusion.strip()
    signed = {"state": "signed", "reports": screen.reports + 1, "needs_amendment": False}
    return screen.model_copy(update=signed | {"conclusion": conclusion})


def amend(screen: Screen, change: Amend, at: datetime) -> Screen:
    """Reopen a signed screen for changes, and keep the reason."""
    new = Amendment(reason=change.reason, by=change.actor, at=at)
    return screen.model_copy(update={"state": "amending", "amendments": [*screen.amendments, new]})


def check_state(screen: Screen, change: ChangeScreen) -> None:
    """Raise `Conflict` for a change to a signed screen, or an amendment of an unsigned one."""
    if isinstance(change, Amend):
        if screen.state != "signed":
            raise Conflict(f"screen {screen.id} is open for changes, so it needs no amendment")
    elif screen.state == "signed":
        raise Conflict(f"screen {screen.id} is signed; amend it, with a reason, to change it")


def refuse_unseen(screen: Screen, change: ChangeScreen) -> None:
    """Refuse a change to the whole screen unless it names the current revision.

    The screen's only reviewer knows all of it, and so may name none.
    """
    own = change.revision is None and {*map(folded, screen.reviewers)} <= {folded(change.actor)}
    if not own and change.revision != screen.revision:
        raise Conflict(
            f"screen {screen.id} is now at revision {screen.revision}, by {screen.changed_by}, "
            f"and is of {_whose(screen)}; look at it, then give revision {screen.revision}"
        )


def cell_id(screen_id: str, number: int) -> str:
    """Derive a cell's id from its screen and its place in the screen's list."""
    return content_id(screen_id, str(number))[:10]


def revised(screen: Screen, actor: str, at: datetime) -> Screen:
    """Stamp a changed screen as its next revision, and sum it up again."""
    stamp = {"revision": screen.revision + 1, "changed_by": actor, "changed": at}
    return summed_up(
        screen.model_copy(update=stamp | {"reviewers": sorted({*screen.reviewers, actor})})
    )


def summed_up(screen: Screen) -> Screen:
    """Work out again what follows from the cells: counts, viewings, obstacles and warnings."""
    counts = differential(screen.cells, screen.counting, screen.differential.wanted)
    viewed = [one for one in screen.viewed if _still_holds(one, screen)]
    screen = screen.model_copy(update={"differential": counts, "viewed": viewed})
    notes = {"obstacles": list(_obstacles(screen)), "warnings": list(_warnings(screen))}
    return screen.model_copy(update=notes)


def _still_holds(viewing: Viewing, screen: Screen) -> bool:
    return viewing.revision >= screen.identified_in and not any(
        cell.decision.revision > viewing.revision and folded(cell.decision.by) != folded(viewing.by)
        for cell in screen.cells
        if cell.decision and (cell.label or REJECTED) == viewing.label
    )


def _viewed_by(screen: Screen, user: str) -> set[str]:
    return {one.label for one in screen.viewed if folded(one.by) == folded(user)}


def _unviewed(screen: Screen, user: str) -> list[str]:
    # Whoever rejected a cell has seen it.
    needed = [one.label for one in screen.differential.classes]
    rejections = (cell.decision for cell in screen.cells if cell.standing == "rejected")
    if any(one and folded(one.by) != folded(user) for one in rejections):
        needed.append(REJECTED)
    return [label for label in needed if label not in _viewed_by(screen, user)]


def _whose(screen: Screen) -> str:
    return f"case {screen.case or 'not set'}, patient {screen.patient or 'not recorded'}"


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
    """List the library's classes, and all that the order or a reviewer has named."""
    decisions = (one for cell in screen.cells for one in (*cell.overruled, cell.decision) if one)
    ordered = (*screen.counting.not_counted, *screen.counting.per_100)
    return [*screen.provenance.classes, *(one.label for one in decisions if one.label), *ordered]


def _with_class(
    screen: Screen, name: str, role: CountedAs | None, moving: set[str]
) -> tuple[Screen, str]:
    """Give a screen that knows how to count a class, and the class as it is already spelt."""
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
    unviewed = [one.label for one in screen.differential.classes if one.label not in viewed]
    if unviewed and screen.state != "signed":
        yield f"Not viewed yet: {', '.join(unviewed)}."


def _warnings(screen: Screen) -> Iterator[str]:
    counts, fields = screen.differential, screen.fields
    if screen.needs_amendment:
        yield NEEDS_AMENDMENT
    if not counts.white_cells:
        yield "No white cell was counted."
    elif counts.shortfall:
        yield f"Only {counts.white_cells} of the {counts.wanted} white cells wanted were counted."
    if clumps := sum(cell.is_clump for cell in screen.cells):
        noun = "1 clump" if clumps == 1 else f"{clumps} clumps"
        yield f"{noun} of cells could not be split, so the count may be too low."
    if fields.too_thick:
        looked_at = fields.counted + fields.too_thick
        yield f"Too thick to count in: {fields.too_thick} of {looked_at} fields."
    if fields.out_of_reach:
        yield f"Fields that the stage cannot reach: {fields.out_of_reach}."
    if fields.placed_by_stage:
        yield f"Placed by the stage alone: {fields.placed_by_stage} of {fields.counted} fields."
    made = screen.provenance
    if made.pixel_size_source == "estimated":
        yield (
            "The slide states no pixel size, so it was estimated from the red cells, "
            f"as about {made.estimated_pixel_size_um:.2g} µm."
        )
    elif made.pixel_size_assumed and made.has_library:
        yield "A pixel size is unknown, so the smear was taken to be at the library's scale."
    elif made.pixel_size_source == "unknown":
        yield "The slide states no pixel size, and its red cells could not be measured."
