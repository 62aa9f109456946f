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
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass
class Workload:
    name: str
    title: str
    count: int = 1  # repeats of the unit that the program times; 0 for a whole process, timed from outside
    slow_share: int = 1  # compute-sanitizer does this much less, to save time
    command: list[str] | None = None


WORKLOADS = [
    Workload("launch", "Empty launch, one thread", 40000, 20),
    Workload("launch-8", "Empty launch, eight threads", 40000, 20),
    Workload("copy-64", "64-byte copy", 10000),
    Workload("copy-pageable", "1 GiB copy, pageable", 2),
    Workload("copy-pinned", "1 GiB copy, pinned", 2),
    Workload("device-malloc", "`cudaMalloc` + `cudaFree`", 20000),
    Workload("graph", "Replay of a graph of 20 kernels", 2000, 20),
    Workload("host-malloc", "`malloc`-heavy host code, one thread", 300000),
    Workload("host-malloc-8", "`malloc`-heavy host code, eight threads", 300000),
    Workload("start-up", "Start-up", 0),
    Workload("child", "A child that never uses CUDA", 100, 1, [sys.executable, str(HERE / "spawn_children.py")]),
    Workload("torch", "PyTorch training step", 8, 8, [sys.executable, str(HERE / "training_step.py")]),
]


def seconds(tool: list[str], workload: Workload, program: Path, share: int = 1) -> float:
    count = workload.count // share
    command = [*tool, *(workload.command or [str(program), workload.name]), str(count)]
    start = time.perf_counter()
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    elapsed = time.perf_counter() - start
    times = [line for line in run.stdout.splitlines() if line[:1].isdigit()]
    # For the workload with no CUDA call, both tools object that they saw none.
    if not times or (run.returncode != 0 and workload.name != "child"):
        sys.exit(f"{' '.join(command)} failed:\n{run.stdout}{run.stderr}")
    return float(times[-1]) / count if count else elapsed


def duration(value: float) -> str:
    unit, scale = next((u, s) for u, s in [("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)] if value * s >= 1 or u == "ns")
    return f"{value * scale:.3g} {unit}"


def over(value: float, native: float, workload: Workload) -> str:
    if workload.name in ("start-up", "child"):
        return f"{(value - native) * 1e3:+.1f} ms"
    return f"{value / native:.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(w.name for w in WORKLOADS)}")
    parser.add_argument("--cuvet", default=str(HERE.parents[1] / "build/bin/cuvet"))
    parser.add_argument("--option", action="append", default=[], help="for cuvet, as in --option=--skip-kernel=*")
    parser.add_argument("--rounds", type=int, default=3, help="alternating runs of native and cuvet; the median counts")
    parser.add_argument("--no-sanitizer", action="store_true")
    options = parser.parse_args()
    sanitizer = None if options.no_sanitizer else shutil.which("compute-sanitizer")

    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "workloads"
        subprocess.run(["nvcc", "-O2", HERE / "workloads.cu", "-o", program], check=True)
        print("| Work | Native | cuvet | compute-sanitizer |\n|---|---|---|---|")
        for workload in WORKLOADS:
            if options.names and workload.name not in options.names:
                continue
            if workload.name == "torch" and importlib.util.find_spec("torch") is None:
                continue
            tools = [[], [options.cuvet, *options.option]]
            rounds = 1 if workload.name == "torch" else options.rounds
            runs = [[seconds(tool, workload, program) for tool in tools] for _ in range(rounds)]
            native, checked = (statistics.median(times) for times in zip(*runs))
            peer = over(seconds([sanitizer], workload, program, workload.slow_share), native, workload) if sanitizer else ""
            print(f"| {workload.title} | {duration(native)} | {over(checked, native, workload)} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
