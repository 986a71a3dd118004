"""The classifier with structmin's own defaults."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import validate_data

from structmin import _rows, _run
from structmin._arrays import is_frame
from structmin._base import File, LinearModel
from structmin._labels import Names, text_of
from structmin._native import Corpus, Model, Table
from structmin._task import Task, has_dev
from structmin._types import Floats, Request


@dataclass
class Targets:
    """A label for each row, or a list of them."""

    rows: list[Any]
    are_sets: bool
    # The columns of a matrix of indicators.
    width: int | None = None

    @classmethod
    def of(cls, y: Any, are_sets: bool = False) -> "Targets":
        if y is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None")
        if isinstance(y, Iterator) or getattr(y, "ndim", None) == 1 and y.dtype == object:
            y = list(y)
        if isinstance(y, list | tuple) and any(
            isinstance(own, set | frozenset | list | tuple) for own in y
        ):
            is_ragged = len({len(own) if isinstance(own, list | tuple) else -1 for own in y}) > 1
            if is_ragged or isinstance(y[0], set | frozenset) or not set(np.ravel(y)) <= {0, 1}:
                return cls(list(y), True)
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        assert_all_finite(y, input_name="y")
        if y.ndim == 2 and (are_sets or type_of_target(y) == "multilabel-indicator"):
            if not np.isin(y, [0, 1]).all():
                raise ValueError("a matrix of labels may hold only 0 and 1")
            return cls([np.flatnonzero(row).tolist() for row in y], True, y.shape[1])
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        return cls([[own] for own in y.tolist()] if are_sets else y.tolist(), are_sets)

    def named(self, names: Names) -> Iterable[object]:
        return (
            names.of_each("row", self.rows) if self.are_sets else (names[own] for own in self.rows)
        )


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, Task):  # type: ignore[misc]
    """Gives each row a class or a set of labels. It chooses its loss and its λ on held-out rows.

    `X` is a dense or sparse matrix, a frame, or a list of dicts, of texts or of lists of words.
    `y` has a class for each row, a set of labels for each, or is a matrix of 0 and 1.

    The arguments are those of `structmin train`; `alpha` is its λ, and `n_jobs` its threads.
    """

    text_columns: Sequence[str] = ()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags

    def _adopt(self, model: Model) -> "Classifier":
        # A model from a file knows only its columns.
        self._form: _rows.Form | None = None
        self._width: int | None = None
        return super()._adopt(model)

    def _convert(
        self, given: tuple[_rows.Form, Any], table: Table | None, trained: _rows.Form | None
    ) -> Iterable[object]:
        """For a model of `table`, whose training data had the form `trained`."""
        form, X = given
        is_first = not hasattr(self, "n_features_in_") and not self.__sklearn_is_fitted__()
        is_numbered = table is None or all(name.isdigit() for name, _ in table.columns())
        if form == "texts":
            return _rows.of_texts(table, X)
        if form in ("dicts", "words"):
            has_text = table is not None and any(kind == "text" for _, kind in table.columns())
            if trained == "matrix" or form == "words" and (has_text or trained == "frame"):
                raise TypeError(f"X has {form}, but the model was trained on other features")
            is_table = table is not None and (has_text or trained == "frame")
            return _rows.of_dicts(table, X) if table and is_table else X
        if form == "frame" and table and (trained == "frame" or not is_numbered):
            if trained == "frame":
                validate_data(self, X, reset=is_first, skip_check_array=True)
            return _rows.of_frame(table, X)
        if trained in ("dicts", "words", "texts"):
            raise TypeError(f"X is a matrix, but the model was trained on {trained}")
        if trained is None and is_frame(X):
            X = X.to_numpy()
        own = None if trained == "matrix" else table
        matrices = _rows.matrices(self, X, is_first)
        return (_rows.of_matrix(own, matrix, trained is None) for matrix in matrices)

    def _examples(self, X: Any) -> Iterable[object]:
        model, given = self._fitted(), _rows.form_of(X)
        # With many named features, listing the columns would take longer than predicting.
        is_plain = self._form == given[0] and self._form in ("matrix", "dicts", "words")
        return self._convert(given, None if is_plain else model.table(), self._form)

    def _has_sets(self) -> bool:
        return self._fitted().kind() == "multilabel"

    def _truths(self, y: Any) -> Iterable[object]:
        return self._targets(y, self._has_sets()).named(Names())

    @staticmethod
    def _targets(y: Any, are_sets: bool) -> Targets:
        targets = Targets.of(y, are_sets)
        if targets.are_sets != are_sets:
            raise ValueError("y has sets of labels, but the model has one class for each row")
        return targets

    def fit(
        self,
        X: Any,
        y: Any,
        X_dev: Any = None,
        y_dev: Any = None,
        init: LinearModel | File | None = None,
    ) -> "Classifier":
        """Trains, and reads each of `X` and `y` only once.

        With a dev set it keeps the weights that do best there. `init` is a fitted classifier or its
        file, to continue from.
        """
        options, is_watched = self._options(), has_dev(X_dev, y_dev)
        width = getattr(init, "_width", None)
        base, names = self._begin(init)
        targets = Targets.of(y, base is not None and base.kind() == "multilabel")
        form, X = _rows.form_of(X)
        table = _rows.table_of(form, X, self.text_columns)
        corpus = Corpus(
            self._convert((form, X), table, form),
            targets.named(names),
            kind="multilabel" if targets.are_sets else "multiclass",
            base=base,
            table=table,
            min_count=self.min_count,
            threads=_run.threads(self.n_jobs),
        )
        if is_watched:
            rows = self._convert(_rows.form_of(X_dev), table and corpus.table(), form)
            corpus.set_dev(rows, self._targets(y_dev, targets.are_sets).named(Names()))
        self._train(corpus, options, base, names)
        self._form, self._width = form, targets.width and max(targets.width, width or 0)
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """In order. For a matrix of labels, the numbers of its columns."""
        labels = [self._label(name) for name in self._fitted().labels()]
        if self._width is not None:
            return np.arange(self._width)
        is_mixed = len({isinstance(label, str) for label in labels}) > 1
        return np.array(sorted(labels, key=str), object) if is_mixed else np.array(sorted(labels))

    def _request(self, X: Any) -> Request:
        return self._examples(X), None, True, _run.threads(self.n_jobs)

    def predict(self, X: Any) -> Any:
        """The best class of each row, or its best labels in the form that `y` had."""
        found, classes = self._fitted().predict(self._request(X)), self.classes_
        places = {text_of(label): place for place, label in enumerate(classes)}
        if not self._has_sets():
            return classes[[places[name] for [name] in found]]
        if self._width is None:
            return [[self._label(name) for name in row] for row in found]
        matrix = np.zeros((len(found), self._width), dtype=int)
        for row, names in zip(matrix, found, strict=True):
            row[[places[name] for name in names]] = 1
        return matrix

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`. Any loss but `log` needs `fit_confidence`."""
        names = [str(text_of(label)) for label in self.classes_]
        return self._fitted().probabilities(self._request(X), names).reshape(-1, len(names))

    def decode(
        self,
        X: Any,
        *,
        n_best: int | None = None,
        confidence: bool = False,
        marginals: bool = False,
    ) -> list[dict[str, Any]]:
        """For each row the fields of `structmin predict --json`."""
        return self._decode(self._examples(X), None, True, (n_best, confidence, marginals))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are exactly right."""
        guesses, are_sets = self._fitted().predict(self._request(X)), self._has_sets()
        truths: list[Any] = list(self._truths(y))
        if len(truths) != len(guesses):
            raise ValueError(f"X has {len(guesses)} rows, but y has {len(truths)}")
        pairs = zip(guesses, truths, strict=True)
        are_right = [set(guess) == set(truth if are_sets else [truth]) for guess, truth in pairs]
        return float(np.average(are_right, weights=sample_weight))
