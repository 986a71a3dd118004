"""Tags one sequence at a time."""

import sys
from collections.abc import Iterable
from contextlib import closing

from structmin._files import File, parse_model, read_bytes
from structmin._native import ItemSequence, Lattice, Model
from structmin.crfsuite._info import HEADER_BYTES, ParsedDump, text_of

Items = Iterable[object] | ItemSequence


class MisuseError(ValueError, RuntimeError):
    """python-crfsuite raises one or the other, and its users catch that."""


class Tagger:
    """Tags with a model that CRFsuite or structmin saved.

    Like CRFsuite, it gives the likeliest labels and keeps to no scheme of chunk tags. Its items
    are as in `ItemSequence`, or words if the model was trained on those.
    """

    _model: Model | None = None
    _lattice: Lattice | None = None
    # The start and the size of the model's file, if it came from one.
    _file: tuple[bytes, int] | None = None

    @classmethod
    def _of(cls, model: Model) -> "Tagger":
        tagger = cls()
        tagger._model = model
        return tagger

    def _open(self, content: bytes, name: File) -> "closing[Tagger]":
        model = parse_model(content, name)
        if model.kind() != "sequence":
            raise ValueError(f"{name}: this is a classifier: open it with structmin.load")
        self._model, self._lattice = model, None
        self._file = content[:HEADER_BYTES], len(content)
        return closing(self)

    def _opened(self) -> Model:
        if self._model is None:
            raise MisuseError("the tagger has no model: call open first")
        return self._model

    def _current(self) -> Lattice:
        return self._lattice or Lattice(self._opened(), [])

    def open(self, name: File) -> "closing[Tagger]":
        """Reads the model at the path `name`. In a `with` statement, it is closed at the end."""
        return self._open(read_bytes(name), name)

    def open_inmemory(self, value: bytes) -> "closing[Tagger]":
        """As `open`, where `value` is the file's content."""
        return self._open(value, "the model in memory")

    def close(self) -> None:
        """Frees the model."""
        self._model = self._lattice = self._file = None

    def labels(self) -> list[str]:
        """The labels of the model."""
        return self._opened().labels()

    def set(self, xseq: Items) -> None:
        """Makes `xseq` the sequence that `tag`, `probability` and `marginal` are about."""
        self._lattice = Lattice(self._opened(), xseq)

    def tag(self, xseq: Items | None = None) -> list[str]:
        """The likeliest labels of `xseq`, which is then `set`, or else of the sequence that was."""
        if xseq is None:
            return self._current().best()
        # Another thread may set its own sequence before this one is tagged.
        self._lattice = lattice = Lattice(self._opened(), xseq)
        return lattice.best()

    def probability(self, yseq: Iterable[str]) -> float:
        """The probability that the sequence has the labels `yseq`."""
        try:
            return self._current().probability(list(yseq))
        except ValueError as error:
            raise MisuseError(error) from None

    def marginal(self, y: str, pos: int) -> float:
        """The probability that the item at `pos`, counted from 0, has the label `y`."""
        try:
            return self._current().marginal(y, pos)
        except ValueError as error:
            raise MisuseError(error) from None

    def info(self) -> ParsedDump:
        """The names and the weights of the model."""
        model = self._opened()
        return ParsedDump(model, *(self._file or (b"", len(model.to_bytes()))))

    def dump(self, filename: File | None = None) -> None:
        """Writes `info` as text, to `filename` or else to standard output."""
        text = text_of(self.info())
        if filename is None:
            sys.stdout.write(text)
        else:
            with open(filename, "wb") as file:
                file.write(text.encode())
