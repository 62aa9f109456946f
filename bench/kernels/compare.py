#!/usr/bin/env python3
"""Times kernels natively, under cuvet and under compute-sanitizer, and prints the tables of docs/kernel-checks.md."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SUITES = {"Tuned on": ["common_kernels", "cub_kernels"], "Written later": ["other_kernels"]}
FIRST_RUNS = ["deep-copy-then-patch", "thrust-and-cub-temp-storage"]


def build(source: Path, folder: Path, arch: str) -> None:
    subprocess.run(["nvcc", "-O2", "-lineinfo", f"-arch={arch}", source, "-o", folder / source.stem], check=True)


def run(command: list[str], **environment: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} gave status {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def time_kernels(tool: list[str], programs: list[Path], repeats: int) -> dict[str, tuple[float, str]]:
    """Each kernel's milliseconds, and the hash of its output."""
    lines = [line for program in programs for line in run([*tool, str(program)], REPEATS=str(repeats)).splitlines()]
    rows = [line.split() for line in lines if not line.startswith("=")]
    return {name: (float(milliseconds), digest) for name, milliseconds, digest in rows}


def compare_kernels(title: str, programs: list[Path], tools: dict[str, list[str]]) -> None:
    native = time_kernels([], programs, 15)
    ratios = []
    for name, tool in tools.items():
        checked = time_kernels(tool, programs, 15 if name == "cuvet" else 1)
        if differing := [kernel for kernel in native if native[kernel][1] != checked[kernel][1]]:
            sys.exit(f"under {name}, the output differs for {', '.join(differing)}")
        ratios.append({kernel: checked[kernel][0] / native[kernel][0] for kernel in native})
    print(f"\n| {title} | native, ms | {' | '.join(tools)} |\n|---|---|{'---|' * len(tools)}")
    for kernel, (milliseconds, _) in native.items():
        print(f"| {kernel} | {milliseconds:.3f} | {' | '.join(f'{each[kernel]:.2f}x' for each in ratios)} |")
    means = (f"{statistics.geometric_mean(each.values()):.2f}x" for each in ratios)
    print(f"| **geometric mean** | | {' | '.join(means)} |", flush=True)


def compare_first_runs(folder: Path, cuvet: str) -> None:
    print("\n| Whole run, s | native | empty cache | full cache |\n|---|---|---|---|")
    for name in FIRST_RUNS:
        seconds = []
        for tool in [[], [cuvet], [cuvet]]:
            start = time.perf_counter()
            run([*tool, str(folder / name)], XDG_CACHE_HOME=str(folder / f"{name}.cache"), CUDA_CACHE_DISABLE="1")
            seconds.append(f"{time.perf_counter() - start:.2f}")
        print(f"| {name} | {' | '.join(seconds)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuvet", default=str(ROOT / "build/bin/cuvet"))
    parser.add_argument("--sanitizer", default=shutil.which("compute-sanitizer"), help="empty: leave it out")
    parser.add_argument("--arch", default="sm_90")
    options = parser.parse_args()
    tools = {"cuvet": [options.cuvet]} | ({"compute-sanitizer": [options.sanitizer]} if options.sanitizer else {})
    sources = [HERE / f"{name}.cu" for names in SUITES.values() for name in names]
    sources += [ROOT / "testcases/correct" / f"{name}.cu" for name in FIRST_RUNS]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda source: build(source, folder, options.arch), sources))
        for title, names in SUITES.items():
            compare_kernels(title, [folder / name for name in names], tools)
        compare_first_runs(folder, options.cuvet)


if __name__ == "__main__":
    main()
