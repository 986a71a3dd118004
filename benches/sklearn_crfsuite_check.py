"""Runs one sklearn-crfsuite script under both imports, and prints times and scores.

`python3 benches/sklearn_crfsuite_check.py DIR` needs `pip install './python[test]' seqeval`.
It also opens CRFsuite's models, and counts the test tokens that then get another tag.
"""

import sys
import tempfile
import time
from pathlib import Path

import sklearn_crfsuite
import structmin
from seqeval.metrics import f1_score

Features = dict[str, str | float | bool]


def features(rows: list[list[str]], place: int) -> Features:
    own: Features = {"bias": 1.0, "ending": rows[place][0][-3:], "last two": rows[place][0][-2:]}
    for offset in [-1, 0, 1]:
        if not 0 <= place + offset < len(rows):
            own[f"{offset}:border"] = True
            continue
        word, *tags, _ = rows[place + offset]
        own[f"{offset}:word"] = word.lower()
        own[f"{offset}:upper"] = word.isupper()
        own[f"{offset}:title"] = word.istitle()
        own[f"{offset}:digits"] = word.isdigit()
        for tag in tags:
            own[f"{offset}:tag"], own[f"{offset}:class"] = tag, tag[:2]
    return own


def read(path: Path) -> tuple[list[list[Features]], list[list[str]]]:
    blocks = path.read_text(encoding="utf-8").strip().split("\n\n")
    sentences = [[line.split() for line in block.splitlines()] for block in blocks]
    tokens = [[features(rows, place) for place in range(len(rows))] for rows in sentences]
    return tokens, [[row[-1] for row in rows] for rows in sentences]


def compare(folder: Path, model: str) -> None:
    train, (tokens, tags) = read(folder / "train.txt"), read(folder / "test.txt")
    guesses = {}
    for package in [structmin, sklearn_crfsuite]:
        crf = package.CRF(
            c1=0.1, c2=0.1, max_iterations=100, all_possible_transitions=True, model_filename=model
        )
        started = time.perf_counter()
        crf.fit(*train)
        fitted = time.perf_counter()
        guesses[package] = list(crf.predict(tokens))
        print(
            f"{folder.name}, {package.__name__}: fit {fitted - started:.2f} s, "
            f"predict {time.perf_counter() - fitted:.3f} s, accuracy {crf.score(tokens, tags):.4f}"
        )
        if folder.name == "conll2000":
            print(f"  chunk F1 {f1_score(tags, guesses[package]):.4f}")
    pairs = zip(structmin.load(model).predict(tokens), guesses[sklearn_crfsuite], strict=True)
    changed = sum(a != b for ours, theirs in pairs for a, b in zip(ours, theirs, strict=True))
    print(f"  CRFsuite's model gives {changed} of {sum(map(len, tags))} tokens another tag here")


if len(sys.argv) != 2:
    sys.exit(__doc__)
with tempfile.TemporaryDirectory() as scratch:
    for name in ["conll2000", "usaddress"]:
        compare(Path(sys.argv[1]) / name, f"{scratch}/{name}")
