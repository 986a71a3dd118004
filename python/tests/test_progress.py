"""What a run tells as it goes, and how a callback ends it."""

import re

import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from structmin import CRF, Classifier, StructuredSVM, Tagger, oracles

X, Y = make_blobs(90, centers=3, n_features=4, cluster_std=5, random_state=0)
SLOW = {"loss": "log", "solver": "sgd", "passes": 200}


@pytest.fixture(
    params=[
        Classifier(**SLOW),
        Tagger(**SLOW),
        CRF(c2=0.01),
        StructuredSVM(oracles.Candidates(3), **SLOW),
    ],
    ids=lambda own: type(own).__name__,
)
def case(request, train):
    return clone(request.param), train if isinstance(request.param, Tagger | CRF) else (X, Y)


def test_a_callback_sees_the_run_and_changes_nothing(case):
    (model, data), seen = case, []
    record = clone(model).fit(*data).training_
    assert model.fit(*data, callback=seen.append).training_ == record
    assert seen[-1].objective == pytest.approx(record["objective"])
    assert [own.passes for own in seen] == sorted(own.passes for own in seen)
    assert len(seen) > 3


def test_a_true_answer_ends_the_run_with_its_model(case):
    (model, data), seen = case, []
    model.fit(*data, callback=lambda progress: seen.append(progress) or len(seen) == 3)
    assert len(seen) == 3
    assert model.training_["stop"] == "interrupted"
    assert model.training_["objective"] <= seen[-1].objective
    assert model.training_["oracle_passes"] <= seen[-1].passes + 2
    assert len(model.predict(data[0])) == len(data[1])


def test_an_exception_of_a_callback_comes_back(case):
    model, data = case
    with pytest.raises(ZeroDivisionError):
        model.fit(*data, callback=lambda _: 1 / 0)
    with pytest.raises(TypeError, match="callback must be a function"):
        model.fit(*data, callback=[print])


def printed_trials(text):
    found = re.findall(r"trial: (\w+) loss, alpha (\S+): held-out score (\S+)", text)
    return {(loss, float(alpha)): float(score) for loss, alpha, score in found}


def test_verbose_prints_each_trial_before_the_last_run(capsys):
    trials = Classifier(verbose=True).fit(X, Y).training_["choice"]["trials"]
    text = capsys.readouterr().err
    expected = {(own["loss"], own["lambda"]): own["score"] for own in trials}
    assert len(expected) > 3
    assert printed_trials(text) == pytest.approx(expected, abs=1e-4)
    assert text.rindex("trial:") < text.index("passes:")
    Classifier().fit(X, Y)
    assert capsys.readouterr().err == ""


def test_verbose_prints_the_trials_on_a_dev_set(capsys):
    model = Classifier(verbose=True, tune_alpha=True).fit(X[:60], Y[:60], X[60:], Y[60:])
    scores = printed_trials(capsys.readouterr().err).values()
    assert len(scores) >= 3
    assert max(scores) == pytest.approx(model.score(X[60:], Y[60:]), abs=1e-4)
