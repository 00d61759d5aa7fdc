"""Where each thing lies in a description's vector."""

from parfocal.cells.fourier import HARMONICS
from parfocal.cells.texture import TEXTURE_LENGTH

# What the refusal checks read.
SCALE = 0  # the image's pixel size over the library's
SHARPNESS = 1
RED_CELL_DIAMETER = 2  # in library pixels; 0 where there is no estimate

# The paper's attributes, all of the nucleus.
AREA = 3  # in library pixels
COLOUR = slice(4, 7)  # L*u*v*
SHAPE = slice(COLOUR.stop, COLOUR.stop + 4 * HARMONICS)
TEXTURE = slice(SHAPE.stop, SHAPE.stop + TEXTURE_LENGTH)

# What the learned metric reads.
FEATURES = slice(TEXTURE.stop, None)
