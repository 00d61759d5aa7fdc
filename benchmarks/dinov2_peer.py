"""The peer for naming cells: DINOv2-small in PyTorch, under LDA. It needs `make peers`."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from parfocal.images.picture import read_picture
from parfocal.pretrained import REPOSITORY, REVISION

IS_INSTALLED = all(map(find_spec, ("torch", "transformers")))
SIDE_PX, PIXEL_UM = 196, 0.1
MIDDLE = slice(4, 10)  # of 14 tiles

Known = tuple[Path, float, str]  # an image, its pixel size in µm, and its label


def embed(image: np.ndarray, pixel_size_um: float = PIXEL_UM) -> np.ndarray:
    """The class token and the mean of the middle tiles, of the image's middle over its glass."""
    import torch

    height, width = image.shape[:2]
    side = round(SIDE_PX * PIXEL_UM / pixel_size_um)
    middle = cv2.getRectSubPix(image, (side, side), ((width - 1) / 2, (height - 1) / 2))
    crop = cv2.resize(middle, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
    light = np.minimum(crop / np.percentile(image[::4, ::4], 95, axis=(0, 1)), 1)
    pixels = ((light - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).astype(np.float32)
    with torch.inference_mode():
        tokens = _network()(torch.from_numpy(pixels).permute(2, 0, 1)[None])[0][0].numpy()
    return np.append(tokens[0], tokens[1:].reshape(14, 14, -1)[MIDDLE, MIDDLE].mean(axis=(0, 1)))


def name(library: Sequence[Known], queries: Sequence[Known]) -> np.ndarray:
    """The peer's class for each query. It always answers."""
    known, asked = ([_of_file(file, um) for file, um, _ in cells] for cells in (library, queries))
    classifier = LinearDiscriminantAnalysis("lsqr", shrinkage="auto")
    return classifier.fit(known, [label for *_, label in library]).predict(asked)


@cache
def _of_file(file: Path, pixel_size_um: float) -> np.ndarray:
    return embed(read_picture(file), pixel_size_um)


@cache
def _network():
    import torch
    import transformers

    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()
    return transformers.AutoModel.from_pretrained(REPOSITORY, revision=REVISION).eval()
