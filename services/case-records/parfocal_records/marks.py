"""Adding and revising marks."""

from collections.abc import Sequence

from parfocal.contracts.base import Message, content_id, folded, now
from parfocal.contracts.libraries import Problem
from parfocal.contracts.marks import (
    AddedMarks,
    AddMarks,
    Carried,
    EditMark,
    Figure,
    ListMarks,
    Mark,
    NewMark,
    StoreCarried,
)
from parfocal.contracts.slides import Slide
from parfocal.errors import BadInput, Conflict
from parfocal.runtime.service import Finish
from parfocal.store import jobs
from parfocal.store.marks import add_marks, get_mark, history, hold_marks, marks_on, revise
from parfocal.store.port import Store
from parfocal.store.slides import SLIDES, slide_with_id
from parfocal.store.transaction import Transaction, transact


def add(store: Store, query: AddMarks) -> AddedMarks:
    def write(transaction: Transaction) -> AddedMarks:
        return _add(transaction, query, SLIDES.named(transaction, query.slide), query.marks, [])

    return transact(store, write)


def store_carried(store: Store, step: StoreCarried) -> Finish:
    parts = [
        Carried.model_validate_json(part["carried"].tobytes())
        for part in jobs.parts(store, step.job_id)
    ]

    def write(transaction: Transaction) -> AddedMarks:
        target = slide_with_id(transaction, step.target_id)
        # A mark that was carried before keeps what has been done to it since, removal included.
        there = {mark.origin or mark.id: mark for mark in hold_marks(transaction, target.id)}
        carried = [mark for part in parts for mark in part.marks]
        problems = [problem for part in parts for problem in part.problems]
        new = [mark for mark in carried if mark.origin not in there]
        kept = [there[mark.origin] for mark in carried if mark.origin in there]
        result = _add(transaction, step, target, new, problems)
        return result.model_copy(update={"marks": kept + result.marks})

    return Finish(write)


def edit(store: Store, query: EditMark) -> Mark:
    changes = {name: value for name, value in query.changes if value is not None}
    if changes.get("label") == "":
        changes["label"] = None

    def write(transaction: Transaction) -> Mark:
        old = get_mark(transaction, query.mark)
        slide = slide_with_id(transaction, old.slide_id)
        if all(getattr(old, name) == value for name, value in changes.items()):
            return old
        _refuse_unseen_edit(store, old, query)
        if old.removed and "removed" not in changes:
            raise Conflict(f"mark {old.id} was removed by {old.changed_by}; restore it first")
        if query.changes.figure and (reason := _off_slide(query.changes.figure, slide)):
            raise BadInput(reason)
        stamp = {"revision": old.revision + 1, "changed_by": query.actor, "changed": now()}
        new = old.model_copy(update=changes | stamp)
        revise(transaction, old, new)
        return new

    return transact(store, write)


def oldest_first(store: Store, query: ListMarks) -> list[Mark]:
    marks = marks_on(SLIDES.named(store, query.slide).id).scan(store)
    chosen = (mark for mark in marks if mark.removed == query.removed)
    return sorted(chosen, key=lambda mark: mark.created)


def _refuse_unseen_edit(store: Store, mark: Mark, query: EditMark) -> None:
    if query.revision is None:
        seen = all(
            folded(past.changed_by) == folded(query.actor) for past in history(store, mark.id)[1:]
        )
    else:
        seen = query.revision == mark.revision
    if not seen:
        raise Conflict(
            f"mark {mark.id} is now at revision {mark.revision}, by {mark.changed_by}; "
            f"look at it, then edit revision {mark.revision}"
        )


def _add(
    transaction: Transaction,
    message: Message,
    slide: Slide,
    marks: Sequence[NewMark],
    problems: list[Problem],
) -> AddedMarks:
    made, problems = [], list(problems)
    for number, mark in enumerate(marks, 1):
        if reason := _off_slide(mark.figure, slide):
            problems.append(Problem(source=_called(mark), reason=reason))
            continue
        time = now()
        fields = (
            {"created": time}
            | dict(mark)
            | {
                "id": content_id(message.id, str(number))[:16],
                "slide_id": slide.id,
                "author": mark.author or message.actor,
                "revision": 1,
                "changed_by": message.actor,
                "changed": time,
            }
        )
        made.append(Mark(**fields))
    stored = add_marks(transaction, slide.id, made)
    added = sum(new is kept for new, kept in zip(made, stored, strict=True))
    return AddedMarks(marks=stored, added=added, problems=problems)


def _called(mark: NewMark) -> str:
    return (
        f"mark {mark.id}" if isinstance(mark, Mark) else f"a {mark.label or mark.figure.kind} mark"
    )


def _off_slide(figure: Figure, slide: Slide) -> str | None:
    xs, ys = zip(*figure.points, strict=True)
    if max(xs) >= 0 and max(ys) >= 0 and min(xs) <= slide.width and min(ys) <= slide.height:
        return None
    x, y = figure.centre
    return f"({x:.0f}, {y:.0f}) is off the slide, which is {slide.width} x {slide.height} pixels"
