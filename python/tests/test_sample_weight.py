"""A whole weight gives the problem of so many copies."""

import numpy as np
import pandas as pd
import pytest
import sklearn_crfsuite
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from structmin import CRF, Classifier, StructuredSVM, Tagger, oracles
from test_pickles import Threshold

X, Y = make_blobs(60, centers=3, n_features=4, cluster_std=5, random_state=0)
CLOSE = {"loss": "log", "search": False, "tol": 1e-9}


def counts(size):
    return np.random.default_rng(0).integers(0, 5, size)


def repeated(rows, times):
    places = np.repeat(np.arange(len(rows)), times)
    return rows.iloc[places] if hasattr(rows, "iloc") else [rows[place] for place in places]


def fit_both(estimator, X, y, times=None):
    """Each run's objective is at least the other's proved bound."""
    times = counts(len(y)) if times is None else times
    weighted = clone(estimator).fit(X, y, sample_weight=times)
    copied = clone(estimator).fit(repeated(X, times), repeated(y, times))
    one, other = weighted.training_, copied.training_
    assert one["examples"] == np.count_nonzero(times)
    assert one["lambda"] == pytest.approx(other["lambda"], rel=1e-12)
    assert one["objective"] == pytest.approx(
        other["objective"], rel=2 * (estimator.get_params().get("tol") or 1e-3)
    )
    assert one["lower_bound"] <= other["objective"] + 1e-12
    assert other["lower_bound"] <= one["objective"] + 1e-12
    return weighted, copied


def with_gaps():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        colour=np.where(X[:, 0] > 0, "red", "blue")
    )
    frame.loc[::4, "b"] = np.nan
    return frame


@pytest.mark.parametrize(
    ("rows", "arguments"),
    [
        (X, {}),
        (X, {"class_weight": "balanced"}),
        (X, {"class_weight": {0: 3.0}, "alpha": 0.1, "l1": 0.01}),
        (X * (X > 1), {}),
        (with_gaps(), {}),
        ([[f"w{int(own) // 2}" for own in row] for row in X], {"min_count": 12, "alpha": 0.1}),
        # Equal rows recur by chance in these, so that their copies count in the rule for λ.
        (np.sign(X[:, :2]), {}),
        (np.sign(np.c_[X, np.sin(X[:, :2])]), {}),
    ],
)
def test_a_classifier_gets_the_model_of_copies(rows, arguments):
    weighted, copied = fit_both(Classifier(**CLOSE, **arguments), rows, Y)
    assert weighted.attributes_ == copied.attributes_
    assert weighted.predict_proba(rows) == pytest.approx(copied.predict_proba(rows), abs=1e-3)


def test_a_classifier_has_the_optimum_of_logistic_regression():
    weights = np.random.default_rng(1).uniform(0, 3, len(Y))
    peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-12).fit(X, Y, weights)
    ours = Classifier(**CLOSE, raw_features=True, alpha=1 / (0.5 * weights.sum()))
    assert ours.fit(X, Y, sample_weight=weights).coef_ == pytest.approx(peer.coef_, abs=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [CLOSE, {"loss": "hinge", "search": False, "tol": 1e-3, "class_weight": "balanced"}],
)
def test_a_tagger_gets_the_objective_of_copies(arguments, train):
    fit_both(Tagger(**arguments), *train)


def test_a_crf_has_the_optimum_of_crfsuite_on_copies(train):
    arguments, times = {"c1": 0.2, "c2": 0.5, "min_freq": 3}, counts(len(train[1]))
    weighted, _ = fit_both(CRF(**arguments), *train)
    peer = sklearn_crfsuite.CRF(**arguments, epsilon=1e-8, delta=1e-9)
    peer.fit(*(repeated(own, times) for own in train))
    optimum = peer.training_log_.last_iteration["loss"] / times.sum()
    assert weighted.training_["objective"] == pytest.approx(optimum, rel=1e-3)


def test_a_structured_svm_gets_the_objective_of_copies():
    fit_both(StructuredSVM(oracles.Candidates(3), C=0.1), X, Y)
    fit_both(StructuredSVM("chain", loss="log"), X.reshape(20, 3, 4), Y.reshape(20, 3))
    fit_both(StructuredSVM(Threshold(), C=0.1), X, Y)


def test_partial_truths_are_weighed():
    truths = [oracles.Partial(np.arange(3) == own) for own in Y]
    svm = StructuredSVM(oracles.Candidates(3), loss="log", C=0.1)
    known = clone(svm).fit(repeated(X, counts(60)), repeated(Y, counts(60)))
    partial = svm.fit(X, truths, sample_weight=counts(60))
    assert partial.training_["objective"] == pytest.approx(known.training_["objective"], rel=2e-3)


def test_a_weight_of_zero_is_the_same_as_no_example(train):
    """Also through the search, the calibration and a class that only such examples have."""
    for estimator, (rows, y) in [(Classifier(class_weight={1: 2}), (X, Y)), (Tagger(), train)]:
        kept = np.array([np.ndim(own) > 0 or own != 2 for own in y]) & (counts(len(y)) > 0)
        weighted = clone(estimator).fit(rows, y, sample_weight=kept)
        smaller = clone(estimator).fit(repeated(rows, kept), repeated(y, kept))
        assert weighted.training_ == smaller.training_
        assert weighted.state_features_ == smaller.state_features_
        assert list(weighted.classes_) == list(smaller.classes_)


def test_the_search_and_the_calibration_go_by_the_weights():
    """Half of the labels are noise, with next to no weight."""
    rows, y = make_blobs(400, centers=[[-3, 0], [3, 0]], random_state=0)
    noisy = np.where(np.arange(400) % 2, np.random.default_rng(0).integers(0, 2, 400), y)
    weights = np.where(np.arange(400) % 2, 1e-6, 1.0)
    for given, (low, high) in [(weights, (0.95, 1.0)), (None, (0.6, 0.85))]:
        model = Classifier(loss="hinge").fit(rows, noisy, sample_weight=given)
        assert low <= max(own["score"] for own in model.training_["choice"]["trials"]) <= high
        assert low <= model.predict_proba(rows).max(axis=1).mean() <= high


def test_a_checkpoint_is_refused_under_other_weights(tmp_path):
    model = Classifier(**CLOSE, checkpoint=tmp_path / "run").fit(X, Y, sample_weight=counts(60) + 1)
    objective = model.training_["objective"]
    model.set_params(resume=True).fit(X, Y, sample_weight=counts(60) + 1)
    assert model.training_["objective"] == pytest.approx(objective)
    with pytest.raises(ValueError, match="checkpoint"):
        model.fit(X, Y, sample_weight=counts(60)[::-1] + 1)


def test_scores_are_those_of_copies(train, held_out):
    svm = StructuredSVM(oracles.Candidates(3)).fit(X, Y)
    models = [Tagger(), Tagger(scoring="f1"), Tagger(scoring="f1_macro"), CRF()]
    cases = [(own.fit(*train), held_out) for own in models] + [(svm, (X, Y))]
    for model, data in [*cases, (Classifier(scoring="f1_macro").fit(X, Y), (X, Y))]:
        times = counts(len(data[1]))
        expected = model.score(*(repeated(own, times) for own in data))
        assert model.score(*data, sample_weight=times) == pytest.approx(expected)
        assert model.score(*data) != pytest.approx(expected)
    accuracy = accuracy_score(Y, svm.predict(X), sample_weight=counts(60))
    assert svm.score(X, Y, counts(60)) == pytest.approx(accuracy - 1)


@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        ([1, -1, 1], ValueError, r"sample_weight\[1\] is -1"),
        ([1, 1, np.nan], ValueError, r"sample_weight\[2\] is nan"),
        ([np.inf, 1, 1], ValueError, r"sample_weight\[0\] is inf"),
        ([0, 0, 0], ValueError, "every weight .* is zero"),
        ([], ValueError, "X has 3 .*, but sample_weight has 0"),
        ([1, 1], ValueError, "X has 3 .*, but sample_weight has 2"),
        ([1, 1, 1, 1], ValueError, "X has 3 .*, but sample_weight has 4"),
        ([[1], [1], [1]], ValueError, "one axis"),
        (["a", "b", "c"], TypeError, "must hold numbers"),
    ],
)
def test_bad_weights_are_named(weights, error, message):
    words, tags = [["a"], ["b"], ["c"]], [["x"], ["y"], ["x"]]
    for model, data in [
        (Classifier(), (X[:3], [0, 1, 0])),
        (StructuredSVM(oracles.Candidates(2)), (X[:3], [0, 1, 0])),
        (Tagger(), (words, tags)),
        (CRF(), (words, tags)),
    ]:
        with pytest.raises(error, match=message):
            model.fit(*data, sample_weight=weights)
        with pytest.raises(error, match=message):
            model.fit(*data).score(*data, sample_weight=weights)
