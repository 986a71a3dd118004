"""Writes the log of a training in CRFsuite's form, which its users' hooks read."""

from collections import Counter
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

from structmin._native import Model
from structmin.crfsuite._logparser import AVERAGES
from structmin.crfsuite._parameters import FEATURES, Parameters

# For each held-out sequence, the predicted and the true label of each item that has one.
Outcomes = list[list[tuple[str, str]]]


def score_lines(labels: list[str], outcomes: Outcomes) -> Iterator[str]:
    pairs = [pair for sequence in outcomes for pair in sequence]
    guessed, true = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    right = Counter(guess for guess, truth in pairs if guess == truth)
    labels, sums = list(dict.fromkeys([*labels, *true])), [0.0] * 3
    yield "Performance by label (#match, #model, #ref) (precision, recall, F1):"
    for label in labels:
        hits, guesses, truths = right[label], guessed[label], true[label]
        shares = [hits / max(count, 1) for count in (guesses, truths)]
        shares.append(2 * hits / max(guesses + truths, 1))
        sums = [total + share for total, share in zip(sums, shares, strict=True)]
        shown = ", ".join(f"{share:.4f}" if truths else "******" for share in shares)
        yield f"    {label}: ({hits}, {guesses}, {truths}) ({shown})"
    yield f"{AVERAGES}: ({', '.join(f'{total / len(labels):f}' for total in sums)})"
    perfect = sum(all(guess == truth for guess, truth in sequence) for sequence in outcomes)
    counts = {"Item": (right.total(), len(pairs)), "Instance": (perfect, len(outcomes))}
    for unit, (part, whole) in counts.items():
        yield f"{unit} accuracy: {part} / {whole} ({part / whole:.4f})"


class Log:
    """Its methods are called in their order. `message` gets one line at a time."""

    def __init__(self, message: Callable[[str], object]) -> None:
        self.message = message
        self.count = self.sequences = 0
        self.started = self.lapped = perf_counter()
        # An iteration waits for the next, since the last is replaced by the saved model.
        self.waiting: list[str] = []
        self.seconds = 0.0

    def say(self, *lines: str) -> None:
        for line in lines:
            self.message(f"{line}\n")

    def lap(self) -> float:
        before, self.lapped = self.lapped, perf_counter()
        return self.lapped - before

    def begin(self, parameters: Parameters) -> None:
        self.say("Feature generation", "type: CRF1d")
        self.say(*(f"{name}: {float(parameters[name]):g}" for name in FEATURES))

    def prepared(self, method: str, sequences: int) -> None:
        self.sequences = sequences
        # CRFsuite's bar of progress, which has a step for every 2%.
        for step in range(51):
            self.message("." if step % 5 else str(step // 5))
        self.say("", f"Seconds required: {self.lap():.3f}", "", method, "")
        self.started = self.lapped

    def _iteration(self, lines: list[str], seconds: float) -> None:
        self.count += 1
        self.say(f"***** Iteration #{self.count} *****", *lines)
        self.say(f"Seconds required for this iteration: {seconds:.3f}", "")

    def _state(self, passes: float, objective: float, bound: float | None) -> list[str]:
        """CRFsuite sums the loss over the sequences, where our objective is its mean."""
        lines = [f"Loss: {self.sequences * objective:f}"]
        lines += [] if bound is None else [f"Lower bound: {self.sequences * bound:f}"]
        return [*lines, f"Passes: {passes:.1f}"]

    def progress(self, passes: float, objective: float, lower_bound: float | None) -> None:
        if self.waiting:
            self._iteration(self.waiting, self.seconds)
        self.waiting, self.seconds = self._state(passes, objective, lower_bound), self.lap()

    def trained(self, model: Model, record: dict[str, Any], outcomes: Outcomes) -> None:
        lines = self._state(record["oracle_passes"], record["objective"], record["lower_bound"])
        count, norm = model.count_and_norm()
        lines += [f"Feature norm: {norm:f}", f"Active features: {count}"]
        lines += score_lines(model.labels(), outcomes) if outcomes else []
        self._iteration(lines, self.seconds + self.lap())
        self.say(f"Number of features: {record['weights']}")
        self.say(f"Total seconds required for training: {self.lapped - self.started:.3f}", "")
        self.say("Storing the model", f"Number of active features: {count} ({record['weights']})")

    def stored(self) -> None:
        self.say(f"Seconds required: {self.lap():.3f}", "")
