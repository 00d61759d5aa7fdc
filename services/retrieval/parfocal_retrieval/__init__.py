"""retrieval: from a cell to the most similar diagnosed ones, and their vote."""

from functools import partial

import numpy as np

from parfocal.cells.neighbours import Index
from parfocal.contracts.cells import Pick, Search
from parfocal.contracts.screening import PlanLiveScreen, ScreenFields, ScreenFrame, ScreenSlide
from parfocal.examination import examine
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
            Search: partial(search, context.store, replicas, RecentFields()),
            PlanLiveScreen: screener.plan_live,
            ScreenFrame: screener.screen_frame,
        },
        steps={ScreenSlide: screener.split, ScreenFields: screener.screen_fields},
        warm_up=partial(warm_up, replicas),
    )


def warm_up(replicas: Replicas) -> None:
    """Load the largest library and run the compiled code once, ahead of the first search."""
    replicas.preload()
    examine(draw_cell("neutrophil", 0).image, Pick())
    Index(np.zeros((1, 1))).nearest(np.zeros(1), 1)
