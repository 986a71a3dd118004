"""A replacement for `sklearn_crfsuite.CRF`."""

import os
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structmin import _marks, _run, _weights
from structmin._base import Sentence, SequenceModel, read_model, token_accuracy
from structmin._native import Corpus, Model, Options
from structmin._progress import Callback
from structmin._task import has_dev
from structmin._types import Request

Labels = Iterable[str | int | None]

# CRFsuite's defaults.
C1, C2 = 0.0, 1.0

# The proved gap at which training ends, with and without a limit on iterations.
ROUGH_GAP, CLOSE_GAP = 1e-2, 1e-3
MAX_PASSES = 1000

# These steer CRFsuite's own optimisers, or its files.
UNUSED = (
    "num_memories epsilon period delta linesearch max_linesearch calibration_eta calibration_rate "
    "calibration_samples calibration_candidates calibration_max_trials pa_type c error_sensitive "
    "averaging variance gamma trainer_cls"
).split()


class CRF(SequenceModel):
    """A linear-chain CRF with the arguments, the features and the optimum of sklearn-crfsuite's.

    `max_iterations` limits the passes over the data. Training ends sooner once it is proved to be
    within 1% of the optimum, or without that limit within 0.1%. `unlabelled` is as in `Tagger`.
    """

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: str | None = None,
        max_linesearch: int | None = None,
        calibration_eta: float | None = None,
        calibration_rate: float | None = None,
        calibration_samples: int | None = None,
        calibration_candidates: int | None = None,
        calibration_max_trials: int | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        verbose: bool = False,
        model_filename: str | os.PathLike[str] | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: type | None = None,
        unlabelled: _marks.Unlabelled = None,
    ) -> None:
        self.algorithm = algorithm
        self.min_freq = min_freq
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.c1 = c1
        self.c2 = c2
        self.max_iterations = max_iterations
        self.num_memories = num_memories
        self.epsilon = epsilon
        self.period = period
        self.delta = delta
        self.linesearch = linesearch
        self.max_linesearch = max_linesearch
        self.calibration_eta = calibration_eta
        self.calibration_rate = calibration_rate
        self.calibration_samples = calibration_samples
        self.calibration_candidates = calibration_candidates
        self.calibration_max_trials = calibration_max_trials
        self.pa_type = pa_type
        self.c = c
        self.error_sensitive = error_sensitive
        self.averaging = averaging
        self.variance = variance
        self.gamma = gamma
        self.verbose = verbose
        self.model_filename = model_filename
        self.keep_tempfiles = keep_tempfiles
        self.trainer_cls = trainer_cls
        self.unlabelled = unlabelled

    def __sklearn_is_fitted__(self) -> bool:
        return super().__sklearn_is_fitted__() or (
            self.model_filename is not None and os.path.isfile(self.model_filename)
        )

    def _fitted(self) -> Model:
        is_unread = not hasattr(self, "_model") and self.__sklearn_is_fitted__()
        if is_unread and self.model_filename is not None:
            self._model = read_model(self.model_filename)
        return super()._fitted()

    def fit(
        self,
        X: Iterable[Sentence],
        y: Iterable[Labels],
        X_dev: Iterable[Sentence] | None = None,
        y_dev: Iterable[Labels] | None = None,
        *,
        sample_weight: _weights.SampleWeight = None,
        callback: Callback | None = None,
    ) -> "CRF":
        """Trains. As in CRFsuite, held-out data is only reported on, and changes no weight."""
        if self.algorithm not in (None, "lbfgs", "l2sgd"):
            raise ValueError(
                f"algorithm={self.algorithm!r} trains no CRF: for a margin, use structmin.Tagger"
            )
        has_dev(X_dev, y_dev)
        c1, c2 = C1 if self.c1 is None else self.c1, C2 if self.c2 is None else self.c2
        for name, value in [("c1", c1), ("c2", c2)]:
            if not 0 <= value < np.inf:
                raise ValueError(f"{name} must be finite and not negative, but is {value}")
        unused = [name for name in UNUSED if getattr(self, name) is not None]
        unused += ["keep_tempfiles"] if self.keep_tempfiles else []
        if unused:
            warnings.warn(f"these arguments have no effect: {', '.join(unused)}", stacklevel=2)

        copies = _weights.checked(sample_weight)
        corpus = Corpus(X, _marks.blanked(y), copies, unlabelled=_marks.named(self.unlabelled))
        is_limited = self.max_iterations is not None
        has_bound = c1 + c2 > 0 and corpus.num_unlabelled() == 0
        options = Options(
            loss="log",
            lambda_=2 * c2 / corpus.num_copies(),
            l1=c1 / corpus.num_copies(),
            passes=self.max_iterations if is_limited else MAX_PASSES if has_bound else None,
            tolerance=(ROUGH_GAP if is_limited else CLOSE_GAP) if has_bound else None,
            min_frequency=self.min_freq or 0.0,
            pairs="all" if self.all_possible_states else "seen",
            transitions="all" if self.all_possible_transitions else "seen",
            raw_features=True,
        )
        self._model = _run.fit(corpus, options, self.verbose, callback)
        _marks.warn_of_learned(self._model, self.unlabelled)
        if self.model_filename is not None:
            self.save(self.model_filename)
        if X_dev is not None and y_dev is not None:
            self.dev_score_ = self.score(X_dev, y_dev)
        return self

    def predict(self, X: Iterable[Sentence]) -> NDArray[Any]:
        """The best labels of each sentence, in an array of lists."""
        return array_of_lists(self._fitted().predict(request(X)))

    def predict_marginals(self, X: Iterable[Sentence]) -> NDArray[Any]:
        """For each token of each sentence, the probability of each label."""
        return array_of_lists(self._fitted().marginals(request(X)))

    def predict_single(self, xseq: Sentence) -> list[str]:
        """The best labels of one sentence."""
        return self._fitted().predict(request([xseq]))[0]

    def predict_marginals_single(self, xseq: Sentence) -> list[dict[str, float]]:
        """For each token of one sentence, the probability of each label."""
        return self._fitted().marginals(request([xseq]))[0]

    def score(
        self,
        X: Iterable[Sentence],
        y: Iterable[Labels],
        sample_weight: _weights.SampleWeight = None,
    ) -> float:
        """The share of the known labels that are predicted rightly."""
        return token_accuracy(self.predict(X), self._blanked(y), sample_weight)

    @property
    def attributes_(self) -> list[str]:
        """Those that have a weight."""
        return list(dict.fromkeys(attribute for attribute, _ in self.state_features_))

    @property
    def num_attributes_(self) -> int:
        return len(self.attributes_)

    @property
    def size_(self) -> int:
        """The bytes of the saved model."""
        return len(self._fitted().to_bytes())


def request(X: Iterable[Sentence]) -> Request:
    """CRFsuite knows no scheme of chunk tags, and no decoder but Viterbi."""
    return X, None, False, "best", 0


def array_of_lists(lists: list[list[Any]]) -> NDArray[Any]:
    """`np.array` would make a matrix of lists that happen to be equally long."""
    return np.fromiter(lists, dtype=object, count=len(lists))
