"""Structured prediction with scikit-learn's interface: taggers, classifiers and any oracle."""

from importlib import import_module
from typing import TYPE_CHECKING

from structmin._native import VERSION

if TYPE_CHECKING:
    from structmin import crfsuite, metrics, oracles, scorers
    from structmin._calibration import Calibration, calibrate
    from structmin._classifier import Classifier
    from structmin._crf import CRF
    from structmin._load import load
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
    "crfsuite",
    "load",
    "metrics",
    "oracles",
    "scorers",
]

# The other names are modules.
_HOMES = {
    "CRF": "_crf",
    "Calibration": "_calibration",
    "Classifier": "_classifier",
    "Progress": "_progress",
    "StructuredSVM": "_svm",
    "Tagger": "_tagger",
    "calibrate": "_calibration",
    "load": "_load",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports a name on its first use, so that `structmin.crfsuite` needs no scikit-learn."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(f"{__name__}.{_HOMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]
