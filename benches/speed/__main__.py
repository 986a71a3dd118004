"""Runs structmin in turns with its peers, and prints median ratios, memory and quality.

It builds the crate, and installs the peers into target/peers. A round takes about 25 minutes,
nearly all of them the peers'. The part `ranks` needs MPICH, and runs only if it is named.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = ["python-crfsuite", "scikit-learn", "PyMaxflow", "scipy"]
PANEL = ["panel", "labels", "l1", "tables"]
SCALING = ["cores", "batches"]
CONTESTS = ["quick", "defaults", "crf", "hinge", "multiclass"]
PARTS = [*CONTESTS, *PANEL, *SCALING, "oracles"]


def enter_environment(peers: list[str]) -> None:
    """Starts again in a Python that has the peers, unless this is it."""
    home = ROOT / "target" / "peers"
    if Path(sys.prefix).resolve() == home.resolve():
        return
    venv.create(home, with_pip=True)
    python = home / "bin" / "python"
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", *peers]
    subprocess.run([python, *install], check=True)
    os.execv(python, [str(python), *sys.argv])


def build(parts: list[str]) -> dict[str, Path]:
    """The binary, the two workers and the examples that are needed, by name."""
    targets = ["--bins", "--bench", "speed_worker", "--bench", "peer_worker", "--features=bench"]
    if "cores" in parts:
        targets += ["--example", "segmentation", "--example", "constituency_parsing"]
    if "ranks" in parts:
        targets += ["--example", "cluster", "--features=mpi"]
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", *targets]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return {m["target"]["name"]: Path(m["executable"]) for m in messages if m.get("executable")}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 benches/speed", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/data.md describes")
    parser.add_argument("--rounds", type=int, default=3, help="turns of the slow peers")
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "ranks"], default=PARTS)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    for name in ["conll2000/train.txt", "conll2000/test.txt", "ocr-letters/letter.data.gz"]:
        if not (args.data / name).is_file():
            parser.error(f"{args.data / name} is missing")
    enter_environment(PEERS)

    import contests
    import oracle_peers
    import panel
    import quick
    import scaling
    from measure import HEADER, Bench

    programs = build(args.only)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(programs, args.data, Path(folder), args.rounds)
        print(HEADER, flush=True)
        try:
            for part in args.only:
                if part != "oracles":
                    owner = next(
                        own for own in [contests, quick, panel, scaling] if hasattr(own, part)
                    )
                    getattr(owner, part)(bench)
        finally:
            print("", *bench.notes, sep="\n", flush=True)
    if "oracles" in args.only:
        print()
        oracle_peers.compare(programs["peer_worker"])


main()
