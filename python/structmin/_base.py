"""What all taggers and classifiers share: their file, their weights and their labels."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from structmin import _marks
from structmin._files import File
from structmin._native import Model
from structmin._scoring import Tagged
from structmin._weights import SampleWeight, for_each

# A word, a dict of features, or the names of features.
Token = str | Mapping[Any, Any] | Iterable[str]
Sentence = Iterable[Token]


def tagged(
    guesses: Iterable[list[Any]], truths: Iterable[Iterable[Any]], sample_weight: SampleWeight
) -> list[Tagged]:
    pairs = list(zip(guesses, map(list, truths), strict=True))
    for index, (guess, truth) in enumerate(pairs):
        if len(guess) != len(truth):
            raise ValueError(f"sentence {index}: {len(guess)} tokens, but {len(truth)} labels")
    weights = for_each(sample_weight, len(pairs), "sentence")
    return [(*pair, weight) for pair, weight in zip(pairs, weights, strict=True)]


def token_accuracy(
    guesses: Iterable[list[Any]],
    truths: Iterable[Iterable[Any]],
    sample_weight: SampleWeight = None,
) -> float:
    right = known = 0.0
    for guess, truth, weight in tagged(guesses, truths, sample_weight):
        right += weight * sum(own == label for own, label in zip(guess, truth, strict=True))
        known += weight * sum(label is not None for label in truth)
    if known == 0:
        raise ValueError("there is no label to score")
    return right / known


class LinearModel(BaseEstimator):  # type: ignore[misc]
    _model: Model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self._model

    def _label(self, name: str) -> Any:
        """The label as it was given."""
        return name

    def _memo(self) -> str | None:
        """What its file must keep beside the model."""
        return None

    def save(self, path: File) -> None:
        """Writes the file at `path` that `structmin.load`, Rust and the command line read."""
        self._fitted().save(path, self._memo())

    @property
    def state_features_(self) -> dict[tuple[str, Any], float]:
        """The weight of each (attribute, label), unless it is zero."""
        return {
            (attribute, self._label(label)): value
            for attribute, previous, label, value in self._fitted().weights()
            if attribute is not None and previous is None
        }

    @property
    def training_(self) -> dict[str, Any]:
        """How it was trained, with the `objective` and its proved `lower_bound`."""
        return dict(json.loads(self._fitted().training()))


class SequenceModel(LinearModel):
    unlabelled: _marks.Unlabelled = None

    def _blanked(self, y: Iterable[Any]) -> Iterable[Any]:
        """With `None` for the tokens that the fitted model takes to have no label."""
        return _marks.blanked(y, _marks.of_model(self._fitted(), self.unlabelled))

    def save_crfsuite(self, path: File) -> None:
        """Writes `path` for CRFsuite, which gives the likeliest tags and keeps to no scheme."""
        self._fitted().save_crfsuite(path)

    @property
    def classes_(self) -> list[Any]:
        return [self._label(name) for name in self._fitted().labels()]

    @property
    def transition_features_(self) -> dict[tuple[Any, Any], float]:
        """The weight of each (label, next label), unless it is zero."""
        return {
            (self._label(previous), self._label(label)): value
            for attribute, previous, label, value in self._fitted().weights()
            if attribute is None and previous is not None
        }
