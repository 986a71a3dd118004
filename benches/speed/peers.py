"""One job of a peer, in a process of its own so that its memory can be measured. It prints JSON.

A peer is timed only while it trains or tags. Reading its features is free.
"""

import csv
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


def fit(features: str, model: str, settings: str, target: str | None = None) -> dict[str, Any]:
    """`settings` are CRFsuite's, in JSON. It is stopped as soon as its objective is at `target`."""

    class Trainer(pycrfsuite.Trainer):  # type: ignore[misc]
        def message(self, message: str) -> None:
            if self.logparser.feed(message) == "iteration" and target is not None:
                last = self.logparser.last_iteration
                if last["loss"] / examples <= float(target):
                    seconds = time.perf_counter() - started
                    print(json.dumps({"seconds": seconds, "iterations": last["num"]}), flush=True)
                    os._exit(0)

    parameters = json.loads(settings)
    trainer, examples = Trainer(algorithm=parameters.pop("algorithm", "lbfgs"), verbose=False), 0
    for attributes, labels in sequences(features):
        trainer.append(attributes, labels)
        examples += 1
    trainer.set_params(parameters)
    started = time.perf_counter()
    trainer.train(model)
    if target is not None:
        sys.exit(f"CRFsuite ended above the objective {target}")
    each = [iteration["time"] for iteration in trainer.logparser.iterations]
    return {"seconds": time.perf_counter() - started, "iteration_seconds": each}


def stream(features: str, model: str) -> dict[str, Any]:
    """Tags one sequence at a time, which takes the least memory."""
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    return {"labels": [tagger.tag(attributes) for attributes, _ in sequences(features)]}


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


def linear(train: str, test: str, task: str) -> dict[str, Any]:
    """The share of test labels that two linear models get right, with C chosen on five folds."""
    import numpy as np
    from sklearn.datasets import load_svmlight_files
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import hamming_loss, make_scorer
    from sklearn.model_selection import GridSearchCV
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
    from sklearn.svm import LinearSVC

    warnings.simplefilter("ignore")
    has_sets = task == "multilabel"
    if train.endswith(".csv"):
        tables = (np.loadtxt(path, delimiter=";", skiprows=1) for path in (train, test))
        (rows, labels), (new, truths) = ((table[:, :-1], table[:, -1]) for table in tables)
    else:
        rows, labels, new, truths = load_svmlight_files([train, test], multilabel=has_sets)
        rows, new = rows.toarray(), new.toarray()
    if has_sets:
        sets = MultiLabelBinarizer().fit(labels)
        labels, truths = sets.transform(labels), sets.transform(truths)
    found = {}
    for model in [LogisticRegression(max_iter=1000), LinearSVC()]:
        last = OneVsRestClassifier(model) if has_sets else model
        steps = Pipeline([("scale", StandardScaler()), ("model", last)])
        grid = {"model__estimator__C" if has_sets else "model__C": np.logspace(-3, 2, 11)}
        scoring = make_scorer(hamming_loss, greater_is_better=False)
        search = GridSearchCV(steps, grid, scoring=scoring).fit(rows, labels)
        found[type(model).__name__] = 1 - hamming_loss(truths, search.predict(new))
    return found


def texts(train: str, test: str) -> dict[str, Any]:
    """A linear SVM on the tf-idf of words and characters. Its time includes reading.

    A CSV file has classes, scored by accuracy. fastText's format has sets, scored by micro F1.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.metrics import f1_score
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.svm import LinearSVC

    has_sets = not train.endswith(".csv")

    def read(path: str) -> tuple[list[str], list[Any]]:
        with open(path, encoding="utf-8", newline="") as lines:
            if not has_sets:
                rows = list(csv.reader(lines))[1:]
                return [text for text, _ in rows], [label for _, label in rows]
            rows = [line.split() for line in lines]
        sets = [[word for word in row if word.startswith("__label__")] for row in rows]
        return [" ".join(row[len(own) :]) for row, own in zip(rows, sets, strict=True)], sets

    words = TfidfVectorizer(ngram_range=(1, 2))
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4))
    svm = OneVsRestClassifier(LinearSVC()) if has_sets else LinearSVC()
    tests, truths = read(test)
    started = time.perf_counter()
    inputs, labels = read(train)
    if has_sets:
        sets = MultiLabelBinarizer().fit(labels + truths)
        labels, truths = sets.transform(labels), sets.transform(truths)
    model = make_pipeline(make_union(words, characters), svm).fit(inputs, labels)
    seconds = time.perf_counter() - started
    # With one class for each text, this is the accuracy.
    return {"seconds": seconds, "score": f1_score(truths, model.predict(tests), average="micro")}


if __name__ == "__main__":
    jobs: dict[str, Any] = {
        job.__name__: job for job in [fit, stream, tag, classify, linear, texts]
    }
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
