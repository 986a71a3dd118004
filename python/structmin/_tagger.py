"""The tagger with structmin's own defaults."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from structmin._base import Labels, Sentence, SequenceModel
from structmin._native import Corpus, Model, Options


class Tagger(SequenceModel):
    """Labels each token of a sentence. It chooses its loss and its λ on held-out sentences.

    A token is a word, which gets the built-in features, or a dict or list of features as for `CRF`.
    A label may be `None` where it is not known. Chunk tags come out legal in their scheme.
    The arguments are those of `structmin train`; `alpha` is its λ, and `n_jobs` its threads.
    """

    _keeps_scheme = True

    def __init__(
        self,
        *,
        loss: str | None = None,
        solver: str | None = None,
        alpha: float | None = None,
        l1: float = 0.0,
        passes: float | None = None,
        tol: float | None = None,
        random_state: int = 0,
        n_jobs: int = -1,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.solver = solver
        self.alpha = alpha
        self.l1 = l1
        self.passes = passes
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Iterable[Sentence], y: Iterable[Labels]) -> "Tagger":
        """Trains. Each of `X` and `y` is read once, so they may be generators."""
        if self.n_jobs != -1 and self.n_jobs < 1:
            raise ValueError(f"n_jobs must be positive, or -1 for all cores, but is {self.n_jobs}")
        options = Options(
            loss=self.loss,
            solver=self.solver,
            lambda_=self.alpha,
            l1=self.l1,
            passes=self.passes,
            tolerance=self.tol,
            seed=self.random_state,
        )
        self._train(Corpus(X, y), options, max(self.n_jobs, 0), self.verbose)
        return self

    def predict(self, X: Iterable[Sentence]) -> list[list[str]]:
        """The best labels of each sentence."""
        return self._fitted().predict(X, self._keeps_scheme)

    def predict_marginals(self, X: Iterable[Sentence]) -> list[list[dict[str, float]]]:
        """For each token of each sentence, the probability of each label."""
        return self._fitted().marginals(X, self._keeps_scheme)


def read_model(path: str | PathLike[str]) -> Model:
    try:
        return Model(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: {str(error).removeprefix('model: ')}") from None


def load(path: str | PathLike[str]) -> Tagger:
    """Opens a tagger that structmin or CRFsuite saved."""
    tagger = Tagger()
    tagger._model = read_model(path)
    return tagger
