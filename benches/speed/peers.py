"""One job of a peer, in a process of its own so that its memory can be measured. It prints JSON.

A peer is timed only while it trains or tags. Reading its features is free.
"""

import json
import os
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pycrfsuite


def sequences(path: str | Path) -> Iterator[tuple[list[list[str]], list[str]]]:
    """The attributes and the labels of each sequence in a file of CRFsuite's format."""
    rows: list[list[str]] = []
    with open(path, encoding="utf-8", newline="\n") as lines:
        for line in lines:
            if line != "\n":
                rows.append(line[:-1].replace("\\:", ":").replace("\\\\", "\\").split("\t"))
            elif rows:
                yield [row[1:] for row in rows], [row[0] for row in rows]
                rows = []


def train(features: str, model: str, target: str | None = None) -> dict[str, Any]:
    """With a target, CRFsuite has all pairs, and is stopped as soon as it gets there."""

    class Trainer(pycrfsuite.Trainer):  # type: ignore[misc]
        def message(self, message: str) -> None:
            if self.logparser.feed(message) == "iteration" and target is not None:
                last = self.logparser.last_iteration
                if last["loss"] / examples <= float(target):
                    seconds = time.perf_counter() - started
                    print(json.dumps({"seconds": seconds, "iterations": last["num"]}), flush=True)
                    os._exit(0)

    trainer, examples = Trainer(algorithm="lbfgs", verbose=False), 0
    for attributes, labels in sequences(features):
        trainer.append(attributes, labels)
        examples += 1
    if target is not None:
        trainer.set_params({"feature.possible_states": 1, "feature.possible_transitions": 1})
    started = time.perf_counter()
    trainer.train(model)
    if target is not None:
        sys.exit(f"CRFsuite ended above the objective {target}")
    return {"seconds": time.perf_counter() - started}


def tag(features: str, model: str) -> dict[str, Any]:
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    converted = [pycrfsuite.ItemSequence(attributes) for attributes, _ in sequences(features)]
    # The first round warms the caches, as it does for the others.
    for _ in range(2):
        started = time.perf_counter()
        labels = [tagger.tag(items) for items in converted]
        seconds = time.perf_counter() - started
    return {"seconds": seconds, "labels": labels}


def classify(data: str, tolerance: str) -> dict[str, Any]:
    """Crammer and Singer's SVM at C = 1, without a bias."""
    import numpy as np
    from sklearn.datasets import load_svmlight_file
    from sklearn.svm import LinearSVC

    warnings.simplefilter("ignore")
    rows, labels = load_svmlight_file(data)
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    svm = LinearSVC(
        multi_class="crammer_singer", tol=float(tolerance), fit_intercept=False, random_state=0
    )
    started = time.perf_counter()
    svm.fit(rows, labels)
    seconds = time.perf_counter() - started
    scores, is_true = rows @ svm.coef_.T, labels[:, None] == svm.classes_
    losses = (scores + ~is_true).max(axis=1) - scores[is_true]
    return {
        "seconds": seconds,
        "objective": (losses.sum() + (svm.coef_**2).sum() / 2) / len(labels),
    }


if __name__ == "__main__":
    jobs: dict[str, Any] = {"train": train, "tag": tag, "classify": classify}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
