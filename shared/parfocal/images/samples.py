"""Samples of any depth to 8 bits."""

import numpy as np

CAMERA_DEPTHS = (8, 10, 12, 14, 16)


def peak_of(samples: np.ndarray) -> float:
    """Find the greatest finite sample, and at least 0."""
    return float(samples.max(initial=0, where=np.isfinite(samples)))


def white_for(peak: float, dtype: np.dtype) -> float:
    """Give the top of the least camera depth that holds the peak: bright fields fill theirs."""
    if dtype.kind == "f" and peak < 2:  # resampling overshoots 1 a little
        return 1
    return next((2**bits - 1 for bits in CAMERA_DEPTHS if peak < 2**bits), peak)


def to_8_bits(samples: np.ndarray, white: float | None = None) -> np.ndarray:
    """Scale samples so that `white` becomes 255. By default it is judged from their peak."""
    if samples.dtype == np.uint8 and white in (None, 255):
        return samples
    scaled = samples.astype(np.float32)
    scaled *= 255 / (white or white_for(peak_of(samples), samples.dtype))
    np.nan_to_num(scaled, copy=False).clip(0, 255, out=scaled)
    return np.rint(scaled, out=scaled).astype(np.uint8)
