"""The layer's constraints, partial labels and varying transitions, against enumeration."""

import re
from itertools import product

import pytest
import structmin.torch as ours
import torch

TAGS = ["O", "B-X", "I-X"]
MASK = torch.tensor([[1, 0, 1, 1, 1], [1, 1, 0, 0, 0]])


def drawn(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def layer_of(batch_first=True, **arguments):
    torch.manual_seed(0)
    layer = ours.CRF(3, batch_first, **arguments).double()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    return layer


def listed(layer, emissions, varying, index):
    """The score of each legal BIO sequence of an example."""
    at, scores = MASK[index].nonzero().flatten().tolist(), {}
    for tags in product(range(3), repeat=len(at)):
        if re.fullmatch("(0|12*)*", "".join(map(str, tags))):
            total = layer.start_transitions[tags[0]] + layer.end_transitions[tags[-1]]
            total = (
                total
                + emissions[index, at, tags].sum()
                + layer.transitions[tags[:-1], tags[1:]].sum()
            )
            scores[tags] = total + (
                0 if varying is None else varying[index, at[1:], tags[:-1], tags[1:]].sum()
            )
    return scores


LEGAL = [(a, b) for a in (0, 1, 2, None) for b in range(3) if b != 2 or a in (1, 2)]


@pytest.mark.parametrize("has_varying", [False, True])
@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("rule", [{"scheme": "BIO", "tags": TAGS}, {"allowed_transitions": LEGAL}])
def test_only_legal_sequences_count(rule, batch_first, has_varying):
    layer, emissions = layer_of(batch_first, **rule), drawn(2, 5, 3)
    varying = drawn(2, 5, 3, 3) if has_varying else None
    tags = torch.tensor([[1, 9, -100, 2, -100], [0, 1, 9, 9, 9]])

    def given(tensor):
        return tensor if batch_first or tensor is None else tensor.transpose(0, 1)

    inputs = {"emissions": given(emissions), "mask": given(MASK), "transitions": given(varying)}
    found = layer(tags=given(tags), reduction="none", **inputs)
    allowed = (tags[..., None] == torch.arange(3)) | (tags[..., None] == -100)
    torch.testing.assert_close(found, layer(tags=given(allowed), reduction="none", **inputs))
    distribution, expected = layer.distribution(**inputs), []
    for index in range(2):
        scores, known = listed(layer, emissions, varying, index), tags[index, MASK[index] == 1]
        logs = torch.stack(list(scores.values())).log_softmax(0)
        fits = [all(b in (a, -100) for a, b in zip(own, known, strict=True)) for own in scores]
        expected.append(logs[fits].logsumexp(0))
        assert layer.decode(**inputs)[index] == list(max(scores, key=scores.get))
        torch.testing.assert_close(distribution.entropy()[index], -logs @ logs.exp())
        means = given(distribution.marginals())[index, MASK[index] == 1]
        by_position = logs.exp() @ torch.eye(3).double()[list(map(list, scores)),].flatten(1)
        torch.testing.assert_close((means.sum(1) if has_varying else means).flatten(), by_position)
    leaves = [emissions, *layer.parameters(), *[varying] * has_varying]
    results = [
        [own, *torch.autograd.grad(own.sum(), leaves)] for own in [found, torch.stack(expected)]
    ]
    torch.testing.assert_close(*results)


def test_transitions_may_leave_out_the_first_position():
    emissions, shared, tags = drawn(2, 5, 3), drawn(3, 3), torch.randint(3, (2, 5))
    for loss in ["log", "hinge"]:
        found = [
            ours.chain_loss(emissions, own, tags, MASK, loss=loss)
            for own in [shared, shared.expand(2, 4, 3, 3)]
        ]
        torch.testing.assert_close(*found)


@pytest.mark.parametrize("varying", [None, torch.zeros(1, 3, 3, 3)])
def test_an_illegal_truth_is_named(varying):
    layer = layer_of(scheme="iob2", tags=TAGS)
    with pytest.raises(
        ValueError, match="example 0: position 2: the tag 2 may not follow the tag 0"
    ):
        layer(drawn(1, 3, 3), torch.tensor([[1, 0, 2]]), transitions=varying)
    distribution = layer.distribution(drawn(1, 3, 3), transitions=varying)
    assert distribution.log_prob([[1, 0, 2]]).tolist() == [-torch.inf]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scheme": "bio"}, "names of the 3 tags"),
        ({"scheme": "oib", "tags": TAGS}, "oib"),
        ({"scheme": "bio", "tags": ["LABEL_0", "LABEL_1", "LABEL_2"]}, "forbids nothing"),
        ({"tags": TAGS}, "without a scheme"),
        ({"allowed_transitions": [(0, 3)]}, r"not \(0, 3\)"),
    ],
)
def test_unclear_constraints_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        ours.CRF(3, **arguments)


def test_torch_func_gives_a_gradient_for_each_example():
    layer, emissions = layer_of(scheme="bio", tags=TAGS), drawn(2, 5, 3)
    tags, parameters = (
        torch.tensor([[1, 0, 2, -100, 0], [0, 1, 0, 0, 0]]),
        dict(layer.named_parameters()),
    )

    def loss(parameters, *example):
        return -torch.func.functional_call(layer, parameters, tuple(own[None] for own in example))

    found = torch.func.vmap(torch.func.grad(loss), (None, 0, 0, 0))(
        parameters, emissions, tags, MASK
    )
    for index, example in enumerate(zip(emissions, tags, MASK, strict=True)):
        expected = torch.autograd.grad(loss(parameters, *example), list(parameters.values()))
        torch.testing.assert_close([own[index] for own in found.values()], list(expected))
