"""A model's labels are text. These turn numbers into text and back."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np


def text_of(value: object) -> str | None:
    """As a file would have it, so 2.0 is `2`. NaN is missing, as `None` is."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, float) and np.isnan(value):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


class Names(dict[Any, str | None]):
    """The name of each label so far."""

    def __init__(self) -> None:
        super().__init__()
        self.labels: dict[str, Any] = {}

    def __missing__(self, label: object) -> str | None:
        label = label.item() if isinstance(label, np.generic) else label
        name = text_of(label)
        if name is None:
            return None
        if not isinstance(label, str | Real) or isinstance(label, float) and label % 1 != 0:
            raise TypeError(f"a label is a string or a whole number, but found {label!r}")
        if self.labels.setdefault(name, label) != label:
            raise ValueError(f"the labels {self.labels[name]!r} and {label!r} have the same name")
        self[label] = name
        return name

    def of_each(self, noun: str, lists: Iterable[Any]) -> Iterable[object]:
        for index, labels in enumerate(lists):
            try:
                # The native module refuses a string in place of a list.
                yield labels if isinstance(labels, str) else [self[label] for label in labels]
            except (TypeError, ValueError) as error:
                raise type(error)(f"{noun} {index}: {error}") from None
