"""Searching an archive that is too large for one localizer: each searches its own share.

Whichever takes the query asks all that are alive, a stage at a time, so that none goes on to its
large tables once another has found the field.
"""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from parfocal.contracts.base import content_id
from parfocal.contracts.slides import LOCALIZER, Locate, LocateInShare, Place, Slide, Survey
from parfocal.errors import Rebuilding, Unavailable
from parfocal.runtime.service import Context
from parfocal.slides.search import STAGES
from parfocal.store import heartbeats
from parfocal_localizer.locating import described, survey
from parfocal_localizer.maps import Maps

OF_THE_TIME_LEFT = 0.8  # that a share may take, so that there is time to say that it was silent
OWN_SHARE_OF_CAP = 0.5  # up to which each holds all the maps, with room to merge them
NAMED_SLIDES = 5


class Sharing:
    def __init__(self, context: Context, maps: Maps) -> None:
        self._context, self._maps = context, maps
        self._own: tuple[object, list[str], list[Slide]] = (None, [], [])

    def survey(self, query: Locate) -> Survey:
        if len(hosts := self._sharers(query)) < 2:
            return survey(self._maps, query)
        members, silent = sorted(hosts), dict[str, Unavailable]()
        found: list[Survey] = []
        with ThreadPoolExecutor(len(members)) as pool:
            for stage in range(STAGES):
                asked = [member for member in members if member not in silent]
                answers = pool.map(partial(self._ask, query, members, stage), asked)
                for member, answer in zip(asked, answers, strict=True):
                    if isinstance(answer, Unavailable):
                        silent[member] = answer
                    elif answer.fix or answer.equal_places:
                        found.append(answer)
                if found:
                    break
        slides = list(self._maps.slides.current().values()) if silent else []
        unsearched = sorted(one.name for one in slides if holder(one.id, members) in silent)
        if unsearched and not any(one.fix for one in found):
            causes = "; ".join(f"on {hosts[member]}, {error}" for member, error in silent.items())
            rebuilding = all(isinstance(error, Rebuilding) for error in silent.values())
            raise (Rebuilding if rebuilding else Unavailable)(
                f"{len(unsearched):,} of {len(slides):,} slides went unsearched, among them "
                f"{', '.join(unsearched[:NAMED_SLIDES])} ({causes}); the rest gave no one place"
            )
        return _merged(found, len(unsearched)) if found else Survey()

    def search_share(self, query: LocateInShare) -> Survey:
        slides = self._maps.slides.current()
        if self._own[0] is not slides or self._own[1] != query.members:
            share = [
                one for one in slides.values() if holder(one.id, query.members) == query.member
            ]
            self._own = (slides, query.members, share)
        located, by_map = self._maps.locate(query.image, self._own[2], stage=query.stage)
        unsearched = len(self._own[2]) - len(by_map)
        return (
            described(located, by_map, query.image, None, "blobs", unsearched)
            if located
            else Survey()
        )

    def _sharers(self, query: Locate) -> dict[str, str]:
        """Give the localizers' hosts by id, or none while the maps fit into one localizer."""
        settings = self._context.settings
        if query.slide or query.detector != "blobs" or settings.embedded:
            return {}
        slides = self._maps.slides.current().values()
        if sum(one.maps["blobs"].nbytes for one in slides) < OWN_SHARE_OF_CAP * (
            settings.memory_cap_mb << 20
        ):
            return {}
        alive = heartbeats.alive(self._context.store)
        return {
            heartbeat.id: heartbeat.host for heartbeat in alive if LOCALIZER in heartbeat.services
        }

    def _ask(
        self, query: Locate, members: list[str], stage: int, member: str
    ) -> Survey | Unavailable:
        deadline = query.deadline and time.time() + OF_THE_TIME_LEFT * (
            query.deadline - time.time()
        )
        share = LocateInShare(
            image=query.image, members=members, member=member, stage=stage, deadline=deadline
        )
        try:
            return self._context.ask(share)
        except Unavailable as error:
            return error


def holder(slide_id: str, members: Sequence[str]) -> str:
    """Pick a slide's localizer by rendezvous hashing.

    When one comes or goes, only its own slides change hands.
    """
    return max(members, key=partial(content_id, slide_id))


def _merged(found: list[Survey], unsearched: int) -> Survey:
    best, *others = sorted(
        found, key=lambda one: -(one.fix.correlation if one.fix else one.equal_places[0].score)
    )
    if best.fix is None:
        return best
    scans = list(best.fix.other_scans)
    for other in others:
        place = other.fix or other.equal_places[0]
        scans.append(Place(**{name: getattr(place, name) for name in Place.model_fields}))
        scans += other.fix.other_scans if other.fix else []
    unsearched += sum(one.fix.unsearched_slides for one in found if one.fix)
    changes = {"other_scans": scans, "unsearched_slides": unsearched}
    return Survey(fix=best.fix.model_copy(update=changes))
