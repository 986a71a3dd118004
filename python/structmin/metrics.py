"""Scores of tagged sentences, in place of `sklearn_crfsuite.metrics`.

Each takes `y_true` and `y_pred`, which have a list of labels for each sentence. A `flat_` score is
scikit-learn's over all the tokens, and passes any other arguments on to it.
"""

from collections.abc import Iterable
from typing import Any

from sklearn import metrics

__all__ = [
    "flat_accuracy_score",
    "flat_classification_report",
    "flat_f1_score",
    "flat_fbeta_score",
    "flat_precision_score",
    "flat_recall_score",
    "sequence_accuracy_score",
]

_Labels = Iterable[Iterable[Any]]


def _paired(y_true: _Labels, y_pred: _Labels) -> list[tuple[list[Any], list[Any]]]:
    truths, guesses = [list(labels) for labels in y_true], [list(labels) for labels in y_pred]
    if len(truths) != len(guesses):
        raise ValueError(f"y_true has {len(truths)} sentences, but y_pred has {len(guesses)}")
    return list(zip(truths, guesses, strict=True))


def _flat(y_true: _Labels, y_pred: _Labels) -> tuple[list[Any], list[Any]]:
    truths, guesses = [], []
    for index, (truth, guess) in enumerate(_paired(y_true, y_pred)):
        if len(truth) != len(guess):
            raise ValueError(f"sentence {index}: {len(truth)} labels, but {len(guess)} predictions")
        truths += truth
        guesses += guess
    return truths, guesses


def flat_accuracy_score(y_true: _Labels, y_pred: _Labels) -> float:
    """The share of the tokens whose label in `y_pred` is that in `y_true`."""
    return float(metrics.accuracy_score(*_flat(y_true, y_pred)))


def flat_precision_score(y_true: _Labels, y_pred: _Labels, **kwargs: Any) -> Any:
    """The precision of `y_pred` against `y_true`, over tokens. `kwargs` go to scikit-learn."""
    return metrics.precision_score(*_flat(y_true, y_pred), **kwargs)


def flat_recall_score(y_true: _Labels, y_pred: _Labels, **kwargs: Any) -> Any:
    """The recall of `y_pred` against `y_true`, over tokens. `kwargs` go to scikit-learn."""
    return metrics.recall_score(*_flat(y_true, y_pred), **kwargs)


def flat_f1_score(y_true: _Labels, y_pred: _Labels, **kwargs: Any) -> Any:
    """The F1 of `y_pred` against `y_true`, over tokens and not chunks.

    `kwargs` go to scikit-learn.
    """
    return metrics.f1_score(*_flat(y_true, y_pred), **kwargs)


def flat_fbeta_score(y_true: _Labels, y_pred: _Labels, beta: float, **kwargs: Any) -> Any:
    """The F-score of `y_pred` against `y_true`, over tokens.

    Recall counts `beta` times as much as precision. `kwargs` go to scikit-learn.
    """
    return metrics.fbeta_score(*_flat(y_true, y_pred), beta=beta, **kwargs)


def flat_classification_report(
    y_true: _Labels, y_pred: _Labels, labels: Iterable[Any] | None = None, **kwargs: Any
) -> Any:
    """A table of the scores of `y_pred` against `y_true`.

    It has a row for each of `labels`, by default for all. `kwargs` go to scikit-learn.
    """
    return metrics.classification_report(*_flat(y_true, y_pred), labels=labels, **kwargs)


def sequence_accuracy_score(y_true: _Labels, y_pred: _Labels) -> float:
    """The share of the sentences of `y_pred` that equal those of `y_true`, or 0 of none."""
    pairs = _paired(y_true, y_pred)
    return sum(truth == guess for truth, guess in pairs) / max(len(pairs), 1)
