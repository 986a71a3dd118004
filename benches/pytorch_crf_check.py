"""Times the log loss of a chain with its backward pass, and decoding, beside pytorch-crf.

`python3 benches/pytorch_crf_check.py` needs `pip install './python[torch]' pytorch-crf`.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import structmin.torch
import torch
import torchcrf

ROUNDS, CALLS = 9, 10


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - started) / CALLS


def step(layer: Callable[..., torch.Tensor], *batch: torch.Tensor) -> None:
    torch.autograd.backward(layer(*batch))


def compare(count: int, length: int, labels: int) -> None:
    emissions = torch.randn(count, length, labels, requires_grad=True)
    tags, lengths = (
        torch.randint(labels, (count, length)),
        torch.linspace(length, length / 2, count),
    )
    mask = torch.arange(length) < lengths[:, None]
    layers = [torchcrf.CRF(labels, batch_first=True), structmin.torch.CRF(labels, batch_first=True)]
    layers[1].load_state_dict(layers[0].state_dict())
    for name, calls in [
        ("loss and backward", [partial(step, own, emissions, tags, mask) for own in layers]),
        ("decode", [torch.no_grad()(partial(own.decode, emissions, mask)) for own in layers]),
    ]:
        rounds = [[seconds(call) for call in calls] for _ in range(ROUNDS)]
        theirs, ours = (1000 * median(own) for own in zip(*rounds, strict=True))
        size = f"{count} × {length} × {labels}, {torch.get_num_threads()} threads"
        print(f"{size}, {name}: {ours:.2f} ms against {theirs:.2f} ms, {theirs / ours:.1f}×")


torch.manual_seed(0)
for threads in sorted({1, torch.get_num_threads()}):
    torch.set_num_threads(threads)
    for shape in [(32, 50, 23), (8, 128, 9), (128, 30, 5), (32, 50, 100)]:
        compare(*shape)
