"""retrieval: from a cell to the most similar diagnosed ones, and their vote."""

from contextlib import suppress
from functools import partial

import numpy as np

from parfocal.cells.neighbours import Index
from parfocal.contracts.cells import Pick, Search
from parfocal.contracts.screening import PlanLiveScreen, ScreenFields, ScreenFrame, ScreenSlide
from parfocal.errors import ParfocalError
from parfocal.examination import examine
from parfocal.pretrained import network_for
from parfocal.runtime.service import Context, Service
from parfocal.synthetic.smear import draw_cell
from parfocal_retrieval.fields import RecentFields
from parfocal_retrieval.replica import Replicas
from parfocal_retrieval.screening import Screener
from parfocal_retrieval.search import search


def start(context: Context) -> Service:
    """Give the handlers for searching and screening; libraries are replicated in memory."""
    replicas = Replicas(
        context.store, context.settings.memory_cap_mb << 20, context.check_library, hurried=True
    )
    screener = Screener(context)
    return Service(
        requests={
            Search: partial(search, context, replicas, RecentFields()),
            PlanLiveScreen: screener.plan_live,
            ScreenFrame: screener.screen_frame,
        },
        steps={ScreenSlide: screener.split, ScreenFields: screener.screen_fields},
        warm_up=partial(warm_up, context, replicas),
    )


def warm_up(context: Context, replicas: Replicas) -> None:
    """Load the largest library and its network, and run the compiled code once."""
    with suppress(ParfocalError):  # its searches will say what is wrong
        if library := replicas.preload():
            network_for(context.settings.cell_model, library.described_by)
    examine(draw_cell("neutrophil", 0).image, Pick())
    Index(np.zeros((1, 1))).nearest(np.zeros(1), 1)
