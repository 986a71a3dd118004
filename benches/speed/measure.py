"""Runs a program, takes its time and memory, and prints a row of the table."""

import json
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

HEADER = """\
| Work | Peer | Peer's | Ours | On two threads | Ratio | On two threads | Must | Aim |
|---|---|---|---|---|---|---|---|---|"""

# Our figures, one for each round, by the number of threads.
Figures = dict[int, list[float]]


@dataclass
class Run:
    output: str
    seconds: float
    peak_mib: float
    trace: list[dict[str, Any]] = field(default_factory=list)

    @property
    def result(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(self.output)
        return found

    def seconds_to(self, objective: float) -> float | None:
        """When it first had weights that good."""
        return next((p["seconds"] for p in self.trace if p["objective"] <= objective), None)


def run(*command: object, interrupt_after: float = threading.TIMEOUT_MAX) -> Run:
    words = list(map(str, command))
    launcher = [sys.executable, "-I", "-S", str(Path(__file__).with_name("launch.py"))]
    with subprocess.Popen(launcher + words, stdout=subprocess.PIPE, text=True) as process:
        alarm = threading.Timer(interrupt_after, process.send_signal, [signal.SIGINT])
        alarm.daemon = True
        alarm.start()
        output, _, figures = process.communicate()[0].rpartition("\n")
        alarm.cancel()
    is_cut_short = interrupt_after < threading.TIMEOUT_MAX
    if process.returncode not in (0, 128 + signal.SIGINT if is_cut_short else 0):
        sys.exit(f"failed: {' '.join(words)}")
    seconds, peak_mib = map(float, figures.split())
    return Run(output, seconds, peak_mib)


@dataclass
class Bench:
    programs: dict[str, Path]
    data: Path
    folder: Path
    rounds: int
    notes: list[str] = field(default_factory=list)

    @property
    def model(self) -> Path:
        """The one that was trained last."""
        return self.folder / "structmin.model"

    def train(self, data: Path, options: str, limit: float = threading.TIMEOUT_MAX) -> Run:
        trace = self.folder / "trace"
        command = [self.programs["structmin"], "train", data, "-o", self.model, "--trace", trace]
        done = run(*command, "--json", "--quiet", *options.split(), interrupt_after=limit)
        for path in (trace, self.model):
            partial = path.with_name(f"{path.name}.partial")
            if partial.exists():
                partial.replace(path)
        done.trace = [json.loads(line) for line in trace.read_text().splitlines()]
        return done

    def features(self, data: Path) -> Path:
        """What structmin extracts from `data`, as a file for the peers."""
        path = self.folder / f"{data.stem}.features"
        with path.open("wb") as out:
            subprocess.run([self.programs["structmin"], "features", data], stdout=out, check=True)
        return path

    def peer(self, *arguments: object) -> Run:
        return run(sys.executable, Path(__file__).with_name("peers.py"), *arguments)

    def worker(self, *arguments: object) -> dict[str, Any]:
        return run(self.programs["speed_worker"], *arguments).result


def ratio(above: list[float], below: list[float]) -> float:
    """The median over the rounds."""
    return median(a / b for a, b in zip(above, below, strict=True))


def print_row(
    work: str,
    peer: tuple[str, list[float]],
    ours: Figures,
    unit: str,
    targets: tuple[float, float] | None = None,
    *,
    is_share: bool = False,
    is_cut_short: bool = False,
) -> None:
    """The ratio is the peer's figure over ours, or for a share, ours over the peer's.

    The targets are for our most threads.
    """
    name, theirs = peer
    sign, mark = ("≤ " if is_share else ""), ("over " if is_cut_short else "")

    def amount(figures: list[float]) -> str:
        middle = median(figures)
        return f"{middle:,.0f} {unit}" if middle >= 100 else f"{middle:#.3g} {unit}"

    ratios = {
        threads: ratio(own, theirs) if is_share else ratio(theirs, own)
        for threads, own in ours.items()
    }
    cells = [work, name, mark + amount(theirs)]
    cells += [amount(ours[threads]) if threads in ours else "" for threads in (1, 2)]
    cells += [f"{mark}{ratios[threads]:.3g}×" if threads in ours else "" for threads in (1, 2)]
    judged = ratios[max(ratios)]
    for target in targets or (None, None):
        is_met = target and (judged <= target if is_share else judged >= target)
        cells.append(f"{sign}{target:.3g}×, {'met' if is_met else 'missed'}" if target else "")
    print("|", " | ".join(cells), "|", flush=True)
