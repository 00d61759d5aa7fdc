"""Time m2stitch on a folder of tiles, in an interpreter that need not have Parfocal.

python m2stitch_peer.py FOLDER COLUMNS REACH_PERCENT
"""

import csv
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import m2stitch
import numpy as np
from PIL import Image


def inputs(tiles: np.ndarray) -> Iterator[tuple[str, np.ndarray, float]]:
    """Ever more help, with the correlation to ask for: it often refuses bright-field tiles."""
    yield "raw", tiles, 0.5
    yield "less their mean", tiles - tiles.mean(axis=(1, 2), keepdims=True), 0.5
    flat = tiles / tiles.mean(axis=0)
    yield "flat-fielded", flat - flat.mean(axis=(1, 2), keepdims=True), 0.1


def main() -> None:
    folder, columns, reach = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
    listed = list(csv.DictReader((folder / "positions.csv").read_text("utf-8-sig").splitlines()))
    tiles = np.array([Image.open(folder / row["file"]).convert("L") for row in listed], float)
    stage = np.array([(row["y"], row["x"]) for row in listed], float)
    rows, cols = np.divmod(np.arange(len(tiles)), columns)
    for name, images, threshold in inputs(tiles):
        start = time.process_time()
        try:
            grid, _ = m2stitch.stitch_images(
                images,
                rows,
                cols,
                position_initial_guess=stage,
                overlap_diff_threshold=reach,
                row_col_transpose=False,
                ncc_threshold=threshold,
            )
        except AssertionError, ValueError:
            continue
        cpu_s, positions = time.process_time() - start, grid[["x_pos", "y_pos"]].to_numpy(float)
        print(json.dumps({"input": name, "cpu_s": cpu_s, "positions": positions.tolist()}))
        return
    print("{}")


if __name__ == "__main__":
    main()
