"""Small spaces with all their outputs, listed without the oracle."""

from dataclasses import dataclass
from itertools import combinations, permutations, product

import numpy as np
from structmin import oracles


def table(shape, places):
    counts = np.zeros(shape)
    for place in places:
        counts[place] += 1
    return counts


def labellings(nodes, labels, edges):
    for own in product(range(labels), repeat=nodes):
        pairs = table((labels, labels), [(own[a], own[b]) for a, b in edges])
        yield own, table((nodes, labels), enumerate(own)), pairs


def second_order(length, labels):
    for own, unary, pairs in labellings(length, labels, [(t, t + 1) for t in range(length - 1)]):
        triples = table((labels,) * 3, zip(own, own[1:], own[2:], strict=False))
        yield own, unary, np.concatenate([pairs[None], triples])


def trees(length, is_projective):
    for heads in product(range(length + 1), repeat=length):
        ancestors = list(heads)
        for _ in range(length):
            ancestors = [own and heads[own - 1] for own in ancestors]
        arcs = [sorted(arc) for arc in enumerate(heads, 1)]
        crosses = any(a < c < b < d for a, b in arcs for c, d in arcs)
        if heads.count(0) == 1 and not any(ancestors) and not (is_projective and crosses):
            yield heads, table((length, length + 1), enumerate(heads)), []


def segmentations(length, labels, longest):
    for sizes in (
        own for n in range(length) for own in product(range(1, longest + 1), repeat=n + 1)
    ):
        ends = np.cumsum(sizes)
        for own in product(range(labels), repeat=len(sizes)) if ends[-1] == length else []:
            spans = list(zip(ends - sizes, ends, own, strict=True))
            unary = table((length, longest, labels), [(a, b - a - 1, c) for a, b, c in spans])
            yield spans, unary, table((labels, labels), zip(own, own[1:], strict=False))


def bracketings(length):
    spans = [(a, b + 1, 0) for a, b in zip(*np.triu_indices(length), strict=True)]
    for flags in product([0, 1], repeat=len(spans)):
        own = [span for span, flag in zip(spans, flags, strict=True) if flag]
        if not any(a < c < b < d for a, b, _ in own for c, d, _ in own):
            yield np.reshape(own, (-1, 3)), np.array(flags)[:, None], []


def alignments(shape, at=(0, 0), moves=()):
    if at == shape:
        yield moves, table((shape[0] + 1, shape[1] + 1, 3), moves), []
    for step, (a, b) in enumerate([(1, 1), (1, 0), (0, 1)]):
        if at[0] + a <= shape[0] and at[1] + b <= shape[1]:
            yield from alignments(shape, (at[0] + a, at[1] + b), (*moves, (*at, step)))


def boxes(height, width):
    sides = product(combinations(range(height + 1), 2), combinations(range(width + 1), 2))
    for (top, bottom), (left, right) in sides:
        cells = table((height, width), [np.s_[top:bottom, left:right]])
        yield (top, left, bottom, right), cells, []


def matchings():
    for own in permutations([0, 1, -1]):
        yield own, table((3, 2), [pair for pair in enumerate(own) if pair[1] >= 0]), []


def factored():
    for a, b in product(range(2), range(3)):
        yield (a, b), table(11, [a, 2 + b, 5 + 3 * a + b]), []


def edge_labellings(length, labels):
    for own in product(range(labels), repeat=length):
        places = zip(range(length), (0, *own), own, strict=False)
        yield own, table((length, labels, labels), places), []


def labelled_trees(length, labels, is_projective):
    for (heads, _, _), own in product(trees(length, is_projective), np.ndindex(*[labels] * length)):
        arcs = list(zip(heads, own, strict=True))
        places = [(word, *arc) for word, arc in enumerate(arcs)]
        yield arcs, table((length, length + 1, labels), places), []


def flat(listed):
    return [(own, np.append(parts, rest)) for own, parts, rest in listed]


def products(first, second):
    for (a, of_a), (b, of_b) in product(flat(first), flat(second)):
        yield (a, b), np.append(of_a, of_b), []


def unions(first, second):
    first, second = flat(first), flat(second)
    yield from (((0, own), np.append(parts, 0 * second[0][1]), []) for own, parts in first)
    yield from (((1, own), np.append(0 * first[0][1], parts), []) for own, parts in second)


@dataclass
class Segments(oracles.Recurrence):
    length: int
    labels: int
    longest: int

    def __post_init__(self):
        self.shape = (self.length, self.longest, self.labels)
        self.shared_shape = (self.labels, self.labels)

    def goal(self):
        return "before", 0, None

    def rules(self, state):
        given, start, label = state
        if start == self.length:
            yield oracles.Rule()
        elif given == "before":
            for first in range(self.labels):
                pairs = [(label, first)] if start else []
                yield oracles.Rule([("first", start, first)], shared=pairs)
        else:
            for end in range(start + 1, min(start + self.longest, self.length) + 1):
                index, piece = (start, end - start - 1, label), (start, end, label)
                yield oracles.Rule([("before", end, label)], [index], piece=piece)


@dataclass
class Pick(oracles.Oracle):
    """Any two of some items."""

    shape: tuple

    def max(self, scores):
        return np.isin(np.arange(len(scores)), np.argsort(-scores)[:2])


LOOP = [(0, 1), (1, 2), (2, 0)]
FLAGS = list(product([0, 1], repeat=3))

CLASSES = [(own, np.eye(3)[own], []) for own in range(3)]
PAIRS = list(labellings(2, 2, LOOP[:1]))

# Each oracle with its outputs, and what those multiply the scores and the shared scores by.
SUMMED = [
    (oracles.Candidates(3), CLASSES),
    (oracles.IndependentLabels(3), [(own, own, []) for own in FLAGS]),
    (oracles.Chain(3, 2), list(labellings(3, 2, LOOP[:2]))),
    (oracles.Graph(3, 2, LOOP), list(labellings(3, 2, LOOP))),
    (oracles.SecondOrderChain(4, 2), list(second_order(4, 2))),
    (oracles.DependencyTree(3), list(trees(3, False))),
    (oracles.DependencyTree(3, projective=True), list(trees(3, True))),
    (oracles.SemiMarkov(3, 2, 2), list(segmentations(3, 2, 2))),
    (oracles.SpanTree(3, 1), list(bracketings(3))),
    (oracles.Alignment(2, 1), list(alignments((2, 1)))),
    (oracles.FactorGraph([2, 3], [[0, 1]]), list(factored())),
    (oracles.EdgeChain(3, 2), list(edge_labellings(3, 2))),
    (oracles.DependencyTree(2, labels=2), list(labelled_trees(2, 2, False))),
    (oracles.DependencyTree(3, projective=True, labels=2), list(labelled_trees(3, 2, True))),
    (Segments(3, 2, 2), list(segmentations(3, 2, 2))),
    (oracles.Product([oracles.Candidates(3), oracles.Chain(2, 2)]), list(products(CLASSES, PAIRS))),
    (oracles.Union(oracles.Candidates(3), oracles.Chain(2, 2)), list(unions(CLASSES, PAIRS))),
    (oracles.ScaledLoss(oracles.Chain(2, 2), 3.0), PAIRS),
    (
        oracles.Constrained(oracles.Chain(3, 2), forbid=[[0, 0], [1, 0], [0, 0]]),
        [own for own in labellings(3, 2, LOOP[:2]) if own[0][1] == 1],
    ),
]
RANKED = [
    *SUMMED,
    (oracles.Matching(3, 2), list(matchings())),
    (oracles.Boxes(2, 3), list(boxes(2, 3))),
    (
        oracles.GraphCut(3, LOOP),
        [(own, [*own, *(-int(own[a] != own[b]) for a, b in LOOP)], []) for own in FLAGS],
    ),
]
ALL = [*RANKED, (Pick((3,)), [(own, own, []) for own in FLAGS if sum(own) == 2])]


def same(found, expected):
    """Outputs may nest tuples, lists and arrays."""
    if isinstance(found, int | np.integer):
        return found == expected
    return len(found) == len(expected) and all(map(same, found, expected))


def draw(oracle, seed):
    generator = np.random.default_rng(seed)
    scores = generator.normal(size=oracle.shape)
    if isinstance(oracle, oracles.GraphCut):
        scores[oracle.nodes :] **= 2
    return scores, generator.normal(size=oracle.shared_shape)


def totals(outputs, scores, shared):
    return np.array([np.sum(own * scores) + np.sum(rest * shared) for _, own, rest in outputs])
