"""The L*u*v* colour space, in which equal distances look about equally different."""

import numpy as np

from parfocal.compiled import kernel

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_WHITE_U, _WHITE_V = 0.19784, 0.46834  # chromaticity of D65


@kernel("uint8[:, :, :]")
def to_luv(image: np.ndarray) -> np.ndarray:
    """Convert sRGB bytes to L*u*v*. OpenCV's own spends 60 ms on tables when first called."""
    colours = np.empty(image.shape, np.float32)
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            red = _LINEAR[image[row, column, 0]]
            green = _LINEAR[image[row, column, 1]]
            blue = _LINEAR[image[row, column, 2]]
            x = 0.412453 * red + 0.357580 * green + 0.180423 * blue
            y = 0.212671 * red + 0.715160 * green + 0.072169 * blue
            z = 0.019334 * red + 0.119193 * green + 0.950227 * blue
            lightness = 116 * np.float32(y) ** np.float32(1 / 3) - 16 if y > 0.008856 else 903.3 * y
            share = 1 / max(x + 15 * y + 3 * z, 1e-9)
            colours[row, column, 0] = lightness
            colours[row, column, 1] = 13 * lightness * (4 * x * share - _WHITE_U)
            colours[row, column, 2] = 13 * lightness * (9 * y * share - _WHITE_V)
    return colours
