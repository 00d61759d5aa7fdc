"""Slides. Their maps are arrays under the id of the job that made them."""

from parfocal.contracts.base import content_id
from parfocal.contracts.slides import Slide
from parfocal.errors import Unknown
from parfocal.store.port import Reader
from parfocal.store.tables import Catalogue

SLIDES = Catalogue("slide", Slide)


def slide_id(file: str) -> str:
    return content_id("slide", file.partition("/")[0])


def slide_with_id(reader: Reader, key: str) -> Slide:
    if (slide := SLIDES.get(reader, key)) is None:
        raise Unknown("the slide was removed meanwhile")
    return slide
