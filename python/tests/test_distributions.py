"""Distributions and projections in PyTorch, against enumeration and `gradcheck`."""

import numpy as np
import pytest
import structmin.torch as ours
import torch
import torch_struct
from scipy.optimize import nnls
from spaces import ALL, SUMMED, draw, same, totals
from structmin import oracles
from torch.autograd import gradcheck


def tensors(oracle, seed):
    """The scores of a batch of one, padded by NaN, and any shared ones."""
    own, shared = draw(oracle, seed)
    gaps = [(0, int(axis < oracle._length_axes)) for axis in range(own.ndim)]
    arrays = [np.pad(own, gaps, constant_values=np.nan)[None], *[shared] * bool(shared.size)]
    return [torch.tensor(own, requires_grad=True) for own in arrays]


def chances(outputs, scores, shared):
    weights = np.exp(totals(outputs, scores, shared))
    return weights / weights.sum()


def assert_means(found, oracle, outputs, weights):
    own = found.marginals()[0].detach().numpy()
    expected = [np.tensordot(weights, [row[k] for row in outputs], 1) for k in (1, 2)]
    assert own[tuple(map(slice, oracle.shape))] == pytest.approx(expected[0], abs=1e-6)
    assert own.sum() == pytest.approx(expected[0].sum(), abs=1e-6)
    assert found.shared_marginals()[0].detach().numpy() == pytest.approx(expected[1], abs=1e-6)


def risks(oracle, outputs, weights, guesses):
    return [weights @ [oracle.task_loss(own[0], guess) for own in outputs] for guess in guesses]


@pytest.mark.parametrize(("oracle", "outputs"), SUMMED)
def test_a_distribution_is_that_of_the_listed_outputs(oracle, outputs):
    ps, qs = (chances(outputs, *draw(oracle, seed)) for seed in (0, 1))
    p, q = (ours.distribution(oracle, *tensors(oracle, seed)) for seed in (0, 1))
    values = totals(outputs, *draw(oracle, 0))
    found = [p.log_partition(), p.entropy(), p.kl(q), p.log_prob([outputs[1][0]])]
    expected = [np.log(np.exp(values).sum()), -ps @ np.log(ps), ps @ np.log(ps / qs), np.log(ps[1])]
    assert torch.cat(found).tolist() == pytest.approx(expected)
    assert_means(p, oracle, outputs, ps)

    order = np.argsort(-values)[:3]
    assert same(p.best()[0], outputs[order[0]][0])
    for (output, score), place in zip(p.top_k(3)[0], order, strict=True):
        assert same(output, outputs[place][0]) and score == pytest.approx(values[place])
    least = min(risks(oracle, outputs, ps, [own[0] for own in outputs]))
    # A union's loss does not split, so its decision rests on samples.
    slack = 0.05 if isinstance(oracle, oracles.Union) else 1e-12
    assert risks(oracle, outputs, ps, p.least_risk())[0] <= least + slack

    torch.manual_seed(0)
    (samples,) = p.sample(600)
    shares = [np.mean([same(sample, own[0]) for sample in samples]) for own in outputs]
    assert sum(shares) == pytest.approx(1)
    assert (np.abs(shares - ps) <= 4.5 * np.sqrt(ps / 600) + 0.002).all()


@pytest.mark.parametrize(("oracle", "outputs"), SUMMED)
def test_every_quantity_has_its_gradient(oracle, outputs):
    first, second = tensors(oracle, 0), tensors(oracle, 1)

    def quantities(*inputs):
        p, q = (ours.distribution(oracle, *own) for own in [inputs[::2], inputs[1::2]])
        found = [p.marginals(), p.shared_marginals(), p.log_partition(), p.entropy(), p.kl(q)]
        return torch.cat([own.flatten() for own in [*found, p.log_prob([outputs[1][0]])]])

    inputs = [own for pair in zip(first, second, strict=True) for own in pair]
    assert gradcheck(quantities, inputs, check_forward_ad=True, fast_mode=True, atol=1e-7)


def test_forbidden_parts_have_no_probability():
    scores = torch.tensor([[0, -torch.inf, 0], [0, 0, 0]], requires_grad=True)
    p, q = (ours.distribution(oracles.Candidates(3), own) for own in [scores, scores.flip(0)])
    assert p.entropy().tolist() == pytest.approx(np.log([2, 3]))
    assert p.kl(q).tolist() == pytest.approx([np.log(1.5), np.inf])
    assert p.log_prob([1, 1]).tolist() == pytest.approx([-np.inf, -np.log(3)])
    assert torch.autograd.grad(p.entropy().sum(), scores)[0].abs().max() < 1e-6


def nearest(outputs, scores, shared):
    """The weights of the mixture that is nearest to the scores. A heavy row makes them sum to 1."""
    parts = np.array([np.append(own, rest) for _, own, rest in outputs])
    target = np.append(scores, shared)
    weights = nnls(np.vstack([parts.T, np.full(len(parts), 1e5)]), np.append(target, 1e5))[0]
    return weights, parts, target


@pytest.mark.parametrize(("oracle", "outputs"), ALL)
def test_the_projection_is_the_nearest_mixture(oracle, outputs):
    inputs, (weights, parts, target) = tensors(oracle, 2), nearest(outputs, *draw(oracle, 2))
    found = ours.projection(oracle, *inputs)
    assert_means(found, oracle, outputs, weights)
    if not isinstance(oracle, oracles.Union | oracles.Boxes):
        least = min(risks(oracle, outputs, weights, [own[0] for own in outputs]))
        assert risks(oracle, outputs, weights, found.least_risk())[0] == pytest.approx(
            least, abs=1e-6
        )

    def loss(scores, shared=None):
        return ours.structured_loss(oracle, scores, [outputs[1][0]], shared, loss="projection")

    distances = [np.sum((own - target) ** 2) for own in [parts[1], weights @ parts]]
    assert loss(*inputs).item() == pytest.approx((distances[0] - distances[1]) / 2, abs=1e-6)
    assert gradcheck(loss, inputs, fast_mode=True)
    assert gradcheck(lambda *own: ours.projection(oracle, *own).marginals(), inputs, fast_mode=True)


def test_single_precision_has_the_gradients_of_double():
    torch.manual_seed(0)
    scores, shared, found = 3 * torch.randn(2, 200, 5), torch.randn(5, 5), []
    for own in [scores.double().requires_grad_(), scores.requires_grad_()]:
        entropy = ours.distribution(oracles.Chain(200, 5), own, shared).entropy()
        found.append(torch.autograd.grad(entropy.sum(), own)[0])
    assert found[1].dtype == torch.float32
    torch.testing.assert_close(found[0].float(), found[1], atol=1e-5, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*arg_constraints")
@pytest.mark.parametrize("has_spans", [False, True])
def test_padded_charts_with_labels_have_the_marginals_of_torch_struct(has_spans):
    torch.manual_seed(0)
    scores, lengths = torch.randn(2, 4, 4, 3, dtype=torch.float64, requires_grad=True), [4, 3]
    if has_spans:
        theirs = torch_struct.TreeCRF(scores, torch.tensor(lengths))
        trees = [oracles.SpanTree(own, 3, binary=True) for own in lengths]
    else:
        theirs = torch_struct.DependencyCRF(scores, torch.tensor(lengths), multiroot=False)
        trees = [oracles.DependencyTree(own, projective=True, labels=3) for own in lengths]
    found, factors = (
        ours.distribution(trees, scores, layout="torch-struct"),
        torch.randn(scores.shape),
    )
    torch.testing.assert_close(found.log_partition(), theirs.partition)
    both = [found.marginals(), theirs.marginals]
    torch.testing.assert_close(*both)
    torch.testing.assert_close(
        *(torch.autograd.grad((own * factors).sum(), scores) for own in both)
    )


def test_labelled_heads_may_come_in_a_padded_tensor():
    trees = [oracles.DependencyTree(own, labels=2) for own in (2, 1)]
    truths = torch.tensor([[[2, 1], [0, 0]], [[0, 1], [-100, -100]]])
    found = ours.structured_loss(
        trees, torch.zeros(2, 3, 3, 2), truths, layout="supar", reduction="none"
    )
    assert found.exp().tolist() == pytest.approx([8, 2])


def test_a_list_of_scores_has_a_list_of_marginals():
    found = ours.distribution(
        [oracles.Candidates(2), oracles.Candidates(4)], [torch.zeros(2), torch.zeros(4)]
    )
    assert [own.tolist() for own in found.marginals()] == [[0.5] * 2, [0.25] * 4]


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_a_partial_truth_is_the_set_of_its_outputs(loss):
    oracle, outputs = SUMMED[5]
    allowed, inputs = np.ones(oracle.shape, bool), tensors(oracle, 0)
    allowed[0] = [False, False, True, False]
    values, wrong = totals(outputs, *draw(oracle, 0)), np.array([own[0][0] != 2 for own in outputs])
    sums = [np.logaddexp.reduce(own) for own in (values, values[~wrong])]
    best = (values + wrong).max(), values[~wrong].max()

    def value(scores):
        return ours.structured_loss(oracle, scores, [oracles.Partial(allowed)], loss=loss)

    assert value(*inputs).item() == pytest.approx(np.subtract(*(sums if loss == "log" else best)))
    assert gradcheck(value, inputs)


def test_torch_func_gives_what_autograd_does():
    oracle = oracles.DependencyTree(3)
    torch.manual_seed(0)
    scores, heads = (
        torch.randn(2, 2, 3, 4, dtype=torch.float64),
        torch.tensor([[0, 1, 1], [2, 0, 2]]),
    )

    def loss(own):
        return ours.structured_loss(oracle, own, heads)

    def means(own):
        return ours.distribution(oracle, own).marginals()

    by_autograd = torch.autograd.functional
    torch.testing.assert_close(
        torch.func.hessian(loss)(scores[0]), by_autograd.hessian(loss, scores[0])
    )
    for jacobian in [torch.func.jacrev, torch.func.jacfwd]:
        torch.testing.assert_close(
            jacobian(means)(scores[0]), by_autograd.jacobian(means, scores[0])
        )
    expected = torch.stack([by_autograd.jacobian(loss, own) for own in scores])
    torch.testing.assert_close(torch.func.vmap(torch.func.grad(loss))(scores), expected)
