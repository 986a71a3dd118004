"""The names of a sparse matrix's columns, which LIBSVM counts from 1 and scikit-learn from 0."""

from dataclasses import dataclass

from structmin._native import Model


@dataclass(frozen=True)
class Numbering:
    # The first column's index, unless that is open.
    first: int | None = 1
    # The highest index that the model knows.
    highest: int = 0

    @classmethod
    def of(cls, model: Model) -> "Numbering":
        """What a model's attributes show. They lack the columns that are always zero."""
        highest = model.highest_index()
        if highest is None:
            return cls()
        return cls(0 if model.has_attribute("0") else None, highest)

    def stated(self, zero_based: bool | None) -> "Numbering":
        if zero_based is None:
            return self
        if self.first == 0 and not zero_based:
            raise ValueError("zero_based is False, but the model's indices count from 0")
        return Numbering(0 if zero_based else 1, self.highest)

    def first_of(self, width: int) -> int:
        """The index of the first of so many columns."""
        if self.first is not None:
            return self.first
        if self.highest == width:
            return 1
        raise ValueError(
            f"X has {width} columns and the model's indices end at {self.highest}, so they may "
            "count from 0, as dump_svmlight_file's do, or from 1, as LIBSVM's do: open it with "
            "load(path, zero_based=True) or zero_based=False"
        )
