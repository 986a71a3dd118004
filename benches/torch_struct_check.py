"""Times `structmin.torch.distribution` beside torch-struct, in single precision on one thread.

`python3 benches/torch_struct_check.py` needs `pip install './python[torch]' torch-struct`. Each
side gets its quickest batch. Both must find the same log-partition.
"""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import torch
import torch_struct
from structmin import oracles
from structmin.torch import distribution
from torch import Tensor

ROUNDS, CALLS, BATCHES = 5, 3, [2, 8, 32, 128]

# A larger batch is tried only if it should take less than this many seconds.
LONGEST = 1.0

# Takes a batch's scores, and gives functions for its log-partition and its marginals.
Model = Callable[[Tensor], tuple[Callable[[], Tensor], Callable[[], Tensor]]]


@dataclass
class Segments(oracles.Recurrence):
    """`oracles.SemiMarkov`, as a user would write it."""

    length: int
    labels: int
    longest: int

    def __post_init__(self) -> None:
        self.shape = (self.length, self.longest, self.labels)
        self.shared_shape = (self.labels, self.labels)

    def goal(self) -> Any:
        return "before", 0, None

    def rules(self, state: Any) -> Any:
        given, start, label = state
        if start == self.length:
            yield oracles.Rule()
        elif given == "before":
            for first in range(self.labels):
                pairs = [(label, first)] if start else []
                yield oracles.Rule([("first", start, first)], shared=pairs)
        else:
            for end in range(start + 1, min(start + self.longest, self.length) + 1):
                index, piece = (start, end - start - 1, label), (start, end, label)
                yield oracles.Rule([("before", end, label)], [index], piece=piece)


def ours(oracle: oracles.Oracle, shared: Tensor | None = None, layout: str | None = None) -> Model:
    def model(scores: Tensor) -> Any:
        found = distribution(oracle, scores, shared, layout=layout)
        return found.log_partition, found.marginals

    return model


def theirs(kind: Any, potentials: Callable[[Tensor], Tensor] = torch.clone) -> Model:
    def model(scores: Tensor) -> Any:
        found = kind(potentials(scores))
        return lambda: found.partition, lambda: found.marginals

    return model


def chains(length: int, labels: int) -> tuple[tuple[int, ...], Model, Model]:
    def edges(scores: Tensor) -> Tensor:
        is_first = (torch.arange(length - 1) == 0)[:, None, None]
        return scores[:, 1:, :, None] + pairs.T + is_first * scores[:, :1, None]

    pairs, oracle = torch.randn(labels, labels), oracles.Chain(length, labels)
    return oracle.shape, ours(oracle, pairs), theirs(torch_struct.LinearChainCRF, edges)


def segments(length: int, labels: int, longest: int, is_own: bool) -> Any:
    def edges(scores: Tensor) -> Tensor:
        # The peer also sums over a label before the first segment.
        is_first = (torch.arange(length) == 0)[:, None, None, None]
        own = scores[..., None] + torch.where(is_first, -math.log(labels), pairs.T)
        return torch.nn.functional.pad(own, (0, 0, 0, 0, 1, 0))

    pairs, oracle = torch.randn(labels, labels), oracles.SemiMarkov(length, labels, longest)
    peer = ours(Segments(length, labels, longest), pairs)
    other = peer if is_own else theirs(torch_struct.SemiMarkovCRF, edges)
    return oracle.shape, ours(oracle, pairs), other


def spans(length: int, labels: int) -> Any:
    oracle = oracles.SpanTree(length, labels, binary=True)
    return (
        (length, length, labels),
        ours(oracle, None, "torch-struct"),
        theirs(torch_struct.TreeCRF),
    )


def arcs(length: int, projective: bool) -> Any:
    oracle = oracles.DependencyTree(length, projective)
    kind = torch_struct.DependencyCRF if projective else torch_struct.NonProjectiveDependencyCRF
    return (
        (length, length),
        ours(oracle, None, "torch-struct"),
        theirs(partial(kind, multiroot=False)),
    )


def seconds(model: Model, shape: tuple[int, ...], batch: int, order: int) -> float:
    """For one example: the backward pass of the log-partition, or that of the marginals."""
    scores, times = torch.randn(batch, *shape, requires_grad=True), []
    for _ in range(CALLS):
        scores.grad, started = None, time.process_time()
        model(scores)[order]().square().sum().backward()
        times.append(time.process_time() - started)
    return min(times) / batch


def quickest(model: Model, shape: tuple[int, ...], order: int) -> int:
    times: dict[int, float] = {}
    for batch in BATCHES:
        if batch * min(times.values(), default=0) < LONGEST:
            times[batch] = seconds(model, shape, batch, order)
    return min(times, key=times.__getitem__)


def compare(name: str, shape: tuple[int, ...], *models: Model) -> None:
    scores, cells = torch.randn(2, *shape, requires_grad=True), []
    torch.testing.assert_close(*(model(scores)[0]() for model in models), rtol=1e-3, atol=0)
    for order in range(2):
        calls = [partial(seconds, own, shape, quickest(own, shape, order), order) for own in models]
        rounds = [[call() for call in calls] for _ in range(ROUNDS)]
        ratio = median(other / own for own, other in rounds)
        cells.append(f"{1e6 * median(own for own, _ in rounds):.0f} µs, {ratio:.1f}×")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


warnings.filterwarnings("ignore", ".*arg_constraints")
torch.manual_seed(0)
torch.set_num_threads(1)
print("| Structure | Marginals | With their backward pass |\n|---|---|---|")
compare("a chain of 50, 23 labels", *chains(50, 23))
compare("32 items in segments of up to 4, 5 labels", *segments(32, 5, 4, False))
compare("binary trees over 20 words, 8 labels", *spans(20, 8))
compare("binary trees over 40 words, 32 labels", *spans(40, 32))
compare("projective trees over 30 words", *arcs(30, True))
compare("any trees over 30 words", *arcs(30, False))
print("\nThe time of `Segments` over that of the built-in oracle:")
compare("32 items in segments of up to 4, 5 labels", *segments(32, 5, 4, True))
compare("100 items in segments of up to 8, 20 labels", *segments(100, 20, 8, True))
