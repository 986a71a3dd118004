"""Output spaces, with their searches.

An output's score is the sum of its parts' scores. Those come as an array of the oracle's `shape`,
and some oracles also read `shared` scores, such as transitions. A score of -inf forbids its part.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from structmin._arrays import floats
from structmin._combined import Constrained, Product, ScaledLoss, Union
from structmin._native import Space
from structmin._oracle import BuiltIn, Oracle, Partial, whole
from structmin._recurrence import Recurrence, Rule

__all__ = [
    "Alignment",
    "Boxes",
    "Candidates",
    "Chain",
    "Constrained",
    "DependencyTree",
    "EdgeChain",
    "FactorGraph",
    "Graph",
    "GraphCut",
    "IndependentLabels",
    "Matching",
    "Oracle",
    "Partial",
    "Product",
    "Recurrence",
    "Retrieval",
    "Rule",
    "ScaledLoss",
    "SecondOrderChain",
    "SemiMarkov",
    "SpanTree",
    "Union",
]


def _costs(costs: ArrayLike | None) -> list[float] | None:
    return None if costs is None else floats(costs).ravel().tolist()


@dataclass(eq=False)
class Candidates(BuiltIn):
    """One index of `count`. `costs[predicted, truth]` replaces the 0-1 loss."""

    count: int
    costs: ArrayLike | None = None
    _output_shape = ()

    def _build(self) -> Space:
        self.shape = (self.count,)
        return Space.candidates(self.count, _costs(self.costs))


@dataclass(eq=False)
class IndependentLabels(BuiltIn):
    """A 0 or 1 for each of `count` labels."""

    count: int

    def _build(self) -> Space:
        self.shape = (self.count,)
        return Space.independent_labels(self.count)


@dataclass(eq=False)
class Chain(BuiltIn):
    """A label for each position. `shared[a, b]` scores `a` followed by `b`.

    Args:
        length: The number of positions.
        labels: The number of labels.
        costs: A matrix of what each wrong label costs, at `[predicted, truth]`. The default is 1.
    """

    length: int
    labels: int
    costs: ArrayLike | None = None
    _length_axes = 1

    def _build(self) -> Space:
        self.shape, self.shared_shape = (self.length, self.labels), (self.labels, self.labels)
        return Space.chain(self.length, self.labels, _costs(self.costs))


@dataclass(eq=False)
class EdgeChain(BuiltIn):
    """A label for each position, with transitions of its own.

    `scores[t, a, b]` is for the label `b` at `t` after `a`. The first position reads `a = 0`.

    Args:
        length: The number of positions.
        labels: The number of labels.
    """

    length: int
    labels: int
    _length_axes = 1

    def _build(self) -> Space:
        self.shape = (self.length, self.labels, self.labels)
        return Space.edge_chain(self.length, self.labels)


@dataclass(eq=False)
class SecondOrderChain(BuiltIn):
    """A label for each position. `shared[0, a, b]` scores pairs, `shared[1 + a, b, c]` triples.

    Args:
        length: The number of positions.
        labels: The number of labels.
    """

    length: int
    labels: int
    _length_axes = 1

    def _build(self) -> Space:
        self.shape = (self.length, self.labels)
        self.shared_shape = (1 + self.labels, self.labels, self.labels)
        return Space.second_order_chain(self.length, self.labels)


@dataclass(eq=False)
class SemiMarkov(BuiltIn):
    """Segments as rows of (start, end, label), scored at `[start, length - 1, label]`.

    Args:
        length: The number of positions.
        labels: The number of labels.
        longest: The most positions in a segment.
    """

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
class SpanTree(BuiltIn):
    """Brackets that do not cross, as rows of (start, end, label).

    The scores have a row for each (first word, last word) of `numpy.triu_indices(length)`.

    Args:
        length: The number of words.
        labels: The number of labels that a bracket may have.
        binary: Whether the brackets must make a full binary tree.
    """

    length: int
    labels: int
    binary: bool = False
    _output_shape = (-1, 3)

    def _build(self) -> Space:
        self.shape = (self.length * (self.length + 1) // 2, self.labels)
        return Space.span_tree(self.length, self.labels, self.binary)


@dataclass(eq=False)
class DependencyTree(BuiltIn):
    """Each word's head, from 1 or 0 for the root, scored at `[word - 1, head]`.

    With a number of `labels`, an output has a row of (head, label) for each word, scored at
    `[word - 1, head, label]`. A word is then wrong if either is.

    Args:
        length: The number of words.
        projective: Whether arcs may not cross.
        several_roots: Whether more than one word may have the root for its head.
        labels: The number of labels of arcs, or `None` for arcs without.
    """

    length: int
    projective: bool = False
    several_roots: bool = False
    labels: int | None = None
    _length_axes = 2

    def _build(self) -> Space:
        self.shape = (self.length, self.length + 1, *([self.labels] if self.labels else []))
        return Space.dependency_tree(self.length, self.projective, self.several_roots, self.labels)

    def _output(self, numbers: list[int]) -> Any:
        return np.array(numbers, dtype=np.int64).reshape((-1, 2) if self.labels else -1)

    def _output_length(self) -> int:
        return self.length * (2 if self.labels else 1)


@dataclass(eq=False)
class Alignment(BuiltIn):
    """Moves as rows of (source position, target position, step), and scored at that index.

    Each of `steps` says how many items it takes of the two sequences.

    Args:
        source: The length of the first sequence.
        target: The length of the second.
        steps: The kinds of move. The default has a match, a deletion and an insertion.
    """

    source: int
    target: int
    steps: Sequence[Sequence[int]] = ((1, 1), (1, 0), (0, 1))
    _output_shape = (-1, 3)
    _length_axes = 2

    def _build(self) -> Space:
        self.shape = (self.source + 1, self.target + 1, len(self.steps))
        return Space.alignment(self.source, self.target, whole(self.steps).tolist())


@dataclass(eq=False)
class Matching(BuiltIn):
    """Each row's own column, or -1 for those left over.

    Args:
        rows: The number of rows.
        columns: The number of columns.
    """

    rows: int
    columns: int
    _length_axes = 2

    def _build(self) -> Space:
        self.shape = (self.rows, self.columns)
        return Space.matching(self.rows, self.columns)


@dataclass(eq=False)
class Boxes(BuiltIn):
    """(top, left, bottom, right) of the cells `[top:bottom, left:right]`, under 1 − IoU.

    Args:
        height: The number of rows of cells.
        width: The number of columns of cells.
    """

    height: int
    width: int
    _output_shape = (4,)
    _length_axes = 2

    def _build(self) -> Space:
        self.shape = (self.height, self.width)
        return Space.boxes(self.height, self.width)


@dataclass(eq=False)
class GraphCut(BuiltIn):
    """A 0 or 1 for each node, on any graph.

    The scores are each node's for being 1, and then each edge's penalty if its ends differ, which
    may not be negative.

    Args:
        nodes: The number of nodes.
        edges: A pair of nodes for each edge, counted from 0.
    """

    nodes: int
    edges: ArrayLike

    def _build(self) -> Space:
        edges = [(a, b) for a, b in whole(self.edges).tolist()]
        self.shape = (self.nodes + len(edges),)
        return Space.graph_cut(self.nodes, edges)

    def _output_length(self) -> int:
        return self.nodes


@dataclass(eq=False)
class Graph(BuiltIn):
    """A label for each node. `shared[a, b]` scores those of an edge's two ends.

    The search is exact, and fails on a graph with too many loops. If `relaxed`, it is approximate
    and has only `max`, but takes any graph.

    Args:
        nodes: The number of nodes.
        labels: The number of labels.
        edges: A pair of nodes for each edge, counted from 0.
        relaxed: Whether to search approximately.
    """

    nodes: int
    labels: int
    edges: ArrayLike
    relaxed: bool = False
    _length_axes = 1

    def _build(self) -> Space:
        self.shape, self.shared_shape = (self.nodes, self.labels), (self.labels, self.labels)
        if edges := whole(self.edges).tolist():
            return Space.graph(self.nodes, self.labels, edges, self.relaxed)
        if self.nodes > 1:
            raise ValueError("a graph of several nodes needs an edge")
        return Space.chain(self.nodes, self.labels, None)


@dataclass(eq=False)
class FactorGraph(BuiltIn):
    """A value for each variable. The scores are each variable's, and then each factor's table.

    Args:
        cardinalities: The number of values of each variable.
        factors: The variables of each factor, counted from 0.
    """

    cardinalities: Sequence[int]
    factors: Sequence[Sequence[int]]

    def _build(self) -> Space:
        scopes = [whole(scope).tolist() for scope in self.factors]
        space = Space.factor_graph(whole(self.cardinalities).tolist(), scopes)
        self.shape = (space.num_parts(),)
        return space

    def _output_length(self) -> int:
        return len(self.cardinalities)


@dataclass(eq=False)
class Retrieval(BuiltIn):
    """Documents from the top down, under 1 − AP or 1 − NDCG. A truth has the `relevant` first.

    Args:
        relevant: A truth value for each document.
        ndcg: Whether the task loss is 1 − NDCG, and not 1 − AP.
    """

    relevant: ArrayLike
    ndcg: bool = False
    _length_axes = 1

    def _build(self) -> Space:
        flags = (whole(self.relevant) > 0).tolist()
        self.shape = (len(flags),)
        return Space.retrieval(flags, self.ndcg)
