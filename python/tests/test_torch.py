"""The losses against enumeration, finite differences and pytorch-crf."""

import numpy as np
import pytest
from scipy.special import logsumexp
from spaces import RANKED, SUMMED, draw, totals
from structmin import oracles

torch = pytest.importorskip("torch")
torchcrf = pytest.importorskip("torchcrf")
ours = pytest.importorskip("structmin.torch")


def sparsemax(values):
    """The most of ⟨u, values⟩ + (1 − ‖u‖²)/2 on the simplex."""
    ordered = np.sort(values)[::-1]
    level = np.max((np.cumsum(ordered) - 1) / np.arange(1, len(values) + 1))
    weights = np.maximum(values - level, 0)
    return weights @ values + (1 - weights @ weights) / 2


LOSSES = {"hinge": np.max, "l2": sparsemax, "entropy": logsumexp, "log": logsumexp}
CASES = [
    (*own, loss) for loss in LOSSES for own in (SUMMED if LOSSES[loss] is logsumexp else RANKED)
]


@pytest.mark.parametrize(("oracle", "outputs", "loss"), CASES)
def test_a_padded_loss_has_the_right_value_and_gradient(oracle, outputs, loss):
    drawn, truths = [draw(oracle, seed) for seed in range(2)], [own[0] for own in outputs[1:3]]
    padded = np.pad([own for own, _ in drawn], [(0, 0)] + [(0, 1)] * len(oracle.shape))
    inputs = [torch.tensor(padded, requires_grad=True)]
    inputs += [torch.tensor(drawn[0][1], requires_grad=True)] if drawn[0][1].size else []

    def losses(scores, shared=None):
        return ours.structured_loss(oracle, scores, truths, shared, loss=loss, reduction="none")

    for index, found in enumerate(losses(*inputs).tolist()):
        values = totals(outputs, drawn[index][0], drawn[0][1])
        assert np.array_equal(ours.decode(oracle, *inputs)[index], outputs[values.argmax()][0])
        costs = [(loss != "log") * oracle.task_loss(truths[index], own[0]) for own in outputs]
        assert found == pytest.approx(LOSSES[loss](values + costs - values[1 + index]))
    assert torch.autograd.gradcheck(losses, inputs)


def test_trees_of_two_sizes_share_a_padded_batch():
    trees, heads = [oracles.DependencyTree(2), oracles.DependencyTree(3)], [[2, 0, -100], [0, 1, 1]]
    scores = torch.zeros(2, 3, 4)
    scores[0, 2], scores[0, :, 3] = torch.nan, torch.nan
    found = ours.structured_loss(trees, scores, torch.tensor(heads), reduction="none")
    assert found.exp().tolist() == pytest.approx([2, 9])


def batch(dtype=torch.float64):
    torch.manual_seed(0)
    mask = torch.arange(6) < torch.tensor([6, 1, 4])[:, None]
    return torch.randn(3, 6, 4, dtype=dtype, requires_grad=True), torch.randint(4, (3, 6)), mask


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
def test_the_layer_replaces_pytorch_crf(batch_first, reduction):
    emissions, tags, mask = (own if batch_first else own.transpose(0, 1) for own in batch())
    theirs, layer = torchcrf.CRF(4, batch_first).double(), ours.CRF(4, batch_first).double()
    layer.load_state_dict(theirs.state_dict())
    results = []
    for crf in [theirs, layer]:
        value = crf(emissions, tags, mask, reduction)
        results.append([value, *torch.autograd.grad(value.sum(), [emissions, *crf.parameters()])])
    torch.testing.assert_close(*results)
    assert layer.decode(emissions, mask) == theirs.decode(emissions, mask)


def test_a_mask_may_skip_positions():
    emissions, tags, _ = batch()
    layer, kept = ours.CRF(4, True).double(), [1, 3, 4]
    layer.load_state_dict(torchcrf.CRF(4).state_dict())
    mask = torch.zeros(3, 6, dtype=torch.long)
    mask[:2, kept] = 1
    found = layer(emissions, tags.masked_fill(mask == 0, -100), mask, "none")
    torch.testing.assert_close(found[:2], layer(emissions[:2, kept], tags[:2, kept], None, "none"))
    assert found[2] == 0
    assert layer.decode(emissions, mask) == [*layer.decode(emissions[:2, kept]), []]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_lower_precisions_keep_their_type(dtype):
    emissions, tags, mask = batch(dtype)
    value = ours.CRF(4, True)(emissions, tags, mask)
    value.backward()
    expected = torchcrf.CRF(4, True)
    expected.load_state_dict(ours.CRF(4).state_dict())
    assert value.item() == pytest.approx(expected(emissions.float(), tags, mask).item(), rel=1e-5)
    assert emissions.grad.dtype == dtype


def test_mistakes_are_located():
    emissions, tags, mask = batch()
    tags[2, 1] = 4
    with pytest.raises(ValueError, match="example 2: label 4"):
        ours.chain_loss(emissions, torch.zeros(4, 4), tags, mask)
    with pytest.raises(ValueError, match="example 0: shared must"):
        ours.chain_decode(emissions, torch.zeros(3, 3))
    with pytest.raises(ValueError, match="example 0: .*does not fit"):
        ours.decode(oracles.Matching(7, 2), emissions)


def test_a_start_may_be_forbidden():
    layer, emissions = ours.CRF(2, batch_first=True), torch.zeros(1, 3, 2)
    with torch.no_grad():
        layer.start_transitions[0] = -torch.inf
    assert layer(emissions, torch.tensor([[1, 0, 0]])).item() == pytest.approx(-np.log(4))
    layer.reset_parameters()
    assert layer(emissions, torch.tensor([[1, 0, 0]])).item() == pytest.approx(-np.log(8))
    with pytest.raises(TypeError, match="tags must be whole numbers"):
        layer(emissions, torch.zeros(1, 3), torch.tensor([[1, 1, 0]]))
