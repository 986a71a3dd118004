"""Opens a model file."""

from structmin._base import File, read_model
from structmin._classifier import Classifier
from structmin._tagger import Tagger


def load(path: File) -> Tagger | Classifier:
    """Opens a model that structmin or CRFsuite saved."""
    model = read_model(path)
    return (Tagger() if model.kind() == "sequence" else Classifier())._adopt(model)
