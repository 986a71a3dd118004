"""The native functions of a batch, which PyTorch can differentiate twice and map over."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from structmin import _native
from structmin._types import Places, Truth
from structmin.oracles import Oracle


class Placed(NamedTuple):
    """An example, whose scores are the `run` numbers from each of the `starts` of its row."""

    oracle: Oracle
    starts: Places
    run: int


def precision(scores: Tensor) -> torch.dtype:
    """Half precision would overflow on a long sequence's loss."""
    return torch.promote_types(scores.dtype, torch.float32)


def rows(kind: torch.dtype, *tensors: Tensor) -> tuple[Any, ...]:
    # Apple's GPUs give zeros if one call both moves a tensor and converts it.
    moved = [own.detach().cpu().to(kind).contiguous() for own in tensors]
    return tuple(own.numpy().reshape(len(own), own.shape[1:].numel()) for own in moved)


def native(placed: Sequence[Placed], scores: Tensor, shared: Tensor) -> "_native._Batch":
    spaces = [(oracle._space, starts, run) for oracle, starts, run in placed]
    threads = torch.get_num_threads()
    if threads > 1 and any(own.oracle._calls_python() for own in placed):
        threads = 1
    return rows(precision(scores), scores, shared), spaces, threads


@dataclass
class Problem:
    """A function of each example's scores.

    `describe` reads the examples and their truths from further tensors, such as a mask. It runs
    only within a `Function`, since `torch.func.vmap` hides the values of tensors everywhere else.
    """

    name: str
    mu: float
    describe: Callable[[Sequence[Tensor]], tuple[Sequence[Placed], list[Truth]]]

    def native(
        self, scores: Tensor, shared: Tensor, further: Sequence[Tensor]
    ) -> tuple["_native._Batch", "_native._Problem"]:
        placed, truths = self.describe(further)
        return native(placed, scores, shared), (self.name, self.mu, truths)


def applied(function: Any, *inputs: object) -> tuple[Tensor, ...]:
    outputs: tuple[Tensor, ...] = function.apply(*inputs)
    return outputs


def beside(arrays: Sequence[Any], *tensors: Tensor) -> tuple[Tensor, ...]:
    """In their shapes, and on their device."""
    pairs = zip(arrays, tensors, strict=True)
    return tuple(torch.from_numpy(a.reshape(tuple(own.shape))).to(own.device) for a, own in pairs)


def mapped(function: Any, copies: int, axes: Sequence[int | None], inputs: Sequence[Any]) -> Any:
    """Every tensor has a row for each example, so a map over batches is one longer batch."""
    stacks = [
        own.expand(copies, *own.shape) if axis is None else own.movedim(axis, 0)
        for own, axis in zip(inputs[1:], axes[1:], strict=True)
    ]
    outputs = applied(function, inputs[0], *(own.flatten(0, 1) for own in stacks))
    return tuple(own.unflatten(0, stacks[0].shape[:2]) for own in outputs), (0,) * len(outputs)


def save(context: Any, problem: Problem, *tensors: Tensor) -> None:
    context.problem = problem
    context.save_for_backward(*tensors)
    context.save_for_forward(*tensors)
    context.set_materialize_grads(False)


def filled(directions: Sequence[Tensor | None], like: Sequence[Tensor]) -> list[Tensor]:
    pairs = zip(directions, like, strict=False)
    return [torch.zeros_like(shape) if own is None else own for own, shape in pairs]


def by_example(factors: Tensor, tensor: Tensor) -> Tensor:
    return factors.reshape(len(tensor), *[1] * (tensor.ndim - 1)) * tensor


def sums(tensor: Tensor) -> Tensor:
    """One for each example."""
    return tensor.flatten(1).sum(1)


class Function(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """Gives the values, and their gradients in the scores and in the shared scores."""

    @staticmethod
    def forward(problem: Problem, scores: Tensor, shared: Tensor, *further: Tensor) -> Any:
        values, gradients = _native.evaluate_batch(*problem.native(scores, shared, further))
        own = torch.tensor(values, dtype=precision(scores), device="cpu").to(scores.device)
        return own, *beside(gradients, scores, shared)

    @staticmethod
    def setup_context(context: Any, inputs: Any, outputs: Any) -> None:
        save(context, inputs[0], *outputs[1:], *inputs[1:])

    @staticmethod
    def curvature(context: Any, directions: Sequence[Tensor | None]) -> tuple[Tensor, ...]:
        saved = context.saved_tensors
        last = [applied(NoThirdDerivative, own)[0] for own in saved[2:4]]
        along = filled(directions, saved[:2])
        return applied(HessianProduct, context.problem, *along, *last, *saved[4:])

    @staticmethod
    def backward(context: Any, factors: Tensor | None, *directions: Tensor | None) -> Any:
        saved = context.saved_tensors
        terms = [] if factors is None else [[by_example(factors, own) for own in saved[:2]]]
        if any(own is not None for own in directions):
            terms.append(list(Function.curvature(context, directions)))
        found = [sum(own[1:], own[0]) for own in zip(*terms, strict=True)] or [None, None]
        return None, *found, *[None] * len(saved[4:])

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Tensor | None) -> Any:
        own, shared = gradients = context.saved_tensors[:2]
        along = filled(tangents, gradients)
        return sums(own * along[0]) + sums(shared * along[1]), *Function.curvature(context, along)

    @staticmethod
    def vmap(info: Any, axes: Any, *inputs: Any) -> Any:
        return mapped(Function, info.batch_size, axes, inputs)


class HessianProduct(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """It is linear and symmetric in its two directions, so its derivative in them is itself."""

    @staticmethod
    def forward(problem: Problem, *tensors: Tensor) -> Any:
        scores, shared, *further = tensors[2:]
        directions = rows(precision(scores), *tensors[:2])
        given = problem.native(scores, shared, further)
        return beside(_native.hessian_products_of_batch(*given, directions), scores, shared)

    @staticmethod
    def setup_context(context: Any, inputs: Any, _: Any) -> None:
        save(context, inputs[0], *inputs[3:])

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Tensor | None) -> Any:
        saved = context.saved_tensors
        return applied(HessianProduct, context.problem, *filled(tangents, saved[:2]), *saved)

    @staticmethod
    def backward(context: Any, *directions: Tensor | None) -> Any:
        found = HessianProduct.jvp(context, None, *directions)
        return None, *found, *[None] * len(context.saved_tensors)

    @staticmethod
    def vmap(info: Any, axes: Any, *inputs: Any) -> Any:
        return mapped(HessianProduct, info.batch_size, axes, inputs)


class NoThirdDerivative(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """PyTorch calls this `backward` only if the derivative in its input is asked for."""

    generate_vmap_rule = True

    @staticmethod
    def forward(scores: Tensor) -> tuple[Tensor]:
        return (scores.view_as(scores),)

    @staticmethod
    def setup_context(context: Any, inputs: Any, outputs: Any) -> None:
        pass

    @staticmethod
    def backward(context: Any, _: Tensor) -> Tensor:
        raise RuntimeError(
            "a structured loss has no third derivative in its scores, and so marginals no second"
        )

    jvp = backward
