"""Checking an order to screen a smear, measuring its pixels, and choosing where to begin."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import islice
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from parfocal.cells.scale import contradiction, contradicts, pixel_size_from
from parfocal.cells.segmentation import segment
from parfocal.contracts.base import Box, content_id
from parfocal.contracts.libraries import Describer, Library
from parfocal.contracts.screening import KeptModel, Order, Plan
from parfocal.contracts.screens import CountedAs, Counting, Provenance
from parfocal.errors import BadInput, Unknown
from parfocal.images import slide as reader
from parfocal.slides.pose import similarity
from parfocal.smears import route
from parfocal.smears.counting import spelling_of, with_role, with_usual_names
from parfocal.smears.layer import layer_of, turn_of

COARSEST_UM = 0.6  # a little over a 20x scan's; beyond it, small cells go unseen
SAMPLE_PX = 512
FIELDS_MEASURED, FIELDS_TRIED = 3, 8  # for their red cells
LEAST_DIAMETER_PX, ENLARGEMENT = 24, 3  # smaller red cells measure too large, unless enlarged


class View(NamedTuple):
    """How the smear will be seen. It has at most one of the two pixel sizes."""

    pixel_size_um: float | None = None
    estimated_pixel_size_um: float | None = None
    objective: str | None = None  # None for the map


def make_plan(
    order: Order,
    slide_id: str,
    view: View,
    library: Library | None,
    model: KeptModel | None,
    describer: Describer,
) -> Plan:
    """Check an order against its library and pixel size, and record the provenance."""
    size_um = view.pixel_size_um or view.estimated_pixel_size_um
    if size_um and size_um > COARSEST_UM:
        about = "" if view.pixel_size_um else ", as estimated from the red cells,"
        remedy = "use a stronger objective" if view.objective else "screen it live"
        raise BadInput(f"pixels of {size_um:.2g} µm{about} are too coarse to find cells; {remedy}")
    classes, library_um = (
        (sorted(library.classes), library.pixel_size_um) if library and model else ([], None)
    )
    provenance = Provenance(
        library=library and library.name,
        library_id=library and library.id,
        library_version=library and _version_of(library),
        library_size=library.size if library else 0,
        classes=classes,
        software=version("parfocal"),
        pixel_size_assumed=not view.pixel_size_um,
        **view._asdict(),
    )
    if order.mark_classes and not model:
        raise BadInput("no class is suggested without a library's cells, so none can be marked")
    return Plan(
        slide_id=slide_id,
        count=order.count,
        mark_classes=_spelt(order.mark_classes, provenance),
        counting=_counting(order.counting, provenance, library.roles if library else {}),
        case=order.case,
        provenance=provenance,
        library_pixel_size_um=library_um,
        model=model,
        described_by=describer,
    )


def promising_first(pixels: reader.Slide) -> list[Box]:
    """List every zone, the most promising first. A sample of each decides only its turn."""
    zones = route.zones_of(pixels.width, pixels.height)
    return sorted(zones, key=lambda zone: turn_of(_sample(pixels, zone, SAMPLE_PX)))


def view_of_map(pixels: reader.Slide, zones: Sequence[Box], stated_um: float | None) -> View:
    """Take a map's stated pixel size, unless its red cells contradict it, or else estimate one."""
    if not (diameters := list(islice(_red_cell_diameters(pixels, zones), FIELDS_MEASURED))):
        return View(stated_um)
    diameter_px = median(diameters)
    if stated_um is None:
        return View(estimated_pixel_size_um=pixel_size_from(diameter_px))
    if contradicts(stated_um * diameter_px):
        raise BadInput(
            f"the slide's {contradiction(stated_um, diameter_px)}; "
            "replace the slide, giving the right size"
        )
    return View(stated_um)


def _red_cell_diameters(pixels: reader.Slide, zones: Sequence[Box]) -> Iterator[float]:
    for zone in zones[:FIELDS_TRIED]:
        if layer_of(field := _sample(pixels, zone, route.CORE_PX)) != "one":
            continue
        diameter = segment(field).red_cell_diameter_px
        if diameter is None or diameter < LEAST_DIAMETER_PX:
            middle = _sample(pixels, zone, route.CORE_PX // ENLARGEMENT)
            enlarged = cv2.resize(middle, None, fx=ENLARGEMENT, fy=ENLARGEMENT)
            diameter = (segment(enlarged).red_cell_diameter_px or 0) / ENLARGEMENT
        if diameter:
            yield diameter


def _sample(pixels: reader.Slide, zone: Box, side_px: int) -> np.ndarray:
    width, height = min(side_px, zone[2] - zone[0]), min(side_px, zone[3] - zone[1])
    x, y = route.middle_of(zone)
    corner = complex(int(x - width / 2), int(y - height / 2))
    return pixels.view(similarity(1, corner), (width, height))


def _version_of(library: Library) -> str:
    """Derive a short id that changes with any cell or label of a library."""
    return content_id(str(library.version), *sorted(library.chunks))[:12]


def _counting(named: Counting, made: Provenance, learned: Mapping[str, CountedAs]) -> Counting:
    not_counted, per_100 = _spelt(named.not_counted, made), _spelt(named.per_100, made)
    if both := [label for label in not_counted if spelling_of(label, per_100)]:
        raise BadInput(f"{both[0]!r} cannot be both left out and given per 100 white cells")
    counting = with_usual_names(Counting(not_counted=not_counted, per_100=per_100), made.classes)
    for label in learned.keys() - {*not_counted, *per_100}:
        counting = with_role(counting, label, learned[label])
    return counting


def _spelt(names: list[str], made: Provenance) -> list[str]:
    """Spell classes as the library does. With none, they are names that a reviewer may give."""
    labels = set()
    for name in names:
        if (label := spelling_of(name, made.classes or names)) is None:
            choices = ", ".join(made.classes)
            raise Unknown(f"library {made.library!r} has no class {name!r}; choose from {choices}")
        labels.add(label)
    return sorted(labels)
