"""Marks and their history. Removing one only hides it."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, select

from parfocal.contracts import marks as messages
from parfocal.contracts.base import content_id, folded, new_id, now
from parfocal.contracts.libraries import Problem
from parfocal.contracts.marks import AddedMarks, Carried, EditMark, Figure, Mark, NewMark
from parfocal.contracts.message import Message
from parfocal.contracts.slides import Slide
from parfocal.errors import BadInput, Conflict, Unknown
from parfocal.jobs.outcomes import Finish
from parfocal.runtime.service import Context
from parfocal.store import jobs
from parfocal_records.database import Rows, Transaction, paged
from parfocal_records.indexes import file_rows
from parfocal_records.schema import marks, slides
from parfocal_records.slides import slide_named, slide_with_id

_MARKS = select(*(marks.c[name] for name in Mark.model_fields))


def rows_of(mark: Mark, *, is_current: bool = True) -> Rows:
    """Give the rows that hold one revision of a mark."""
    yield marks, vars(mark) | {"is_current": is_current, "fingerprint": _fingerprint(mark)}
    if mark.snapshot:
        yield from file_rows(mark.id, [mark.snapshot.file])


def add_marks(transaction: Transaction, slide_id: str, new: Sequence[Mark]) -> list[Mark]:
    """Store the marks that the slide lacks, and give each as it is stored."""
    prints = [_fingerprint(mark) for mark in new]
    known: dict[tuple, Mark] = {}

    def know(mark: Mark, fingerprint: str) -> None:
        known.setdefault(_identity(mark, fingerprint), mark)
        known.setdefault((fingerprint,), mark)

    for page in paged(set(prints)):
        live = (marks.c.slide_id == slide_id, marks.c.is_current, ~marks.c.removed)
        for row in transaction.rows(
            _MARKS.add_columns(marks.c.fingerprint).where(*live, marks.c.fingerprint.in_(page))
        ):
            know(Mark(**dict(zip(Mark.model_fields, row, strict=False))), row.fingerprint)
    stored, added = [], []
    for mark, fingerprint in zip(new, prints, strict=True):
        if (key := _identity(mark, fingerprint)) not in known:
            know(mark, fingerprint)
            added.append(mark)
        stored.append(known[key])
    _write(transaction, slide_id, added)
    return stored


def store_carried(context: Context, step: messages.StoreCarried) -> Finish:
    """End a job that carries marks with what its steps have placed."""
    parts = [
        Carried.model_validate_json(part["carried"].tobytes())
        for part in jobs.parts(context.store, step.job_id)
    ]
    carried = Carried(
        marks=[mark for part in parts for mark in part.marks],
        problems=[problem for part in parts for problem in part.problems],
    )
    added = context.commit(step, messages.CommitCarried(slide_id=step.target_id, carried=carried))
    return Finish(lambda _: added)


def _read(transaction: Transaction, *where: ColumnElement[bool]) -> list[Mark]:
    query = _MARKS.where(*where).order_by(marks.c.created, marks.c.id, marks.c.revision)
    found = (Mark(**row._mapping) for row in transaction.rows(query))
    return [one for one in found if not (transaction.viewer and one.is_the_machines)]


def _write(transaction: Transaction, slide_id: str, changed: Sequence[Mark]) -> None:
    if changed:
        transaction.add(row for mark in changed for row in rows_of(mark))
        transaction.update(slides, slides.c.id == slide_id, marks_stamp=new_id())


def _list(transaction: Transaction, query: messages.ListMarks) -> list[Mark]:
    on_slide = marks.c.slide_id == slide_named(transaction, query.slide).id
    return _read(transaction, on_slide, marks.c.is_current, marks.c.removed == query.removed)


def _stamp(transaction: Transaction, query: messages.GetMarksStamp) -> str:
    slide = slide_named(transaction, query.slide)
    return transaction.value(select(slides.c.marks_stamp).where(slides.c.id == slide.id))


def _history(transaction: Transaction, mark_id: str, *where: ColumnElement[bool]) -> list[Mark]:
    if not (found := _read(transaction, marks.c.id == mark_id, *where)):
        raise Unknown(f"there is no mark {mark_id!r}")
    return found


def _commit_carried(transaction: Transaction, command: messages.CommitCarried) -> AddedMarks:
    target, carried = slide_with_id(transaction, command.slide_id), command.carried.marks
    # A mark that was carried before keeps what has been done to it since, removal included.
    present = _read(transaction, marks.c.slide_id == target.id, marks.c.is_current)
    there = {mark.origin or mark.id: mark for mark in present}
    new = [mark for mark in carried if mark.origin not in there]
    kept = [there[mark.origin] for mark in carried if mark.origin in there]
    result = _add(transaction, command, target, new, command.carried.problems)
    return result.model_copy(update={"marks": kept + result.marks})


def _edit(transaction: Transaction, command: EditMark) -> Mark:
    changes = {name: value for name, value in command.changes if value is not None}
    if changes.get("label") == "":
        changes["label"] = None
    (old,) = _history(transaction, command.mark, marks.c.is_current)
    if all(getattr(old, name) == value for name, value in changes.items()):
        return old
    _refuse_unseen_edit(transaction, old, command)
    if old.removed and "removed" not in changes:
        raise Conflict(f"mark {old.id} was removed by {old.changed_by}; restore it first")
    figure = command.changes.figure
    if figure and (reason := _off_slide(figure, slide_with_id(transaction, old.slide_id))):
        raise BadInput(reason)
    stamp = {"revision": old.revision + 1, "changed_by": command.actor, "changed": now()}
    transaction.update(marks, (marks.c.id == old.id) & marks.c.is_current, is_current=False)
    _write(transaction, old.slide_id, [new := old.model_copy(update=changes | stamp)])
    return new


def _refuse_unseen_edit(transaction: Transaction, mark: Mark, command: EditMark) -> None:
    if command.revision is None:
        editors = select(marks.c.changed_by).where(marks.c.id == mark.id, marks.c.revision > 1)
        seen = set(map(folded, transaction.values(editors))) <= {folded(command.actor)}
    else:
        seen = command.revision == mark.revision
    if not seen:
        raise Conflict(
            f"mark {mark.id} is now at revision {mark.revision}, by {mark.changed_by}; "
            f"look at it, then edit revision {mark.revision}"
        )


def _add(
    transaction: Transaction,
    message: Message,
    slide: Slide,
    new: Sequence[NewMark],
    problems: Sequence[Problem] = (),
) -> AddedMarks:
    made, problems, salt = [], list(problems), new_id()
    for number, mark in enumerate(new, 1):
        if reason := _off_slide(mark.figure, slide):
            problems.append(Problem(source=_called(mark), reason=reason))
            continue
        time = now()
        fields = (
            {"created": time}
            | vars(mark)
            | {
                "id": content_id(salt, str(number))[:16],
                "slide_id": slide.id,
                "author": mark.author or message.actor,
                "revision": 1,
                "changed_by": message.actor,
                "changed": time,
            }
        )
        made.append(Mark(**fields))
    stored = add_marks(transaction, slide.id, made)
    added = sum(one is kept for one, kept in zip(made, stored, strict=True))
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


def _fingerprint(mark: NewMark) -> str:
    """Hash a mark, alike if exported and read again, from any corner, either way round."""
    edges = set()
    for ring in (mark.figure.points, *mark.figure.holes):
        places = [(round(x, 2) + 0.0, round(y, 2) + 0.0) for x, y in ring]
        ends = places[1:] if mark.figure.kind == "line" else places[1:] + places[:1]
        edges |= {(min(edge), max(edge)) for edge in zip(places, ends, strict=False)}
    words = (folded(mark.label or ""), " ".join(mark.description.split()))
    return content_id(str(sorted(edges)), *words)


def _identity(mark: NewMark, fingerprint: str) -> tuple:
    # A snapshot tells a mark from others of the same figure and words.
    if mark.snapshot is None:
        return (fingerprint,)
    return fingerprint, mark.snapshot.model_dump_json(), mark.author


HANDLERS = {
    messages.AddMarks: lambda t, add: _add(t, add, slide_named(t, add.slide), add.marks),
    messages.CommitCarried: _commit_carried,
    messages.EditMark: _edit,
    messages.ListMarks: _list,
    messages.GetMarks: lambda t, query: _read(t, marks.c.id.in_(query.marks), marks.c.is_current),
    messages.GetMarksStamp: _stamp,
    messages.MarkHistory: lambda transaction, query: _history(transaction, query.mark),
}
