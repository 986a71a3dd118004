"""A replacement for python-crfsuite: `import structmin.crfsuite as pycrfsuite`.

It imports neither scikit-learn, SciPy nor NumPy.
"""

from structmin._native import ItemSequence
from structmin.crfsuite._info import ParsedDump
from structmin.crfsuite._logparser import TrainLogParser
from structmin.crfsuite._tagger import Tagger
from structmin.crfsuite._trainer import BaseTrainer, Trainer

__all__ = [
    "CRFSUITE_VERSION",
    "BaseTrainer",
    "CRFSuiteError",
    "ItemSequence",
    "ParsedDump",
    "Tagger",
    "TrainLogParser",
    "Trainer",
]

# The release whose files and parameters these are.
CRFSUITE_VERSION = "0.12.2"

# What training raises when it fails, so that `except CRFSuiteError` still catches that.
CRFSuiteError = ValueError
