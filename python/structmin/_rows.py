"""The forms that a classifier's rows may have."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from structmin._arrays import csr, floats, is_frame, is_numeric
from structmin._labels import plain, text_of
from structmin._native import Block, Model, Table
from structmin._numbering import Numbering
from structmin._types import Floats

Form = Literal["matrix", "frame", "texts", "dicts", "words", "nothing"]

# Rows are converted in blocks of this many, so that no second copy of all is held.
BLOCK = 1024


def form_of(X: Any) -> tuple[Form, Any]:
    """With all of `X`, since a look at a generator takes its first row."""
    if is_frame(X):
        has_names = all(isinstance(name, str) for name in X.columns)
        is_matrix = not has_names and all(is_numeric(column) for _, column in X.items())
        return "matrix" if is_matrix else "frame", X
    if isinstance(X, str | Mapping) and not sparse.issparse(X):
        raise TypeError(f"X must be a list of rows, but is a {type(X).__name__}")
    if sparse.issparse(X) or getattr(X, "ndim", 1) != 1 or not isinstance(X, Iterable):
        return "matrix", X
    rows, seen = iter(X), []
    for row in rows:
        seen.append(copy(row) if isinstance(X, Iterator) else row)
        if not (row is None or isinstance(row, list | tuple) and len(row) == 0):
            break
    if not seen:
        return "nothing", []
    first, X = seen[-1], chain(seen, rows) if isinstance(X, Iterator) else X
    if isinstance(first, str | Mapping) and not sparse.issparse(first):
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
        columns.append((str(name), "text" if name in text_columns else kind_of(name, column)))
    return Table(columns)


def kind_of(name: object, column: Any) -> str:
    """As the command line would read the column's file, so truth values are categories."""
    if column.dtype != object:
        return "number" if getattr(column.dtype, "kind", "O") in "iuf" else "category"
    values = [plain(own) for own in column.dropna()]
    numbers = [own for own in values if isinstance(own, Real) and not isinstance(own, bool)]
    if len(numbers) < len(values) and any(own % 1 != 0 for own in numbers):
        other = next(own for own in values if not isinstance(own, Real) or isinstance(own, bool))
        raise TypeError(f"column {name!r} has fractions, but also {other!r}")
    return "number" if 0 < len(numbers) == len(values) else "category"


def groups(rows: Iterable[Any]) -> Iterator[list[Any]]:
    """A generator may hand out one buffer again and again, so its rows are copied."""
    remaining = map(copy, rows) if isinstance(rows, Iterator) else iter(rows)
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


@dataclass
class Cells:
    """Makes the rows of a table."""

    table: Table
    # It may know truth values by another spelling than Python's.
    model: Model | None = None

    def text(self, name: str, value: object) -> str | None:
        if isinstance(value, Mapping | list | tuple | set):
            raise TypeError(f"column {name!r}: expected text, found {type(value).__name__}")
        text = text_of(value)
        if self.model and text and isinstance(value, bool | np.bool_):
            for spelling in [text.lower(), text.upper()]:
                if self.model.has_attribute(f"{name}={spelling}"):
                    return spelling
        return text

    def column(self, name: str, kind: str, values: Any) -> Floats | list[str | None]:
        if hasattr(values, "to_numpy"):
            is_plain = kind == "number" and is_numeric(values)
            values = values.to_numpy(float if is_plain else object, na_value=np.nan)
        if kind != "number":
            return [self.text(name, value) for value in values]
        try:
            return floats(np.asarray(values, dtype=float))
        except (TypeError, ValueError) as error:
            raise ValueError(f"column {name!r} must hold numbers: {error}") from None

    def block(self, count: int, columns: Iterable[Any]) -> Block:
        pairs = zip(self.table.columns(), columns, strict=True)
        return self.table.rows(count, [self.column(*own, values) for own, values in pairs])

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.table.columns()]

    @property
    def kinds(self) -> list[str]:
        return [kind for _, kind in self.table.columns()]

    def of_frame(self, frame: Any) -> Iterator[Block]:
        places = {str(name): place for place, name in enumerate(frame.columns)}
        if absent := [name for name in self.names if name not in places]:
            raise ValueError(f"X has no column {absent[0]!r}")
        for start in range(0, len(frame), BLOCK):
            rows = frame.iloc[start : start + BLOCK]
            yield self.block(len(rows), (rows.iloc[:, places[name]] for name in self.names))

    def of_texts(self, texts: Iterable[Any]) -> Iterator[Block]:
        for number, rows in enumerate(groups(texts)):
            for index, row in enumerate(rows, number * BLOCK):
                if not isinstance(row, str):
                    raise TypeError(f"row {index}: expected a string, found {type(row).__name__}")
            yield self.block(len(rows), [rows])

    def of_dicts(self, dicts: Iterable[Any]) -> Iterator[Block]:
        names = self.names
        for number, rows in enumerate(groups(dicts)):
            for index, row in enumerate(rows, number * BLOCK):
                if not isinstance(row, Mapping):
                    raise TypeError(f"row {index}: expected a dict, found {type(row).__name__}")
                if row and not any(name in row for name in names):
                    raise ValueError(f"row {index} has none of the columns, such as {names[0]!r}")
            yield self.block(len(rows), ([row.get(own) for row in rows] for own in names))

    def of_matrix(self, matrix: Any, order: Sequence[str]) -> Block:
        """`order` has the names of its columns."""
        if len(order) != matrix.shape[1]:
            raise ValueError(f"X has {matrix.shape[1]} features, but the model reads {len(order)}")
        dense = matrix.toarray() if sparse.issparse(matrix) else matrix
        columns = dict(zip(order, dense.T, strict=True))
        return self.block(matrix.shape[0], (columns[name] for name in self.names))


def of_matrix(cells: Cells | None, matrix: Any, numbering: Numbering) -> Block:
    """For a model that knows nothing of Python's data.

    Columns that have numbers for names are in that order, but may have left out a label's.
    """
    names = cells.names if cells else []
    is_numbered = all(name.isdecimal() for name in names)
    if is_numbered and max(map(int, names), default=0) <= matrix.shape[1] + 1:
        if cells and len(names) == matrix.shape[1]:
            return cells.of_matrix(matrix, sorted(names, key=int))
        return Block.of_sparse_rows(csr(matrix), numbering.first_of(matrix.shape[1]))
    assert cells is not None
    block = cells.of_matrix(matrix, names)
    warnings.warn(f"X has no names, so its columns are taken to be {names}", stacklevel=2)
    return block
