"""What a run tells its user while it trains."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from structmin._types import Report


@dataclass(frozen=True)
class Progress:
    """Where training stands. A `callback` gets one each time the solver measures its objective.

    Attributes:
        passes: The passes over the data so far, with those of the search for λ.
        objective: The lowest objective so far.
        lower_bound: What the optimum is proved not to be below, or `None`.
    """

    passes: float
    objective: float
    lower_bound: float | None


# A true answer ends the training.
Callback = Callable[[Progress], object]


def print_trial(loss: str, alpha: float, score: float) -> None:
    print(f"trial: {loss} loss, alpha {alpha:.3e}: held-out score {score:.4f}", file=sys.stderr)


def report(verbose: bool, callback: Callback | None = None) -> Report | None:
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function, but is {callback!r}")

    def tell(passes: float, objective: float, lower_bound: float | None) -> object:
        if verbose:
            bound = "" if lower_bound is None else f", optimum at least {lower_bound:.6f}"
            print(f"{passes:6.1f} passes: objective {objective:.6f}{bound}", file=sys.stderr)
        return None if callback is None else callback(Progress(passes, objective, lower_bound))

    return tell if verbose or callback is not None else None
