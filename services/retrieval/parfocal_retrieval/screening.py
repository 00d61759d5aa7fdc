"""Finding and classifying the cells of a smear's fields."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from parfocal.cells.close_up import PIXEL_UM
from parfocal.cells.description import VERSION, describe
from parfocal.cells.grouping import traits_of
from parfocal.cells.model import Model
from parfocal.cells.outline import Outline, Segmentation
from parfocal.cells.vote import Decision, decide_by_model
from parfocal.contracts.base import Box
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
from parfocal.images import slide as reader
from parfocal.images.picture import encode_png
from parfocal.jobs.outcomes import Part, Split
from parfocal.pretrained import best_describer, network_for
from parfocal.runtime.service import Context
from parfocal.slides.pose import similarity
from parfocal.smears import route
from parfocal.smears.finding import NO_LIBRARY, PART_OF_CLUMP, Verdict, find_cells
from parfocal.smears.groups import encode_traits
from parfocal.smears.layer import without_glare
from parfocal.smears.tally import Tally
from parfocal.store import jobs
from parfocal.store.findings import as_part, findings_so_far
from parfocal.store.libraries import LIBRARIES
from parfocal_retrieval.kept_models import KeptModels
from parfocal_retrieval.planning import View, make_plan, promising_first, view_of_map

if TYPE_CHECKING:
    from parfocal.cells.network import Network

# Steps that are still under way may class the few cells on a seam differently.
SPARE_CELLS = 5


class Screener:
    """It reads a library only to plan a screen, whose fields then need only the plan."""

    def __init__(self, context: Context) -> None:
        self._store = context.store
        self._volume = context.volume
        self._models = KeptModels(context.store, context.volume)
        self._check_library = context.check_library
        self._ask = context.ask
        self._setting = context.settings.cell_model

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
        cores = self._needed(step, fields)
        if first := next(cores, None):
            with self._open(self._ask(GetSlideById(slide_id=step.plan.slide_id)).file) as pixels:
                for core in chain([first], cores):
                    fields.append(self._from_map(step.plan, pixels, core))
        return Part(step.number, as_part(fields))

    def plan_live(self, query: PlanLiveScreen) -> Route:
        way = self._route(query.order, View(query.pixel_size_um, objective=query.objective))
        return Route(plan=self._models.sealed(way.plan), zones=way.zones)

    def screen_frame(self, query: ScreenFrame) -> Findings:
        self._models.check_seal(query.plan)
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

    def _route(self, order: Order, live: View | None = None) -> Route:
        slide = self._ask(GetSlide(slide=order.slide))
        self._ask(CheckScreenCase(slide_id=slide.id, case=order.case))
        library = self._library(order.library) if order.library else None
        with self._open(slide.file) as pixels:
            zones = promising_first(pixels)
            view = live or view_of_map(pixels, zones, slide.pixel_size_um)
        model = self._models.keep(library) if library else None
        describer = library.described_by if library and model else best_describer(self._setting)
        return Route(plan=make_plan(order, slide.id, view, library, model, describer), zones=zones)

    def _needed(self, step: ScreenFields, own: list[Findings]) -> Iterator[Box]:
        """Yield a step's cores until the count is full. The caller adds their findings to `own`."""
        # Only earlier fields can fill the count, so the order of work changes nothing.
        count, steps_done = step.plan.count, None
        generous = step.plan.model_copy(update={"count": count and count + SPARE_CELLS})
        earlier: list[Findings] = []
        for core in step.cores:
            job = jobs.get_job(self._store, step.job_id)
            if count and job.done != steps_done:
                earlier = list(findings_so_far(self._store, job.id, step.number))
                steps_done = job.done
            if job.ended or (count and Tally(generous, [*earlier, *own]).full):
                return
            yield core

    def _from_map(self, plan: Plan, pixels: reader.Slide, core: Box) -> Findings:
        size = (pixels.width, pixels.height)
        x0, y0, x1, y1 = own = route.grown(core, route.seam_px(plan.pixel_size_um), size)

        def look(margin_px: int) -> Findings:
            left, top, right, bottom = route.grown(own, margin_px, size)
            matrix = similarity(1, complex(left, top))
            image = pixels.view(matrix, (right - left, bottom - top))
            return self._find(plan, image, (x0 - left, y0 - top, x1 - left, y1 - top), matrix)

        findings = look(route.margin_px(plan.pixel_size_um))
        for margin_px in route.wider_margins_px(plan.pixel_size_um):
            if any(cell.suggestion == PART_OF_CLUMP for cell in findings.cells):
                wider = look(margin_px)
                # A wider view may be too thick to count in, which must not lose the clump.
                findings = wider if any(c.suggestion.is_clump for c in wider.cells) else findings
        return findings

    def _find(self, plan: Plan, image: np.ndarray, own: Box, to_slide: np.ndarray) -> Findings:
        model, network = self._models.model_of(plan), network_for(self._setting, plan.described_by)
        return find_cells(
            image,
            own,
            to_slide,
            picture_side_px=route.picture_side_px(plan.pixel_size_um),
            judge=partial(_judge, model, network, plan, image),
            keep=lambda picture: self._volume.put_bytes(encode_png(picture)),
        )

    def _library(self, name: str) -> Library:
        self._check_library(library := LIBRARIES.named(self._store, name), VERSION)
        return library

    def _open(self, file: str) -> reader.Slide:
        return reader.open_slide(self._volume.path(file))


def _judge(
    model: Model | None,
    network: Network | None,
    plan: Plan,
    image: np.ndarray,
    outline: Outline,
    segmentation: Segmentation,
) -> Verdict:
    """Describe one cell, and suggest its class or else give its traits for grouping."""
    # The pixel size was checked for the whole screen, and one field's red cells may mislead.
    checked = replace(segmentation, red_cell_diameter_px=None)
    vector = describe(image, outline, checked, plan.pixel_size_um or PIXEL_UM, network).vector
    to_scale = plan.provenance.pixel_size_source != "unknown"
    suggestion = (
        _suggest(decide_by_model(model, vector, to_scale=to_scale)) if model else NO_LIBRARY
    )
    return Verdict(suggestion, None if suggestion.label else encode_traits(traits_of(vector)))


def _suggest(decision: Decision) -> Suggestion:
    reason = decision.reason
    return Suggestion(
        label=decision.suggestion,
        confidence=None if reason else decision.confidence,
        reason=reason and reason.value,
        explanation=reason and reason.sentence,
        votes=decision.votes,
        likeliest=decision.likeliest,
    )
