"""The native losses of a batch, as functions that PyTorch can differentiate twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from structmin import _native
from structmin._types import Floats
from structmin.oracles import Oracle


def flat(tensor: Tensor) -> Floats:
    # Apple's GPUs have no float64, so a tensor has that type only on the CPU.
    array: Floats = tensor.detach().cpu().double().reshape(-1).contiguous().numpy()
    return array


def beside(scores: Tensor, array: Floats) -> Tensor:
    """On the device of `scores`. Half precision would overflow on a long sequence's loss."""
    kind = torch.promote_types(scores.dtype, torch.float32)
    return torch.from_numpy(array).to(kind).to(scores.device)


def batch(oracles: Sequence[Oracle], scores: Tensor, shared: Tensor | None) -> "_native._Batch":
    shape = (0,) if shared is None else tuple(shared.shape)
    for index, oracle in enumerate(oracles):
        if oracle.shared_shape != shape:
            wanted, given = oracle.shared_shape, "none" if shared is None else shape
            raise ValueError(f"example {index}: shared must have the shape {wanted}, not {given}")
    spaces = [(oracle._space, oracle.shape) for oracle in oracles]
    return (
        spaces,
        scores.shape[1:],
        flat(scores),
        flat(torch.zeros(0) if shared is None else shared),
    )


@dataclass
class Problem:
    """All of a batch but its scores.

    A gradient has a row for each example: that in its padded scores, and then that in the shared.
    """

    oracles: Sequence[Oracle]
    truths: list[list[int]]
    loss: str
    mu: float

    def losses(self, scores: Tensor, shared: Tensor | None) -> Tensor:
        return applied(Loss, scores, shared, self)

    def native(self, scores: Tensor, shared: Tensor | None) -> "_native._Problem":
        return batch(self.oracles, scores, shared), self.truths, self.loss, self.mu


def applied(function: Any, *inputs: object) -> Tensor:
    output: Tensor = function.apply(*inputs)
    return output


def shape_of_rows(scores: Tensor, shared: Tensor | None) -> tuple[int, int]:
    return len(scores), scores.shape[1:].numel() + (0 if shared is None else shared.numel())


def of_inputs(rows: Tensor, scores: Tensor, shared: Tensor | None) -> tuple[Tensor, Tensor | None]:
    size = scores.shape[1:].numel()
    of_shared = None if shared is None else rows[:, size:].sum(0).view(shared.shape)
    return rows[:, :size].reshape(scores.shape), of_shared


class Loss(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(context: Any, scores: Tensor, shared: Tensor | None, problem: Problem) -> Tensor:
        values, rows = _native.losses_of_batch(
            problem.native(scores, shared), torch.get_num_threads()
        )
        context.problem = problem
        gradients = beside(scores, rows).view(shape_of_rows(scores, shared))
        context.save_for_backward(scores, shared, gradients)
        return beside(scores, values)

    @staticmethod
    def backward(context: Any, factors: Tensor) -> tuple[Tensor | None, ...]:
        scores, shared, rows = context.saved_tensors
        rows = applied(Gradient, scores, shared, rows, context.problem)
        return *of_inputs(rows * factors[:, None], scores, shared), None


class Gradient(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """Ties the gradient that `Loss` has already found to the scores."""

    @staticmethod
    def forward(
        context: Any, scores: Tensor, shared: Tensor | None, rows: Tensor, problem: Problem
    ) -> Tensor:
        context.problem = problem
        context.save_for_backward(scores, shared)
        return rows.view_as(rows)

    @staticmethod
    def backward(context: Any, directions: Tensor) -> tuple[Tensor | None, ...]:
        scores, shared = context.saved_tensors
        last = [own if own is None else applied(NoThirdDerivative, own) for own in (scores, shared)]
        rows = applied(HessianProduct, *last, directions, context.problem)
        return *of_inputs(rows, scores, shared), None, None


class HessianProduct(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """It is linear in the directions, so its derivative in them is itself."""

    @staticmethod
    def forward(
        context: Any, scores: Tensor, shared: Tensor | None, directions: Tensor, problem: Problem
    ) -> Tensor:
        context.problem = problem
        context.save_for_backward(scores, shared)
        rows = _native.hessian_products_of_batch(
            problem.native(scores, shared), flat(directions), torch.get_num_threads()
        )
        return beside(scores, rows).view(directions.shape)

    @staticmethod
    def backward(context: Any, directions: Tensor) -> tuple[Tensor | None, ...]:
        rows = applied(HessianProduct, *context.saved_tensors, directions, context.problem)
        return None, None, rows, None


class NoThirdDerivative(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """PyTorch calls this `backward` only if the derivative in its input is asked for."""

    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        return scores.view_as(scores)

    @staticmethod
    def backward(context: Any, _: Tensor) -> Tensor:
        raise RuntimeError("a structured loss has no third derivative in its scores")
