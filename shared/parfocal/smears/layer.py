"""Whether a field's cells lie in one layer. Where they pile up, white cells shrink and mislead."""

import cv2
import numpy as np

from parfocal.cells.segmentation.light import find_lamp, optical_density
from parfocal.contracts.screening import Layer

SIDE_PX = 512  # at most; red cells and the gaps between them still show
COVERED_DENSITY = 0.12  # in green; anything paler is glass
LEAST_COVER = 0.002  # a lone lymphocyte covers more of a field
MOST_COVER = 0.8
REDDEST_GLASS = 0.75  # green over red; where no glass shows, the brightest spots are red cells


def layer_of(image: np.ndarray) -> Layer:
    shrink = max(max(image.shape[:2]) / SIDE_PX, 1)
    width, height = (max(round(side / shrink), 1) for side in image.shape[1::-1])
    small = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    lamp = find_lamp(small, (width, height))
    density = optical_density(lamp.balance(small, (0, 0, width, height)))[..., 1]
    cover = float(np.mean(density > COVERED_DENSITY))
    red, green, _ = lamp.glass
    if cover > MOST_COVER or green < REDDEST_GLASS * red:
        return "thick"
    return "one" if cover >= LEAST_COVER else "empty"
