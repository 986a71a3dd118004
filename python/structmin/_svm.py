"""A structural SVM over any oracle."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from structmin import _run
from structmin._native import Options
from structmin._structures import Joint, Linear, Prediction, paired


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

    A truth may be an `oracles.Partial`, if all are. `decode` is `best` for the highest score, or
    `risk` for the least expected task loss, which is the default under the projection loss.

    By default built-in oracles run on all cores, and an object on one thread, in batches of 1.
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

    def _options(self, examples: int, has_top_k: bool) -> Options:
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
            batch=self.batch or (1 if hasattr(self.model, "joint_feature") else None),
            lambda_=1 / (self.C * examples),
            l1=self.l1,
            passes=self.passes,
            tolerance=self.tol,
            seed=_run.seed(self.random_state),
        )

    def fit(self, X: Iterable[Any], y: Iterable[Any]) -> "StructuredSVM":
        """Trains, and sets `weights_` and `training_`."""
        if not self.C > 0:
            raise ValueError(f"C must be positive, but is {self.C}")
        _run.check_counts(top_k=self.top_k, batch=self.batch)
        self._options(1, True)
        self._loss_to_decode()
        is_joint = hasattr(self.model, "joint_feature")
        if not (is_joint or self.exact):
            raise ValueError("exact is for a model in Python: built-in oracles know their own")
        structure = Joint(self.model, self.exact) if is_joint else Linear(self.model)
        threads = _run.threads(-1 if self.n_jobs is None and not is_joint else self.n_jobs)
        watch = threads, _run.report(self.verbose)
        self.weights_, training = structure.fit(X, y, self._options, watch)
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
        """The output of each example, as `decode` chooses it."""
        check_is_fitted(self)
        return [self._predict(index, x)[0] for index, x in enumerate(X)]

    def score(self, X: Iterable[Any], y: Iterable[Any]) -> float:
        """Minus the mean task loss, so that more is better."""
        check_is_fitted(self)
        losses = [self._predict(index, x)[1](own) for index, (x, own) in enumerate(paired(X, y))]
        if not losses:
            raise ValueError("there are no examples")
        return -float(np.mean(losses))
