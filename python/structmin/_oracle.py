"""What all output spaces share: their searches, on arrays of scores."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structmin._arrays import floats
from structmin._native import Space
from structmin._types import Floats, Truth

Output = NDArray[np.int64]


def whole(values: ArrayLike) -> Output:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or array.dtype.kind == "f" and not (array % 1 == 0).all():
        raise TypeError(f"expected whole numbers, found an array of {array.dtype}")
    return array.astype(np.int64)


def places(name: str, flags: ArrayLike, shape: tuple[int, ...], wanted: bool) -> list[int]:
    """Where an array with a flag for each part has the `wanted` one."""
    array = whole(flags)
    if array.shape != shape or not np.isin(array, (0, 1)).all():
        raise ValueError(f"{name} must be an array of truth values with the shape {shape}")
    return list(np.flatnonzero(array == wanted).tolist())


@dataclass(eq=False)
class Partial:
    """A truth that is partly known: any output with parts only where `allowed` is true.

    `allowed` has the oracle's `shape`. The log loss is then the marginal likelihood, and the hinge
    the latent one, whose task loss counts the parts that are not allowed.
    """

    allowed: ArrayLike


def _searched(search: Callable[[Floats], Any], shape: tuple[int, ...], scores: Floats) -> Any:
    found = search(scores.reshape(shape))
    parts = np.asarray(found) if not isinstance(found, tuple) else np.zeros(())
    if parts.shape != shape or not ((parts == 0) | (parts == 1)).all():
        raise ValueError(f"max must return an array of 0 and 1 with the shape {shape}")
    return parts.astype(bool).ravel()


class Oracle:
    """One example's outputs. With a `truth`, a search adds the task loss to every score.

    For a space of your own, subclass `Recurrence`, or subclass this: set `shape`, and write
    `max(self, scores)`. It returns the best output as an array of that shape, with 1 for each of
    its parts and 0 elsewhere. The task loss counts the entries that differ from the truth's.
    """

    shape: tuple[int, ...]
    shared_shape: tuple[int, ...] = (0,)
    # How many of the first axes of `shape` are lengths, which a batch may pad.
    _length_axes: ClassVar[int] = 0

    def _build(self) -> Space:
        """A built-in oracle sets its shapes here too."""
        if type(self).max is Oracle.max or 0 not in self.shared_shape:
            raise TypeError(f"{type(self).__name__} must define max, and have no shared scores")
        # The space holds a copy, since the collector could not free a cycle through it.
        search = partial(_searched, copy.copy(self).max, tuple(self.shape))
        return Space.of_max(math.prod(self.shape), search)

    @cached_property
    def _space(self) -> Space:
        try:
            return self._build()
        except OverflowError:
            raise ValueError(f"{type(self).__name__} has a size that is out of range") from None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_space"}

    def _calls_python(self) -> bool:
        """Such a search gains nothing from threads, and may not be safe on them."""
        return type(self)._build is Oracle._build

    def _output(self, numbers: list[int]) -> Any:
        return np.array(numbers, dtype=np.int64).reshape(self.shape)

    def _output_length(self) -> int | None:
        """How many numbers an output has, if a row of a padded matrix can hold them."""
        return None

    def _numbers(self, output: Any) -> list[int]:
        return list(whole(output).ravel().tolist())

    def _known(self, truth: Any) -> Truth:
        if isinstance(truth, Partial):
            return (places("allowed", truth.allowed, tuple(self.shape), False),)
        return self._numbers(truth)

    def _truth(self, truth: Any) -> list[int] | None:
        return None if truth is None else self._numbers(truth)

    def _join(self, scores: ArrayLike, shared: ArrayLike | None) -> Floats:
        own, rest = (
            floats(scores),
            np.zeros(self.shared_shape) if shared is None else floats(shared),
        )
        for name, array, shape in [
            ("scores", own, self.shape),
            ("shared", rest, self.shared_shape),
        ]:
            if array.shape != tuple(shape):
                raise ValueError(f"{name} must have the shape {shape}, but has {array.shape}")
        return np.concatenate([own.ravel(), rest.ravel()])

    def _split(self, parts: Floats) -> tuple[Floats, Floats]:
        own, shared = np.split(parts, [math.prod(self.shape)])
        return own.reshape(self.shape), shared.reshape(self.shared_shape)

    def parts(self, output: Any) -> tuple[Floats, Floats]:
        """What `output` multiplies each score and each shared score by."""
        return self._split(self._space.parts(self._numbers(output)))

    def task_loss(self, truth: Any, output: Any) -> float:
        """The cost of predicting `output` when `truth` is right."""
        return self._space.task_loss(self._numbers(truth), self._numbers(output))

    def max(
        self, scores: ArrayLike, shared: ArrayLike | None = None, *, truth: Any = None
    ) -> tuple[Any, float]:
        """The best output and its score.

        Args:
            scores: An array of the oracle's `shape`.
            shared: An array of its `shared_shape`. The default is zeros.
            truth: An output. The task loss against it is added to every output's score.
        """
        return self.top_k(scores, shared, k=1, truth=truth)[0]

    def top_k(
        self,
        scores: ArrayLike,
        shared: ArrayLike | None = None,
        *,
        k: int,
        truth: Any = None,
    ) -> list[tuple[Any, float]]:
        """The `k` best outputs with their scores, or all if there are fewer.

        Args:
            scores: An array of the oracle's `shape`.
            shared: An array of its `shared_shape`. The default is zeros.
            k: How many outputs are wanted.
            truth: An output. The task loss against it is added to every output's score.
        """
        if k < 1:
            raise ValueError(f"k must be at least 1, but is {k}")
        found = self._space.top_k(self._join(scores, shared), self._truth(truth), k)
        return [(self._output(numbers), score) for numbers, score in found]

    def marginals(
        self,
        scores: ArrayLike,
        shared: ArrayLike | None = None,
        *,
        mu: float = 1.0,
        truth: Any = None,
    ) -> tuple[Floats, Floats, float]:
        """The mean `parts` under p ∝ exp(score/mu), and mu times the log-partition.

        Args:
            scores: An array of the oracle's `shape`.
            shared: An array of its `shared_shape`. The default is zeros.
            mu: The temperature, which is positive.
            truth: An output. The task loss against it is added to every output's score.
        """
        means, log_partition = self._space.marginals(
            self._join(scores, shared), self._truth(truth), mu
        )
        return *self._split(means), log_partition

    def sample(
        self, scores: ArrayLike, shared: ArrayLike | None = None, *, n: int, seed: int = 0
    ) -> list[Any]:
        """`n` independent outputs from p ∝ exp(score).

        Args:
            scores: An array of the oracle's `shape`.
            shared: An array of its `shared_shape`. The default is zeros.
            n: How many outputs to draw.
            seed: The same seed gives the same outputs.
        """
        if n < 0:
            raise ValueError(f"n may not be negative, but is {n}")
        found = self._space.find(self._join(scores, shared), "sample", n, seed)
        return [self._output(numbers) for numbers, _ in found]

    def project(self, scores: ArrayLike, shared: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """The mean `parts` that are nearest to the scores. It needs only `max`.

        Args:
            scores: An array of the oracle's `shape`.
            shared: An array of its `shared_shape`. The default is zeros.
        """
        return self._split(self._space.project(self._join(scores, shared)))

    def least_risk(
        self, scores: ArrayLike, shared: ArrayLike | None = None, *, loss: str = "log"
    ) -> tuple[Any, float]:
        """The output with the least expected task loss, and that risk.

        Args:
            scores: An array of the oracle's `shape`.
            shared: An array of its `shared_shape`. The default is zeros.
            loss: The one that trained the scores: `log` or `projection`.
        """
        if loss not in ("log", "projection"):
            raise ValueError(f"the least risk needs the log or the projection loss, not {loss!r}")
        ((numbers, risk),) = self._space.find(self._join(scores, shared), loss, 1, 0)
        return self._output(numbers), risk


class BuiltIn(Oracle):
    """A dataclass that is checked as it is made."""

    # -1 stands for a length that varies.
    _output_shape: ClassVar[tuple[int, ...]] = (-1,)

    def __post_init__(self) -> None:
        _ = self._space

    def _output(self, numbers: list[int]) -> Any:
        output = np.array(numbers, dtype=np.int64).reshape(self._output_shape)
        return output if output.ndim else int(output)

    def _output_length(self) -> int | None:
        return self.shape[0] if self._output_shape == (-1,) else None
