"""Where each example's scores lie in a padded tensor."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from structmin._autograd import Placed
from structmin._combined import Wrapper
from structmin._structures import located
from structmin._types import Places
from structmin.oracles import Candidates, DependencyTree, IndependentLabels, Oracle, SpanTree

Shape = tuple[int, ...]

CHARTS = "For a square matrix of arcs or chart of spans, pass layout='supar' or 'torch-struct'"


def bare(oracle: Oracle) -> Oracle:
    return bare(oracle.oracle) if isinstance(oracle, Wrapper) else oracle


@lru_cache(maxsize=4096)
def corner(shape: Shape, padded: Shape) -> tuple[Places, int]:
    """The first entries along every axis, in runs that are as long as can be."""
    outer = max((axis for axis in range(len(shape)) if shape[axis] != padded[axis]), default=0)
    starts = np.arange(math.prod(padded[:outer]), dtype=np.uintp).reshape(padded[:outer])
    used = np.ravel(starts[tuple(map(slice, shape[:outer]))])
    return used * np.uintp(math.prod(padded[outer:])), math.prod(shape[outer:])


@lru_cache(maxsize=4096)
def cells(
    has_spans: bool, words: int, side: int, is_supar: bool, labels: int
) -> tuple[Places, int]:
    """supar's first row and column are the root's, or the fencepost's before the first word."""
    if has_spans:
        first = np.arange(words)
        rows, columns = np.nonzero(first[:, None] <= first)
        found = rows * side + columns + is_supar
    else:
        word, head = np.indices((words, words + 1))
        by_head = np.where(head == 0, word, head - 1) * side + word
        found = (word + 1) * side + head if is_supar else by_head
    return (found.ravel() * labels).astype(np.uintp), labels


def in_chart(oracle: Oracle, padded: Shape, layout: str) -> Placed:
    """A shape cannot tell the two layouts apart, since either may be padded."""
    own, is_supar = bare(oracle), layout == "supar"
    if not isinstance(own, DependencyTree | SpanTree):
        raise ValueError("only DependencyTree and SpanTree have a layout")
    if own.length + is_supar > padded[0]:
        raise ValueError(f"it has {own.length} words, but the scores have {padded[0] - is_supar}")
    if own.labels is None and len(padded) > 2:
        raise ValueError("the scores have 4 axes, but the arcs have no labels: pass labels=")
    if (labels := math.prod(padded[2:])) != (own.labels or 1):
        given = (*own.shape[: 1 if isinstance(own, SpanTree) else 2], labels)
        raise ValueError(f"scores must have the shape {own.shape}, not {given}")
    return Placed(
        oracle, *cells(isinstance(own, SpanTree), own.length, padded[0], is_supar, labels)
    )


def placed(oracles: Sequence[Oracle], scores: Tensor, layout: str | None) -> list[Placed]:
    padded = tuple(scores.shape[1:])
    found: dict[int, Placed] = {}
    if layout is not None and (len(padded) not in (2, 3) or padded[0] != padded[1]):
        raise ValueError(f"the scores of {layout} are batch × N × N, not {tuple(scores.shape)}")
    # Where counts vary within a batch, they are padded to the largest, as lengths are.
    are_counts = all(isinstance(bare(own), Candidates | IndependentLabels) for own in oracles)
    fits = are_counts and padded == max((own.shape for own in oracles), default=padded)
    for index, oracle in enumerate(oracles):
        if id(oracle) not in found:
            with located(index):
                if layout is None and not fits:
                    check_padding(oracle, padded)
                own = in_chart(oracle, padded, layout) if layout else in_corner(oracle, padded)
            found[id(oracle)] = own
    return [found[id(oracle)] for oracle in oracles]


def in_corner(oracle: Oracle, padded: Shape) -> Placed:
    return Placed(oracle, *corner(tuple(oracle.shape), padded))


def check_padding(oracle: Oracle, padded: Shape) -> None:
    """More scores along any other axis than a length would be those of other parts."""
    shape, lengths = oracle.shape, oracle._length_axes
    gaps = [size - own for size, own in zip(padded, shape, strict=False)]
    if len(padded) != len(shape) or min(gaps) < 0:
        fault = f"which does not fit into {padded}"
    elif any(gaps[lengths:]):
        fault = f"not {padded}, and only lengths can be padded. Pass a list of tensors if they vary"
    elif isinstance(bare(oracle), DependencyTree) and gaps[0] != gaps[1]:
        fault = f"which padding to N words makes (N, N + 1), not {padded}"
    else:
        return
    hint = f". {CHARTS}" if isinstance(bare(oracle), DependencyTree | SpanTree) else ""
    raise ValueError(f"its scores have the shape {shape}, {fault}{hint}")


def stacked(oracles: Sequence[Oracle], scores: Sequence[Tensor]) -> Tensor:
    if not scores:
        raise ValueError("there are no examples")
    for index, (oracle, own) in enumerate(zip(oracles, scores, strict=True)):
        if own.shape != tuple(oracle.shape):
            wanted, given = oracle.shape, tuple(own.shape)
            raise ValueError(f"example {index}: scores must have the shape {wanted}, not {given}")
    if len({own.ndim for own in scores}) > 1:
        raise ValueError("the scores of all examples must have equally many axes")
    padded = [max(sizes) for sizes in zip(*(own.shape for own in scores), strict=True)]

    def gaps(own: Tensor) -> list[int]:
        pairs = zip(padded[::-1], own.shape[::-1], strict=True)
        return [gap for size, held in pairs for gap in (0, size - held)]

    return torch.stack([pad(own, gaps(own)) for own in scores])
