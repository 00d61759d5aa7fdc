"""The colour and grain of a nucleus and its cytoplasm, as features for the learned metric."""

from itertools import pairwise

import cv2
import numpy as np

from parfocal.cells.form import Form, depth_inside
from parfocal.cells.patch import Patch

OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [-0.5, -0.5, 1]], np.float32)
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
GRAIN_SIGMAS_PX = (1.2, 2.4, 4.8)
EDGE_PX = 3
FEWEST_PIXELS = 30


def appearance_features(patch: Patch, nucleus: Form, cell: Form) -> np.ndarray:
    colours = cv2.transform(patch.light, OPPONENTS)
    inner = (depth_inside(~patch.nucleus) > EDGE_PX) & (cell.depth > EDGE_PX)
    regions = [
        _first_large(nucleus.depth > EDGE_PX, patch.nucleus),
        _first_large(inner, patch.cell & ~patch.nucleus, patch.cell),
    ]
    smooth = _blur(colours, 1.0)
    features = [quantiles(smooth[region]) for region in [*regions, patch.cell]]
    return np.concatenate(features + [_grain(colours, region) for region in regions])


def sharpness(patch: Patch) -> float:
    grey = patch.light.mean(axis=2)
    fine, medium, coarse = (_blur(grey, sigma)[patch.cell] for sigma in (1, 2, 4))
    return float(np.abs(fine - medium).mean() / (np.abs(medium - coarse).mean() + 1e-6))


def quantiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=0)[(QUANTILES * (len(values) - 1)).astype(int)].ravel()


def _grain(colours: np.ndarray, region: np.ndarray) -> np.ndarray:
    weighted = np.dstack([colours * region[..., None], region])
    levels = [_blur(weighted, sigma)[region] for sigma in GRAIN_SIGMAS_PX]
    features = []
    for fine, coarse in pairwise(level[:, :3] / level[:, 3:] for level in levels):
        band = fine - coarse
        covariance = np.einsum("pi,pj->ij", band, band) / len(band) + 1e-7 * np.eye(3)
        spread = np.sqrt(np.diag(covariance))
        correlation = covariance / np.outer(spread, spread)
        features += [np.log(spread), correlation[np.triu_indices(3, 1)]]
    return np.concatenate(features)


def _first_large(*regions: np.ndarray) -> np.ndarray:
    return next((region for region in regions if region.sum() >= FEWEST_PIXELS), regions[-1])


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
