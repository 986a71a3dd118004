"""Our defaults against the peers' quickest settings of equal quality."""

import json
from pathlib import Path

from contests import alternate, chunking, f1, figures, seconds
from measure import Bench, print_row, run
from peers import sequences

PASSIVE_AGGRESSIVE = json.dumps({"algorithm": "pa", "max_iterations": 10})


def quick(bench: Bench) -> None:
    tagging(bench)
    texts(bench)


def score(bench: Bench, test: object, key: str) -> float:
    """Of the model that was trained last."""
    return float(run(bench.programs["structmin"], "eval", bench.model, test, "--json").result[key])


def tagging(bench: Bench) -> None:
    train, test, _ = chunking(bench)
    features, test_features = bench.features(train), bench.features(test)
    model = bench.folder / "crfsuite.model"
    ours, theirs = alternate(
        bench.rounds,
        lambda threads: bench.train(train, threads),
        lambda _: bench.peer("fit", features, model, PASSIVE_AGGRESSIVE),
    )
    times = figures(ours, lambda done: done.seconds)
    peer = ("CRFsuite, 10 passive-aggressive epochs", seconds(theirs))
    print_row("conll2000, all defaults", peer, times, "s", (6, 10))
    truths = [labels for _, labels in sequences(test_features)]
    their_f1 = f1(truths, bench.peer("tag", test_features, model).result["labels"])
    bench.notes.append(f"- conll2000: F1 {score(bench, test, 'f1'):.4f}, against {their_f1:.4f}.")


def texts(bench: Bench) -> None:
    for name, suffix, key in [("banking77", "csv", "accuracy"), ("cooking", "txt", "f1")]:
        train, test = (bench.data / name / f"{split}.{suffix}" for split in ["train", "test"])
        classify(bench, name, (train, test), key)


def classify(bench: Bench, name: str, splits: tuple[Path, Path], key: str) -> None:
    ours, theirs = alternate(
        bench.rounds,
        lambda threads: bench.train(splits[0], threads),
        lambda _: bench.peer("texts", *splits),
    )
    times = figures(ours, lambda done: done.seconds)
    peer = ("tf-idf and LinearSVC", seconds(theirs))
    print_row(f"{name}, all defaults", peer, times, "s", (2, 5))
    own, other = score(bench, splits[1], key), theirs[-1].result["score"]
    bench.notes.append(f"- {name}: {key} {own:.4f}, against {other:.4f}.")
