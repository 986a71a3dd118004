"""The tagger with structmin's own defaults."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from structmin import _marks, _run, _scoring, _weights
from structmin._base import LinearModel, SequenceModel, tagged, token_accuracy
from structmin._files import File
from structmin._labels import Names
from structmin._native import Corpus, chunks
from structmin._progress import Callback
from structmin._sentences import Sentences
from structmin._task import Task, has_dev, with_shared_arguments
from structmin._types import Floats, Request


def truths_of(y: Any, labels: Mapping[str, Any], marks: list[str]) -> Iterable[object]:
    """The names of the labels, with `None` for `marks`. A number's name may be a mark too."""
    names = Names(labels).of_each("sentence", _marks.blanked(y, marks))
    return _marks.blanked(names, marks) if labels.keys() & marks else names


@with_shared_arguments
@dataclass(kw_only=True, repr=False, eq=False)
class Tagger(Task, SequenceModel):
    """Labels each token of a sentence. It chooses its loss and its λ on held-out sentences.

    A sentence is a list of words, of tuples or of feature dicts; a matrix or a frame with a row
    for each token; or a pair of such a list and a matrix. A label that is not known is `None`,
    -100 or a mark in `unlabelled`, which by default has `?` and `_` where the data makes that
    clear. Chunk tags come out legal in their scheme.

    Args:
        template: A file of feature templates, which replace the built-in features of words.
        built_in: Whether to keep the built-in features beside the template's.
        gazetteers: Files of word lists, whose matches become features.
        vectors: A file of word vectors, in the text format of word2vec or GloVe.
        unlabelled: The mark of a token without a label, a list of marks, or `()` for none.
        label_names: The tag of each label that is a number, as a list or a dict. Labels stay
            numbers in `y` and in predictions, and the tags give the scheme and the chunks.
        scoring: What `score` returns, and so what scikit-learn's searches go by: `"accuracy"`, the
            default; `"f1"`, of chunks; the name of another of scikit-learn's scorers, on the
            tokens; or a function of the tagger, `X` and `y`. It does not change training.
    """

    template: File | None = None
    built_in: bool = False
    gazetteers: Sequence[File] = ()
    vectors: File | None = None
    unlabelled: _marks.Unlabelled = None
    label_names: Sequence[str] | Mapping[int, str] | None = None

    def _inputs(self) -> dict[str, Any]:
        return asdict(self._sentences)

    def _expect(self, inputs: dict[str, Any]) -> None:
        self._sentences = Sentences(inputs.get("columns"), inputs.get("width"))

    def _examples(self, X: Any, may_be_text: bool = False) -> Iterable[object]:
        self._fitted()
        return copy.copy(self._sentences).convert(X, self._numbering, may_be_text, is_trained=True)

    def _truths(self, y: Any) -> Iterable[object]:
        return truths_of(y, self._labels, _marks.of_model(self._fitted(), self.unlabelled))

    def fit(
        self,
        X: Iterable[Any],
        y: Iterable[Iterable[Any]],
        X_dev: Iterable[Any] | None = None,
        y_dev: Iterable[Iterable[Any]] | None = None,
        init: LinearModel | File | None = None,
        *,
        sample_weight: _weights.SampleWeight = None,
        callback: Callback | None = None,
    ) -> "Tagger":
        """Trains, and reads each of `X` and `y` only once.

        Args:
            X: The sentences.
            y: A list of labels for each: strings or whole numbers.
            X_dev: Held-out sentences. Training keeps the weights that do best on them.
            y_dev: Their labels.
            init: A fitted tagger or its file, to continue from.
            sample_weight: How many copies of itself each sentence stands for. It may be a
                fraction, and 0 leaves the sentence out.
            callback: A function that gets each `Progress`. If it returns true, training ends with
                the best model so far.
        """
        is_watched = has_dev(X_dev, y_dev)
        if self.built_in and self.template is None:
            raise ValueError("built_in has no effect without a template")
        marks = _marks.named(self.unlabelled)
        with self._fitting(init) as (base, names):
            if self.label_names is not None:
                names.adopt(self.label_names)
            tags = dict(names.labels)
            # A mark may be a number that has a name.
            tag_of = {str(label): name for name, label in tags.items()}
            marks = marks and [tag_of.get(mark, mark) for mark in marks]
            corpus = Corpus(
                self._sentences.convert(X, self._numbering, is_trained=base is not None),
                names.of_each("sentence", _marks.blanked(y)),
                _weights.checked(sample_weight),
                has_column_tuples=True,
                base=base,
                template=self.template,
                built_in=self.built_in,
                gazetteers=self.gazetteers,
                vectors=self.vectors,
                min_count=self.min_count,
                threads=_run.threads(self.n_jobs),
                unlabelled=marks,
            )
            names.forget(set(corpus.marks()) - tags.keys())
            if self.label_names is not None:
                names.check_named(own for own in corpus.labels() if own not in tags)
            if is_watched and X_dev is not None and y_dev is not None:
                truths = truths_of(y_dev, names.labels, corpus.marks() + (marks or []))
                corpus.set_dev(self._sentences.convert(X_dev, self._numbering), truths)
            self._train(corpus, base, names, callback)
        _marks.warn_of_learned(self._model, self.unlabelled)
        return self

    def _request(
        self, X: Iterable[object], pins: Any = None, scheme: bool = True, decode: str | None = None
    ) -> Request:
        pins = None if pins is None else self._truths(pins)
        return X, pins, scheme, decode, _run.threads(self.n_jobs)

    def predict(
        self,
        X: Iterable[Any],
        pins: Iterable[Iterable[Any]] | None = None,
        scheme: bool = True,
        *,
        decode: str | None = None,
    ) -> list[list[Any]]:
        """The labels of each sentence of `X`.

        `pins` has for each token the label that it must get, or `None`. Without `scheme`, chunk
        tags may be illegal. `decode` is `"best"` for the likeliest labels, or `"risk"` for those
        with the least expected task loss. The default is `decoder_`.
        """
        names = self._fitted().predict(self._request(self._examples(X), pins, scheme, decode))
        return [[self._label(name) for name in own] for own in names] if self._labels else names

    def predict_marginals(self, X: Iterable[Any]) -> list[list[dict[Any, float]]]:
        """For each token of each sentence of `X`, the probability of each label."""
        found = self._fitted().marginals(self._request(self._examples(X), decode="best"))
        if not self._labels:
            return found
        return [[{self._label(k): p for k, p in token.items()} for token in own] for own in found]

    def predict_single(self, xseq: Any) -> list[Any]:
        """The labels of one sentence, `xseq`."""
        return self.predict([xseq])[0]

    def predict_marginals_single(self, xseq: Any) -> list[dict[Any, float]]:
        """For each token of the sentence `xseq`, the probability of each label."""
        return self.predict_marginals([xseq])[0]

    def decode(
        self,
        X: Iterable[Any],
        *,
        n_best: int | None = None,
        confidence: bool = False,
        marginals: bool = False,
        pins: Iterable[Iterable[Any]] | None = None,
        scheme: bool = True,
        decode: str | None = None,
    ) -> list[dict[str, Any]]:
        """For each sentence the fields of `structmin predict --json`.

        Args:
            X: The sentences. A string is raw text.
            n_best: How many of the best outputs to list.
            confidence: Whether to add the probability of each predicted label.
            marginals: Whether to add that of every label.
            pins: For each token the label that it must get, or `None`.
            scheme: Whether chunk tags must be legal.
            decode: `"best"` or `"risk"`, as in `predict`.
        """
        request = self._request(self._examples(X, True), pins, scheme, decode)
        return self._decode(request, (n_best, confidence, marginals))

    def decision_function(self, X: Iterable[Any]) -> list[Floats]:
        """For each sentence of `X`, its tokens' scores of each of `classes_`, as a matrix.

        The score of a sequence of labels is the sum of these and of its transitions' weights.
        """
        model = self._fitted()
        found = model.label_scores(self._request(self._examples(X), decode="best"))
        return [scores.reshape(-1, len(model.labels())) for scores in found]

    def score(
        self,
        X: Iterable[Any],
        y: Iterable[Iterable[Any]],
        sample_weight: _weights.SampleWeight = None,
    ) -> float:
        """What `scoring` names: by default the share of the known labels that it predicts.

        Args:
            X: The sentences.
            y: Their true labels.
            sample_weight: How many copies of itself each sentence stands for.
        """
        _scoring.check(self.scoring)
        if callable(self.scoring):
            return _scoring.by_scorer(self.scoring, self, X, y, sample_weight)
        truths: Iterable[Any] = self._truths(y)
        guesses = self._fitted().predict(self._request(self._examples(X)))
        if self.scoring is None or self.scoring == "accuracy":
            return token_accuracy(guesses, truths, sample_weight)
        sentences = tagged(guesses, truths, sample_weight)
        if self.scoring != "f1":
            return _scoring.of_tokens(self.scoring, sentences, sample_weight is not None)
        if not chunks(self._model.labels()):
            raise ValueError(
                "scoring='f1' is of chunks, and needs tags such as B-LOC: "
                "pass label_names for numbers, or use 'f1_macro' for tokens"
            )
        return _scoring.chunk_f1(sentences)
