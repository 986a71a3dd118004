"""Reads a training log in CRFsuite's form, piece by piece."""

import re
from typing import Any, NamedTuple


class LabelScore(NamedTuple):
    """How often a held-out label was right, predicted and true. Without truths it has no shares."""

    match: int
    model: int
    ref: int
    precision: float | None
    recall: float | None
    f1: float | None


# The lines of an iteration that hold one number: each title's key and type.
NUMBERS = {
    "Loss": ("loss", float),
    "Lower bound": ("lower_bound", float),
    "Passes": ("passes", float),
    "Feature norm": ("feature_norm", float),
    "Error norm": ("error_norm", float),
    "Active features": ("active_features", int),
    "Line search trials": ("linesearch_trials", int),
    "Line search step": ("linesearch_step", float),
    "Seconds required for this iteration": ("time", float),
}
AVERAGES = "Macro-average precision, recall, F1"
ACCURACIES = {"Item accuracy": "item_accuracy", "Instance accuracy": "instance_accuracy"}
HEADING = r"\*+ (?:Iteration|Epoch) #(\d+) \*+"


def read_result(title: str, value: str, iteration: dict[str, Any]) -> None:
    fields = re.findall(r"[^\s(),/]+", value)
    if title.startswith("    "):
        shares = [None if field.startswith("*") else float(field) for field in fields[3:]]
        iteration["scores"][title[4:]] = LabelScore._make([*map(int, fields[:3]), *shares])
    elif title in NUMBERS:
        key, kind = NUMBERS[title]
        iteration[key] = kind(value)
    elif title == AVERAGES:
        iteration.update(
            zip(["avg_precision", "avg_recall", "avg_f1"], map(float, fields), strict=True)
        )
    elif title in ACCURACIES:
        # It takes longer to import than all of this package.
        from fractions import Fraction

        share = Fraction(int(fields[0]), int(fields[1]))
        iteration.update({ACCURACIES[title]: share, f"{ACCURACIES[title]}_float": float(share)})


class TrainLogParser:
    """What the log of one training has said so far.

    Attributes:
        iterations: A dict for each, with `num`, `loss`, `passes`, `time`, `scores` and any
            `lower_bound`. The last describes the saved model. Only it has `feature_norm`,
            `active_features`, and the results on held-out data.
        last_iteration: The last of those, or `None`.
        log: The messages.
        events: Each one's name, with the start and the end of its part of `log`.
    """

    def __init__(self) -> None:
        self.iterations: list[dict[str, Any]] = []
        self.last_iteration: dict[str, Any] | None = None
        self.log: list[str] = []
        self.events: list[tuple[str, int, int]] = []
        self.state: str | None = None
        self.featgen_percent = -2
        self.featgen_num_features: int | None = None
        self.featgen_seconds: float | None = None
        self.training_seconds: float | None = None
        self.storing_seconds: float | None = None

    @property
    def last_log(self) -> str:
        """The text of the last event."""
        return "".join(self.log[slice(*self.events[-1][1:])])

    def feed(self, line: str) -> str | None:
        """Takes the next message, and returns the name of any event that `line` completes."""
        self.log.append(line)
        event = self._read(line)
        event = event if self.events else "start"
        if event is not None:
            # These two show only when the next part has begun.
            end = len(self.log) - (event in ("prepared", "optimization_end"))
            self.events.append((event, self.events[-1][2] if self.events else 0, end))
        return event

    def _read(self, line: str) -> str | None:
        title, _, value = line.rstrip("\n").rpartition(": ")
        heading, state = re.match(HEADING, line), self.state or "STARTING"
        self.state, event = state, None
        if heading:
            self.last_iteration = {"num": int(heading[1]), "scores": {}}
            self.iterations.append(self.last_iteration)
            self.state, event = "ITERATION", "prepared" if state == "AFTER_FEATGEN" else None
        elif state == "ITERATION" and line == "\n":
            self.state, event = "AFTER_ITERATION", "iteration"
        elif state == "ITERATION":
            read_result(title, value, self.iterations[-1])
        elif line.startswith("Feature generation"):
            self.state = "FEATGEN"
        elif state == "FEATGEN" and (line == "." or line.isdigit()):
            self.featgen_percent, event = self.featgen_percent + 2, "featgen_progress"
        elif title == "Number of features":
            self.featgen_num_features = int(value)
        elif state == "FEATGEN" and title == "Seconds required":
            self.featgen_seconds, self.state, event = float(value), "AFTER_FEATGEN", "featgen_end"
        elif state == "AFTER_FEATGEN" and "terminated with error" in line:
            self.state, event = "AFTER_ITERATION", "prepare_error"
        elif title == "Total seconds required for training":
            self.training_seconds = float(value)
        elif line.startswith("Storing the model"):
            self.state, event = "STORING", "optimization_end"
        elif state == "STORING" and title == "Seconds required":
            self.storing_seconds = float(value)
        elif state == "STORING" and line == "\n":
            event = "end"
        return event
