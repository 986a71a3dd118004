"""Runs semi-Markov and CKY marginals beside torch-struct on one thread, and prints median ratios.

Both sides must find the same log-partition. The peer gets single precision, and whichever batch
size is quickest for each structure. We get one structure at a time, in double precision.
"""

import math
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch_struct

ROUNDS = 7
BATCHES = [8, 32, 128]

# A larger batch is tried only if it should take less than this many seconds.
LONGEST = 0.5

# Our request, and the peer's model with its potentials for one structure.
Case = tuple[list[Any], Any, Any]


def segments(length: int, labels: int, longest: int) -> Case:
    own, pairs = torch.randn(length, longest, labels), torch.randn(labels, labels)
    edges = torch.zeros(length, longest + 1, labels, labels)
    edges[:, 1:] = own[..., None] + pairs.T
    # The peer also sums over a label before the first segment.
    edges[0, 1:] = own[0, ..., None] - math.log(labels)
    scores = torch.cat([own.flatten(), pairs.flatten()])
    return ["segments", length, labels, *scores.tolist()], torch_struct.SemiMarkov(), edges


def tree(length: int, labels: int) -> Case:
    spans = torch.randn(length, length, labels)
    scores = spans[tuple(torch.triu_indices(length, length))].flatten()
    return ["tree", length, labels, *scores.tolist()], torch_struct.CKY_CRF(), spans


def peer_seconds(
    log_partition: Callable[[Any], Any], potentials: torch.Tensor, batch: int
) -> float:
    """For one structure. Unlike the peer's `marginals`, it keeps no graph of the gradient."""
    stacked = potentials.expand(batch, *potentials.shape).clone().requires_grad_()
    started = time.perf_counter()
    log_partition(stacked).sum().backward()
    return (time.perf_counter() - started) / batch


def compare(worker_path: Path) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(1)
    cases: dict[str, Callable[[], Case]] = {
        "32 items in segments of up to 4, 5 labels": lambda: segments(32, 5, 4),
        "32 items in segments of up to 8, 12 labels": lambda: segments(32, 12, 8),
        "binary trees over 20 words, 8 labels": lambda: tree(20, 8),
        "binary trees over 40 words, 32 labels": lambda: tree(40, 32),
    }
    pipe = subprocess.PIPE
    with subprocess.Popen([worker_path, "--serve"], stdin=pipe, stdout=pipe, text=True) as worker:
        assert worker.stdin is not None and worker.stdout is not None
        print("| Marginals of | Ours, µs | torch-struct, µs | Speed-up | Without batches |")
        print("|---|---|---|---|---|")
        for name, draw in cases.items():
            times = []
            for _ in range(ROUNDS):
                request, model, potentials = draw()
                theirs = alone = peer_seconds(model.sum, potentials, 1)
                for batch in BATCHES:
                    if batch * theirs < LONGEST:
                        theirs = min(theirs, peer_seconds(model.sum, potentials, batch))
                expected = model.sum(potentials[None]).item()
                print(*request, file=worker.stdin, flush=True)
                found, ours = map(float, worker.stdout.readline().split())
                if abs(found - expected) > 1e-4 * abs(expected):
                    raise SystemExit(f"{name}: our sum is {found}, and the peer's {expected}")
                times.append((1e6 * ours, 1e6 * theirs, theirs / ours, alone / ours))
            ours, theirs, ratio, single = map(statistics.median, zip(*times, strict=True))
            print(
                f"| {name} | {ours:.0f} | {theirs:.0f} | {ratio:.1f}× | {single:.0f}× |", flush=True
            )
