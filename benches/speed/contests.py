"""The rows of the table. In each round we run on one thread, then the peer, then we on two."""

import gzip
import json
from collections.abc import Callable
from pathlib import Path
from statistics import median

from measure import Bench, Figures, Run, print_row, ratio, run
from peers import sequences

# Rounds of the contests that take seconds.
QUICK_ROUNDS = 7

LEAST_F1 = 0.936

ALL_PAIRS = json.dumps({"feature.possible_states": 1, "feature.possible_transitions": 1})

# BCFW is stopped after this many times our seconds, which is past the aim.
PATIENCE = 25

Runs = dict[int, list[Run]]


def alternate(
    rounds: int, ours: Callable[[str], Run], peer: Callable[[Run], Run]
) -> tuple[Runs, list[Run]]:
    """`ours` gets the option for its threads, and `peer` our run of that round."""
    own: Runs = {1: [], 2: []}
    theirs = []
    for _ in range(rounds):
        own[1].append(ours("--threads 1"))
        theirs.append(peer(own[1][-1]))
        own[2].append(ours("--threads 2"))
    return own, theirs


def figures(runs: Runs, figure: Callable[[Run], float | None]) -> Figures:
    def known(done: Run) -> float:
        value = figure(done)
        if value is None:
            raise SystemExit(f"structmin missed its target: {done.output}")
        return value

    return {threads: list(map(known, own)) for threads, own in runs.items()}


def seconds(runs: list[Run]) -> list[float]:
    return [done.result["seconds"] for done in runs]


def chunks(labels: list[str]) -> set[tuple[int, int, str]]:
    """IOB chunks by conlleval's rules, written apart from structmin's own count."""
    found = set()
    start, kind = 0, None
    for position, label in enumerate([*labels, "O"]):
        prefix, _, new_kind = label.partition("-")
        if prefix != "I" or new_kind != kind:
            if kind is not None:
                found.add((start, position, kind))
            start, kind = position, None if prefix == "O" else new_kind
    return found


def f1(truths: list[list[str]], guesses: list[list[str]]) -> float:
    pairs = [(chunks(truth), chunks(guess)) for truth, guess in zip(truths, guesses, strict=True)]
    right = sum(len(truth & guess) for truth, guess in pairs)
    return 2 * right / sum(len(truth) + len(guess) for truth, guess in pairs)


def chunking(bench: Bench) -> tuple[Path, Path, int]:
    """The two splits, and the number of training sentences."""
    train, test = bench.data / "conll2000/train.txt", bench.data / "conll2000/test.txt"
    return train, test, len(train.read_text().strip().split("\n\n"))


def defaults(bench: Bench) -> None:
    """Training with all defaults, and then everything that needs the trained models."""
    train, test, _ = chunking(bench)
    features, test_features = bench.features(train), bench.features(test)
    peer_model = bench.folder / "crfsuite.model"
    ours, theirs = alternate(
        bench.rounds,
        lambda threads: bench.train(train, threads),
        lambda _: bench.peer("fit", features, peer_model, "{}"),
    )
    truths = [labels for _, labels in sequences(test_features)]
    lines = run(bench.programs["structmin"], "predict", bench.model, test, "--json").output
    our_f1 = f1(truths, [json.loads(line)["labels"] for line in lines.splitlines()])
    their_f1 = f1(truths, bench.peer("tag", test_features, peer_model).result["labels"])
    if our_f1 < LEAST_F1:
        raise SystemExit(f"the test F1 is only {our_f1}")

    name, times = "CRFsuite", figures(ours, lambda done: done.seconds)
    print_row("Raw file to a model, all defaults", (name, seconds(theirs)), times, "s", (70, 120))
    print_row("The same", ("one thread", times[1]), {2: times[2]}, "s", (1.5, 1.8))
    peaks, our_peaks = [done.peak_mib for done in theirs], figures(ours, lambda r: r.peak_mib)
    print_row("Peak memory, all defaults", (name, peaks), our_peaks, "MiB", is_share=True)
    size, our_size = (path.stat().st_size / 1e6 for path in [peer_model, bench.model])
    print_row("Default model", (name, [size]), {1: [our_size]}, "MB", (1, 1 / 3), is_share=True)
    bench.notes.append(
        f"- The defaults reach a test F1 of {our_f1:.4f}; CRFsuite's {their_f1:.4f}."
    )

    tagging(bench, test, peer_model, test_features, sum(map(len, truths)))
    calls = bench.worker("top-k", bench.model, test)
    viterbi, top = ([1e6 * s / len(truths) for s in calls[k]["1"]] for k in ["viterbi", "top-5"])
    print_row("Top-5 of a chain", ("our Viterbi", viterbi), {1: top}, "µs", (2, 1.3), is_share=True)
    threads(bench, train)


def tagging(bench: Bench, test: Path, peer_model: Path, features: Path, tokens: int) -> None:
    times: dict[str, list[float]] = {"columns": [], "text": [], "crfs": [], "CRFsuite": []}
    for _ in range(QUICK_ROUNDS):
        found = {
            name: own["1"][0]
            for name, own in bench.worker("tag", bench.model, test, peer_model).items()
        }
        found["CRFsuite"] = bench.peer("tag", features, peer_model).result["seconds"]
        for name, took in found.items():
            times[name].append(1e6 * took / tokens)
    faster = min(["crfs", "CRFsuite"], key=lambda name: median(times[name]))
    peer = (faster, times[faster])
    print_row("Tagging a token", peer, {1: times["columns"]}, "µs", (9, 15))
    print_row("The same, with parsing and writing", peer, {1: times["text"]}, "µs")
    rate = {name: f"{round(1e6 / median(own), -3):,.0f}" for name, own in times.items()}
    bench.notes.append(
        f"- Tokens a second: {rate['columns']} for structmin, {rate['crfs']} for crfs and"
        f" {rate['CRFsuite']} for CRFsuite."
    )


def threads(bench: Bench, train: Path) -> None:
    found = bench.worker("threads", bench.model, train)
    for job, work in [
        ("pass", "Full pass of the log loss"),
        ("prediction", "Prediction of a file"),
    ]:
        one, two = ([1e3 * s for s in found[job][count]] for count in "12")
        print_row(work, ("one thread", one), {2: two}, "ms", (1.7, 1.9))
    work, took = found.pop("work"), {job: median(own["1"]) for job, own in found.items()}
    gain = {job: ratio(own["1"], own["2"]) for job, own in found.items()}
    bandwidth, flops = (
        work["stream bytes"] / took["stream"],
        work["multiply flops"] / took["multiply"],
    )
    bench.notes += [
        f"- One core reads {bandwidth / 1e9:.1f} GB/s and multiplies matrices at"
        f" {flops / 1e9:.0f} GFLOP/s. Two gain {gain['stream']:.2f}× and {gain['multiply']:.2f}×.",
        f"- A full pass moves at least {work['pass bytes'] / 1e6:.0f} MB and does"
        f" {work['pass flops'] / 1e9:.2f} GFLOP, which would take"
        f" {1e3 * work['pass bytes'] / bandwidth:.0f} ms and {1e3 * work['pass flops'] / flops:.0f}"
        f" ms. It takes {1e3 * took['pass']:.0f} ms, and {1e3 * took['cached pass']:.0f} ms if all"
        " features share a few rows that stay in the cache.",
    ]


def certify(bench: Bench, data: Path, options: str, name: str, share: float) -> float:
    """The objective that is surely within `share` of the optimum, from a run that is not timed."""
    reference = bench.train(data, f"{options} --tol {share / 10}").result
    low, high = reference["lower_bound"], reference["objective"]
    bench.notes.append(f"- The optimum of {name} lies in [{low:.6f}, {high:.6f}].")
    return float((1 + share) * low)


def crf(bench: Bench) -> None:
    train, _, examples = chunking(bench)
    features = bench.features(train)
    options = f"--raw-features --loss log --lambda {2 / examples}"
    target = certify(bench, train, options, "the CRF", 1e-3)
    ours, theirs = alternate(
        bench.rounds,
        lambda threads: bench.train(train, f"{options} --tol 1e-3 {threads}"),
        lambda _: bench.peer("fit", features, bench.folder / "all.model", ALL_PAIRS, target),
    )
    name = "CRFsuite, all pairs"
    peer, times = (name, seconds(theirs)), figures(ours, lambda done: done.seconds_to(target))
    print_row("The CRF to 0.1% of its optimum", peer, times, "s", (12, 30))
    whole = figures(ours, lambda done: done.seconds)
    print_row("The same, proved and saved", peer, whole, "s", (40, 80))
    peaks, our_peaks = [done.peak_mib for done in theirs], figures(ours, lambda r: r.peak_mib)
    print_row("Peak memory, that CRF", (name, peaks), our_peaks, "MiB", (0.5, 0.25), is_share=True)
    passes = next(p["passes"] for p in ours[1][0].trace if p["objective"] <= target)
    bench.notes.append(
        f"  We get within 0.1% in {passes:.0f} passes, and prove it in"
        f" {ours[1][0].result['oracle_passes']:.0f}. CRFsuite gets there in"
        f" {theirs[0].result['iterations']} iterations."
    )


def hinge(bench: Bench) -> None:
    train, _, examples = chunking(bench)
    options = f"--raw-features --loss hinge --lambda {1 / examples}"
    target = certify(bench, train, options, "the hinge", 1e-2)
    baseline = f"{options} --solver bcfw --batch 1 --tol 0.01 --passes 1e6 --threads 2"
    ours, theirs = alternate(
        bench.rounds,
        lambda threads: bench.train(train, f"{options} --tol 0.009 {threads}"),
        lambda own: bench.train(train, baseline, PATIENCE * own.seconds),
    )
    reached = [done.seconds_to(target) for done in theirs]
    times = [took or done.trace[-1]["seconds"] for took, done in zip(reached, theirs, strict=True)]
    print_row(
        "The hinge to 1% of its optimum",
        ("our BCFW", times),
        figures(ours, lambda done: done.seconds_to(target)),
        "s",
        (5, 20),
        is_cut_short=None in reached,
    )
    last = theirs[-1].result
    bench.notes.append(
        f"  We prove 0.9% in {ours[1][0].result['oracle_passes']:.0f} passes. BCFW ends at"
        f" {last['objective']:.6f} after {last['oracle_passes']:.0f}."
    )


def multiclass(bench: Bench) -> None:
    data = bench.folder / "letters.svm"
    with gzip.open(bench.data / "ocr-letters/letter.data.gz", "rt") as lines:
        letters = [row for row in map(str.split, lines) if row and row[5] == "1"]
    with data.open("w") as out:
        for row in letters:
            pixels = (f"{index}:1" for index, pixel in enumerate(row[6:], 1) if pixel == "1")
            print(ord(row[1]) - ord("a"), *pixels, file=out)
    options = f"--raw-features --loss hinge --lambda {1 / len(letters)}"
    target = certify(bench, data, options, "the letters", 1e-3)
    # The peer gets the loosest tolerance that is enough.
    for tolerance in (0.1 * 0.8**step for step in range(40)):
        if bench.peer("classify", data, tolerance).result["objective"] <= target:
            break
    else:
        raise SystemExit(f"scikit-learn stays above the objective {target}")
    ours, theirs = alternate(
        QUICK_ROUNDS,
        lambda threads: bench.train(data, f"{options} --tol 9e-4 {threads}"),
        lambda _: bench.peer("classify", data, tolerance),
    )
    times = figures(ours, lambda done: done.seconds_to(target))
    print_row(
        "Letters to 0.1% of the optimum", ("scikit-learn", seconds(theirs)), times, "s", (1, 3)
    )
    bench.notes.append(
        f"  We reach {ours[1][0].result['objective']:.6f}. At its tolerance {tolerance:.2g},"
        f" scikit-learn reaches {theirs[0].result['objective']:.6f}."
    )
