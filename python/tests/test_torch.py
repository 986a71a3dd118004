"""The losses against enumeration, finite differences, pytorch-crf and torch-struct."""

import numpy as np
import pytest
import structmin.torch as ours
import torch
import torch_struct
import torchcrf
from scipy.special import logsumexp
from spaces import RANKED, SUMMED, draw, same, totals
from structmin import oracles


def level_of(values):
    return np.max((np.cumsum(np.sort(values)[::-1]) - 1) / np.arange(1, len(values) + 1))


def sparsemax(values):
    """The most of ⟨u, values⟩ + (1 − ‖u‖²)/2 on the simplex."""
    weights = np.maximum(values - level_of(values), 0)
    return weights @ values + (1 - weights @ weights) / 2


LOSSES = {"hinge": np.max, "l2": sparsemax, "entropy": logsumexp, "log": logsumexp}
CASES = [
    (*own, loss) for loss in LOSSES for own in (SUMMED if LOSSES[loss] is logsumexp else RANKED)
]


@pytest.mark.parametrize(("oracle", "outputs", "loss"), CASES)
def test_a_padded_loss_has_the_right_value_and_gradient(oracle, outputs, loss):
    drawn, truths = [draw(oracle, seed) for seed in range(2)], [own[0] for own in outputs[1:3]]
    gaps = [(0, int(axis < oracle._length_axes)) for axis in range(len(oracle.shape))]
    padded = np.pad([own for own, _ in drawn], [(0, 0), *gaps])
    inputs = [torch.tensor(padded, requires_grad=True)]
    inputs += [torch.tensor(drawn[0][1], requires_grad=True)] if drawn[0][1].size else []

    def losses(scores, shared=None):
        return ours.structured_loss(oracle, scores, truths, shared, loss=loss, reduction="none")

    for index, found in enumerate(losses(*inputs).tolist()):
        values = totals(outputs, drawn[index][0], drawn[0][1])
        assert same(ours.decode(oracle, *inputs)[index], outputs[values.argmax()][0])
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


def enumerated(oracle, outputs, loss, mu):
    """The loss for the second output as the truth, in PyTorch's own operations."""
    parts = torch.tensor(np.array([[*np.ravel(own), *np.ravel(rest)] for _, own, rest in outputs]))
    costs = torch.tensor([oracle.task_loss(outputs[1][0], own[0]) for own in outputs])

    def value(flat):
        values = parts.double() @ flat
        leads = values - values[1] + (loss != "log") * costs.double()
        if loss == "l2":
            kept = leads[leads.detach().numpy() > level_of(leads.detach().numpy())]
            weights = kept - (kept.sum() - 1) / len(kept)
            return weights @ kept + (1 - weights @ weights) / 2
        return leads.max() if loss == "hinge" else mu * (leads / mu).logsumexp(0)

    return value


@pytest.mark.parametrize(
    ("loss", "mu"), [("log", None), ("entropy", 0.3), ("hinge", None), ("l2", None)]
)
@pytest.mark.parametrize(("oracle", "outputs"), SUMMED)
def test_the_hessian_is_that_of_the_enumerated_loss(oracle, outputs, loss, mu):
    own, rest = draw(oracle, 0)
    point = torch.tensor([*own.ravel(), *rest.ravel()], dtype=torch.float64)

    def value(flat):
        scores = flat[: own.size].view(1, *own.shape)
        shared = flat[own.size :].view(rest.shape) if rest.size else None
        return ours.structured_loss(oracle, scores, [outputs[1][0]], shared, loss=loss, mu=mu)

    # The square makes the factor on the gradient depend on the scores too.
    found, expected = (
        torch.autograd.functional.hessian(lambda flat, f=f: f(flat) + f(flat) ** 2, point)
        for f in [value, enumerated(oracle, outputs, loss, mu or 1)]
    )
    # The l2 loss rounds its weights to 2⁻⁴⁰, which a difference magnifies.
    digits = 1e-6 if loss == "l2" else 1e-8
    torch.testing.assert_close(found, expected, atol=digits, rtol=digits)


def test_a_gradient_penalty_on_long_chains_is_that_of_pytorch_crf():
    torch.manual_seed(0)
    emissions = 3 * torch.randn(2, 300, 5, dtype=torch.float64, requires_grad=True)
    tags, mask = torch.randint(5, (2, 300)), torch.arange(300) < torch.tensor([[300], [40]])
    theirs, layer, results = torchcrf.CRF(5, True).double(), ours.CRF(5, True).double(), []
    layer.load_state_dict(theirs.state_dict())
    for crf in [theirs, layer]:
        inputs = [emissions, *crf.parameters()]
        gradients = torch.autograd.grad(crf(emissions, tags, mask), inputs, create_graph=True)
        found = torch.autograd.grad(sum(own.square().sum() for own in gradients), inputs)
        results.append(torch.cat([own.flatten() for own in found]))
    assert (results[0] - results[1]).norm() < 1e-7 * results[0].norm()


def test_a_hessian_product_may_meet_forbidden_parts():
    scores = torch.tensor([[0.5, -torch.inf, -1.0]], dtype=torch.float64)
    direction = torch.tensor([[1.0, 1e30, 3.0]], dtype=torch.float64)
    _, found = torch.autograd.functional.hvp(
        lambda own: ours.structured_loss(oracles.Candidates(3), own, [0]), scores, direction
    )
    variance = scores.softmax(1)[0, ::2].prod().item()
    assert found[0].tolist() == pytest.approx([-2 * variance, 0, 2 * variance], rel=1e-8)


def test_a_derivative_that_is_not_at_hand_is_an_error():
    emissions, tags, _ = batch()

    def derivative(order, loss):
        value = ours.CRF(4, True, loss=loss)(emissions, tags)
        for _ in range(order):
            value = torch.autograd.grad(value, emissions, create_graph=True)[0].square().sum()

    with pytest.raises(RuntimeError, match="no third derivative"):
        derivative(3, "log")


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("bad", "offset"), [(np.inf, 0), (np.inf, 1), (np.nan, 0), (np.nan, 1), (-np.inf, 0)]
)
def test_an_overflow_spoils_one_loss_and_the_scaler_skips_the_step(loss, bad, offset):
    emissions, tags, mask = batch(torch.float16)
    layer, spoilt = ours.CRF(4, True, loss=loss), emissions.detach().clone()
    spoilt[2, 1, (tags[2, 1] + offset) % 4] = bad
    found = layer(spoilt, tags, mask, "none")
    assert found[2].isnan() and torch.equal(found[:2], layer(emissions, tags, mask, "none")[:2])
    optimiser, scaler = torch.optim.SGD(layer.parameters(), 0.1), torch.amp.GradScaler("cpu", 8)
    for given, is_skipped in [(spoilt, True), (emissions, False)]:
        optimiser.zero_grad()
        scaler.scale(-layer(given, tags, mask)).backward()
        scaler.step(optimiser)
        scaler.update()
        assert (layer.transitions == 0).all() == is_skipped
    assert scaler.get_scale() == 4 and layer.transitions.isfinite().all()


def test_a_truth_that_breaks_a_constraint_is_no_overflow():
    emissions, tags = torch.zeros(2, 2, 2), torch.tensor([[1, 1], [0, 0]])
    for name in ["start_transitions", "end_transitions", "transitions"]:
        layer = ours.CRF(2, True)
        getattr(layer, name).data.view(-1)[0] = -torch.inf
        with pytest.raises(ValueError, match="example 1: "):
            layer(emissions, tags)


class OnApple(torch.Tensor):
    device = torch.device("mps")


class AppleGpu(torch.overrides.TorchFunctionMode):
    """Has no float64, and gives zeros if one call both moves a tensor and converts it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name not in ("to", "cpu", "double"):
            return function(*args, **kwargs)
        is_there, given = isinstance(args[0], OnApple), [*args[1:], *kwargs.values()]
        given += {"to": [], "cpu": ["cpu"], "double": [torch.float64]}[name]
        kind = next((own for own in given if isinstance(own, torch.dtype)), args[0].dtype)
        places = [str(own) for own in given if isinstance(own, str | torch.device)]
        ends_there = places == ["mps"] if places else is_there
        if ends_there and kind == torch.float64:
            raise TypeError("the MPS framework does not support float64")
        moved = args[0].as_subclass(torch.Tensor).to(kind)
        moved = moved * 0 if ends_there != is_there and kind != args[0].dtype else moved
        return moved.as_subclass(OnApple) if ends_there else moved


def test_scores_on_apples_gpu_are_moved_before_they_are_converted():
    scores, truths, oracle = batch(torch.float32)[0].detach()[0], [1] * 6, oracles.Candidates(4)
    with AppleGpu():
        there = scores.to("mps")
        assert not there.to("cpu", torch.float64).any()
        found = ours.structured_loss(oracle, there, truths, reduction="none")
        assert isinstance(found, OnApple)
        found, best = found.cpu(), ours.decode(oracle, there)
    torch.testing.assert_close(found, -scores.log_softmax(1)[:, 1])
    assert best == scores.argmax(1).tolist()


@pytest.mark.parametrize("off", [-10000.0, -10000, -torch.inf, torch.finfo(torch.float32).min])
def test_an_additive_mask_is_refused(off):
    emissions, tags, mask = batch()
    layer = ours.CRF(4, True)
    for additive in [torch.where(mask, 0, off), torch.where(mask | True, 0, off)]:
        with pytest.raises(ValueError, match="pass mask == 0"):
            layer(emissions, tags, additive)
        with pytest.raises(ValueError, match="pass mask == 0"):
            layer.decode(emissions, additive)


@pytest.mark.filterwarnings("error")
def test_a_mask_that_is_transposed_or_inverted_gets_a_warning():
    emissions, tags, mask = batch()
    with pytest.warns(UserWarning, match="batch_first=True"):
        ours.CRF(4)(emissions, tags, mask)
    with pytest.warns(UserWarning, match="batch_first=True"):
        ours.CRF(4).decode(emissions, mask)
    with pytest.warns(UserWarning, match="inverted"):
        ours.CRF(4, True)(emissions, tags, ~mask)
    for right in [mask, mask.float(), mask.flip(1), mask | True]:
        first = ours.CRF(4, True)(emissions, tags, right)
        assert first == ours.CRF(4)(emissions.transpose(0, 1), tags.T, right.T)


def squares(*labels):
    torch.manual_seed(0)
    return torch.randn(2, 4, 4, *labels, dtype=torch.float64, requires_grad=True)


def assert_same_distribution(each, given, layout, scores, theirs):
    """The log loss of the best output is the log-partition less the maximum."""
    best = ours.decode(each, given, layout=layout)
    found = ours.structured_loss(each, given, best, layout=layout, reduction="none")
    expected = theirs.partition - theirs.max
    gradients = [torch.autograd.grad(own.sum(), scores)[0] for own in [found, expected]]
    torch.testing.assert_close([found, gradients[0]], [expected, gradients[1]])


@pytest.mark.filterwarnings("ignore:.*arg_constraints")
@pytest.mark.parametrize("layout", ["torch-struct", "supar"])
def test_square_matrices_of_arcs_give_the_trees_of_torch_struct(layout):
    scores, lengths = squares(), [4, 3]
    theirs = torch_struct.DependencyCRF(scores, torch.tensor(lengths), multiroot=True)
    # supar has [dependent, head], with the root as word 0.
    by_word = torch.cat([scores.diagonal(0, 1, 2)[..., None], scores.mT], 2)
    given = torch.cat([torch.randn(2, 1, 5), by_word], 1) if layout == "supar" else scores
    trees = [oracles.DependencyTree(own, projective=True, several_roots=True) for own in lengths]
    assert_same_distribution(trees, given, layout, scores, theirs)


@pytest.mark.filterwarnings("ignore:.*arg_constraints")
@pytest.mark.parametrize(("layout", "labels"), [("torch-struct", 3), ("supar", 3), ("supar", 1)])
def test_padded_charts_of_spans_give_the_trees_of_torch_struct(layout, labels):
    scores, lengths = squares(labels), [4, 3]
    theirs = torch_struct.TreeCRF(scores, torch.tensor(lengths))
    # supar has [start, end), between fenceposts.
    fenced = torch.nn.functional.pad(scores, (0, 0, 1, 0, 0, 1)).squeeze(3)
    trees = [oracles.SpanTree(own, labels, binary=True) for own in lengths]
    assert_same_distribution(trees, fenced if layout == "supar" else scores, layout, scores, theirs)


@pytest.mark.parametrize(
    ("oracle", "shape", "layout", "message"),
    [
        (oracles.SpanTree(3, 2), (10, 2), None, "only lengths can be padded.*layout="),
        (oracles.SpanTree(3, 2), (4, 4, 2), None, "does not fit.*layout="),
        (oracles.SpanTree(2, 2), (3, 3), None, "only lengths can be padded.*layout="),
        (oracles.SpanTree(3, 2), (3, 3, 9), "torch-struct", r"\(6, 2\), not \(6, 9\)"),
        (oracles.DependencyTree(3), (4, 4), None, r"\(N, N \+ 1\).*layout="),
        (oracles.DependencyTree(3), (6, 6), None, r"\(N, N \+ 1\).*layout="),
        (oracles.DependencyTree(3), (3, 3), "supar", "3 words, but the scores have 2"),
        (oracles.Chain(4, 3), (4, 9), None, "only lengths can be padded"),
        (oracles.SemiMarkov(4, 3, 2), (4, 2, 9), None, "only lengths can be padded"),
        (oracles.Candidates(3), (9,), None, "only lengths can be padded"),
        (oracles.GraphCut(2, [(0, 1)]), (5,), None, "only lengths can be padded"),
        (oracles.Matching(3, 3), (3, 3), "supar", "only DependencyTree and SpanTree"),
    ],
)
def test_the_scores_of_other_parts_are_not_read(oracle, shape, layout, message):
    with pytest.raises(ValueError, match=f"example 0: .*{message}"):
        ours.decode(oracle, torch.zeros(2, *shape), layout=layout)


def test_the_roots_column_among_the_heads_is_refused():
    tree, heads = oracles.DependencyTree(2, several_roots=True), torch.tensor([[0, 0, 1]])
    with pytest.raises(ValueError, match="leave out the root's column"):
        ours.structured_loss(tree, torch.zeros(1, 3, 3), heads, layout="supar")


def test_examples_of_any_sizes_share_a_batch_as_a_list():
    cuts, truths = [oracles.GraphCut(2, [(0, 1)]), oracles.GraphCut(1, [])], [[0, 1], [0]]
    scores = [torch.tensor(own, requires_grad=True) for own in [[2.0, 0.0, 0.5], [3.0]]]
    found = ours.structured_loss(cuts, scores, truths, loss="hinge", reduction="none")
    assert found.tolist() == [4, 4]
    gradients = torch.autograd.grad(found.sum(), scores)
    assert [own.tolist() for own in gradients] == [[1, -1, 0], [1]]
    lists = [oracles.Candidates(2), oracles.Candidates(3)]
    assert ours.decode(lists, torch.tensor([[0.0, 1, 9], [0, 1, 9]])) == [1, 2]
