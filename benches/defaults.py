#!/usr/bin/env python3
"""Shows that one set of defaults serves unlike data: the passes to a proved gap, at three lambdas.

Each data set is a file that `structmin train` reads. A LIBSVM file (its first label only) or a
CSV file with semicolons (the label last) is first rewritten as sequences of one item, unscaled.
"""

import argparse
import csv
import gzip
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

DEFAULT_BINARY = Path(__file__).resolve().parent.parent / "target" / "release" / "structmin"
LAMBDAS_TIMES_N = [0.01, 1.0, 100.0]
TOLERANCES = {"hinge": 0.01, "log": 0.001}


def as_sequences(path: Path, folder: Path) -> Path:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if ".svm" in path.suffixes:
        rows = [line.split() for line in content.decode().splitlines()]
        items = [[row[0].split(",")[0], *row[1:]] for row in rows]
    elif ".csv" in path.suffixes:
        rows = list(csv.reader(content.decode().splitlines(), delimiter=";"))[1:]
        items = [[row[-1], "bias", *(f"{k}:{x}" for k, x in enumerate(row[:-1]))] for row in rows]
    else:
        return path
    converted = folder / "sequences"
    converted.write_text("@weight:1\n" + "".join("\t".join(item) + "\n\n" for item in items))
    return converted


def train(binary: Path, data: Path, folder: Path, options: str) -> Any:  # noqa: ANN401
    command: list[str | Path] = [binary, "train", data, "-o", folder / "model", "--json", "-q"]
    return json.loads(subprocess.check_output(command + list(options.split())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--binary", type=Path, default=DEFAULT_BINARY)
    parser.add_argument("--passes", type=int, default=1500, help="the budget of each run")
    args = parser.parse_args()
    print("Passes (seconds) at lambda n =", *LAMBDAS_TIMES_N)
    for path in args.data:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            data = as_sequences(path, folder)
            examples = train(args.binary, data, folder, "--passes 1")["examples"]
            for loss, tolerance in TOLERANCES.items():
                cells = []
                for times_n in LAMBDAS_TIMES_N:
                    options = f"--loss {loss} --lambda {times_n / examples} --tol {tolerance}"
                    run = train(args.binary, data, folder, f"{options} --passes {args.passes}")
                    mark = "" if run["stop"] == "converged" else ">"
                    cells.append(f"{mark}{run['oracle_passes']:.0f} ({run['seconds']:.1f})")
                print(f"{path.parent.name}/{path.name}", loss, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
