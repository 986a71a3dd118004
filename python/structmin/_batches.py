"""A batch of examples with their scores and truths."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from structmin import _layouts, _native
from structmin._autograd import Function, Placed, Problem, applied, native
from structmin._structures import located
from structmin._types import Truth
from structmin.oracles import DependencyTree, Oracle, Partial

Scores: TypeAlias = Tensor | Sequence[Tensor]
Truths: TypeAlias = Tensor | Sequence[Any]


class Batch:
    """Every tensor has a row for each example, the shared scores too."""

    scores: Tensor
    shared: Tensor
    # What `placed` and `read` need.
    further: tuple[Tensor, ...]

    def placed(self, further: Sequence[Tensor]) -> list[Placed]:
        raise NotImplementedError

    def read(
        self, placed: list[Placed], truths: Tensor, further: Sequence[Tensor], name: str
    ) -> list[Truth]:
        """The truths in a padded tensor, for the function of that `name`."""
        raise NotImplementedError

    def output(self, oracle: Oracle, numbers: list[int]) -> Any:
        return oracle._output(numbers)

    def as_given(self, tensor: Tensor) -> Any:
        """From the form of `scores` to that in which they came."""
        return tensor

    def evaluate(self, name: str, mu: float, truths: Truths | None) -> tuple[Tensor, ...]:
        """The values, and their gradients in `scores` and `shared`."""
        count = len(self.scores)
        if truths is not None and len(truths) != count:
            raise ValueError(f"expected {count} truths, found {len(truths)}")
        listed = None if isinstance(truths, Tensor) else truths

        def describe(further: Sequence[Tensor]) -> tuple[list[Placed], list[Truth]]:
            placed = self.placed(further)
            if len(further) > len(self.further):
                return placed, self.read(placed, further[-1].cpu(), further, name)
            if listed is None:
                return placed, [[]] * len(placed)
            return placed, [
                known(at, own.oracle, listed[at % count]) for at, own in enumerate(placed)
            ]

        further = (*self.further, truths) if isinstance(truths, Tensor) else self.further
        return applied(Function, Problem(name, mu, describe), self.scores, self.shared, *further)

    def search(self, search: str, count: int = 1) -> list[list[tuple[Any, float]]]:
        """Some outputs of each example, with their scores or risks."""
        placed = self.placed(self.further)
        seeds = [0] * len(placed)
        if search == "sample":
            seeds = torch.randint(2**62, (len(placed),)).tolist()
        found = _native.search_batch(native(placed, self.scores, self.shared), search, count, seeds)
        return [
            [(self.output(own.oracle, numbers), value) for numbers, value in outputs]
            for own, outputs in zip(placed, found, strict=True)
        ]

    def one_each(self, search: str) -> list[Any]:
        return [outputs[0][0] for outputs in self.search(search)]


def on_cpu(value: Any) -> Any:
    return value.cpu() if isinstance(value, Tensor) else value


def known(index: int, oracle: Oracle, truth: Any) -> Truth:
    with located(index):
        is_partial = isinstance(truth, Partial)
        return oracle._known(Partial(on_cpu(truth.allowed)) if is_partial else on_cpu(truth))


class Examples(Batch):
    """Any oracles, with their scores in a list, in a padded tensor or in charts."""

    def __init__(
        self,
        oracles: Oracle | Sequence[Oracle],
        scores: Scores,
        shared: Tensor | None,
        layout: str | None,
    ) -> None:
        each = [oracles] * len(scores) if isinstance(oracles, Oracle) else oracles
        if layout not in (None, "supar", "torch-struct"):
            raise ValueError(f"layout must be supar or torch-struct, but is {layout!r}")
        if len(each) != len(scores):
            raise ValueError(f"there are {len(each)} oracles for {len(scores)} examples")
        self.is_list, self.is_supar = not isinstance(scores, Tensor), layout == "supar"
        if isinstance(scores, Tensor):
            self.scores, self.examples = scores, _layouts.placed(each, scores, layout)
        elif layout is not None:
            raise ValueError("a layout is that of one padded tensor, but scores is a list")
        else:
            self.scores = _layouts.stacked(each, scores)
            self.examples = [_layouts.in_corner(own, tuple(self.scores.shape[1:])) for own in each]
        shape = (0,) if shared is None else tuple(shared.shape)
        for index, oracle in enumerate(each):
            if tuple(oracle.shared_shape) != shape:
                wanted, given = oracle.shared_shape, "none" if shared is None else shape
                raise ValueError(
                    f"example {index}: shared must have the shape {wanted}, not {given}"
                )
        self.shared = (self.scores.new_zeros(0) if shared is None else shared).expand(
            len(each), *shape
        )
        # Under `vmap` its length tells how many copies of the batch there are.
        self.further = (torch.zeros(len(each), 0),)

    def placed(self, further: Sequence[Tensor]) -> list[Placed]:
        return self.examples * (len(further[0]) // max(len(self.examples), 1))

    def read(
        self, placed: list[Placed], truths: Tensor, further: Sequence[Tensor], name: str
    ) -> list[Truth]:
        lengths = [own.oracle._output_length() for own in placed]
        if truths.ndim < 2 or truths.is_floating_point() or None in lengths:
            return [known(at, own.oracle, truths[at]) for at, own in enumerate(placed)]
        room = self.scores.shape[1] - self.is_supar
        has_heads = any(isinstance(_layouts.bare(own.oracle), DependencyTree) for own in placed)
        if has_heads and truths.shape[1] == room + 1:
            fault = f"truths has {room + 1} heads for {room} words"
            raise ValueError(f"{fault}: leave out the root's column")
        rows = zip(truths.flatten(1).long().tolist(), lengths, strict=True)
        return [row[:length] for row, length in rows]

    def as_given(self, tensor: Tensor) -> Any:
        if not self.is_list:
            return tensor
        pairs = zip(tensor, self.examples, strict=True)
        return [row[tuple(map(slice, own.oracle.shape))] for row, own in pairs]
