"""Asking about the cells of one image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from parfocal.client.link import Image, Link, pixel_size, pixels
from parfocal.contracts.base import Box
from parfocal.contracts.cells import (
    Attribute,
    Found,
    Measure,
    MeasuredCell,
    Pick,
    Search,
    SearchResult,
    Segment,
    TextureDistance,
)
from parfocal.contracts.results import (
    Examination,
    ListResults,
    RemoveResult,
    SavedResult,
    SaveResult,
)


class CellCalls(Link):
    def segment(
        self,
        image: Image,
        *,
        region: Box | None = None,
        colour_resolution: float = 1,
        spatial_resolution: float = 1,
    ) -> Found:
        """Outline every nucleated cell. The resolutions are multiples of the default."""
        query = Segment(
            image=pixels(image),
            region=region,
            colour_resolution=colour_resolution,
            spatial_resolution=spatial_resolution,
        )
        return self._ask(query)

    def measure(
        self, image: Image, *, pixel_size_um: float | None = None, **pick: Any
    ) -> MeasuredCell | None:
        """Measure the central object, or the one that `Pick`'s fields choose; None without one."""
        query = Measure(
            image=pixels(image), pixel_size_um=pixel_size(image, pixel_size_um), pick=Pick(**pick)
        )
        return self._ask(query)

    def search(
        self,
        image: Image,
        library: str,
        *,
        k: int = 7,
        further: int = 0,
        attributes: Sequence[Attribute] | None = None,
        texture: TextureDistance = "mahalanobis",
        pixel_size_um: float | None = None,
        exclude_case: str | None = None,
        **pick: Any,
    ) -> SearchResult:
        """Find the `k` library cells most like the one picked, and their vote.

        With `attributes`, the metric is a weighted sum of those alone, instead of the learned one.
        """
        query = Search(
            image=pixels(image),
            library=library,
            k=k,
            further=further,
            attributes=attributes,
            texture=texture,
            pixel_size_um=pixel_size(image, pixel_size_um),
            exclude_case=exclude_case,
            pick=Pick(**pick),
        )
        return self._ask(query)

    def picture_of_search(self, image: Image, result: SearchResult) -> np.ndarray:
        """Draw the outlined cell beside its matches."""
        from parfocal.pictures.cells import draw_search

        matches = [pixels(self.file(match.image.file)) for match in result.matches]
        return draw_search(pixels(image), result, matches)

    def save_result(self, examination: Examination, number: int | None = None) -> SavedResult:
        """Save an examination under a number of your own that is still free."""
        if result := examination.result:
            examination = examination.model_copy(
                update={"result": result.model_copy(update={"cell": None})}
            )
        return self._ask(SaveResult(examination=examination, number=number))

    def saved_results(self, case: str | None = None) -> list[SavedResult]:
        """List your own saved results, or everyone's for a case."""
        return self._ask(ListResults(case=case))

    def remove_result(self, number: int) -> None:
        """Delete one of your saved results."""
        self._ask(RemoveResult(number=number))
