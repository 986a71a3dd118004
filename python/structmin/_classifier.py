"""The classifier with structmin's own defaults."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from structmin import _rows, _run
from structmin._arrays import is_frame
from structmin._base import LinearModel
from structmin._files import File
from structmin._labels import Names, rank, text_of
from structmin._native import Corpus, Model, Table
from structmin._targets import Targets
from structmin._task import Task, has_dev
from structmin._types import Floats, Request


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

    def _inputs(self) -> dict[str, Any]:
        names = getattr(self, "feature_names_in_", None)
        return {
            "form": self._form,
            "indicators": self._width,
            "features": getattr(self, "n_features_in_", None),
            "names": None if names is None else list(names),
        }

    def _expect(self, inputs: dict[str, Any]) -> None:
        self._form: _rows.Form | None = inputs.get("form")
        self._width: int | None = inputs.get("indicators")
        for name in ["n_features_in_", "feature_names_in_"]:
            self.__dict__.pop(name, None)
        if inputs.get("features") is not None:
            self.n_features_in_: int = inputs["features"]
        if inputs.get("names") is not None:
            self.feature_names_in_ = np.array(inputs["names"], dtype=object)

    def _convert(
        self, given: tuple[_rows.Form, Any], table: Table | None, model: Model | None
    ) -> Iterable[object]:
        """For a model of `table`, whose training data had `self._form`, if that is known."""
        (form, X), trained = given, self._form
        cells = None if table is None else _rows.Cells(table, model)
        names, kinds = (cells.names, cells.kinds) if cells else ([], [])
        is_first = not hasattr(self, "n_features_in_") and not self.__sklearn_is_fitted__()
        # Columns that were derived from named attributes need not be a dict's keys.
        has_cells = trained in ("frame", "texts", None) and not any("=" in own for own in names)
        if form == "nothing":
            return []
        if cells and form == "texts" and kinds == ["text"]:
            return cells.of_texts(X)
        if cells and form == "dicts" and (has_cells or trained == "frame"):
            return cells.of_dicts(X)
        if (
            form in ("dicts", "words")
            and trained in ("dicts", "words", None)
            and "text" not in kinds
        ):
            rows: Iterable[object] = X
            return rows
        if form in ("texts", "dicts", "words"):
            raise TypeError(f"X has {form}, but the model was trained on other features")
        is_numbered = all(name.isdecimal() for name in names)
        is_named = form == "frame" and (not is_numbered or set(names) <= set(X.columns))
        if cells and form == "frame" and (trained == "frame" or trained != "matrix" and is_named):
            if trained == "frame" and is_first:
                validate_data(self, X, skip_check_array=True)
            return cells.of_frame(X)
        if trained in ("dicts", "words", "texts"):
            raise TypeError(f"X is a matrix, but the model was trained on {trained}")
        X = X.to_numpy() if trained is None and is_frame(X) else X
        matrices = _rows.matrices(self, X, is_first)
        if cells and trained == "frame":
            order = list(getattr(self, "feature_names_in_", names))
            return (cells.of_matrix(matrix, order) for matrix in matrices)
        cells = None if trained else cells
        return (_rows.of_matrix(cells, matrix, self._numbering) for matrix in matrices)

    def _examples(self, X: Any) -> Iterable[object]:
        model, given = self._fitted(), _rows.form_of(X)
        if given[0] == self._form == "frame":
            validate_data(self, X, reset=False, skip_check_array=True)
        # With many named features, listing the columns would take longer than predicting.
        is_plain = self._form == given[0] and self._form in ("matrix", "dicts", "words")
        return self._convert(given, None if is_plain else model.table(), model)

    def _has_sets(self) -> bool:
        return self._fitted().kind() == "multilabel"

    def _truths(self, y: Any) -> Iterable[object]:
        are_sets = self._has_sets()
        return self._targets(y, are_sets).named(Names(self._labels))

    def _targets(self, y: Any, are_sets: bool) -> Targets:
        are_lists_sets = are_sets and self._form is not None and self._width is None
        targets = Targets.of(y, are_sets, are_lists_sets)
        if targets.are_sets != are_sets:
            raise ValueError("y has sets of labels, but the model has one class for each row")
        if targets.width and self._form and targets.width != self._width:
            trained = self._width or "sets of labels"
            raise ValueError(
                f"y has {targets.width} columns, but the model was trained on {trained}"
            )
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
        is_watched = has_dev(X_dev, y_dev)
        with self._fitting(init) as (base, names):
            are_sets = base is not None and base.kind() == "multilabel"
            targets = Targets.of(y, are_sets, are_sets and bool(self._form) and not self._width)
            form, X = _rows.form_of(X)
            if self._form and (self._form == "matrix") != (form == "matrix"):
                raise TypeError(f"X is given as {form}, but init was trained on {self._form}")
            if form != "matrix":
                # Named columns may be added.
                self._expect({"indicators": self._width})
            self._form = form
            self._width = targets.width and max(targets.width, self._width or 0)
            table = _rows.table_of(form, X, self.text_columns)
            corpus = Corpus(
                self._convert((form, X), table, base),
                targets.named(names),
                kind="multilabel" if targets.are_sets else "multiclass",
                base=base,
                table=table,
                min_count=self.min_count,
                threads=_run.threads(self.n_jobs),
            )
            if is_watched:
                rows = self._convert(_rows.form_of(X_dev), table and corpus.table(), base)
                truths = self._targets(y_dev, targets.are_sets).named(Names(names.labels))
                corpus.set_dev(rows, truths)
            self._train(corpus, base, names)
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """In order. For a matrix of labels, the numbers of its columns."""
        labels = [self._label(name) for name in self._fitted().labels()]
        if self._width is not None:
            return np.arange(self._width)
        kinds = {type(label) for label in labels}
        is_plain = kinds == {str} or kinds <= {bool, int, float}
        return np.array(sorted(labels, key=rank), None if is_plain else object)

    def _request(self, X: Any, decode: str | None = None) -> Request:
        return self._examples(X), None, True, decode, _run.threads(self.n_jobs)

    def predict(self, X: Any, *, decode: str | None = None) -> Any:
        """The class of each row, or its labels in the form that `y` had.

        `decode` is `"best"` for the likeliest, or `"risk"` for the least expected cost or the
        highest expected F1 of a set. The default is `decoder_`.
        """
        found, classes = self._fitted().predict(self._request(X, decode)), self.classes_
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
        """The probability of each of `classes_`."""
        names = [str(text_of(label)) for label in self.classes_]
        return self._fitted().probabilities(self._request(X, "best"), names).reshape(-1, len(names))

    def decode(
        self,
        X: Any,
        *,
        n_best: int | None = None,
        confidence: bool = False,
        marginals: bool = False,
        decode: str | None = None,
    ) -> list[dict[str, Any]]:
        """For each row the fields of `structmin predict --json`."""
        return self._decode(self._request(X, decode), (n_best, confidence, marginals))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are exactly right."""
        guesses, are_sets = self._fitted().predict(self._request(X)), self._has_sets()
        truths: list[Any] = list(self._truths(y))
        if len(truths) != len(guesses):
            raise ValueError(f"X has {len(guesses)} rows, but y has {len(truths)}")
        pairs = zip(guesses, truths, strict=True)
        are_right = [set(guess) == set(truth if are_sets else [truth]) for guess, truth in pairs]
        return float(np.average(are_right, weights=sample_weight))
