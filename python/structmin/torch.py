"""Structured losses, distributions and decoding on any PyTorch model. Searches run on the CPU."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from structmin import _constraints
from structmin._batches import Batch, Examples, Scores, Truths
from structmin._chains import Chains
from structmin._distributions import Distribution, Projection
from structmin.oracles import Oracle

__all__ = [
    "CRF",
    "Distribution",
    "Projection",
    "chain_decode",
    "chain_loss",
    "decode",
    "distribution",
    "projection",
    "structured_loss",
]


def _loss(batch: Batch, truths: Truths, loss: str, mu: float | None, reduction: str) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be mean, sum or none, but is {reduction!r}")
    if mu is not None and loss not in ("entropy", "l2"):
        raise ValueError(f"mu has no effect on the {loss} loss")
    losses = batch.evaluate(loss, 1.0 if mu is None else mu, truths)[0]
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def structured_loss(
    oracles: Oracle | Sequence[Oracle],
    scores: Scores,
    truths: Truths,
    shared: Tensor | None = None,
    *,
    layout: str | None = None,
    loss: str = "log",
    mu: float | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The loss of a batch, with its gradient in `scores` and `shared`.

    `oracles` has one for each example, or is one for all. `scores` is a list with a tensor of each
    oracle's shape, or one tensor whose lengths are padded. With `layout` it has the arcs or spans
    of `supar` or `torch-struct`. `truths` is a padded matrix, or a list, which may hold
    `oracles.Partial`s.
    `loss` is `log`, `projection`, `hinge`, or the hinge smoothed at `mu` (1 by default) by
    `entropy` or `l2`.
    `reduction` is `mean`, `sum` or `none`.
    """
    return _loss(Examples(oracles, scores, shared, layout), truths, loss, mu, reduction)


def decode(
    oracles: Oracle | Sequence[Oracle],
    scores: Scores,
    shared: Tensor | None = None,
    *,
    layout: str | None = None,
) -> list[Any]:
    """The best output of each example, without padding.

    `oracles`, `scores`, `shared` and `layout` are as in `structured_loss`.
    """
    return Examples(oracles, scores, shared, layout).one_each("top")


def distribution(
    oracles: Oracle | Sequence[Oracle],
    scores: Scores,
    shared: Tensor | None = None,
    *,
    layout: str | None = None,
) -> Distribution:
    """Each example's distribution over its outputs.

    `oracles`, `scores`, `shared` and `layout` are as in `structured_loss`.
    """
    return Distribution(Examples(oracles, scores, shared, layout))


def projection(
    oracles: Oracle | Sequence[Oracle],
    scores: Scores,
    shared: Tensor | None = None,
    *,
    layout: str | None = None,
) -> Projection:
    """Each example's sparse marginals, for any oracle.

    `oracles`, `scores`, `shared` and `layout` are as in `structured_loss`.
    """
    return Projection(Examples(oracles, scores, shared, layout))


def _chains(
    emissions: Tensor, transitions: Tensor, mask: Tensor | None, ends: tuple[Tensor, Tensor] | None
) -> Chains:
    if transitions.ndim == 4:
        shared = transitions.new_zeros(transitions.shape[2:])
        return Chains(emissions, shared, mask, ends, transitions)
    return Chains(emissions, transitions, mask, ends)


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

    `transitions` is labels × labels, or has such a matrix for each example and position. `ends`
    are the scores of the first label and of the last. `tags` and `mask` are as in `CRF.forward`,
    and `loss`, `mu` and `reduction` as in `structured_loss`.
    """
    return _loss(_chains(emissions, transitions, mask, ends), tags, loss, mu, reduction)


@torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
def chain_decode(
    emissions: Tensor,
    transitions: Tensor,
    mask: Tensor | None = None,
    *,
    ends: tuple[Tensor, Tensor] | None = None,
) -> list[list[int]]:
    """The best label at each position where `mask` is on.

    `emissions`, `transitions` and `ends` are as in `chain_loss`.
    """
    return _chains(emissions, transitions, mask, ends).one_each("top")


class CRF(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A chain layer with the interface and the parameters of pytorch-crf's, under any loss.

    Args:
        num_tags: The number of tags.
        batch_first: Whether tensors begin with the batch, and not with the length.
        loss: As in `structured_loss`.
        mu: As in `structured_loss`.
        scheme: Allows only the sequences that are legal under `bio` (`iob2`), `bioes` (`bilou`),
            `iob1`, `ioe1` or `ioe2`, in training and in decoding.
        tags: The tags' names, which a scheme needs.
        allowed_transitions: Allows only these pairs of a tag and the next. `None` stands for the
            start or the end, and if no pair names one of those, any tag may be there.
    """

    _forbidden: Tensor | None = None

    def __init__(
        self,
        num_tags: int,
        batch_first: bool = False,
        *,
        loss: str = "log",
        mu: float | None = None,
        scheme: str | None = None,
        tags: Sequence[str] | None = None,
        allowed_transitions: _constraints.Pairs | None = None,
    ) -> None:
        super().__init__()
        if num_tags < 1:
            raise ValueError(f"num_tags must be at least 1, but is {num_tags}")
        self.num_tags, self.batch_first, self.loss, self.mu = num_tags, batch_first, loss, mu
        self._forbidden = _constraints.forbidden(num_tags, scheme, tags, allowed_transitions)
        self.start_transitions = torch.nn.Parameter(torch.zeros(num_tags))
        self.end_transitions = torch.nn.Parameter(torch.zeros(num_tags))
        self.transitions = torch.nn.Parameter(torch.zeros(num_tags, num_tags))

    def reset_parameters(self) -> None:
        """Sets all transitions to zero."""
        for parameter in self.parameters():
            torch.nn.init.zeros_(parameter)

    def _chains(self, emissions: Tensor, mask: Tensor | None, varying: Tensor | None) -> Chains:
        if emissions.shape[-1] != self.num_tags:
            raise ValueError(f"expected {self.num_tags} tags, found {emissions.shape[-1]}")
        scores: list[Tensor] = [self.transitions, self.start_transitions, self.end_transitions]
        if self._forbidden is not None:
            flags = self._forbidden.to(self.transitions.device)
            pairs = zip(scores, [flags[:-1, :-1], flags[-1, :-1], flags[:-1, -1]], strict=True)
            scores = [own.masked_fill(is_forbidden, -torch.inf) for own, is_forbidden in pairs]
        return Chains(emissions, scores[0], mask, (scores[1], scores[2]), varying, self.batch_first)

    def forward(
        self,
        emissions: Tensor,
        tags: Tensor,
        mask: Tensor | None = None,
        reduction: str = "sum",
        *,
        transitions: Tensor | None = None,
    ) -> Tensor:
        """**Minus** the loss, which by default is the log-likelihood.

        Args:
            emissions: The score of each tag at each position.
            tags: The true tags, with -100 where one is unknown. Or in the shape of `emissions`,
                whether each tag may be the true one.
            mask: The positions that count. It may skip some, such as the later pieces of a word.
            reduction: `sum`, `mean`, `token_mean` or `none`.
            transitions: A further matrix of transitions into each position, or each but the first.
        """
        kind = "sum" if reduction == "token_mean" else reduction
        total = -_loss(self._chains(emissions, mask, transitions), tags, self.loss, self.mu, kind)
        if reduction == "token_mean":
            return total / (tags.shape[:2].numel() if mask is None else mask.bool().sum())
        return total

    def decode(
        self, emissions: Tensor, mask: Tensor | None = None, *, transitions: Tensor | None = None
    ) -> list[list[int]]:
        """The best tag at each position where `mask` is on.

        `emissions`, `mask` and `transitions` are as in `forward`.
        """
        with torch.no_grad():
            return self._chains(emissions, mask, transitions).one_each("top")

    def distribution(
        self, emissions: Tensor, mask: Tensor | None = None, *, transitions: Tensor | None = None
    ) -> Distribution:
        """The distribution over the tags where `mask` is on.

        `emissions`, `mask` and `transitions` are as in `forward`. With `transitions`, the
        marginals are those of each position's tag and the one before.
        """
        return Distribution(self._chains(emissions, mask, transitions))
