"""The scores that `scoring` can name."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from structmin._native import chunks

# A name, or a function of an estimator, `X` and `y`. `None` is accuracy.
Scoring = str | Callable[..., float] | None
# A sentence's predicted labels, its true ones, and its weight.
Tagged = tuple[list[str], list[Any], float]


def check(scoring: Scoring) -> None:
    if not (scoring is None or callable(scoring) or scoring in get_scorer_names()):
        raise ValueError(
            f"scoring must be a function or one of sklearn.metrics.get_scorer_names(), "
            f"but is {scoring!r}"
        )


def by_scorer(scoring: Scoring, estimator: object, X: Any, y: Any, weights: Any) -> float:
    """A function of the user's need not know of weights, unless there are some."""
    check(scoring)
    extra = {} if weights is None else {"sample_weight": weights}
    return float(get_scorer(scoring)(estimator, X, y, **extra))


def chunk_f1(sentences: list[Tagged]) -> float:
    right = total = 0.0
    for guess, truth, weight in sentences:
        # A token without a label could change any chunk.
        if None not in truth:
            found, real = set(chunks(guess)), set(chunks(truth))
            right += 2 * weight * len(found & real)
            total += weight * (len(found) + len(real))
    return right / total if total else 0.0


class Tokens(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts what it is given, so that a scorer of rows can score a tagger's tokens."""

    def __init__(self, classes: Any) -> None:
        self.classes = self.classes_ = classes

    def predict(self, X: Any) -> Any:
        return X


def of_tokens(name: str, sentences: list[Tagged], is_weighted: bool) -> float:
    known = [
        (*pair, weight)
        for guess, truth, weight in sentences
        for pair in zip(guess, truth, strict=True)
        if pair[1] is not None and weight > 0
    ]
    if not known:
        raise ValueError("there is no label to score")
    guesses, truths, weights = map(np.array, zip(*known, strict=True))
    tokens = Tokens(np.union1d(guesses, truths))
    try:
        return by_scorer(name, tokens, guesses, truths, weights if is_weighted else None)
    except AttributeError:
        raise ValueError(f"scoring={name!r} needs more than labels: pass a function") from None
