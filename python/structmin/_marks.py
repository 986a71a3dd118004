"""The labels that stand for none."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from typing import Any

from structmin._arrays import is_frame
from structmin._labels import text_of
from structmin._native import Model

# One mark or several. `None` leaves it to the data whether `?` and `_` are marks.
Unlabelled = str | int | Collection[str | int] | None

# PyTorch's `ignore_index`, which is never a label.
IGNORED = "-100"
USUAL = ("?", "_")


def named(unlabelled: Unlabelled) -> list[str] | None:
    if unlabelled is None:
        return None
    is_one = isinstance(unlabelled, str) or not isinstance(unlabelled, Iterable)
    marks: Any = [unlabelled] if is_one else unlabelled
    return [name for name in map(text_of, marks) if name]


def of_model(model: Model, unlabelled: Unlabelled) -> list[str]:
    """Those of its training, and those that its training data happened to lack."""
    marks, labels = named(unlabelled), model.labels()
    return model.marks() + [own for own in (USUAL if marks is None else marks) if own not in labels]


def blanked(y: Iterable[Any], marks: Iterable[str] = ()) -> Iterator[Any]:
    """With `None` for each of the `marks`, for -100 and for a missing value."""
    blanks = {None, IGNORED, *marks}
    for labels in y:
        # What is no list of labels is refused later, with its place.
        is_other = isinstance(labels, str | bytes | Set | Mapping) or is_frame(labels)
        if is_other or not isinstance(labels, Iterable):
            yield labels
        else:
            yield [
                None if (own if type(own) is str else text_of(own)) in blanks else own
                for own in labels
            ]


def warn_of_learned(model: Model, unlabelled: Unlabelled) -> None:
    for mark in USUAL:
        if unlabelled is None and mark in model.labels():
            warnings.warn(
                f"{mark!r} is learned as a label. If it marks tokens without one, pass "
                f"unlabelled={mark!r}, and otherwise unlabelled=()",
                stacklevel=3,
            )
