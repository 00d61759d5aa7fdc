"""Cross-validating a library, a step for each fold."""

import numpy as np

from parfocal.cells.description import VERSION
from parfocal.cells.evaluation import Score, judge_fold, plan_folds, summarise
from parfocal.contracts.libraries import (
    EvaluateLibrary,
    Evaluation,
    EvaluationStep,
    JudgeFold,
    Library,
    Scores,
    SummariseFolds,
    Suspect,
)
from parfocal.errors import BadInput, Conflict
from parfocal.jobs.outcomes import Finish, Part, Split
from parfocal.runtime.service import Context
from parfocal.store import jobs
from parfocal.store.libraries import LIBRARIES, Chunk, cells_of, read_chunks, sample

CELLS_PER_CLASS = 1000  # the paper's metric compares every pair
SUSPECTS = 50


def plan(context: Context, command: EvaluateLibrary) -> Split:
    """Split a library's cells into folds, and give a step for each."""
    _, cells = _cells(context, command)
    fold_of = plan_folds(cells.labels, cells.cases.astype(str), command.folds)
    same = {"library": command.library, "sample": cells.key()}
    steps = [
        JudgeFold(number=fold, held=np.flatnonzero(fold_of == fold).tolist(), **same)
        for fold in np.unique(fold_of).tolist()
    ]
    return Split(steps, SummariseFolds(**same))


def judge(context: Context, step: JudgeFold) -> Part:
    """Classify one fold's cells against the rest of the library."""
    _, cells = _cells(context, step)
    held = np.isin(np.arange(len(cells)), step.held)
    return Part(step.number, judge_fold(cells.vectors, cells.labels, cells.cases.astype(str), held))


def conclude(context: Context, step: SummariseFolds) -> Finish:
    """Sum the folds up into scores, and list the cells most likely mislabelled."""
    library, cells = _cells(context, step)
    result = summarise(cells.labels, list(jobs.parts(context.store, step.job_id)))
    looks = {cells.ids[suspect.row].decode(): suspect for suspect in result.suspects[:SUSPECTS]}
    evaluation = Evaluation(
        library=library.name,
        classes=result.classes,
        folds=result.folds,
        cells=len(cells),
        default=_scores(result.default),
        paper=_scores(result.paper),
        suspects=[
            Suspect(id=key, image=cell.image, label=cell.label, looks_like=looks[key].looks_like)
            for key, cell in cells_of(library).many(context.store, list(looks)).items()
        ],
    )
    return Finish(lambda _: evaluation)


def _cells(context: Context, step: EvaluateLibrary | EvaluationStep) -> tuple[Library, Chunk]:
    library = LIBRARIES.named(context.store, step.library)
    context.check_library(library, VERSION)
    cells = sample(read_chunks(context.store, library, library.chunks), CELLS_PER_CLASS)
    if cells is None:
        raise BadInput(f"library {library.name!r} has no cells to evaluate")
    if isinstance(step, EvaluationStep) and step.sample != cells.key():
        raise Conflict(f"library {library.name!r} changed meanwhile; evaluate it again")
    return library, cells


def _scores(score: Score) -> Scores:
    return Scores(confusion=score.confusion.tolist(), accuracy=score.accuracy, j=score.j)
