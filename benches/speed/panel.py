"""Our defaults against the peers' usual settings, on features that we did not choose."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from contests import f1
from measure import Bench, Run, print_row, run
from peers import sequences

# The two splits, and whether the labels are chunk tags.
CORPORA = {
    "conll2000": ("train.txt", "test.txt", True),
    "wnut17": ("wnut17train.conll", "emerging.test.annotated", True),
    "atis": ("train.txt", "test.txt", True),
    "usaddress": ("train.txt", "test.txt", False),
    "ud-morph": ("train.txt", "test.txt", False),
}

TABLES = {
    "digits": ("digits/train.svm", "digits/test.svm"),
    "scene": ("scene/train.svm.gz", "scene/test.svm.gz"),
    "emotions": ("emotions/train.svm.gz", "emotions/test.svm.gz"),
    "red wine": ("wine-quality/red-train.csv", "wine-quality/red-test.csv"),
    "white wine": ("wine-quality/white-train.csv", "wine-quality/white-test.csv"),
}

# The settings of sklearn-crfsuite's tutorial.
TUTORIAL = {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "feature.possible_transitions": 1}

# On hundreds of labels, CRFsuite's time is extrapolated from so many iterations.
FEW_ITERATIONS = 4


def attributes(tokens: list[list[str]], position: int) -> Iterator[str]:
    """What people usually write: the word, its case and its tag for three tokens, and suffixes."""
    word = tokens[position][0]
    yield from ["bias", "suffix2=" + word[-2:], "suffix3=" + word[-3:]]
    if word.isdigit():
        yield "number"
    for side, place in zip("<=>", range(position - 1, position + 2), strict=True):
        if place in (-1, len(tokens)):
            yield side + "edge"
            continue
        text, *tags, _ = tokens[place]
        yield f"{side}word={text.lower()}"
        yield from (side + test.__name__ for test in (str.istitle, str.isupper) if test(text))
        for tag in tags:
            yield from [f"{side}tag={tag}", f"{side}tag2={tag[:2]}"]


def featurise(bench: Bench, corpus: str) -> tuple[Path, Path]:
    """The training and the test split in CRFsuite's format."""
    paths = bench.folder / "panel.train", bench.folder / "panel.test"
    for path, name in zip(paths, CORPORA[corpus][:2], strict=True):
        text = (bench.data / corpus / name).read_text(encoding="utf-8")
        with path.open("w", encoding="utf-8") as out:
            for block in re.split(r"\n[ \t\n]*\n", text.strip()):
                tokens = [re.findall(r"[^ \t]+", line) for line in block.split("\n")]
                for position, token in enumerate(tokens):
                    names = "\t".join(attributes(tokens, position))
                    print(token[-1], re.sub(r"([\\:])", r"\\\1", names), sep="\t", file=out)
                print(file=out)
    return paths


def score(corpus: str, test: Path, guesses: list[list[str]]) -> float:
    truths = [labels for _, labels in sequences(test)]
    if CORPORA[corpus][2]:
        return f1(truths, guesses)
    pairs = (zip(*both, strict=True) for both in zip(truths, guesses, strict=True))
    return sum(truth == guess for pair in pairs for truth, guess in pair) / sum(map(len, truths))


def predict(bench: Bench, test: Path) -> tuple[Run, list[list[str]]]:
    done = run(bench.programs["structmin"], "predict", bench.model, test, "--json", "--threads=1")
    return done, [json.loads(line)["labels"] for line in done.output.splitlines()]


def panel(bench: Bench) -> None:
    model = bench.folder / "crfsuite.model"
    for corpus in list(CORPORA)[:-1]:
        train, test = featurise(bench, corpus)
        bench.peer("fit", train, model, "{}")
        plain = score(corpus, test, bench.peer("tag", test, model).result["labels"])
        ours, theirs = [], []
        for _ in range(bench.rounds):
            ours.append(bench.train(train, "--threads 1").seconds)
            theirs.append(bench.peer("fit", train, model, json.dumps(TUTORIAL)).result["seconds"])
        tutorial = score(corpus, test, bench.peer("tag", test, model).result["labels"])
        print_row(f"{corpus}, no options", ("CRFsuite, tutorial", theirs), {1: ours}, "s", (5, 20))
        bench.notes.append(
            f"- {corpus}: we score {score(corpus, test, predict(bench, test)[1]):.4f}. CRFsuite"
            f" scores {plain:.4f} by default, and {tutorial:.4f} as in the tutorial."
        )


def labels(bench: Bench) -> None:
    """Hundreds of labels."""
    (train, test), model = featurise(bench, "ud-morph"), bench.folder / "crfsuite.model"
    ours = bench.train(train, "--threads 1")
    settings = TUTORIAL | {"max_iterations": FEW_ITERATIONS}
    theirs = bench.peer("fit", train, model, json.dumps(settings))
    # The first iteration has a long line search.
    hundred = 100 * median(theirs.result["iteration_seconds"][1:])
    peer = ("CRFsuite, 100 iterations", [hundred])
    print_row("ud-morph, no options", peer, {1: [ours.seconds]}, "s", (20, 100))
    tagging, guesses = predict(bench, test)
    for work, own, other in [
        ("training", ours, theirs),
        ("tagging", tagging, bench.peer("stream", test, model)),
    ]:
        peak, peer = {1: [own.peak_mib]}, ("CRFsuite", [other.peak_mib])
        print_row(f"ud-morph, peak memory in {work}", peer, peak, "MiB", (2, 1), is_share=True)
    bench.notes.append(f"- ud-morph: our accuracy is {score('ud-morph', test, guesses):.4f}.")


def l1(bench: Bench) -> None:
    """The same elastic net: we run until 0.1% is proved, and CRFsuite until it is as low."""
    train, _ = featurise(bench, "wnut17")
    examples = sum(1 for _ in sequences(train))
    for c1, c2, pairs in [(0.1, 0.1, "seen"), (0.1, 0.1, "all"), (1.0, 0.0, "seen")]:
        penalty = f"--l1 {c1 / examples} --lambda {2 * c2 / examples} --pairs {pairs}"
        ours = bench.train(train, f"--loss log {penalty} --tol 1e-3 --passes 3000 --threads 1")
        low, high = ours.result["lower_bound"], ours.result["objective"]
        settings = TUTORIAL | {"c1": c1, "c2": c2, "max_iterations": 3000, "delta": 0, "epsilon": 0}
        settings["feature.possible_states"] = int(pairs == "all")
        target = 1.001 * high
        theirs = bench.peer("fit", train, bench.model, json.dumps(settings), target).result
        name, took = f"c1 = {c1:g}, c2 = {c2:g}, {pairs} pairs", ours.seconds_to(target)
        assert took is not None
        print_row(f"{name}, to 0.1%", ("CRFsuite", [theirs["seconds"]]), {1: [took]}, "s")
        bench.notes.append(
            f"- {name}: the optimum lies in [{low:.6f}, {high:.6f}], proved in {ours.seconds:.1f} s"
            f" with {ours.result['nonzero_weights']:,} weights."
        )


def tables(bench: Bench) -> None:
    for name, files in TABLES.items():
        train, test = (bench.data / file for file in files)
        task = bench.train(train, "--threads 1").result["task"]
        ours = run(bench.programs["structmin"], "eval", bench.model, test, "--json").result
        right = 1 - ours["hamming_loss"] if task == "multilabel" else ours["accuracy"]
        theirs = bench.peer("linear", train, test, task).result
        others = ", ".join(f"{model} {accuracy:.4f}" for model, accuracy in theirs.items())
        bench.notes.append(f"- {name}: we get {right:.4f} of the labels right; {others}.")
