"""Confusion matrices."""

import numpy as np

from parfocal.contracts.libraries import Evaluation, Scores
from parfocal.pictures import canvas

SQUARE = 46
RIGHT, WRONG, UNDECIDED = (20, 110, 170), (200, 50, 40), canvas.MUTED


def draw_evaluation(evaluation: Evaluation) -> np.ndarray:
    """Draw each metric's confusion matrix, side by side."""
    title = f"{evaluation.library}: {evaluation.cells:,} cells in {evaluation.folds} folds"
    note = "A row for each true class, a column for each suggestion."
    matrices = [
        canvas.labelled(
            _matrix(evaluation.classes, scores),
            name,
            f"{scores.accuracy:.1%} right, J = {scores.j:.3f} of {len(evaluation.classes)}",
        )
        for name, scores in evaluation.titled_scores()
    ]
    captions = [canvas.caption(title, 20), canvas.caption(note, 14, canvas.MUTED)]
    return canvas.stacked([*captions, canvas.in_a_row(matrices)])


def _matrix(classes: list[str], scores: Scores) -> np.ndarray:
    columns = np.rot90(_names([*classes, "no decision"], right_aligned=False))
    rows = _names(classes, right_aligned=True)
    grid = canvas.blank(SQUARE * (len(classes) + 1), SQUARE * len(classes))
    for row, counts in enumerate(scores.confusion):
        for column, count in enumerate(counts):
            hue = RIGHT if row == column else UNDECIDED if column == len(classes) else WRONG
            strength = np.sqrt(count / sum(counts))  # so that a few mistakes still show
            top, left = row * SQUARE, column * SQUARE
            shade = 245 + strength * (np.array(hue) - 245)
            grid[top + 1 : top + SQUARE, left + 1 : left + SQUARE] = shade
            if count:
                ink = canvas.PAPER if strength > 0.6 else canvas.INK
                canvas.write(grid, str(count), (left + SQUARE / 2, top + SQUARE / 2), 15, ink)
    corner = canvas.blank(rows.shape[1], len(columns))
    return np.vstack([np.hstack([corner, columns]), np.hstack([rows, grid])])


def _names(names: list[str], right_aligned: bool) -> np.ndarray:
    widths = [canvas.text_width(name, 15) + 12 for name in names]
    strip = canvas.blank(max(widths), SQUARE * len(names))
    for row, (name, width) in enumerate(zip(names, widths, strict=True)):
        x = max(widths) - width / 2 if right_aligned else width / 2
        canvas.write(strip, name, (x, (row + 0.5) * SQUARE), 15)
    return strip
