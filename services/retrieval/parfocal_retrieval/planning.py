"""Checking an order to screen a smear, and choosing where to begin."""

from importlib.metadata import version

from parfocal.contracts.base import Box, content_id
from parfocal.contracts.libraries import Library
from parfocal.contracts.screening import Order, Plan
from parfocal.contracts.screens import Counting, Provenance
from parfocal.contracts.slides import Slide
from parfocal.errors import BadInput, Unknown
from parfocal.examination import scale_between
from parfocal.images import slide as reader
from parfocal.slides.pose import similarity
from parfocal.smears import route
from parfocal.smears.counting import spelling_of, with_usual_names
from parfocal.smears.layer import turn_of

COARSEST_UM = 0.6  # a little over a 20x scan's; beyond it, small cells go unseen
SAMPLE_PX = 512


def make_plan(
    order: Order,
    slide: Slide,
    library: Library,
    pixel_size_um: float | None,
    objective: str | None = None,
) -> Plan:
    """Check an order against its library and pixel size, and record the provenance."""
    if library.model is None:
        raise BadInput(f"library {library.name!r} has no cells to compare with")
    if pixel_size_um and pixel_size_um > COARSEST_UM:
        remedy = "use a stronger objective" if objective else "screen it live"
        raise BadInput(f"pixels of {pixel_size_um:.2g} µm are too coarse to find cells; {remedy}")
    scale_between(pixel_size_um, library.pixel_size_um)
    provenance = Provenance(
        library=library.name,
        library_id=library.id,
        library_version=version_of(library),
        library_size=library.size,
        classes=sorted(library.classes),
        software=version("parfocal"),
        pixel_size_um=pixel_size_um,
        pixel_size_assumed=not (pixel_size_um and library.pixel_size_um),
        objective=objective,
    )
    return Plan(
        slide_id=slide.id,
        count=order.count,
        mark_classes=_spelt(order.mark_classes, library),
        counting=_counting(order.counting, library),
        case=order.case,
        provenance=provenance,
        library_pixel_size_um=library.pixel_size_um,
    )


def version_of(library: Library) -> str:
    """Derive a short id that changes with any cell or label of a library."""
    return content_id(str(library.version), *sorted(library.chunks))[:12]


def promising_first(pixels: reader.Slide) -> list[Box]:
    """List every zone, the most promising first. A sample of each decides only its turn."""

    def rank(zone: Box) -> int:
        width, height = min(SAMPLE_PX, zone[2] - zone[0]), min(SAMPLE_PX, zone[3] - zone[1])
        x, y = route.middle_of(zone)
        corner = complex(int(x - width / 2), int(y - height / 2))
        return turn_of(pixels.view(similarity(1, corner), (width, height)))

    return sorted(route.zones_of(pixels.width, pixels.height), key=rank)


def _counting(named: Counting, library: Library) -> Counting:
    not_counted, per_100 = _spelt(named.not_counted, library), _spelt(named.per_100, library)
    if both := sorted(set(not_counted) & set(per_100)):
        raise BadInput(f"{both[0]!r} cannot be both left out and given per 100 white cells")
    return with_usual_names(Counting(not_counted=not_counted, per_100=per_100), library.classes)


def _spelt(names: list[str], library: Library) -> list[str]:
    labels = set()
    for name in names:
        if (label := spelling_of(name, library.classes)) is None:
            choices = ", ".join(library.classes)
            raise Unknown(f"library {library.name!r} has no class {name!r}; choose from {choices}")
        labels.add(label)
    return sorted(labels)
