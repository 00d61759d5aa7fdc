"""The peer for localization: OpenCV's SIFT, FLANN and RANSAC, on the green channel."""

from pathlib import Path

import cv2
import numpy as np
import openslide

SHRINK = 4
FIELD_WIDTHS = (256, 128, 512)
RATIO = 0.8
MIN_INLIERS = 5
KD_TREES = {"algorithm": 1, "trees": 4}


class SiftMap:
    def __init__(self, path: Path) -> None:
        self._sift = cv2.SIFT.create(enable_precise_upscale=True)
        keypoints, self.descriptors = self._sift.detectAndCompute(_quarter_green(path), None)
        self._points = (cv2.KeyPoint.convert(keypoints) + 0.5) * SHRINK
        self._index = cv2.flann.Index(self.descriptors, KD_TREES)

    def locate(self, rgb: np.ndarray) -> np.ndarray | None:
        green = np.ascontiguousarray(rgb[..., 1])
        for mirrored in (False, True):
            for width in FIELD_WIDTHS:
                if (matrix := self._match(green, width, mirrored)) is not None:
                    return matrix
        return None

    def _match(self, green: np.ndarray, width: int, mirrored: bool) -> np.ndarray | None:
        scale = width / green.shape[1]
        small = cv2.resize(green, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        small = cv2.normalize(small, None, 0, 255, cv2.NORM_MINMAX)
        small = cv2.flip(small, 1) if mirrored else small
        keypoints, descriptors = self._sift.detectAndCompute(small, None)
        if len(keypoints) < MIN_INLIERS:
            return None
        nearest, squares = self._index.knnSearch(descriptors, 2, params={"checks": 32})
        clear = squares[:, 0] < RATIO**2 * squares[:, 1]
        if clear.sum() < MIN_INLIERS:
            return None
        points = (cv2.KeyPoint.convert(keypoints)[clear] + 0.5) / scale
        matrix, inliers = cv2.estimateAffinePartial2D(
            points, self._points[nearest[clear, 0]], ransacReprojThreshold=2 * SHRINK
        )
        # Many field points matched to one slide point fit a matrix that shrinks to nothing.
        if matrix is None or len(set(nearest[clear, 0][inliers.ravel() > 0])) < MIN_INLIERS:
            return None
        return matrix @ [[-1, 0, green.shape[1]], [0, 1, 0], [0, 0, 1]] if mirrored else matrix


def _quarter_green(path: Path) -> np.ndarray:
    with openslide.OpenSlide(path) as slide:
        level = slide.get_best_level_for_downsample(SHRINK * 1.01)
        region = slide.read_region((0, 0), level, slide.level_dimensions[level])
        scale = round(slide.level_downsamples[level]) / SHRINK
    green = np.asarray(region.getchannel("G"))
    return cv2.resize(green, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
