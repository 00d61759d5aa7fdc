"""Three classes of tissue, from a Gaussian mixture of its colours that is fitted by EM."""

import cv2
import numpy as np

NUCLEAR, STROMA, LUMEN = CLASSES = range(3)  # from dark to pale

DETAIL_SIGMA = 2.0  # melts single nuclei into the bands that they form
SURROUND_SIGMA = 5.0
DARK_LEVEL = 2.0  # keeps the logarithm of black pixels quiet
FLAT_CONTRAST = 0.004  # in log brightness; anything fainter is glass or noise
FAINT_SHARE = 0.4  # and so is what falls far below this share of the picture's usual contrast
EM_SAMPLES = 3000
EM_STEPS = 5
COLOUR_NOISE = 0.2  # a variance, so that a difference in hue must be a clear one to count
CLEANER = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))


def local_colours(rgb: np.ndarray) -> np.ndarray:
    """Measure each pixel's colour against its surroundings, in units of the contrast there.

    The classes then depend little on lamp, tone curve or depth of stain, nor on what else happens
    to be in the picture, which differs between a field and a patch of the slide.
    """
    logarithm = cv2.log(blur(rgb.astype(np.float32), DETAIL_SIGMA) + DARK_LEVEL)
    colours = logarithm - blur(logarithm, SURROUND_SIGMA)
    variance = blur(brightness(colours) ** 2, SURROUND_SIGMA)
    floor = FLAT_CONTRAST**2 + FAINT_SHARE**2 * float(np.median(variance))
    return colours / np.sqrt(variance + floor)[..., None]


def brightness(colours: np.ndarray) -> np.ndarray:
    """Give the luma of RGB colours."""
    return cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)


def classify(colours: np.ndarray) -> np.ndarray:
    """Find each pixel's most probable class."""
    pixels = colours.reshape(-1, 3)
    samples = pixels[np.linspace(0, len(pixels) - 1, EM_SAMPLES).astype(int)].astype(float)
    # Starting from thirds by brightness makes the fit repeatable, and names the classes.
    ranks = samples.sum(axis=1).argsort(kind="stable").argsort()
    memberships = np.eye(len(CLASSES))[:, ranks * len(CLASSES) // len(ranks)]
    for _ in range(EM_STEPS):
        slopes, offsets = _maximise(samples, memberships)
        memberships = _expect(slopes @ samples.T + offsets)
    return (slopes @ pixels.T + offsets).argmax(axis=0).reshape(colours.shape[:2])


def cleaned(mask: np.ndarray) -> np.ndarray:
    """Rid a mask of specks, threads and pinholes, and give it as uint8."""
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, CLEANER)
    return cv2.morphologyEx(opened, cv2.MORPH_CLOSE, CLEANER)


def _maximise(samples: np.ndarray, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # The classes share a covariance, so each one's log probability is linear in colour.
    sizes = memberships.sum(axis=1, keepdims=True)
    means = memberships @ samples / sizes
    covariance = (samples.T @ samples - means.T @ (sizes * means)) / len(samples)
    slopes = means @ np.linalg.inv(covariance + COLOUR_NOISE * np.eye(3))
    return slopes, np.log(sizes) - (slopes * means).sum(axis=1, keepdims=True) / 2


def _expect(log_probabilities: np.ndarray) -> np.ndarray:
    probabilities = np.exp(log_probabilities - log_probabilities.max(axis=0))
    return probabilities / probabilities.sum(axis=0)


def blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    """Apply a Gaussian blur, with `sigma` in pixels."""
    return cv2.GaussianBlur(picture, (2 * round(2.5 * sigma) + 1,) * 2, sigma)
