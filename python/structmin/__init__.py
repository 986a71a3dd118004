"""Structured prediction with scikit-learn's interface: taggers, classifiers and any oracle."""

from structmin import oracles
from structmin._calibration import Calibration, calibrate
from structmin._classifier import Classifier
from structmin._crf import CRF
from structmin._load import load
from structmin._native import VERSION
from structmin._progress import Progress
from structmin._svm import StructuredSVM
from structmin._tagger import Tagger

__version__ = VERSION

__all__ = [
    "CRF",
    "Calibration",
    "Classifier",
    "Progress",
    "StructuredSVM",
    "Tagger",
    "calibrate",
    "load",
    "oracles",
]
