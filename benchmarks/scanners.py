"""One slide from four scanners: fields of three, with their estimated places on the fourth."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.fields import Field, Specimen

SCANNERS = ("axioscan", "nanozoomer_2ht", "nanozoomer_s210")
MIN_TISSUE = 0.03  # the slide is a thin scatter of cells


def fields_for_aperio(folder: Path, scanner: str, condition: str, count: int) -> Iterator[Field]:
    with (folder / "to_aperio.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["scanner"] == scanner)
    to_aperio = np.array([float(row[name]) for name in ("a", "b", "tx", "c", "d", "ty")])
    specimen = Specimen(folder / f"{scanner}.tiff")
    for field in specimen.fields(condition, count, min_tissue=MIN_TISSUE):
        yield Field(field.image, to_aperio.reshape(2, 3) @ np.vstack([field.matrix, [0, 0, 1]]))
