"""Structured losses and decoding on top of any PyTorch model. The searches run on the CPU."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from structmin import _masks, _native
from structmin._autograd import Problem, batch
from structmin._layouts import Scores, arranged
from structmin._structures import located
from structmin.oracles import Chain, DependencyTree, Oracle

__all__ = ["CRF", "chain_decode", "chain_loss", "decode", "structured_loss"]


def _each(oracles: Oracle | Sequence[Oracle], scores: Scores) -> Sequence[Oracle]:
    return [oracles] * len(scores) if isinstance(oracles, Oracle) else oracles


def _truths(
    oracles: Sequence[Oracle], truths: Tensor | Sequence[Any], room: int
) -> list[list[int]]:
    """`room` is the length to which the scores are padded."""
    if len(truths) != len(oracles):
        raise ValueError(f"expected {len(oracles)} truths, found {len(truths)}")
    if isinstance(truths, Tensor) and truths.ndim == 2 and not truths.is_floating_point():
        has_heads = any(isinstance(oracle, DependencyTree) for oracle in oracles)
        if has_heads and truths.shape[1] == room + 1:
            raise ValueError(
                f"truths has {room + 1} heads for {room} words: leave out the root's column"
            )
        rows = zip(oracles, truths.long().tolist(), strict=True)
        return [row[: oracle._output_length()] for oracle, row in rows]
    numbers = []
    for index, (oracle, truth) in enumerate(zip(oracles, truths, strict=True)):
        with located(index):
            numbers.append(oracle._numbers(truth.cpu() if isinstance(truth, Tensor) else truth))
    return numbers


def structured_loss(
    oracles: Oracle | Sequence[Oracle],
    scores: Scores,
    truths: Tensor | Sequence[Any],
    shared: Tensor | None = None,
    *,
    layout: str | None = None,
    loss: str = "log",
    mu: float | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The loss of a batch, with its gradient in `scores` and `shared`.

    There is an oracle for each example, or one for all. `scores` is a list with a tensor of each
    oracle's shape, or one tensor whose lengths are padded. With `layout` it has the arcs or spans
    of `supar` or `torch-struct`. `truths` is a list, or a padded matrix.
    `loss` is `log`, `projection`, `hinge`, or the hinge smoothed at `mu` (1 by default) by
    `entropy` or `l2`.
    `reduction` is `mean`, `sum` or `none`.
    """
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be mean, sum or none, but is {reduction!r}")
    if mu is not None and loss not in ("entropy", "l2"):
        raise ValueError(f"mu has no effect on the {loss} loss")
    each = _each(oracles, scores)
    padded = arranged(each, scores, layout)
    # Charts were cut to the longest example.
    room = (scores if isinstance(scores, Tensor) else padded).shape[1] - (layout == "supar")
    problem = Problem(each, _truths(each, truths, room), loss, 1.0 if mu is None else mu)
    losses = problem.losses(padded, shared)
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def decode(
    oracles: Oracle | Sequence[Oracle],
    scores: Scores,
    shared: Tensor | None = None,
    *,
    layout: str | None = None,
) -> list[Any]:
    """The best output of each example, without padding."""
    each = _each(oracles, scores)
    padded = arranged(each, scores, layout)
    found = _native.decode_batch(batch(each, padded, shared), torch.get_num_threads())
    return [oracle._output(numbers) for oracle, numbers in zip(each, found, strict=True)]


_chain = lru_cache(maxsize=4096)(Chain)


def _check_ends(tags: Tensor, lengths: list[int], ends: tuple[Tensor, Tensor]) -> None:
    """Once the ends are added to the emissions, a forbidden one would pass for an overflow."""
    firsts, lasts = (own.isneginf().nonzero().flatten().tolist() for own in ends)
    for index, row in enumerate(tags.tolist() if firsts or lasts else []):
        if lengths[index] and (row[0] in firsts or row[lengths[index] - 1] in lasts):
            raise ValueError(f"example {index}: its first or last tag is forbidden there")


def _chains(
    emissions: Tensor, tags: Tensor | None, mask: Tensor | None, ends: tuple[Tensor, Tensor] | None
) -> tuple[list[Chain], Tensor, Tensor | None]:
    """Moves the positions that count to the front, and adds the scores of the two ends."""
    if emissions.ndim != 3:
        raise ValueError(f"emissions must be batch × length × labels, not {tuple(emissions.shape)}")
    count, length, labels = emissions.shape
    for name, given in [("tags", tags), ("mask", mask)]:
        if given is not None and given.shape != (count, length):
            shape = tuple(given.shape)
            raise ValueError(f"{name} must have the shape {(count, length)}, but has {shape}")
    if tags is not None and tags.is_floating_point():
        raise TypeError(f"tags must be whole numbers, but are {tags.dtype}")
    lengths = [length] * count
    if mask is not None:
        mask = _masks.flags(mask)
        lengths = mask.sum(1).tolist()
        if _masks.has_gaps(mask):
            order = (~mask).byte().argsort(dim=1, stable=True)
            emissions = emissions.gather(1, order[..., None].expand_as(emissions))
            tags = None if tags is None else tags.gather(1, order)
    if ends is not None and length > 0:
        if tags is not None:
            _check_ends(tags, lengths, ends)
        last = torch.tensor(lengths, device=emissions.device)[:, None] - 1
        positions = torch.arange(length, device=emissions.device)
        # A product with a mask would turn a forbidden end, −∞, into NaN.
        emissions = emissions + torch.where((positions == 0)[:, None], ends[0], 0)
        emissions = emissions + torch.where((positions == last)[..., None], ends[1], 0)
    return [_chain(own, labels) for own in lengths], emissions, tags


def chain_loss(
    emissions: Tensor,
    transitions: Tensor,
    tags: Tensor,
    mask: Tensor | None = None,
    *,
    ends: tuple[Tensor, Tensor] | None = None,
    loss: str = "log",
    mu: float | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`structured_loss` of chains, with `emissions` of batch × length × labels.

    A chain has the positions where `mask` is on, so that may also skip the later pieces of a word.
    `ends` are the scores of the first label and of the last.
    """
    chains, scores, truths = _chains(emissions, tags, mask, ends)
    assert truths is not None
    return structured_loss(
        chains, scores, truths, transitions, loss=loss, mu=mu, reduction=reduction
    )


@torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
def chain_decode(
    emissions: Tensor,
    transitions: Tensor,
    mask: Tensor | None = None,
    *,
    ends: tuple[Tensor, Tensor] | None = None,
) -> list[list[int]]:
    """The best label at each position where `mask` is on."""
    chains, scores, _ = _chains(emissions, None, mask, ends)
    return _native.decode_batch(batch(chains, scores, transitions), torch.get_num_threads())


class CRF(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A chain layer with the interface and the parameters of pytorch-crf's, under any loss."""

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        loss: str = "log",
        mu: float | None = None,
    ) -> None:
        super().__init__()
        if num_tags < 1:
            raise ValueError(f"num_tags must be at least 1, but is {num_tags}")
        self.num_tags, self.batch_first, self.loss, self.mu = num_tags, batch_first, loss, mu
        self.start_transitions = torch.nn.Parameter(torch.zeros(num_tags))
        self.end_transitions = torch.nn.Parameter(torch.zeros(num_tags))
        self.transitions = torch.nn.Parameter(torch.zeros(num_tags, num_tags))

    def reset_parameters(self) -> None:
        """Sets all transitions to zero."""
        for parameter in self.parameters():
            torch.nn.init.zeros_(parameter)

    def _by_example(self, tensor: Any) -> Any:
        return tensor if self.batch_first or tensor is None else tensor.transpose(0, 1)

    def _mask(self, mask: Tensor | None) -> Any:
        if mask is not None and not self.batch_first:
            _masks.check_length_first(mask)
        return self._by_example(mask)

    def _ends(self, emissions: Tensor) -> tuple[Tensor, Tensor]:
        if emissions.shape[-1] != self.num_tags:
            raise ValueError(f"expected {self.num_tags} tags, found {emissions.shape[-1]}")
        return self.start_transitions, self.end_transitions

    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """**Minus** the loss, which by default is the log-likelihood. Also takes `token_mean`."""
        total = -chain_loss(
            self._by_example(emissions),
            self.transitions,
            self._by_example(tags),
            self._mask(mask),
            ends=self._ends(emissions),
            loss=self.loss,
            mu=self.mu,
            reduction="sum" if reduction == "token_mean" else reduction,
        )
        if reduction == "token_mean":
            return total / (tags.numel() if mask is None else mask.bool().sum())
        return total

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """The best label at each position where `mask` is on."""
        scores, ends = self._by_example(emissions), self._ends(emissions)
        found: list[list[int]] = chain_decode(scores, self.transitions, self._mask(mask), ends=ends)
        return found
