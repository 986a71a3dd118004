"""What `Tagger` and `Classifier` share: the options of `structmin train`, and what follows it."""

import copy
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from inspect import cleandoc
from typing import Any, TypeVar

import numpy as np

from structmin import _run, _scoring
from structmin._arrays import floats, is_frame
from structmin._base import LinearModel
from structmin._files import File, read_model
from structmin._labels import Names, plain, rank
from structmin._native import Corpus, Model, Options
from structmin._numbering import Numbering
from structmin._progress import Callback
from structmin._types import Floats, Request

Self = TypeVar("Self", bound="Task")

# The end of the docstrings of `Tagger` and `Classifier`.
SHARED_ARGUMENTS = """\
    loss: `hinge`, `log`, `entropy`, `l2`, `projection` or `quadratic`. By default it is chosen on
        held-out examples.
    solver: A name that `structmin train --solver` takes. The default is the best for the loss.
    alpha: λ in the objective λ‖w‖²/2 + l1·‖w‖₁ + the mean loss. By default it is chosen on
        held-out examples.
    l1: The factor on ‖w‖₁, which drives weights to zero.
    passes: The most passes over the data. With it there is no search.
    tol: The proved gap to the optimum, as a share of the objective, at which training ends.
    smoothing: `l2` or `entropy`, for a solver that smooths the hinge.
    mu: The amount of smoothing. By default the solver adapts it.
    top_k: How many outputs one search may return to the solver.
    batch: How many examples a step searches side by side.
    pairs: `all` gives a weight to each (attribute, label), and `seen` only to those in the data.
    min_count: Attributes that occur less often than this are dropped.
    class_weight: `"balanced"`, or a dict with a factor on the loss of each true label.
    costs: What each mistake costs: `"ordinal"`, a dict by (prediction, truth), or a matrix in the
        order of the sorted labels.
    raw_features: Whether to leave the features as they are, without scaling or clipping.
    search: Whether to make trials on held-out examples. They choose the loss and `alpha`, and
        calibrate the probabilities.
    patience: With a dev set, how many evaluations without a gain end the training.
    tune_alpha: Whether to choose `alpha` on the dev set.
    checkpoint: A file to which the run is saved as it goes.
    resume: Whether to go on from that file.
    random_state: The seed of the examples' order and of the held-out parts, or a `RandomState`.
    n_jobs: The number of threads. -1 is all cores, and -2 all but one.
    verbose: Whether to print each trial and the progress, to standard error.
"""


@dataclass(kw_only=True, repr=False, eq=False)
class Task(LinearModel):
    loss: str | None = None
    solver: str | None = None
    alpha: float | None = None
    l1: float = 0.0
    passes: float | None = None
    tol: float | None = None
    smoothing: str | None = None
    mu: float | None = None
    top_k: int | None = None
    batch: int | None = None
    pairs: str = "all"
    min_count: int = 1
    class_weight: str | Mapping[Any, float] | None = None
    costs: Any = None
    raw_features: bool = False
    search: bool = True
    patience: int | None = None
    tune_alpha: bool = False
    checkpoint: File | None = None
    resume: bool = False
    random_state: Any = 0
    n_jobs: int | None = -1
    verbose: bool = False
    scoring: _scoring.Scoring = None

    _numbering = Numbering()

    def _examples(self, X: Any) -> Iterable[object]:
        """As the fitted model reads them."""
        raise NotImplementedError

    def _truths(self, y: Any) -> Iterable[object]:
        raise NotImplementedError

    def _inputs(self) -> dict[str, Any]:
        """The form of the training data, as JSON."""
        raise NotImplementedError

    def _expect(self, inputs: dict[str, Any]) -> None:
        """The reverse of `_inputs`. It gets nothing for a model that Python did not train."""
        raise NotImplementedError

    def _memo(self) -> str:
        labels = {name: plain(label) for name, label in self._labels.items()}
        numbering = asdict(self._numbering)
        return json.dumps({"labels": labels, "inputs": self._inputs(), "numbering": numbering})

    def _adopt(self: Self, model: Model) -> Self:
        memo = json.loads(model.memo() or "{}")
        self._model = model
        self._labels: dict[str, Any] = memo.get("labels", {})
        inputs = memo.get("inputs", {})
        self._expect(inputs)
        if "numbering" in memo:
            self._numbering = Numbering(**memo["numbering"])
        else:
            is_from_python = inputs.get("form") or inputs.get("width")
            self._numbering = Numbering() if is_from_python else Numbering.of(model)
        return self

    def _label(self, name: str) -> Any:
        return self._labels.get(name, name)

    def _options(self, weights_of_classes: dict[str, float] | None = None) -> Options:
        _run.check_counts(
            top_k=self.top_k, batch=self.batch, patience=self.patience, min_count=self.min_count
        )
        if self.resume and self.checkpoint is None:
            raise ValueError("resume needs a checkpoint")
        weights = (
            weights_of_classes if isinstance(self.class_weight, Mapping) else self.class_weight
        )
        return Options(
            loss=self.loss,
            solver=self.solver,
            smoothing=self.smoothing,
            mu=self.mu,
            top_k=self.top_k,
            batch=self.batch,
            lambda_=self.alpha,
            l1=self.l1,
            passes=self.passes,
            tolerance=self.tol,
            pairs=self.pairs,
            class_weights=weights,
            raw_features=self.raw_features,
            search=self.search,
            patience=self.patience,
            tune_lambda=self.tune_alpha,
            checkpoint=self.checkpoint,
            resume=self.resume,
            seed=_run.seed(self.random_state),
        )

    @contextmanager
    def _fitting(self, init: "LinearModel | File | None") -> Iterator[tuple[Model | None, Names]]:
        """Gives the model to continue from, and its labels. If the fit fails, nothing changes."""
        before = dict(vars(self))
        self._options()
        _scoring.check(self.scoring)
        try:
            base, labels, inputs, numbering = None, {}, {}, Numbering()
            if isinstance(init, type(self)):
                base, labels, inputs = init._fitted(), init._labels, init._inputs()
                numbering = init._numbering
            elif init is not None:
                base = init._fitted() if isinstance(init, LinearModel) else read_model(init)
                labels, inputs = self._adopt(base)._labels, self._inputs()
                numbering = self._numbering
            self.__dict__.pop("_model", None)
            self._expect(inputs)
            self._numbering = numbering
            yield base, Names(labels)
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _set_costs(self, corpus: Corpus, names: Names) -> None:
        costs = self.costs
        if isinstance(costs, str):
            if costs != "ordinal":
                raise ValueError(f"costs must be 'ordinal', a dict or a matrix, but is {costs!r}")
            return corpus.set_ordinal_costs()
        labels = sorted(names.labels, key=lambda own: rank(names.labels[own]))
        if is_frame(costs):
            costs = costs.stack().to_dict()
        if isinstance(costs, Mapping):
            for label in (own for pair in costs for own in pair):
                if names.find(label) not in names.labels:
                    raise ValueError(f"costs has the label {label!r}, but y does not")
            named = {tuple(map(names.find, pair)): own for pair, own in costs.items()}
            costs = [[named.get((a, b), a != b) for b in labels] for a in labels]
        matrix = floats(costs)
        if matrix.shape != (len(labels), len(labels)):
            raise ValueError(f"costs has the shape {matrix.shape}, for {len(labels)} labels")
        corpus.set_costs(labels, matrix.ravel().tolist())

    def _train(
        self, corpus: Corpus, base: Model | None, names: Names, callback: Callback | None
    ) -> None:
        names.inherit(base.labels() if base else [])
        if self.costs is not None:
            self._set_costs(corpus, names)
        given = self.class_weight
        weights = class_weights(given, names, corpus) if isinstance(given, Mapping) else None
        self._model = _run.fit(corpus, self._options(weights), self.verbose, callback)
        self._labels = {name: own for name, own in names.labels.items() if type(own) is not str}

    def _decode(
        self, request: Request, wanted: tuple[int | None, bool, bool]
    ) -> list[dict[str, Any]]:
        _run.check_counts(n_best=wanted[0])
        results = [json.loads(own) for own in self._fitted().decode(request, *wanted)]
        for result in results if self._labels else []:
            for output in [result, *result.get("n_best", [])]:
                output["labels"] = [self._label(name) for name in output["labels"]]
            for item in result.get("marginals", []):
                item.update({self._label(name): item.pop(name) for name in list(item)})
        return results

    def _columns(self) -> list[str] | None:
        """The attribute of each column of `X`, if it has columns and all hold numbers."""
        return None

    def _rows_of_classes(self) -> dict[str, int]:
        """The place of each label's name among `classes_`."""
        return {name: place for place, name in enumerate(self._fitted().labels())}

    def _coefficients(self) -> tuple[list[str], Floats, Floats]:
        """The attributes, their weights with a row for each of `classes_`, and the biases."""
        weights = [own for own in self._fitted().weights() if own[1] is None]
        used = (name for name, *_ in weights if name is not None)
        attributes, rows = self._columns() or sorted(set(used)), self._rows_of_classes()
        columns: dict[str | None, int] = {name: place for place, name in enumerate(attributes)}
        columns[None] = len(attributes)
        matrix = np.zeros((len(rows), len(attributes) + 1))
        for attribute, _, label, value in weights:
            if attribute in columns:
                matrix[rows[label], columns[attribute]] = value
        return attributes, matrix[:, :-1], matrix[:, -1]

    @property
    def attributes_(self) -> list[str]:
        """The name of each column of `coef_`."""
        return self._coefficients()[0]

    @property
    def coef_(self) -> Floats:
        """A copy of the weights: a row for each of `classes_`, a column for each of `attributes_`.

        As in scikit-learn, a classifier of two classes has one row: the second's less the first's.
        """
        return self._coefficients()[1]

    @property
    def decoder_(self) -> str:
        """`"best"` or `"risk"`: how it predicts unless `decode` says otherwise."""
        return self._fitted().decoder()

    def evaluate(self, X: Any, y: Any, *, decode: str | None = None) -> dict[str, Any]:
        """Accuracy, F1, confusions and the other fields of `structmin eval --json`.

        Args:
            X: The examples, in the form that `fit` takes.
            y: Their true labels.
            decode: `"best"` or `"risk"`, as in `predict`.
        """
        model, threads = self._fitted(), _run.threads(self.n_jobs)
        return dict(json.loads(model.evaluate(self._examples(X), self._truths(y), decode, threads)))

    def fit_confidence(self: Self, X: Any, y: Any) -> Self:
        """Fits the probabilities' temperature again, for other data. No best output changes.

        Args:
            X: Examples that training has not seen.
            y: Their true labels.
        """
        model, threads = self._fitted(), _run.threads(self.n_jobs)
        self._model = model.tempered(self._examples(X), self._truths(y), threads)
        return self

    def pruned(self: Self, keep: int) -> Self:
        """A copy that has only the `keep` largest weights of attributes."""
        _run.check_counts(keep=keep)
        smaller = copy.copy(self)
        smaller._model = self._fitted().pruned(keep)
        return smaller


def class_weights(given: Mapping[Any, float], names: Names, corpus: Corpus) -> dict[str, float]:
    """As in scikit-learn, a label that `y` lacks is a mistake only if one of `y` has no weight."""
    weights = {str(names.find(label)): factor for label, factor in given.items()}
    trained = set(corpus.labels())
    spare = weights.keys() - trained if trained <= weights.keys() else names.labels.keys() - trained
    return {name: factor for name, factor in weights.items() if name not in spare}


def with_shared_arguments(kind: type[Self]) -> type[Self]:
    """Completes a docstring that ends in a list of arguments."""
    kind.__doc__ = kind.__doc__ and f"{cleandoc(kind.__doc__)}\n{SHARED_ARGUMENTS}"
    return kind


def has_dev(X_dev: object, y_dev: object) -> bool:
    if (X_dev is None) != (y_dev is None):
        raise ValueError("pass both X_dev and y_dev, or neither")
    return X_dev is not None
