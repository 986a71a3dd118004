#!/usr/bin/env python3
"""Runs python-crfsuite beside the structmin binary, on the same features, and prints ratios.

structmin is timed from the raw file to the saved model. CRFsuite is timed only while it trains:
reading the features that `structmin features` wrote for it is free.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pycrfsuite

DEFAULT_BINARY = Path(__file__).resolve().parent.parent / "target" / "release" / "structmin"


@dataclass
class Run:
    seconds: float
    peak_mib: float
    model_mb: float


def sequences(path: Path) -> Iterator[tuple[list[list[str]], list[str]]]:
    """The attributes and labels of each sequence. Names stay escaped, which keeps them distinct."""
    rows: list[list[str]] = []
    with path.open(encoding="utf-8", newline="\n") as lines:
        for line in lines:
            if line != "\n":
                rows.append(line[:-1].split("\t"))
            elif rows:
                yield [row[1:] for row in rows], [row[0] for row in rows]
                rows = []


def train_crfsuite(features: Path, model: Path) -> None:
    trainer = pycrfsuite.Trainer(algorithm="lbfgs", verbose=False)
    for attributes, labels in sequences(features):
        trainer.append(attributes, labels)
    started = time.perf_counter()
    trainer.train(str(model))
    print(json.dumps({"seconds": time.perf_counter() - started}))


def measure(command: list[Any]) -> tuple[str, float, float]:
    """The output, wall seconds and peak MiB of a command."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return output, time.perf_counter() - started, usage.ru_maxrss * bytes_per_unit / 2**20


def chunks(labels: list[str]) -> set[tuple[int, int, str]]:
    """IOB chunks by conlleval's rules, written apart from structmin's own count."""
    found = set()
    start, kind = 0, None
    for position, label in enumerate([*labels, "O"]):
        prefix, _, new_kind = label.partition("-")
        if prefix != "I" or new_kind != kind:
            if kind is not None:
                found.add((start, position, kind))
            start, kind = position, None if prefix == "O" else new_kind
    return found


def f1(truths: list[list[str]], guesses: list[list[str]]) -> float:
    pairs = [(chunks(truth), chunks(guess)) for truth, guess in zip(truths, guesses, strict=True)]
    right = sum(len(truth & guess) for truth, guess in pairs)
    return 2 * right / sum(len(truth) + len(guess) for truth, guess in pairs)


def compare(binary: Path, train: Path, test: Path, rounds: int, folder: Path) -> None:
    train_features, test_features = folder / "train.features", folder / "test.features"
    for data, features in [(train, train_features), (test, test_features)]:
        with features.open("wb") as out:
            subprocess.run([binary, "features", data], stdout=out, check=True)

    our_model, their_model = folder / "structmin.model", folder / "crfsuite.model"
    variants = {"structmin": [], "structmin, 1 thread": ["--threads", "1"]}
    runs: dict[str, list[Run]] = {name: [] for name in [*variants, "CRFsuite"]}
    for round_number in range(1, rounds + 1):
        print(f"round {round_number} of {rounds}", file=sys.stderr)
        for name, options in variants.items():
            _, seconds, peak = measure([binary, "train", train, "-o", our_model, "-q", *options])
            runs[name].append(Run(seconds, peak, our_model.stat().st_size / 1e6))
        output, _, peak = measure([sys.executable, __file__, "--peer", train_features, their_model])
        seconds = json.loads(output)["seconds"]
        runs["CRFsuite"].append(Run(seconds, peak, their_model.stat().st_size / 1e6))

    tagger = pycrfsuite.Tagger()
    tagger.open(str(their_model))
    test_set = list(sequences(test_features))
    truths = [labels for _, labels in test_set]
    their_f1 = f1(truths, [tagger.tag(attributes) for attributes, _ in test_set])
    predictions, _, _ = measure([binary, "predict", our_model, test, "--json"])
    our_f1 = f1(truths, [json.loads(line)["labels"] for line in predictions.splitlines()])

    print(f"{'':20} {'seconds':>8} {'speed-up':>9} {'peak MiB':>9} {'model MB':>9} {'test F1':>8}")
    for name, own in runs.items():
        ratios = [
            peer.seconds / run.seconds for peer, run in zip(runs["CRFsuite"], own, strict=True)
        ]
        print(
            f"{name:20} {statistics.median(run.seconds for run in own):8.2f}"
            f" {statistics.median(ratios):8.1f}x {max(run.peak_mib for run in own):9.0f}"
            f" {own[-1].model_mb:9.1f} {their_f1 if name == 'CRFsuite' else our_f1:8.4f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="CoNLL columns with IOB chunk tags")
    parser.add_argument("test", type=Path)
    parser.add_argument("--binary", type=Path, default=DEFAULT_BINARY)
    parser.add_argument("--rounds", type=int, default=3, help="times to alternate the tools")
    # CRFsuite trains in a process of its own, so that its memory can be measured.
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        train_crfsuite(features=args.train, model=args.test)
        return
    if not args.binary.exists():
        parser.error(f"{args.binary} is missing: run `cargo build --release`")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    with tempfile.TemporaryDirectory() as folder:
        compare(args.binary.resolve(), args.train, args.test, args.rounds, Path(folder))


if __name__ == "__main__":
    main()
