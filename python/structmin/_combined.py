"""Oracles from oracles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from structmin._native import Space
from structmin._oracle import BuiltIn, Oracle, places


def _spaces(members: Sequence[Oracle]) -> list[Space]:
    for member in members:
        if not isinstance(member, Oracle):
            raise TypeError(f"expected an oracle, found {type(member).__name__}")
    return [member._space for member in members]


class Joined(BuiltIn):
    """Its scores are flat: each member's scores and then its shared ones, member after member."""

    def _members(self) -> Sequence[Oracle]:
        raise NotImplementedError

    def _calls_python(self) -> bool:
        return any(member._calls_python() for member in self._members())

    def _output_length(self) -> None:
        return None


@dataclass(eq=False)
class Product(Joined):
    """A tuple with an output of each of the `members`. Their task losses add up.

    The scores are flat: each member's scores and then its shared ones, member after member.
    """

    members: Sequence[Oracle]

    def _members(self) -> Sequence[Oracle]:
        return self.members

    def _build(self) -> Space:
        space = Space.product(_spaces(self.members))
        self.shape = (space.num_parts(),)
        return space

    def _output(self, numbers: list[int]) -> tuple[Any, ...]:
        outputs = []
        for member in self.members:
            count, *numbers = numbers
            outputs.append(member._output(numbers[:count]))
            del numbers[:count]
        return tuple(outputs)

    def _numbers(self, output: Any) -> list[int]:
        if len(output) != len(self.members):
            raise ValueError(f"expected {len(self.members)} outputs, found {len(output)}")
        each = [member._numbers(own) for member, own in zip(self.members, output, strict=True)]
        return [number for own in each for number in [len(own), *own]]


@dataclass(eq=False)
class Union(Joined):
    """0 and an output of `first`, or 1 and one of `second`, as a tuple.

    The scores are as in a `Product`. An output from the other space than the truth's has the task
    loss `loss_across`.
    """

    first: Oracle
    second: Oracle
    loss_across: float = 1.0

    def _members(self) -> Sequence[Oracle]:
        return self.first, self.second

    def _build(self) -> Space:
        first, second = _spaces(self._members())
        self.shape = (first.num_parts() + second.num_parts(),)
        return first.union(second, self.loss_across)

    def _output(self, numbers: list[int]) -> tuple[int, Any]:
        return numbers[0], self._members()[numbers[0]]._output(numbers[1:])

    def _numbers(self, output: Any) -> list[int]:
        if len(output) != 2 or output[0] not in (0, 1):
            raise ValueError("an output of a union is 0 or 1, and then that member's output")
        return [int(output[0]), *self._members()[output[0]]._numbers(output[1])]


@dataclass(eq=False)
class Wrapper(BuiltIn):
    """It has the scores and the form of outputs of its `oracle`."""

    oracle: Oracle

    def _within(self) -> Space:
        (space,) = _spaces([self.oracle])
        self.shape, self.shared_shape = tuple(self.oracle.shape), self.oracle.shared_shape
        return space

    @property
    def _length_axes(self) -> int:  # type: ignore[override]
        return self.oracle._length_axes

    def _calls_python(self) -> bool:
        return self.oracle._calls_python()

    def _output(self, numbers: list[int]) -> Any:
        return self.oracle._output(numbers)

    def _output_length(self) -> int | None:
        return self.oracle._output_length()

    def _numbers(self, output: Any) -> list[int]:
        return self.oracle._numbers(output)


@dataclass(eq=False)
class Constrained(Wrapper):
    """The outputs of `oracle` that have no part where `forbid` is true, and all where `force` is.

    Both are arrays of the oracle's `shape`.
    """

    forbid: ArrayLike | None = None
    force: ArrayLike | None = None

    def _build(self) -> Space:
        space, given = self._within(), {"forbid": self.forbid, "force": self.force}
        return space.constrained(
            *(
                [] if own is None else places(name, own, self.shape, True)
                for name, own in given.items()
            )
        )


@dataclass(eq=False)
class ScaledLoss(Wrapper):
    """The outputs of `oracle`, under its task loss times `factor`."""

    factor: float

    def _build(self) -> Space:
        return self._within().scaled_loss(self.factor)
