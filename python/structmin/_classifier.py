"""The classifier with structmin's own defaults."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from structmin import _rows, _run, _scoring, _weights
from structmin._arrays import is_frame
from structmin._base import LinearModel
from structmin._files import File
from structmin._labels import Names, rank, text_of
from structmin._native import Corpus, Model, Table
from structmin._progress import Callback
from structmin._targets import Targets
from structmin._task import Task, has_dev, with_shared_arguments
from structmin._types import Floats, Request

# The score of a column of labels that training saw only as 0. Rankings refuse -inf.
NEVER = -1.0


@with_shared_arguments
@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, Task):  # type: ignore[misc]
    """Gives each row a class or a set of labels. It chooses its loss and its λ on held-out rows.

    `X` is a dense or sparse matrix, a frame, or a list of dicts, of texts or of lists of words.
    `y` has a class for each row, a set of labels for each, or is a matrix of 0 and 1.

    Args:
        text_columns: The columns of a frame that hold free text, and so get n-grams.
        scoring: What `score` returns, and so what scikit-learn's searches go by: the name of one
            of its scorers, or a function of the classifier, `X` and `y`. The default is accuracy.
            It does not change training.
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
        *,
        sample_weight: _weights.SampleWeight = None,
        callback: Callback | None = None,
    ) -> "Classifier":
        """Trains, and reads each of `X` and `y` only once.

        Args:
            X: The rows.
            y: A class or a set of labels for each, or a matrix of 0 and 1.
            X_dev: Held-out rows. Training keeps the weights that do best on them.
            y_dev: Their labels.
            init: A fitted classifier or its file, to continue from.
            sample_weight: How many copies of itself each row stands for. It may be a
                fraction, and 0 leaves the row out.
            callback: A function that gets each `Progress`. If it returns true, training ends with
                the best model so far.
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
                _weights.checked(sample_weight),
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
            self._train(corpus, base, names, callback)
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
        """The class of each row of `X`, or its labels in the form that `y` had.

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
        """For each row of `X`, the probability of each of `classes_`."""
        names = [str(text_of(label)) for label in self.classes_]
        return self._fitted().probabilities(self._request(X, "best"), names).reshape(-1, len(names))

    def _columns(self) -> list[str] | None:
        if self._form == "matrix" and hasattr(self, "n_features_in_"):
            first = self._numbering.first_of(self.n_features_in_)
            return [str(first + column) for column in range(self.n_features_in_)]
        table = self._fitted().table() if self._form == "frame" else None
        columns = table.columns() if table else []
        are_numbers = all(kind == "number" for _, kind in columns)
        return [name for name, _ in columns] if are_numbers else None

    def _rows_of_classes(self) -> dict[str, int]:
        return {str(text_of(label)): place for place, label in enumerate(self.classes_)}

    def _is_binary(self) -> bool:
        return not self._has_sets() and len(self._fitted().labels()) == 2

    def _coefficients(self) -> tuple[list[str], Floats, Floats]:
        attributes, weights, biases = super()._coefficients()
        if self._is_binary():
            return attributes, np.diff(weights, axis=0), np.diff(biases)
        known = set(self._fitted().labels())
        biases[[name not in known for name in self._rows_of_classes()]] = NEVER
        return attributes, weights, biases

    @property
    def intercept_(self) -> Floats:
        """The bias of each row of `coef_`."""
        return self._coefficients()[2]

    def decision_function(self, X: Any) -> Floats:
        """For each row of `X`, the score of each of `classes_`.

        The best class has the highest, and the best set has the labels above 0. With two classes it
        is one number for each row, which is above 0 for the second.
        """
        model, rows = self._fitted(), self._rows_of_classes()
        found, places = model.label_scores(self._request(X, "best")), model.labels()
        scores = np.full((len(found), len(rows)), NEVER)
        scores[:, [rows[name] for name in places]] = np.reshape(found, (-1, len(places)))
        return scores[:, 1] - scores[:, 0] if self._is_binary() else scores

    def decode(
        self,
        X: Any,
        *,
        n_best: int | None = None,
        confidence: bool = False,
        marginals: bool = False,
        decode: str | None = None,
    ) -> list[dict[str, Any]]:
        """For each row the fields of `structmin predict --json`.

        Args:
            X: The rows.
            n_best: How many of the best outputs to list.
            confidence: Whether to add the probability of each predicted label.
            marginals: Whether to add that of every label.
            decode: `"best"` or `"risk"`, as in `predict`.
        """
        return self._decode(self._request(X, decode), (n_best, confidence, marginals))

    def score(self, X: Any, y: Any, sample_weight: _weights.SampleWeight = None) -> float:
        """What `scoring` names: by default the share of the rows that are exactly right.

        Args:
            X: The rows.
            y: Their true labels.
            sample_weight: How many copies of itself each row stands for.
        """
        if self.scoring is not None and self.scoring != "accuracy":
            return _scoring.by_scorer(self.scoring, self, X, y, _weights.checked(sample_weight))
        guesses, are_sets = self._fitted().predict(self._request(X)), self._has_sets()
        truths: list[Any] = list(self._truths(y))
        if len(truths) != len(guesses):
            raise ValueError(f"X has {len(guesses)} rows, but y has {len(truths)}")
        pairs = zip(guesses, truths, strict=True)
        are_right = [set(guess) == set(truth if are_sets else [truth]) for guess, truth in pairs]
        return float(
            np.average(are_right, weights=_weights.for_each(sample_weight, len(truths), "row"))
        )
