"""What more cores and more ranks bring, and what they cost in passes."""

from collections.abc import Callable
from functools import partial
from statistics import median

from contests import QUICK_ROUNDS
from measure import Bench, print_row, run

LOOPBACK = ["mpiexec", "-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo", "-n"]

SMALL_SETS = [
    "usaddress/train.txt",
    "digits/train.svm",
    "emotions/train.svm.gz",
    "wine-quality/red-train.csv",
]

# Each is trained to a gap of 1%, at the λ of the rule.
PROBLEMS = [
    ("conll2000/train.txt", "hinge"),
    ("conll2000/train.txt", "log"),
    ("usaddress/train.txt", "hinge"),
    ("usaddress/train.txt", "log"),
    ("digits/train.svm", "hinge"),
    ("digits/train.svm", "log"),
]

# Four examples keep a core busy, so the last three are for 8, 32 and 128 cores.
BATCHES = [1, 32, 128, 512]
RANKS = [1, 2, 4, 8, 16]


def in_turns(
    work: str, rounds: int, seconds: Callable[[int], float], targets: tuple[float, float]
) -> None:
    one, two = zip(*((seconds(1), seconds(2)) for _ in range(rounds)), strict=True)
    print_row(work, ("one core", list(one)), {2: list(two)}, "s", targets)


def cores(bench: Bench) -> None:
    def example(name: str, data: str, threads: int) -> float:
        program = bench.programs[name]
        return run("env", f"RAYON_NUM_THREADS={threads}", program, bench.data / data).seconds

    def train(data: str, threads: int) -> float:
        return bench.train(bench.data / data, f"--threads {threads}").seconds

    for own in [("segmentation", "weizmann-horses"), ("constituency_parsing", "craft-const")]:
        in_turns(f"`{own[0]}`", bench.rounds, partial(example, *own), (1.7, 1.9))
    for data in SMALL_SETS:
        in_turns(f"Defaults on {data}", QUICK_ROUNDS, partial(train, data), (0.97, 1))


def batches(bench: Bench) -> None:
    for data, loss in PROBLEMS:
        options = f"--loss {loss} --no-search --tol 0.01"
        sizes = ["", *(f"--batch {size}" for size in BATCHES)]
        runs = [bench.train(bench.data / data, f"{options} {size}").result for size in sizes]
        passes = ", ".join(f"{own['oracle_passes']:.0f}" for own in runs)
        bench.notes.append(f"- {data}, {loss}: {passes} passes, by default and at {BATCHES}.")


def ranks(bench: Bench) -> None:
    found: dict[int, list[float]] = {1: [], 2: []}

    def cuts(count: int) -> float:
        program, data = bench.programs["cluster"], bench.data / "weizmann-horses"
        result = run("env", "RAYON_NUM_THREADS=1", *LOOPBACK, count, program, data).result
        found[count].append(result["passes"])
        return float(result["seconds"])

    in_turns("Cuts to a gap of 1%, on ranks of one thread", bench.rounds, cuts, (1.4, 1.8))
    bench.notes.append(f"- Cuts: {median(found[1]):.0f} passes, and {median(found[2]):.0f} on two.")
    for data, loss in PROBLEMS:
        command = [bench.programs["structmin"], "train", bench.data / data, "-o", bench.model]
        options = f"--cluster --threads 1 --loss {loss} --tol 0.01 --json --quiet".split()
        # Sixteen copies of the largest weights would not fit in one machine.
        for count in RANKS[:3] if data.startswith("conll") else RANKS:
            result = run(*LOOPBACK, count, *command, *options).result
            bench.notes.append(
                f"- {data}, {loss}, {count} ranks: {result['oracle_passes']:.0f} passes,"
                f" {result['cluster']['bytes_reduced'] / 1e6:,.1f} MB reduced by each,"
                f" {result['seconds']:.1f} s."
            )
