"""Answering where a field lies."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from parfocal.contracts.base import folded
from parfocal.contracts.slides import (
    Candidate,
    ConfirmPlace,
    Detector,
    Fix,
    Locate,
    Place,
    Slide,
    Survey,
)
from parfocal.slides.archive import Located
from parfocal.slides.field import Field
from parfocal.slides.pose import pose_of
from parfocal.slides.verification import verify
from parfocal_localizer.maps import Maps


def survey(maps: Maps, query: Locate) -> Survey:
    """Search for a field on the slide that the query names, or else on all."""
    if query.slide is None:
        slides = list(maps.slides.current().values())
    else:
        slides = [maps.slides.named(query.slide)]
    located, by_map = maps.locate(
        query.image, slides, query.detector, query.pixel_size_um, query.near
    )
    if not located:
        return Survey()
    unsearched = len(slides) - len(by_map)
    return described(located, by_map, query.image, query.slide, query.detector, unsearched)


def confirm(maps: Maps, query: ConfirmPlace) -> Survey:
    """Check a field against the slide near a given place; give no fix if it does not match."""
    slide = maps.slides.named(query.slide)
    match = verify(Field(query.image), maps.pixels(slide), query.matrix)
    if not match.confirmed:
        return Survey()
    located = Located(
        slide.id,
        match.matrix,
        votes=0,
        inliers=0,
        correlation=match.correlation,
        runners_up=(),
        ambiguous=False,
        same_glass=(),
    )
    return described(located, {slide.id: slide}, query.image, query.slide, "blobs")


def described(
    located: Located,
    by_map: Mapping[str, Slide],
    field: np.ndarray,
    asked: str | None,
    detector: Detector,
    unsearched: int = 0,
) -> Survey:
    """Turn a match into a survey: a fix with its evidence, or the places that fit equally."""
    size = (field.shape[1], field.shape[0])

    def place(map_id: str, matrix: np.ndarray) -> dict[str, Any]:
        slide = by_map[map_id]
        name, centre = _as_asked(slide, asked), pose_of(matrix, size).centre
        return {"slide": name, "slide_id": slide.id, "matrix": matrix, "centre": centre}

    best = place(located.slide_id, located.matrix)
    runners_up = [
        Candidate(**place(o.slide_id, o.matrix), score=o.score) for o in located.runners_up
    ]
    if located.ambiguous:
        return Survey(equal_places=[Candidate(**best, score=located.correlation), *runners_up])
    pose, um_per_px = pose_of(located.matrix, size), by_map[located.slide_id].pixel_size_um
    fix = Fix(
        **best,
        angle_deg=pose.angle_deg,
        zoom=pose.zoom,
        mirrored=pose.mirrored,
        centre_um=um_per_px and [axis * um_per_px for axis in pose.centre],
        field_pixel_size_um=um_per_px and um_per_px / pose.zoom,
        relation="same glass" if detector == "blobs" else "neighbouring section",
        votes=located.votes,
        inliers=located.inliers,
        correlation=located.correlation,
        runners_up=runners_up,
        other_scans=[Place(**place(scan.slide_id, scan.matrix)) for scan in located.same_glass],
        unsearched_slides=unsearched,
    )
    return Survey(fix=fix)


def _as_asked(slide: Slide, asked: str | None) -> str:
    return next(
        (name for name in slide.other_names if folded(name) == folded(asked or "")), slide.name
    )
