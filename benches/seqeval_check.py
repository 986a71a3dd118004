#!/usr/bin/env python3
"""Compares `structmin score` with seqeval on a file whose last two columns are truth and guess."""

import argparse
import json
import subprocess
from pathlib import Path

from seqeval.metrics import classification_report
from seqeval.scheme import BILOU, IOB1, IOB2, IOBES, IOE2

DEFAULT_BINARY = Path(__file__).resolve().parent.parent / "target" / "release" / "structmin"
SCHEMES = {"iob1": IOB1, "iob2": IOB2, "ioe2": IOE2, "bioes": IOBES}


def read(path: Path) -> tuple[list[list[str]], list[list[str]]]:
    blocks = [block.splitlines() for block in path.read_text().split("\n\n")]
    rows = [[line.split() for line in block if line.strip()] for block in blocks]
    truth, guess = (
        [[row[column] for row in block] for block in rows if block] for column in (-2, -1)
    )
    return truth, guess


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tagged", type=Path, help="the output of `structmin predict`")
    parser.add_argument("--binary", type=Path, default=DEFAULT_BINARY)
    args = parser.parse_args()
    truth, guess = read(args.tagged)
    is_bilou = any(tag.startswith("U-") for tags in truth for tag in tags)
    for flags in ([], ["--strict"]):
        command = [args.binary, "score", args.tagged, "--json", *flags]
        ours = json.loads(subprocess.check_output(command))
        scheme = BILOU if is_bilou else SCHEMES[ours["scheme"]]
        mode = {"mode": "strict", "scheme": scheme} if flags else {}
        theirs = classification_report(truth, guess, output_dict=True, zero_division=0, **mode)
        rows = {"micro avg": ours} | {row["label"]: row for row in ours["per_type"]}
        worst = max(
            abs(row[own] - theirs[name][other])
            for name, row in rows.items()
            for own, other in [("precision",) * 2, ("recall",) * 2, ("f1", "f1-score")]
        )
        print(f"{'strict' if flags else 'lenient'}: F1 {ours['f1']:.6f}, differing by {worst:.0e}")
        if worst > 1e-12:
            raise SystemExit("structmin and seqeval disagree")


if __name__ == "__main__":
    main()
