"""CRFsuite's algorithms, and the parameters of each."""

from typing import Any

# Each value has the type of its default.
Parameters = dict[str, Any]

NO_LIMIT = 2**31 - 1

FEATURES: Parameters = {
    "feature.minfreq": 0.0,
    "feature.possible_states": False,
    "feature.possible_transitions": False,
}
ONLINE: Parameters = {"max_iterations": 100, "epsilon": 0.0}
DEFAULTS: dict[str, Parameters] = {
    "lbfgs": {
        **FEATURES,
        "c1": 0.0,
        "c2": 1.0,
        "max_iterations": NO_LIMIT,
        "num_memories": 6,
        "epsilon": 1e-5,
        "period": 10,
        "delta": 1e-5,
        "linesearch": "MoreThuente",
        "max_linesearch": 20,
    },
    "l2sgd": {
        **FEATURES,
        "c2": 1.0,
        "max_iterations": 1000,
        "period": 10,
        "delta": 1e-6,
        "calibration.eta": 0.1,
        "calibration.rate": 2.0,
        "calibration.samples": 1000.0,
        "calibration.candidates": 10,
        "calibration.max_trials": 20,
    },
    "ap": {**FEATURES, **ONLINE},
    "pa": {**FEATURES, "type": 1, "c": 1.0, "error_sensitive": True, "averaging": True, **ONLINE},
    "arow": {**FEATURES, "variance": 1.0, "gamma": 1.0, **ONLINE},
}
LONG_NAMES = {"averaged-perceptron": "ap", "passive-aggressive": "pa"}

# The parameters that have an effect.
HELP = {
    "feature.minfreq": "A feature whose values sum to less than this gets no weight.",
    "feature.possible_states": "Whether an attribute has weights for labels it never occurs with.",
    "feature.possible_transitions": "Whether transitions that never occur have weights.",
    "c1": "The factor of the L1 penalty, the sum of the weights' sizes.",
    "c2": "The factor of the L2 penalty, the sum of the weights' squares.",
    "max_iterations": "The most passes over the data.",
}
NO_EFFECT = "It steers CRFsuite's own optimiser, and has no effect here."


def algorithm_named(name: str) -> str:
    short = LONG_NAMES.get(str(name).lower(), str(name).lower())
    if short not in DEFAULTS:
        raise ValueError(f"the algorithm {name!r} is none of {', '.join(DEFAULTS)}")
    return short


def converted(name: str, value: Any, default: Any) -> object:
    """CRFsuite takes every value as text, so `"0.1"` is a number, and `50.0` a count."""
    if isinstance(default, str):
        return str(value)
    try:
        number = float(value)
        return number if isinstance(default, float) else type(default)(int(number))
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} must be a number, but is {value!r}") from None
