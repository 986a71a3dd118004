"""The tagger with structmin's own defaults."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from structmin import _marks, _run
from structmin._base import File, LinearModel, SequenceModel, token_accuracy
from structmin._labels import Names
from structmin._native import Corpus
from structmin._sentences import Sentences
from structmin._task import Task, has_dev
from structmin._types import Request


@dataclass(kw_only=True, repr=False, eq=False)
class Tagger(Task, SequenceModel):
    """Labels each token of a sentence. It chooses its loss and its λ on held-out sentences.

    A sentence is a list of words, of tuples or of feature dicts; a matrix or a frame with a row
    for each token; or a pair of such a list and a matrix. A label that is not known is `None`,
    -100 or a mark in `unlabelled`, which by default has `?` and `_` where the data makes that
    clear. Chunk tags come out legal in their scheme.

    The arguments are those of `structmin train`; `alpha` is its λ, and `n_jobs` its threads.
    """

    template: File | None = None
    built_in: bool = False
    gazetteers: Sequence[File] = ()
    vectors: File | None = None
    unlabelled: _marks.Unlabelled = None

    def _inputs(self) -> dict[str, Any]:
        return asdict(self._sentences)

    def _expect(self, inputs: dict[str, Any]) -> None:
        self._sentences = Sentences(inputs.get("columns"), inputs.get("width"))

    def _examples(self, X: Any, may_be_text: bool = False) -> Iterable[object]:
        self._fitted()
        return copy.copy(self._sentences).convert(X, self._numbering, may_be_text, is_trained=True)

    def _truths(self, y: Any) -> Iterable[object]:
        blanked = self._blanked(y)
        return Names(self._labels).of_each("sentence", blanked)

    def fit(
        self,
        X: Iterable[Any],
        y: Iterable[Iterable[Any]],
        X_dev: Iterable[Any] | None = None,
        y_dev: Iterable[Iterable[Any]] | None = None,
        init: LinearModel | File | None = None,
    ) -> "Tagger":
        """Trains, and reads each of `X` and `y` only once.

        With a dev set it keeps the weights that do best there. `init` is a fitted tagger or its
        file, to continue from.
        """
        is_watched = has_dev(X_dev, y_dev)
        if self.built_in and self.template is None:
            raise ValueError("built_in has no effect without a template")
        marks = _marks.named(self.unlabelled)
        with self._fitting(init) as (base, names):
            corpus = Corpus(
                self._sentences.convert(X, self._numbering, is_trained=base is not None),
                names.of_each("sentence", _marks.blanked(y)),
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
            names.forget(corpus.marks())
            if is_watched and X_dev is not None and y_dev is not None:
                blanked = _marks.blanked(y_dev, corpus.marks() + (marks or []))
                truths = Names(names.labels).of_each("sentence", blanked)
                corpus.set_dev(self._sentences.convert(X_dev, self._numbering), truths)
            self._train(corpus, base, names)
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
        """The labels of each sentence.

        `pins` has for each token the label that it must get, or `None`. Without `scheme`, chunk
        tags may be illegal. `decode` is `"best"` for the likeliest labels, or `"risk"` for those
        with the least expected task loss. The default is `decoder_`.
        """
        names = self._fitted().predict(self._request(self._examples(X), pins, scheme, decode))
        return [[self._label(name) for name in own] for own in names] if self._labels else names

    def predict_marginals(self, X: Iterable[Any]) -> list[list[dict[Any, float]]]:
        """For each token of each sentence, the probability of each label."""
        found = self._fitted().marginals(self._request(self._examples(X), decode="best"))
        if not self._labels:
            return found
        return [[{self._label(k): p for k, p in token.items()} for token in own] for own in found]

    def predict_single(self, xseq: Any) -> list[Any]:
        """The labels of one sentence."""
        return self.predict([xseq])[0]

    def predict_marginals_single(self, xseq: Any) -> list[dict[Any, float]]:
        """For each token of one sentence, the probability of each label."""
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
        """For each sentence the fields of `structmin predict --json`. A string is raw text."""
        request = self._request(self._examples(X, True), pins, scheme, decode)
        return self._decode(request, (n_best, confidence, marginals))

    def score(self, X: Iterable[Any], y: Iterable[Iterable[Any]]) -> float:
        """The share of the known labels that are predicted rightly."""
        truths: Iterable[Any] = self._truths(y)
        return token_accuracy(self._fitted().predict(self._request(self._examples(X))), truths)
