"""Marks for tokens without a label train and score as `None` does."""

import numpy as np
import pytest
import structmin
from structmin import CRF, Tagger

GENERATOR = np.random.default_rng(0)
KINDS = GENERATOR.integers(3, size=(80, 5))
X = [[{"word": f"{kind}{GENERATOR.integers(3)}"} for kind in own] for own in KINDS]
IS_GAP = GENERATOR.random(KINDS.shape) < 0.3
TAGS = np.array(["noun", "verb", "other"], dtype=object)[KINDS]

pytestmark = pytest.mark.filterwarnings("ignore:.*is taken to mark")


def marked(mark, tags=TAGS):
    return np.where(IS_GAP, mark, tags).tolist()


@pytest.mark.parametrize("estimator", [Tagger, CRF])
@pytest.mark.parametrize(
    ("mark", "unlabelled"),
    [
        ("?", None),
        ("_", None),
        (-100, None),
        ("-100", None),
        (-100, ()),
        ("NA", "NA"),
        ("x", ["x"]),
    ],
)
def test_a_mark_is_no_label(estimator, mark, unlabelled, tmp_path):
    fitted = estimator(unlabelled=unlabelled).fit(X, marked(mark))
    assert sorted(fitted.classes_) == ["noun", "other", "verb"]
    assert fitted.state_features_ == estimator().fit(X, marked(None)).state_features_
    fitted.save(tmp_path / "model")
    loaded = structmin.load(tmp_path / "model")
    assert fitted.score(X, marked(mark)) == loaded.score(X, marked(mark)) == 1
    assert loaded.evaluate(X, marked(mark))["items"] == np.sum(~IS_GAP)


@pytest.mark.parametrize(("mark", "unlabelled"), [(-100, None), (-1, -1)])
def test_numbers_have_marks_beside_costs_and_in_a_dev_set(mark, unlabelled):
    y = np.where(IS_GAP, mark, KINDS)
    fitted = Tagger(unlabelled=unlabelled).fit(X, y, X, y)
    assert fitted.predict(X) == KINDS.tolist() and fitted.training_["dev"]["score"] == 1
    with pytest.warns(UserWarning, match="left out"):
        costly = Tagger(unlabelled=unlabelled, costs=1 - np.eye(3)).fit(X, y)
    assert sorted(costly.classes_) == [0, 1, 2]


@pytest.mark.parametrize("estimator", [Tagger, CRF])
def test_marks_that_training_did_not_meet_are_not_scored(estimator):
    assert estimator().fit(X, TAGS).score(X, marked("?")) == 1
    assert estimator(unlabelled="NA").fit(X, TAGS).score(X, marked("NA")) == 1
    assert estimator().fit(X, TAGS).score(X, marked("NA")) == np.mean(~IS_GAP)


@pytest.mark.parametrize("estimator", [Tagger, CRF])
def test_a_guess_is_never_silent(estimator, recwarn):
    real = np.where(KINDS == 2, "_", TAGS)
    with pytest.warns(UserWarning, match="`_` is taken to mark"):
        estimator().fit(X, marked("_"))
    with pytest.warns(UserWarning, match="'_' is learned as a label"):
        assert list(estimator().fit(X, real).predict(X)) == real.tolist()
    recwarn.clear()
    told = estimator(unlabelled=()).fit(X, np.where(KINDS == 2, "?", TAGS))
    assert "?" in told.classes_ and not [own for own in recwarn if "label" in str(own.message)]
    assert told.score(X, marked("?")) < 0.9
