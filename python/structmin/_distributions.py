"""What the scores of a batch say about its outputs."""

from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor

from structmin._autograd import sums
from structmin._batches import Batch, Truths


class Scored:
    """What a distribution and a projection both have."""

    # The function whose gradient is the marginals, and the loss that learns them.
    _function: ClassVar[str]
    _loss: ClassVar[str]

    def __init__(self, batch: Batch) -> None:
        self._batch = batch

    @cached_property
    def _sums(self) -> tuple[Tensor, ...]:
        # A later use may want the gradient that the first did not.
        with torch.enable_grad():  # type: ignore[no-untyped-call, unused-ignore]
            return self._batch.evaluate(self._function, 1.0, None)

    def marginals(self) -> Any:
        """The mean of each part, in the form of the scores. Padding has 0."""
        return self._batch.as_given(self._sums[1])

    def shared_marginals(self) -> Tensor:
        """For each example, the mean count of each shared part, such as a transition."""
        return self._sums[2]

    def best(self) -> list[Any]:
        """The output with the highest score, for each example."""
        return self._batch.one_each("top")

    def top_k(self, k: int) -> list[list[tuple[Any, float]]]:
        """For each example, its `k` best outputs with their scores, or all if there are fewer."""
        if k < 1:
            raise ValueError(f"k must be at least 1, but is {k}")
        return self._batch.search("top", k)

    def least_risk(self) -> list[Any]:
        """The output with the least expected task loss, for each example."""
        return self._batch.one_each(self._loss)


class Projection(Scored):
    """The mean parts that are nearest to the scores, which the projection loss learns.

    Most of these marginals are 0. They need only max, so matchings and cuts have them too.
    `structmin.torch.projection` makes one from its `batch` of examples.
    """

    _function, _loss = "conjugate", "projection"


class Distribution(Scored):
    """p(y) ∝ exp(score(y)) for each example, which the log loss learns.

    `structmin.torch.distribution` makes one from its `batch` of examples.
    """

    _function, _loss = "log-partition", "log"

    def log_partition(self) -> Tensor:
        """ln Σ exp(score(y))."""
        return self._sums[0]

    def log_prob(self, outputs: Truths) -> Tensor:
        """ln p(y) of `outputs`, which has one for each example, in a list or a padded matrix."""
        return self._batch.evaluate("score", 1.0, outputs)[0] - self.log_partition()

    def cross_entropy(self, other: "Distribution") -> Tensor:
        """−E[ln q(y)], where `other` is q. It has the same oracles, and scores in the same form."""
        ours, theirs = self._batch, other._batch
        if (ours.scores.shape, ours.shared.shape) != (theirs.scores.shape, theirs.shared.shape):
            raise ValueError("the two distributions must have scores of the same shape")
        # A part that never occurs may have the score −∞, and padding any.
        own, shared = (
            sums(means * torch.where(means != 0, scores, 0))
            for means, scores in zip(self._sums[1:], [theirs.scores, theirs.shared], strict=True)
        )
        return other.log_partition() - own - shared

    def entropy(self) -> Tensor:
        """−E[ln p(y)]."""
        return self.cross_entropy(self)

    def kl(self, other: "Distribution") -> Tensor:
        """E[ln p(y) − ln q(y)], where `other` is q, as for `cross_entropy`."""
        return self.cross_entropy(other) - self.entropy()

    def sample(self, n: int) -> list[list[Any]]:
        """For each example, `n` independent outputs. PyTorch's generator seeds them."""
        if n < 0:
            raise ValueError(f"n may not be negative, but is {n}")
        return [[output for output, _ in own] for own in self._batch.search("sample", n)]
