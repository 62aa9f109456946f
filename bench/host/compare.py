#!/usr/bin/env python3
"""Times cuvet's work on the host beside a native run and compute-sanitizer, and prints a Markdown table. Needs a GPU."""

import argparse
import importlib.util
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from large_program import exit_to_report_seconds

HERE = Path(__file__).resolve().parent


@dataclass
class Workload:
    name: str
    title: str
    count: int  # repeats of the unit in a round; 0 for a whole process, timed from outside
    slow_share: int = 1  # compute-sanitizer does this much less, to save time
    script: str = ""
    warm_ups: int = 1
    rounds: int = 7
    starts: int = 3


WORKLOADS = [
    Workload("launch", "Empty launch, one thread", 10000, 10),
    Workload("launch-8", "Empty launch, eight threads", 16000, 10),
    Workload("launch-traced", "Empty launch, among the first 5,000", 500),
    Workload("copy-64", "64-byte copy", 6000),
    Workload("copy-pageable", "1 GiB copy, pageable", 2, rounds=5, starts=1),
    Workload("copy-pinned", "1 GiB copy, pinned", 2, starts=1),
    Workload("device-malloc", "`cudaMalloc` + `cudaFree`", 10000),
    Workload("graph", "Replay of a graph of 20 kernels", 2000, 20),
    Workload("host-malloc", "`malloc`-heavy host code, one thread", 100000),
    Workload("host-malloc-8", "`malloc`-heavy host code, eight threads", 100000),
    Workload("start-up", "Start-up", 0, rounds=15, starts=1),
    Workload("child", "A child that never uses CUDA", 50, script="spawn_children.py", starts=1),
    Workload("torch", "PyTorch training step", 8, 8, "training_step.py", warm_ups=3, rounds=21, starts=2),
]


@contextmanager
def started(command: list[str], count: int) -> Iterator[Callable[[], float]]:
    """Gives a function that runs one round, and returns the seconds for each unit."""
    command = [*command, str(count)]

    def run_whole() -> float:
        time.sleep(0.2)  # the driver is still cleaning up after the last process
        start = time.perf_counter()
        subprocess.run(command, capture_output=True, check=True)
        return time.perf_counter() - start

    if count == 0:
        yield run_whole
        return
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True) as process,
    ):

        def fail() -> NoReturn:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")

        def run_round() -> float:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            return float(next((line for line in process.stdout if line[:1].isdigit()), None) or fail()) / count

        yield run_round
        process.communicate()
        # For the workload with no CUDA call, both tools object that they saw none.
        if process.returncode != 0 and "spawn_children" not in command[-2]:
            fail()


def pairs_of_rounds(cuvet: list[str], command: list[str], workload: Workload) -> Iterator[tuple[float, float]]:
    """The two processes take turns, so that a machine whose speed drifts is the same for both."""
    for _ in range(workload.starts):
        with started(command, workload.count) as native, started(cuvet + command, workload.count) as checked:
            turns = range(workload.warm_ups + workload.rounds)
            pairs = [(native(), checked()) if turn % 2 else (checked(), native())[::-1] for turn in turns]
        yield from pairs[workload.warm_ups :]


def sanitizer_seconds(sanitizer: str, command: list[str], workload: Workload) -> float:
    with started([sanitizer, *command], workload.count // workload.slow_share) as run_round:
        run_round()
        return statistics.median(run_round() for _ in range(3))


def duration(value: float) -> str:
    unit, scale = next((u, s) for u, s in [("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)] if value * s >= 1 or u == "ns")
    return f"{value * scale:.3g} {unit}"


def overhead(pairs: list[tuple[float, float]], workload: Workload) -> str:
    if workload.name in ("start-up", "child"):
        return f"{statistics.median(other - native for native, other in pairs) * 1e3:+.1f} ms"
    return f"{statistics.median(other / native for native, other in pairs):.2f}x"


def row(workload: Workload, program: Path, cuvet: list[str], sanitizer: str | None) -> str:
    command = [sys.executable, str(HERE / workload.script)] if workload.script else [str(program), workload.name]
    pairs = list(pairs_of_rounds(cuvet, command, workload))
    native = statistics.median(pair[0] for pair in pairs)
    peer = overhead([(native, sanitizer_seconds(sanitizer, command, workload))], workload) if sanitizer else ""
    return f"| {workload.title} | {duration(native)} | {overhead(pairs, workload)} | {peer} |"


def main() -> None:
    names = [workload.name for workload in WORKLOADS] + ["report"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names, help=f"default: all of {', '.join(names)}")
    parser.add_argument("--cuvet", default=str(HERE.parents[1] / "build/bin/cuvet"))
    parser.add_argument("--option", action="append", default=[], help="for cuvet, as in --option=--skip-kernel=*")
    parser.add_argument("--no-sanitizer", action="store_true")
    options = parser.parse_args()
    sanitizer = None if options.no_sanitizer else shutil.which("compute-sanitizer")

    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "workloads"
        subprocess.run(["nvcc", "-O2", HERE / "workloads.cu", "-o", program], check=True)
        print("| Work | Native | cuvet | compute-sanitizer |\n|---|---|---|---|")
        for workload in WORKLOADS:
            if workload.name in options.names and (workload.name != "torch" or importlib.util.find_spec("torch")):
                print(row(workload, program, [options.cuvet, *options.option], sanitizer), flush=True)
    if "report" in options.names:
        seconds, size = exit_to_report_seconds(options.cuvet)
        print(f"| From exit to report, with {size / 1e6:.0f} MB of debug information | | {duration(seconds)} | |")


if __name__ == "__main__":
    main()
