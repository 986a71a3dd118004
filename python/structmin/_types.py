"""The plain values that the native module takes."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Places = NDArray[np.uintp]

# SciPy's `indptr`, `indices` and `data`.
Csr = tuple[Places, Places, Floats]
# An output's numbers, or in a tuple the parts that no truth has.
Truth = list[int] | tuple[list[int]]
# The places and values of an output's features, and its task loss.
Described = tuple[Places, Floats, float]
# Gets the passes, the objective and the lower bound. A true answer ends the training.
Report = Callable[[float, float, float | None], object]
# The threads, where 0 is all cores, and who is told of the progress.
Watch = tuple[int, Report | None]
# The examples, any pins, whether the scheme binds, any decoder, and the threads.
Request = tuple[Iterable[object], Iterable[object] | None, bool, str | None, int]
