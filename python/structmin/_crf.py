"""A replacement for `sklearn_crfsuite.CRF`."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structmin import _marks, _weights
from structmin._base import Sentence, SequenceModel, token_accuracy
from structmin._files import read_model
from structmin._native import Corpus, Model
from structmin._progress import Callback, report
from structmin._task import has_dev
from structmin._types import Request
from structmin.crfsuite import BaseTrainer, ParsedDump, Tagger, TrainLogParser
from structmin.crfsuite._parameters import DEFAULTS, Parameters, algorithm_named
from structmin.crfsuite._training import LIKELIHOOD, Training, warn_of_unused

Labels = Iterable[str | int | None]

# The arguments that have an effect, and CRFsuite's name for each.
USED = {
    "min_freq": "feature.minfreq",
    "all_possible_states": "feature.possible_states",
    "all_possible_transitions": "feature.possible_transitions",
    "c1": "c1",
    "c2": "c2",
    "max_iterations": "max_iterations",
}

# These steer CRFsuite's own optimisers.
UNUSED = (
    "num_memories epsilon period delta linesearch max_linesearch calibration_eta calibration_rate "
    "calibration_samples calibration_candidates calibration_max_trials pa_type c error_sensitive "
    "averaging variance gamma"
).split()


class CRF(SequenceModel):
    """A linear-chain CRF with the arguments, the features and the optimum of sklearn-crfsuite's.

    `None` stands for CRFsuite's default. An argument that has no effect is named in a warning.

    Args:
        algorithm: `lbfgs`, the default, and `l2sgd` both train the CRF, with structmin's solver.
            `ap`, `pa` and `arow` train a structural SVM instead, by the hinge loss, with a warning.
            Its penalty is chosen from the data, whatever `c1` and `c2` are.
        min_freq: A feature whose values sum to less than this gets no weight. The default is 0.
        all_possible_states: Whether an attribute has weights for labels that it never occurs with.
        all_possible_transitions: Whether transitions that never occur have weights.
        c1: The factor of the L1 penalty. The default is 0.
        c2: The factor of the L2 penalty. The default is 1.
        max_iterations: The most passes over the data. A CRF ends sooner once it is proved to be
            within 1% of the optimum, or without this limit within 0.1%.
        num_memories: No effect. It is the length of the history of CRFsuite's L-BFGS.
        epsilon: No effect. It is a threshold at which CRFsuite stops.
        period: No effect. It is the iterations over which CRFsuite measures its gain.
        delta: No effect. It is the gain below which CRFsuite stops.
        linesearch: No effect. It names CRFsuite's line search.
        max_linesearch: No effect. It limits the trials of that search.
        calibration_eta: No effect. It is the first step that CRFsuite's SGD tries.
        calibration_rate: No effect. It is the factor between the steps that it tries.
        calibration_samples: No effect. It is the sentences that it tries them on.
        calibration_candidates: No effect. It is the steps that it chooses among.
        calibration_max_trials: No effect. It limits those trials.
        pa_type: No effect. It is the variant of the passive-aggressive method.
        c: No effect. It is that method's aggressiveness.
        error_sensitive: No effect. It lets that method's margin grow with the wrong labels.
        averaging: No effect. It makes that method average its weights.
        variance: No effect. It is the first variance of AROW's weights.
        gamma: No effect. It is AROW's balance between the loss and the change of the weights.
        verbose: Whether to print the progress.
        model_filename: A model of ours or of CRFsuite's, which is read if there was no `fit`.
            `fit` replaces it with one of ours.
        keep_tempfiles: No effect, since there are no temporary files.
        trainer_cls: A subclass of `structmin.crfsuite.Trainer`, whose hooks get the log.
        unlabelled: The marks of tokens without a label, as in `structmin.Tagger`.

    Attributes:
        training_log_: The `TrainLogParser` of the last `fit`, or `None`.
        dev_score_: The `score` on `X_dev` and `y_dev`, if `fit` got those.
    """

    training_log_: TrainLogParser | None = None
    # These two follow from the model, so no pickle holds them.
    _tagger: Tagger | None = None
    _info: ParsedDump | None = None

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: str | None = None,
        max_linesearch: int | None = None,
        calibration_eta: float | None = None,
        calibration_rate: float | None = None,
        calibration_samples: int | None = None,
        calibration_candidates: int | None = None,
        calibration_max_trials: int | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        verbose: bool = False,
        model_filename: str | os.PathLike[str] | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: type | None = None,
        unlabelled: _marks.Unlabelled = None,
    ) -> None:
        self.algorithm = algorithm
        self.min_freq = min_freq
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.c1 = c1
        self.c2 = c2
        self.max_iterations = max_iterations
        self.num_memories = num_memories
        self.epsilon = epsilon
        self.period = period
        self.delta = delta
        self.linesearch = linesearch
        self.max_linesearch = max_linesearch
        self.calibration_eta = calibration_eta
        self.calibration_rate = calibration_rate
        self.calibration_samples = calibration_samples
        self.calibration_candidates = calibration_candidates
        self.calibration_max_trials = calibration_max_trials
        self.pa_type = pa_type
        self.c = c
        self.error_sensitive = error_sensitive
        self.averaging = averaging
        self.variance = variance
        self.gamma = gamma
        self.verbose = verbose
        self.model_filename = model_filename
        self.keep_tempfiles = keep_tempfiles
        self.trainer_cls = trainer_cls
        self.unlabelled = unlabelled

    def __sklearn_is_fitted__(self) -> bool:
        return super().__sklearn_is_fitted__() or (
            self.model_filename is not None and os.path.isfile(self.model_filename)
        )

    def _fitted(self) -> Model:
        is_unread = not hasattr(self, "_model") and self.__sklearn_is_fitted__()
        if is_unread and self.model_filename is not None:
            self._model = read_model(self.model_filename)
        return super()._fitted()

    def _adopt(self, model: Model) -> None:
        self._model, self._tagger, self._info = model, None, None

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in ("_tagger", "_info")}

    def fit(
        self,
        X: Iterable[Sentence],
        y: Iterable[Labels],
        X_dev: Iterable[Sentence] | None = None,
        y_dev: Iterable[Labels] | None = None,
        *,
        sample_weight: _weights.SampleWeight = None,
        callback: Callback | None = None,
    ) -> "CRF":
        """Trains on the sentences `X` and their labels `y`.

        As in CRFsuite, `X_dev` and `y_dev` are only reported on, and change no weight.

        Args:
            sample_weight: How many copies of itself each sentence stands for. It may be a
                fraction, and 0 leaves the sentence out.
            callback: A function that gets each `Progress`. If it returns true, training ends with
                the best model so far.
        """
        algorithm = algorithm_named("lbfgs" if self.algorithm is None else self.algorithm)
        has_dev(X_dev, y_dev)
        warn_of_unused(self._unused(algorithm), "arguments")
        given = {name: getattr(self, argument) for argument, name in USED.items()}
        given = {name: value for name, value in given.items() if value is not None}
        message, read_log = self._listener(algorithm, given)
        training = Training(algorithm, given, message)
        marks, copies = _marks.named(self.unlabelled), _weights.checked(sample_weight)
        corpus = Corpus(X, _marks.blanked(y), copies, unlabelled=marks, keeps_label_order=True)
        tell = report(self.verbose and not self._has_trainer(), callback)
        self._adopt(training.fit(corpus, tell))
        _marks.warn_of_learned(self._model, self.unlabelled)
        if self.model_filename is not None:
            self.save(self.model_filename)
        outcomes = []
        if X_dev is not None and y_dev is not None:
            guesses, truths = self.predict(X_dev), [list(labels) for labels in self._blanked(y_dev)]
            self.dev_score_ = token_accuracy(guesses, truths)
            for pair in zip(guesses, truths, strict=True):
                outcomes.append([both for both in zip(*pair, strict=True) if both[1] is not None])
        training.finish(self._model, outcomes)
        training.log.stored()
        self.training_log_ = read_log()
        return self

    def _has_trainer(self) -> bool:
        return isinstance(self.trainer_cls, type) and issubclass(self.trainer_cls, BaseTrainer)

    def _unused(self, algorithm: str) -> list[str]:
        names = UNUSED + ([] if algorithm in LIKELIHOOD else ["c1", "c2"])
        names += [] if self._has_trainer() else ["trainer_cls"]
        names = [name for name in names if getattr(self, name) is not None]
        return names + (["keep_tempfiles"] if self.keep_tempfiles else [])

    def _listener(
        self, algorithm: str, given: Parameters
    ) -> tuple[Callable[[str], object], Callable[[], TrainLogParser | None]]:
        """What takes the messages of the log, and what returns their parser at the end."""
        if self.trainer_cls is None or not self._has_trainer():
            parser = TrainLogParser()
            return parser.feed, lambda: parser
        params = {name: value for name, value in given.items() if name in DEFAULTS[algorithm]}
        trainer = self.trainer_cls(algorithm=algorithm, params=params, verbose=self.verbose)
        trainer._before_train()
        return trainer.message, lambda: getattr(trainer, "logparser", None)

    def fit_confidence(self, X: Iterable[Sentence], y: Iterable[Labels]) -> "CRF":
        """Calibrates the marginals on sentences `X` and labels `y` that training has not seen."""
        self._adopt(self._fitted().tempered(X, self._blanked(y), 0))
        return self

    def predict(self, X: Iterable[Sentence]) -> NDArray[Any]:
        """The best labels of each sentence of `X`, in an array of lists."""
        return array_of_lists(self._fitted().predict(request(X)))

    def predict_marginals(self, X: Iterable[Sentence]) -> NDArray[Any]:
        """For each token of each sentence of `X`, the probability of each label, in their order."""
        labels, found = self.classes_, self._fitted().marginals(request(X))
        for tokens in found:
            tokens[:] = [{label: token[label] for label in labels} for token in tokens]
        return array_of_lists(found)

    def predict_single(self, xseq: Sentence) -> list[str]:
        """The best labels of one sentence, `xseq`."""
        return self._fitted().predict(request([xseq]))[0]

    def predict_marginals_single(self, xseq: Sentence) -> list[dict[str, float]]:
        """For each token of the sentence `xseq`, the probability of each label."""
        return list(self.predict_marginals([xseq])[0])

    def score(
        self,
        X: Iterable[Sentence],
        y: Iterable[Labels],
        sample_weight: _weights.SampleWeight = None,
    ) -> float:
        """The share of the known labels `y` of the sentences `X` that are predicted rightly.

        `sample_weight` says how many copies of itself each sentence stands for.
        """
        return token_accuracy(self.predict(X), self._blanked(y), sample_weight)

    @property
    def tagger_(self) -> Tagger | None:
        """A `structmin.crfsuite.Tagger` with this model, or `None` before `fit`."""
        if self._tagger is None and self.__sklearn_is_fitted__():
            self._tagger = Tagger._of(self._fitted())
        return self._tagger

    def _described(self) -> ParsedDump:
        if self._info is None:
            self._info = Tagger._of(self._fitted()).info()
        return self._info

    @property
    def state_features_(self) -> dict[tuple[str, Any], float]:
        """The weight of each (attribute, label), unless it is zero."""
        return self._described().state_features

    @property
    def transition_features_(self) -> dict[tuple[Any, Any], float]:
        """The weight of each (label, next label), unless it is zero."""
        return self._described().transitions

    @property
    def attributes_(self) -> list[str]:
        """Those that have a weight."""
        return list(self._described().attributes)

    @property
    def num_attributes_(self) -> int:
        """How many have a weight."""
        return len(self._described().attributes)

    @property
    def size_(self) -> int:
        """The bytes of the saved model."""
        return int(self._described().header["size"])


def request(X: Iterable[Sentence]) -> Request:
    """CRFsuite knows no scheme of chunk tags, and no decoder but Viterbi."""
    return X, None, False, "best", 0


def array_of_lists(lists: list[list[Any]]) -> NDArray[Any]:
    """`np.array` would make a matrix of lists that happen to be equally long."""
    return np.fromiter(lists, dtype=object, count=len(lists))
