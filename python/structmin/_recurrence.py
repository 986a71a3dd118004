"""A dynamic programme that is written in Python, and searched in Rust."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from structmin._native import Space
from structmin._oracle import Oracle

# The records of this many sizes are kept.
KEPT = 1024


class Rule(NamedTuple):
    """One way to derive a state.

    It derives the state from the states `children`, adds the scores at the indices `scores` and
    the shared scores at the indices `shared`, and emits the `piece` of the output, if any.
    """

    children: Sequence[Hashable] = ()
    scores: Sequence[Any] = ()
    shared: Sequence[Any] = ()
    piece: Hashable = None


@dataclass
class Record:
    space: Space
    pieces: list[Any]
    number_of_piece: dict[Hashable, int]


_records: dict[object, Record] = {}


def _numbering(shape: tuple[int, ...], first: int) -> dict[Any, int]:
    """The part at each index. On one axis, that may be a plain number."""
    parts: dict[Any, int] = {index: part for part, index in enumerate(np.ndindex(shape), first)}
    return parts | {index[0]: part for index, part in parts.items() if len(index) == 1}


def _record(recurrence: "Recurrence") -> Record:
    """Numbers the states as they are met, so that the children of one state tend to count up."""
    shapes = tuple(recurrence.shape), tuple(recurrence.shared_shape)
    own, shared = _numbering(shapes[0], 0), _numbering(shapes[1], math.prod(shapes[0]))
    states = [recurrence.goal()]
    numbers, rules = {states[0]: 0}, []
    pieces: dict[Hashable, int] = {}
    for number, state in enumerate(states):
        for rule in recurrence.rules(state):
            if not isinstance(rule, Rule):
                raise TypeError(f"the rules of the state {state!r} include {rule!r}, not a Rule")
            children = []
            for child in rule.children:
                children.append(numbers.setdefault(child, len(states)))
                if children[-1] == len(states):
                    states.append(child)
            try:
                parts = [own[at] for at in rule.scores] + [shared[at] for at in rule.shared]
            except KeyError as error:
                fault = f"the index {error}, but the scores and the shared ones are {shapes}"
                raise ValueError(f"a rule of the state {state!r} has {fault}") from None
            piece = None if rule.piece is None else pieces.setdefault(rule.piece, len(pieces))
            rules.append((number, piece, children, parts))
    try:
        space = Space.of_rules(sum(map(math.prod, shapes)), len(states), rules)
    except ValueError as error:
        named = re.sub(r"(?<=state )\d+", lambda found: repr(states[int(found[0])]), str(error))
        raise ValueError(named) from None
    return Record(space, list(pieces), pieces)


class Recurrence(Oracle):
    """The outputs of a dynamic programme. It has every search, and so serves every loss.

    A subclass has a `shape`, may have a `shared_shape`, and writes `goal` and `rules`. An output
    is the sorted list of the pieces that a derivation of the goal emits, and no two derivations may
    have the same ones. The task loss counts wrong pieces and missing ones.

    The rules are run once for all instances whose attributes are equal, so they may depend on
    nothing else. If an attribute cannot be hashed, they are run once for each instance.
    """

    def goal(self) -> Hashable:
        """The state whose derivations are the outputs. A state is any value that can be hashed."""
        raise NotImplementedError

    def rules(self, state: Any) -> Iterable[Rule]:
        """Each way to derive `state`. Ties go to the first."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in super().__getstate__().items() if name != "_record"}

    @cached_property
    def _record(self) -> Record:
        key = type(self), tuple(self.__getstate__().items())
        try:
            hash(key)
        except TypeError:
            return _record(self)
        _records[key] = found = _records.pop(key, None) or _record(self)
        if len(_records) > KEPT:
            del _records[next(iter(_records))]
        return found

    def _build(self) -> Space:
        return self._record.space

    def _output(self, numbers: list[int]) -> list[Any]:
        return sorted(self._record.pieces[number] for number in numbers)

    def _numbers(self, output: Any) -> list[int]:
        pieces = output.tolist() if hasattr(output, "tolist") else output
        try:
            known = self._record.number_of_piece
            return [known[tuple(own) if isinstance(own, list) else own] for own in pieces]
        except KeyError as error:
            raise ValueError(f"no rule emits the piece {error}") from None
