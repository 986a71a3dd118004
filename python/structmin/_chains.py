"""A batch of label sequences, with a mask, scores for the two ends and any constraints."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from structmin import _masks
from structmin._autograd import Placed
from structmin._batches import Batch, Truths
from structmin._types import Truth
from structmin.oracles import Chain, EdgeChain, Oracle

UNLABELLED = -100

FIRST = np.zeros(1, dtype=np.uintp)


@lru_cache(maxsize=4096)
def at_front(length: int, labels: int, has_edges: bool) -> Placed:
    oracle = EdgeChain(length, labels) if has_edges else Chain(length, labels)
    return Placed(oracle, FIRST, math.prod(oracle.shape))


def check_shape(name: str, tensor: Tensor, *shapes: tuple[int, ...]) -> None:
    if tensor.shape not in shapes:
        wanted = " or ".join(map(str, shapes))
        raise ValueError(f"{name} must have the shape {wanted}, but has {tuple(tensor.shape)}")


def check_order(index: int, tags: Any, forbidden: Any) -> None:
    """Once constraints are added to the scores, a truth that breaks one looks like an overflow."""
    end = len(forbidden) - 1
    is_known = np.concatenate([[True], (tags >= 0) & (tags < end), [True]])
    row = np.where(is_known, np.concatenate([[end], tags, [end]]), 0)
    for at in np.flatnonzero(forbidden[row[:-1], row[1:]] & is_known[:-1] & is_known[1:])[:1]:
        if at in (0, len(tags)):
            raise ValueError(f"example {index}: its first or last tag is forbidden there")
        fault = f"the tag {tags[at]} may not follow the tag {tags[at - 1]}"
        raise ValueError(f"example {index}: position {at}: {fault}")


class Chains(Batch):
    """A chain has the positions where the mask is on. `varying` adds transitions for each one."""

    def __init__(
        self,
        emissions: Tensor,
        transitions: Tensor,
        mask: Tensor | None,
        ends: tuple[Tensor, Tensor] | None,
        varying: Tensor | None = None,
        batch_first: bool = True,
    ) -> None:
        if emissions.ndim != 3:
            shape = tuple(emissions.shape)
            raise ValueError(f"emissions must be batch × length × labels, not {shape}")
        self.batch_first, self.has_edges = batch_first, varying is not None
        emissions = self.as_given(emissions)
        count, length, self.labels = emissions.shape
        pairs = (self.labels, self.labels)
        if transitions.shape != pairs:
            wanted = f"the shape {pairs}, not {tuple(transitions.shape)}"
            raise ValueError(f"example 0: shared must have {wanted}")
        if mask is None:
            mask = torch.ones(count, length, dtype=torch.bool, device=emissions.device)
        else:
            mask = self.as_given(mask)
        check_shape("mask", mask, (count, length))
        forbidden = pad(transitions.detach().isneginf(), (0, 1, 0, 1))
        seen = mask.bool().cumsum(1)[..., None]
        if ends is not None:
            # A product with a mask would turn a forbidden end, −∞, into NaN.
            emissions = emissions + torch.where(seen == 1, ends[0], 0)
            emissions = emissions + torch.where(seen == seen[:, -1:], ends[1], 0)
            firsts, lasts = (pad(own.detach().isneginf(), (0, 1)) for own in ends)
            is_end = torch.arange(self.labels + 1, device=firsts.device) == self.labels
            forbidden = forbidden | is_end[:, None] & firsts | lasts[:, None] & is_end
        self.further = mask, forbidden.expand(count, -1, -1)
        self.scores, self.shared = emissions, transitions.expand(count, *pairs)
        if varying is not None:
            varying = self.as_given(varying)
            check_shape(
                "transitions", varying, (count, length, *pairs), (count, length - 1, *pairs)
            )
            edges = pad(varying, (0, 0, 0, 0, length - varying.shape[1], 0)) + transitions
            self.scores = emissions[:, :, None] + torch.where(seen[..., None] == 1, 0, edges)
            self.shared = emissions.new_zeros(count, 0)

    def as_given(self, tensor: Tensor) -> Tensor:
        return tensor if self.batch_first or tensor.ndim < 2 else tensor.transpose(0, 1)

    def output(self, oracle: Oracle, numbers: list[int]) -> list[int]:
        return numbers

    def placed(self, further: Sequence[Tensor]) -> list[Placed]:
        if not self.batch_first:
            _masks.check_length_first(further[0].transpose(0, 1))
        on, width = _masks.flags(further[0].cpu()), self.labels ** (1 + self.has_edges)
        chains = [at_front(length, self.labels, self.has_edges) for length in on.sum(1).tolist()]
        if not _masks.has_gaps(on):
            return chains
        starts = [(np.flatnonzero(row) * width).astype(np.uintp) for row in on.numpy()]
        return [Placed(own.oracle, at, width) for own, at in zip(chains, starts, strict=True)]

    def evaluate(self, name: str, mu: float, truths: Truths | None) -> tuple[Tensor, ...]:
        if isinstance(truths, Tensor):
            tags, shape = self.as_given(truths), tuple(self.scores.shape[:2])
            check_shape("tags", tags, (*shape, self.labels) if tags.ndim == 3 else shape)
            if tags.is_floating_point():
                raise TypeError(f"tags must be whole numbers, but are {tags.dtype}")
            truths = tags
        return super().evaluate(name, mu, truths)

    def excluding(self, allowed: Any) -> Truth:
        each = np.repeat(allowed[:, None], self.labels, 1) if self.has_edges else allowed
        return (np.flatnonzero(each == 0).tolist(),)

    def read(
        self, placed: list[Placed], truths: Tensor, further: Sequence[Tensor], name: str
    ) -> list[Truth]:
        on, forbidden = further[0].cpu().bool().numpy(), further[1].cpu().numpy()
        tags, bounds = truths.long().numpy()[on], list(pairwise([0, *on.sum(1).cumsum().tolist()]))
        if tags.ndim == 1 and name != "score" and forbidden.any():
            for index, (start, end) in enumerate(bounds):
                check_order(index, tags[start:end], forbidden[index])
        if tags.ndim == 2:
            return [self.excluding(tags[start:end]) for start, end in bounds]
        numbers = tags.tolist()
        found: list[Truth] = [numbers[start:end] for start, end in bounds]
        for index, (start, end) in enumerate(bounds if (tags == UNLABELLED).any() else []):
            column = tags[start:end, None]
            allowed = (column == UNLABELLED) | (column == np.arange(self.labels))
            # With a tag that does not exist, the oracle names that fault.
            if UNLABELLED in column and allowed.any(1).all():
                found[index] = self.excluding(allowed)
        return found
