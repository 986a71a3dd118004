"""The forms that a tagger's sentence may have."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from structmin._arrays import check_finite, csr, floats, is_frame, is_numeric
from structmin._labels import text_of
from structmin._native import Block
from structmin._numbering import Numbering


def is_matrix(value: object) -> bool:
    return getattr(value, "ndim", None) == 2 and np.asarray(value).dtype.kind not in "OUS"


def with_arrays(values: object, tokens: object) -> Block:
    matrix = floats(values)
    check_finite(matrix, "token")
    return Block.of_arrays((matrix.shape[0], matrix.shape[1]), matrix.ravel(), tokens)


@dataclass
class Sentences:
    """Converts them, and holds each to the columns of the first."""

    columns: list[str] | None = None
    width: int | None = None

    def convert(
        self,
        X: Iterable[Any],
        numbering: Numbering,
        may_be_text: bool = False,
        is_trained: bool = False,
    ) -> Iterator[object]:
        if isinstance(X, str) or is_frame(X) or sparse.issparse(X):
            raise TypeError(f"X must be a list of sentences, but is a {type(X).__name__}")
        for index, sentence in enumerate(X):
            if type(sentence) is list:
                yield sentence
                continue
            if is_trained and self.columns is None and is_frame(sentence) and sentence.shape[1] > 1:
                order = list(sentence.columns)
                message = f"the model has no names of columns, and reads these in order: {order}"
                warnings.warn(message, stacklevel=2)
            try:
                is_text = may_be_text and isinstance(sentence, str)
                converted = Block.of_text(sentence) if is_text else self.one(sentence, numbering)
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"sentence {index}: {error}") from None
            yield converted

    def one(self, sentence: Any, numbering: Numbering) -> object:
        if sparse.issparse(sentence):
            self.width = self.width or sentence.shape[1]
            if sentence.shape[1] != self.width:
                raise ValueError(f"expected {self.width} features, found {sentence.shape[1]}")
            check_finite(sentence.tocsr(), "token")
            return Block.of_sparse_tokens(csr(sentence), numbering.first_of(sentence.shape[1]))
        if is_frame(sentence):
            return self.frame(sentence)
        if is_matrix(sentence):
            return with_arrays(sentence, None)
        if isinstance(sentence, np.ndarray) and sentence.ndim == 2:
            return [tuple(row) for row in sentence]
        if isinstance(sentence, tuple) and len(sentence) == 2 and is_matrix(sentence[1]):
            return with_arrays(sentence[1], sentence[0])
        return sentence

    def frame(self, frame: Any) -> object:
        frame = frame.rename(columns=str)
        if frame.columns.has_duplicates:
            raise ValueError("two columns have the same name")
        self.columns = self.columns or list(frame.columns)
        if absent := [name for name in self.columns if name not in frame.columns]:
            raise ValueError(f"there is no column {absent[0]!r}")
        numbers = [name for name in self.columns if is_numeric(frame[name])]
        # A CoNLL file marks an empty cell so.
        texts = [
            [text_of(cell) or "_" for cell in frame[name].to_numpy(dtype=object, na_value=None)]
            for name in self.columns
            if name not in numbers
        ]
        tokens = list(zip(*texts, strict=True)) if texts else None
        if not numbers:
            return tokens
        return with_arrays(frame[numbers].to_numpy(dtype=float, na_value=np.nan), tokens)
