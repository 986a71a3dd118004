"""The oracles against enumeration, and calibration against closed forms."""

import pickle

import numpy as np
import pytest
import structmin
from scipy.special import logsumexp, softmax
from spaces import LOOP, RANKED, SUMMED, draw, labellings, same, totals
from structmin import oracles


@pytest.mark.parametrize(("oracle", "outputs"), RANKED)
def test_top_k_lists_every_output_in_order(oracle, outputs):
    scores, shared = draw(oracle, 0)
    truth = outputs[1][0]
    values = totals(outputs, scores, shared) + [oracle.task_loss(truth, own[0]) for own in outputs]
    found = pickle.loads(pickle.dumps(oracle)).top_k(scores, shared, k=999, truth=truth)
    for (output, score), place in zip(found, np.argsort(-values), strict=True):
        assert same(output, outputs[place][0])
        assert score == pytest.approx(values[place])
        assert np.array_equal(oracle.parts(output)[0], outputs[place][1])


@pytest.mark.parametrize(("oracle", "outputs"), SUMMED)
def test_marginals_are_the_mean_parts(oracle, outputs):
    scores, shared = draw(oracle, 1)
    values = totals(outputs, scores, shared) / 0.5
    own, rest, log_partition = oracle.marginals(scores, shared, mu=0.5)
    assert log_partition == pytest.approx(0.5 * logsumexp(values))
    for found, side in [(own, 1), (rest, 2)]:
        mean = np.tensordot(softmax(values), [output[side] for output in outputs], 1)
        assert found == pytest.approx(mean)


def test_oracles_that_have_only_a_max():
    relaxed, outputs = oracles.Graph(3, 2, LOOP[:2], relaxed=True), list(labellings(3, 2, LOOP[:2]))
    scores = draw(relaxed, 2)
    assert relaxed.max(*scores)[1] == pytest.approx(totals(outputs, *scores).max())
    documents = oracles.Retrieval([0, 1, 0])
    assert list(documents.max([1.0, 2.0, 3.0])[0]) == [2, 1, 0]
    assert documents.task_loss([1, 0, 2], [2, 1, 0]) == 0.5
    with pytest.raises(ValueError, match="no top-K"):
        documents.top_k([1.0, 2.0, 3.0], k=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oracles.Chain(-1, 2), "out of range"),
        (lambda: oracles.Chain(2, 0), "number of labels"),
        (lambda: oracles.Chain(2, 2, costs=[[0, 1]]), "2 × 2"),
        (lambda: oracles.Chain(2, 3).max(np.zeros((3, 2))), r"shape \(2, 3\)"),
        (lambda: oracles.Chain(1, 2).max([[0, np.nan]]), "NaN"),
        (lambda: oracles.Chain(1, 2).parts([2]), "label 2"),
        (lambda: oracles.Chain(1, 2).parts([-1]), "negative"),
        (lambda: oracles.DependencyTree(2).parts([2, 1]), "invalid output"),
        (lambda: oracles.SemiMarkov(3, 1, 2).parts([[2, 1, 0]]), "invalid output"),
        (lambda: oracles.Boxes(2, 2).parts([0, 0, 3, 1]), ""),
        (lambda: oracles.GraphCut(2, [(0, 2)]), "out of range"),
        (lambda: oracles.Matching(2, 2).marginals(np.eye(2)), "no marginals"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message or None):
        call()


@pytest.mark.parametrize("loss", ["zero-one:4", 1 - np.eye(4)])
def test_calibration_has_the_closed_form_of_the_zero_one_loss(loss):
    found = structmin.calibrate(loss, eps=[0.2, 0.5])
    assert found.h == pytest.approx(found.eps**2 / 16, rel=1e-5)
    assert found.is_exact.all() and found.consistent and found.samples[0] > found.samples[1] > 0


def test_least_risk_decoding_makes_two_losses_consistent():
    found = structmin.calibrate("hamming:100", "projection", scores="separable", decode="risk")
    assert found.h == pytest.approx(50 * found.eps**2)
    assert found.consistent and found.samples is None
    assert structmin.calibrate("ordinal:3", "log", eps=[0.3]).consistent is False
    assert structmin.calibrate([[0, 1], [1, 0], [0.3, 0.3]], "log", decode="risk").consistent
    with pytest.raises(ValueError, match="best, risk"):
        structmin.calibrate("ordinal:3", "log", decode="mode")


def test_calibration_finds_the_hinge_inconsistent():
    found = structmin.calibrate("zero-one:3", "hinge", eps=[0.25])
    assert (found.level, found.consistent, found.samples) == (pytest.approx(0.5), False, None)
    with pytest.raises(ValueError, match="no effect"):
        structmin.calibrate("zero-one:3", "hinge", mu=2)
