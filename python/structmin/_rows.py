"""The forms that a classifier's rows may have."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from structmin._arrays import csr, floats, is_frame, is_numeric
from structmin._labels import text_of
from structmin._native import Block, Table
from structmin._types import Floats

Form = Literal["matrix", "frame", "texts", "dicts", "words"]

# Rows are converted in blocks of this many, so that no second copy of all is held.
BLOCK = 1024


def form_of(X: Any) -> tuple[Form, Any]:
    """With all of `X`, since a look at a generator takes its first row."""
    if is_frame(X):
        has_names = all(isinstance(name, str) for name in X.columns)
        is_matrix = not has_names and all(is_numeric(column) for _, column in X.items())
        return "matrix" if is_matrix else "frame", X
    if isinstance(X, str | dict) and not sparse.issparse(X):
        raise TypeError(f"X must be a list of rows, but is a {type(X).__name__}")
    if sparse.issparse(X) or getattr(X, "ndim", 1) != 1 or not isinstance(X, Iterable):
        return "matrix", X
    rows, seen = iter(X), []
    for row in rows:
        seen.append(row)
        if not (isinstance(row, list | tuple) and len(row) == 0):
            break
    first, X = seen[-1] if seen else None, chain(seen, rows) if isinstance(X, Iterator) else X
    if isinstance(first, str | dict):
        return "texts" if isinstance(first, str) else "dicts", X
    is_words = isinstance(first, list | tuple) and all(isinstance(own, str) for own in first)
    return "words" if is_words else "matrix", X


def table_of(form: Form, X: Any, text_columns: Sequence[str]) -> Table | None:
    """The columns of training data."""
    names = list(X.columns) if form == "frame" else []
    if absent := [name for name in text_columns if name not in names]:
        raise ValueError(f"text_columns has {absent[0]!r}, but X has no such column")
    if form != "frame":
        return Table([("text", "text")]) if form == "texts" else None
    columns = []
    for name, column in X.items():
        if getattr(column.dtype, "kind", "O") in "Mmc":
            raise TypeError(f"column {name!r}: expected numbers or text, found {column.dtype}")
        kind = "text" if name in text_columns else "number" if is_numeric(column) else "category"
        columns.append((str(name), kind))
    return Table(columns)


def groups(rows: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(rows)
    return iter(lambda: list(islice(remaining, BLOCK)), [])


def matrices(estimator: BaseEstimator, X: Any, reset: bool) -> Iterator[Any]:
    """Checks the shape as scikit-learn does. The native module finds what is not finite."""
    pieces: Iterable[Any] = [X]
    if isinstance(X, Iterator):
        pieces = (sparse.vstack(own) if sparse.issparse(own[0]) else own for own in groups(X))
    for piece in pieces:
        matrix = validate_data(
            estimator, piece, reset=reset, accept_sparse="csr", ensure_all_finite=False
        )
        reset = False
        yield from (matrix[start : start + BLOCK] for start in range(0, matrix.shape[0], BLOCK))


def cells(name: str, kind: str, values: Any) -> Floats | list[str | None]:
    if hasattr(values, "to_numpy"):
        is_plain = kind == "number" and is_numeric(values)
        values = values.to_numpy(float if is_plain else object, na_value=np.nan)
    if kind != "number":
        return [text_of(value) for value in values]
    try:
        return floats(np.asarray(values, dtype=float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {name!r} must hold numbers: {error}") from None


def block(table: Table, count: int, columns: Iterable[Any]) -> Block:
    pairs = zip(table.columns(), columns, strict=True)
    return table.rows(count, [cells(name, kind, values) for (name, kind), values in pairs])


def of_frame(table: Table, frame: Any) -> Iterator[Block]:
    places = {str(name): place for place, name in enumerate(frame.columns)}
    if absent := [name for name, _ in table.columns() if name not in places]:
        raise ValueError(f"X has no column {absent[0]!r}")
    for start in range(0, len(frame), BLOCK):
        rows = frame.iloc[start : start + BLOCK]
        yield block(table, len(rows), (rows.iloc[:, places[name]] for name, _ in table.columns()))


def of_texts(table: Table | None, texts: Iterable[Any]) -> Iterator[Block]:
    if table is None or [kind for _, kind in table.columns()] != ["text"]:
        raise TypeError("X has texts, but the model was trained on other features")
    for number, rows in enumerate(groups(texts)):
        for index, row in enumerate(rows, number * BLOCK):
            if not isinstance(row, str):
                raise TypeError(f"row {index}: expected a string, found {type(row).__name__}")
        yield block(table, len(rows), [rows])


def of_dicts(table: Table, dicts: Iterable[Any]) -> Iterator[Block]:
    for rows in groups(dicts):
        yield block(
            table, len(rows), ([row.get(own) for row in rows] for own, _ in table.columns())
        )


def of_matrix(table: Table | None, matrix: Any, may_misorder: bool) -> Block:
    """Columns that have numbers for names count from 1, but may have left out a label's."""
    names = [] if table is None else [name for name, _ in table.columns()]
    is_numbered = all(name.isdigit() for name in names)
    if table is None or is_numbered and len(names) != matrix.shape[1]:
        return Block.of_sparse_rows(csr(matrix))
    if len(names) != matrix.shape[1]:
        raise ValueError(f"X has {matrix.shape[1]} features, but the model reads {len(names)}")
    if may_misorder and not is_numbered:
        warnings.warn(f"X has no names, so its columns are taken to be {names}", stacklevel=2)
    order = sorted(names, key=int) if is_numbered else names
    columns = dict(
        zip(order, (matrix.toarray() if sparse.issparse(matrix) else matrix).T, strict=True)
    )
    return block(table, matrix.shape[0], (columns[name] for name in names))
