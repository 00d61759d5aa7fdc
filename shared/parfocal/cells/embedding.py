"""What a pretrained network sees in a cell, once the stain and the surroundings are taken out."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from parfocal.cells.close_up import CloseUp

if TYPE_CHECKING:
    from parfocal.cells.network import Network

SIDE_PX, TILES = 224, 16  # of what the network is shown
CHROMATIN = np.array([0.85, 1.5, 0.55], np.float32)  # the density that every nucleus is given
PALEST_COLOUR = 0.25  # of the nucleus's mean density; a paler one would be blown up to noise
GLASS = 0.92
FADE_PX = 7  # from the cell to bare glass
KEPT = 192  # of a token's 384 numbers; the others add size and no accuracy


def embedding(view: CloseUp, network: Network) -> np.ndarray:
    """Average the tokens over the cell's parts. Late layers know forms, and middle ones grain."""
    own = view.nuclear_density()
    gains = CHROMATIN / np.maximum(own, max(PALEST_COLOUR * own.mean(), 0.05))
    grown = cv2.dilate(view.cell.astype(np.float32), np.ones((FADE_PX, FADE_PX), np.uint8))
    presence = cv2.blur(grown, (FADE_PX, FADE_PX))
    light = np.minimum(GLASS * np.exp(-gains * presence[..., None] * view.density()), 1)
    shown = _reduced(presence, TILES) > 0  # tiles of bare glass would only cost time
    layers = network.tokens(_reduced(light, SIDE_PX), shown)[..., :KEPT]
    nucleus, cell = (_reduced(mask, TILES)[shown] + 1e-4 for mask in (view.nucleus, view.cell))
    cytoplasm = cell - 0.98 * nucleus  # a bare nucleus stands in for it
    parts = ((12, cell), (10, nucleus), (10, cytoplasm), (8, cytoplasm))
    means = [part @ layers[layer - 1, 1:] / part.sum() for layer, part in parts]
    return np.concatenate([layers[-1, 0], *means])


def _reduced(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
