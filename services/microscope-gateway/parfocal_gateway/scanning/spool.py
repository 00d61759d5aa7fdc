"""A scan under way, on the gateway's own disk, so that it outlasts a crash or an outage."""

import shutil
from pathlib import Path

import cv2
import numpy as np

from parfocal.contracts.base import Model, Point, content_id, folded
from parfocal.contracts.microscope import Optics, Region
from parfocal.errors import Unavailable, file_errors
from parfocal.files import replace_file

JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 95)


class Plan(Model):
    objective: str
    region_um: Region | None
    optics: Optics
    places_um: list[Point]
    tissue_shares: list[float]
    focus_points_um: list[tuple[float, float, float]]
    crispness: float  # of a typical frame in focus; 0 if unknown


class Spool:
    def __init__(self, scans: Path, name: str) -> None:
        self._folder = scans / content_id(folded(name))
        self.panorama = self._folder / "panorama.jpg"
        self._plan = self._folder / "plan.json"

    def plan(self) -> Plan | None:
        return Plan.model_validate_json(self._plan.read_text()) if self._plan.exists() else None

    def begin(self, plan: Plan, panorama: np.ndarray) -> None:
        self.forget()
        with file_errors(self._folder, Unavailable):
            self._folder.mkdir(parents=True)
        self.write(self.panorama, panorama)
        replace_file(self._plan, plan.model_dump_json().encode())

    def tile(self, number: int) -> Path:
        return self._folder / f"{number}.jpg"

    def write(self, path: Path, image: np.ndarray) -> None:
        _, encoded = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), JPEG_OPTIONS)
        replace_file(path, encoded.tobytes())

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
