"""`Classifier`, against scikit-learn and the command line."""

import joblib
import numpy as np
import pandas as pd
import pytest
import structmin
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, make_blobs, make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks
from structmin import Classifier, _run

X, Y = make_blobs(90, centers=3, n_features=4, cluster_std=5, random_state=0)
X = X.astype(np.float16).astype(float)


EQUIVALENCES = [f"check_sample_weight_equivalence_on_{form}_data" for form in ["dense", "sparse"]]
ROUGH = "they ask for seven digits, but by default a run stops at 0.1% and holds out rows at random"


@parametrize_with_checks(
    [Classifier()], expected_failed_checks=lambda _: dict.fromkeys(EQUIVALENCES, ROUGH)
)
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize("check", EQUIVALENCES)
def test_at_the_optimum_scikit_learn_finds_weights_equal_to_copies(check):
    getattr(estimator_checks, check)(
        "Classifier", Classifier(loss="hinge", tol=1e-14, search=False)
    )


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.float16,
        np.asfortranarray,
        sparse.coo_array,
        pd.DataFrame,
        lambda X: pd.DataFrame(X, columns=list("abcd")),
        lambda X: iter(X),
        lambda X: iter(sparse.csr_matrix(X)),
        lambda X: (dict(zip("abcd", row, strict=True)) for row in X),
    ],
)
def test_every_form_gives_logistic_regression(form):
    expected = LogisticRegression(C=1 / (0.1 * 90), fit_intercept=False, tol=1e-10).fit(X, Y)
    ours = Classifier(loss="log", alpha=0.1, raw_features=True, tol=1e-10).fit(form(X), iter(Y))
    assert ours.predict_proba(form(X)) == pytest.approx(expected.predict_proba(X), abs=1e-4)
    assert np.array_equal(ours.predict(form(X)), expected.predict(X))


def table():
    frame = pd.DataFrame(
        {
            "size": np.where(np.arange(90) % 7 == 0, np.nan, X[:, 0]),
            "colour": pd.Categorical(np.array(["red", "blue", None])[(X[:, 1] > 0) + Y // 2]),
            "note": [f"it is {['low', 'fair', 'high'][own]} {n}" for n, own in enumerate(Y[::-1])],
        }
    )
    return frame, np.array(["ant", "bee", "cat"])[Y]


def test_a_frame_is_read_as_its_file_is(shell, tmp_path):
    frame, y = table()
    frame.assign(label=y).to_csv(tmp_path / "data.csv", index=False)
    options = ["--text-column", "note", "--loss", "log", "--lambda", 0.1, "--tol", 1e-9]
    [theirs] = shell("train", "data.csv", "-o", "theirs", *options)
    ours = Classifier(loss="log", alpha=0.1, tol=1e-9, text_columns=["note"]).fit(frame, y)
    assert ours.training_["objective"] == pytest.approx(theirs["objective"])
    ours.save(tmp_path / "ours")
    rows = shell("predict", "ours", "data.csv", "--marginals")
    expected = np.array([list(row["marginals"][0].values()) for row in rows])
    loaded = structmin.load(tmp_path / "theirs")
    assert ours.predict_proba(frame) == pytest.approx(expected)
    assert ours.predict_proba(frame.to_dict("records")) == pytest.approx(expected)
    assert loaded.predict_proba(frame.iloc[:, ::-1]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["data.svm", "data.csv"])
def test_a_model_of_numbered_columns_reads_a_matrix(shell, tmp_path, name):
    dump_svmlight_file(X, Y, str(tmp_path / "data.svm"), zero_based=False)
    pd.DataFrame(X).assign(label=Y).to_csv(tmp_path / "data.csv", index=False, header=False)
    shell("train", name, "-o", "model")
    expected = [row["labels"][0] for row in shell("predict", "model", name)]
    assert list(structmin.load(tmp_path / "model").predict(X)) == expected


def test_texts_and_bags_of_words():
    texts, y = ["a fine film", "so dull", "fine acting", "a dull plot"], [True, False, True, False]
    assert list(Classifier().fit(pd.Series(texts), y).predict(["finest", "dullest"])) == y[:2]
    bags = Classifier().fit((text.split() for text in texts), y)
    assert list(bags.predict([["fine"], ["dull", "dull"]])) == y[:2]
    with pytest.raises(TypeError, match="other features"):
        bags.predict(texts)


def test_sets_and_indicators_train_the_same_model():
    rows, matrix = make_multilabel_classification(60, random_state=0)
    sets = [{f"l{own}" for own in np.flatnonzero(row)} for row in matrix]
    first, second = (
        Classifier(loss="log", alpha=0.01, tol=1e-8).fit(rows, y) for y in [matrix, sets]
    )
    assert first.predict_proba(rows) == pytest.approx(second.predict_proba(rows), abs=1e-3)
    assert second.predict(rows) == [
        [f"l{j}" for j in np.flatnonzero(r)] for r in first.predict(rows)
    ]
    assert first.score(rows, matrix) == second.evaluate(rows, sets)["accuracy"] > 0.3


def test_costs_in_any_form_move_the_boundary():
    matrix = np.array([[0, 1, 1], [1, 0, 1], [50, 50, 0]])
    forms = [matrix, {(2, 0): 50, (2, 1): 50}, pd.DataFrame(matrix).iloc[::-1]]
    found = [Classifier(alpha=0.01, costs=costs).fit(X, Y).predict(X) for costs in [None, *forms]]
    assert np.array_equal(found[1], found[2]) and np.array_equal(found[1], found[3])
    assert np.sum((found[1] == 2) & (Y != 2)) < np.sum((found[0] == 2) & (Y != 2))


def test_it_continues_with_a_new_class_and_watches_a_dev_set():
    frame, y = table()
    first = Classifier().fit(frame[Y < 2], y[Y < 2])
    second = Classifier().fit(frame[:60], y[:60], frame[60:], y[60:], init=first)
    assert list(second.classes_) == ["ant", "bee", "cat"]
    assert second.training_["dev"]["score"] == second.score(frame[60:], y[60:]) > 0.6


def test_the_n_best_are_the_classes_in_order():
    fitted = Classifier(loss="log").fit(X, Y)
    [found] = fitted.decode(X[:1], n_best=5, marginals=True)
    [probabilities] = fitted.predict_proba(X[:1])
    assert [own["labels"] for own in found["n_best"]] == np.argsort(-probabilities)[
        :, None
    ].tolist()
    assert found["marginals"] == [pytest.approx(dict(enumerate(probabilities)))]


def test_bad_cells_are_located():
    frame, y = table()
    fitted = Classifier().fit(frame, y)
    with pytest.raises(ValueError, match="row 0: column `size`: the value inf"):
        fitted.predict(frame.assign(size=np.inf))
    with pytest.raises(ValueError, match="column 'size' must hold numbers"):
        fitted.predict(frame.assign(size="large"))
    rows = np.ones((2000, 3))
    rows[1500, 2] = np.nan
    with pytest.raises(ValueError, match="row 1500: column 2: NaN"):
        Classifier().fit(rows, np.arange(2000) % 2)
    with pytest.raises(TypeError, match='row 1: feature "a"'):
        Classifier().fit([{"a": 1}, {"a": None}], [0, 1])


@pytest.mark.parametrize("weights", [{0: 0, 1: 2}, {0: 1, 1: 3, 2: 0.5, 7: 9}])
def test_class_weights_may_be_zero_or_name_an_absent_class(weights):
    expected = LogisticRegression(
        C=1 / (0.1 * 90), fit_intercept=False, tol=1e-10, class_weight=weights
    ).fit(X, Y)
    ours = Classifier(loss="log", alpha=0.1, raw_features=True, tol=1e-10, class_weight=weights)
    assert ours.fit(X, Y).predict_proba(X) == pytest.approx(expected.predict_proba(X), abs=1e-4)


@pytest.mark.parametrize("loss", [None, "log", "hinge"])
def test_a_class_without_weight_is_not_predicted(loss):
    rows, y = make_blobs(300, centers=3, cluster_std=0.5, random_state=0)
    found = Classifier(loss=loss, class_weight={0: 0}).fit(rows, y).predict(rows)
    assert np.mean(found[y > 0] == y[y > 0]) > 0.98 and np.mean(found == 0) < 0.05


def test_a_misspelt_class_weight_is_an_error_as_in_scikit_learn():
    for estimator in [LogisticRegression, Classifier]:
        with pytest.raises(ValueError, match="class.weight"):
            estimator(class_weight={7: 2}).fit(X, Y)


def test_some_class_must_have_weight():
    with pytest.raises(ValueError, match="every class has a weight of 0"):
        Classifier(class_weight=dict.fromkeys(range(3), 0)).fit(X, Y)


def test_negative_jobs_count_back_from_all_cores(monkeypatch):
    assert np.array_equal(*(Classifier(n_jobs=own).fit(X, Y).predict(X) for own in [-2, 1]))
    assert _run.threads(-2) == joblib.effective_n_jobs(-2)
    monkeypatch.setattr(_run, "cpu_count", lambda: 8)
    assert [_run.threads(own) for own in [-2, -3, -99]] == [7, 6, 1]
    with pytest.raises(ValueError, match="n_jobs may not be 0"):
        Classifier(n_jobs=0).fit(X, Y)


@pytest.mark.filterwarnings("error:.*not calibrated")
@pytest.mark.parametrize("arguments", [{}, {"loss": "hinge"}, {"loss": "hinge", "alpha": 0.01}])
def test_probabilities_are_as_good_as_logistic_regressions(arguments):
    rows, y = make_blobs(3000, centers=3, n_features=4, cluster_std=5, random_state=0)
    ours, theirs = (
        log_loss(y[1000:], own.fit(rows[:1000], y[:1000]).predict_proba(rows[1000:]))
        for own in [Classifier(**arguments), LogisticRegression()]
    )
    assert ours < 1.1 * theirs


def test_probabilities_without_a_temperature_get_a_warning():
    fitted = Classifier(loss="hinge", search=False).fit(X, Y)
    for call in [fitted.predict_proba, lambda X: fitted.decode(X, confidence=True)]:
        with pytest.warns(UserWarning, match="not calibrated"):
            call(X)
