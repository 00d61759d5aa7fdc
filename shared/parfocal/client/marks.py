"""Virtual marks: making them, finding them from a camera field, and exchanging them."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from parfocal.client.link import Image, PathName, as_path, pixels
from parfocal.client.slides import SlideCalls
from parfocal.contracts.base import Point
from parfocal.contracts.libraries import Problem
from parfocal.contracts.marks import (
    MAX_MARKS_AT_ONCE,
    AddedMarks,
    AddMarks,
    CarryMarks,
    EditMark,
    Figure,
    GetMarksStamp,
    ListMarks,
    Mark,
    MarkChanges,
    MarkElsewhere,
    MarkHistory,
    MarkInField,
    MarksAround,
    NewMark,
    Snapshot,
)
from parfocal.errors import BadInput, NotFound
from parfocal.files import write_file
from parfocal.images.picture import encode_png
from parfocal.marks import geojson, geometry, spreadsheet

Corners = tuple[float, float, float, float]


class MarkCalls(SlideCalls):
    def add_mark(
        self,
        slide: str | None = None,
        *,
        point: Point | None = None,
        box: Corners | None = None,
        polygon: Sequence[Point] | None = None,
        label: str | None = None,
        description: str = "",
        field: Image | None = None,
        objective: str | None = None,
        focus_um: float | None = None,
    ) -> Mark:
        """Mark a place, given in the slide's level-0 pixels.

        With a camera `field`, the place is in the field's pixels, and by default its centre. The
        field is located, on any slide if none is named, and kept as the mark's snapshot.
        """
        figure, snapshot = figure_of(point, box, polygon), None
        if field is not None:
            image = pixels(field)
            if (fix := self.locate(image, slide)) is None:
                raise NotFound("the field was not found in any one place, so no mark was made")
            centre = Figure(kind="point", points=[(image.shape[1] / 2, image.shape[0] / 2)])
            slide, figure = fix.slide, geometry.transformed(figure or centre, fix.matrix)
            file = self._node.volume.put_bytes(encode_png(image))
            snapshot = Snapshot(
                file=file, matrix=fix.matrix, objective=objective, focus_um=focus_um
            )
        elif objective is not None or focus_um is not None:
            raise BadInput("an objective and a focus belong to a camera field; give that too")
        if slide is None or figure is None:
            raise BadInput("give a camera field, or a slide and a point, a box or a polygon")
        mark = NewMark(figure=figure, label=label, description=description, snapshot=snapshot)
        result = self._ask(AddMarks(slide=slide, marks=[mark]))
        for problem in result.problems:
            raise BadInput(problem.reason)
        return result.marks[0]

    def marks(self, slide: str, *, removed: bool = False) -> list[Mark]:
        """List a slide's marks, oldest first; with `removed`, the restorable ones instead."""
        return self._ask(ListMarks(slide=slide, removed=removed))

    def mark_history(self, mark: Mark | str) -> list[Mark]:
        """List every revision of a mark; the last is the current one."""
        mark_id = mark.id if isinstance(mark, Mark) else mark
        return self._ask(MarkHistory(mark=mark_id))

    def edit_mark(
        self,
        mark: Mark | str,
        *,
        point: Point | None = None,
        box: Corners | None = None,
        polygon: Sequence[Point] | None = None,
        label: str | None = None,
        description: str | None = None,
        revision: int | None = None,
    ) -> Mark:
        """Change a mark, or raise `Conflict` if it has changed since the revision that you saw.

        A bare id needs `revision` once somebody else has edited the mark.
        """
        figure = figure_of(point, box, polygon)
        changes = MarkChanges(figure=figure, label=label, description=description)
        return self._change(mark, revision, changes)

    def remove_mark(self, mark: Mark | str, *, revision: int | None = None) -> Mark:
        """Hide a mark. `restore_mark` brings it back."""
        return self._change(mark, revision, MarkChanges(removed=True))

    def restore_mark(self, mark: Mark | str, *, revision: int | None = None) -> Mark:
        """Bring back a removed mark."""
        return self._change(mark, revision, MarkChanges(removed=False))

    def marks_around(self, field: Image, slide: str | None = None) -> MarksAround | None:
        """Find the marks in a camera field, and the way to the others. None if it is not found."""
        image = pixels(field)
        if (fix := self.locate(image, slide)) is None:
            return None
        size = (image.shape[1], image.shape[0])
        seen: dict[str, MarkInField | MarkElsewhere] = {}
        for scan in (fix, *fix.other_scans):
            to_field = geometry.invert(scan.matrix)
            for mark in self.marks(scan.slide):
                # A mark that was carried to another scan shows once, unless its words differ.
                key = repr((mark.origin or mark.id, mark.label, mark.description))
                if key not in seen:
                    seen[key] = geometry.place_in_field(
                        mark, to_field, size, fix.field_pixel_size_um
                    )
        inside = [sight for sight in seen.values() if isinstance(sight, MarkInField)]
        elsewhere = [sight for sight in seen.values() if isinstance(sight, MarkElsewhere)]
        centre = (size[0] / 2, size[1] / 2)
        return MarksAround(
            slide=fix.slide,
            inside=sorted(inside, key=lambda sight: math.dist(sight.figure.centre, centre)),
            elsewhere=sorted(elsewhere, key=lambda sight: sight.distance_px),
        )

    def carry_marks(self, source: str, target: str) -> AddedMarks:
        """Copy marks to another scan of the same glass. Those it does not show are `problems`."""
        return self._run(CarryMarks(source=source, target=target))

    def import_marks(
        self, file: PathName, slide: str, *, cropped: bool | None = None
    ) -> AddedMarks:
        """Read a .geojson or .csv file. A mark that the slide already has is not added again.

        `cropped` coordinates start at the scanned area, as QuPath's do: the default for GeoJSON.
        """
        read, _, from_file = self._format(as_path(file), slide, cropped)
        marks, problems = [], []
        for number, item in enumerate(read(Path(file)), 1):
            if number > MAX_MARKS_AT_ONCE:
                raise BadInput(f"{file}: past the limit of {MAX_MARKS_AT_ONCE:,} marks in a file")
            if isinstance(item, Problem):
                problems.append(item)
            else:
                marks.append(_shifted(item, from_file))
        result = self._ask(AddMarks(slide=slide, marks=marks))
        problems += result.problems
        if problems and not result.marks:
            raise BadInput(
                f"{file} has no usable mark ({problems[0].source}: {problems[0].reason})"
            )
        return result.model_copy(update={"problems": problems})

    def export_marks(
        self, slide: str, file: PathName, *, cropped: bool | None = None, overwrite: bool = False
    ) -> int:
        """Write a .geojson or .csv file, and return the number of marks in it."""
        _, write, from_file = self._format(as_path(file), slide, cropped)
        marks = [_shifted(mark, geometry.invert(from_file)) for mark in self.marks(slide)]
        write_file(Path(file), write(marks), overwrite=overwrite)
        return len(marks)

    def _marks_stamp(self, slide: str) -> str:
        return self._ask(GetMarksStamp(slide=slide))

    def _change(self, mark: Mark | str, revision: int | None, changes: MarkChanges) -> Mark:
        if isinstance(mark, Mark):
            revision, mark = revision or mark.revision, mark.id
        return self._ask(EditMark(mark=mark, revision=revision, changes=changes))

    def _format(
        self, path: Path, slide: str, cropped: bool | None
    ) -> tuple[Callable[[Path], Iterator[NewMark | Problem]], Callable[[list], bytes], np.ndarray]:
        """Give the file's reader and writer, and the matrix from its coordinates to the slide's."""
        is_geojson = path.suffix.lower() in (".geojson", ".json")
        if not is_geojson and path.suffix.lower() != ".csv":
            raise BadInput(f"{path}: name a file of marks .geojson or .csv")
        origin = self.slide(slide).bounds_origin
        x, y = origin if (is_geojson if cropped is None else cropped) else (0, 0)
        from_file = np.array([[1.0, 0, x], [0, 1, y]])
        if is_geojson:
            return geojson.read_geojson, geojson.to_geojson, from_file
        return spreadsheet.read_csv, spreadsheet.to_spreadsheet, from_file


def figure_of(
    point: Point | None, box: Corners | None, polygon: Sequence[Point] | None
) -> Figure | None:
    """Make a figure of whichever one is given, or give None if none is."""
    if sum(given is not None for given in (point, box, polygon)) > 1:
        raise BadInput("a mark is a point, a box or a polygon; give only one")
    if box is not None:
        if np.shape(box) != (4,):
            raise BadInput("a box is (x0, y0, x1, y1)")
        return Figure.box(*box)
    if polygon is not None:
        return Figure(kind="polygon", points=polygon)
    return None if point is None else Figure(kind="point", points=[point])


def _shifted(mark: NewMark, shift: np.ndarray) -> NewMark:
    if not shift[:, 2].any():
        return mark
    return mark.model_copy(update={"figure": geometry.transformed(mark.figure, shift)})
