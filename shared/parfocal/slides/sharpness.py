"""How much detail a camera frame holds, octave by octave, and where a piece of one lies."""

import cv2
import numpy as np

OCTAVES = 4
WORKING_SIDE = 2048
# Mean square of an octave, in units of the frame's brightness, above which it is not just noise.
DETAIL_FLOOR = 2e-5


def luminance(image: np.ndarray) -> np.ndarray:
    """Give an RGB image's grey relative to its mean, so that the lamp does not matter."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return grey * (1 / max(cv2.mean(grey)[0], 32))


def octave_energies(image: np.ndarray) -> np.ndarray:
    """Measure the mean square of each octave of detail, from fine to coarse.

    The finest octave is left out: it is mostly noise.
    """
    level = cv2.pyrDown(luminance(image))
    while max(level.shape) > WORKING_SIDE / 2:
        level = cv2.pyrDown(level)
    energies = []
    for _ in range(OCTAVES):
        smaller = cv2.pyrDown(level)
        band = level - cv2.pyrUp(smaller, dstsize=level.shape[::-1])
        inner = band[2:-2, 2:-2] if min(band.shape) > 8 else band  # the vignette's slope ends here
        energies.append(cv2.norm(inner, cv2.NORM_L2SQR) / inner.size)
        level = smaller
    return np.array(energies)


def focus_score(energies: np.ndarray) -> float:
    """Score a frame's `octave_energies`; the score is greatest in focus.

    Coarse octaves lead the way from afar, and fine ones make the peak.
    """
    return float(np.log(energies + DETAIL_FLOOR / 10).mean())


def has_detail(energies: np.ndarray) -> bool:
    """Tell whether a frame's `octave_energies` show more than noise."""
    return bool(energies[1:].max() > DETAIL_FLOOR)


def crispness(energies: np.ndarray) -> float:
    """Divide fine detail by coarse, which depends on focus far more than on how much is in view."""
    return float(energies[0] / (energies[2] + DETAIL_FLOOR / 10))


def find_piece(piece: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, float]:
    """Find an RGB piece's middle relative to an image's middle, and give their correlation."""
    scores = cv2.matchTemplate(_band(image), _band(piece), cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    rows, columns = scores.shape
    if not (0 < x < columns - 1 and 0 < y < rows - 1):
        return np.zeros(2), 0
    peak = (x + vertex(scores[y, x - 1 : x + 2]), y + vertex(scores[y - 1 : y + 2, x]))
    return np.subtract(peak, ((columns - 1) / 2, (rows - 1) / 2)), best


def middle(image: np.ndarray, share: float) -> np.ndarray:
    """Cut out the central part of an image, `share` of its width and height."""
    top, left = (round(side * (1 - share) / 2) for side in image.shape[:2])
    return image[top : image.shape[0] - top, left : image.shape[1] - left]


def vertex(values: np.ndarray) -> float:
    """Find the top of the parabola through three evenly spaced values, in steps from the second."""
    before, at, after = values
    bend = before - 2 * at + after
    return float((before - after) / (2 * bend)) if bend < 0 else 0


def _band(image: np.ndarray) -> np.ndarray:
    grey = luminance(image)
    return cv2.GaussianBlur(grey, (0, 0), 1.2) - cv2.blur(grey, (25, 25))
