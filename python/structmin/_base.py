"""What the taggers share: predicting, scoring and looking inside."""

import json
import sys
import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from structmin._native import Corpus, Model, Options

# A word, a dict of features, or the names of features.
Token = str | Mapping[Any, Any] | Iterable[str]
Sentence = Iterable[Token]
Labels = Iterable[str | None]


def print_progress(passes: float, objective: float, lower_bound: float | None) -> None:
    bound = "" if lower_bound is None else f", optimum at least {lower_bound:.6f}"
    print(f"{passes:6.1f} passes: objective {objective:.6f}{bound}", file=sys.stderr)


class SequenceModel(BaseEstimator):  # type: ignore[misc]
    # Whether predictions are legal in the scheme of the training tags.
    _keeps_scheme: ClassVar[bool]
    _model: Model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self._model

    def _train(self, corpus: Corpus, options: Options, threads: int, verbose: bool) -> None:
        self._model = corpus.fit(options, threads, print_progress if verbose else None)
        for warning in self.training_.get("warnings", []):
            warnings.warn(warning, stacklevel=3)

    def predict_single(self, xseq: Sentence) -> list[str]:
        """The best labels of one sentence."""
        return self._fitted().predict([xseq], self._keeps_scheme)[0]

    def predict_marginals_single(self, xseq: Sentence) -> list[dict[str, float]]:
        """For each token of one sentence, the probability of each label."""
        return self._fitted().marginals([xseq], self._keeps_scheme)[0]

    def score(self, X: Iterable[Sentence], y: Iterable[Labels]) -> float:
        """The share of the known labels that are predicted rightly."""
        right = known = 0
        guesses = self._fitted().predict(X, self._keeps_scheme)
        for index, (guess, truth) in enumerate(zip(guesses, map(list, y), strict=True)):
            if len(guess) != len(truth):
                raise ValueError(f"sentence {index}: {len(guess)} tokens, but {len(truth)} labels")
            right += sum(own == label for own, label in zip(guess, truth, strict=True))
            known += sum(label is not None for label in truth)
        if known == 0:
            raise ValueError("there is no label to score")
        return right / known

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the file that `structmin.load`, Rust and the command line read."""
        self._fitted().save(path)

    @property
    def classes_(self) -> list[str]:
        return self._fitted().labels()

    @property
    def state_features_(self) -> dict[tuple[str, str], float]:
        """The weight of each (attribute, label), unless it is zero."""
        return {
            (attribute, label): value
            for attribute, previous, label, value in self._fitted().weights()
            if attribute is not None and previous is None
        }

    @property
    def transition_features_(self) -> dict[tuple[str, str], float]:
        """The weight of each (label, next label), unless it is zero."""
        return {
            (previous, label): value
            for attribute, previous, label, value in self._fitted().weights()
            if attribute is None and previous is not None
        }

    @property
    def training_(self) -> dict[str, Any]:
        """How it was trained, with the `objective` and its proved `lower_bound`."""
        return dict(json.loads(self._fitted().training()))
