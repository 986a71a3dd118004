"""NumPy's and SciPy's matrices, and pandas' frames, as the native module takes them."""

from typing import Any

import numpy as np
from scipy import sparse

from structmin._types import Csr, Floats


def is_frame(value: object) -> bool:
    """pandas is no dependency."""
    return hasattr(value, "iloc") and hasattr(value, "columns")


def is_numeric(column: Any) -> bool:
    return getattr(column.dtype, "kind", "O") in "biuf"


def floats(values: Any) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"expected real numbers, found an array of {array.dtype}")
    return np.asarray(array, dtype=np.float64, order="C")


def check_finite(matrix: Any, row: str) -> None:
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        entries = sparse.coo_array(matrix)
        at = np.argmin(np.isfinite(entries.data))
        place = f"{row} {entries.row[at]}: feature {entries.col[at]}"
        raise ValueError(f"{place}: the value {entries.data[at]} is not finite")


def csr(matrix: Any) -> Csr:
    # SciPy has no float16.
    rows = sparse.csr_array(matrix if sparse.issparse(matrix) else floats(matrix))
    return rows.indptr.astype(np.uintp), rows.indices.astype(np.uintp), floats(rows.data)
