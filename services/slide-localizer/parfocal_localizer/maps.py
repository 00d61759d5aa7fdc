"""The localizer's replica of the slides: their records, their maps and their pixels."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from parfocal.contracts.slides import Detector, Slide
from parfocal.errors import Unavailable
from parfocal.images import slide as reader
from parfocal.runtime.service import Context
from parfocal.slides.archive import Archive, Located
from parfocal.slides.detectors import indexer_for
from parfocal.store.maps import note_use, open_map
from parfocal.store.slides import SLIDES
from parfocal.store.tables import Replica

if TYPE_CHECKING:
    from parfocal.slides.glands.search import Sections

VIEWED_SLIDES_OPEN = 8
GLAND_TABLES_BYTES = 64 << 20


class Maps:
    """To the archive a slide goes by its map's id, since a map never changes."""

    def __init__(self, context: Context) -> None:
        self.slides = Replica[Slide](context.store, SLIDES)
        self._store = context.store
        self._volume = context.volume
        self._by_map: dict[str, Slide] = {}
        self._lock = threading.Lock()
        self._viewed = lru_cache(VIEWED_SLIDES_OPEN)(self._open)
        self._archive = Archive(
            partial(self._map, "blobs"),
            lambda map_id: self._open(self._by_map[map_id].file),
            context.settings.memory_cap_mb << 20,
        )

    def pixels(self, slide: Slide) -> reader.Slide:
        return self._viewed(slide.file)

    def locate(
        self,
        image: np.ndarray,
        slides: Sequence[Slide],
        detector: Detector = "blobs",
        pixel_size_um: float | None = None,
        near: tuple[float, float] | None = None,
        stage: int | None = None,
    ) -> tuple[Located | None, Mapping[str, Slide]]:
        """The answer, and the slides that its ids stand for."""
        by_map = {_map_id(slide, detector): slide for slide in slides}
        zooms = {
            map_id: slide.pixel_size_um / pixel_size_um
            for map_id, slide in by_map.items()
            if slide.pixel_size_um and pixel_size_um
        }
        last = (next(iter(by_map)), *near) if near and len(by_map) == 1 else None
        with self._lock:
            self._by_map = by_map
            if detector == "glands":
                located = self._sections.locate(image, list(by_map))
            else:
                located = self._archive.locate(
                    image, list(by_map), zoom_hint=zooms, near=last, only_stage=stage
                )
        if located:
            note_use(self._store, by_map[located.slide_id].maps[detector])
        return located, by_map

    @cached_property
    def _sections(self) -> "Sections":
        from parfocal.slides.glands.search import Sections

        return Sections(
            partial(self._map, "glands"),
            lambda map_id: self.pixels(self._by_map[map_id]),
            GLAND_TABLES_BYTES,
        )

    def _map(self, detector: Detector, map_id: str) -> Mapping[str, np.ndarray]:
        return open_map(self._store, self._volume, self._by_map[map_id].maps[detector])

    def _open(self, file: str) -> reader.Slide:
        return reader.open_slide(self._volume.path(file))


def _map_id(slide: Slide, detector: Detector) -> str:
    made = slide.maps.get(detector)
    if made is None or made.version != indexer_for(detector).VERSION:
        raise Unavailable(
            f"slide {slide.name!r} has no map that this Parfocal reads; "
            "make one with `parfocal slides reindex`"
        )
    return made.id
