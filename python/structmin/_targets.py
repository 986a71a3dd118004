"""The forms that a classifier's labels may have."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from structmin._labels import Names, text_of


def are_indicators(rows: Any) -> bool:
    """Lists of equal length that hold only 0 and 1, or by mistake -1."""
    lengths = {len(own) if isinstance(own, list | tuple) else 0 for own in rows}
    values = (value for own in rows for value in own)
    return len(lengths) == 1 and 0 not in lengths and all(own in (-1, 0, 1) for own in values)


def is_object(label: object) -> bool:
    return isinstance(label, str | Enum) or text_of(label) is None


@dataclass
class Targets:
    """A label for each row, or a list of them."""

    rows: list[Any]
    are_sets: bool
    # The columns of a matrix of indicators.
    width: int | None = None

    @classmethod
    def of(cls, y: Any, are_sets: bool = False, are_lists_sets: bool = False) -> "Targets":
        """The flags say that a model has sets of labels, and that it was given them as such."""
        if y is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None")
        if isinstance(y, Iterator) or getattr(y, "ndim", None) == 1 and y.dtype == object:
            y = list(y)
        if isinstance(y, list | tuple):
            has_lists = any(isinstance(own, set | frozenset | list | tuple) for own in y)
            if has_lists and (are_lists_sets or not are_indicators(y)):
                return cls(list(y), True)
            # NumPy would turn a mixture into strings.
            if not has_lists and any(is_object(own) for own in y):
                return cls([[own] for own in y] if are_sets else list(y), are_sets)
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        assert_all_finite(y, input_name="y")
        if y.ndim == 2 and (are_sets or type_of_target(y) == "multilabel-indicator"):
            if not np.isin(y, [0, 1]).all():
                raise ValueError("a matrix of labels may hold only 0 and 1")
            return cls([np.flatnonzero(row).tolist() for row in y], True, y.shape[1])
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        return cls([[own] for own in y.tolist()] if are_sets else y.tolist(), are_sets)

    def named(self, names: Names) -> Iterable[object]:
        if self.are_sets:
            return names.of_each("row", self.rows)
        return map(only_label, enumerate(names.of_each("row", ([own] for own in self.rows))))


def only_label(row: tuple[int, Any]) -> object:
    index, [name] = row
    if name is None:
        raise ValueError(f"row {index} has no label")
    return name
