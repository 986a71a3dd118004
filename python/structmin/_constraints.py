"""Which tags of a layer may follow which."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import torch
from torch import Tensor

from structmin._native import scheme_allows

Pairs: TypeAlias = Iterable[tuple[int | None, int | None]]

SYNONYMS = {"bio": "iob2", **dict.fromkeys(["bilou", "bioul", "bmes", "iobes"], "bioes")}


def of_scheme(count: int, scheme: str, tags: Sequence[str] | None) -> Tensor:
    if tags is None or len(tags) != count:
        raise ValueError(f"a scheme needs the names of the {count} tags, as tags=[…]")
    flags = scheme_allows(SYNONYMS.get(scheme.lower(), scheme.lower()), list(tags))
    if all(flags):
        raise ValueError(f"the scheme {scheme} forbids nothing among these tags: are they B-X, …?")
    return torch.tensor(flags).view(count + 1, count + 1)


def of_pairs(count: int, pairs: Pairs) -> Tensor:
    allowed = torch.zeros(count + 1, count + 1, dtype=torch.bool)
    for pair in pairs:
        if len(pair) != 2 or any(own is not None and own not in range(count) for own in pair):
            raise ValueError(f"a transition is two tags below {count}, or None, but not {pair}")
        allowed[tuple(count if own is None else own for own in pair)] = True
    # Where no pair names an end, that end is free.
    for end in [allowed[count, :count], allowed[:count, count]]:
        end |= ~end.any()
    return allowed


def forbidden(
    count: int, scheme: str | None, tags: Sequence[str] | None, pairs: Pairs | None
) -> Tensor | None:
    """A flag for each tag and the next, where one more tag stands for either end."""
    if scheme is None and tags is not None:
        raise ValueError("tags have no effect without a scheme, such as scheme='bio'")
    found = None if scheme is None else ~of_scheme(count, scheme, tags)
    if pairs is None:
        return found
    return ~of_pairs(count, pairs) if found is None else found | ~of_pairs(count, pairs)
