"""Cross-validating a library."""

from parfocal.bus.service import Context, Finish
from parfocal.cells.description import VERSION
from parfocal.cells.evaluation import Score, evaluate
from parfocal.contracts.libraries import EvaluateLibrary, Evaluation, Scores, Suspect
from parfocal.errors import BadInput
from parfocal.store.libraries import LIBRARIES, cells_of, check_version, read_chunks, sample

CELLS_PER_CLASS = 1000  # the paper's metric compares every pair
SUSPECTS = 50


def evaluate_library(context: Context, command: EvaluateLibrary) -> Finish:
    library = LIBRARIES.named(context.store, command.library)
    check_version(library, VERSION)
    cells = sample(read_chunks(context.store, library, library.chunks), CELLS_PER_CLASS)
    if cells is None:
        raise BadInput(f"library {library.name!r} has no cells to evaluate")
    try:
        result = evaluate(cells.vectors, cells.labels, cells.cases.astype(str), folds=command.folds)
    except ValueError as error:
        raise BadInput(f"library {library.name!r} cannot be evaluated: {error}") from None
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


def _scores(score: Score) -> Scores:
    return Scores(confusion=score.confusion.tolist(), accuracy=score.accuracy, j=score.j)
