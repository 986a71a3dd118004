"""The weights of examples, as scikit-learn's `sample_weight` gives them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

# A number for each example, or `None` for 1.
SampleWeight = Iterable[float] | None


def checked(sample_weight: SampleWeight) -> list[float] | None:
    if sample_weight is None:
        return None
    given: Any = list(sample_weight) if isinstance(sample_weight, Iterator) else sample_weight
    try:
        weights = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"sample_weight must hold numbers: {error}") from None
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have one axis, but has the shape {weights.shape}")
    for index in np.flatnonzero(~((weights >= 0) & (weights <= 1e100))):
        raise ValueError(f"sample_weight[{index}] is {weights[index]}, not between 0 and 1e100")
    if len(weights) and not weights.any():
        raise ValueError("every weight in sample_weight is zero")
    return list(weights.tolist())


def for_each(sample_weight: SampleWeight, count: int, noun: str) -> list[float]:
    """The weights of `count` examples."""
    weights = checked(sample_weight)
    if weights is not None and len(weights) != count:
        raise ValueError(f"X has {count} {noun}s, but sample_weight has {len(weights)}")
    return [1.0] * count if weights is None else weights
