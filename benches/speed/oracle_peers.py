"""Runs max-flow beside PyMaxflow and assignment beside SciPy, in turns, and prints median ratios.

Both sides must find the same optimum. PyMaxflow is timed only in `maxflow()`, on a graph that is
already built. Our time also has the check of the scores, the capacities and the labels.
"""

import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import maxflow
import numpy as np
from scipy.optimize import linear_sum_assignment

ROUNDS = 21
RANDOM = np.random.default_rng(1)

# Our request, and the peer's optimum and seconds.
Trial = tuple[list[Any], float, float]


def cut(side: int, pull: float) -> Trial:
    """A disc under noise twice its strength, with random penalties of up to `pull`."""
    rows, columns = np.indices((side, side)) / side
    disc = np.hypot(rows - 0.5, columns - 0.5) < 0.3
    gains = (disc - 0.5 + RANDOM.uniform(-1, 1, disc.shape)).ravel()
    nodes = np.arange(side * side)
    ends = np.stack([nodes, nodes + 1, nodes, nodes + side], axis=1).reshape(-1, 2)
    exists = np.stack([(nodes + 1) % side != 0, nodes + side < nodes.size], axis=1).ravel()
    ends = ends[exists]
    penalties = RANDOM.uniform(0, pull, len(ends))

    graph = maxflow.Graph[float](nodes.size, len(ends))
    graph.add_nodes(nodes.size)
    graph.add_edges(ends[:, 0], ends[:, 1], penalties, penalties)
    graph.add_grid_tedges(nodes, gains.clip(min=0), (-gains).clip(min=0))
    started = time.perf_counter()
    flow = graph.maxflow()
    seconds = time.perf_counter() - started
    return ["cut", side, side, *gains, *penalties], gains.clip(min=0).sum() - flow, seconds


def assignment(rows: int, columns: int, kind: str) -> Trial:
    if kind == "distances":
        first, second = RANDOM.random((rows, 1, 2)), RANDOM.random((1, columns, 2))
        costs = np.linalg.norm(first - second, axis=2)
    else:
        costs = RANDOM.random((rows, columns))
        costs = np.floor(10 * costs) if kind == "ties" else costs
    started = time.perf_counter()
    pairs = linear_sum_assignment(costs)
    seconds = time.perf_counter() - started
    return ["assignment", rows, columns, *-costs.ravel()], -costs[pairs].sum(), seconds


def compare(worker_path: Path) -> None:
    cases: dict[str, Callable[[], Trial]] = {}
    for side, pull in [(64, 1), (64, 4), (256, 1), (256, 4)]:
        cases[f"cut, {side} × {side}, penalties up to {pull}"] = partial(cut, side, pull)
    for rows, columns, kind in [
        (30, 30, "uniform"),
        (300, 300, "uniform"),
        (300, 300, "distances"),
        (300, 300, "ties"),
        (100, 1000, "uniform"),
    ]:
        cases[f"assignment, {rows} × {columns}, {kind}"] = partial(assignment, rows, columns, kind)

    pipe = subprocess.PIPE
    with subprocess.Popen([worker_path, "--serve"], stdin=pipe, stdout=pipe, text=True) as worker:
        assert worker.stdin is not None and worker.stdout is not None
        print("| Problem | Ours, µs | Peer, µs | Speed-up |\n|---|---|---|---|")
        for name, draw in cases.items():
            times = []
            for _ in range(ROUNDS):
                request, optimum, theirs = draw()
                print(*request, file=worker.stdin, flush=True)
                found, ours = map(float, worker.stdout.readline().split())
                if abs(found - optimum) > 1e-9 * (1 + abs(optimum)):
                    raise SystemExit(f"{name}: our optimum is {found}, and the peer's {optimum}")
                times.append((1e6 * ours, 1e6 * theirs, theirs / ours))
            ours, theirs, ratio = map(statistics.median, zip(*times, strict=True))
            print(f"| {name} | {ours:.0f} | {theirs:.0f} | {ratio:.1f}× |", flush=True)
