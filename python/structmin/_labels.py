"""A model's labels are text. These turn numbers into text and back."""

from collections.abc import Iterable, Mapping, Set
from enum import Enum
from numbers import Integral, Real
from typing import Any

import numpy as np

from structmin._arrays import is_frame


def plain(value: Any) -> Any:
    """Without the wrappers of NumPy and of enums."""
    value = value.value if isinstance(value, Enum) else value
    return value.item() if isinstance(value, np.generic) else value


def text_of(value: object) -> str | None:
    """As a file would have it, so 2.0 is `2`. NaN and pandas' NA are missing, as `None` is."""
    value = plain(value)
    is_nan = isinstance(value, float) and np.isnan(value)
    if value is None or is_nan or type(value).__name__ == "NAType":
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def rank(label: object) -> tuple[bool, Any]:
    """Sorts numbers before strings."""
    return isinstance(plain(label), str), plain(label)


class Names(dict[Any, str | None]):
    """The name of each label so far."""

    def __init__(self, labels: Mapping[str, Any] | None = None) -> None:
        self.labels = dict(labels or {})
        super().__init__({label: name for name, label in self.labels.items()})

    def __missing__(self, label: object) -> str | None:
        label = label.item() if isinstance(label, np.generic) else label
        name = text_of(label)
        if name is None:
            return None
        value = plain(label)
        if not isinstance(value, str | Real) or isinstance(value, float) and value % 1 != 0:
            raise TypeError(f"a label is a string or a whole number, but found {label!r}")
        if self.labels.setdefault(name, label) != label:
            raise ValueError(f"the labels {self.labels[name]!r} and {label!r} have the same name")
        self[label] = name
        return name

    def find(self, label: object) -> str | None:
        """The name, without adding the label. Equal labels, such as 1 and `True`, share one."""
        return self.get(label, text_of(label))

    def adopt(self, given: Iterable[str] | Mapping[int, str]) -> None:
        """Takes the names of numbers, which a list has in order from 0."""
        if isinstance(given, str | Set) or not isinstance(given, Iterable):
            raise TypeError(f"label_names must be a list or a dict, not a {type(given).__name__}")
        for number, name in given.items() if isinstance(given, Mapping) else enumerate(given):
            if not (isinstance(number, Integral) and isinstance(name, str) and name):
                raise TypeError(f"label_names gives numbers names, but has {number!r}: {name!r}")
            if self.labels.setdefault(str(name), int(number)) != number:
                raise ValueError(f"{name!r} is the name of both {self.labels[name]} and {number}")
            if self.setdefault(int(number), str(name)) != name:
                raise ValueError(f"label_names calls {number} {name!r}, but init {self[number]!r}")

    def check_named(self, others: Iterable[str]) -> None:
        """Fails if one of these names was made for a label, and not given."""
        for name in others:
            if name in self.labels:
                raise ValueError(f"y has the label {self.labels[name]!r}, but label_names does not")

    def forget(self, names: Iterable[str]) -> None:
        """Drops what has turned out to be no label."""
        for name in names:
            self.labels.pop(name, None)

    def inherit(self, names: Iterable[str]) -> None:
        """Adds the labels of a model that knows only their names, as numbers if all others are."""
        are_numbers = all(type(own) is int for own in self.labels.values())
        for name in names:
            is_whole = name.removeprefix("-").isdecimal() and str(int(name)) == name
            self.labels.setdefault(name, int(name) if are_numbers and is_whole else name)

    def of_each(self, noun: str, lists: Iterable[Any]) -> Iterable[object]:
        for index, labels in enumerate(lists):
            try:
                is_unordered = isinstance(labels, Set) and noun != "row"
                if is_unordered or isinstance(labels, Mapping) or is_frame(labels):
                    raise TypeError(f"expected a list of labels, found {type(labels).__name__}")
                # The native module refuses a string in place of a list.
                yield labels if isinstance(labels, str) else [self[label] for label in labels]
            except (TypeError, ValueError) as error:
                raise type(error)(f"{noun} {index}: {error}") from None
