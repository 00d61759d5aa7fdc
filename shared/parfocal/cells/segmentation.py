"""Find and outline the nucleated cells and platelets of a stained blood smear."""

import cv2
import numpy as np

from parfocal.cells.outline import CYTOPLASM, NUCLEUS, Box, Outline, Segmentation
from parfocal.errors import BadInput


def segment(
    image: np.ndarray,
    *,
    region: Box | None = None,
    colour_resolution: float = 1.0,
    spatial_resolution: float = 1.0,
) -> Segmentation:
    """Outline every stained object of an RGB image, nearest to the centre first."""
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8:
        raise BadInput("the image must be an RGB array of uint8")
    left, top, right, bottom = region or (0, 0, image.shape[1], image.shape[0])
    view = image[top:bottom, left:right]
    sample = view[::3, ::3].reshape(-1, 3)
    glass = np.median(sample[sample[:, 1] >= np.percentile(sample[:, 1], 85)], axis=0)
    density = cv2.blur(np.log((glass + 4) / (view + 4.0)).astype(np.float32), (3, 3))
    stain = (density[..., 0] + density[..., 1]) / 2 - density[..., 2]
    dark = stain > max(0.3, 0.5 * float(stain.max()) * 0.8)
    blue = (density[..., 0] - density[..., 2] > 0.08) | (stain > 0.22) | dark
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
    body = cv2.morphologyEx(blue.astype(np.uint8), cv2.MORPH_OPEN, kernel)
    body = cv2.morphologyEx(body, cv2.MORPH_CLOSE, kernel)
    objects = []
    for contour in cv2.findContours(body, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        x, y, width, height = cv2.boundingRect(contour)
        mask = np.zeros((height, width), np.uint8)
        cv2.drawContours(mask, [contour], -1, CYTOPLASM, -1, offset=(-x, -y))
        mask[(mask > 0) & dark[y : y + height, x : x + width]] = NUCLEUS
        area = int((mask == NUCLEUS).sum())
        if area > 40:
            box = (left + x, top + y, left + x + width, top + y + height)
            cut = min(x, y, view.shape[1] - x - width, view.shape[0] - y - height) == 0
            objects.append(Outline(box, mask, area > 1200, cut))
    objects.sort(
        key=lambda o: np.hypot(
            o.box[0] + o.box[2] - left - right, o.box[1] + o.box[3] - top - bottom
        )
    )
    return Segmentation(objects, (float(glass[0]), float(glass[1]), float(glass[2])))
