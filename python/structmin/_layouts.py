"""The ways to lay out a batch of scores. Each becomes one tensor that is padded at its ends."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn.functional import pad

from structmin._structures import located
from structmin.oracles import Candidates, DependencyTree, IndependentLabels, Oracle, SpanTree

Scores: TypeAlias = Tensor | Sequence[Tensor]

CHARTS = "For a square matrix of arcs or chart of spans, pass layout='supar' or 'torch-struct'"


def arranged(oracles: Sequence[Oracle], scores: Scores, layout: str | None) -> Tensor:
    if layout not in (None, "supar", "torch-struct"):
        raise ValueError(f"layout must be supar or torch-struct, but is {layout!r}")
    if len(oracles) != len(scores):
        raise ValueError(f"there are {len(oracles)} oracles for {len(scores)} examples")
    if not isinstance(scores, Tensor):
        if layout is not None:
            raise ValueError("a layout is that of one padded tensor, but scores is a list")
        return stacked(oracles, scores)
    if layout is not None and oracles:
        return of_charts(oracles, scores, layout)
    padded = tuple(scores.shape[1:])
    # Where counts vary within a batch, they are padded to the largest, as lengths are.
    are_counts = all(isinstance(oracle, Candidates | IndependentLabels) for oracle in oracles)
    if not (are_counts and padded == max((oracle.shape for oracle in oracles), default=padded)):
        for index, oracle in enumerate(oracles):
            with located(index):
                check_padding(oracle, padded)
    return scores


def check_padding(oracle: Oracle, padded: tuple[int, ...]) -> None:
    """More scores along any other axis than a length would be those of other parts."""
    shape, lengths = oracle.shape, oracle._length_axes
    gaps = [size - own for size, own in zip(padded, shape, strict=False)]
    if len(padded) != len(shape) or min(gaps) < 0:
        fault = f"which does not fit into {padded}"
    elif any(gaps[lengths:]):
        fault = f"not {padded}, and only lengths can be padded. Pass a list of tensors if they vary"
    elif isinstance(oracle, DependencyTree) and gaps[0] != gaps[1]:
        fault = f"which padding to N words makes (N, N + 1), not {padded}"
    else:
        return
    hint = f". {CHARTS}" if isinstance(oracle, DependencyTree | SpanTree) else ""
    raise ValueError(f"its scores have the shape {shape}, {fault}{hint}")


def stacked(oracles: Sequence[Oracle], scores: Sequence[Tensor]) -> Tensor:
    if not scores:
        raise ValueError("there are no examples")
    for index, (oracle, own) in enumerate(zip(oracles, scores, strict=True)):
        if own.shape != oracle.shape:
            wanted, given = oracle.shape, tuple(own.shape)
            raise ValueError(f"example {index}: scores must have the shape {wanted}, not {given}")
    if len({own.ndim for own in scores}) > 1:
        raise ValueError("the scores of all examples must have equally many axes")
    padded = [max(sizes) for sizes in zip(*(own.shape for own in scores), strict=True)]

    def gaps(own: Tensor) -> list[int]:
        pairs = zip(padded[::-1], own.shape[::-1], strict=True)
        return [gap for size, held in pairs for gap in (0, size - held)]

    return torch.stack([pad(own, gaps(own)) for own in scores])


def of_charts(oracles: Sequence[Oracle], charts: Tensor, layout: str) -> Tensor:
    """A shape cannot tell the two layouts apart, since either may be padded."""
    if charts.ndim < 3 or charts.shape[1] != charts.shape[2]:
        raise ValueError(f"the scores of {layout} are batch × N × N, not {tuple(charts.shape)}")
    # supar's first row and column are the root's, or the fencepost's before the first word.
    first, parts = int(layout == "supar"), []
    for index, (oracle, chart) in enumerate(zip(oracles, charts, strict=True)):
        if not isinstance(oracle, DependencyTree | SpanTree):
            raise ValueError(f"example {index}: only DependencyTree and SpanTree have a layout")
        if (words := oracle.length) + first > len(chart):
            room = len(chart) - first
            raise ValueError(f"example {index}: it has {words} words, but the scores have {room}")
        if isinstance(oracle, SpanTree):
            starts, lasts = torch.triu_indices(words, words)
            spans = chart[starts, lasts + first]
            parts.append(spans[:, None] if spans.ndim == 1 else spans)
        elif chart.ndim > 2:
            raise ValueError(f"example {index}: arcs have no labels, but the scores have 4 axes")
        elif first:
            parts.append(chart[1 : words + 1, : words + 1])
        else:
            arcs = chart[:words, :words]
            parts.append(torch.cat([arcs.diagonal()[:, None], arcs.T], 1))
    return stacked(oracles, parts)
