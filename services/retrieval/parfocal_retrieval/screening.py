"""Finding and classifying the cells of a smear's fields."""

import threading
from functools import partial

import numpy as np

from parfocal.contracts.base import Box
from parfocal.contracts.cells import Search
from parfocal.contracts.libraries import Library
from parfocal.contracts.screening import (
    CheckScreenCase,
    Findings,
    Order,
    Plan,
    PlanLiveScreen,
    Route,
    ScreenFields,
    ScreenFrame,
    ScreenSlide,
    StoreScreen,
)
from parfocal.contracts.screens import Suggestion
from parfocal.contracts.slides import GetSlide, GetSlideById
from parfocal.errors import Conflict
from parfocal.examination import scale_between
from parfocal.images import slide as reader
from parfocal.images.picture import encode_png
from parfocal.jobs.outcomes import Part, Split
from parfocal.runtime.service import Context
from parfocal.slides.pose import similarity
from parfocal.smears import route
from parfocal.smears.finding import find_cells
from parfocal.smears.layer import without_glare
from parfocal.smears.tally import Tally
from parfocal.store import jobs
from parfocal.store.findings import as_part, findings_so_far
from parfocal_retrieval.planning import make_plan, promising_first, version_of
from parfocal_retrieval.replica import Replicas, Searchable
from parfocal_retrieval.search import judge

# Steps that are still under way may class the few cells on a seam differently.
SPARE_CELLS = 5


class Screener:
    """It keeps its own copy of one library, so that searches never wait for a screen."""

    def __init__(self, context: Context) -> None:
        self._store = context.store
        self._volume = context.volume
        self._replicas = Replicas(context.store, 0, context.check_library)
        self._ask = context.ask
        self._lock = threading.Lock()

    def split(self, command: ScreenSlide) -> Split:
        way = self._route(command.order)
        cores = [core for zone in way.zones for core in route.cores_of(zone)]
        steps = [
            ScreenFields(number=number, plan=way.plan, cores=some)
            for number, some in enumerate(route.in_steps(cores))
        ]
        return Split(steps, StoreScreen(plan=way.plan))

    def screen_fields(self, step: ScreenFields) -> Part:
        fields: list[Findings] = []
        if self._is_needed(step, fields):
            with self._open(self._ask(GetSlideById(slide_id=step.plan.slide_id)).file) as pixels:
                for core in step.cores:
                    fields.append(self._from_map(step.plan, pixels, core))
                    if not self._is_needed(step, fields):
                        break
        return Part(step.number, as_part(fields))

    def plan_live(self, query: PlanLiveScreen) -> Route:
        return self._route(query.order, query.pixel_size_um, query.objective)

    def screen_frame(self, query: ScreenFrame) -> Findings:
        size = (query.image.shape[1], query.image.shape[0])
        own = route.grown((0, 0, *size), -route.margin_px(query.plan.pixel_size_um), size)
        slide = self._ask(GetSlideById(slide_id=query.plan.slide_id))
        image = without_glare(query.image, query.matrix, (slide.width, slide.height))
        findings = self._find(query.plan, image, own, query.matrix)
        # The glass may reach further than its map, and nobody could drive back there.
        cells = [
            cell
            for cell in findings.cells
            if 0 <= cell.centre[0] <= slide.width and 0 <= cell.centre[1] <= slide.height
        ]
        return findings.model_copy(update={"cells": cells})

    def _route(
        self, order: Order, pixel_size_um: float | None = None, objective: str | None = None
    ) -> Route:
        slide = self._ask(GetSlide(slide=order.slide))
        self._ask(CheckScreenCase(slide_id=slide.id, case=order.case))
        library, _ = self._library(order.library)
        pixel_size_um = pixel_size_um or slide.pixel_size_um
        plan = make_plan(order, slide, library, pixel_size_um, objective)
        with self._open(slide.file) as pixels:
            return Route(plan=plan, zones=promising_first(pixels))

    def _is_needed(self, step: ScreenFields, own: list[Findings]) -> bool:
        # Only earlier fields can fill the count, so the order of work changes nothing.
        if jobs.get_job(self._store, step.job_id).ended:
            return False
        if step.plan.count is None:
            return True
        generous = step.plan.model_copy(update={"count": step.plan.count + SPARE_CELLS})
        earlier = findings_so_far(self._store, step.job_id, step.number)
        return not Tally(generous, [*earlier, *own]).full

    def _from_map(self, plan: Plan, pixels: reader.Slide, core: Box) -> Findings:
        size = (pixels.width, pixels.height)
        x0, y0, x1, y1 = own = route.grown(core, route.seam_px(plan.pixel_size_um), size)
        left, top, right, bottom = route.grown(own, route.margin_px(plan.pixel_size_um), size)
        matrix = similarity(1, complex(left, top))
        image = pixels.view(matrix, (right - left, bottom - top))
        return self._find(plan, image, (x0 - left, y0 - top, x1 - left, y1 - top), matrix)

    def _find(self, plan: Plan, image: np.ndarray, own: Box, to_slide: np.ndarray) -> Findings:
        library, searchable = self._library(plan.provenance.library)
        if version_of(library) != plan.provenance.library_version:
            raise Conflict(f"library {library.name!r} changed during the screen; screen again")
        return find_cells(
            image,
            own,
            to_slide,
            scale=scale_between(plan.provenance.pixel_size_um, library.pixel_size_um),
            picture_side_px=route.picture_side_px(plan.pixel_size_um),
            suggest=partial(self._suggest, searchable, Search(image=image, library=library.name)),
            keep=lambda picture: self._volume.put_bytes(encode_png(picture)),
        )

    def _suggest(
        self, searchable: Searchable | None, query: Search, vector: np.ndarray
    ) -> Suggestion:
        verdict = judge(self._store, searchable, query, vector)
        shared = {name: verdict[name] for name in Suggestion.model_fields if name in verdict}
        return Suggestion(label=verdict.get("suggestion"), **shared)

    def _library(self, name: str) -> tuple[Library, Searchable | None]:
        with self._lock:
            return self._replicas.get(name)

    def _open(self, file: str) -> reader.Slide:
        return reader.open_slide(self._volume.path(file))
