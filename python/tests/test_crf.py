"""`CRF` against sklearn-crfsuite."""

import pickle
import warnings

import pytest
import sklearn_crfsuite
import structmin
from conftest import generate
from sklearn_crfsuite import metrics, scorers


def assert_same_marginals(ours, theirs, X, tolerance):
    for own, other in zip(ours.predict_marginals(X), theirs.predict_marginals(X), strict=True):
        for first, second in zip(own, other, strict=True):
            assert first == pytest.approx(second, abs=tolerance)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"c1": 0.5, "c2": 0.1},
        {"c1": 1.0, "c2": 0.0},
        {"all_possible_transitions": True},
        {"all_possible_states": True, "all_possible_transitions": True},
        {"min_freq": 3},
        {"min_freq": 30, "all_possible_states": True, "all_possible_transitions": True},
        {"min_freq": -1000},
    ],
)
def test_the_optimum_is_crfsuites(train, held_out, arguments):
    theirs = sklearn_crfsuite.CRF(epsilon=1e-9, delta=1e-11, **arguments).fit(*train)
    ours = structmin.CRF(**arguments).fit(*train)
    optimum = theirs.training_log_.last_iteration["loss"] / len(train[0])
    assert ours.training_["lower_bound"] <= optimum + 1e-6
    assert optimum - 1e-6 <= ours.training_["objective"] <= 1.002 * optimum
    assert ours.classes_ == theirs.classes_
    assert_same_marginals(ours, theirs, held_out[0], 0.1)
    if "c1" not in arguments:
        assert ours.transition_features_ == pytest.approx(theirs.transition_features_, abs=0.1)
        assert ours.state_features_ == pytest.approx(theirs.state_features_, abs=0.1)


def test_a_model_of_crfsuite_gives_the_same_answers(train, held_out, tmp_path):
    path, X = (
        str(tmp_path / "theirs"),
        [*held_out[0], [["bias", "word:wörd:1"], {b"word": b"x"}], []],
    )
    theirs = sklearn_crfsuite.CRF(c1=0.1, model_filename=path).fit(*train)
    for ours in [structmin.load(path), structmin.CRF(model_filename=path)]:
        assert list(ours.predict(X)) == list(theirs.predict(X))
        assert ours.score(*held_out) == pytest.approx(theirs.score(*held_out))
        assert_same_marginals(ours, theirs, X, 1e-12)


def test_what_cannot_be_honoured_is_named(train):
    with pytest.warns(UserWarning, match="no effect: epsilon, linesearch"):
        structmin.CRF(linesearch="Backtracking", epsilon=1e-3).fit(*train)
    with pytest.raises(ValueError, match="'newton' is none of lbfgs"):
        structmin.CRF(algorithm="newton").fit(*train)
    with pytest.raises(ValueError, match="c2 must be"):
        structmin.CRF(c2=-1).fit(*train)


def test_iterations_limit_the_passes(train, held_out, capsys):
    crf = structmin.CRF(max_iterations=5, verbose=True).fit(*train, *held_out)
    assert crf.training_["oracle_passes"] <= 5
    assert "passes: objective" in capsys.readouterr().err
    assert crf.dev_score_ == crf.score(*held_out)


def test_labels_come_in_the_order_of_their_first_use():
    X, y = [[{"a": 1}, {"b": 1}, {"c": 1}, {"c": 1}]] * 3, [["rare", None, "often", "often"]] * 3
    crf = structmin.CRF().fit(X, y)
    assert crf.classes_ == crf.tagger_.labels() == ["rare", "often"]
    assert list(crf.predict_marginals_single(X[0])[0]) == crf.classes_


@pytest.mark.parametrize("algorithm", ["ap", "pa", "arow"])
@pytest.mark.parametrize("max_iterations", [None, 20])
def test_the_online_algorithms_train_the_hinge(algorithm, max_iterations, train, held_out):
    with pytest.warns(UserWarning, match=f"no '{algorithm}'.* hinge"):
        ours = structmin.CRF(algorithm, max_iterations=max_iterations).fit(*train)
    theirs = sklearn_crfsuite.CRF(algorithm, max_iterations=max_iterations).fit(*train)
    assert ours.training_["loss"] == "hinge"
    many = generate(1000, 3)
    assert ours.score(*many) > theirs.score(*many) - 0.02
    assert ("O", "I-X") not in ours.transition_features_
    before = ours.predict(held_out[0]).tolist()
    assert ours.fit_confidence(*held_out).predict(held_out[0]).tolist() == before
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ours.predict_marginals(held_out[0])


def test_what_follows_from_the_model_is_kept_until_the_next_fit(train, held_out):
    crf = structmin.CRF()
    assert crf.tagger_ is None and crf.training_log_ is None
    bare = len(pickle.dumps(crf.fit(*train)))
    weights, tagger = crf.state_features_, crf.tagger_
    assert crf.state_features_ is weights and crf.tagger_ is tagger
    assert tagger.info().state_features == weights
    assert tagger.tag(held_out[0][0]) == crf.predict_single(held_out[0][0])
    assert len(pickle.dumps(crf)) == bare
    copy = pickle.loads(pickle.dumps(crf))
    assert copy.state_features_ == weights
    assert copy.training_log_.iterations == crf.training_log_.iterations
    crf.fit(*held_out)
    assert crf.tagger_.info().state_features == crf.state_features_ != weights


def test_a_trainer_class_gets_the_log(train, held_out, capsys):
    class Terse(structmin.crfsuite.Trainer):
        def on_iteration(self, log, info):
            print("step", info["num"])

    crf = structmin.CRF(trainer_cls=Terse, verbose=True).fit(*train, *map(iter, held_out))
    last = crf.training_log_.last_iteration
    assert f"step {last['num']}\n" in capsys.readouterr().out
    assert last["loss"] == pytest.approx(crf.training_["objective"] * len(train[0]))
    assert last["item_accuracy_float"] == crf.dev_score_
    with pytest.warns(UserWarning, match="no effect: trainer_cls"):
        structmin.CRF(trainer_cls=sklearn_crfsuite.trainer.LinePerIterationTrainer).fit(*train)


def test_the_metrics_and_scorers_are_the_same(train, held_out):
    crf = structmin.CRF().fit(*train)
    pair = held_out[1], crf.predict(held_out[0])
    macro = {"average": "macro", "labels": ["B-X", "I-X"]}
    for name, more in {
        "flat_accuracy_score": {},
        "flat_precision_score": macro,
        "flat_recall_score": macro,
        "flat_f1_score": macro,
        "flat_fbeta_score": macro | {"beta": 2},
        "flat_classification_report": {"labels": ["O", "B-X"], "digits": 3},
        "sequence_accuracy_score": {},
    }.items():
        assert getattr(structmin.metrics, name)(*pair, **more) == getattr(metrics, name)(
            *pair, **more
        )
    for name in structmin.scorers.__all__:
        ours, theirs = getattr(structmin.scorers, name), getattr(scorers, name)
        assert ours(crf, *held_out) == theirs(crf, *held_out)
    assert structmin.metrics.sequence_accuracy_score(["ab", "cd"], ["ab", "cx"]) == 0.5
    with pytest.raises(ValueError, match="sentence 0: 1 labels, but 2 predictions"):
        structmin.metrics.flat_accuracy_score(["a", "bc"], ["ab", "c"])


def test_every_argument_is_described():
    for name in structmin.CRF().get_params():
        assert f" {name}: " in structmin.CRF.__doc__
