"""The slides' maps and pixels, as far as a localizer keeps them at hand."""

import gc
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from parfocal.contracts.slides import Detector, RebuildMap, Slide
from parfocal.errors import Rebuilding, Unavailable
from parfocal.images import slide as reader
from parfocal.images.volume import Damaged
from parfocal.runtime.service import Context
from parfocal.slides.archive import Archive, Located
from parfocal.slides.detectors import indexer_for
from parfocal.store.arrays import Replaced
from parfocal.store.maps import note_use, open_map
from parfocal_localizer.catalogue import Catalogue

if TYPE_CHECKING:
    from parfocal.slides.glands.search import Sections

VIEWED_SLIDES_OPEN = 8
GLAND_TABLES_BYTES = 64 << 20
REBUILT_AT_ONCE = 8  # for one query; an indexer's housekeeping does the rest


class Maps:
    """To the archive a slide goes by its map's id, since a map never changes."""

    def __init__(self, context: Context) -> None:
        self.slides = Catalogue(context.ask)
        self._context = context
        self._by_map: dict[str, Slide] = {}
        self._lock = threading.Lock()
        self._opened: dict[str, Path] = {}  # every file that may still be open, by its id
        self._deletions = context.volume.last_deletion()
        self._forget()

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
        """Give where a field lies, and the slides that were searched by their maps' ids.

        Maps that older code made are rebuilt. Meanwhile only a field that is found is answered for.
        """
        version = indexer_for(detector).VERSION
        by_map = {
            made.id: slide
            for slide in slides
            if (made := slide.maps.get(detector)) and made.version == version
        }
        unsearched = []
        if len(by_map) < len(slides):
            ready = {slide.id for slide in by_map.values()}
            old = [slide for slide in slides if slide.id not in ready][:REBUILT_AT_ONCE]
            unsearched = [self._rebuild(slide, detector) for slide in old]
        zooms = {
            map_id: slide.pixel_size_um / pixel_size_um
            for map_id, slide in by_map.items()
            if slide.pixel_size_um and pixel_size_um
        }
        last = (next(iter(by_map)), *near) if near and len(by_map) == 1 else None
        with self._lock:
            self._by_map = by_map
            if not by_map:
                located = None
            elif detector == "glands":
                located = self._sections().locate(image, list(by_map))
            else:
                located = self._archive.locate(
                    image, list(by_map), zoom_hint=zooms, near=last, only_stage=stage
                )
        if located:
            note_use(self._context.store, by_map[located.slide_id].maps[detector])
        elif unsearched:
            raise max(unsearched, key=lambda error: isinstance(error, Rebuilding))
        return located, by_map

    def release_files(self) -> None:
        """Close everything if a file has been deleted, since an open one stays on the disk."""
        if self._deletions == (deletions := self._context.volume.last_deletion()):
            return
        self._deletions = deletions
        if not all(path.exists() for path in list(self._opened.values())):
            with self._lock:
                self._by_map = {}
                self._forget()
            gc.collect()  # the readers' caches refer to themselves

    def _forget(self) -> None:
        self._opened = {}
        self._viewed = lru_cache(VIEWED_SLIDES_OPEN)(self._open)
        self._sections = lru_cache(1)(self._new_sections)
        self._archive = Archive(
            partial(self._map, "blobs"),
            lambda map_id: self._open(self._by_map[map_id].file),
            self._context.settings.memory_cap_mb << 20,
        )

    def _new_sections(self) -> Sections:
        from parfocal.slides.glands.search import Sections

        return Sections(
            partial(self._map, "glands"),
            lambda map_id: self.pixels(self._by_map[map_id]),
            GLAND_TABLES_BYTES,
        )

    def _map(self, detector: Detector, map_id: str) -> Mapping[str, np.ndarray]:
        slide = self._by_map[map_id]
        reference = slide.maps[detector]
        try:
            if reference.file:
                self._note_opened(reference.file)
            return open_map(self._context.store, self._context.volume, reference)
        except Replaced, Damaged:
            now = self.slides.current().get(slide.id)
            if now and now.maps.get(detector) == reference:  # so it is lost
                raise self._rebuild(slide, detector) from None
            raise Replaced from None

    def _rebuild(self, slide: Slide, detector: Detector) -> Unavailable:
        old = slide.maps.get(detector)
        if old and old.version > indexer_for(detector).VERSION:
            return Unavailable("a later Parfocal made a slide's map; install that here too")
        replaces = (old or slide.maps["blobs"]).id
        command = RebuildMap(slide_id=slide.id, detector=detector, replaces=replaces)
        return self._context.rebuild(command, "a slide's map")

    def _open(self, file: str) -> reader.Slide:
        return reader.open_slide(self._note_opened(file))

    def _note_opened(self, file: str) -> Path:
        self._opened[file] = path = self._context.volume.path(file)
        return path
