#!/usr/bin/env python3
"""Shows that one set of defaults serves unlike data: the passes to a proved gap, at three lambdas.

Each data set is a file that `structmin train` reads. A LIBSVM or CSV file is left unscaled.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

DEFAULT_BINARY = Path(__file__).resolve().parent.parent / "target" / "release" / "structmin"
LAMBDAS_TIMES_N = [0.01, 1.0, 100.0]
TOLERANCES = {"hinge": 0.01, "log": 0.001}


def train(binary: Path, data: Path, folder: Path, options: str) -> Any:  # noqa: ANN401
    command: list[str | Path] = [binary, "train", data, "-o", folder / "model", "--json", "-q"]
    if {".svm", ".csv"} & set(data.suffixes):
        command.append("--raw-features")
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
            examples = train(args.binary, path, folder, "--passes 1")["examples"]
            for loss, tolerance in TOLERANCES.items():
                cells = []
                for times_n in LAMBDAS_TIMES_N:
                    options = f"--loss {loss} --lambda {times_n / examples} --tol {tolerance}"
                    run = train(args.binary, path, folder, f"{options} --passes {args.passes}")
                    mark = "" if run["stop"] == "converged" else ">"
                    cells.append(f"{mark}{run['oracle_passes']:.0f} ({run['seconds']:.1f})")
                print(f"{path.parent.name}/{path.name}", loss, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
