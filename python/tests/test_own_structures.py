"""Recurrences and searches that are written in Python, and partial truths."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import structmin.torch as ours
import torch
from scipy.optimize import linear_sum_assignment, minimize
from spaces import Pick, Segments, same
from structmin import StructuredSVM, oracles
from structmin.oracles import Rule


def segments(x):
    return Segments(len(x), 2, 2)


def segmented(count):
    generator = np.random.default_rng(0)
    X = [generator.normal(size=(generator.integers(2, 6), 2, 3)) for _ in range(count)]
    weights = generator.normal(size=(3, 2))
    noisy = [x @ weights + generator.normal(size=(len(x), 2, 2)) for x in X]
    return X, [oracles.SemiMarkov(len(own), 2, 2).max(own)[0] for own in noisy]


@pytest.mark.parametrize("loss", ["log", "projection"])
def test_a_recurrence_trains_as_the_built_in_one_does(loss):
    X, y = segmented(30)
    own = StructuredSVM(segments, loss=loss).fit(X, y)
    built_in = StructuredSVM(lambda x: oracles.SemiMarkov(len(x), 2, 2), loss=loss).fit(X, y)
    assert own.training_["objective"] == pytest.approx(built_in.training_["objective"], rel=2e-3)
    assert same(pickle.loads(pickle.dumps(own)).predict(X), own.predict(X))


def test_a_recurrence_serves_the_hinge_under_any_smoothing():
    X, y = segmented(20)
    dual = StructuredSVM(segments).fit(X, y).training_
    for smoothing in ["l2", "entropy", "projection"]:
        found = StructuredSVM(segments, smoothing=smoothing, tol=0.02).fit(X, y).training_
        assert dual["lower_bound"] <= found["objective"] <= 1.03 * dual["objective"]


@dataclass
class Ruled(oracles.Recurrence):
    table: tuple
    shape = (2,)
    calls = []

    def goal(self):
        return "top"

    def rules(self, state):
        self.calls.append(state)
        return dict(self.table)[state]


def test_rules_are_run_once_for_equal_instances():
    Ruled.calls.clear()
    for score in [1.0, -1.0]:
        oracle = Ruled((("top", (Rule(scores=(0,), piece="a"), Rule(scores=(1,), piece="b"))),))
        assert oracle.max([score, 0.0])[0] == ["a" if score > 0 else "b"]
    assert Ruled.calls == ["top"]
    assert pickle.loads(pickle.dumps(oracle)).least_risk([0.0, 1.0])[0] == ["b"]


@pytest.mark.parametrize(
    ("table", "truth", "message"),
    [
        ({"top": [Rule(["low"])], "low": [Rule(["top"])]}, [], "cycle through state 'low'"),
        ({"top": [Rule(scores=[2])]}, [], "state 'top' has the index 2"),
        ({"top": [([], [0])]}, [], "not a Rule"),
        ({"top": [Rule(piece="a")]}, ["b"], "no rule emits the piece 'b'"),
        ({"top": [Rule(piece="a"), Rule(piece="b")]}, ["a", "b"], "no derivation has just these"),
        ({"top": [Rule(piece="a"), Rule(piece="a")]}, ["a"], "ambiguous"),
    ],
)
def test_a_faulty_recurrence_is_named(table, truth, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Ruled(list(table.items())).max([0.0, 0.0], truth=truth)


class Assignment(oracles.Oracle):
    shape = (3, 3)

    def max(self, scores):
        return np.eye(3)[linear_sum_assignment(scores, maximize=True)[1]]


@pytest.mark.parametrize(
    "options", [{}, {"loss": "projection"}, {"smoothing": "projection", "tol": 0.02}]
)
def test_a_search_alone_trains_as_the_built_in_one_does(options):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(15, 3, 3, 2))
    y = [oracles.Matching(3, 3).max(x @ [1, -1] + generator.normal(size=(3, 3)))[0] for x in X]
    own = StructuredSVM(Assignment(), **options).fit(X, np.eye(3)[y])
    # A wrong row differs in two entries.
    built_in = StructuredSVM(oracles.ScaledLoss(oracles.Matching(3, 3), 2), **options).fit(X, y)
    tolerance = options.get("tol", 2e-3)
    assert own.training_["objective"] == pytest.approx(
        built_in.training_["objective"], rel=tolerance
    )
    assert own.score(X, np.eye(3)[y]) == pytest.approx(built_in.score(X, y), abs=0.3)


def test_what_a_search_cannot_serve_or_gets_wrong_is_named():
    class Failing(Pick):
        def max(self, scores):
            raise ZeroDivisionError("mine")

    class Indices(Pick):
        def max(self, scores):
            return np.argsort(scores)

    scores, truths = torch.zeros(1, 3), [[1, 1, 0]]
    with pytest.raises(ValueError, match="example 0: this oracle has no marginals"):
        ours.structured_loss(Pick((3,)), scores, truths)
    with pytest.raises(ZeroDivisionError, match="mine"):
        ours.structured_loss(Failing((3,)), scores, truths, loss="hinge")
    with pytest.raises(ZeroDivisionError, match="mine"):
        StructuredSVM(Failing((3,))).fit([np.eye(3)], truths)
    with pytest.raises(ValueError, match=r"0 and 1 with the shape \(3,\)"):
        ours.decode(Indices((3,)), scores)


def test_hidden_subclasses_learn_what_no_line_separates():
    points = np.random.default_rng(0).uniform(0.3, 1, (80, 2)) * np.tile(
        [[1, 1], [1, -1], [-1, 1], [-1, -1]], (20, 1)
    )
    y = [oracles.Partial(np.repeat([a * b > 0, a * b < 0], 2)) for a, b in points]
    for loss in ["log", "hinge"]:
        model = StructuredSVM(oracles.Candidates(4), loss=loss, C=10).fit(points, y)
        assert model.score(points, y) == 0 and model.training_["lower_bound"] is None
    with pytest.raises(ValueError, match="example 1: if one truth is a Partial, all must be"):
        StructuredSVM(oracles.Candidates(4)).fit(points[:2], [y[0], 2])
    with pytest.raises(ValueError, match="only the log loss, and the hinge"):
        StructuredSVM(oracles.Candidates(4), loss="l2").fit(points, y)


def test_the_marginal_likelihood_reaches_the_minimum_of_its_formula():
    generator = np.random.default_rng(1)
    X, allowed = (
        generator.normal(size=(30, 2)),
        ~np.eye(3, dtype=bool)[generator.integers(3, size=30)],
    )

    def objective(weights):
        odds = np.exp(X @ weights.reshape(2, 3))
        return np.log(odds.sum(1) / (odds * allowed).sum(1)).mean() + weights @ weights / 60

    model = StructuredSVM(oracles.Candidates(3), loss="log").fit(X, map(oracles.Partial, allowed))
    assert objective(model.weights_) == pytest.approx(
        minimize(objective, np.zeros(6)).fun, rel=1e-3
    )


def test_the_least_risk_is_not_the_likeliest_grade():
    grades = oracles.Candidates(3, costs=np.abs(np.arange(3)[:, None] - np.arange(3)))
    X, y = np.ones((100, 1)), [0] * 40 + [1] * 30 + [2] * 30
    cases = [
        ("log", None, 0),
        ("log", "risk", 1),
        ("projection", None, 1),
        ("projection", "best", 0),
    ]
    for loss, decode, expected in cases:
        assert StructuredSVM(grades, loss=loss, decode=decode).fit(X, y).predict(X[:1]) == [
            expected
        ]
