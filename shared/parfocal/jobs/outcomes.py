"""What the handler of a step returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from parfocal.contracts.message import Step
from parfocal.store.arrays import Arrays
from parfocal.store.transaction import Transaction


@dataclass(frozen=True)
class Split:
    """Share the work out. `last` runs once each of `steps` has returned its Part."""

    steps: Sequence[Step]
    last: Step


@dataclass(frozen=True)
class Part:
    """Kept with the job, out of everyone's sight, for the last step to gather."""

    number: int
    arrays: Arrays


@dataclass(frozen=True)
class Finish:
    """`write` runs in the transaction that ends the job, perhaps again, and gives its result."""

    write: Callable[[Transaction], object]


Outcome = Split | Part | Finish
