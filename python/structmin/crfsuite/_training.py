"""Trains with CRFsuite's parameters, for both `Trainer` and `structmin.CRF`."""

import warnings
from collections.abc import Callable, Iterable
from math import inf

from structmin._native import Corpus, Model, Options
from structmin.crfsuite._log import Log, Outcomes
from structmin.crfsuite._parameters import DEFAULTS, NO_LIMIT, Parameters

# The proved gap at which training ends, with and without a limit on iterations.
ROUGH_GAP, CLOSE_GAP = 1e-2, 1e-3
MAX_PASSES = 1000

LIKELIHOOD = ("lbfgs", "l2sgd")


class Training:
    """One run. `given` has only the parameters that the user set."""

    def __init__(self, algorithm: str, given: Parameters, message: Callable[[str], object]) -> None:
        self.is_hinge = algorithm not in LIKELIHOOD
        self.parameters = DEFAULTS["lbfgs"] | given
        for name in ["c1", "c2"]:
            value = self.parameters[name]
            if not 0 <= value < inf:
                raise ValueError(f"{name} must be finite and not negative, but is {value}")
        if self.is_hinge:
            warnings.warn(
                f"structmin has no {algorithm!r}: it trains a structural SVM, by the hinge loss",
                stacklevel=3,
            )
        self.log = Log(message)
        self.log.begin(self.parameters)

    def _options(self, corpus: Corpus) -> Options:
        parameters = self.parameters
        c1, c2, limit = parameters["c1"], parameters["c2"], parameters["max_iterations"]
        # To CRFsuite's L-BFGS, 0 is no limit either.
        passes, tolerance = None if limit in (0, NO_LIMIT) else limit, None
        if not self.is_hinge and c1 + c2 > 0 and corpus.num_unlabelled() == 0:
            passes, tolerance = (passes, ROUGH_GAP) if passes else (MAX_PASSES, CLOSE_GAP)
        return Options(
            loss="hinge" if self.is_hinge else "log",
            lambda_=None if self.is_hinge else 2 * c2 / corpus.num_copies(),
            l1=None if self.is_hinge else c1 / corpus.num_copies(),
            passes=passes,
            tolerance=tolerance,
            min_frequency=parameters["feature.minfreq"],
            pairs="all" if parameters["feature.possible_states"] else "seen",
            transitions="all" if parameters["feature.possible_transitions"] else "seen",
            raw_features=True,
        )

    def fit(
        self, corpus: Corpus, report: Callable[[float, float, float | None], object] | None = None
    ) -> Model:
        """`report` is told of the progress too, and a true answer ends the training."""

        def tell(passes: float, objective: float, lower_bound: float | None) -> object:
            self.log.progress(passes, objective, lower_bound)
            return None if report is None else report(passes, objective, lower_bound)

        for warning in corpus.warnings():
            warnings.warn(warning, stacklevel=3)
        loss = "hinge" if self.is_hinge else "log"
        self.log.prepared(f"structmin minimises the {loss} loss", len(corpus))
        return corpus.fit(self._options(corpus), tell)

    def finish(self, model: Model, outcomes: Outcomes) -> None:
        """Reports on the model. Its log then waits to hear that it is stored."""
        # A program that only tags should not wait for this import.
        import json

        record = json.loads(model.training())
        for warning in record.get("warnings", []):
            warnings.warn(warning, stacklevel=3)
        self.log.trained(model, record, outcomes)


def warn_of_unused(names: Iterable[str], noun: str) -> None:
    if listed := ", ".join(names):
        warnings.warn(f"these {noun} have no effect: {listed}", stacklevel=3)
