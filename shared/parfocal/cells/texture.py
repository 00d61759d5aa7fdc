"""Chromatin texture as a multiresolution simultaneous autoregressive model (MRSAR).

Within a window, each pixel is predicted from four pairs of opposite neighbours on the edge of
its 5x5, 7x7 or 9x9 neighbourhood. Four weights and an error for each size make 15 features.
A texture is their distribution over the windows of a nucleus, packed as the mean and a
covariance of low rank: `axes.T @ axes + residual * identity`.

Mao and Jain, Pattern Recognition 25(2), 1992; Comaniciu, Meer, Xu and Tyler, "Retrieval
performance improvement through low rank corrections", 1999.
"""

import cv2
import numpy as np

from parfocal.compiled import kernel, subroutine

REACHES = (2, 3, 4)  # from the centre to the edge of each neighbourhood
FEATURES = 5 * len(REACHES)
RANK = 4

TILE = 7  # windows are 3x3 tiles, one tile apart
ERROR_UNIT = 50.0  # grey levels; makes the error vary about as much as a weight does
LEAST_VARIANCE = 1e-4  # keeps the covariance of a nucleus with few windows invertible
TERMS = 6  # of the regression: a constant, four pairs of neighbours, and the centre
RIDGE = 0.1  # keeps the least squares of a flat window solvable


def window_features(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Fit the model to the masked pixels of each window that is mostly in the mask.

    The result's shape is (windows, FEATURES).
    """
    margins = (max(REACHES),) * 4
    tiles = _tile_products(
        cv2.copyMakeBorder(grey, *margins, cv2.BORDER_REFLECT_101).astype(np.float64),
        cv2.copyMakeBorder(mask.view(np.uint8), *margins, cv2.BORDER_CONSTANT),
    )
    return _fit_windows(tiles)


def pack_texture(features: np.ndarray) -> np.ndarray:
    """Summarise the distribution of (n, FEATURES) features by mean, axes and residual."""
    mean = features.mean(axis=0)
    centred = features - mean
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    residual = variances[:-RANK].mean()
    axes = directions[:, -RANK:] * np.sqrt(np.maximum(variances[-RANK:] - residual, 0))
    return np.concatenate([mean, axes.T.ravel(), [residual + LEAST_VARIANCE]])


def unpack_texture(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the mean, the orthogonal axes and the residual variance, of one texture or of many."""
    packed = packed.astype(np.float64)
    axes = packed[..., FEATURES:-1].reshape(*packed.shape[:-1], RANK, FEATURES)
    return packed[..., :FEATURES], axes, packed[..., -1]


def mahalanobis(query: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Give the distance from the query's mean to each reference, under the latter's covariance."""
    means, axes, residuals = unpack_texture(references)
    gaps = means - query[:FEATURES]
    variances = np.einsum("nrf,nrf->nr", axes, axes) + residuals[:, None]
    along_axes = (np.einsum("nrf,nf->nr", axes, gaps) ** 2 / variances).sum(axis=1)
    return np.sqrt(np.maximum(np.einsum("nf,nf->n", gaps, gaps) - along_axes, 0) / residuals)


def bhattacharyya(query: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Give the distance from the query's distribution to each reference's, covariances included.

    Their average covariance is again of low rank, so Woodbury's identity inverts it cheaply.
    """
    mean, axes, residual = unpack_texture(query)
    means, other_axes, residuals = unpack_texture(references)
    joint_axes = np.concatenate([np.broadcast_to(axes, other_axes.shape), other_axes], axis=1)
    joint_axes /= np.sqrt(2)
    joint_residuals = (residual + residuals) / 2
    gaps = means - mean
    along = joint_axes @ gaps[:, :, None]
    explained = along * np.linalg.solve(_core(joint_axes, joint_residuals), along)
    separation = ((gaps**2).sum(axis=1) - explained.sum(axis=(1, 2))) / joint_residuals
    own_volumes = _log_determinant(axes, residual) + _log_determinant(other_axes, residuals)
    spread = _log_determinant(joint_axes, joint_residuals) - own_volumes / 2
    return np.maximum(separation / 8 + spread / 2, 0)


def _core(axes: np.ndarray, residual: np.ndarray) -> np.ndarray:
    return axes @ axes.mT + residual[..., None, None] * np.eye(axes.shape[-2])


def _log_determinant(axes: np.ndarray, residual: np.ndarray) -> np.ndarray:
    flat_directions = FEATURES - axes.shape[-2]
    return np.linalg.slogdet(_core(axes, residual))[1] + flat_directions * np.log(residual)


@kernel("float64[:, :]", "uint8[:, :]")
def _tile_products(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Sum the products of the TERMS over masked pixels, for each tile and neighbourhood."""
    height, width = grey.shape
    tiles = np.zeros((height // TILE + 3, width // TILE + 3, len(REACHES), TERMS, TERMS))
    for y in range(height):
        for x in range(width):
            if not mask[y, x]:
                continue
            for level, reach in enumerate(REACHES):
                terms = (
                    1.0,
                    grey[y, x - reach] + grey[y, x + reach],
                    grey[y - reach, x] + grey[y + reach, x],
                    grey[y - reach, x - reach] + grey[y + reach, x + reach],
                    grey[y - reach, x + reach] + grey[y + reach, x - reach],
                    grey[y, x],
                )
                for i in range(TERMS):
                    for j in range(TERMS):
                        tiles[y // TILE + 1, x // TILE + 1, level, i, j] += terms[i] * terms[j]
    return tiles


@kernel("float64[:, :, :, :, :]")
def _fit_windows(tiles: np.ndarray) -> np.ndarray:
    """Fit the features of each window that has at least half as many pixels as the fullest."""
    rows, columns = tiles.shape[0] - 2, tiles.shape[1] - 2
    counts = np.zeros((rows, columns))
    for row, column, down, across in np.ndindex(rows, columns, 3, 3):
        counts[row, column] += tiles[row + down, column + across, 0, 0, 0]
    chosen_rows, chosen_columns = np.nonzero(counts >= counts.max() / 2)
    features = np.empty((len(chosen_rows), len(REACHES), 5))
    for window in range(len(features)):
        products = np.zeros(tiles.shape[2:])
        total = products.ravel()
        for down, across in np.ndindex(3, 3):
            tile = tiles[chosen_rows[window] + down, chosen_columns[window] + across].ravel()
            for place in range(len(total)):
                total[place] += tile[place]
        for level in range(len(REACHES)):
            _regress(products[level], features[window, level])
    return features.reshape(-1, FEATURES)


@subroutine
def _regress(products: np.ndarray, features: np.ndarray) -> None:
    """Fill in four weights and the root-mean-square error, by Gauss-Jordan elimination."""
    count = products[0, 0]
    for pivot in range(TERMS - 1):
        if pivot > 0:
            products[pivot, pivot] += RIDGE
        for row in range(TERMS):
            if row != pivot:
                factor = products[row, pivot] / products[pivot, pivot]
                for column in range(TERMS):
                    products[row, column] -= factor * products[pivot, column]
    for pair in range(1, TERMS - 1):
        features[pair - 1] = products[pair, -1] / products[pair, pair]
    features[-1] = np.sqrt(max(products[-1, -1], 0) / count) / ERROR_UNIT
