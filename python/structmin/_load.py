"""Opens a model file."""

from pathlib import Path
from typing import Any

from structmin._classifier import Classifier
from structmin._files import File, read_model
from structmin._svm import StructuredSVM, load_svm
from structmin._tagger import Tagger

WEIGHTS_MAGIC = b"structmin-weights\0"


def has_weights(path: File) -> bool:
    # A pipe could not be read again.
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(len(WEIGHTS_MAGIC)) == WEIGHTS_MAGIC


def load(
    path: File, *, zero_based: bool | None = None, model: Any = None
) -> Tagger | Classifier | StructuredSVM:
    """Opens a model that structmin or CRFsuite saved. No file can make it run code.

    Args:
        path: The file.
        zero_based: Whether the LIBSVM file that it was trained on counts columns from 0. It is
            needed only where neither the model nor the width of a matrix shows that.
        model: The `model` of a `StructuredSVM`, where that is code and so was not stored.
    """
    if has_weights(path):
        if zero_based is not None:
            raise ValueError(f"{path}: zero_based has no effect on a StructuredSVM")
        return load_svm(path, model)
    if model is not None:
        raise ValueError(f"{path}: model is only for the file of a StructuredSVM")
    found = read_model(path)
    estimator = (Tagger() if found.kind() == "sequence" else Classifier())._adopt(found)
    estimator._numbering = estimator._numbering.stated(zero_based)
    return estimator
