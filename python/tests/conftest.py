import json
import os
import random
import signal
import subprocess

import pytest

LABELS = ["B-X", "I-X", "O"]

# A background job ignores Ctrl-C, and the tests that press it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def generate(count, seed):
    """`I-X` never follows `O`. `level` sums to below 0 for `B-X`, and `odd` to 0 for `O`."""
    generator = random.Random(seed)
    X, y = [], []
    for _ in range(count):
        labels = []
        for _ in range(generator.randint(1, 7)):
            labels.append(generator.choice(LABELS if labels and labels[-1] != "O" else LABELS[::2]))
        hints = [
            LABELS.index(own) if generator.random() < 0.6 else generator.randrange(9)
            for own in labels
        ]
        X.append(
            [
                {
                    "bias": 1.0,
                    "word": f"wörd:{hint}",
                    "rare": str(generator.randrange(60)),
                    "odd": hint == 8 and label != "O",
                    "level": generator.gauss(LABELS.index(label) - 0.5, 1),
                    "more": {"letters": [str(hint % 2), "any"], "count": hint % 3},
                }
                for label, hint in zip(labels, hints, strict=True)
            ]
        )
        y.append(labels)
    return X, y


@pytest.fixture(scope="session")
def train():
    return generate(80, 1)


@pytest.fixture(scope="session")
def held_out():
    return generate(30, 2)


@pytest.fixture
def shell(tmp_path):
    """Runs the command line in the test's folder, and reads its lines of JSON."""
    binary = os.environ.get("STRUCTMIN_BINARY")
    if binary is None:
        pytest.skip("STRUCTMIN_BINARY is not set")

    def run(*arguments):
        command = [binary, *map(str, arguments), "--json", "--quiet"]
        output = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout
        return [json.loads(line) for line in output.splitlines()]

    return run
