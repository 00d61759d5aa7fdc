"""slide-localizer: from a camera field to its place on a slide."""

from functools import partial

from parfocal.contracts.marks import CarryMarks, CarrySome
from parfocal.contracts.slides import (
    LOCALIZER,
    ConfirmPlace,
    Locate,
    LocateInShare,
    View,
    ViewSlide,
)
from parfocal.images.slide import Slide
from parfocal.runtime.service import Context, Service
from parfocal.slides.archive import Archive
from parfocal.slides.indexing import build_map, index_block, plan_blocks
from parfocal.synthetic.smear import draw_smear
from parfocal_localizer import carrying
from parfocal_localizer.locating import confirm
from parfocal_localizer.maps import Maps
from parfocal_localizer.sharing import Sharing


def start(context: Context) -> Service:
    """Give the handlers that locate fields, show slides and carry marks."""
    maps = Maps(context)
    sharing = Sharing(context, maps)
    return Service(
        requests={
            Locate: sharing.survey,
            LocateInShare: sharing.search_share,
            ConfirmPlace: partial(confirm, maps),
            ViewSlide: partial(view, maps),
        },
        steps={
            CarryMarks: partial(carrying.plan, context),
            CarrySome: partial(carrying.carry, context, maps),
        },
        own_addresses=() if context.settings.embedded else (f"{LOCALIZER}.{context.process}",),
        release_files=maps.release_files,
        warm_up=warm_up,
    )


def view(maps: Maps, query: ViewSlide) -> View:
    """Render the part of a slide that the query's matrix and size select."""
    pixels = maps.pixels(maps.slides.named(query.slide))
    return View(image=pixels.view(query.matrix, (query.width, query.height)))


def warm_up() -> None:
    """Map a drawn smear and locate a field on it, so that the first query is not slow."""
    image = draw_smear(1024, 768, seed=0).image
    slide = Slide.of_picture(image)
    arrays = build_map(index_block(slide, block) for block in plan_blocks(slide))
    Archive(lambda _: arrays, lambda _: slide, 1 << 30).locate(image[100:, 100:].copy(), ["smear"])
