"""Opens a model file."""

from structmin._classifier import Classifier
from structmin._files import File, read_model
from structmin._tagger import Tagger


def load(path: File, *, zero_based: bool | None = None) -> Tagger | Classifier:
    """Opens a model that structmin or CRFsuite saved.

    `zero_based` says whether the LIBSVM file that it was trained on counts columns from 0. It is
    needed only where neither the model nor the width of a matrix shows that.
    """
    model = read_model(path)
    estimator = (Tagger() if model.kind() == "sequence" else Classifier())._adopt(model)
    estimator._numbering = estimator._numbering.stated(zero_based)
    return estimator
