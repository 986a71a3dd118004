"""`CRF` against sklearn-crfsuite."""

import pytest
import sklearn_crfsuite
import structmin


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
    assert sorted(ours.classes_) == sorted(theirs.classes_)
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
    with pytest.raises(ValueError, match="algorithm='ap'"):
        structmin.CRF(algorithm="ap").fit(*train)
    with pytest.raises(ValueError, match="c2 must be"):
        structmin.CRF(c2=-1).fit(*train)


def test_iterations_limit_the_passes(train, held_out, capsys):
    crf = structmin.CRF(max_iterations=5, verbose=True).fit(*train, *held_out)
    assert crf.training_["oracle_passes"] <= 5
    assert "passes: objective" in capsys.readouterr().err
    assert crf.dev_score_ == crf.score(*held_out)
