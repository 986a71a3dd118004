"""`coef_`, `decision_function` and `scoring`."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_multilabel_classification
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from structmin import Classifier, StructuredSVM, Tagger, load, oracles

X, Y = make_blobs(90, centers=3, n_features=4, cluster_std=5, random_state=0)


@pytest.mark.parametrize(
    "form", [np.array, sparse.csr_array, lambda own: pd.DataFrame(own, columns=list("dbca"))]
)
@pytest.mark.parametrize(
    "y", [Y, Y == 1, np.array(["z", "a", "m"])[Y]], ids=["three", "two", "texts"]
)
def test_scores_are_linear_in_the_columns_as_given(form, y, tmp_path):
    rows = X * [1, 100, 0, 1] + [0, 0, 0, 50]
    Classifier().fit(form(rows), y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    peer, scores = (
        LogisticRegression(max_iter=9999).fit(rows, y),
        model.decision_function(form(rows)),
    )
    assert (model.coef_.shape, model.intercept_.shape) == (peer.coef_.shape, peer.intercept_.shape)
    assert scores == pytest.approx((rows @ model.coef_.T + model.intercept_).squeeze())
    best = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
    assert list(model.classes_[best]) == list(model.predict(form(rows)))


def test_named_features_have_named_columns():
    rows = [{"size": row[0], "colour": "red" if row[1] > 0 else "blue"} for row in X]
    model, vectorizer = Classifier().fit(rows, Y), DictVectorizer(sparse=False).fit(rows)
    assert model.attributes_ == vectorizer.feature_names_
    expected = vectorizer.transform(rows) @ model.coef_.T + model.intercept_
    assert model.decision_function(rows) == pytest.approx(expected)


def test_a_set_has_the_labels_above_zero():
    rows, y = make_multilabel_classification(60, n_classes=3, random_state=0)
    model = Classifier().fit(rows, np.c_[y[:, :1], np.zeros(60, int), y[:, 1:]])
    scores = model.decision_function(rows)
    assert scores == pytest.approx(rows @ model.coef_.T + model.intercept_)
    assert ((scores > 0) == model.predict(rows, decode="best")).all()


def test_scikit_learn_selects_features_by_the_weights():
    rows = np.random.default_rng(0).normal(size=(200, 5))
    selector = SelectFromModel(Classifier()).fit(rows, rows[:, 1] > rows[:, 3])
    assert list(selector.get_support(indices=True)) == [1, 3]


def test_a_taggers_scores_add_up_to_that_of_its_output(train, held_out):
    tagger = Tagger().fit(*train)
    sentences, steps = [*held_out[0], []], tagger.transition_features_
    for scores, best in zip(
        tagger.decision_function(sentences), tagger.decode(sentences), strict=True
    ):
        total = sum(
            row[tagger.classes_.index(own)] for row, own in zip(scores, best["labels"], strict=True)
        )
        total += sum(steps.get(pair, 0) for pair in pairwise(best["labels"]))
        assert total == pytest.approx(best["score"])
    matrix = pd.DataFrame(tagger.coef_, tagger.classes_, tagger.attributes_).T.stack()
    assert matrix[matrix != 0].to_dict() == tagger.state_features_


def test_the_scores_of_a_structured_svm_are_those_that_it_searches():
    rows, y = X.reshape(30, 3, 4), Y.reshape(30, 3)
    svm = StructuredSVM("chain").fit(rows, y)
    for x, given, best in zip(rows, svm.decision_function(rows), svm.predict(rows), strict=True):
        assert given[0] == pytest.approx(x @ svm.coef_.T)
        assert list(oracles.Chain(3, 3).max(*given)[0]) == list(best)


def test_scoring_names_a_classifiers_score():
    model = Classifier(scoring="roc_auc").fit(X, Y == 1)
    assert model.score(X, Y == 1) == roc_auc_score(Y == 1, model.decision_function(X))
    assert model.set_params(scoring=lambda own, rows, y: len(y)).score(X, Y) == 90
    with pytest.raises(ValueError, match="scoring must be .* 'f2'"):
        Classifier(scoring="f2").fit(X, Y)


def test_scoring_names_a_taggers_score(train, held_out):
    tagger, (rows, y) = Tagger(scoring="f1").fit(*train), held_out
    partly = [[None, *y[0][1:]], *y[1:]]
    for truths in [y, partly]:
        assert tagger.score(rows, truths) == pytest.approx(tagger.evaluate(rows, truths)["f1"])
    expected = f1_score(
        np.concatenate(y)[1:], np.concatenate(tagger.predict(rows))[1:], average="macro"
    )
    assert tagger.set_params(scoring="f1_macro").score(rows, partly) == pytest.approx(expected)
    with pytest.raises(ValueError, match="needs more than labels"):
        tagger.set_params(scoring="neg_log_loss").score(rows, y)
    with pytest.raises(ValueError, match="label_names"):
        Tagger(scoring="f1").fit([["a", "b"]], [[0, 1]]).score([["a", "b"]], [[0, 1]])


def test_a_search_goes_by_the_scoring(train):
    (rows, y), split = train, [(np.arange(60), np.arange(60, 80))]
    search = GridSearchCV(Tagger(scoring="f1"), {"alpha": [0.1]}, cv=split).fit(rows, y)
    result = Tagger(alpha=0.1).fit(rows[:60], y[:60]).evaluate(rows[60:], y[60:])
    assert search.best_score_ == pytest.approx(result["f1"])
    assert result["f1"] != result["accuracy"]
