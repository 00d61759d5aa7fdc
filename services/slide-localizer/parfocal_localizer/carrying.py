"""Carrying marks to another scan of the same glass.

Two scanners differ by more than one similarity, so each corner of a mark is carried by the fix of
the field around it.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from parfocal.contracts.base import Point
from parfocal.contracts.libraries import Problem
from parfocal.contracts.marks import (
    Carried,
    CarryMarks,
    CarrySome,
    GetMarks,
    ListMarks,
    Mark,
    StoreCarried,
)
from parfocal.contracts.slides import GetSlide, Slide
from parfocal.errors import BadInput, NotFound
from parfocal.jobs.outcomes import Part, Split
from parfocal.marks.geometry import apply, invert, moved
from parfocal.runtime.service import Context
from parfocal.slides.pose import compose, similarity
from parfocal_localizer.maps import Maps

MARKS_A_STEP = 100
SQUARE_PX = 256  # points in one square share a fix
FIELD_SIDE = 768
WIDENINGS = (1, 2, 4, 8)  # of the field, for a mark on bare glass


def plan(context: Context, command: CarryMarks) -> Split:
    """Share a slide's marks out among steps, with neighbouring marks together."""
    source, target = (
        context.ask(GetSlide(slide=name)) for name in (command.source, command.target)
    )
    if source.id == target.id:
        raise BadInput(f"{command.source!r} and {command.target!r} are the same scan")
    marks = sorted(
        context.ask(ListMarks(slide=command.source)), key=lambda mark: _square(mark.figure.centre)
    )
    ids = [mark.id for mark in marks]
    steps = [
        CarrySome(
            number=n, source_id=source.id, target_id=target.id, marks=ids[n : n + MARKS_A_STEP]
        )
        for n in range(0, len(ids), MARKS_A_STEP)
    ]
    return Split(steps, StoreCarried(target_id=target.id))


def carry(context: Context, maps: Maps, step: CarrySome) -> Part:
    """Place some marks on the target, and report those whose surroundings are not found."""
    source, target = (maps.slides.with_id(key) for key in (step.source_id, step.target_id))
    matrix_near = _matrices(maps, source, target)
    carried, problems = [], []
    for mark in context.ask(GetMarks(marks=step.marks)):
        try:
            carried.append(_carried(mark, matrix_near))
        except NotFound as error:
            problems.append(Problem(source=f"mark {mark.id}", reason=str(error)))
    content = Carried(marks=carried, problems=problems).model_dump_json().encode()
    return Part(step.number, {"carried": np.frombuffer(content, np.uint8)})


def _carried(mark: Mark, matrix_near: Callable[[Point], np.ndarray]) -> Mark:
    def move(points: list[Point]) -> list[Point]:
        return [apply(matrix_near(point), [point])[0] for point in points]

    changes = {"figure": moved(mark.figure, move), "origin": mark.origin or mark.id}
    if snapshot := mark.snapshot:
        matrix = compose(matrix_near(mark.figure.points[0]), snapshot.matrix)
        changes["snapshot"] = snapshot.model_copy(update={"matrix": matrix})
    return mark.model_copy(update=changes)


def _matrices(maps: Maps, source: Slide, target: Slide) -> Callable[[Point], np.ndarray]:
    """Give a function from a source point to the matrix that takes its area to the target."""

    @cache
    def for_square(column: int, row: int) -> np.ndarray | None:
        middle = complex(column + 0.5, row + 0.5) * SQUARE_PX
        for step in WIDENINGS:
            to_source = similarity(step, middle - step * FIELD_SIDE * (0.5 + 0.5j))
            field = maps.pixels(source).view(to_source, (FIELD_SIDE, FIELD_SIDE))
            located, _ = maps.locate(field, [target])
            if located and not located.ambiguous:
                return compose(located.matrix, invert(to_source))
        return None

    def near(point: Point) -> np.ndarray:
        if (matrix := for_square(*_square(point))) is None:
            raise NotFound(f"its surroundings were not found on {target.name!r}")
        return matrix

    return near


def _square(point: Point) -> tuple[int, int]:
    return int(point[0] // SQUARE_PX), int(point[1] // SQUARE_PX)
