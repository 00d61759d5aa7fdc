"""Where each thing lies in a description's vector."""

import numpy as np

from parfocal.cells.fourier import HARMONICS

TEXTURE_LENGTH = 76  # stated here, so that reading a vector loads no compiler
FLARE = 8  # grey levels that even black has, so that its logarithm is finite

# What tells of the microscope and the stain.
PIXEL_SIZE = 0  # in µm, whether it was stated or not
SHARPNESS = 1
RED_CELL_DIAMETER = 2  # in µm at that pixel size; 0 where there is no estimate
GLASS = slice(3, 6)  # the logarithm of its RGB
CHROMATIN = slice(6, 9)  # its optical density in each colour

# The paper's attributes, all of the nucleus.
AREA = 9  # in µm²
COLOUR = slice(10, 13)  # L*u*v*
SHAPE = slice(COLOUR.stop, COLOUR.stop + 4 * HARMONICS)
TEXTURE = slice(SHAPE.stop, SHAPE.stop + TEXTURE_LENGTH)

# What the learned metric reads: the built-in features, then a network's if there is one.
FEATURES = slice(TEXTURE.stop, None)

# Among the features.
FORM = slice(0, 35)
NUCLEAR_FORM = [0, 1, 11, 24]  # its radius, thickness and bays, and its share of the cell


def log_levels(rgb: np.ndarray) -> np.ndarray:
    """Take the logarithm of grey levels, as GLASS holds them."""
    return np.log(rgb + FLARE)
