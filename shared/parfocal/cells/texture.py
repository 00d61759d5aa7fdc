"""Chromatin texture as a multiresolution simultaneous autoregressive model (MRSAR).

Within a window, each pixel is predicted from four pairs of opposite neighbours on the edge of
its 5x5, 7x7 or 9x9 neighbourhood. Four weights and an error for each size make 15 features.
A texture is their distribution over the windows of a nucleus, packed as the mean and a
covariance of low rank: `axes.T @ axes + residual * identity`.

Mao and Jain, Pattern Recognition 25(2), 1992; Comaniciu, Meer, Xu and Tyler, "Retrieval
performance improvement through low rank corrections", 1999.
"""

import numpy as np

from parfocal.compiled import kernel

REACHES = (2, 3, 4)  # from the centre to the edge of each neighbourhood
FEATURES = 5 * len(REACHES)
RANK = 4
TEXTURE_LENGTH = FEATURES + RANK * FEATURES + 1

TILE = 7  # windows are 3x3 tiles, one tile apart
ERROR_UNIT = 50.0  # grey levels; makes the error vary about as much as a weight does
LEAST_VARIANCE = 1e-4  # keeps the covariance of a nucleus with few windows invertible
RIDGE = 1e-3  # keeps the least squares of a flat window solvable


def window_features(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(windows, FEATURES), from the masked pixels of the windows that are mostly in the mask."""
    margin = max(REACHES)
    centred = np.pad(grey.astype(np.float64) - grey[mask].mean(), margin, mode="reflect")
    features = []
    for reach in REACHES:
        products = _window_sums(_tile_products(centred, np.pad(mask, margin), reach))
        counts = products[:, 5, 5]
        features.append(_least_squares(products[counts >= counts.max() / 2]))
    return np.hstack(features)


def pack_texture(features: np.ndarray) -> np.ndarray:
    """The TEXTURE_LENGTH numbers that stand for the distribution of (n, FEATURES) features."""
    variances, directions = np.linalg.eigh(np.cov(features, rowvar=False, bias=True))
    residual = variances[:-RANK].mean()
    axes = directions[:, -RANK:] * np.sqrt(np.maximum(variances[-RANK:] - residual, 0))
    return np.concatenate([features.mean(axis=0), axes.T.ravel(), [residual + LEAST_VARIANCE]])


def unpack_texture(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the orthogonal axes and the residual variance, of one texture or of many."""
    packed = packed.astype(np.float64)
    axes = packed[..., FEATURES:-1].reshape(*packed.shape[:-1], RANK, FEATURES)
    return packed[..., :FEATURES], axes, packed[..., -1]


def mahalanobis(query: np.ndarray, references: np.ndarray) -> np.ndarray:
    """From the query's mean to each reference, under the reference's covariance."""
    means, axes, residuals = unpack_texture(references)
    gaps = means - query[:FEATURES]
    variances = np.einsum("nrf,nrf->nr", axes, axes) + residuals[:, None]
    along_axes = (np.einsum("nrf,nf->nr", axes, gaps) ** 2 / variances).sum(axis=1)
    return np.sqrt(np.maximum(np.einsum("nf,nf->n", gaps, gaps) - along_axes, 0) / residuals)


def bhattacharyya(query: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Between the query's distribution and each reference's, covariances included.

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


def _window_sums(tiles: np.ndarray) -> np.ndarray:
    rows = tiles[:-2] + tiles[1:-1] + tiles[2:]
    return (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]).reshape(-1, 6, 6)


def _least_squares(products: np.ndarray) -> np.ndarray:
    """Each window's four weights and its root-mean-square error, about the window's own mean."""
    moments = products / products[:, 5:, 5:]
    covariance = moments[:, :5, :5] - moments[:, :5, 5:] * moments[:, 5:, :5]
    with_centre = covariance[:, :4, 4:]
    weights = np.linalg.solve(covariance[:, :4, :4] + RIDGE * np.eye(4), with_centre)
    variance = covariance[:, 4, 4] - (weights * with_centre).sum(axis=(1, 2))
    return np.column_stack([weights[:, :, 0], np.sqrt(np.maximum(variance, 0)) / ERROR_UNIT])


@kernel
def _tile_products(grey: np.ndarray, mask: np.ndarray, reach: int) -> np.ndarray:
    """For each tile, the summed products of: four neighbour pairs, the centre, and 1."""
    height, width = grey.shape
    tiles = np.zeros((height // TILE + 3, width // TILE + 3, 6, 6))
    for y in range(height):
        for x in range(width):
            if mask[y, x]:
                terms = (
                    grey[y, x - reach] + grey[y, x + reach],
                    grey[y - reach, x] + grey[y + reach, x],
                    grey[y - reach, x - reach] + grey[y + reach, x + reach],
                    grey[y - reach, x + reach] + grey[y + reach, x - reach],
                    grey[y, x],
                    1.0,
                )
                for i in range(6):
                    for j in range(6):
                        tiles[y // TILE + 1, x // TILE + 1, i, j] += terms[i] * terms[j]
    return tiles
