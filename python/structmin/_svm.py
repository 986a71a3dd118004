"""A structural SVM over any oracle."""

import json
import warnings
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from structmin import _pickling, _run, _stored, _weights
from structmin._files import File
from structmin._native import Options, load_weights, save_weights
from structmin._progress import Callback, report
from structmin._structures import Joint, Linear, Prediction, paired
from structmin._types import Floats


@dataclass(repr=False, eq=False)
class StructuredSVM(BaseEstimator):  # type: ignore[misc]
    """Minimises ‖w‖²/(2Cn) + l1·‖w‖₁ + the mean loss of n examples, to a proved gap of 0.1%.

    `model` is one of:

    - an oracle, or a function from an example to its oracle. An example is an array or a sparse
      matrix whose last axis has the features, or a tuple that begins with one;
    - `"chain"`, `"dependency_tree"`, `"matching"` or `"boxes"`, sized by that array;
    - an object with PyStruct's `joint_feature(x, y)`, `loss(y, y_hat)`, `inference(x, w)` and
      `loss_augmented_inference(x, y, w)`. With `loss_augmented_top_k(x, y, w, k)` it can be
      smoothed. Set `exact=False` if it may miss the best output.

    A truth may be an `oracles.Partial`, if all are.

    Args:
        model: The outputs and their features, as above.
        C: The weight of the summed losses against ‖w‖²/2.
        loss: `hinge`, `log`, `entropy`, `l2`, `projection` or `quadratic`, if the oracle serves it.
        solver: A name that `structmin train --solver` takes. `auto` is the best for the loss.
        l1: The factor on ‖w‖₁, which drives weights to zero.
        passes: The most passes over the data.
        tol: The proved gap to the optimum, as a share of the objective, at which training ends.
        smoothing: `l2` or `entropy`, for a solver that smooths the hinge.
        mu: The amount of smoothing. By default the solver adapts it.
        top_k: How many outputs one search may return to the solver.
        batch: How many examples a step searches side by side. For an object the default is 1.
        exact: Whether an object's searches always find the best output.
        decode: `best` for the highest score, or `risk` for the least expected task loss, which is
            the default under the projection loss.
        random_state: The seed of the examples' order, or a `RandomState`.
        n_jobs: The number of threads. By default built-in oracles run on all cores, and an object
            on one.
        verbose: Whether to print the progress, to standard error.
    """

    model: Any = "chain"
    _: KW_ONLY
    C: float = 1.0
    loss: str = "hinge"
    solver: str = "auto"
    l1: float = 0.0
    passes: float | None = None
    tol: float | None = None
    smoothing: str | None = None
    mu: float | None = None
    top_k: int | None = None
    batch: int | None = None
    exact: bool = True
    decode: str | None = None
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: bool = False

    def __getstate__(self) -> dict[str, Any]:
        return _pickling.packed(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_pickling.unpacked(state))

    def _is_linear(self) -> bool:
        return not hasattr(self.model, "joint_feature")

    def _new_structure(self) -> Linear | Joint:
        return Linear(self.model) if self._is_linear() else Joint(self.model, self.exact)

    def _options(self, examples: float, has_top_k: bool) -> Options:
        smooths = self.smoothing is not None or self.mu is not None
        is_dual = (
            self.solver == "dual" or self.solver == "auto" and self.loss == "hinge" and not smooths
        )
        return Options(
            loss=self.loss,
            solver=self.solver,
            smoothing=self.smoothing,
            mu=self.mu,
            top_k=self.top_k or (1 if is_dual and not has_top_k else None),
            batch=self.batch or (None if self._is_linear() else 1),
            lambda_=1 / (float(self.C) * examples),
            l1=self.l1,
            passes=self.passes,
            tolerance=self.tol,
            seed=_run.seed(self.random_state),
        )

    def fit(
        self,
        X: Iterable[Any],
        y: Iterable[Any],
        *,
        sample_weight: _weights.SampleWeight = None,
        callback: Callback | None = None,
    ) -> "StructuredSVM":
        """Trains, and sets `weights_` and `training_`.

        Args:
            X: The examples, in the form that `model` reads.
            y: The true output of each.
            sample_weight: How many copies of itself each example stands for, also in n. It may be
                a fraction, and 0 leaves the example out.
            callback: A function that gets each `Progress`. If it returns true, training ends with
                the best weights so far.
        """
        if not self.C > 0:
            raise ValueError(f"C must be positive, but is {self.C}")
        _run.check_counts(top_k=self.top_k, batch=self.batch)
        self._options(1, True)
        self._loss_to_decode()
        is_joint = not self._is_linear()
        if not (is_joint or self.exact):
            raise ValueError("exact is for a model in Python: built-in oracles know their own")
        structure, weights = self._new_structure(), _weights.checked(sample_weight)
        threads = _run.threads(-1 if self.n_jobs is None and not is_joint else self.n_jobs)
        watch = threads, report(self.verbose, callback)
        self.weights_, training = structure.fit(X, y, weights, self._options, watch)
        self._structure, self.training_ = structure, _run.announce(training)
        return self

    def _loss_to_decode(self) -> str | None:
        """The loss whose least risk is wanted, if any."""
        if self.decode not in (None, "best", "risk"):
            raise ValueError(f"decode must be best or risk, but is {self.decode!r}")
        if self.decode == "risk" and self.loss not in ("log", "projection"):
            raise ValueError(f"decode='risk' needs the log or the projection loss, not {self.loss}")
        is_risk = self.decode == "risk" or self.decode is None and self.loss == "projection"
        return self.loss if is_risk else None

    def _predict(self, index: int, x: Any) -> Prediction:
        return self._structure.predict(index, x, self.weights_, self._loss_to_decode())

    def predict(self, X: Iterable[Any]) -> list[Any]:
        """The output of each example of `X`, as `decode` chooses it."""
        check_is_fitted(self)
        return [self._predict(index, x)[0] for index, x in enumerate(X)]

    @available_if(_is_linear)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Iterable[Any]) -> list[tuple[Floats, Floats]]:
        """For each example of `X`, the scores and the shared scores that its oracle searches."""
        check_is_fitted(self)
        structure, weights = self._structure, self.weights_.copy()
        assert isinstance(structure, Linear)
        return [structure.scores(index, x, weights)[1:] for index, x in enumerate(X)]

    @property
    def coef_(self) -> Floats:
        """The weights of the features, without any shared scores.

        It has a row for each score that a row of features gives. For an object it is `weights_`.
        """
        check_is_fitted(self)
        return self._structure.coefficients(self.weights_)

    def score(
        self, X: Iterable[Any], y: Iterable[Any], sample_weight: _weights.SampleWeight = None
    ) -> float:
        """Minus the mean task loss, so that more is better.

        Args:
            X: The examples.
            y: The true output of each.
            sample_weight: How many copies of itself each example stands for.
        """
        check_is_fitted(self)
        losses = [self._predict(index, x)[1](own) for index, (x, own) in enumerate(paired(X, y))]
        if not losses:
            raise ValueError("there are no examples")
        weights = _weights.for_each(sample_weight, len(losses), "example")
        return -float(np.average(losses, weights=weights))

    def save(self, path: File) -> None:
        """Writes the file at `path` that `structmin.load` reads. It holds data, and never code.

        So a `model` that is a function, an object or an oracle of your own is left out, with a
        warning. Give it again, as in `load(path, model=model)`.
        """
        check_is_fitted(self)
        arguments = self.get_params(deep=False)
        del arguments["model"]
        if isinstance(self.random_state, np.random.RandomState):
            arguments["random_state"] = None
        try:
            model = _stored.as_json(self._structure.model)
        except TypeError as error:
            model, message = None, f"{error}: open the file with load(path, model=...)"
            warnings.warn(f"the weights are saved without the model, since {message}", stacklevel=2)
        description = {
            "arguments": {name: _stored.as_json(own) for name, own in arguments.items()},
            "model": model,
            "structure": self._structure.sizes(),
            "training": self.training_,
        }
        shape = self._structure.shape if isinstance(self._structure, Linear) else None
        weights = np.asarray(self.weights_, dtype=float)
        save_weights(path, weights, shape, json.dumps(self.training_), json.dumps(description))


def load_svm(path: File, model: Any) -> StructuredSVM:
    """A `model` replaces the file's own."""
    weights, text = load_weights(path)
    if not text:
        raise ValueError(f"{path}: it was saved from Rust, and does not name its oracle")
    try:
        saved = json.loads(text)
        model = _stored.from_json(saved["model"]) if model is None else model
        svm = StructuredSVM(model, **saved["arguments"])
        sizes, svm.training_ = dict(saved["structure"]), dict(saved["training"])
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{path}: it does not describe a StructuredSVM: {error!r}") from None
    if model is None:
        raise ValueError(f"{path}: its model was code, which is not stored: pass it as model=...")
    svm._structure, svm.weights_ = svm._new_structure(), weights
    try:
        fits = svm._structure.restore(sizes) == len(weights)
    except (KeyError, OverflowError, TypeError, ValueError):
        fits = False
    if not fits:
        raise ValueError(f"{path}: its weights are not those of this kind of model")
    return svm
