"""`StructuredSVM`, against a general quadratic programme and across its two kinds of model."""

import _thread
import pickle
import threading
import time
from itertools import product

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from spaces import LOOP, RANKED, draw
from structmin import StructuredSVM, oracles


class Sequences:
    """Two labels, searched by enumeration, with the weights in a chain's order."""

    def initialize(self, X, Y):
        self.features = X[0].shape[1]

    def joint_feature(self, x, y):
        labels = np.eye(2)[list(y)]
        assert x.shape[1] == self.features
        return np.concatenate([(x.T @ labels).ravel(), (labels[:-1].T @ labels[1:]).ravel()])

    def loss(self, y, y_hat):
        return np.sum(np.array(y) != y_hat)

    def ranked(self, x, y, w):
        def value(own):
            return w @ self.joint_feature(x, own) + (0 if y is None else self.loss(y, own))

        return sorted(product([0, 1], repeat=len(x)), key=value, reverse=True)

    def inference(self, x, w):
        return self.ranked(x, None, w)[0]

    def loss_augmented_inference(self, x, y, w):
        return self.ranked(x, y, w)[0]


class RankedSequences(Sequences):
    def loss_augmented_top_k(self, x, y, w, k):
        return self.ranked(x, y, w)[:k]


@pytest.fixture(scope="module")
def data():
    generator = np.random.default_rng(0)
    y = [generator.integers(2, size=generator.integers(1, 4)) for _ in range(8)]
    return [np.eye(2)[own] + generator.normal(size=(len(own), 2)) for own in y], y


@pytest.fixture(scope="module")
def optimum(data):
    """At C = 1, with a slack variable for each example."""
    model, rows, losses = Sequences(), [], []
    model.initialize(*data)
    for slack, x, y in zip(np.eye(8), *data, strict=True):
        for own in product([0, 1], repeat=len(y)):
            rows.append([*(model.joint_feature(x, y) - model.joint_feature(x, own)), *slack])
            losses.append(model.loss(y, own))
    margins = optimize.LinearConstraint(rows, lb=losses)
    found = optimize.minimize(
        lambda v: (v[:8] @ v[:8] / 2 + v[8:].sum()) / 8, np.ones(16), constraints=margins, tol=1e-12
    )
    return found.fun


@pytest.mark.parametrize(
    ("model", "solver", "slack"),
    [
        ("chain", "auto", 1e-3),
        ("chain", "bcfw", 2e-2),
        ("chain", "casimir", 2e-2),
        ("chain", "sgd", 0.1),
        (Sequences(), "auto", 1e-3),
        (Sequences(), "bcfw", 2e-2),
        (RankedSequences(), "auto", 1e-3),
        (RankedSequences(), "casimir", 2e-2),
    ],
)
def test_each_solver_reaches_the_optimum(data, optimum, model, solver, slack):
    svm = StructuredSVM(model, solver=solver).fit(*map(iter, data))
    assert svm.training_["lower_bound"] <= optimum + 1e-9
    assert optimum - 1e-9 <= svm.training_["objective"] <= optimum * (1 + slack)
    listed = Sequences()
    listed.initialize(*data)
    best = [listed.inference(x, svm.weights_) for x in data[0]]
    assert [tuple(own) for own in svm.predict(data[0])] == best
    assert svm.score(*data) == -np.mean(list(map(listed.loss, data[1], best)))


def test_a_smooth_loss_has_one_optimum_for_dense_and_sparse_features(data):
    X, y = data
    first = StructuredSVM(loss="log", tol=1e-8).fit(X, y)
    second = StructuredSVM(loss="log", solver="lbfgs", tol=1e-8).fit(map(sparse.csr_array, X), y)
    assert first.weights_ == pytest.approx(second.weights_, abs=1e-3)


@pytest.mark.parametrize(("oracle", "outputs"), RANKED)
def test_every_oracle_learns_a_planted_model(oracle, outputs):
    scores = [draw(oracle, seed)[0] for seed in range(40)]
    X = [np.stack([own, draw(oracle, 99 + seed)[0]], -1) for seed, own in enumerate(scores)]
    y = [oracle.max(own)[0] for own in scores]
    svm = StructuredSVM(oracle, C=100, tol=0.05).fit(X[:30], y[:30])
    chance = np.mean([oracle.task_loss(y[0], own[0]) for own in outputs])
    assert -svm.score(X[30:], y[30:]) <= chance / 4


def test_the_weights_of_a_cut_stay_submodular():
    """Neighbours always differ, so a free weight would turn negative."""
    features = np.array([[1.0, 0], [-1, 0], [0, 1]])
    svm = StructuredSVM(lambda x: oracles.GraphCut(2, x[1])).fit([(features, LOOP[:1])], [[1, 0]])
    assert svm.weights_[0] > 0 and svm.weights_[1] == 0


def test_it_is_an_estimator(data):
    search = GridSearchCV(StructuredSVM(Sequences(), tol=0.1), {"C": [0.1, 1]}, cv=2).fit(*data)
    assert pickle.loads(pickle.dumps(search)).predict(data[0]) == search.predict(data[0])
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(data[0])


class Failure(Exception):
    pass


@pytest.mark.parametrize("solver", ["dual", "bcfw", "sgd", "casimir", "lbfgs"])
@pytest.mark.parametrize("raised", [Failure(), ValueError("mine"), KeyboardInterrupt()])
def test_an_exception_comes_back_as_itself(data, solver, raised):
    class Failing(RankedSequences):
        calls = 0

        def ranked(self, x, y, w):
            self.calls += 1
            if self.calls > 30:
                raise raised
            return super().ranked(x, y, w)

    with pytest.raises(type(raised)) as caught:
        StructuredSVM(Failing(), solver=solver).fit(*data)
    assert caught.value is raised and caught.traceback[-1].name == "ranked"


def test_ctrl_c_does_not_wait_for_a_slow_pass(data):
    class Slow(Sequences):
        calls = 0

        def ranked(self, x, y, w):
            self.calls += 1
            if self.calls == 1:
                threading.Thread(target=_thread.interrupt_main).start()
            time.sleep(0.05)
            return super().ranked(x, y, w)

    model = Slow()
    with pytest.raises(KeyboardInterrupt):
        StructuredSVM(model).fit(data[0] * 100, data[1] * 100)
    assert model.calls < 400


@pytest.mark.parametrize("exact", [False, True])
def test_a_search_that_misses_proves_nothing(data, exact):
    class Greedy(Sequences):
        def ranked(self, x, y, w):
            return super().ranked(x, y, w)[1:]

    with pytest.warns(UserWarning, match="no gap is proved"):
        svm = StructuredSVM(Greedy(), exact=exact, passes=20).fit(*data)
    assert svm.training_["stop"] != "converged"


def test_mistakes_are_named(data):
    X, y = data
    negative = type("Negative", (Sequences,), {"loss": lambda self, y, y_hat: -1})()
    for svm, given, message in [
        (StructuredSVM(), ([X[0], X[1][:, :1]], y[:2]), "example 1: .*first one's"),
        (StructuredSVM(), ([X[0] * np.nan], y[:1]), "example 0: row 0: feature 0: .*nan"),
        (StructuredSVM(), (X[:1], [[0] * 9]), "example 0: .*found 9"),
        (StructuredSVM(), (X, y[:2]), "y ends after 2"),
        (StructuredSVM("ring"), data, "one of chain"),
        (StructuredSVM(solver="newton"), data, "not one of"),
        (StructuredSVM(Sequences(), solver="casimir"), data, "no top-K"),
        (StructuredSVM(Sequences(), loss="log"), data, "no marginals"),
        (StructuredSVM(negative), data, "example 0: loss gave -1"),
    ]:
        with pytest.raises(ValueError, match=message):
            svm.fit(*given)


class Classes:
    """Behaves as PyStruct's `MultiClassClf` does under `rescale_C`."""

    rescale_C, factors = True, np.array([1.0, 3.0, 0.5])

    def initialize(self, X, Y):
        self.shape = len(np.unique(Y.ravel())), X.shape[1]

    def joint_feature(self, x, y, y_true=None):
        return self.factors[y_true].item() * np.outer(np.eye(3)[y], x).ravel()

    def loss(self, y, y_hat):
        return self.factors[y] * (y != y_hat)

    def inference(self, x, w):
        return np.argmax(w.reshape(self.shape) @ x)

    def loss_augmented_inference(self, x, y, w):
        return np.argmax(w.reshape(self.shape) @ x + (np.arange(3) != y))


def test_a_model_gets_arrays_and_may_rescale_c():
    X, y = make_blobs(30, centers=3, cluster_std=2, random_state=0)
    svm = StructuredSVM(Classes(), C=0.1, tol=1e-6).fit(X, y)
    slacks, rows, losses = np.eye(30), [], []
    for index, other in product(range(30), range(3)):
        lead = np.outer(np.eye(3)[y[index]] - np.eye(3)[other], X[index])
        rows.append([*lead.ravel(), *slacks[index]])
        losses.append(float(other != y[index]))
    expected = optimize.minimize(
        lambda v: v[:6] @ v[:6] / 2 + 0.1 * Classes.factors[y] @ v[6:],
        np.ones(36),
        constraints=optimize.LinearConstraint(rows, lb=losses),
        tol=1e-12,
    )
    assert svm.weights_ == pytest.approx(expected.x[:6], abs=5e-3)


class Signs:
    """Behaves as PyStruct's `BinaryClf` does, whose search gives 0 right on the margin."""

    n_states = 2

    def initialize(self, X, Y):
        self.size = X.shape[1]

    def joint_feature(self, x, y):
        return {-1: -x, 1: x}[y] / 2

    def loss(self, y, y_hat):
        return y != y_hat

    def inference(self, x, w):
        return 1 if x @ w >= 0 else -1

    def loss_augmented_inference(self, x, y, w):
        return np.sign(x @ w - y)


@pytest.mark.parametrize("solver", ["auto", "bcfw"])
def test_a_binary_model_may_meet_its_margin(solver):
    X, y = np.array([[1.0, 0], [-1, 0], [0, 2], [0, -2]]), np.array([1, -1, -1, 1])
    svm = StructuredSVM(Signs(), solver=solver).fit(X, y)
    expected = LinearSVC(loss="hinge", fit_intercept=False).fit(X, y)
    assert svm.weights_ == pytest.approx(expected.coef_[0], abs=0.02)


class Flags:
    """Reads the shapes of both arrays, as PyStruct's `MultiLabelClf` does."""

    def initialize(self, X, Y):
        self.shape = Y.shape[1], X.shape[1]

    def joint_feature(self, x, y):
        return np.outer(y, x).ravel()

    def loss(self, y, y_hat):
        return np.sum(y != y_hat)

    def inference(self, x, w):
        return (w.reshape(self.shape) @ x > 0).astype(int)

    def loss_augmented_inference(self, x, y, w):
        return (w.reshape(self.shape) @ x + 1 - 2 * y > 0).astype(int)


def test_a_model_of_several_labels_is_an_svm_for_each():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(30, 2))
    Y = (X + generator.normal(size=(30, 2)) > 0).astype(int)
    svm = StructuredSVM(Flags(), tol=1e-6).fit(X, Y)
    each = [LinearSVC(loss="hinge", fit_intercept=False, tol=1e-8).fit(X, y).coef_ for y in Y.T]
    assert svm.weights_ == pytest.approx(np.ravel(each), abs=0.01)


def test_a_model_with_latent_states_is_refused_by_name(data):
    latent = type("LatentGridCRF", (Sequences,), {"latent": lambda self, x, y, w: y})()
    with pytest.raises(TypeError, match="LatentGridCRF has latent states"):
        StructuredSVM(latent).fit(*data)
