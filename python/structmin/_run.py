"""The threads, the seed and the warnings of any training run."""

import json
import warnings
from numbers import Integral
from typing import Any

from joblib import cpu_count
from sklearn.utils import check_random_state

from structmin._native import Corpus, Model, Options
from structmin._progress import Callback, print_trial, report


def threads(n_jobs: int | None) -> int:
    """0 stands for all cores. As in scikit-learn, -1 asks for all, and -2 for all but one."""
    if n_jobs == 0:
        raise ValueError("n_jobs may not be 0: -1 stands for all cores, and -2 for all but one")
    if n_jobs is not None and n_jobs < -1:
        return max(int(cpu_count()) + 1 + n_jobs, 1)
    return 1 if n_jobs is None else max(n_jobs, 0)


def seed(random_state: object) -> int:
    generator = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else generator.randint(2**31))


def check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise ValueError(f"{name} must be at least 1, but is {count}")


def fit(corpus: Corpus, options: Options, verbose: bool, callback: Callback | None) -> Model:
    """Passes on the warnings about the data and about the run."""
    for warning in corpus.warnings():
        warnings.warn(warning, stacklevel=3)
    model = corpus.fit(options, report(verbose, callback), print_trial if verbose else None)
    announce(model.training())
    return model


def announce(training: str) -> dict[str, Any]:
    """Reads the record of a run, and passes its warnings on."""
    record = dict(json.loads(training))
    for warning in record.get("warnings", []):
        warnings.warn(warning, stacklevel=3)
    return record
