"""Whether a surrogate loss will learn a task loss."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structmin import _native
from structmin._arrays import floats
from structmin._types import Floats


@dataclass(frozen=True, eq=False)
class Calibration:
    """The arrays have an entry for each excess task risk in `eps`."""

    eps: Floats
    h: Floats
    """The least excess surrogate risk that goes with it; an upper bound unless `is_exact`."""
    is_exact: NDArray[np.bool_]
    lower_bound: Floats
    envelope: Floats
    """A convex lower bound on `h`."""
    samples: Floats | None
    """For the quadratic surrogate, how many guarantee that excess."""
    level: float
    """The excess task risk that the surrogate's best scores were found to leave."""
    consistent: bool | None
    """`None` if only a search was made, and found no such scores."""
    approximation_error: float


def given(name: str, value: str | ArrayLike) -> str | tuple[tuple[int, ...], list[float]]:
    if isinstance(value, str):
        return value
    matrix = floats(value)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a name or a matrix, but has the shape {matrix.shape}")
    return matrix.shape, matrix.ravel().tolist()


def calibrate(
    loss: str | ArrayLike,
    surrogate: str = "quadratic",
    *,
    scores: str | ArrayLike = "free",
    decode: str = "best",
    mu: float | None = None,
    eps: ArrayLike | None = None,
) -> Calibration:
    """The calibration function of `surrogate`, as `structmin calibrate` finds it.

    `loss` is a name such as `"hamming:3"`, or a matrix with a row for each prediction and a column
    for each true label. `scores` is a name, or a basis with a row for each prediction.

    `decode` is `"best"` for the output with the best score, or `"risk"` for that with the least
    expected task loss. The basis of the log loss and of the projection loss then has a row for each
    true label.
    """
    if mu is not None and surrogate not in ("entropy", "l2"):
        raise ValueError("mu has no effect: it is for the surrogates entropy and l2")
    points = None if eps is None else floats(eps).ravel().tolist()
    task, space = given("loss", loss), given("scores", scores)
    found = _native.calibrate(task, space, surrogate, decode, 1.0 if mu is None else mu, points)
    found.update({name: np.array(own) for name, own in found.items() if isinstance(own, list)})
    return Calibration(**found)
