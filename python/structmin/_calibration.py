"""Whether a surrogate loss will learn a task loss."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from structmin import _native
from structmin._arrays import floats
from structmin._types import Floats


@dataclass(frozen=True, eq=False)
class Calibration:
    """What `calibrate` found. The arrays have an entry for each of `eps`.

    Attributes:
        eps: The excess task risks.
        h: The least excess surrogate risk that goes with each; an upper bound unless `is_exact`.
        is_exact: Whether that entry of `h` is proved.
        lower_bound: What `h` is proved not to be below.
        envelope: A convex lower bound on `h`.
        samples: For the quadratic surrogate, how many guarantee that excess.
        level: The excess task risk that the surrogate's best scores were found to leave.
        consistent: Whether they leave none. `None` if only a search was made, and found no others.
        approximation_error: The most excess task risk of the best prediction that scores can reach.
    """

    eps: Floats
    h: Floats
    is_exact: NDArray[np.bool_]
    lower_bound: Floats
    envelope: Floats
    samples: Floats | None
    level: float
    consistent: bool | None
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

    Args:
        loss: The task loss: a name such as `"hamming:3"`, or a matrix with a row for each
            prediction and a column for each true label.
        surrogate: The loss that is trained, by a name that `--surrogate` takes.
        scores: The scores that a model can give: a name, or a basis with a row for each prediction.
        decode: `"best"` for the output with the best score, or `"risk"` for that with the least
            expected task loss. The basis of the log loss and of the projection loss then has a row
            for each true label.
        mu: The smoothing of the surrogates `entropy` and `l2`. The default is 1.
        eps: The excess task risks at which to find it. By default they are spread over their range.
    """
    if mu is not None and surrogate not in ("entropy", "l2"):
        raise ValueError("mu has no effect: it is for the surrogates entropy and l2")
    points = None if eps is None else floats(eps).ravel().tolist()
    task, space = given("loss", loss), given("scores", scores)
    found = _native.calibrate(task, space, surrogate, decode, 1.0 if mu is None else mu, points)
    found.update({name: np.array(own) for name, own in found.items() if isinstance(own, list)})
    return Calibration(**found)
