"""The two kinds of model that `StructuredSVM` trains: built-in oracles, and a Python object."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import zip_longest
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from structmin import _pickling, _weights, oracles
from structmin._arrays import check_finite, csr, floats
from structmin._native import LinearExamples, Options, fit_joint
from structmin._oracle import whole
from structmin._types import Described, Floats, Watch

# Each example's position, input and truth, and the factor on its loss.
Weighted = Iterable[tuple[int, Any, Any, float]]
# Takes the sum of the examples' weights, and whether every oracle has a top-K search.
MakeOptions = Callable[[float, bool], Options]

# An output, and its task loss against a truth.
Prediction = tuple[Any, Callable[[Any], float]]

END = object()


def paired(X: Iterable[Any], y: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    for index, (x, truth) in enumerate(zip_longest(X, y, fillvalue=END)):
        if x is END or truth is END:
            shorter = "X" if x is END else "y"
            raise ValueError(f"{shorter} ends after {index} examples, but the other goes on")
        yield x, truth


def weighted(X: Iterable[Any], y: Iterable[Any], weights: list[float] | None) -> Weighted:
    """Without the examples whose weight is 0. The factors of the others have a mean of 1."""
    mean, count = np.mean([own for own in weights if own]) if weights else 1.0, 0
    for count, (x, truth) in enumerate(paired(X, y), 1):
        weight = weights[count - 1] if weights and count <= len(weights) else 1.0
        if weight:
            yield count - 1, x, truth, float(weight / mean)
    _weights.for_each(weights, count, "example")


@contextmanager
def located(index: int) -> Iterator[None]:
    """Only for our own code, since a user's exception must come back as it is."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"example {index}: {error}") from None


def is_row(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(own, Real) for own in value)


def features_of(x: Any) -> Any:
    # A tuple of rows of numbers is the array itself.
    is_rows = isinstance(x, tuple) and all(is_row(own) and len(own) == len(x[0]) for own in x)
    features = x[0] if isinstance(x, tuple) and not is_rows else x
    return features if sparse.issparse(features) else floats(features)


def rows_of(features: Any) -> Any:
    if sparse.issparse(features):
        rows = (features.reshape(1, -1) if features.ndim == 1 else features).tocsr()
    elif features.ndim == 0:
        raise TypeError("expected an array of features, found a number")
    else:
        rows = features.reshape(math.prod(features.shape[:-1]), features.shape[-1])
    check_finite(rows, "row")
    return rows


def labels_of(truth: Any) -> int:
    """How many labels a chain must have for this truth."""
    if isinstance(truth, oracles.Partial):
        return int(np.atleast_2d(truth.allowed).shape[-1])
    return int(whole(truth).max(initial=0)) + 1


class Linear:
    """Each row of an example's features scores an equal share of its oracle's parts."""

    NAMES = ("chain", "dependency_tree", "matching", "boxes")

    def __init__(self, model: Any) -> None:
        if not (callable(model) or isinstance(model, oracles.Oracle) or model in self.NAMES):
            raise ValueError(
                f"model must be an oracle, a function that makes one, an object with "
                f"joint_feature, or one of {', '.join(self.NAMES)}, but is {model!r}"
            )
        self.model, self.labels = model, 0
        # The features, the scores of each row, and the shared weights.
        self.shape: tuple[int, int, int] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return _pickling.packed(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_pickling.unpacked(state))

    def sizes(self) -> dict[str, Any]:
        """What training has found out, for a file."""
        return {"labels": self.labels, "shape": self.shape}

    def restore(self, sizes: dict[str, Any]) -> int:
        """The reverse of `sizes`. Returns the number of weights."""
        features, width, shared = map(int, sizes["shape"])
        self.labels, self.shape = int(sizes["labels"]), (features, width, shared)
        return features * width + shared

    def coefficients(self, weights: Floats) -> Floats:
        assert self.shape is not None
        features, width, _ = self.shape
        return weights[: features * width].reshape(features, width).T

    def named(self, shape: tuple[int, ...]) -> oracles.Oracle:
        axes = 2 if self.model == "chain" else 3
        if len(shape) != axes:
            raise ValueError(f"{self.model} needs {axes} axes of features, but found {shape}")
        if self.model == "dependency_tree":
            return oracles.DependencyTree(shape[0])
        if self.model == "chain":
            return oracles.Chain(shape[0], self.labels)
        return (oracles.Matching if self.model == "matching" else oracles.Boxes)(*shape[:2])

    def prepare(self, index: int, x: Any) -> tuple[oracles.Oracle, Any]:
        oracle = self.model(x) if callable(self.model) else self.model
        with located(index):
            features = features_of(x)
            oracle = self.named(features.shape) if isinstance(self.model, str) else oracle
            if not isinstance(oracle, oracles.Oracle):
                raise TypeError(f"model must return an oracle, but gave {type(oracle).__name__}")
            rows, parts = rows_of(features), math.prod(oracle.shape)
            count, width = rows.shape[0], self.shape[1] if self.shape else oracle.shape[-1]
            # The rows must be the leading axes of the scores, or a single one for them all.
            fits = [math.prod(oracle.shape[:axes]) for axes in range(len(oracle.shape) + 1)]
            if count not in fits:
                raise ValueError(f"{count} rows of features cannot give {oracle.shape} scores")
            own = rows.shape[1], parts // count if count else width, math.prod(oracle.shared_shape)
            self.shape = self.shape or own
            if own != self.shape:
                what = "(features, scores for each row, shared scores)"
                raise ValueError(f"its {what} are {own}, but the first one's were {self.shape}")
        return oracle, rows

    def fit(
        self,
        X: Iterable[Any],
        y: Iterable[Any],
        weights: list[float] | None,
        options: MakeOptions,
        watch: Watch,
    ) -> tuple[Floats, str]:
        kept = weighted(X, y, weights)
        if self.model == "chain":
            kept = list(kept)
            for index, _, truth, _ in kept:
                with located(index):
                    self.labels = max(self.labels, labels_of(truth))
        examples, has_top_k, on_edges = LinearExamples(), True, set()
        threads, report = watch
        for index, x, truth, factor in kept:
            oracle, rows = self.prepare(index, x)
            space = oracle._space
            with located(index):
                examples.push(space, csr(rows), oracle._known(truth), factor)
                if isinstance(oracle, oracles.GraphCut):
                    _, columns, values = csr(rows[oracle.nodes :])
                    if (values < 0).any():
                        raise ValueError("an edge of a cut has a negative feature")
                    on_edges.update(columns.tolist())
            has_top_k &= oracle._space.has_top_k()
            threads = 1 if oracle._calls_python() else threads
        if self.shape is None:
            raise ValueError("there are no examples")
        given = options(sum(weights) if weights else len(examples), has_top_k)
        return examples.fit((self.shape, sorted(on_edges)), given, (threads, report))

    def scores(self, index: int, x: Any, weights: Floats) -> tuple[oracles.Oracle, Floats, Floats]:
        """An example's oracle, its scores and the shared ones."""
        oracle, rows = self.prepare(index, x)
        matrix, shared = np.split(weights, [len(weights) - math.prod(oracle.shared_shape)])
        with located(index):
            scores = (rows @ matrix.reshape(rows.shape[1], -1)).reshape(oracle.shape)
        return oracle, scores, shared.reshape(oracle.shared_shape)

    def predict(self, index: int, x: Any, weights: Floats, loss: str | None) -> Prediction:
        """The best output, or with a `loss` the one with the least risk."""
        oracle, *given = self.scores(index, x, weights)
        with nullcontext() if oracle._calls_python() else located(index):
            best, _ = oracle.least_risk(*given, loss=loss) if loss else oracle.top_k(*given, k=1)[0]

        def task_loss(truth: Any) -> float:
            if isinstance(truth, oracles.Partial):
                return float(oracle.parts(best)[0].flat[oracle._known(truth)[0]].sum())
            return oracle.task_loss(truth, best)

        return best, task_loss


class Joint:
    """An object with the methods of a PyStruct model."""

    def __init__(self, model: Any, is_exact: bool) -> None:
        for method in ["loss", "loss_augmented_inference", "inference"]:
            if not callable(getattr(model, method, None)):
                raise TypeError(f"the model has joint_feature, but no method {method}")
        if callable(getattr(model, "latent", None)):
            raise TypeError(
                f"{type(model).__name__} has latent states, which StructuredSVM does not train"
            )
        self.model, self.is_exact = model, is_exact
        self.size: int | None = None

    def sizes(self) -> dict[str, Any]:
        """What training has found out, for a file."""
        return {"size": self.size}

    def restore(self, sizes: dict[str, Any]) -> int:
        """The reverse of `sizes`. Returns the number of weights."""
        self.size = int(sizes["size"])
        return self.size

    def coefficients(self, weights: Floats) -> Floats:
        return weights

    def describe(self, index: int, x: Any, truth: Any, output: Any) -> Described:
        # With `rescale_C`, PyStruct scales the features by the weight of the true class.
        scaled_by = [truth] if getattr(self.model, "rescale_C", False) else []
        features = self.model.joint_feature(x, output, *scaled_by)
        loss = self.model.loss(truth, output)
        with located(index):
            if sparse.issparse(features):
                size, (_, places, values) = math.prod(features.shape), csr(features.reshape(1, -1))
            else:
                dense = floats(features).ravel()
                size, places = len(dense), np.flatnonzero(dense).astype(np.uintp)
                values = dense[places]
            self.size = self.size or size
            if size != self.size:
                raise ValueError(f"joint_feature gave {size} numbers, but {self.size} before")
            if not np.isfinite(values).all():
                raise ValueError("joint_feature gave a number that is not finite")
            # As in the library, a loss this close to zero is rounding.
            is_zero = abs(float(loss)) <= 2 * np.finfo(np.float32).eps
            if not is_zero and (output is truth or not 0 < float(loss) < np.inf):
                raise ValueError(f"loss gave {loss}: it is 0 for the truth, and never negative")
            return places, values, float(loss)

    def has_signs(self, truths: list[Any]) -> bool:
        """Whether the only outputs are -1 and 1, as those of PyStruct's `BinaryClf` are."""
        are_numbers = all(isinstance(own, Real) for own in truths)
        return getattr(self.model, "n_states", None) == 2 and are_numbers and set(truths) == {-1, 1}

    def fit(
        self,
        X: Iterable[Any],
        y: Iterable[Any],
        weights: list[float] | None,
        options: MakeOptions,
        watch: Watch,
    ) -> tuple[Floats, str]:
        # `initialize` may read the shape of an array.
        X, y = (own if hasattr(own, "shape") else list(own) for own in (X, y))
        examples = list(weighted(X, y, weights))
        if not examples:
            raise ValueError("there are no examples")
        if hasattr(self.model, "initialize"):
            self.model.initialize(X, y)
        truths = [(self.describe(index, x, own, own), factor) for index, x, own, factor in examples]
        has_signs = self.has_signs([own for _, _, own, _ in examples])
        has_top_k = hasattr(self.model, "loss_augmented_top_k")

        def search(place: int, at: Floats, count: int) -> list[Described]:
            index, x, truth, _ = examples[place]
            if count == 1:
                best = self.model.loss_augmented_inference(x, truth, at)
                # On the margin the two outputs tie, and such a model answers with a sign of 0.
                found = [truth if has_signs and best == 0 else best]
            else:
                found = self.model.loss_augmented_top_k(x, truth, at, count)
            return [self.describe(index, x, truth, output) for output in found]

        given = options(sum(weights) if weights else len(examples), has_top_k)
        return fit_joint(search, truths, self.size or 0, has_top_k, self.is_exact, given, watch)

    def predict(self, index: int, x: Any, weights: Floats, loss: str | None) -> Prediction:
        best = self.model.inference(x, weights.copy())
        return best, lambda truth: float(self.model.loss(truth, best))
