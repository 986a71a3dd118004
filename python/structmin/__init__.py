"""Fast CRFs and structural SVMs for sequences, with scikit-learn's interface."""

from structmin._crf import CRF
from structmin._tagger import Tagger, load

__all__ = ["CRF", "Tagger", "load"]
