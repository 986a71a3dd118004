"""The built-in output spaces, with their searches.

An output's score is the sum of its parts' scores. Those come as an array of the oracle's `shape`,
and some oracles also read `shared` scores, such as transitions. A score of -inf forbids its part.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structmin._arrays import floats
from structmin._native import Space
from structmin._types import Floats

__all__ = [
    "Alignment",
    "Boxes",
    "Candidates",
    "Chain",
    "DependencyTree",
    "FactorGraph",
    "Graph",
    "GraphCut",
    "IndependentLabels",
    "Matching",
    "Oracle",
    "Retrieval",
    "SecondOrderChain",
    "SemiMarkov",
    "SpanTree",
]

Output = NDArray[np.int64]


def _whole(values: ArrayLike) -> Output:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or array.dtype.kind == "f" and not (array % 1 == 0).all():
        raise TypeError(f"expected whole numbers, found an array of {array.dtype}")
    return array.astype(np.int64)


def _costs(costs: ArrayLike | None) -> list[float] | None:
    return None if costs is None else floats(costs).ravel().tolist()


class Oracle:
    """One example's outputs. With a `truth`, a search adds the task loss to every score."""

    shape: tuple[int, ...]
    shared_shape: tuple[int, ...] = (0,)
    # -1 stands for a length that varies.
    _output_shape: ClassVar[tuple[int, ...]] = (-1,)
    # How many of the first axes of `shape` are lengths, which a batch may pad.
    _length_axes: ClassVar[int] = 0

    def _build(self) -> Space:
        """Sets the shapes too."""
        raise NotImplementedError

    @cached_property
    def _space(self) -> Space:
        try:
            return self._build()
        except OverflowError:
            raise ValueError(f"{type(self).__name__} has a size that is out of range") from None

    def __post_init__(self) -> None:
        _ = self._space

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_space"}

    def _output(self, numbers: list[int]) -> Any:
        output = np.array(numbers, dtype=np.int64).reshape(self._output_shape)
        return output if output.ndim else int(output)

    def _output_length(self) -> int | None:
        """How many numbers an output has, unless that varies."""
        return self.shape[0] if self._output_shape == (-1,) else None

    def _numbers(self, output: ArrayLike) -> list[int]:
        return list(_whole(output).ravel().tolist())

    def _truth(self, truth: ArrayLike | None) -> list[int] | None:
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
            if array.shape != shape:
                raise ValueError(f"{name} must have the shape {shape}, but has {array.shape}")
        return np.concatenate([own.ravel(), rest.ravel()])

    def _split(self, parts: Floats) -> tuple[Floats, Floats]:
        own, shared = np.split(parts, [math.prod(self.shape)])
        return own.reshape(self.shape), shared.reshape(self.shared_shape)

    def parts(self, output: ArrayLike) -> tuple[Floats, Floats]:
        """What `output` multiplies each score and each shared score by."""
        return self._split(self._space.parts(self._numbers(output)))

    def task_loss(self, truth: ArrayLike, output: ArrayLike) -> float:
        """The cost of predicting `output`."""
        return self._space.task_loss(self._numbers(truth), self._numbers(output))

    def max(
        self, scores: ArrayLike, shared: ArrayLike | None = None, *, truth: ArrayLike | None = None
    ) -> tuple[Any, float]:
        """The best output and its score."""
        return self.top_k(scores, shared, k=1, truth=truth)[0]

    def top_k(
        self,
        scores: ArrayLike,
        shared: ArrayLike | None = None,
        *,
        k: int,
        truth: ArrayLike | None = None,
    ) -> list[tuple[Any, float]]:
        """The `k` best outputs with their scores, or all if there are fewer."""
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
        truth: ArrayLike | None = None,
    ) -> tuple[Floats, Floats, float]:
        """The mean `parts` under p ∝ exp(score/mu), and mu times the log-partition."""
        means, log_partition = self._space.marginals(
            self._join(scores, shared), self._truth(truth), mu
        )
        return *self._split(means), log_partition


@dataclass(eq=False)
class Candidates(Oracle):
    """One index of `count`. `costs[predicted, truth]` replaces the 0-1 loss."""

    count: int
    costs: ArrayLike | None = None
    _output_shape = ()

    def _build(self) -> Space:
        self.shape = (self.count,)
        return Space.candidates(self.count, _costs(self.costs))


@dataclass(eq=False)
class IndependentLabels(Oracle):
    """A 0 or 1 for each of `count` labels."""

    count: int

    def _build(self) -> Space:
        self.shape = (self.count,)
        return Space.independent_labels(self.count)


@dataclass(eq=False)
class Chain(Oracle):
    """A label for each position. `shared[a, b]` scores `a` followed by `b`."""

    length: int
    labels: int
    costs: ArrayLike | None = None
    _length_axes = 1

    def _build(self) -> Space:
        self.shape, self.shared_shape = (self.length, self.labels), (self.labels, self.labels)
        return Space.chain(self.length, self.labels, _costs(self.costs))


@dataclass(eq=False)
class SecondOrderChain(Oracle):
    """A label for each position. `shared[0, a, b]` scores pairs, `shared[1 + a, b, c]` triples."""

    length: int
    labels: int
    _length_axes = 1

    def _build(self) -> Space:
        self.shape = (self.length, self.labels)
        self.shared_shape = (1 + self.labels, self.labels, self.labels)
        return Space.second_order_chain(self.length, self.labels)


@dataclass(eq=False)
class SemiMarkov(Oracle):
    """Segments as rows of (start, end, label), scored at `[start, length - 1, label]`."""

    length: int
    labels: int
    longest: int
    _output_shape = (-1, 3)
    _length_axes = 2

    def _build(self) -> Space:
        self.shape = (self.length, self.longest, self.labels)
        self.shared_shape = (self.labels, self.labels)
        return Space.semi_markov(self.length, self.labels, self.longest)


@dataclass(eq=False)
class SpanTree(Oracle):
    """Brackets that do not cross, as rows of (start, end, label).

    The scores have a row for each (first word, last word) of `numpy.triu_indices(length)`.
    """

    length: int
    labels: int
    binary: bool = False
    _output_shape = (-1, 3)

    def _build(self) -> Space:
        self.shape = (self.length * (self.length + 1) // 2, self.labels)
        return Space.span_tree(self.length, self.labels, self.binary)


@dataclass(eq=False)
class DependencyTree(Oracle):
    """Each word's head, from 1 or 0 for the root, scored at `[word - 1, head]`."""

    length: int
    projective: bool = False
    several_roots: bool = False
    _length_axes = 2

    def _build(self) -> Space:
        self.shape = (self.length, self.length + 1)
        return Space.dependency_tree(self.length, self.projective, self.several_roots)


@dataclass(eq=False)
class Alignment(Oracle):
    """Moves as rows of (source position, target position, step), and scored at that index.

    Each of `steps` says how many items it takes of the two sequences.
    """

    source: int
    target: int
    steps: Sequence[Sequence[int]] = ((1, 1), (1, 0), (0, 1))
    _output_shape = (-1, 3)
    _length_axes = 2

    def _build(self) -> Space:
        self.shape = (self.source + 1, self.target + 1, len(self.steps))
        return Space.alignment(self.source, self.target, _whole(self.steps).tolist())


@dataclass(eq=False)
class Matching(Oracle):
    """Each row's own column, or -1 for those left over."""

    rows: int
    columns: int
    _length_axes = 2

    def _build(self) -> Space:
        self.shape = (self.rows, self.columns)
        return Space.matching(self.rows, self.columns)


@dataclass(eq=False)
class Boxes(Oracle):
    """(top, left, bottom, right) of the cells `[top:bottom, left:right]`, under 1 − IoU."""

    height: int
    width: int
    _output_shape = (4,)
    _length_axes = 2

    def _build(self) -> Space:
        self.shape = (self.height, self.width)
        return Space.boxes(self.height, self.width)


@dataclass(eq=False)
class GraphCut(Oracle):
    """A 0 or 1 for each node, on any graph.

    The scores are each node's for being 1, and then each edge's penalty if its ends differ, which
    may not be negative.
    """

    nodes: int
    edges: ArrayLike

    def _build(self) -> Space:
        edges = [(a, b) for a, b in _whole(self.edges).tolist()]
        self.shape = (self.nodes + len(edges),)
        return Space.graph_cut(self.nodes, edges)

    def _output_length(self) -> int:
        return self.nodes


@dataclass(eq=False)
class Graph(Oracle):
    """A label for each node. `shared[a, b]` scores those of an edge's two ends.

    The search is exact, and fails on a graph with too many loops. If `relaxed`, it is approximate
    and has only `max`, but takes any graph.
    """

    nodes: int
    labels: int
    edges: ArrayLike
    relaxed: bool = False
    _length_axes = 1

    def _build(self) -> Space:
        self.shape, self.shared_shape = (self.nodes, self.labels), (self.labels, self.labels)
        if edges := _whole(self.edges).tolist():
            return Space.graph(self.nodes, self.labels, edges, self.relaxed)
        if self.nodes > 1:
            raise ValueError("a graph of several nodes needs an edge")
        return Space.chain(self.nodes, self.labels, None)


@dataclass(eq=False)
class FactorGraph(Oracle):
    """A value for each variable. The scores are each variable's, and then each factor's table."""

    cardinalities: Sequence[int]
    factors: Sequence[Sequence[int]]

    def _build(self) -> Space:
        scopes = [_whole(scope).tolist() for scope in self.factors]
        space = Space.factor_graph(_whole(self.cardinalities).tolist(), scopes)
        self.shape = (space.num_parts(),)
        return space

    def _output_length(self) -> int:
        return len(self.cardinalities)


@dataclass(eq=False)
class Retrieval(Oracle):
    """Documents from the top down, under 1 − AP or 1 − NDCG. A truth has the `relevant` first."""

    relevant: ArrayLike
    ndcg: bool = False
    _length_axes = 1

    def _build(self) -> Space:
        flags = (_whole(self.relevant) > 0).tolist()
        self.shape = (len(flags),)
        return Space.retrieval(flags, self.ndcg)
