"""Gathers sequences, and trains a model file from them."""

from collections.abc import Iterable, Mapping
from operator import index
from typing import Any

from structmin._files import File
from structmin._native import Corpus, ItemSequence, Lattice, Model
from structmin.crfsuite._logparser import TrainLogParser
from structmin.crfsuite._parameters import (
    DEFAULTS,
    HELP,
    NO_EFFECT,
    Parameters,
    algorithm_named,
    converted,
)
from structmin.crfsuite._tagger import Items
from structmin.crfsuite._training import Training, warn_of_unused


def label_named(label: object, token: int) -> str:
    if isinstance(label, bytes):
        label = label.decode()
    if not isinstance(label, str):
        kind = type(label).__name__
        raise TypeError(f"the label of token {token}: expected a string, found {kind}")
    if not label or "\0" in label:
        raise ValueError(f"the label of token {token} is empty or holds a NUL")
    return label


class BaseTrainer:
    """Trains a linear-chain CRF with CRFsuite's features and optimum, and saves it in its format.

    Args:
        algorithm: As in `select`. The default is `lbfgs`.
        params: As in `set_params`.
        verbose: Whether to print the log.
    """

    verbose = False
    _algorithm = "lbfgs"
    _given: Parameters
    _data: list[tuple[ItemSequence, list[str], int]]

    def __new__(cls, *args: Any, **kwargs: Any) -> "BaseTrainer":
        """A subclass of python-crfsuite's trainer need not call `__init__`."""
        trainer = super().__new__(cls)
        trainer._given, trainer._data = {}, []
        return trainer

    def __init__(
        self,
        algorithm: str | None = None,
        params: Mapping[str, object] | None = None,
        verbose: bool = True,
    ) -> None:
        if algorithm is not None:
            self.select(algorithm)
        self.set_params(params or {})
        self.verbose = verbose

    def select(self, algorithm: str, type: str = "crf1d") -> None:
        """Chooses the algorithm, and resets the parameters to its defaults.

        Args:
            algorithm: `lbfgs` and `l2sgd` train the CRF, both with structmin's solver. `ap`, `pa`
                and `arow` train a structural SVM instead, with a warning.
            type: The kind of model. `crf1d` is the only one.
        """
        if type != "crf1d":
            raise ValueError(f"the type of model must be 'crf1d', but is {type!r}")
        self._algorithm, self._given = algorithm_named(algorithm), {}

    def params(self) -> list[str]:
        """The names of the algorithm's parameters."""
        return list(DEFAULTS[self._algorithm])

    def _default(self, name: str) -> Any:
        if name not in DEFAULTS[self._algorithm]:
            known = ", ".join(self.params())
            raise ValueError(f"{self._algorithm} has no parameter {name!r}, only {known}")
        return DEFAULTS[self._algorithm][name]

    def get(self, name: str) -> Any:
        """The value of the parameter `name`."""
        return self._given.get(name, self._default(name))

    def set(self, name: str, value: object) -> None:
        """Sets the parameter `name` to `value`, which may also be given as text."""
        self._given[name] = converted(name, value, self._default(name))

    def get_params(self) -> dict[str, Any]:
        """The value of every parameter."""
        return DEFAULTS[self._algorithm] | self._given

    def set_params(self, params: Mapping[str, object]) -> None:
        """Sets each parameter in `params` to its value."""
        for name, value in params.items():
            self.set(name, value)

    def help(self, name: str) -> str:
        """What the parameter `name` does."""
        self._default(name)
        return HELP.get(name, NO_EFFECT)

    def append(self, xseq: Items, yseq: Iterable[str | bytes], group: int = 0) -> None:
        """Adds a sequence to the data.

        Args:
            xseq: Its items, as in `ItemSequence`.
            yseq: The label of each item.
            group: A number by which `train` can hold it out.
        """
        try:
            items = xseq if isinstance(xseq, ItemSequence) else ItemSequence(xseq)
            labels = [label_named(label, token) for token, label in enumerate(yseq)]
            if len(items) != len(labels):
                raise ValueError(f"{len(items)} tokens, but {len(labels)} labels")
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"sentence {len(self._data)}: {error}") from error
        self._data.append((items, labels, index(group)))

    def clear(self) -> None:
        """Drops the data."""
        self._data = []

    def message(self, message: str) -> None:
        """Gets each `message` of the log, and prints it if `verbose`. A subclass may replace it."""
        if self.verbose:
            print(message, end="")

    def _before_train(self) -> None:
        """For a subclass that keeps something for each run."""

    def train(self, model: File, holdout: int = -1) -> None:
        """Trains, and saves the model in CRFsuite's format.

        Args:
            model: The path, whose file is replaced all at once or not at all. If it is empty,
                nothing is saved.
            holdout: The group that is left out of training and scored in the log, or -1 for none.
        """
        if model != "":
            Model.check_destination(model)
        held = [entry for entry in self._data if entry[2] == holdout >= 0 and entry[1]]
        kept = [entry for entry in self._data if not entry[2] == holdout >= 0]
        changed = (name for name, value in self._given.items() if value != self._default(name))
        warn_of_unused((name for name in changed if name not in HELP), "parameters")
        self._before_train()
        training = Training(self._algorithm, self._given, self.message)
        inputs, labels = [entry[0] for entry in kept], [entry[1] for entry in kept]
        trained = training.fit(Corpus(inputs, labels, unlabelled=[], keeps_label_order=True))
        outcomes = [
            list(zip(Lattice(trained, items).best(), truths, strict=True))
            for items, truths, _ in held
        ]
        training.finish(trained, outcomes)
        if model != "":
            trained.save_crfsuite(model)
        training.log.stored()


class Trainer(BaseTrainer):
    """A `BaseTrainer` that reads its log into `logparser`.

    If `verbose`, it hands each part of the log to one of the `on_` methods. They print that `log`,
    and a subclass may replace them. `algorithm` is as in `select`, and `params` as in `set_params`.
    """

    logparser: TrainLogParser | None = None

    def _before_train(self) -> None:
        self.logparser = TrainLogParser()

    def message(self, message: str) -> None:
        """Feeds `message` to `logparser`, and calls the hook of any event."""
        parser = self.logparser = self.logparser or TrainLogParser()
        event = parser.feed(message)
        if self.verbose and event is not None:
            details = {
                "featgen_progress": parser.featgen_percent,
                "iteration": parser.last_iteration,
            }
            more = [details[event]] if event in details else []
            getattr(self, f"on_{event}")(parser.last_log, *more)

    def on_start(self, log: str) -> None:
        """Prints the `log` as training begins."""
        print(log, end="")

    def on_featgen_progress(self, log: str, percent: int) -> None:
        """Prints the `log` once this `percent` of the features is made."""
        print(log, end="")

    def on_featgen_end(self, log: str) -> None:
        """Prints the `log` once the features are made."""
        print(log, end="")

    def on_prepared(self, log: str) -> None:
        """Prints the `log` once the solver has started."""
        print(log, end="")

    def on_prepare_error(self, log: str) -> None:
        """Only a `log` of CRFsuite itself has this event. Here a failure raises an exception."""
        print(log, end="")

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        """Prints an iteration's `log`. `info` is its entry in `logparser.iterations`."""
        print(log, end="")

    def on_optimization_end(self, log: str) -> None:
        """Prints the `log` once the solver has ended."""
        print(log, end="")

    def on_end(self, log: str) -> None:
        """Prints the `log` once the model is saved."""
        print(log, end="")
